{{- /* Templates, since Helm never upgrades a crds directory. definitions and admission are links into api. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{ $.Files.Get $path | replace "\nmetadata:\n  annotations:\n" "\nmetadata:\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- else }}
{{- fail "the chart's definitions are missing; use the packaged chart, or a checkout with symbolic links" }}
{{- end }}
{{ .Files.Get "admission/interventions.yaml" }}
{{- end }}
