apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: relight-redis
spec:
  serviceName: relight-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      containers:
        - name: redis
          image: relight:dev
          # The configuration comes on standard input, to keep the password off the command line.
          args:
            - sh
            - -c
            - |
              exec redis-server - <<END
              requirepass "$REDISCLI_AUTH"
              dir /data
              appendonly yes
              save ""
              maxmemory 1gb
              maxmemory-policy noeviction
              END
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: relight-redis, key: password}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 50m, memory: 256Mi, ephemeral-storage: 64Mi}
            limits: {cpu: "1", memory: 2Gi, ephemeral-storage: 256Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: relight-redis
spec:
  selector: {app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379}
