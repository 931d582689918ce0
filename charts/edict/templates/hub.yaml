{{- if and (eq .Values.agent.reportMode "AgentSendReportsNoGateway") (not .Values.agent.hubURL) }}
{{- fail "agent.reportMode AgentSendReportsNoGateway needs agent.hubURL, the management cluster's API server as agents reach it" }}
{{- end }}
{{- range $shard := prepend .Values.shards "" }}
{{- with $ }}
{{- $name := print (include "edict.name" .) (empty $shard | ternary "" (print "-" $shard)) }}
{{- $selector := print (include "edict.selector" .) "\nedict.dev/shard: " (quote $shard) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "edict.name" . }}
      # Longer than the 30 seconds that the hub gives its own work to end.
      terminationGracePeriodSeconds: 45
      securityContext:
        # The image has a user, and OpenShift chooses its own.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: hub
          image: {{ include "edict.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - hub
            - --leader-elect
            - --namespace={{ .Release.Namespace }}
            - --revision-namespace={{ include "edict.revisionNamespace" . }}
            {{- with $shard }}
            - --shard-key={{ . }}
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --agent={{ .Values.agent.placement }}
            - --agent-report-mode={{ .Values.agent.reportMode }}
            - {{ print "--agent-image=" (.Values.agent.image | default (include "edict.image" .)) | quote }}
            {{- with .Values.agent.hubURL }}
            - {{ print "--agent-hub-url=" . | quote }}
            {{- end }}
            {{- if (.Values.selfRegistration).enabled }}
            - --self-secret={{ include "edict.name" . }}-self
            {{- range $key, $value := .Values.selfRegistration.labels }}
            - {{ print "--self-label=" $key "=" $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          # The port opens only once the hub has reached the API server and found its CRDs.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- range $field, $value := dict "resources" .Values.resources "env" .Values.extraEnv "volumeMounts" .Values.extraVolumeMounts }}
          {{- with $value }}
          {{ $field }}: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" | merge (dict "volumes" .Values.extraVolumes) }}
      {{- with $value }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- $selector | nindent 20 }}
      {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "edict.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
