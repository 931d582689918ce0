# The twin of no-latest-tag that the API server itself enforces, so it holds
# while Kyverno is down or not yet installed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-latest-tag-native
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [apps]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [deployments, statefulsets, daemonsets]
  variables:
  - name: unpinned
    expression: >-
      (object.spec.template.spec.containers + object.spec.template.spec.?initContainers.orValue([]))
      .map(c, c.image).filter(image, !image.matches(':[^:/]+$') || image.endsWith(':latest'))
  validations:
  - expression: size(variables.unpinned) == 0
    messageExpression: "'Pin ' + variables.unpinned[0] + ' to a version or a digest.'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-latest-tag-native
spec:
  policyName: no-latest-tag-native
  validationActions: [Warn, Audit]
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [kube-system, kyverno, policy-reporter]
---
# A probe: never stored, but submitted as a dry run that admission must deny.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: probe-latest-tag
  namespace: default
  annotations:
    edict.dev/probe: deny
    edict.dev/probe-message: to a version or a digest
spec:
  selector:
    matchLabels: {app: probe}
  template:
    metadata:
      labels: {app: probe}
    spec:
      containers:
      - {name: app, image: "probe.invalid/app:latest"}
