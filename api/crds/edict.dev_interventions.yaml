---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: interventions.edict.dev
spec:
  group: edict.dev
  names:
    kind: Intervention
    listKind: InterventionList
    plural: interventions
    singular: intervention
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.profile
      name: Profile
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.time
      name: Age
      type: date
    - jsonPath: .spec.reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Intervention is a decision about one profile that does not come from Git. It lives in the namespace of the clusters
          that it concerns, apart from the profile and from any status, so that neither a GitOps tool nor a restore undoes it.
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
            description: InterventionSpec says what was decided, by whom and why.
            properties:
              action:
                description: InterventionAction is what an Intervention asks for.
                enum:
                - Rollback
                - BreakGlass
                - Resume
                - Approve
                type: string
              approves:
                description: Approves is the identifier of what is held.
                maxLength: 253
                type: string
              audit:
                description: Audit has a BreakGlass switch the profile's policies
                  to Audit, and open the webhooks of an engine that is dead.
                type: boolean
              automatic:
                description: Automatic is set on one that the hub has made.
                type: boolean
              clusters:
                description: Clusters are SveltosClusters of the Intervention's namespace.
                items:
                  description: InterventionTarget is one cluster.
                  properties:
                    from:
                      description: From is what Git gave when the Rollback was made.
                        A change to anything in which the two differ ends it.
                      properties:
                        change:
                          description: Change is the name that people use. It is the
                            same on all clusters that one edit reaches.
                          maxLength: 63
                          type: string
                        commit:
                          description: Commit has the revisions of its Flux sources
                            and downloads, with commas between.
                          maxLength: 512
                          type: string
                        revision:
                          description: Revision names the stored content, which differs
                            between clusters if templates make it.
                          maxLength: 63
                          type: string
                      type: object
                    inputs:
                      description: Inputs stands for the profile and its sources at
                        that time, so that nothing but an edit of those ends it.
                      maxLength: 63
                      type: string
                    name:
                      maxLength: 253
                      type: string
                    to:
                      description: To is what a Rollback puts back, or what a BreakGlass
                        switches to Audit.
                      properties:
                        change:
                          description: Change is the name that people use. It is the
                            same on all clusters that one edit reaches.
                          maxLength: 63
                          type: string
                        commit:
                          description: Commit has the revisions of its Flux sources
                            and downloads, with commas between.
                          maxLength: 512
                          type: string
                        revision:
                          description: Revision names the stored content, which differs
                            between clusters if templates make it.
                          maxLength: 63
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 2000
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              ends:
                description: Ends names the Interventions that this one ends on its
                  clusters.
                items:
                  maxLength: 253
                  type: string
                maxItems: 2000
                type: array
              profile:
                description: Profile is a ClusterProfile's name, or a Profile's <namespace>/<name>.
                maxLength: 317
                minLength: 1
                type: string
              reason:
                maxLength: 1024
                type: string
              restoreSecrets:
                description: RestoreSecrets has a Rollback put back the earlier values
                  from Secrets too.
                type: boolean
              time:
                description: Time is when. It outlasts a restore, as the creation
                  time does not.
                format: date-time
                type: string
              until:
                description: Until is the end of a BreakGlass.
                format: date-time
                type: string
              user:
                description: User is who asked. An admission policy holds it to the
                  name that the API server has authenticated.
                maxLength: 1024
                minLength: 1
                type: string
            required:
            - action
            - clusters
            - profile
            - time
            - user
            type: object
            x-kubernetes-validations:
            - message: an Intervention cannot be edited; end it with edict resume
              rule: self == oldSelf
            - message: until belongs to a BreakGlass, and each needs one
              rule: (self.action == 'BreakGlass') == has(self.until)
            - message: approves belongs to an Approve, and each needs one
              rule: (self.action == 'Approve') == has(self.approves)
          status:
            description: InterventionStatus is written once.
            properties:
              authenticated:
                description: Authenticated says that the API server then refused an
                  Intervention in another user's name.
                type: boolean
              seenAt:
                description: SeenAt is when the hub first saw it.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
