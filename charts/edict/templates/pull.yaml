{{- $name := include "edict.name" . -}}
# The hub's rights in the mailbox of a cluster in pull mode. edict cluster register --pull binds it there, and reads the annotations.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-pull
  labels: {{- include "edict.labels" . | nindent 4 }}
    edict.dev/pull-role: "true"
  annotations:
    edict.dev/hub-account: {{ print .Release.Namespace "/" $name | quote }}
    edict.dev/agent-image: {{ .Values.agent.image | default (include "edict.image" .) | quote }}
    edict.dev/hub-url: {{ .Values.agent.hubURL | quote }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update, delete]
  - apiGroups: [edict.dev]
    resources: [agentreports]
    verbs: [create, delete]
  # To revoke the agent of a cluster that is no longer registered.
  - apiGroups: [""]
    resources: [namespaces, serviceaccounts]
    verbs: [delete]
