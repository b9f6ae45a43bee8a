apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: relight-executor
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: relight-executor}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
