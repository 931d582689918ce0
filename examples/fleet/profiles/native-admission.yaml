# Rules that need no Kyverno. Kubernetes 1.30 or later.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: native-admission
spec:
  clusterSelector:
    matchExpressions:
    - {key: env, operator: In, values: [dev, prod]}
  syncMode: ContinuousWithDriftDetection
  policyRefs:
  - {kind: ConfigMap, namespace: fleet-policies, name: native-admission}
  patches:
  - target: {kind: ValidatingAdmissionPolicyBinding}
    patch: |
      {{- if eq .Cluster.metadata.labels.env "prod" }}
      - {op: replace, path: /spec/validationActions, value: [Deny]}
      {{- end }}
  # Where nothing is denied, a deny probe would fail.
  - target: {annotationSelector: edict.dev/probe=deny}
    patch: |
      {{- if ne .Cluster.metadata.labels.env "prod" }}
      $patch: delete
      {{- end }}
