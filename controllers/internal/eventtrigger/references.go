package eventtrigger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/templates"
)

// rewrite edits each item of a list in place, and drops those that edit does not keep.
func rewrite[T any](where string, list *[]T, edit func(where string, item *T) (keep bool, err error)) error {
	var kept []T
	for i, item := range *list {
		if keep, err := edit(fmt.Sprintf("%s[%d]", where, i), &item); err != nil {
			return err
		} else if keep {
			kept = append(kept, item)
		}
	}
	*list = kept
	return nil
}

// from points a reference at its source or, if that is to be instantiated, at the event's
// copy, which it gives. An absent optional source is dropped: it may appear as one to instantiate.
func (b *build) from(where string, ref *configv1.ValueFrom) (own *product, keep bool, err error) {
	t, err := b.reference(where, ref.Kind, &ref.Namespace, &ref.Name)
	if err != nil || t.deferred {
		return nil, true, err
	}
	ref.Namespace = t.Namespace
	if own = t.own; own == nil && (ref.Kind == object.ConfigMapKind.Kind || ref.Kind == object.SecretKind.Kind) {
		body, err := b.original(where, ref.Kind, t, ref.Optional)
		if body == nil {
			return nil, false, err
		}
		_, annotated := object.Wrap(body).GetAnnotations()[triggerv1.InstantiateAnnotation]
		// The profile says what is wrong with a Secret of another type.
		if annotated && (ref.Kind == object.ConfigMapKind.Kind || body["type"] == configv1.SourceSecretType) {
			if own, err = b.instantiate(ref.Kind, t, body); err != nil {
				return nil, false, err
			}
		}
	}
	if own != nil {
		// Were it optional, the loss of a copy would prune what it held.
		*ref = own.ref()
	}
	return own, true, nil
}

// valuesFrom takes a list of sources, whose values are YAML or else plain text.
func (b *build) valuesFrom(where string, list *[]configv1.ValueFrom, isYAML bool) (fromEvent bool, err error) {
	err = rewrite(where, list, func(where string, ref *configv1.ValueFrom) (bool, error) {
		own, keep, err := b.from(where, ref)
		if fromEvent = fromEvent || own.holdsEvent(); err == nil && isYAML {
			err = b.wellFormed(own, true)
		}
		return keep, err
	})
	return fromEvent, err
}

func (b *build) templateResources(spec *configv1.Spec) error {
	return rewrite("spec.templateResourceRefs", &spec.TemplateResourceRefs, func(where string, ref *configv1.TemplateResourceRef) (bool, error) {
		t, err := b.reference(where+".resource", ref.Resource.Kind, &ref.Resource.Namespace, &ref.Resource.Name)
		if t.own != nil {
			ref.Optional, b.shaped = false, b.shaped || t.own.holdsEvent()
		}
		return true, cmp.Or(err, b.wellFormed(t.own, false))
	})
}

func (b *build) patches(spec *configv1.Spec) error {
	fromEvent, err := b.valuesFrom("spec.patchesFrom", &spec.PatchesFrom, true)
	b.shaped = b.shaped || fromEvent
	return err
}

func (b *build) policies(spec *configv1.Spec) error {
	return rewrite("spec.policyRefs", &spec.PolicyRefs, func(where string, ref *configv1.PolicyRef) (bool, error) {
		if ref.RemoteURL != nil {
			return true, b.local(where, ref.SourceRef, false)
		}
		from := configv1.ValueFrom{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Optional: ref.Optional}
		own, keep, err := b.from(where, &from)
		if err != nil || !keep {
			return false, err
		}
		if own != nil && own.addedDocument != "" && !b.trusted() {
			return false, distrust(own.addedDocument, "start another YAML document, so pass the value through quote or toJson")
		} else if err := b.wellFormed(own, true); err != nil {
			return false, err
		}
		ref.Kind, ref.Namespace, ref.Name, ref.Optional = from.Kind, from.Namespace, from.Name, from.Optional
		if err := b.path(where+".path", &ref.Path); err != nil {
			return false, err
		}
		return true, b.local(where, ref.SourceRef, own.holdsEvent())
	})
}

