{{- define "standin.labels" -}}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/part-of: kyverno-stand-in
app.kubernetes.io/version: {{ .Chart.Version | replace "+" "_" | quote }}
{{- end -}}

{{- define "standin.image" -}}
registry.example.com/kyverno-stand-in:v{{ .Values.sandbox.version }}-{{ .Chart.Version | replace "+" "_" }}
{{- end -}}
