# Uses a Redis of your own. Before deploying, give its URL and password:
#
#   kubectl -n relight create secret generic relight-redis \
#     --from-literal url=redis://HOST:6379 --from-file password=FILE
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {name: relight-redis}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: relight-redis}
  - target: {kind: Deployment, name: relight-planner|relight-dispatcher}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RELIGHT_REDIS
          valueFrom: {secretKeyRef: {name: relight-redis, key: url}}
