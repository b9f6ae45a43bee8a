apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: relight

resources:
  - namespace.yaml
  - redis.yaml
  - planner.yaml
  - dispatcher.yaml
  - executor.yaml
  - network-policies.yaml

labels:
  - pairs: {app.kubernetes.io/name: relight}
    includeSelectors: true

# The variables of every service. A change restarts them, one pod at a time.
configMapGenerator:
  - name: relight-settings
    literals:
      - RELIGHT_PLANNER=relight-planner:7077
      - RELIGHT_DISPATCHER=relight-dispatcher:7078
      - RELIGHT_REDIS=redis://relight-redis:6379
      - RELIGHT_KEY_FILE=/etc/relight/key/key
      - RELIGHT_HTTP=0.0.0.0:8080
      - RELIGHT_LOG_FORMAT=json

patches:
  - path: patches/pod.yaml
    target: {kind: Deployment|StatefulSet}
  - path: patches/service.yaml
    target: {kind: Deployment}
  - path: patches/leader-election.yaml
    target: {kind: Deployment, name: relight-planner|relight-dispatcher}
