# Images from your registry carry a keyless signature from your release workflow. Replace the registry and the subject.
apiVersion: policies.kyverno.io/v1
kind: ImageValidatingPolicy
metadata:
  name: signed-images
  labels:
    enforce: prod
spec:
  validationActions: [Audit]
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno, policy-reporter]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchImageReferences:
  - glob: registry.example.com/*
  # An audit must neither change an image nor demand a digest.
  validationConfigurations: {mutateDigest: false, verifyDigest: false}
  attestors:
  - name: release
    cosign:
      keyless:
        identities:
        - issuer: https://token.actions.githubusercontent.com
          subjectRegExp: ^https://github\.com/example/[^/]+/\.github/workflows/release\.yaml@refs/tags/.+$
      ctlog:
        url: https://rekor.sigstore.dev
  validations:
  - message: Use an image that the release workflow has signed.
    expression: (images.containers + images.initContainers).all(image, verifyImageSignatures(image, [attestors.release]) > 0)
