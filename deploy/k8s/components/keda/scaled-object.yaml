apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: relight-executor
spec:
  scaleTargetRef: {name: relight-executor}
  minReplicaCount: 0
  maxReplicaCount: 50
  pollingInterval: 5
  cooldownPeriod: 300
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(relight_dispatcher_executors_needed{namespace="relight"})
        threshold: "1"
