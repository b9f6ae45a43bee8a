# Scales the executors on the backlog of tasks, down to none. It needs KEDA, and a Prometheus that
# scrapes Relight: patch `serverAddress` to be yours. Use this or hpa, not both.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [scaled-object.yaml]
