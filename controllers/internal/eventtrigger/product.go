package eventtrigger

import (
	"maps"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/templates"
)

// product is a ClusterProfile, ConfigMap or Secret that an event should have.
type product struct {
	identity
	kind string
	name types.NamespacedName
	// marks are the labels that every product has, and the others are inherited.
	marks, labels, annotations map[string]string

	spec *configv1.Spec

	secretType corev1.SecretType
	delimiters templates.Delimiters
	values     map[string]string
	// fresh renders a value that varies. Its entry in values is only a fingerprint.
	fresh     map[string]func() (string, error)
	fromEvent bool
	// addedDocument is the place where event data starts a YAML document, if any.
	addedDocument string
	// addedStructure gives, for each value that holds event data, the place where that is more than one YAML value, if any.
	// It is told whether the text is surely read as YAML.
	addedStructure []func(isYAML bool) string
}

func (p *product) String() string {
	return p.kind + " " + strings.TrimPrefix(p.name.String(), "/")
}

func (p *product) holdsEvent() bool { return p != nil && p.fromEvent }

func (p *product) ref() configv1.ValueFrom {
	return configv1.ValueFrom{Kind: p.kind, Namespace: p.name.Namespace, Name: p.name.Name}
}

func (p *product) templated() bool {
	_, usual := p.annotations[configv1.TemplateAnnotation]
	_, other := p.annotations[configv1.PolicyTemplateAnnotation]
	return usual || other
}

func (p *product) empty() client.Object {
	switch p.kind {
	case object.ConfigMapKind.Kind:
		return &corev1.ConfigMap{}
	case object.SecretKind.Kind:
		return &corev1.Secret{}
	}
	return &configv1.ClusterProfile{}
}

func kindOf(copied client.Object) string {
	if _, isSecret := copied.(*corev1.Secret); isSecret {
		return object.SecretKind.Kind
	}
	return object.ConfigMapKind.Kind
}

// onto gives what a stored object, which may be an empty one, should become.
func (p *product) onto(stored client.Object) (client.Object, error) {
	next, _ := stored.DeepCopyObject().(client.Object)
	next.SetNamespace(p.name.Namespace)
	next.SetName(p.name.Name)
	before, _ := markOf(stored)
	after := mark{identity: p.identity, Name: p.name.Name, KeepsName: before.KeepsName, Varying: map[string]string{}}

	labels, keys := replaced(stored.GetLabels(), before.Labels, p.labels)
	for key, value := range p.marks {
		labels[key] = labelValue(value)
	}
	next.SetLabels(labels)
	after.Labels = keys

	values, old := maps.Clone(p.values), valuesOf(stored)
	for key, render := range p.fresh {
		after.Varying[key] = object.Digest(p.name.Name, p.values[key])
		var (
			kept bool
			err  error
		)
		if values[key], kept = old[key]; !kept || before.Varying[key] != after.Varying[key] {
			if values[key], err = render(); err != nil {
				return nil, err
			}
		}
	}
	switch next := next.(type) {
	case *configv1.ClusterProfile:
		p.spec.DeepCopyInto(&next.Spec)
	case *corev1.Secret:
		next.Type, next.Data = p.secretType, map[string][]byte{}
		for key, value := range values {
			next.Data[key] = []byte(value)
		}
	case *corev1.ConfigMap:
		next.Data, next.BinaryData = map[string]string{}, map[string][]byte{}
		for key, value := range values {
			if utf8.ValidString(value) {
				next.Data[key] = value
			} else {
				next.BinaryData[key] = []byte(value)
			}
		}
	}
	annotate(next, before, after, p.annotations)
	return next, nil
}

// annotate passes annotations on, and stores the mark.
func annotate(o client.Object, before, after mark, present map[string]string) {
	annotations, keys := replaced(o.GetAnnotations(), before.Annotations, present)
	after.Annotations = keys
	annotations[triggerv1.GeneratedAnnotation] = object.JSON(after)
	o.SetAnnotations(annotations)
}

func valuesOf(stored client.Object) map[string]string {
	values := map[string]string{}
	var binary map[string][]byte
	switch stored := stored.(type) {
	case *corev1.Secret:
		binary = stored.Data
	case *corev1.ConfigMap:
		binary = stored.BinaryData
		maps.Copy(values, stored.Data)
	}
	for key, value := range binary {
		values[key] = string(value)
	}
	return values
}
