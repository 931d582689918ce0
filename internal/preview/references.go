package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/problem"
)

// reference is a field that names another object.
type reference struct {
	path object.Pointer
	kind schema.GroupVersionKind
	// An empty namespace is that of the cluster, so any may be meant.
	name types.NamespacedName
}

// visit calls found for each value at a path, in which * stands for every item of a list.
func visit(value any, path string, so object.Pointer, found func(object.Pointer, any)) {
	step, rest, _ := strings.Cut(path, "/")
	items, _ := value.([]any)
	fields, _ := value.(map[string]any)
	switch {
	case value == nil:
	case path == "":
		found(so, value)
	case step == "*":
		for i, item := range items {
			visit(item, rest, so.Child(strconv.Itoa(i)), found)
		}
	default:
		visit(fields[step], rest, so.Child(step), found)
	}
}

// referencesOf lists what an object needs. sources adds what a render would read.
func referencesOf(body map[string]any, sources bool) (refs []reference) {
	own := object.KeyOf(body)
	byName := func(path string, kind schema.GroupVersionKind) {
		visit(body, path, nil, func(at object.Pointer, name any) {
			refs = append(refs, reference{at, kind, types.NamespacedName{Namespace: own.Namespace, Name: fmt.Sprint(name)}})
		})
	}
	spec, lists := "spec/", []string(nil)
	switch own.Kind {
	case configv1.ClusterPromotionKind:
		spec, lists = "spec/profileSpec/", []string{"spec/stages/*/trigger/auto/preHealthCheckDeployment/*", "spec/stages/*/trigger/manual/preHealthCheckDeployment/*"}
		byName(spec+"dependsOn/*", configv1.GroupVersion.WithKind(configv1.ClusterProfileKind))
	case configv1.ClusterProfileKind, configv1.ProfileKind:
		byName("spec/dependsOn/*", configv1.GroupVersion.WithKind(own.Kind))
		byName("spec/setRefs/*", libv1.GroupVersion.WithKind(strings.Replace(own.Kind, "Profile", "Set", 1)))
	case "EventTrigger":
		byName("spec/eventSourceName", libv1.GroupVersion.WithKind("EventSource"))
		byName("spec/clusterSetRefs/*", libv1.GroupVersion.WithKind(libv1.ClusterSetKind))
	case "ClusterHealthCheck":
		byName("spec/livenessChecks/*/livenessSourceRef/name", libv1.GroupVersion.WithKind("HealthCheck"))
	}
	for _, path := range []string{"policyRefs/*", "kustomizationRefs/*", "kustomizationRefs/*/valuesFrom/*", "helmCharts/*/valuesFrom/*", "patchesFrom/*", "templateResourceRefs/*"} {
		if sources {
			lists = append(lists, spec+path)
		}
	}
	for _, path := range lists {
		visit(body, path, nil, func(at object.Pointer, value any) {
			fields, _ := value.(map[string]any)
			if fields["optional"] == true || fields["remoteURL"] != nil {
				return
			}
			if resource, nested := fields["resource"].(map[string]any); nested {
				fields = resource
			}
			text := func(field string) string { value, _ := fields[field].(string); return value }
			kind := schema.FromAPIVersionAndKind(cmp.Or(text("apiVersion"), "v1"), text("kind"))
			if slices.Contains([]string{"GitRepository", "OCIRepository", "Bucket"}, kind.Kind) {
				kind.Group = checkout.FluxGroup
			}
			refs = append(refs, reference{at, kind, types.NamespacedName{Namespace: cmp.Or(own.Namespace, text("namespace")), Name: text("name")}})
		})
	}
	return refs
}

