image:
  # Required. No image is published: push the one from `make release` to your own registry.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For each shard. One leads, and the others stand by.
replicas: 2
# A Deployment for each key, beside the one for the clusters that name no shard.
shards: []

logFormat: json
# More flags of `edict hub`, such as --withdrawal-budget=2.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

agent:
  # in-hub or in-cluster, for clusters without the annotation edict.dev/agent.
  placement: in-hub
  reportMode: CollectFromManagementCluster
  # Defaults to the hub's image.
  image: ""
  # The management cluster's API server, for agents that send their reports or are in pull mode.
  # Setting it lets the hub make their ServiceAccounts, tokens, Roles and RoleBindings.
  hubURL: ""

crds:
  # They are upgraded with the release, and kept when it is uninstalled.
  install: true

revisions:
  # The hub stores what it deploys here, as Secrets. Put nothing else into it.
  namespace: edict-revisions
  # Turn this off if the namespace is there already, as after a hub that ran without the chart.
  createNamespace: true

serviceAccount:
  annotations: {}

rbac:
  # Patch Secrets, to store a cluster's renewed token.
  tokenRenewal: true
  # Write the ClusterProfiles that EventTriggers generate, and their ConfigMaps and Secrets in the release's namespace.
  eventTriggers: true
  # Write the ClusterProfiles of ClusterPromotions.
  promotions: true
  # Read Pods, their logs and Events on the management cluster, for a Techsupport's fromManagement.
  techsupport: false
  # For deploymentType Local, templateResourceRefs, ManagementClusterClassifiers and a Techsupport's other kinds.
  # A ClusterRole with the label edict.dev/aggregate-to-hub: "true" does the same.
  extraRules: []

tenants:
  # Let the hub impersonate ServiceAccounts on the management cluster, which objects with the tenant labels need.
  enabled: false
  # With that: whoever may not create RoleRequests has to label such objects as their own.
  admissionPolicy: true

# Register the management cluster as the SveltosCluster mgmt/mgmt, with an account of its own.
selfRegistration:
  enabled: false
  labels: {}
  clusterRole: cluster-admin
  createNamespace: true

# The dashboard, for everyone who can sign in. Each sees what their Kubernetes rights allow.
ui:
  enabled: false
  # Required: where browsers reach it, such as https://edict.example.com. The provider must allow its /login/callback.
  publicURL: ""
  oidc:
    # Required.
    issuerURL: ""
    clientID: ""
    # A Secret in the release's namespace, with the key clientSecret. A public client needs none.
    existingSecret: ""
    # A ConfigMap with the key ca.crt, for a provider with a CA of its own.
    caConfigMap: ""
    scopes: [email, profile]
    # These mean what the API server's --oidc flags do. Set them alike, and one set of bindings serves both.
    usernameClaim: email
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""
  sessionLifetime: 12h
  # Let it read the stored Revisions, to show their diffs to the viewers who may read them too.
  diffs: true
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecret: ""
  resources:
    requests:
      cpu: 20m
      memory: 96Mi
    limits:
      memory: 1Gi

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    # Beside the hub, up to three kustomize builds may take 512 MiB each, and two charts 384 MiB.
    memory: 3Gi

podDisruptionBudget:
  enabled: true

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Defaults to keeping a shard's replicas on different nodes where possible.
affinity: {}

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
