# Kyverno, its add-ons and the policies. Charts install in this order, and each
# policy follows as soon as its CRD is there.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: kyverno
spec:
  clusterSelector:
    matchExpressions:
    - {key: env, operator: In, values: [dev, prod]}
  syncMode: ContinuousWithDriftDetection
  helmCharts:
  - repositoryURL: https://kyverno.github.io/kyverno/
    repositoryName: kyverno
    chartName: kyverno/kyverno
    chartVersion: 3.9.0
    releaseName: kyverno
    releaseNamespace: kyverno
    options:
      wait: true # the next chart's policies go through Kyverno's webhook
    values: |
      {{- $labels := .Cluster.metadata.labels }}
      admissionController:
        replicas: {{ index $labels "kyverno-replicas" | default (ternary 3 1 (eq $labels.env "prod")) }}
      features:
        policyExceptions:
          enabled: true
          namespace: kyverno
  - repositoryURL: https://kyverno.github.io/kyverno/
    repositoryName: kyverno
    chartName: kyverno/kyverno-policies
    chartVersion: 3.9.0
    releaseName: kyverno-policies
    releaseNamespace: kyverno
    values: |
      podSecurityStandard: baseline
      validationFailureAction: {{ if eq .Cluster.metadata.labels.env "prod" }}Enforce{{ else }}Audit{{ end }}
  - repositoryURL: https://kyverno.github.io/policy-reporter
    repositoryName: policy-reporter
    chartName: policy-reporter/policy-reporter
    chartVersion: 3.0.0
    releaseName: policy-reporter
    releaseNamespace: policy-reporter
    values: |
      ui:
        enabled: true
        ingress:
          enabled: true
          hosts:
          - host: policies.{{ .Cluster.metadata.name }}.example.com
            paths:
            - {path: /, pathType: Prefix}
  policyRefs:
  - {kind: ConfigMap, namespace: fleet-policies, name: policies}
  - {kind: ConfigMap, namespace: fleet-policies, name: signed-images}
  # The files say Audit. In prod, those with the label enforce=prod enforce.
  patches:
  - target: {group: policies.kyverno.io, labelSelector: enforce=prod}
    patch: |
      - op: replace
        path: /spec/validationActions
        value: [{{ if eq .Cluster.metadata.labels.env "prod" }}Deny{{ else }}Audit{{ end }}]
  - target: {kind: ClusterPolicy, labelSelector: enforce=prod}
    patch: |
      - op: replace
        path: /spec/validationFailureAction
        value: {{ if eq .Cluster.metadata.labels.env "prod" }}Enforce{{ else }}Audit{{ end }}
