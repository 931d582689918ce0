{{- $name := include "edict.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "edict.labels" . | nindent 4 }}
rules:
  # What users write. The hub reads it, and writes its status.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles, clusterpromotions, profiles]
    verbs: [get, list, watch, patch] # patch is for finalizers, and to reset an approval
  - apiGroups: [lib.projectsveltos.io]
    resources: [eventtriggers, rolerequests]
    verbs: [get, list, watch, patch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [classifiers, clusterhealthchecks, clustersets, debuggingconfigurations, eventsources, healthchecks, managementclusterclassifiers, sets, techsupports]
    verbs: [get, list, watch]
  - apiGroups: [edict.dev]
    resources: [alertroutes]
    verbs: [get, list, watch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters]
    verbs: [get, list, watch, patch, create, delete] # create and delete are for Cluster API and mgmt/mgmt
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles/status, clusterpromotions/status, clusterreports/status, profiles/status]
    verbs: [patch]
  - apiGroups: [config.projectsveltos.io]
    resources: [clustersummaries/status]
    verbs: [patch, update]
  - apiGroups: [lib.projectsveltos.io]
    resources:
      - classifierreports/status
      - classifiers/status
      - clusterhealthchecks/status
      - eventsources/status
      - eventtriggers/status
      - healthchecks/status
      - managementclusterclassifiers/status
      - rolerequests/status
      - techsupports/status
    verbs: [patch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [clustersets/status, sets/status, sveltosclusters/status]
    verbs: [update]
  - apiGroups: [edict.dev]
    resources: [alertroutes/status, interventions/status]
    verbs: [patch]

  # What the hub writes.
  - apiGroups: [config.projectsveltos.io]
    resources: [clustersummaries]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterconfigurations]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterreports]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [lib.projectsveltos.io]
    resources: [classifierreports, eventreports, healthcheckreports]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [edict.dev]
    resources: [compliancereports, denialreports]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [edict.dev]
    resources: [driftrecords]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [edict.dev]
    resources: [histories]
    verbs: [get, list, create, update, delete]
  - apiGroups: [edict.dev]
    resources: [interventions]
    verbs: [list, watch, create, delete]
  # Some API servers ask for this before an owner reference may block a deletion.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles/finalizers, clustersummaries/finalizers, profiles/finalizers]
    verbs: [update]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]

  # Sources, kubeconfigs and credentials, which may be in any namespace.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [buckets, gitrepositories, ocirepositories]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    resources: ["*"] # each provider names its own kinds
    verbs: [get, list, watch]
  # To notice when one of those kinds is installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Its UID identifies the management cluster.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]

  # For a takeover from Sveltos: to see that it has stopped, and to remove its finalizers.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [access-manager, addon-controller, classifier-manager, event-manager, hc-manager, sc-manager, shard-controller]
    verbs: [get]
  - apiGroups: [lib.projectsveltos.io]
    resources: [classifiers, clusterhealthchecks, clustersets, eventsources, healthchecks, managementclusterclassifiers, sets, techsupports]
    verbs: [patch]

  # To find what an installed agent has left on the management cluster.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: [list]
  # Also to hear from the clusters in pull mode.
  - apiGroups: [edict.dev]
    resources: [agentreports]
    verbs: [get, list, watch]
  {{- if .Values.agent.hubURL }}

  # Each agent that sends its reports gets an account that can patch its own AgentReport.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, watch, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: [get, watch, create, update, delete]
  - apiGroups: [edict.dev]
    resources: [agentreports]
    verbs: [create, update, delete]
  - apiGroups: [edict.dev]
    resources: [agentreports/status]
    verbs: [patch] # the hub can grant only what it holds
  {{- end }}
  {{- if (.Values.tenants).enabled }}

  # A tenant's reads and Local objects use the tenant's own rights.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  {{- end }}
  {{- if .Values.rbac.tokenRenewal }}

  # Token renewal.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [patch]
  {{- end }}
  {{- if or .Values.rbac.eventTriggers .Values.rbac.promotions }}

  # What EventTriggers and ClusterPromotions generate.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles]
    verbs: [create, update, delete]
  {{- end }}
  {{- if .Values.rbac.techsupport }}

  # The logs and events of a Techsupport's fromManagement.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  {{- end }}
  {{- with .Values.rbac.extraRules }}

  # rbac.extraRules
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-granted
  labels: {{- include "edict.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        edict.dev/aggregate-to-hub: "true"
{{- range $role := list $name (print $name "-granted") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "edict.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
rules:
  # A hub reads the Lease of any shard that a cluster names, and create cannot be limited by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [edict-hub{{ range .Values.shards }}, edict-hub-{{ . }}{{ end }}]
    verbs: [update]
  {{- if .Values.rbac.eventTriggers }}
  # What EventTriggers generate.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create, update, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
