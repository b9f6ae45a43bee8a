# Scales the executors on CPU. It needs metrics-server. Use this or keda, not both.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [hpa.yaml]
