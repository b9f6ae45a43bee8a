# A pod to run drivers in.
apiVersion: v1
kind: Pod
metadata:
  name: driver
  labels: {relight-driver: "true"}
spec:
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: driver
      image: relight:dev
      args: [sleep, infinity]
      env:
        - {name: RELIGHT_PLANNER, value: "relight-planner:7077"}
        - {name: RELIGHT_KEY_FILE, value: /etc/relight/key}
        - {name: RELIGHT_CONNECT_TIMEOUT, value: 1m}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: key, mountPath: /etc/relight}
        - {name: jobs, mountPath: /jobs}
  volumes:
    - name: key
      secret: {secretName: relight-key, defaultMode: 0440}
    - name: jobs
      configMap: {name: jobs}
