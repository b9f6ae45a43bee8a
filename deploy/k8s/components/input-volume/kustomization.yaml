# Mounts your claim `relight-data` at /data in every executor. On several nodes it must be
# ReadWriteMany or ReadOnlyMany. Drivers need the same files at the same path.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: relight-executor}
      spec:
        template:
          spec:
            containers:
              - name: relight
                volumeMounts:
                  - {name: data, mountPath: /data}
            volumes:
              - name: data
                persistentVolumeClaim: {claimName: relight-data}
