# Gives tasks and detached drivers the AWS_* variables of a Secret. Before deploying:
#
#   kubectl -n relight create secret generic relight-s3 --from-env-file FILE
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {kind: Deployment, name: relight-executor}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value:
          secretRef: {name: relight-s3}
