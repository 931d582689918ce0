# Each new namespace accepts no traffic until its owners allow some.
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata:
  name: default-deny
spec:
  evaluation:
    synchronize: {enabled: true}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}
  matchConditions:
  - name: of-a-team
    expression: "!object.metadata.name.startsWith('kube-') && !(object.metadata.name in ['kyverno', 'policy-reporter'])"
  generate:
  - expression: >-
      generator.Apply(object.metadata.name, [{
        "apiVersion": dyn("networking.k8s.io/v1"), "kind": dyn("NetworkPolicy"), "metadata": dyn({"name": "default-deny"}),
        "spec": dyn({"podSelector": dyn({}), "policyTypes": dyn(["Ingress"])})
      }])
