{{- with .Values.selfRegistration }}
{{- if .enabled }}
{{- $name := print (include "edict.name" $) "-self" }}
{{- if dig "createNamespace" true . }}
apiVersion: v1
kind: Namespace
metadata:
  name: mgmt
  labels: {{- include "edict.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: mgmt
  labels: {{- include "edict.labels" $ | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "edict.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .clusterRole | default "cluster-admin" | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: mgmt}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $name }}
  namespace: mgmt
  labels: {{- include "edict.labels" $ | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
{{- end }}
{{- end }}
