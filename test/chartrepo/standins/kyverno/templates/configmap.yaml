apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "standin.labels" . | nindent 4 }}
data:
  about: A stand-in for Kyverno {{ .Chart.Version }}. It enforces nothing.
  resourceFilters: "[*/*,kube-system,*] [*/*,{{ .Release.Namespace }},*] [ReplicaSet,*,*]"
