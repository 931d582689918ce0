{{- if and (.Values.tenants).enabled (dig "tenants" "admissionPolicy" true .Values.AsMap) }}
{{- $name := print (include "edict.name" .) "-tenants" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "edict.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [config.projectsveltos.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [clusterprofiles, clusterpromotions, profiles]
      - apiGroups: [lib.projectsveltos.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [eventsources, eventtriggers, healthchecks, techsupports]
  matchConditions:
    # Kubernetes's own controllers collect garbage and empty namespaces.
    - name: not-the-hub
      expression: >-
        request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "edict.name" . }}' &&
        request.userInfo.username != 'system:kube-controller-manager' && !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    - name: no-administrator
      expression: "!authorizer.group('lib.projectsveltos.io').resource('rolerequests').check('create').allowed()"
  validations:
    - expression: >-
        [object, oldObject].all(o, o == null || request.userInfo.username == 'system:serviceaccount:' +
        o.metadata.?labels[?'projectsveltos.io/serviceaccount-namespace'].orValue('') + ':' + o.metadata.?labels[?'projectsveltos.io/serviceaccount-name'].orValue(''))
      reason: Forbidden
      message: A tenant may write only what has its own ServiceAccount in the labels projectsveltos.io/serviceaccount-namespace and projectsveltos.io/serviceaccount-name.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "edict.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
