package eventtrigger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/templates"
)

// original reads a ConfigMap or Secret. It gives nil for an optional one that is absent.
func (b *build) original(where, kind string, t target, optional bool) (map[string]any, error) {
	body, err := b.read(b.ctx, kind, t.NamespacedName)
	if err != nil {
		return nil, fmt.Errorf("%s: reading %s %s: %s", where, kind, t.NamespacedName, kube.Cause(err))
	} else if body == nil && !optional {
		return nil, problem.New(problem.Invalid, "%s: %s %s does not exist; create it, or correct the reference", where, kind, t.NamespacedName)
	}
	return body, nil
}

func (b *build) generators(*configv1.Spec) error {
	for _, list := range []struct {
		kind, field string
		generators  []triggerv1.Generator
	}{
		{object.ConfigMapKind.Kind, "spec.configMapGenerator", b.trigger.Spec.ConfigMapGenerator},
		{object.SecretKind.Kind, "spec.secretGenerator", b.trigger.Spec.SecretGenerator},
	} {
		for i, generator := range list.generators {
			if err := b.generate(fmt.Sprintf("%s[%d]", list.field, i), list.kind, generator); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *build) generate(where, kind string, generator triggerv1.Generator) error {
	t, err := b.reference(where, kind, &generator.Namespace, &generator.Name)
	if err != nil {
		return err
	}
	body, err := b.original(where, kind, t, generator.Optional)
	if body == nil {
		return err
	}
	name, err := b.objectName(where+".nameFormat", generator.NameFormat)
	if err != nil {
		return err
	}
	made, err := b.renderCopy(kind, t, body, name)
	if err != nil {
		return err
	}
	made.marks[triggerv1.FromGeneratorLabel] = "ok"
	if kind == object.ConfigMapKind.Kind && made.fromEvent && len(b.secrets()) > 0 {
		if blank, err := b.blanked().renderCopy(kind, t, body, name); err != nil || !maps.Equal(blank.values, made.values) {
			return inTheClear(where, "use spec.secretGenerator")
		}
		made.annotations[edictv1.SensitiveAnnotation] = "true"
	}
	// It lies in the hub's namespace, where another name may be one that the hub or an administrator's profile reads.
	if own := tenant.Of(b.trigger.Labels); own.IsSet() && !strings.HasPrefix(made.name.Name, own.Prefix()) {
		return problem.New(problem.Invalid, "%s.nameFormat gives %s; for this tenant, make it start with %s", where, made.name.Name, own.Prefix())
	}
	return b.add(where+".nameFormat", made)
}

// instantiate gives the event's copy of a source, which is a Secret if it may hold a Secret's values.
func (b *build) instantiate(kind string, t target, body map[string]any) (*product, error) {
	made, err := b.renderCopy(kind, t, body, b.defaultName(kind, t.Namespace, t.Name))
	if err != nil {
		return nil, err
	}
	if made.fromEvent && len(b.secrets()) > 0 {
		made.kind = object.SecretKind.Kind
	}
	if earlier := b.copy(made.kind, made.name); earlier != nil {
		return earlier, nil
	}
	b.copies = append(b.copies, made)
	return made, nil
}

func (b *build) renderCopy(kind string, t target, body map[string]any, name string) (*product, error) {
	origin, original := kind+" "+t.String(), object.Wrap(body)
	if _, generated := markOf(original); generated {
		return nil, problem.New(problem.Invalid, "%s was generated from event data, which is never taken for a template; reference the object that it was made from", origin)
	}
	made := b.newCopy(kind, name, original)
	made.marks[triggerv1.RefNamespaceLabel], made.marks[triggerv1.RefNameLabel] = t.Namespace, t.Name
	delete(made.annotations, triggerv1.InstantiateAnnotation)
	if secretType, isSecret := body["type"].(string); isSecret {
		made.secretType = corev1.SecretType(secretType)
	}
	if made.secretType == corev1.SecretTypeServiceAccountToken {
		return nil, problem.New(problem.Invalid, "%s has the type %s, so its copy would be given a token of the hub's namespace; use an Opaque Secret", origin, made.secretType)
	}
	var err error
	if made.delimiters, err = templates.ParseDelimiters(made.annotations[edictv1.DelimitersAnnotation]); err != nil {
		return nil, b.invalid(origin, err, false)
	}
	if !made.templated() {
		delete(made.annotations, edictv1.DelimitersAnnotation)
	}
	values := source.Values(body)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := b.fill(made, key, origin+", key "+key, values[key]); err != nil {
			return nil, err
		}
	}
	if _, scripted := made.annotations[configv1.LuaAnnotation]; scripted && made.fromEvent && !made.templated() {
		return nil, problem.New(problem.Invalid, "%s: event data cannot be part of a Lua script; put it in a configMapGenerator, and name the result in templateResourceRefs", origin)
	}
	return made, nil
}

func (b *build) newCopy(kind, name string, original metav1.Object) *product {
	made := b.product(kind, types.NamespacedName{Namespace: b.namespace, Name: name}, original)
	made.secretType, made.values, made.fresh = configv1.SourceSecretType, map[string]string{}, map[string]func() (string, error){}
	return made
}

// fill renders one value of a copy.
func (b *build) fill(made *product, key, where, text string) error {
	if !utf8.ValidString(templates.PlainText(text)) {
		made.values[key] = text
		return nil
	}
	secret := made.kind == object.SecretKind.Kind
	finish := func(result templates.EventResult, err error) (string, error) {
		if err != nil || !made.templated() {
			return result.Text, err
		}
		escaped, err := result.Escape()
		return escaped, b.invalid(where+", once rendered", err, secret)
	}
	result, err := b.render(where, text, made.delimiters, secret, false)
	if made.values[key], err = finish(result, err); err != nil {
		return err
	}
	if result.Volatile {
		made.fresh[key] = func() (string, error) { return finish(b.render(where, text, made.delimiters, secret, true)) }
	}
	if result.FromEvent {
		// Only a reference tells whether the text is YAML at all.
		made.addedStructure = append(made.addedStructure, func(isYAML bool) string {
			if !isYAML {
				return renderedLine(where, result.AddedByAuthoredYAML())
			}
			return renderedLine(where, result.AddedStructure(made.templated()))
		})
	}
	if made.fromEvent = made.fromEvent || result.FromEvent; result.FromEvent && made.addedDocument == "" {
		made.addedDocument = renderedLine(where, result.AddedDocument())
	}
	return nil
}

// renderedLine is empty for line 0.
func renderedLine(where string, line int) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf("%s, line %d of the rendered text", where, line)
}

func (b *build) add(where string, made *product) error {
	if b.copy(made.kind, made.name) != nil {
		return problem.New(problem.Invalid, "%s: an earlier entry makes %s too; give each a name of its own", where, made)
	}
	b.copies = append(b.copies, made)
	return nil
}

// copy finds one of the bundle's ConfigMaps and Secrets.
func (b bundle) copy(kind string, name types.NamespacedName) *product {
	for _, made := range b.copies {
		if made.kind == kind && made.name == name {
			return made
		}
	}
	return nil
}
