# Images are pinned to a tag or a digest.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: no-latest-tag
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
  - message: Pin every image to a version or a digest; no tag means latest.
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
      c.image.matches(':[^:/]+$') && !c.image.endsWith(':latest'))
