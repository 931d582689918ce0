---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clustersummaries.config.projectsveltos.io
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterSummary
    listKind: ClusterSummaryList
    plural: clustersummaries
    singular: clustersummary
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='Confirmed')].reason
      name: Engine
      type: string
    - jsonPath: .status.featureSummaries[?(@.featureID=='Helm')].status
      name: HelmCharts
      type: string
    - jsonPath: .status.featureSummaries[?(@.featureID=='Kustomize')].status
      name: KustomizeRefs
      priority: 1
      type: string
    - jsonPath: .status.featureSummaries[?(@.featureID=='Resources')].status
      name: PolicyRefs
      type: string
    - jsonPath: .status.revisions[0].revision
      name: Revision
      priority: 1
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
        description: ClusterSummary is one profile on one cluster. The hub writes
          it.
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
            description: ClusterSummarySpec is a cluster and a copy of the profile's
              spec.
            properties:
              clusterName:
                type: string
              clusterNamespace:
                type: string
              clusterProfileSpec:
                description: Spec says which clusters get which content.
                properties:
                  clusterRefs:
                    description: ClusterRefs names clusters outright.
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
                    description: ClusterSelector picks clusters by label. An empty
                      selector picks none.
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
                  continueOnConflict:
                    description: ContinueOnConflict goes on to later items after one
                      turns out to belong to another profile.
                    type: boolean
                  continueOnError:
                    description: ContinueOnError goes on to later items after one
                      has failed.
                    type: boolean
                  dependsOn:
                    description: DependsOn names profiles of the same kind that must
                      be in place first. They are deployed to this profile's clusters
                      too.
                    items:
                      type: string
                    type: array
                  driftExclusions:
                    description: DriftExclusions names fields that are set on creation
                      and left alone afterwards.
                    items:
                      description: DriftExclusion names fields that are set on creation
                        and left alone afterwards.
                      properties:
                        paths:
                          description: Paths are JSON pointers, such as /spec/replicas.
                          items:
                            type: string
                          type: array
                        target:
                          description: |-
                            Target picks rendered objects. Group, version, kind, namespace and name are
                            regular expressions; an empty field matches anything.
                          properties:
                            annotationSelector:
                              type: string
                            group:
                              type: string
                            kind:
                              type: string
                            labelSelector:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            version:
                              type: string
                          type: object
                      required:
                      - paths
                      type: object
                    type: array
                  extraAnnotations:
                    additionalProperties:
                      type: string
                    description: ExtraAnnotations are set on every deployed object,
                      after the patches.
                    type: object
                  extraLabels:
                    additionalProperties:
                      type: string
                    description: ExtraLabels are set on every deployed object, after
                      the patches.
                    type: object
                  helmCharts:
                    description: HelmCharts lists releases, which are installed in
                      this order.
                    items:
                      description: HelmChart is one release. Every text field is a
                        template.
                      properties:
                        chartName:
                          description: ChartName may start with "<repositoryName>/".
                          type: string
                        chartVersion:
                          description: ChartVersion is a version or a semver range.
                          type: string
                        helmChartAction:
                          default: Install
                          description: HelmChartAction says whether a release should
                            exist.
                          enum:
                          - Install
                          - Uninstall
                          type: string
                        options:
                          description: HelmOptions mirror Helm's flags.
                          properties:
                            atomic:
                              description: Atomic undoes a failed install or upgrade.
                              type: boolean
                            dependencyUpdate:
                              description: DependencyUpdate fetches dependencies that
                                the chart's archive lacks.
                              type: boolean
                            description:
                              description: Description is stored on the release record.
                              type: string
                            disableHooks:
                              type: boolean
                            disableOpenAPIValidation:
                              description: 'DisableOpenAPIValidation changes nothing,
                                as with the helm command: an unknown field is a warning
                                either way.'
                              type: boolean
                            enableClientCache:
                              description: EnableClientCache changes nothing, as charts
                                are always cached.
                              type: boolean
                            installOptions:
                              description: HelmInstallOptions apply to a first install.
                              properties:
                                createNamespace:
                                  description: CreateNamespace is true when absent.
                                  type: boolean
                                disableHooks:
                                  type: boolean
                                recoverAfterConsecutiveFailures:
                                  description: RecoverAfterConsecutiveFailures has
                                    a release that has never succeeded installed anew,
                                    hooks included, after so many failures. Without
                                    it each retry is an upgrade.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                replace:
                                  description: Replace reuses the name of an uninstalled
                                    release whose history was kept. It is true when
                                    absent.
                                  type: boolean
                                takeOwnership:
                                  description: TakeOwnership claims existing objects
                                    that Helm does not own.
                                  type: boolean
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels are stored on the release record.
                              type: object
                            passCredentialsAll:
                              description: PassCredentialsAll sends the credentials
                                to every host that the repository's index names.
                              type: boolean
                            postRenderStrategy:
                              description: 'PostRenderStrategy says whether patches
                                reach hooks: they do, unless it is nohooks.'
                              enum:
                              - combined
                              - separate
                              - nohooks
                              type: string
                            runTests:
                              description: RunTests runs the chart's tests after an
                                install or upgrade.
                              type: boolean
                            skipCRDs:
                              type: boolean
                            skipSchemaValidation:
                              type: boolean
                            timeout:
                              description: Timeout bounds each wait of a Helm operation.
                                The default is 5m.
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                            uninstallOptions:
                              description: HelmUninstallOptions apply to uninstalls.
                              properties:
                                deletionPropagation:
                                  enum:
                                  - orphan
                                  - foreground
                                  - background
                                  type: string
                                disableHooks:
                                  type: boolean
                                keepHistory:
                                  type: boolean
                              type: object
                            upgradeOptions:
                              description: HelmUpgradeOptions apply to upgrades.
                              properties:
                                cleanupOnFail:
                                  type: boolean
                                disableHooks:
                                  type: boolean
                                force:
                                  description: Force also removes the fields that
                                    others added to an object.
                                  type: boolean
                                maxHistory:
                                  description: 'MaxHistory is the number of revisions
                                    kept: 2 when absent, and 0 for all.'
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                recreate:
                                  description: Recreate is deprecated and has no effect.
                                  type: boolean
                                resetThenReuseValues:
                                  type: boolean
                                resetValues:
                                  type: boolean
                                reuseValues:
                                  type: boolean
                                subNotes:
                                  type: boolean
                                takeOwnership:
                                  type: boolean
                                upgradeCRDs:
                                  description: UpgradeCRDs applies the chart's crds
                                    directory on upgrades too.
                                  type: boolean
                              type: object
                            wait:
                              description: Wait waits for the release's objects to
                                be ready. Without it only hooks are awaited.
                              type: boolean
                            waitForJobs:
                              type: boolean
                          type: object
                        provenanceVerification:
                          description: ProvenanceVerification asks for Helm's signed
                            provenance file.
                          properties:
                            keyringSecretRef:
                              description: KeyringSecretRef has the key keyring.gpg.
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - keyringSecretRef
                          type: object
                        registryCredentialsConfig:
                          description: RegistryCredentialsConfig says how to reach
                            a repository or registry.
                          properties:
                            ca:
                              description: CA is a Secret with the key ca.crt.
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            credentials:
                              description: Credentials is a dockerconfigjson Secret,
                                or any Secret with username and password.
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            insecureSkipTLSVerify:
                              type: boolean
                            key:
                              description: Key picks the Secret's key that holds the
                                Docker configuration.
                              type: string
                            plainHTTP:
                              type: boolean
                          type: object
                        releaseName:
                          minLength: 1
                          type: string
                        releaseNamespace:
                          minLength: 1
                          type: string
                        repositoryName:
                          type: string
                        repositoryURL:
                          description: RepositoryURL is an HTTP(S) repository, an
                            oci:// prefix, or <kind>://<namespace>/<name>/<path> for
                            a Flux source.
                          minLength: 1
                          type: string
                        signatureVerification:
                          description: SignatureVerification asks for a cosign signature,
                            on a chart in an OCI registry.
                          properties:
                            matchOIDCIdentity:
                              items:
                                description: OIDCIdentity is an accepted keyless signer.
                                  Both fields are regular expressions, which are not
                                  anchored.
                                properties:
                                  issuer:
                                    type: string
                                  subject:
                                    type: string
                                required:
                                - issuer
                                - subject
                                type: object
                              type: array
                            provider:
                              enum:
                              - PublicKey
                              - Keyless
                              type: string
                            secretRef:
                              description: SecretRef has the key cosign.pub, for PublicKey.
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - provider
                          type: object
                        values:
                          description: Values is YAML text.
                          type: string
                        valuesFrom:
                          description: 'ValuesFrom overrides values: first the plain
                            sources, then the templated ones.'
                          items:
                            description: ValueFrom names a ConfigMap or Secret whose
                              values are all read.
                            properties:
                              kind:
                                enum:
                                - ConfigMap
                                - Secret
                                type: string
                              name:
                                description: Name is a template.
                                type: string
                              namespace:
                                description: Namespace is a template. The default
                                  is the cluster's namespace.
                                type: string
                              optional:
                                description: Optional skips an absent source.
                                type: boolean
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      required:
                      - releaseName
                      - releaseNamespace
                      - repositoryURL
                      type: object
                    type: array
                  kustomizationRefs:
                    description: KustomizationRefs lists kustomize builds.
                    items:
                      description: KustomizationRef names a kustomize build.
                      properties:
                        components:
                          description: Components follow the kustomization's own.
                            Each is a template, and a path from its directory.
                          items:
                            type: string
                          type: array
                        deploymentType:
                          default: Remote
                          description: DeploymentType tells whether objects go to
                            the managed cluster or to the management cluster.
                          enum:
                          - Local
                          - Remote
                          type: string
                        force:
                          description: Force deletes and recreates an object whose
                            update is refused although a new one would be accepted.
                          type: boolean
                        kind:
                          description: Kind is ConfigMap, Secret, or the kind of a
                            Flux source.
                          enum:
                          - ConfigMap
                          - Secret
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          type: string
                        name:
                          description: Name is a template.
                          type: string
                        namespace:
                          description: Namespace is a template. The default is the
                            cluster's namespace.
                          type: string
                        optional:
                          description: Optional skips an absent source, and so prunes
                            what it held.
                          type: boolean
                        path:
                          description: Path is a directory inside an archive, and
                            a template. It has no meaning for manifests in a ConfigMap
                            or Secret.
                          type: string
                        remoteURL:
                          description: RemoteURL downloads the files as a tar archive.
                          properties:
                            insecureSkipTLSVerify:
                              type: boolean
                            interval:
                              description: 'Interval is how often the URL is asked
                                again: 5m when absent, and at least 1s.'
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                            plainHTTP:
                              description: PlainHTTP reaches an oci:// registry without
                                TLS.
                              type: boolean
                            secretRef:
                              description: SecretRef names a Secret with token, or
                                username and password, and optionally caFile.
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            url:
                              description: URL starts with http://, https:// or oci://.
                                It is a template.
                              type: string
                          required:
                          - url
                          type: object
                        skipNamespaceCreation:
                          description: SkipNamespaceCreation leaves missing namespaces
                            uncreated.
                          type: boolean
                        targetNamespace:
                          description: TargetNamespace replaces the namespace of every
                            built object.
                          maxLength: 63
                          minLength: 1
                          type: string
                        tier:
                          default: 100
                          description: Tier decides between references of one profile
                            that define the same object. The lower number wins.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        values:
                          additionalProperties:
                            type: string
                          description: Values are variables for the built objects,
                            which are templates if there is any. Each value is a template
                            too.
                          type: object
                        valuesFrom:
                          description: 'ValuesFrom gives a variable for each key.
                            It overrides values: first the templated sources, then
                            the plain ones.'
                          items:
                            description: ValueFrom names a ConfigMap or Secret whose
                              values are all read.
                            properties:
                              kind:
                                enum:
                                - ConfigMap
                                - Secret
                                type: string
                              name:
                                description: Name is a template.
                                type: string
                              namespace:
                                description: Namespace is a template. The default
                                  is the cluster's namespace.
                                type: string
                              optional:
                                description: Optional skips an absent source.
                                type: boolean
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of kind and remoteURL
                        rule: has(self.kind) != has(self.remoteURL)
                    type: array
                  maxConsecutiveFailures:
                    description: MaxConsecutiveFailures gives a feature up after that
                      many failed tries in a row, until it changes.
                    format: int64
                    minimum: 0
                    type: integer
                  maxUpdate:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxUpdate is how many clusters, or what share of
                      them, may take a change at a time.
                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: maxUpdate must be a count or a percentage
                      rule: type(self) == string || (self >= 0 && self <= 2147483647)
                  patches:
                    description: Patches change the objects of charts and policyRefs
                      alike.
                    items:
                      description: Patch changes rendered objects before they are
                        deployed.
                      properties:
                        patch:
                          description: Patch is a strategic-merge patch or a list
                            of RFC 6902 operations. It is a template.
                          type: string
                        target:
                          description: |-
                            Target picks rendered objects. Group, version, kind, namespace and name are
                            regular expressions; an empty field matches anything.
                          properties:
                            annotationSelector:
                              type: string
                            group:
                              type: string
                            kind:
                              type: string
                            labelSelector:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            version:
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    type: array
                  patchesFrom:
                    description: PatchesFrom names sources whose values each hold
                      a patch and a target. They follow patches.
                    items:
                      description: ValueFrom names a ConfigMap or Secret whose values
                        are all read.
                      properties:
                        kind:
                          enum:
                          - ConfigMap
                          - Secret
                          type: string
                        name:
                          description: Name is a template.
                          type: string
                        namespace:
                          description: Namespace is a template. The default is the
                            cluster's namespace.
                          type: string
                        optional:
                          description: Optional skips an absent source.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  policyRefs:
                    description: PolicyRefs lists sources of plain manifests.
                    items:
                      description: PolicyRef names a source of plain manifests.
                      properties:
                        deploymentType:
                          default: Remote
                          description: DeploymentType tells whether objects go to
                            the managed cluster or to the management cluster.
                          enum:
                          - Local
                          - Remote
                          type: string
                        force:
                          description: Force deletes and recreates an object whose
                            update is refused although a new one would be accepted.
                          type: boolean
                        kind:
                          description: Kind is ConfigMap, Secret, or the kind of a
                            Flux source.
                          enum:
                          - ConfigMap
                          - Secret
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          type: string
                        name:
                          description: Name is a template.
                          type: string
                        namespace:
                          description: Namespace is a template. The default is the
                            cluster's namespace.
                          type: string
                        optional:
                          description: Optional skips an absent source, and so prunes
                            what it held.
                          type: boolean
                        path:
                          description: Path is a directory inside an archive, and
                            a template. It has no meaning for manifests in a ConfigMap
                            or Secret.
                          type: string
                        remoteURL:
                          description: RemoteURL downloads the manifests, bare, gzipped
                            or in a tar archive.
                          properties:
                            insecureSkipTLSVerify:
                              type: boolean
                            interval:
                              description: 'Interval is how often the URL is asked
                                again: 5m when absent, and at least 1s.'
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                            plainHTTP:
                              description: PlainHTTP reaches an oci:// registry without
                                TLS.
                              type: boolean
                            secretRef:
                              description: SecretRef names a Secret with token, or
                                username and password, and optionally caFile.
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            template:
                              description: Template renders the download for each
                                cluster.
                              type: boolean
                            url:
                              description: URL starts with http://, https:// or oci://.
                                It is a template.
                              type: string
                          required:
                          - url
                          type: object
                        skipNamespaceCreation:
                          description: SkipNamespaceCreation leaves missing namespaces
                            uncreated.
                          type: boolean
                        tier:
                          default: 100
                          description: Tier decides between references of one profile
                            that define the same object. The lower number wins.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of kind and remoteURL
                        rule: has(self.kind) != has(self.remoteURL)
                    type: array
                  postDeleteChecks:
                    description: PostDeleteChecks must pass before a withdrawal counts
                      as finished.
                    items:
                      description: Check is a gate on a feature.
                      properties:
                        evaluateCEL:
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
                        featureID:
                          description: FeatureID names one of a profile's content
                            lists.
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                          type: string
                        group:
                          type: string
                        jobCheck:
                          description: JobCheck runs a Job as a check.
                          properties:
                            jobRef:
                              description: JobRef names a ConfigMap or Secret that
                                holds a Job.
                              properties:
                                kind:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                              type: object
                            timeout:
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                          required:
                          - jobRef
                          type: object
                        kind:
                          type: string
                        labelFilters:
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
                        metricQueries:
                          items:
                            description: MetricQuery is an instant PromQL query that
                              gives one number.
                            properties:
                              name:
                                type: string
                              query:
                                type: string
                            required:
                            - name
                            - query
                            type: object
                          type: array
                        metricSource:
                          description: MetricSource is a Prometheus query endpoint.
                          properties:
                            path:
                              type: string
                            secretRef:
                              description: |-
                                SecretReference represents a Secret Reference. It has enough information to retrieve secret
                                in any namespace
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            url:
                              type: string
                          required:
                          - url
                          type: object
                        name:
                          type: string
                        namespace:
                          type: string
                        script:
                          type: string
                        version:
                          type: string
                      required:
                      - featureID
                      - name
                      type: object
                    type: array
                  preDeleteChecks:
                    description: PreDeleteChecks must pass before a withdrawal begins.
                    items:
                      description: Check is a gate on a feature.
                      properties:
                        evaluateCEL:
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
                        featureID:
                          description: FeatureID names one of a profile's content
                            lists.
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                          type: string
                        group:
                          type: string
                        jobCheck:
                          description: JobCheck runs a Job as a check.
                          properties:
                            jobRef:
                              description: JobRef names a ConfigMap or Secret that
                                holds a Job.
                              properties:
                                kind:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                              type: object
                            timeout:
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                          required:
                          - jobRef
                          type: object
                        kind:
                          type: string
                        labelFilters:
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
                        metricQueries:
                          items:
                            description: MetricQuery is an instant PromQL query that
                              gives one number.
                            properties:
                              name:
                                type: string
                              query:
                                type: string
                            required:
                            - name
                            - query
                            type: object
                          type: array
                        metricSource:
                          description: MetricSource is a Prometheus query endpoint.
                          properties:
                            path:
                              type: string
                            secretRef:
                              description: |-
                                SecretReference represents a Secret Reference. It has enough information to retrieve secret
                                in any namespace
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            url:
                              type: string
                          required:
                          - url
                          type: object
                        name:
                          type: string
                        namespace:
                          type: string
                        script:
                          type: string
                        version:
                          type: string
                      required:
                      - featureID
                      - name
                      type: object
                    type: array
                  preDeployChecks:
                    description: PreDeployChecks must pass before a change to their
                      feature is deployed.
                    items:
                      description: Check is a gate on a feature.
                      properties:
                        evaluateCEL:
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
                        featureID:
                          description: FeatureID names one of a profile's content
                            lists.
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                          type: string
                        group:
                          type: string
                        jobCheck:
                          description: JobCheck runs a Job as a check.
                          properties:
                            jobRef:
                              description: JobRef names a ConfigMap or Secret that
                                holds a Job.
                              properties:
                                kind:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                              type: object
                            timeout:
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                          required:
                          - jobRef
                          type: object
                        kind:
                          type: string
                        labelFilters:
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
                        metricQueries:
                          items:
                            description: MetricQuery is an instant PromQL query that
                              gives one number.
                            properties:
                              name:
                                type: string
                              query:
                                type: string
                            required:
                            - name
                            - query
                            type: object
                          type: array
                        metricSource:
                          description: MetricSource is a Prometheus query endpoint.
                          properties:
                            path:
                              type: string
                            secretRef:
                              description: |-
                                SecretReference represents a Secret Reference. It has enough information to retrieve secret
                                in any namespace
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            url:
                              type: string
                          required:
                          - url
                          type: object
                        name:
                          type: string
                        namespace:
                          type: string
                        script:
                          type: string
                        version:
                          type: string
                      required:
                      - featureID
                      - name
                      type: object
                    type: array
                  reloader:
                    description: Reloader restarts a deployed workload when a ConfigMap
                      or Secret that it uses changes in the cluster.
                    type: boolean
                  setRefs:
                    description: SetRefs names ClusterSets, or Sets in a Profile,
                      whose picks are added to the profile's clusters.
                    items:
                      type: string
                    type: array
                  stopMatchingBehavior:
                    default: WithdrawPolicies
                    description: StopMatchingBehavior decides what happens when a
                      cluster stops matching, or the profile is deleted.
                    enum:
                    - WithdrawPolicies
                    - LeavePolicies
                    type: string
                  syncMode:
                    default: Continuous
                    description: SyncMode decides what starts a deploy.
                    enum:
                    - OneTime
                    - Continuous
                    - ContinuousWithDriftDetection
                    - DryRun
                    type: string
                  templateResourceRefs:
                    description: TemplateResourceRefs makes objects of the management
                      cluster visible to templates.
                    items:
                      description: TemplateResourceRef makes an object of the management
                        cluster visible to templates.
                      properties:
                        identifier:
                          description: Identifier is the name that templates use.
                          type: string
                        ignoreStatusChanges:
                          description: IgnoreStatusChanges hides the object's status.
                          type: boolean
                        optional:
                          description: Optional leaves the identifier undefined while
                            the object is absent.
                          type: boolean
                        resource:
                          description: Resource's name and namespace are templates.
                            The default namespace is the cluster's.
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
                        watchFields:
                          description: WatchFields shows only these dotted paths.
                          items:
                            type: string
                          type: array
                      required:
                      - identifier
                      - resource
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - identifier
                    x-kubernetes-list-type: map
                  tier:
                    default: 100
                    description: Tier decides between profiles that want the same
                      object or release. The lower number wins.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  validateHealths:
                    description: ValidateHealths must pass before their feature counts
                      as Provisioned.
                    items:
                      description: Check is a gate on a feature.
                      properties:
                        evaluateCEL:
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
                        featureID:
                          description: FeatureID names one of a profile's content
                            lists.
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                          type: string
                        group:
                          type: string
                        jobCheck:
                          description: JobCheck runs a Job as a check.
                          properties:
                            jobRef:
                              description: JobRef names a ConfigMap or Secret that
                                holds a Job.
                              properties:
                                kind:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                              type: object
                            timeout:
                              pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                              type: string
                          required:
                          - jobRef
                          type: object
                        kind:
                          type: string
                        labelFilters:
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
                        metricQueries:
                          items:
                            description: MetricQuery is an instant PromQL query that
                              gives one number.
                            properties:
                              name:
                                type: string
                              query:
                                type: string
                            required:
                            - name
                            - query
                            type: object
                          type: array
                        metricSource:
                          description: MetricSource is a Prometheus query endpoint.
                          properties:
                            path:
                              type: string
                            secretRef:
                              description: |-
                                SecretReference represents a Secret Reference. It has enough information to retrieve secret
                                in any namespace
                              properties:
                                name:
                                  description: name is unique within a namespace to
                                    reference a secret resource.
                                  type: string
                                namespace:
                                  description: namespace defines the space within
                                    which the secret name must be unique.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            url:
                              type: string
                          required:
                          - url
                          type: object
                        name:
                          type: string
                        namespace:
                          type: string
                        script:
                          type: string
                        version:
                          type: string
                      required:
                      - featureID
                      - name
                      type: object
                    type: array
                type: object
              clusterType:
                description: ClusterType tells which kind registers a cluster.
                type: string
              profileGeneration:
                description: ProfileGeneration is the profile's generation when it
                  last reached this ClusterSummary.
                format: int64
                type: integer
              retention:
                description: Retention is set while the profile no longer targets
                  the cluster, and may not withdraw from it yet.
                properties:
                  approval:
                    description: Approval is the identifier that lets a held withdrawal
                      go ahead.
                    type: string
                  message:
                    type: string
                  reason:
                    description: Reason is that of the Ready condition.
                    type: string
                required:
                - message
                - reason
                type: object
            required:
            - clusterName
            - clusterNamespace
            - clusterType
            type: object
          status:
            description: ClusterSummaryStatus is what has been deployed, and what
              stands in the way.
            properties:
              approval:
                description: Approval is the identifier that lets what is held go
                  ahead.
                type: string
              awaited:
                description: Awaited has the policies that edict.dev/enforce-when-clean
                  keeps in Audit.
                items:
                  description: AwaitedPolicy is a policy that is to enforce once the
                    cluster's reports have been clean for long enough.
                  properties:
                    changedAt:
                      format: date-time
                      type: string
                    cleanSince:
                      description: CleanSince is moved on by any time without evidence.
                        SeenAt is when the reports were last noted to be clean.
                      format: date-time
                      type: string
                    content:
                      description: Content is a digest of the wanted policy, and the
                        identifier that approves it.
                      type: string
                    group:
                      type: string
                    inPlace:
                      description: InPlace is set once that content is deployed in
                        Audit.
                      type: boolean
                    kind:
                      type: string
                    message:
                      description: Message says what it waits for.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    seenAt:
                      format: date-time
                      type: string
                    version:
                      description: Version is the live policy's UID and generation,
                        and ChangedAt is when that last changed. Older results do
                        not count.
                      type: string
                    workloads:
                      description: Workloads are the first ten that violate it.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                type: array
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
              dependencies:
                description: Dependencies says which of dependsOn is not in place
                  yet.
                type: string
              deployedGVKs:
                items:
                  description: DeployedGVKs lists a feature's kinds, each as Kind.version.group.
                  properties:
                    deployedGroupVersionKind:
                      items:
                        type: string
                      type: array
                    featureID:
                      description: FeatureID names one of a profile's content lists.
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                      type: string
                  required:
                  - featureID
                  type: object
                type: array
              failureMessage:
                type: string
              featureSummaries:
                items:
                  description: FeatureSummary is the state of one of the profile's
                    content lists.
                  properties:
                    consecutiveFailures:
                      description: ConsecutiveFailures counts applies and Helm actions
                        that failed in a row. It is brought up to date only along
                        with other changes.
                      format: int32
                      type: integer
                    failureMessage:
                      description: FailureMessage says what failed, or what a Provisioning
                        feature waits for.
                      type: string
                    failureReason:
                      type: string
                    featureID:
                      description: FeatureID names one of a profile's content lists.
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                      type: string
                    hash:
                      description: Hash is a digest of the feature's rendered content.
                      format: byte
                      type: string
                    lastAppliedTime:
                      format: date-time
                      type: string
                    status:
                      description: FeatureStatus is how far one feature has come.
                      enum:
                      - Provisioning
                      - Provisioned
                      - Failed
                      - FailedNonRetriable
                      - Removing
                      - AgentRemoving
                      - Removed
                      type: string
                    validated:
                      description: Validated is a digest of the content and the validateHealths
                        that it has passed.
                      type: string
                  required:
                  - featureID
                  type: object
                type: array
              handsOver:
                description: HandsOver is set while a withdrawal that has not begun
                  would delete nothing, as other profiles want all of it.
                type: boolean
              helmReleaseSummaries:
                items:
                  description: HelmReleaseSummary is the state of one release.
                  properties:
                    chartName:
                      type: string
                    chartVersion:
                      type: string
                    conflictMessage:
                      type: string
                    failureMessage:
                      type: string
                    lastCheckedTime:
                      description: LastCheckedTime is when the repository last answered
                        that question.
                      format: date-time
                      type: string
                    latestPatchVersion:
                      type: string
                    latestVersion:
                      description: LatestVersion is the repository's newest, and LatestPatchVersion
                        its newest of the same minor version. Each is set only if
                        it is newer.
                      type: string
                    patchesHash:
                      description: PatchesHash is set with it if the profile has patches.
                      format: byte
                      type: string
                    releaseName:
                      type: string
                    releaseNamespace:
                      type: string
                    repoURL:
                      type: string
                    repositoryName:
                      type: string
                    status:
                      description: ReleaseStatus tells whether a profile manages a
                        release that it names.
                      enum:
                      - Managing
                      - Conflict
                      type: string
                    valuesHash:
                      description: ValuesHash stands for what was last deployed without
                        an error, and changes with the values, the chart and the patches.
                      format: byte
                      type: string
                  required:
                  - releaseName
                  - releaseNamespace
                  - status
                  type: object
                type: array
              inventory:
                description: Inventory is absent until the first pass.
                properties:
                  clusterUID:
                    description: ClusterUID is the UID of the cluster's kube-system
                      namespace. Entries hold for that cluster alone.
                    type: string
                  inputs:
                    description: Inputs is a digest of the profile's generation and
                      its sources' versions when all was last in place.
                    type: string
                  objects:
                    description: |-
                      Objects come from policyRefs and kustomizationRefs, in the order of their deployment, or have left a chart. Each line has the group, version,
                      kind, namespace, name and three digests of one, with "-" for none, and then any further state as JSON.
                    type: string
                  opened:
                    description: Opened is set while a break-glass may have opened
                      webhooks that are still to be closed.
                    type: boolean
                  registrationUID:
                    description: RegistrationUID is the UID of the SveltosCluster,
                      so that a namesake starts afresh.
                    type: string
                  releases:
                    items:
                      description: ReleaseEntry is one Helm release.
                      properties:
                        appVersion:
                          type: string
                        chartVersion:
                          description: ChartVersion and AppVersion are those of that
                            revision. Format 1 has neither.
                          type: string
                        digest:
                          description: Digest is of the inputs last known to be deployed.
                          type: string
                        fromSveltos:
                          description: FromSveltos is set for a release that Sveltos
                            managed. It stands for the owner's mark until the first
                            action.
                          type: boolean
                        leaving:
                          description: Leaving is set for a release that is no longer
                            wanted. Another profile may take it.
                          type: boolean
                        matches:
                          description: Matches is set if the profile has patches or
                            drift exclusions.
                          properties:
                            exclusions:
                              items:
                                type: integer
                              type: array
                            exclusionsDigest:
                              description: ExclusionsDigest is of the drift exclusions
                                that Exclusions holds for.
                              type: string
                            patches:
                              items:
                                type: integer
                              type: array
                          type: object
                        name:
                          type: string
                        namespace:
                          type: string
                        objects:
                          description: Objects are all that the release may have in
                            the cluster, so that they outlast the loss of its records.
                          type: string
                        objectsDigest:
                          description: ObjectsDigest is of the revision and drift
                            exclusions for which the fingerprints in Objects hold.
                          type: string
                        pending:
                          description: Pending is set while a later action may or
                            may not have reached the cluster.
                          type: boolean
                        policies:
                          description: Policies are those of the release's objects
                            whose readiness an engine reports.
                          type: string
                        probes:
                          description: Probes counts the chart's probes, which are
                            not part of the release.
                          type: integer
                        reported:
                          description: Reported is <action>/<revision found> while
                            someone else's change to the release has not been undone.
                          type: string
                        revision:
                          description: Revision is the revision that those inputs
                            made.
                          type: integer
                        sensitive:
                          description: Sensitive is set for a release that may hold
                            values from a Secret.
                          type: boolean
                        sizeAfter:
                          type: integer
                        sizeBefore:
                          description: SizeBefore and SizeAfter count its objects
                            around an upgrade whose deletions are under way, for the
                            prune budget.
                          type: integer
                        timeout:
                          type: string
                        traced:
                          description: Traced is set once Sensitive covers the chart's
                            lookups too. Format 1 did not follow them.
                          type: boolean
                        uninstall:
                          description: Uninstall and Timeout are kept so that they
                            still hold once the chart has left the profile.
                          properties:
                            deletionPropagation:
                              enum:
                              - orphan
                              - foreground
                              - background
                              type: string
                            disableHooks:
                              type: boolean
                            keepHistory:
                              type: boolean
                          type: object
                        unproven:
                          description: Unproven is as for an object.
                          type: boolean
                        warning:
                          description: Warning is what the last install or upgrade
                            had to say, other than of one of Objects.
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    type: array
                  revisions:
                    description: Revisions name the stored Revisions that the entries
                      came from, newest first.
                    items:
                      type: string
                    type: array
                  sizeBefore:
                    description: SizeBefore is the number of objects from sources
                      before the deletions that are under way, for the prune budget.
                    type: integer
                  unmanaged:
                    description: Unmanaged has a digest of each exception that no
                      profile owns and that has been recorded.
                    items:
                      type: string
                    type: array
                type: object
              journal:
                description: Journal has the versions that matter now, and the latest
                  of the history.
                properties:
                  breakGlass:
                    type: string
                  deployed:
                    description: Version is a Revision with the change that brought
                      it.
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
                  deployedAt:
                    description: DeployedAt is when that began.
                    format: date-time
                    type: string
                  entries:
                    description: Entries are in no History yet. Each is a line of
                      JSON, with the fields of a History's entry.
                    type: string
                  good:
                    description: Version is a Revision with the change that brought
                      it.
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
                    description: Inputs is a digest of the versions of the profile
                      and its sources that gave Wanted.
                    type: string
                  noted:
                    description: Noted names the Interventions and approvals that
                      have an entry.
                    items:
                      type: string
                    type: array
                  pinned:
                    description: Pinned is set if an Intervention chose it, and not
                      Git.
                    type: boolean
                  policies:
                    type: string
                  state:
                    description: State, Policies and BreakGlass stand for the last
                      entries of their kind.
                    type: string
                  wanted:
                    description: Wanted is the last content that Git gave whole. Deployed
                      is the last that was written, and Good the last that was Ready.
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
                type: object
              observedGeneration:
                format: int64
                type: integer
              oneTimeDone:
                description: OneTimeDone is set once a OneTime profile has been deployed.
                type: boolean
              pendingRevisions:
                description: 'PendingRevisions are those that were read last, while
                  they are not in place: they failed, or they wait.'
                items:
                  description: SourceRevision is the revision of one source.
                  properties:
                    revision:
                      description: Revision is as Flux gives it, such as main@sha1:<commit>,
                        or the digest of a download.
                      type: string
                    source:
                      description: Source is <kind>/<namespace>/<name>, or a URL without
                        credentials.
                      type: string
                  required:
                  - revision
                  - source
                  type: object
                type: array
              policyLinks:
                description: PolicyLinks ties the first 200 exceptions and bindings
                  to their policies. A binding with its policy's name needs none.
                items:
                  description: PolicyLink is an exception or a binding, with the policies
                    that it is about.
                  properties:
                    ends:
                      description: Ends is when an exception expires.
                      format: date-time
                      type: string
                    object:
                      description: Object is <kind>.<group> [<namespace>/]<name>.
                      type: string
                    policies:
                      items:
                        description: PolicyID names a policy as its results do.
                        properties:
                          name:
                            type: string
                          source:
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    scope:
                      description: Scope words what an exception is for. It is withheld
                        if a Secret may have shaped it.
                      type: string
                  required:
                  - object
                  type: object
                type: array
              probes:
                description: Probes are the results of the last round, on the content
                  that is in place.
                items:
                  description: ProbeResult is what admission said of a probe.
                  properties:
                    expect:
                      description: Expect is deny or allow.
                      type: string
                    message:
                      description: Message says why it did not pass.
                      type: string
                    object:
                      description: Object is the probe's kind, namespace and name.
                      type: string
                    passed:
                      type: boolean
                    profile:
                      description: Profile is set for another profile's probe, which
                        one of this profile's policies refuses.
                      type: string
                  required:
                  - expect
                  - object
                  - passed
                  type: object
                type: array
              reconciliationSuspended:
                type: boolean
              restored:
                description: Restored holds the features' hashes from such a backup,
                  while they are older than what the cluster runs.
                items:
                  type: string
                type: array
              revisions:
                description: Revisions are those of the Flux sources and downloads
                  that the cluster runs.
                items:
                  description: SourceRevision is the revision of one source.
                  properties:
                    revision:
                      description: Revision is as Flux gives it, such as main@sha1:<commit>,
                        or the digest of a download.
                      type: string
                    source:
                      description: Source is <kind>/<namespace>/<name>, or a URL without
                        credentials.
                      type: string
                  required:
                  - revision
                  - source
                  type: object
                type: array
              rollout:
                description: Rollout is present while the profile's changes are paced.
                properties:
                  admitted:
                    description: Admitted is the content that the cluster was last
                      given its turn for.
                    type: string
                  failed:
                    description: Failed is the content that has failed here and has
                      not passed since, or "unknown" for one that could not be rendered.
                    type: string
                  updating:
                    description: Updating is set from the cluster's turn until its
                      checks have passed.
                    type: boolean
                  verified:
                    description: Verified is the content that was last in place with
                      every check passed.
                    type: string
                type: object
              serial:
                description: Serial counts the writes of this status, so that the
                  hub notices when a backup replaces it.
                format: int64
                type: integer
              suspensionReason:
                type: string
              unconfirmed:
                description: Unconfirmed names the first 20 policies for which there
                  is no evidence that they are in force.
                items:
                  type: string
                type: array
              warnings:
                description: Warnings holds what the API server warned of, and what
                  the hub passed over or left behind.
                items:
                  type: string
                type: array
              wasReady:
                description: WasReady has digests of the last few contents that were
                  Ready here, newest first. No prerequisite holds a return to one.
                items:
                  type: string
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
