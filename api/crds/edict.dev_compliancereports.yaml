---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: compliancereports.edict.dev
spec:
  group: edict.dev
  names:
    kind: ComplianceReport
    listKind: ComplianceReportList
    plural: compliancereports
    shortNames:
    - compliance
    singular: compliancereport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.totals.pass
      name: Pass
      type: integer
    - jsonPath: .status.totals.fail
      name: Fail
      type: integer
    - jsonPath: .status.totals.warn
      name: Warn
      type: integer
    - jsonPath: .status.totals.error
      name: Error
      type: integer
    - jsonPath: .status.changedAt
      name: Changed
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ComplianceReport sums up what the policy engines of one cluster have found. The
          hub keeps one for each cluster, with the cluster's namespace and name.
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
            description: ComplianceStatus is a cluster's summary, and how far it can
              be trusted.
            properties:
              changedAt:
                description: ChangedAt is when the state or the results last changed.
                  While Stale, it is when that began.
                format: date-time
                type: string
              message:
                description: Message says why the state is NoData or Stale, or which
                  kinds could not be read.
                type: string
              namespaces:
                description: Namespaces has the labels of those that hold a listed
                  violation.
                items:
                  description: NamespaceLabels is a namespace of a managed cluster.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      type: object
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              omittedPolicies:
                format: int64
                type: integer
              policies:
                description: Policies has those with the most violations first.
                items:
                  description: PolicyCompliance is one policy's results in one cluster.
                  properties:
                    error:
                      format: int64
                      type: integer
                    fail:
                      format: int64
                      type: integer
                    folded:
                      description: Folded counts the results fail and warn that repeat
                        another of the same workload, as those of a Deployment's Pods
                        do.
                      format: int64
                      type: integer
                    kinds:
                      description: Kinds are those that have results, or that a constraint
                        matches. "*" stands for all.
                      items:
                        type: string
                      type: array
                    name:
                      description: Name is as the reports give it. That of a Gatekeeper
                        constraint is <kind>/<name>.
                      type: string
                    oldestResultAt:
                      description: OldestResultAt is the engine's time for the oldest
                        result, rounded down to ten minutes.
                      format: date-time
                      type: string
                    omittedViolations:
                      description: OmittedViolations counts the results that no entry
                        stands for.
                      format: int64
                      type: integer
                    pass:
                      format: int64
                      type: integer
                    scanMessage:
                      description: ScanMessage says why it does not.
                      type: string
                    scanned:
                      description: Scanned tells whether the engine looks at objects
                        that already exist. It is absent if that is not known.
                      type: boolean
                    severity:
                      description: 'Severity is the highest of its results: critical,
                        high, medium, low or info.'
                      type: string
                    skip:
                      format: int64
                      type: integer
                    source:
                      description: Source is the engine as its reports name it, such
                        as kyverno, or else gatekeeper.
                      type: string
                    state:
                      description: ComplianceState sums up a cluster's or a policy's
                        results in one word.
                      enum:
                      - Compliant
                      - Violating
                      - Incomplete
                      - NoData
                      - Stale
                      type: string
                    unjudgedTemplates:
                      description: UnjudgedTemplates are the kinds whose Pod templates
                        a policy on Pods is not known to judge.
                      items:
                        type: string
                      type: array
                    violations:
                      description: |-
                        Violations has the results that are fail, warn or error, in that order, and then by namespace, kind and name.
                        If it is cut, each namespace keeps its first ones.
                      items:
                        description: 'Violation is one workload that does not pass
                          one rule: the top owner of the objects that the results
                          name. A result need not name an object.'
                        properties:
                          count:
                            description: Count is the number of results that it stands
                              for, if that is more than one.
                            format: int64
                            type: integer
                          kind:
                            type: string
                          message:
                            description: Message is withheld for a Secret, as it may
                              quote a value.
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                          result:
                            description: CheckResult is an outcome other than pass
                              and skip.
                            enum:
                            - fail
                            - warn
                            - error
                            type: string
                          rule:
                            type: string
                          via:
                            description: Via is the <kind>/<name> that the rule and
                              message are about, if the owner has no such result itself.
                            type: string
                        required:
                        - result
                        type: object
                      type: array
                    warn:
                      format: int64
                      type: integer
                  required:
                  - error
                  - fail
                  - name
                  - pass
                  - skip
                  - state
                  - warn
                  type: object
                type: array
              state:
                description: State is the cluster's. If it is Stale, so is every policy,
                  whatever its own state says.
                enum:
                - Compliant
                - Violating
                - Incomplete
                - NoData
                - Stale
                type: string
              totals:
                description: Totals includes the omitted policies. It is absent if
                  there is no policy.
                properties:
                  error:
                    format: int64
                    type: integer
                  fail:
                    format: int64
                    type: integer
                  pass:
                    format: int64
                    type: integer
                  skip:
                    format: int64
                    type: integer
                  warn:
                    format: int64
                    type: integer
                required:
                - error
                - fail
                - pass
                - skip
                - warn
                type: object
              unreadKinds:
                description: UnreadKinds are the kinds of policy and of workload that
                  the sum needed, and could not list.
                items:
                  type: string
                type: array
              withEvidence:
                description: WithEvidence is absent from the sum of an older agent,
                  which neither folds nor says what was looked at.
                type: boolean
            required:
            - changedAt
            - state
            type: object
          trend:
            description: Trend has a point for each of the last 90 days on which the
              counts changed, with the oldest first.
            items:
              description: TrendPoint is the last change to a cluster's violations
                on one day, in UTC.
              properties:
                changed:
                  additionalProperties:
                    format: int64
                    type: integer
                  description: Changed has the count of each policy, by <source> <name>,
                    that differs from the points before. It is -1 for one that has
                    no results.
                  type: object
                time:
                  format: date-time
                  type: string
                unknown:
                  description: Unknown is set if there were no current results from
                    then on.
                  type: boolean
                violations:
                  format: int64
                  type: integer
              required:
              - time
              type: object
            type: array
        type: object
    served: true
    storage: true
    subresources: {}
