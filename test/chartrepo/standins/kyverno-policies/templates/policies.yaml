{{- if has .Values.podSecurityStandard (list "baseline" "restricted") }}
{{- range $name, $field := dict "stand-in-no-host-network" "hostNetwork" "stand-in-no-host-pid" "hostPID" }}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/instance: {{ $.Release.Name }}
spec:
  validationActions: [{{ eq $.Values.validationFailureAction "Enforce" | ternary "Deny" "Audit" }}]
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  validations:
  - message: A Pod may not set {{ $field }}.
    expression: "!object.spec.?{{ $field }}.orValue(false)"
{{- end }}
{{- end }}
