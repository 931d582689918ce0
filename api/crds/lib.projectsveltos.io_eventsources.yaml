---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: eventsources.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: EventSource
    listKind: EventSourceList
    plural: eventsources
    singular: eventsource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusters
      name: Matching
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: EventSource selects objects in the clusters of the EventTriggers
          that name it.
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
            description: EventSourceSpec says which objects count.
            properties:
              aggregatedSelection:
                description: AggregatedSelection is a Lua script that reads resources
                  and returns {resources = list} in their place.
                type: string
              collectResources:
                description: CollectResources puts whole objects in the report, encrypted
                  if it selects Secrets.
                type: boolean
              messagingMatchCriteria:
                description: MessagingMatchCriteria select CloudEvents, if any one
                  of them matches. The hub needs --enable-nats-watcher.
                items:
                  description: MessagingMatchCriteria selects CloudEvents on NATS.
                    Each field is a regular expression, and all have to match.
                  properties:
                    cloudEventSource:
                      type: string
                    cloudEventSubject:
                      type: string
                    cloudEventType:
                      type: string
                    subject:
                      type: string
                  type: object
                type: array
              resourceSelectors:
                description: ResourceSelectors add up. Objects that are being deleted
                  are left out.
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
                        description: CELRule is a named boolean CEL expression over
                          the variable "resource".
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
                        description: LabelFilter tests one label. Different also matches
                          objects that lack the key.
                        properties:
                          key:
                            type: string
                          operation:
                            description: LabelOperation is how a LabelFilter compares.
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: EvaluationStatus sums up the reports of a Classifier, EventSource
              or HealthCheck.
            properties:
              clusters:
                description: |-
                  Clusters is "<passing>/<evaluating>". A cluster passes if it matches a
                  Classifier, has objects for an EventSource, or is healthy by a HealthCheck.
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
              kinds:
                description: Kinds says of each selected kind whether any cluster
                  serves it.
                items:
                  description: SelectedKind is a kind that a selector names.
                  properties:
                    name:
                      description: Name is the group, version and kind, as in "apps/v1/Deployment"
                        or "v1/ConfigMap".
                      type: string
                    state:
                      description: |-
                        State is Served if some cluster serves the kind, and NotServed if none does and it selects nothing.
                        It is Held if none does and that would remove something or pass a health check. It is Unknown until clusters have reported.
                      enum:
                      - Unknown
                      - Served
                      - NotServed
                      - Held
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
