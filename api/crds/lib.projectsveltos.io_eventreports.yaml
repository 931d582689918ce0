---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: eventreports.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: EventReport
    listKind: EventReportList
    plural: eventreports
    singular: eventreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.eventSourceName
      name: EventSource
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.evaluation.failure
      name: Failure
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: EventReport lists what one EventSource selects in one cluster.
          The hub writes it.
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
            description: EventReportSpec is the selection.
            properties:
              cloudEvents:
                description: CloudEvents has the last event of each source and subject,
                  as JSON, oldest first.
                items:
                  format: byte
                  type: string
                type: array
              clusterName:
                type: string
              clusterNamespace:
                type: string
              clusterType:
                description: ClusterType tells which kind registers a cluster.
                type: string
              evaluation:
                description: |-
                  Evaluation says what a report's result is worth. It is part of the spec, so
                  that it changes in the same write as the result.
                properties:
                  clusterUID:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                  failure:
                    description: Failure says why that evaluation failed. The report
                      then keeps the last good result.
                    type: string
                  generation:
                    description: Generation is the generation that was last evaluated.
                    format: int64
                    type: integer
                  resultGeneration:
                    description: ResultGeneration is the generation that gave the
                      result. It is absent until one has.
                    format: int64
                    type: integer
                  settling:
                    description: |-
                      Settling marks a ClassifierReport while others of its cluster change with it.
                      The cluster's labels wait until no report has the mark.
                    type: boolean
                  specUID:
                    description: SpecUID and ClusterUID tell the evaluated object
                      and the SveltosCluster from their namesakes.
                    type: string
                  unservedKinds:
                    description: UnservedKinds are the selected kinds that the cluster
                      did not serve when it gave the result.
                    items:
                      type: string
                    type: array
                type: object
              eventSourceName:
                type: string
              matchingResources:
                items:
                  description: ObjectReference contains enough information to let
                    you inspect or modify the referred object.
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
              resources:
                description: Resources holds the objects in the order of MatchingResources,
                  each as JSON followed by three dashes.
                format: byte
                type: string
            required:
            - clusterName
            - clusterNamespace
            - clusterType
            - eventSourceName
            type: object
          status:
            default:
              phase: Processed
            description: EventReportStatus is what became of the report.
            properties:
              phase:
                description: ReportPhase is always Processed, as reports hold state
                  and are not queued.
                enum:
                - WaitingForDelivery
                - Delivering
                - Processed
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
