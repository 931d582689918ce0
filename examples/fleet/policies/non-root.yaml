# No container runs as root.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: non-root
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
  - message: Set securityContext.runAsNonRoot to true on the Pod or on every container.
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
      c.?securityContext.?runAsNonRoot.orValue(object.spec.?securityContext.?runAsNonRoot.orValue(false)))
