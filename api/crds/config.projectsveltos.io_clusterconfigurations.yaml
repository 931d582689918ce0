---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterconfigurations.config.projectsveltos.io
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterConfiguration
    listKind: ClusterConfigurationList
    plural: clusterconfigurations
    singular: clusterconfiguration
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterConfiguration lists what the profiles have deployed for one cluster. The hub writes it.
          It has no status subresource, so that a change costs one write.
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
            description: ClusterConfigurationStatus holds the profiles in order of
              name.
            properties:
              clusterProfileResources:
                items:
                  description: ClusterProfileResources is what one ClusterProfile
                    has deployed.
                  properties:
                    Features:
                      items:
                        description: DeployedFeature is what one of a profile's content
                          lists has deployed.
                        properties:
                          charts:
                            items:
                              description: DeployedChart is one Helm release.
                              properties:
                                appVersion:
                                  type: string
                                chartVersion:
                                  description: ChartVersion and AppVersion are those
                                    of the installed chart.
                                  type: string
                                lastAppliedTime:
                                  description: LastAppliedTime is that of the feature.
                                  format: date-time
                                  type: string
                                namespace:
                                  type: string
                                releaseName:
                                  type: string
                                repoURL:
                                  type: string
                              required:
                              - chartVersion
                              - releaseName
                              - repoURL
                              type: object
                            type: array
                          featureID:
                            description: FeatureID names one of a profile's content
                              lists.
                            enum:
                            - Resources
                            - Helm
                            - Kustomize
                            type: string
                          resources:
                            items:
                              description: DeployedResource is one object.
                              properties:
                                deploymentType:
                                  description: DeploymentType tells whether objects
                                    go to the managed cluster or to the management
                                    cluster.
                                  enum:
                                  - Local
                                  - Remote
                                  type: string
                                group:
                                  type: string
                                kind:
                                  type: string
                                lastAppliedTime:
                                  description: LastAppliedTime is that of the feature.
                                  format: date-time
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                                version:
                                  type: string
                              required:
                              - group
                              - kind
                              - name
                              - version
                              type: object
                            type: array
                        required:
                        - featureID
                        type: object
                      type: array
                    clusterProfileName:
                      type: string
                  required:
                  - clusterProfileName
                  type: object
                type: array
              omittedResources:
                description: OmittedResources counts the objects that did not fit.
                  The ClusterSummaries list them all.
                type: integer
              profileResources:
                items:
                  description: ProfileResources is what one Profile has deployed.
                  properties:
                    Features:
                      items:
                        description: DeployedFeature is what one of a profile's content
                          lists has deployed.
                        properties:
                          charts:
                            items:
                              description: DeployedChart is one Helm release.
                              properties:
                                appVersion:
                                  type: string
                                chartVersion:
                                  description: ChartVersion and AppVersion are those
                                    of the installed chart.
                                  type: string
                                lastAppliedTime:
                                  description: LastAppliedTime is that of the feature.
                                  format: date-time
                                  type: string
                                namespace:
                                  type: string
                                releaseName:
                                  type: string
                                repoURL:
                                  type: string
                              required:
                              - chartVersion
                              - releaseName
                              - repoURL
                              type: object
                            type: array
                          featureID:
                            description: FeatureID names one of a profile's content
                              lists.
                            enum:
                            - Resources
                            - Helm
                            - Kustomize
                            type: string
                          resources:
                            items:
                              description: DeployedResource is one object.
                              properties:
                                deploymentType:
                                  description: DeploymentType tells whether objects
                                    go to the managed cluster or to the management
                                    cluster.
                                  enum:
                                  - Local
                                  - Remote
                                  type: string
                                group:
                                  type: string
                                kind:
                                  type: string
                                lastAppliedTime:
                                  description: LastAppliedTime is that of the feature.
                                  format: date-time
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                                version:
                                  type: string
                              required:
                              - group
                              - kind
                              - name
                              - version
                              type: object
                            type: array
                        required:
                        - featureID
                        type: object
                      type: array
                    profileName:
                      type: string
                  required:
                  - profileName
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
