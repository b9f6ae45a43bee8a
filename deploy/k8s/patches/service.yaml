# What planner, dispatcher and executor share: settings, the key, and probes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    spec:
      containers:
        - name: relight
          envFrom:
            - configMapRef: {name: relight-settings}
          env:
            - name: RELIGHT_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            # An executor that restarts first deletes what it had left on its disk.
            initialDelaySeconds: 120
          volumeMounts:
            - {name: key, mountPath: /etc/relight/key, readOnly: true}
      volumes:
        - name: key
          secret: {secretName: relight-key, defaultMode: 0440}
