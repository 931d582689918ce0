package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/templates"
)

// content is a source that a profile references.
type content struct {
	// field is the reference.
	field       location
	origin      revision.Origin
	values      map[string]string
	annotations map[string]string
	templated   bool
	delimiters  templates.Delimiters
	// tree is set for a download, and bare if that was no archive.
	tree *artifact.Tree
	bare bool
}

func (c *content) keys() []string { return slices.Sorted(maps.Keys(c.values)) }

func (c *content) sensitive() bool {
	return isSensitive(c.origin.Kind == object.SecretKind.Kind, c.annotations)
}

func isSensitive(secret bool, annotations map[string]string) bool {
	_, marked := annotations[edictv1.SensitiveAnnotation]
	return secret || marked
}

func (c *content) at(key string) revision.Origin {
	origin := c.origin
	origin.Key = key
	return origin
}

func (c *content) where(key string) location { return c.field.in(c.at(key)) }

// reference renders a name, and a namespace that defaults to the cluster's.
func (j *job) reference(where location, namespace, name string) (ref types.NamespacedName, err error) {
	if ref.Namespace, err = j.name(where.below("namespace"), namespace); err != nil {
		return ref, err
	}
	if ref.Name, err = j.name(where.below("name"), name); err != nil {
		return ref, err
	}
	if ref.Namespace == "" {
		ref.Namespace = j.Cluster.Namespace
	}
	if !isName(ref) {
		return ref, where.problem(problem.Invalid, "%q in namespace %q cannot be an object's name; correct the reference", ref.Name, ref.Namespace)
	}
	return ref, nil
}

func isName(ref types.NamespacedName) bool {
	return ref.Name != "" && len(rest.IsValidPathSegmentName(ref.Name))+len(rest.IsValidPathSegmentName(ref.Namespace)) == 0
}

// read gives nil for an optional object that is absent.
func (j *job) read(where location, kind schema.GroupVersionKind, ref types.NamespacedName, optional bool) (map[string]any, error) {
	body, err := j.Read(j.ctx, kind, ref)
	switch {
	case kube.IsKindMissing(err) && optional:
		return nil, nil
	case kube.IsKindMissing(err):
		return nil, where.problem(problem.Failed, "the management cluster does not serve %s in %s; install its CRD, or correct the reference", kind.Kind, kind.GroupVersion())
	case err != nil:
		return nil, where.problem(problem.From(err).Kind, "reading %s %s: %s%s", kind.Kind, ref, kube.Cause(err), kube.GrantHint(err))
	case body == nil && !optional:
		return nil, where.problem(problem.Invalid, "%s %s does not exist; create it, or correct the reference", kind.Kind, ref)
	}
	return body, nil
}

// load reads a ConfigMap or Secret of texts. It gives nil for an optional one that is absent.
func (j *job) load(where location, from configv1.ValueFrom) (*content, error) {
	c, err := j.loadValues(where, from)
	if c == nil || err != nil {
		return nil, err
	}
	j.checkDelimiters(c)
	return c, nil
}

// loadValuesFrom reads a list of sources, and parts them by whether they are templates.
func (j *job) loadValuesFrom(where location, sources []configv1.ValueFrom) (plain, templated []*content, err error) {
	for i, from := range sources {
		where := where.below(fmt.Sprintf("valuesFrom[%d]", i))
		if err := j.expandFields(where, field{"name", &from.Name}, field{"namespace", &from.Namespace}); err != nil {
			return nil, nil, err
		}
		switch c, err := j.load(where, from); {
		case err != nil:
			return nil, nil, err
		case c != nil && c.templated:
			templated = append(templated, c)
		case c != nil:
			plain = append(plain, c)
		}
	}
	return plain, templated, nil
}

func (j *job) loadValues(where location, from configv1.ValueFrom) (*content, error) {
	ref, err := j.reference(where, from.Namespace, from.Name)
	if err != nil {
		return nil, err
	}
	body, err := j.read(where, schema.GroupVersionKind{Version: "v1", Kind: from.Kind}, ref, from.Optional)
	if body == nil {
		return nil, err
	}
	j.noteVersion(ref.Name, object.Wrap(body).GetResourceVersion())
	c := &content{field: where, origin: revision.Origin{Kind: from.Kind, Namespace: ref.Namespace, Name: ref.Name}, values: source.Values(body)}
	if from.Kind == object.SecretKind.Kind && body["type"] != configv1.SourceSecretType {
		wrongType := where.problem(problem.Invalid, "%s is not of type %s; create it again with that type", c.origin, configv1.SourceSecretType)
		if !from.Optional {
			return nil, wrongType
		}
		j.warn(where, "%s", wrongType)
		return nil, nil
	}
	return c, c.annotate(object.Wrap(body).GetAnnotations())
}

