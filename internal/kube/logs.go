package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// Log reads the log of one container. The options have to bound its size.
func (c *Connection) Log(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) ([]byte, error) {
	result := c.rest.Get().AbsPath(APIRoot(corev1.SchemeGroupVersion)...).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("log").
		SpecificallyVersionedParams(options, scheme.ParameterCodec, corev1.SchemeGroupVersion).Do(ctx)
	text, _ := result.Raw()
	return text, result.Error()
}
