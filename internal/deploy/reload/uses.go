package reload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// usesOf gives the ConfigMaps and Secrets that a Pod mounts, or takes variables from.
func usesOf(namespace string, pod *corev1.PodSpec) (uses []kube.Address) {
	configMaps := kube.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Kind: object.ConfigMapKind.Kind, Namespaced: true}
	add := func(resource kube.Resource, name string) {
		if at := resource.At(namespace, name); name != "" && !slices.Contains(uses, at) {
			uses = append(uses, at)
		}
	}
	for _, volume := range pod.Volumes {
		add(configMaps, orZero(volume.ConfigMap).Name)
		add(kube.Secrets, orZero(volume.Secret).SecretName)
		for _, source := range orZero(volume.Projected).Sources {
			add(configMaps, orZero(source.ConfigMap).Name)
			add(kube.Secrets, orZero(source.Secret).Name)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			add(configMaps, orZero(source.ConfigMapRef).Name)
			add(kube.Secrets, orZero(source.SecretRef).Name)
		}
		for _, variable := range container.Env {
			add(configMaps, orZero(orZero(variable.ValueFrom).ConfigMapKeyRef).Name)
			add(kube.Secrets, orZero(orZero(variable.ValueFrom).SecretKeyRef).Name)
		}
	}
	return uses
}

func orZero[T any](pointer *T) *T { return cmp.Or(pointer, new(T)) }
