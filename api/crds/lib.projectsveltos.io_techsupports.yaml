---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: techsupports.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: Techsupport
    listKind: TechsupportList
    plural: techsupports
    singular: techsupport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.lastRunTime
      name: Last run
      type: date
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
        description: Techsupport collects objects, events and logs into one archive,
          and sends it. What comes from Secrets is withheld.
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
            description: TechsupportSpec says what to collect, when, and for whom.
            properties:
              deliveryMethods:
                description: DeliveryMethods each get the archive.
                items:
                  description: DeliveryMethod is one receiver of archives.
                  properties:
                    name:
                      description: Name tells this method from the others in its list.
                      type: string
                    secretRef:
                      description: SecretRef names the Secret with the receiver's
                        address and credentials.
                      properties:
                        apiVersion:
                          description: API version of the referent.
                          type: string
                        fieldPath:
                          description: |-
                            If referring to a piece of an object instead of an entire object, this string
                            should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                            For example, if the object reference is to a container within a pod, this would take on a value like:
                            "spec.containers{name}" (where "name" refers to the name of the container that triggered
                            the event) or if no container name is specified "spec.containers[2]" (container with
                            index 2 in this pod). This syntax is chosen only to have some well-defined way of
                            referencing a part of an object.
                          type: string
                        kind:
                          description: |-
                            Kind of the referent.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                          type: string
                        name:
                          description: |-
                            Name of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        namespace:
                          description: |-
                            Namespace of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                          type: string
                        resourceVersion:
                          description: |-
                            Specific resourceVersion to which this reference is made, if any.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                          type: string
                        uid:
                          description: |-
                            UID of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    type:
                      description: DeliveryType is the service that an archive goes
                        to.
                      enum:
                      - Slack
                      - Webex
                      - Discord
                      - Telegram
                      - SMTP
                      - SFTP
                      type: string
                  required:
                  - name
                  - type
                  type: object
                type: array
              fromManaged:
                description: FromManaged is read on each cluster that it selects.
                properties:
                  clusterRefs:
                    description: ClusterRefs add clusters by kind, namespace and name.
                    items:
                      description: ObjectReference contains enough information to
                        let you inspect or modify the referred object.
                      properties:
                        apiVersion:
                          description: API version of the referent.
                          type: string
                        fieldPath:
                          description: |-
                            If referring to a piece of an object instead of an entire object, this string
                            should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                            For example, if the object reference is to a container within a pod, this would take on a value like:
                            "spec.containers{name}" (where "name" refers to the name of the container that triggered
                            the event) or if no container name is specified "spec.containers[2]" (container with
                            index 2 in this pod). This syntax is chosen only to have some well-defined way of
                            referencing a part of an object.
                          type: string
                        kind:
                          description: |-
                            Kind of the referent.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                          type: string
                        name:
                          description: |-
                            Name of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        namespace:
                          description: |-
                            Namespace of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                          type: string
                        resourceVersion:
                          description: |-
                            Specific resourceVersion to which this reference is made, if any.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                          type: string
                        uid:
                          description: |-
                            UID of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                  clusterSelector:
                    description: ClusterSelector matches no cluster if it is empty.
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
                  events:
                    items:
                      description: EventSelector picks Kubernetes Events.
                      properties:
                        namespace:
                          description: Namespace is empty for all namespaces.
                          type: string
                        type:
                          description: Type is Normal or Warning, or empty for both.
                          type: string
                      type: object
                    type: array
                  logs:
                    items:
                      description: LogSelector picks Pods, for the logs of all their
                        containers.
                      properties:
                        labelFilters:
                          description: LabelFilters must all match.
                          items:
                            description: LabelFilter tests one label. Different also
                              matches objects that lack the key.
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
                        sinceSeconds:
                          description: SinceSeconds leaves out older lines.
                          format: int64
                          type: integer
                      type: object
                    type: array
                  resources:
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
                            description: LabelFilter tests one label. Different also
                              matches objects that lack the key.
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
              fromManagement:
                description: FromManagement is read on the management cluster.
                properties:
                  events:
                    items:
                      description: EventSelector picks Kubernetes Events.
                      properties:
                        namespace:
                          description: Namespace is empty for all namespaces.
                          type: string
                        type:
                          description: Type is Normal or Warning, or empty for both.
                          type: string
                      type: object
                    type: array
                  logs:
                    items:
                      description: LogSelector picks Pods, for the logs of all their
                        containers.
                      properties:
                        labelFilters:
                          description: LabelFilters must all match.
                          items:
                            description: LabelFilter tests one label. Different also
                              matches objects that lack the key.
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
                        sinceSeconds:
                          description: SinceSeconds leaves out older lines.
                          format: int64
                          type: integer
                      type: object
                    type: array
                  resources:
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
                            description: LabelFilter tests one label. Different also
                              matches objects that lack the key.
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
              onDemand:
                description: OnDemand collects at once, and again after each edit
                  of the spec.
                type: boolean
              schedulingConfig:
                description: SchedulingConfig repeats a collection.
                properties:
                  schedule:
                    description: Schedule is in cron format, in UTC unless it starts
                      with CRON_TZ=.
                    type: string
                  startingDeadlineSeconds:
                    description: StartingDeadlineSeconds is how late a run may start.
                      Without it, the hub makes up for missed runs with one.
                    format: int64
                    type: integer
                required:
                - schedule
                type: object
            required:
            - deliveryMethods
            type: object
          status:
            default:
              observedGeneration: -1
            description: TechsupportStatus describes the last run.
            properties:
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
              deliveries:
                description: Deliveries has an entry for each method that the run
                  has come to.
                items:
                  description: Delivery is stored before the archive is sent, so that
                    no restart sends it again.
                  properties:
                    delivered:
                      description: Delivered is set once the receiver has accepted
                        the archive.
                      type: boolean
                    failureMessage:
                      description: FailureMessage is set if it has not.
                      type: string
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              failureMessage:
                description: FailureMessage says what was not delivered, and what
                  the archive lacks.
                type: string
              incompleteClusters:
                description: IncompleteClusters has <namespace>/<name> for each selected
                  cluster that was not read, or only in part.
                items:
                  type: string
                type: array
              lastRunGeneration:
                description: LastRunGeneration is the generation of the spec that
                  the run was for.
                format: int64
                type: integer
              lastRunStatus:
                description: LastRunStatus is Collected once every method has the
                  archive, even one that lacks something.
                enum:
                - Collected
                - InProgress
                - Failed
                type: string
              lastRunTime:
                format: date-time
                type: string
              nextScheduleTime:
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