func (c *content) annotate(annotations map[string]string) (err error) {
	c.annotations = annotations
	for _, key := range []string{configv1.TemplateAnnotation, configv1.PolicyTemplateAnnotation} {
		_, annotated := annotations[key]
		c.templated = c.templated || annotated
	}
	if c.delimiters, err = templates.ParseDelimiters(annotations[edictv1.DelimitersAnnotation]); err != nil {
		return c.where("").invalid(err, text{})
	}
	return nil
}

func (j *job) checkDelimiters(c *content) {
	if _, set := c.annotations[edictv1.DelimitersAnnotation]; set && !c.templated {
		j.warn(c.where(""), "%s sets %s but is not a template; add the annotation %s", c.origin, edictv1.DelimitersAnnotation, configv1.TemplateAnnotation)
	}
}

// value gives one value of a source, rendered if the source is a template.
func (j *job) value(c *content, key string) (text, error) {
	secret := c.sensitive()
	if !c.templated {
		return text{value: c.values[key], stable: c.values[key], sensitive: secret}, nil
	}
	return j.expand(c.where(key), c.values[key], c.delimiters, secret)
}

// secret reads a Secret of any type, and has its values redacted.
func (j *job) secret(where location, ref types.NamespacedName) (map[string]string, error) {
	body, err := j.read(where, object.SecretKind.WithVersion("v1"), ref, false)
	if err != nil {
		return nil, err
	}
	return j.conceal(body), nil
}

func (j *job) conceal(secret map[string]any) map[string]string {
	values := source.Values(secret)
	j.desired.Redactor = j.desired.Redactor.With(slices.Collect(maps.Values(values))...)
	return values
}

func (j *job) loadTemplateResources() error {
	j.context.Resources, j.managedFields = map[string]map[string]any{}, map[string]any{}
	for i, ref := range j.Spec.TemplateResourceRefs {
		where := inField("spec.templateResourceRefs[%d]", i)
		kind := ref.Resource.GroupVersionKind()
		if kind.Version == "" || kind.Kind == "" {
			return where.problem(problem.Invalid, "give the resource an apiVersion and a kind")
		}
		name, err := j.reference(where.below("resource"), ref.Resource.Namespace, ref.Resource.Name)
		if err != nil {
			return err
		}
		body, err := j.read(where, kind, name, ref.Optional)
		if err != nil {
			return err
		}
		if body == nil {
			continue
		}
		if isSensitive(kind.GroupKind() == object.SecretKind, object.Wrap(body).GetAnnotations()) {
			j.secrets[ref.Identifier] = true
			j.secretValues = j.secretValues.With(slices.Collect(maps.Values(j.conceal(body)))...)
		}
		if _, generated := object.Wrap(body).GetAnnotations()[triggerv1.GeneratedAnnotation]; generated && j.Annotations[triggerv1.TrustAnnotation] != "true" {
			j.untrusted, j.eventData = append(j.untrusted, ref.Identifier), slices.AppendSeq(j.eventData, maps.Values(source.Values(body)))
		}
		body = visible(body, ref)
		j.context.Resources[ref.Identifier] = object.WithMetadata(body, object.ManagedFields, nil)
		if !ref.IgnoreStatusChanges {
			j.managedFields[ref.Identifier], _ = object.Pointer{"metadata", object.ManagedFields}.Get(body)
		}
	}
	return nil
}

// visible is the part of a template resource that templates may see.
func visible(body map[string]any, ref configv1.TemplateResourceRef) map[string]any {
	if len(ref.WatchFields) == 0 {
		body = maps.Clone(body)
		if ref.IgnoreStatusChanges {
			delete(body, "status")
		}
		return body
	}
	part := map[string]any{}
	for _, field := range append([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, ref.WatchFields...) {
		path := strings.Split(strings.TrimPrefix(field, "."), ".")
		if value, found, _ := unstructured.NestedFieldNoCopy(body, path...); found {
			object.Pointer(path).Set(part, runtime.DeepCopyJSONValue(value))
		}
	}
	return part
}
