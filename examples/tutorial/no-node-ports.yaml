# The policy, with two probes that prove it. The API server itself enforces it, so it needs no engine.
apiVersion: v1
kind: ConfigMap
metadata:
  name: no-node-ports
  namespace: default
data:
  policy.yaml: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: no-node-ports
    spec:
      matchConstraints:
        resourceRules:
        - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
      validations:
      - expression: object.spec.type != 'NodePort'
        message: This type of Service is not allowed.
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: no-node-ports
    spec:
      policyName: no-node-ports
      validationActions: [Deny]
  probes.yaml: |
    apiVersion: v1
    kind: Service
    metadata:
      name: probe-node-port
      namespace: default
      annotations: {edict.dev/probe: deny}
    spec:
      type: NodePort
      ports: [{port: 80}]
    ---
    apiVersion: v1
    kind: Service
    metadata:
      name: probe-cluster-ip
      namespace: default
      annotations: {edict.dev/probe: allow}
    spec:
      ports: [{port: 80}]
---
# The profile says which clusters get it, and how.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: no-node-ports
spec:
  clusterSelector:
    matchLabels: {env: prod}
  syncMode: ContinuousWithDriftDetection
  maxUpdate: 1
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: no-node-ports}
