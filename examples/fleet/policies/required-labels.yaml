# Every Pod says what it is and who owns it. Kyverno is retiring this kind, and docs/leaving-clusterpolicy.md replaces this policy.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: required-labels
  labels:
    enforce: prod
spec:
  validationFailureAction: Audit
  rules:
  - name: name-and-team
    match:
      any:
      - resources:
          kinds: [Pod]
    exclude:
      any:
      - resources:
          namespaces: [kube-system, kyverno, policy-reporter]
    validate:
      message: "Give the Pods in {{ request.namespace }} all required labels."
      pattern:
        metadata:
          labels:
            app.kubernetes.io/name: "?*"
            team: "?*"
