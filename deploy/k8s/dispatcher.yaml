apiVersion: apps/v1
kind: Deployment
metadata:
  name: relight-dispatcher
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: dispatcher}
  template:
    metadata:
      labels: {app.kubernetes.io/component: dispatcher}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: dispatcher}
      containers:
        - name: relight
          image: relight:dev
          args: [relight-dispatcher, --listen, "0.0.0.0:7078"]
          ports:
            - {name: bus, containerPort: 7078}
          resources:
            requests: {cpu: 50m, memory: 128Mi, ephemeral-storage: 64Mi}
            limits: {cpu: "2", memory: 1Gi, ephemeral-storage: 256Mi}
---
# Headless, so that peers stay in touch with every replica and fail over without a lookup.
apiVersion: v1
kind: Service
metadata:
  name: relight-dispatcher
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: dispatcher}
  ports:
    - {name: bus, port: 7078}
    - {name: http, port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: relight-dispatcher
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: dispatcher}
