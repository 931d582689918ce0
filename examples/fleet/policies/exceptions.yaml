# Kyverno reads exceptions only in its own namespace (see the kyverno profile), so each one goes through review here.
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata:
  name: log-collector-runs-as-root
  namespace: kyverno
spec:
  policyRefs:
  - {kind: ValidatingPolicy, name: non-root}
  matchConditions:
  - name: log-collector
    expression: request.namespace == 'logging' && object.metadata.name.startsWith('log-collector')