// checkReferences reports what the files name and nothing provides. rendered holds
// the profiles whose sources a render has read, and so has checked more exactly.
func (r *previewer) checkReferences(ctx context.Context, rendered map[string]bool) {
	for _, o := range r.Files.Objects {
		key := o.Key()
		if !strings.HasSuffix(key.Group, ".projectsveltos.io") {
			continue
		}
		isRendered := strings.HasSuffix(key.Kind, configv1.ProfileKind) && rendered[object.ProfileID(key.Namespace, key.Name)] || r.stageRendered(o, rendered)
		for _, ref := range referencesOf(o.Body, !isRendered) {
			if r.dangles(ctx, ref) {
				where := "is not in the files; add it with another -f"
				if r.hub != nil {
					where = "is neither in the files nor on the management cluster; create it"
				}
				r.fail(at(o.At(ref.path...), fmt.Sprintf("%s: %s %s, or correct the reference", key, keyOf(ref.kind, ref.name), where)))
			}
		}
		visit(o.Body, "spec/clusterRefs/*", nil, func(path object.Pointer, value any) {
			ref, _ := value.(map[string]any)
			namespace, _ := ref["namespace"].(string)
			name := object.ProfileID(cmp.Or(key.Namespace, namespace), fmt.Sprint(ref["name"]))
			if r.world.clusters[name] == nil {
				r.warn(at(o.At(path...), fmt.Sprintf("%s: no SveltosCluster %s is known, so nothing is shown for it", key, name)))
			}
		})
	}
}

// dangles is false for a name that only a cluster or an event can complete.
func (r *previewer) dangles(ctx context.Context, ref reference) bool {
	if ref.name.Name == "" || strings.Contains(ref.name.Name, "{{") || r.fromCheckout(ref.kind, ref.name) ||
		ref.kind.Kind == configv1.ClusterProfileKind && r.promotions[ref.name.Name] != nil {
		return false
	}
	open := ref.name.Namespace == "" && ref.path[len(ref.path)-1] != "eventSourceName" || strings.Contains(ref.name.Namespace, "{{")
	if open && slices.ContainsFunc(r.Files.Objects, func(o *checkout.Object) bool {
		return o.Key().GroupKind == ref.kind.GroupKind() && o.Key().Name == ref.name.Name
	}) {
		return false
	}
	if r.hub == nil {
		return true
	}
	if namespaced, err := r.namespaced(ctx, ref.kind); err != nil || open && namespaced {
		return kube.IsKindMissing(err)
	}
	body, err := r.hub.read(ctx, ref.kind, ref.name)
	return body == nil && err == nil
}

// standIn is a cluster with only the labels that a profile's selector asks for.
func standIn(profile *configv1.ClusterProfile) *libv1.SveltosCluster {
	c := &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(profile.Namespace, "default"), Name: "example"}}
	for key, value := range profile.Spec.ClusterSelector.MatchLabels {
		metav1.SetMetaDataLabel(&c.ObjectMeta, key, value)
	}
	for _, term := range profile.Spec.ClusterSelector.MatchExpressions {
		if term.Operator == metav1.LabelSelectorOpIn && len(term.Values) > 0 {
			metav1.SetMetaDataLabel(&c.ObjectMeta, term.Key, term.Values[0])
		}
	}
	return c
}

// checkUnmatched finds the broken sources of a profile that no cluster has rendered. It downloads nothing.
func (r *previewer) checkUnmatched(ctx context.Context, profile *configv1.ClusterProfile, spec *configv1.Spec) {
	input := r.input(profile, spec, standIn(profile), r.read)
	input.Download = nil
	desired := r.renderer.Render(ctx, input)
	for _, doubt := range desired.Doubts {
		r.warn(r.locate(profile, "", doubt))
	}
	known := newDefinitions()
	known.addSources(desired)
	problems := r.refusals(desired, known)
	for _, feature := range configv1.Features() {
		problems.Add(desired.Problems(feature)...)
	}
	for _, cause := range problems {
		o, _ := r.sourceAt(cause.Place)
		switch {
		case o == nil && cause.Place.Line == 0 && !cause.Place.Rendered:
		case o != nil && !strings.Contains(object.JSON(object.Wrap(o.Body).GetAnnotations()), configv1.TemplateAnnotation):
			r.fail(r.locate(profile, "", cause))
		default:
			r.warn(r.locate(profile, "", problem.From(fmt.Errorf("for a cluster with only the labels of its selector: %w", cause))))
		}
	}
}
