# New Pods lose their CPU limits, which would only throttle them.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: no-cpu-limits
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno, policy-reporter]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  autogen:
    podControllers:
      controllers: []
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        object.spec.?containers.orValue([]).transformList(i, c, has(c.resources) && has(c.resources.limits) && 'cpu' in c.resources.limits,
        JSONPatch{op: 'remove', path: '/spec/containers/' + string(i) + '/resources/limits/cpu'})
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        object.spec.?initContainers.orValue([]).transformList(i, c, has(c.resources) && has(c.resources.limits) && 'cpu' in c.resources.limits,
        JSONPatch{op: 'remove', path: '/spec/initContainers/' + string(i) + '/resources/limits/cpu'})
