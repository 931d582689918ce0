---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterprofiles.config.projectsveltos.io
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterProfile
    listKind: ClusterProfileList
    plural: clusterprofiles
    singular: clusterprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.syncMode
      name: Mode
      type: string
    - jsonPath: .status.readyClusters
      name: Clusters
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='Confirmed')].reason
      name: Engine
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
        description: ClusterProfile deploys charts and manifests to the clusters that
          it selects.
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
            description: Spec says which clusters get which content.
            properties:
              clusterRefs:
                description: ClusterRefs names clusters outright.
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
              clusterSelector:
                description: ClusterSelector picks clusters by label. An empty selector
                  picks none.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
                description: ContinueOnConflict goes on to later items after one turns
                  out to belong to another profile.
                type: boolean
              continueOnError:
                description: ContinueOnError goes on to later items after one has
                  failed.
                type: boolean
              dependsOn:
                description: DependsOn names profiles of the same kind that must be
                  in place first. They are deployed to this profile's clusters too.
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
                description: ExtraAnnotations are set on every deployed object, after
                  the patches.
                type: object
              extraLabels:
                additionalProperties:
                  type: string
                description: ExtraLabels are set on every deployed object, after the
                  patches.
                type: object
              helmCharts:
                description: HelmCharts lists releases, which are installed in this
                  order.
                items:
                  description: HelmChart is one release. Every text field is a template.
                  properties:
                    chartName:
                      description: ChartName may start with "<repositoryName>/".
                      type: string
                    chartVersion:
                      description: ChartVersion is a version or a semver range.
                      type: string
                    helmChartAction:
                      default: Install
                      description: HelmChartAction says whether a release should exist.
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
                              description: RecoverAfterConsecutiveFailures has a release
                                that has never succeeded installed anew, hooks included,
                                after so many failures. Without it each retry is an
                                upgrade.
                              format: int32
                              maximum: 2147483647
                              minimum: -2147483648
                              type: integer
                            replace:
                              description: Replace reuses the name of an uninstalled
                                release whose history was kept. It is true when absent.
                              type: boolean
                            takeOwnership:
                              description: TakeOwnership claims existing objects that
                                Helm does not own.
                              type: boolean
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels are stored on the release record.
                          type: object
                        passCredentialsAll:
                          description: PassCredentialsAll sends the credentials to
                            every host that the repository's index names.
                          type: boolean
                        postRenderStrategy:
                          description: 'PostRenderStrategy says whether patches reach
                            hooks: they do, unless it is nohooks.'
                          enum:
                          - combined
                          - separate
                          - nohooks
                          type: string
                        runTests:
                          description: RunTests runs the chart's tests after an install
                            or upgrade.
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
                              description: Force also removes the fields that others
                                added to an object.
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
                              description: UpgradeCRDs applies the chart's crds directory
                                on upgrades too.
                              type: boolean
                          type: object
                        wait:
                          description: Wait waits for the release's objects to be
                            ready. Without it only hooks are awaited.
                          type: boolean
                        waitForJobs:
                          type: boolean
                      type: object
                    provenanceVerification:
                      description: ProvenanceVerification asks for Helm's signed provenance
                        file.
                      properties:
                        keyringSecretRef:
                          description: KeyringSecretRef has the key keyring.gpg.
                          properties:
                            name:
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - keyringSecretRef
                      type: object
                    registryCredentialsConfig:
                      description: RegistryCredentialsConfig says how to reach a repository
                        or registry.
                      properties:
                        ca:
                          description: CA is a Secret with the key ca.crt.
                          properties:
                            name:
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        credentials:
                          description: Credentials is a dockerconfigjson Secret, or
                            any Secret with username and password.
                          properties:
                            name:
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        insecureSkipTLSVerify:
                          type: boolean
                        key:
                          description: Key picks the Secret's key that holds the Docker
                            configuration.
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
                      description: RepositoryURL is an HTTP(S) repository, an oci://
                        prefix, or <kind>://<namespace>/<name>/<path> for a Flux source.
                      minLength: 1
                      type: string
                    signatureVerification:
                      description: SignatureVerification asks for a cosign signature,
                        on a chart in an OCI registry.
                      properties:
                        matchOIDCIdentity:
                          items:
                            description: OIDCIdentity is an accepted keyless signer.
                              Both fields are regular expressions, which are not anchored.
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
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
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
                      description: 'ValuesFrom overrides values: first the plain sources,
                        then the templated ones.'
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
                      description: Components follow the kustomization's own. Each
                        is a template, and a path from its directory.
                      items:
                        type: string
                      type: array
                    deploymentType:
                      default: Remote
                      description: DeploymentType tells whether objects go to the
                        managed cluster or to the management cluster.
                      enum:
                      - Local
                      - Remote
                      type: string
                    force:
                      description: Force deletes and recreates an object whose update
                        is refused although a new one would be accepted.
                      type: boolean
                    kind:
                      description: Kind is ConfigMap, Secret, or the kind of a Flux
                        source.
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
                      description: Namespace is a template. The default is the cluster's
                        namespace.
                      type: string
                    optional:
                      description: Optional skips an absent source, and so prunes
                        what it held.
                      type: boolean
                    path:
                      description: Path is a directory inside an archive, and a template.
                        It has no meaning for manifests in a ConfigMap or Secret.
                      type: string
                    remoteURL:
                      description: RemoteURL downloads the files as a tar archive.
                      properties:
                        insecureSkipTLSVerify:
                          type: boolean
                        interval:
                          description: 'Interval is how often the URL is asked again:
                            5m when absent, and at least 1s.'
                          pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                          type: string
                        plainHTTP:
                          description: PlainHTTP reaches an oci:// registry without
                            TLS.
                          type: boolean
                        secretRef:
                          description: SecretRef names a Secret with token, or username
                            and password, and optionally caFile.
                          properties:
                            name:
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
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
                      description: Values are variables for the built objects, which
                        are templates if there is any. Each value is a template too.
                      type: object
                    valuesFrom:
                      description: 'ValuesFrom gives a variable for each key. It overrides
                        values: first the templated sources, then the plain ones.'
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
                description: MaxUpdate is how many clusters, or what share of them,
                  may take a change at a time.
                pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: maxUpdate must be a count or a percentage
                  rule: type(self) == string || (self >= 0 && self <= 2147483647)
              patches:
                description: Patches change the objects of charts and policyRefs alike.
                items:
                  description: Patch changes rendered objects before they are deployed.
                  properties:
                    patch:
                      description: Patch is a strategic-merge patch or a list of RFC
                        6902 operations. It is a template.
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
                description: PatchesFrom names sources whose values each hold a patch
                  and a target. They follow patches.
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
                      description: Namespace is a template. The default is the cluster's
                        namespace.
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
                      description: DeploymentType tells whether objects go to the
                        managed cluster or to the management cluster.
                      enum:
                      - Local
                      - Remote
                      type: string
                    force:
                      description: Force deletes and recreates an object whose update
                        is refused although a new one would be accepted.
                      type: boolean
                    kind:
                      description: Kind is ConfigMap, Secret, or the kind of a Flux
                        source.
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
                      description: Namespace is a template. The default is the cluster's
                        namespace.
                      type: string
                    optional:
                      description: Optional skips an absent source, and so prunes
                        what it held.
                      type: boolean
                    path:
                      description: Path is a directory inside an archive, and a template.
                        It has no meaning for manifests in a ConfigMap or Secret.
                      type: string
                    remoteURL:
                      description: RemoteURL downloads the manifests, bare, gzipped
                        or in a tar archive.
                      properties:
                        insecureSkipTLSVerify:
                          type: boolean
                        interval:
                          description: 'Interval is how often the URL is asked again:
                            5m when absent, and at least 1s.'
                          pattern: ^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$
                          type: string
                        plainHTTP:
                          description: PlainHTTP reaches an oci:// registry without
                            TLS.
                          type: boolean
                        secretRef:
                          description: SecretRef names a Secret with token, or username
                            and password, and optionally caFile.
                          properties:
                            name:
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        template:
                          description: Template renders the download for each cluster.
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
                    featureID:
                      description: FeatureID names one of a profile's content lists.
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
                          description: JobRef names a ConfigMap or Secret that holds
                            a Job.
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
                    metricQueries:
                      items:
                        description: MetricQuery is an instant PromQL query that gives
                          one number.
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
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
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
                    featureID:
                      description: FeatureID names one of a profile's content lists.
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
                          description: JobRef names a ConfigMap or Secret that holds
                            a Job.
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
                    metricQueries:
                      items:
                        description: MetricQuery is an instant PromQL query that gives
                          one number.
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
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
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
                description: PreDeployChecks must pass before a change to their feature
                  is deployed.
                items:
                  description: Check is a gate on a feature.
                  properties:
                    evaluateCEL:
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
                    featureID:
                      description: FeatureID names one of a profile's content lists.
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
                          description: JobRef names a ConfigMap or Secret that holds
                            a Job.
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
                    metricQueries:
                      items:
                        description: MetricQuery is an instant PromQL query that gives
                          one number.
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
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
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
                description: SetRefs names ClusterSets, or Sets in a Profile, whose
                  picks are added to the profile's clusters.
                items:
                  type: string
                type: array
              stopMatchingBehavior:
                default: WithdrawPolicies
                description: StopMatchingBehavior decides what happens when a cluster
                  stops matching, or the profile is deleted.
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
                      description: Resource's name and namespace are templates. The
                        default namespace is the cluster's.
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
                description: Tier decides between profiles that want the same object
                  or release. The lower number wins.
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
                    featureID:
                      description: FeatureID names one of a profile's content lists.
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
                          description: JobRef names a ConfigMap or Secret that holds
                            a Job.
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
                    metricQueries:
                      items:
                        description: MetricQuery is an instant PromQL query that gives
                          one number.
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
                              description: name is unique within a namespace to reference
                                a secret resource.
                              type: string
                            namespace:
                              description: namespace defines the space within which
                                the secret name must be unique.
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
          status:
            default:
              observedGeneration: -1
            description: ProfileStatus sums up a profile's ClusterSummaries.
            properties:
              clustersBefore:
                description: ClustersBefore is how many clusters the profile had before
                  the withdrawals that are waiting.
                type: integer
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
              failedClusters:
                description: |-
                  FailedClusters lists clusters whose ClusterSummary could not be written.
                  Failures to deploy are in the Ready condition and the ClusterSummaries.
                items:
                  description: FailedCluster is a cluster whose ClusterSummary could
                    not be written.
                  properties:
                    clusterRef:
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
                    failureMessage:
                      type: string
                    lastFailureTime:
                      format: date-time
                      type: string
                  required:
                  - clusterRef
                  - failureMessage
                  type: object
                type: array
              matchingClusters:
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
              observedGeneration:
                format: int64
                type: integer
              readyClusters:
                description: ReadyClusters is "<ready>/<matching>".
                type: string
              reconciliationSuspended:
                type: boolean
              suspensionReason:
                type: string
              updatedClusters:
                description: ClusterGroup is some of a profile's clusters.
                properties:
                  clusters:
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
                type: object
              updatingClusters:
                description: UpdatingClusters and UpdatedClusters are set while a
                  rollout holds other clusters back.
                properties:
                  clusters:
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
                type: object
              withdrawals:
                description: Withdrawals are the recent ones of a profile that has
                  a withdrawal budget.
                items:
                  description: Withdrawal is one that the withdrawal budget has let
                    pass.
                  properties:
                    approved:
                      description: Approved is set for one that does not count against
                        the budget.
                      type: boolean
                    cluster:
                      description: Cluster is <namespace>/<name>.
                      type: string
                    summaryUID:
                      description: SummaryUID keeps a later withdrawal from the same
                        cluster from passing as this one.
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - cluster
                  - summaryUID
                  - time
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
