# What the `restricted` pod security profile asks of every pod, and a little more.
- op: add
  path: /spec/template/spec/securityContext
  value:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# Service links would be variables that start with RELIGHT_, like settings.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
