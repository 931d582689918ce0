---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: histories.edict.dev
spec:
  group: edict.dev
  names:
    kind: History
    listKind: HistoryList
    plural: histories
    singular: history
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .cluster
      name: Cluster
      type: string
    - jsonPath: .profile
      name: Profile
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          History is a stretch of what happened to one profile on one cluster. It has no owner and no status
          subresource, so that it outlasts the profile, the cluster's registration and a restore.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          carried:
            items:
              description: HistoryEntry is one thing that happened to a profile on
                a cluster.
              properties:
                authenticated:
                  type: boolean
                change:
                  description: Change is the name that people use. It is the same
                    on all clusters that one edit reaches.
                  maxLength: 63
                  type: string
                commit:
                  description: Commit has the revisions of its Flux sources and downloads,
                    with commas between.
                  maxLength: 512
                  type: string
                event:
                  description: HistoryEvent is what a HistoryEntry tells of.
                  type: string
                message:
                  type: string
                objects:
                  description: Objects are those that a Deploy changed, each after
                    +, ~ or -, or those that drifted. Omitted counts the rest.
                  items:
                    type: string
                  type: array
                omitted:
                  type: integer
                pinned:
                  description: Pinned is set on a Deploy that an Intervention chose,
                    and not Git.
                  type: boolean
                policies:
                  additionalProperties:
                    type: string
                  description: Policies maps each policy or exception that has changed
                    to its action, or to "" if it has gone. With Whole there are no
                    others.
                  type: object
                revision:
                  description: Revision names the stored content, which differs between
                    clusters if templates make it.
                  maxLength: 63
                  type: string
                state:
                  description: State is a reason, or an Intervention's action.
                  type: string
                time:
                  format: date-time
                  type: string
                until:
                  description: Until is the end of a span.
                  format: date-time
                  type: string
                unwatched:
                  description: Unwatched is set on a State that held without drift
                    detection.
                  type: boolean
                user:
                  description: User made an Intervention. Authenticated is as in its
                    status.
                  type: string
                whole:
                  type: boolean
              required:
              - event
              - time
              type: object
            type: array
          cluster:
            description: Cluster and Profile are absent from the History of a hub,
              which has the times at which it did not run.
            type: string
          continues:
            description: Continues is set if an earlier History comes before it. Carried
              then has the entries that still held at its start.
            type: boolean
          entries:
            description: Entries has the oldest first.
            items:
              description: HistoryEntry is one thing that happened to a profile on
                a cluster.
              properties:
                authenticated:
                  type: boolean
                change:
                  description: Change is the name that people use. It is the same
                    on all clusters that one edit reaches.
                  maxLength: 63
                  type: string
                commit:
                  description: Commit has the revisions of its Flux sources and downloads,
                    with commas between.
                  maxLength: 512
                  type: string
                event:
                  description: HistoryEvent is what a HistoryEntry tells of.
                  type: string
                message:
                  type: string
                objects:
                  description: Objects are those that a Deploy changed, each after
                    +, ~ or -, or those that drifted. Omitted counts the rest.
                  items:
                    type: string
                  type: array
                omitted:
                  type: integer
                pinned:
                  description: Pinned is set on a Deploy that an Intervention chose,
                    and not Git.
                  type: boolean
                policies:
                  additionalProperties:
                    type: string
                  description: Policies maps each policy or exception that has changed
                    to its action, or to "" if it has gone. With Whole there are no
                    others.
                  type: object
                revision:
                  description: Revision names the stored content, which differs between
                    clusters if templates make it.
                  maxLength: 63
                  type: string
                state:
                  description: State is a reason, or an Intervention's action.
                  type: string
                time:
                  format: date-time
                  type: string
                until:
                  description: Until is the end of a span.
                  format: date-time
                  type: string
                unwatched:
                  description: Unwatched is set on a State that held without drift
                    detection.
                  type: boolean
                user:
                  description: User made an Intervention. Authenticated is as in its
                    status.
                  type: string
                whole:
                  type: boolean
              required:
              - event
              - time
              type: object
            type: array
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
          profile:
            type: string
        type: object
    served: true
    storage: true
    subresources: {}
