apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: relight-test

resources:
  - ../../../deploy/k8s
  - driver.yaml

configMapGenerator:
  - name: jobs
    files: [jobs.py]

# Small enough for three executors, and a fourth during a rollout, on one node of two cores.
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
                resources:
                  requests: {cpu: 100m, memory: 128Mi, ephemeral-storage: 256Mi}
                  limits: {memory: 512Mi}
