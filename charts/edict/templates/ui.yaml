{{- if (.Values.ui).enabled }}
{{- $ui := .Values.ui }}
{{- if not (and $ui.publicURL ($ui.oidc).issuerURL ($ui.oidc).clientID) }}
{{- fail "ui.enabled needs a login: set ui.publicURL, ui.oidc.issuerURL and ui.oidc.clientID; see docs/dashboard.md" }}
{{- end }}
{{- if has "ui" .Values.shards }}
{{- fail "the shard ui would share its Deployment's name with the dashboard; give it another key" }}
{{- end }}
{{- $name := print (include "edict.name" .) "-ui" }}
{{- $selector := print "app.kubernetes.io/name: edict-ui\napp.kubernetes.io/instance: " (quote .Release.Name) }}
{{- $host := (urlParse $ui.publicURL).hostname }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-viewer
  labels: {{- include "edict.labels" . | nindent 4 }}
# All that the dashboard shows. Bind it to people, in the whole cluster or in one namespace.
rules:
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters]
    verbs: [get, list, watch]
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles, clusterpromotions, clusterreports, clustersummaries, profiles]
    verbs: [get, list, watch]
  - apiGroups: [edict.dev]
    resources: [compliancereports, denialreports, driftrecords, histories]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "edict.labels" . | nindent 4 }}
rules:
  # It asks what a viewer may read, and impersonates nobody.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To tell whether the hubs run.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [edict-hub{{ range .Values.shards }}, edict-hub-{{ . }}{{ end }}]
    verbs: [list]
  # Its UID identifies the management cluster.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
{{- range $role := list $name (print $name "-viewer") }}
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
{{- if $ui.diffs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ include "edict.revisionNamespace" . | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ include "edict.revisionNamespace" . | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
spec:
  # Sessions live in its memory.
  replicas: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) .Values.podLabels | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ui
          image: {{ include "edict.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - ui
            - --listen=:8484
            - --revision-namespace={{ include "edict.revisionNamespace" . }}
            - {{ print "--public-url=" $ui.publicURL | quote }}
            {{- range $flag, $value := dict "session-lifetime" $ui.sessionLifetime "oidc-issuer-url" $ui.oidc.issuerURL "oidc-client-id" $ui.oidc.clientID "oidc-scopes" (join "," $ui.oidc.scopes) "oidc-username-claim" $ui.oidc.usernameClaim "oidc-username-prefix" $ui.oidc.usernamePrefix "oidc-groups-claim" $ui.oidc.groupsClaim "oidc-groups-prefix" $ui.oidc.groupsPrefix }}
            {{- with $value }}
            - {{ print "--" $flag "=" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $ui.oidc.caConfigMap }}
            - --oidc-ca-file=/etc/edict/oidc/ca.crt
            {{- end }}
          {{- with $ui.oidc.existingSecret }}
          env:
            - name: EDICT_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: clientSecret}
          {{- end }}
          ports:
            - {name: http, containerPort: 8484}
          # The port opens only once it has reached the provider, and read the management cluster.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with $ui.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $ui.oidc.caConfigMap }}
          volumeMounts:
            - {name: oidc, mountPath: /etc/edict/oidc, readOnly: true}
      volumes:
        - name: oidc
          configMap: {name: {{ quote . }}}
      {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with $value }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $selector | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- if ($ui.ingress).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
  {{- with $ui.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ui.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $ui.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: http}}
{{- end }}
{{- end }}
