apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- profiles/kyverno.yaml
- profiles/native-admission.yaml
generatorOptions:
  # The profiles name these ConfigMaps.
  disableNameSuffixHash: true
configMapGenerator:
- name: policies
  namespace: fleet-policies
  files:
  - policies/allowed-registry.yaml
  - policies/default-deny.yaml
  - policies/exceptions.yaml
  - policies/no-cpu-limits.yaml
  - policies/no-latest-tag.yaml
  - policies/non-root.yaml
  - policies/required-labels.yaml
- name: signed-images
  namespace: fleet-policies
  files:
  - policies/signed-images.yaml
- name: native-admission
  namespace: fleet-policies
  files:
  - policies/no-latest-tag-native.yaml
