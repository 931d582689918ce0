---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: agentreports.edict.dev
spec:
  group: edict.dev
  names:
    kind: AgentReport
    listKind: AgentReportList
    plural: agentreports
    singular: agentreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: Cluster
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AgentReport is where an agent that sends its reports leaves them on the hub. The
          hub creates it, and knows by its name alone whose it is. The agent may write only its status.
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
            description: AgentReportStatus is what the agent sent. It is untrusted.
            properties:
              renewTime:
                description: RenewTime changes with each heartbeat. The hub notes
                  the change, and never reads the time.
                format: date-time
                type: string
              report:
                description: Report is what the agent of a cluster in pull mode has
                  to say on one topic, compressed.
                format: byte
                type: string
              verdicts:
                description: Verdicts is read by the hub, which checks it and writes
                  the reports of Sveltos's kinds.
                format: byte
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
