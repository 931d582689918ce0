---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sveltosclusters.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: SveltosCluster
    listKind: SveltosClusterList
    plural: sveltosclusters
    singular: sveltoscluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.connectionStatus
      name: ConnectionStatus
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .metadata.annotations.sharding\.projectsveltos\.io/key
      name: Shard
      type: string
    - jsonPath: .status.failureMessage
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: SveltosCluster registers a managed cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: SveltosClusterSpec says how to reach a cluster.
            properties:
              activeWindow:
                description: ActiveWindow has the hub clear paused when the window
                  opens, and set it when it closes.
                properties:
                  from:
                    type: string
                  to:
                    type: string
                required:
                - from
                - to
                type: object
              consecutiveFailureThreshold:
                default: 3
                description: ConsecutiveFailureThreshold is the number of failed probes
                  after which the cluster is Down.
                type: integer
              data:
                additionalProperties:
                  type: string
                description: Data holds free-form values, which templates read as
                  .Cluster.spec.data.
                type: object
              kubeconfigKeyName:
                description: KubeconfigKeyName is the Secret's key. The default is
                  "kubeconfig", else "value", else the first in order.
                type: string
              kubeconfigName:
                description: KubeconfigName is a Secret in this namespace. The default
                  is <name>-sveltos-kubeconfig.
                type: string
              livenessChecks:
                description: LivenessChecks run after that. A failure counts as a
                  failed probe, but stops no deploy.
                items:
                  description: ClusterCheck is a Lua condition over objects in the
                    cluster.
                  properties:
                    condition:
                      description: Condition is a Lua script whose evaluate function
                        reads resources and returns {pass = bool, message = string}.
                      type: string
                    name:
                      type: string
                    resourceSelectors:
                      items:
                        description: ResourceSelector picks objects of one kind.
                        properties:
                          evaluate:
                            description: Evaluate is a Lua script whose evaluate function
                              returns {matching = bool}.
                            type: string
                          evaluateCEL:
                            description: EvaluateCEL matches when any rule is true.
                            items:
                              description: CELRule is a named boolean CEL expression
                                over the variable "resource".
                              properties:
                                name:
                                  type: string
                                rule:
                                  type: string
                              required:
                              - name
                              - rule
                              type: object
                            type: array
                          group:
                            description: Group is empty for the core API.
                            type: string
                          kind:
                            type: string
                          labelFilters:
                            description: LabelFilters must all match.
                            items:
                              description: LabelFilter tests one label. Different
                                also matches objects that lack the key.
                              properties:
                                key:
                                  type: string
                                operation:
                                  description: LabelOperation is how a LabelFilter
                                    compares.
                                  enum:
                                  - Equal
                                  - Different
                                  - Has
                                  - DoesNotHave
                                  type: string
                                value:
                                  type: string
                              required:
                              - key
                              - operation
                              type: object
                            type: array
                          name:
                            type: string
                          namespace:
                            description: Namespace is empty for all namespaces.
                            type: string
                          selector:
                            description: Selector must match as well as the filters.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector
                                  requirements. The requirements are ANDed.
                                items:
                                  description: |-
                                    A label selector requirement is a selector that contains values, a key, and an operator that
                                    relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector
                                        applies to.
                                      type: string
                                    operator:
                                      description: |-
                                        operator represents a key's relationship to a set of values.
                                        Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: |-
                                        values is an array of string values. If the operator is In or NotIn,
                                        the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                        the values array must be empty. This array is replaced during a strategic
                                        merge patch.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: |-
                                  matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                  map is equivalent to an element of matchExpressions, whose key field is "key", the
                                  operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                          version:
                            type: string
                        required:
                        - group
                        - kind
                        - version
                        type: object
                      type: array
                  required:
                  - condition
                  - name
                  - resourceSelectors
                  type: object
                type: array
              paused:
                description: Paused stops all deploys, repairs and withdrawals.
                type: boolean
              pullMode:
                description: PullMode is for a cluster that the hub cannot reach.
                  An agent in it fetches what it is to have.
                type: boolean
                x-kubernetes-validations:
                - message: pullMode cannot be changed
                  rule: self == oldSelf
              readinessChecks:
                description: ReadinessChecks must pass once before the cluster is
                  ready.
                items:
                  description: ClusterCheck is a Lua condition over objects in the
                    cluster.
                  properties:
                    condition:
                      description: Condition is a Lua script whose evaluate function
                        reads resources and returns {pass = bool, message = string}.
                      type: string
                    name:
                      type: string
                    resourceSelectors:
                      items:
                        description: ResourceSelector picks objects of one kind.
                        properties:
                          evaluate:
                            description: Evaluate is a Lua script whose evaluate function
                              returns {matching = bool}.
                            type: string
                          evaluateCEL:
                            description: EvaluateCEL matches when any rule is true.
                            items:
                              description: CELRule is a named boolean CEL expression
                                over the variable "resource".
                              properties:
                                name:
                                  type: string
                                rule:
                                  type: string
                              required:
                              - name
                              - rule
                              type: object
                            type: array
                          group:
                            description: Group is empty for the core API.
                            type: string
                          kind:
                            type: string
                          labelFilters:
                            description: LabelFilters must all match.
                            items:
                              description: LabelFilter tests one label. Different
                                also matches objects that lack the key.
                              properties:
                                key:
                                  type: string
                                operation:
                                  description: LabelOperation is how a LabelFilter
                                    compares.
                                  enum:
                                  - Equal
                                  - Different
                                  - Has
                                  - DoesNotHave
                                  type: string
                                value:
                                  type: string
                              required:
                              - key
                              - operation
                              type: object
                            type: array
                          name:
                            type: string
                          namespace:
                            description: Namespace is empty for all namespaces.
                            type: string
                          selector:
                            description: Selector must match as well as the filters.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector
                                  requirements. The requirements are ANDed.
                                items:
                                  description: |-
                                    A label selector requirement is a selector that contains values, a key, and an operator that
                                    relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector
                                        applies to.
                                      type: string
                                    operator:
                                      description: |-
                                        operator represents a key's relationship to a set of values.
                                        Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: |-
                                        values is an array of string values. If the operator is In or NotIn,
                                        the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                        the values array must be empty. This array is replaced during a strategic
                                        merge patch.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: |-
                                  matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                  map is equivalent to an element of matchExpressions, whose key field is "key", the
                                  operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                          version:
                            type: string
                        required:
                        - group
                        - kind
                        - version
                        type: object
                      type: array
                  required:
                  - condition
                  - name
                  - resourceSelectors
                  type: object
                type: array
              tokenRequestRenewalOption:
                description: TokenRequestRenewalOption has the hub renew the kubeconfig's
                  ServiceAccount token.
                properties:
                  kubeconfigKeyName:
                    type: string
                  renewTokenRequestInterval:
                    pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                    type: string
                  saName:
                    type: string
                  saNamespace:
                    type: string
                  tokenDuration:
                    pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                    type: string
                required:
                - renewTokenRequestInterval
                type: object
              workloadIdentity:
                description: WorkloadIdentity has the hub log in with its own cloud
                  identity, in place of a kubeconfig.
                properties:
                  aws:
                    description: AWSIdentity names an EKS cluster.
                    properties:
                      clusterName:
                        type: string
                      region:
                        type: string
                      roleARN:
                        type: string
                    required:
                    - clusterName
                    type: object
                  azure:
                    description: AzureIdentity names an AKS cluster.
                    properties:
                      clientID:
                        type: string
                      clusterName:
                        type: string
                      resourceGroup:
                        type: string
                      subscriptionID:
                        type: string
                      tenantID:
                        type: string
                    required:
                    - clientID
                    - tenantID
                    type: object
                  caSecretRef:
                    description: |-
                      LocalObjectReference contains enough information to let you locate the
                      referenced object inside the same namespace.
                    properties:
                      name:
                        default: ""
                        description: |-
                          Name of the referent.
                          This field is effectively required, but due to backwards compatibility is
                          allowed to be empty. Instances of this type with an empty value here are
                          almost certainly wrong.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                  endpoint:
                    type: string
                  gcp:
                    description: GCPIdentity names a GKE cluster.
                    properties:
                      clusterName:
                        type: string
                      location:
                        type: string
                      projectID:
                        type: string
                    required:
                    - clusterName
                    - location
                    - projectID
                    type: object
                  provider:
                    enum:
                    - AWS
                    - GCP
                    - Azure
                    type: string
                required:
                - endpoint
                - provider
                type: object
            type: object
            x-kubernetes-validations:
            - message: set either workloadIdentity or kubeconfigName
              rule: '!(has(self.workloadIdentity) && has(self.kubeconfigName) && size(self.kubeconfigName)
                > 0)'
          status:
            default:
              observedGeneration: -1
            description: SveltosClusterStatus is what the hub knows of a cluster.
            properties:
              activeWindowHash:
                format: byte
                type: string
              agent:
                description: Agent is present while an agent is installed in the cluster.
                properties:
                  clusterUID:
                    description: ClusterUID is that of the cluster's kube-system namespace.
                    type: string
                  namespace:
                    description: Namespace is the agent's own, in the managed cluster.
                    type: string
                  reportMode:
                    description: ReportMode is how the reports of an agent in a cluster
                      reach the hub.
                    enum:
                    - CollectFromManagementCluster
                    - AgentSendReportsNoGateway
                    type: string
                required:
                - clusterUID
                - namespace
                - reportMode
                type: object
              agentLastReportTime:
                description: |-
                  AgentLastReportTime is when the hub heard from that agent. It is exact once the agent
                  is silent. Until then it is brought up to date every ten minutes.
                format: date-time
                type: string
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              connectionFailures:
                description: ConnectionFailures counts failed probes in a row, up
                  to the threshold.
                type: integer
              connectionStatus:
                description: ConnectionStatus is the outcome of the hub's recent probes.
                enum:
                - Healthy
                - Down
                type: string
              failureMessage:
                type: string
              heartbeats:
                additionalProperties:
                  description: Heartbeat is a moment at which a hub was at work.
                  properties:
                    time:
                      format: date-time
                      type: string
                    validSeconds:
                      description: ValidSeconds is how long this namespace may go
                        without another while that hub runs.
                      format: int32
                      type: integer
                  required:
                  - time
                  - validSeconds
                  type: object
                description: |-
                  Heartbeats show that the hubs run, under the names of their Leases. A hub renews its own
                  on one SveltosCluster of each namespace, so the newest one in the namespace counts.
                type: object
              lastReconciledTokenRequestAt:
                description: LastReconciledTokenRequestAt is the RFC 3339 time of
                  the token's last renewal.
                type: string
              lastSeenTime:
                description: LastSeenTime is the last good probe of a cluster that
                  is Down.
                format: date-time
                type: string
              nextPause:
                description: NextPause and NextUnpause are the next times of the activeWindow,
                  and ActiveWindowHash is a digest of it.
                format: date-time
                type: string
              nextUnpause:
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
              ready:
                description: |-
                  Ready is set once the cluster has answered and passed its readiness checks, and is never cleared. The Ready
                  condition and connectionStatus tell whether it answers now.
                type: boolean
              version:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
