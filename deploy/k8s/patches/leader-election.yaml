# What planner and dispatcher share: a standby, and the password of Redis.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  replicas: 2
  # Peers find a new replica through DNS before an old one goes.
  minReadySeconds: 10
  template:
    spec:
      containers:
        - name: relight
          env:
            - {name: RELIGHT_REDIS_PASSWORD_FILE, value: /etc/relight/redis/password}
          volumeMounts:
            - {name: redis, mountPath: /etc/relight/redis, readOnly: true}
      volumes:
        - name: redis
          secret: {secretName: relight-redis, defaultMode: 0440}