func (b *build) kustomizations(spec *configv1.Spec) error {
	return rewrite("spec.kustomizationRefs", &spec.KustomizationRefs, func(where string, ref *configv1.KustomizationRef) (bool, error) {
		if ref.RemoteURL == nil {
			t, err := b.reference(where, ref.Kind, &ref.Namespace, &ref.Name)
			if err != nil {
				return false, err
			} else if t.own.holdsEvent() {
				return false, problem.New(problem.Invalid, "%s: a build's output is a template, so its files cannot hold event data; pass that in values or valuesFrom", where)
			} else if !t.deferred {
				ref.Namespace = t.Namespace
			}
		}
		if err := b.path(where+".path", &ref.Path); err != nil {
			return false, err
		}
		if err := rewrite(where+".components", &ref.Components, func(where string, component *string) (bool, error) {
			return true, b.path(where, component)
		}); err != nil {
			return false, err
		}
		fromEvent, err := b.valuesFrom(where+".valuesFrom", &ref.ValuesFrom, false)
		if err != nil {
			return false, err
		}
		for _, key := range slices.Sorted(maps.Keys(ref.Values)) {
			if value := ref.Values[key]; b.templates.ReadsEvent(value) {
				if _, err := b.field(where+".values."+key, &value); err != nil {
					return false, err
				}
				ref.Values[key], fromEvent = value, true
			}
		}
		return true, b.local(where, ref.SourceRef, fromEvent)
	})
}

func (b *build) charts(spec *configv1.Spec) error {
	return rewrite("spec.helmCharts", &spec.HelmCharts, func(where string, chart *configv1.HelmChart) (bool, error) {
		if err := b.repository(where+".repositoryURL", &chart.RepositoryURL); err != nil {
			return false, err
		}
		for _, f := range []struct {
			name string
			text *string
		}{
			{"repositoryName", &chart.RepositoryName}, {"chartName", &chart.ChartName}, {"chartVersion", &chart.ChartVersion},
			{"releaseName", &chart.ReleaseName}, {"releaseNamespace", &chart.ReleaseNamespace},
		} {
			if _, err := b.pathField(where+"."+f.name, f.text); err != nil {
				return false, err
			}
		}
		if config := chart.RegistryCredentialsConfig; config != nil {
			if err := b.credential(where+".registryCredentialsConfig.credentials", config.Credentials); err != nil {
				return false, err
			}
			if err := b.credential(where+".registryCredentialsConfig.ca", config.CA); err != nil {
				return false, err
			}
		}
		if _, err := b.valuesFrom(where+".valuesFrom", &chart.ValuesFrom, true); err != nil {
			return false, err
		}
		return true, b.chartValues(where+".values", chart)
	})
}

// credential leaves to the profile a reference that asks for no event data.
func (b *build) credential(where string, ref *corev1.SecretReference) (err error) {
	if ref != nil && (b.templates.ReadsEvent(ref.Namespace) || b.templates.ReadsEvent(ref.Name)) {
		_, err = b.reference(where, object.SecretKind.Kind, &ref.Namespace, &ref.Name)
	}
	return err
}

// chartValues moves values that are secret or random out of the profile, which anyone may
// read, into a Secret. As the first of valuesFrom they keep their precedence.
func (b *build) chartValues(where string, chart *configv1.HelmChart) error {
	result, err := b.render(where, chart.Values, templates.Delimiters{}, false, false)
	if err != nil {
		return err
	}
	if result.FromEvent && !b.trusted() {
		if line := result.AddedStructure(true); line > 0 {
			return distrust(renderedLine(where, line), addStructure)
		}
	}
	if !result.Volatile && (!result.FromEvent || len(b.secrets()) == 0) {
		_, err := b.field(where, &chart.Values)
		return err
	}
	values := b.newCopy(object.SecretKind.Kind, b.name("values", chart.ReleaseNamespace, chart.ReleaseName), &corev1.Secret{})
	if result.HasActions() {
		if len(chart.ValuesFrom) > 0 {
			return problem.New(problem.Invalid, "%s is secret or random, and has actions for the profile's pass, so it would override valuesFrom; move it to a source with the annotation %s",
				where, triggerv1.InstantiateAnnotation)
		}
		values.annotations[configv1.TemplateAnnotation] = "true"
	}
	if err := b.fill(values, "values.yaml", where, chart.Values); err != nil {
		return err
	}
	chart.Values, chart.ValuesFrom = "", slices.Insert(chart.ValuesFrom, 0, values.ref())
	return b.add(where, values)
}
