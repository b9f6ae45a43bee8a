apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: relight
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: relight}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      # The labels that the alerts and the dashboard expect.
      relabelings:
        - {targetLabel: job, replacement: relight}
        - {targetLabel: component, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
