---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: denialreports.edict.dev
spec:
  group: edict.dev
  names:
    kind: DenialReport
    listKind: DenialReportList
    plural: denialreports
    shortNames:
    - denials
    singular: denialreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.denials[0].last
      name: Last
      type: date
    - jsonPath: .status.denials[0].policy.name
      name: Policy
      type: string
    - jsonPath: .status.denials[0].workload.name
      name: Workload
      type: string
    - jsonPath: .status.blind[0].reason
      name: Blind
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DenialReport has what admission has lately refused on one cluster, from its engines' Events. The hub
          keeps one for each cluster to which a profile has deployed policies, with the cluster's namespace and name.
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
          status:
            description: DenialStatus is bounded in size. It is also what the hub
              remembers across a restart.
            properties:
              blind:
                description: Blind has each reason why a refusal may be missing.
                items:
                  description: BlindSpot is one reason why refusals may go unseen.
                  properties:
                    message:
                      type: string
                    reason:
                      description: Reason is NativePolicies, EventsOff, SettingsUnknown,
                        EngineDown, Unreadable or ClusterDown.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              denials:
                description: Denials has the latest first.
                items:
                  description: Denial is the requests for one workload that one policy
                    has refused, under one Revision.
                  properties:
                    change:
                      description: Change is the name that people use. It is the same
                        on all clusters that one edit reaches.
                      maxLength: 63
                      type: string
                    commit:
                      description: Commit has the revisions of its Flux sources and
                        downloads, with commas between.
                      maxLength: 512
                      type: string
                    count:
                      format: int64
                      type: integer
                    first:
                      format: date-time
                      type: string
                    last:
                      format: date-time
                      type: string
                    message:
                      description: Message is the engine's, for the latest request.
                      type: string
                    policy:
                      description: ObjectName names an object as an engine's Event
                        does.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    profile:
                      description: Profile is absent for a policy that none has deployed.
                      type: string
                    revision:
                      description: Revision names the stored content, which differs
                        between clusters if templates make it.
                      maxLength: 63
                      type: string
                    stem:
                      type: string
                    workload:
                      description: Workload is the latest object. Stem is set if there
                        were others, whose generated names all begin with it.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                  required:
                  - count
                  - first
                  - last
                  - policy
                  - workload
                  type: object
                type: array
              engines:
                description: Engines are those whose Events the hub watches.
                items:
                  description: WatchedEngine is how far one engine's Events have been
                    read.
                  properties:
                    listedAt:
                      description: ListedAt is when the present watch began. Events
                        that had expired by then may never have been seen.
                      format: date-time
                      type: string
                    name:
                      type: string
                    through:
                      description: Through and ThroughTime are the resourceVersion
                        and the time of the last Event that needs no more counting.
                      type: string
                    throughTime:
                      format: date-time
                      type: string
                  required:
                  - name
                  type: object
                type: array
              hours:
                description: Hours has the counts of the last two days.
                items:
                  description: DenialHour counts the requests that one policy refused
                    in one hour.
                  properties:
                    count:
                      format: int64
                      type: integer
                    policy:
                      description: ObjectName names an object as an engine's Event
                        does.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    start:
                      format: date-time
                      type: string
                  required:
                  - count
                  - policy
                  - start
                  type: object
                type: array
              omitted:
                description: Omitted counts the denials that did not fit, and OmittedUntil
                  is the time of the latest.
                format: int64
                type: integer
              omittedUntil:
                format: date-time
                type: string
              rises:
                description: Rises are the changes after which denials have risen,
                  while that lasts.
                items:
                  description: DenialRise is a change after which a profile's policies
                    refuse more than before.
                  properties:
                    before:
                      format: int64
                      type: integer
                    change:
                      description: Change is the name that people use. It is the same
                        on all clusters that one edit reaches.
                      maxLength: 63
                      type: string
                    commit:
                      description: Commit has the revisions of its Flux sources and
                        downloads, with commas between.
                      maxLength: 512
                      type: string
                    count:
                      description: Count is of the requests that were refused since
                        then, and Before of those in the hour before.
                      format: int64
                      type: integer
                    deployedAt:
                      format: date-time
                      type: string
                    last:
                      format: date-time
                      type: string
                    policy:
                      description: Policy, Workload and Last are those of the latest.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    profile:
                      type: string
                    revision:
                      description: Revision names the stored content, which differs
                        between clusters if templates make it.
                      maxLength: 63
                      type: string
                    workload:
                      description: ObjectName names an object as an engine's Event
                        does.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                  required:
                  - before
                  - count
                  - deployedAt
                  - last
                  - policy
                  - profile
                  - workload
                  type: object
                type: array
              tallies:
                description: Tallies are the counts by which a rise is told.
                items:
                  description: DenialTally counts the requests that a profile's policies
                    refused in five minutes, under one deploy.
                  properties:
                    count:
                      format: int64
                      type: integer
                    deployedAt:
                      format: date-time
                      type: string
                    profile:
                      type: string
                    risen:
                      description: Risen is set if they belong to a rise, and so are
                        not what is usual.
                      type: boolean
                    start:
                      format: date-time
                      type: string
                  required:
                  - count
                  - profile
                  - start
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
