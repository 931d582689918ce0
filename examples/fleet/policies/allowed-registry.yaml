# Images come from your own registry. Replace its name.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: allowed-registry
  labels:
    enforce: prod
spec:
  validationActions: [Audit]
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno, policy-reporter]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  validations:
  - message: Pull images from registry.example.com.
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
      c.image.startsWith('registry.example.com/'))
