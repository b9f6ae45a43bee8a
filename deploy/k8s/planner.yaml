apiVersion: apps/v1
kind: Deployment
metadata:
  name: relight-planner
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: planner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: planner}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: planner}
      containers:
        - name: relight
          image: relight:dev
          args: [relight-planner, --listen, "0.0.0.0:7077", --bulk-listen, "0.0.0.0:7079"]
          ports:
            - {name: bus, containerPort: 7077}
            - {name: bulk, containerPort: 7079}
          resources:
            requests: {cpu: 50m, memory: 256Mi, ephemeral-storage: 64Mi}
            limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 256Mi}
---
# Headless, so that peers stay in touch with every replica and fail over without a lookup.
apiVersion: v1
kind: Service
metadata:
  name: relight-planner
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: planner}
  ports:
    - {name: bus, port: 7077}
    - {name: http, port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: relight-planner
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: planner}
