package takeover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/api"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// Level says what a finding means for the move.
type Level string

// The levels. They sort by gravity.
const (
	// Blocker is something that would stop working.
	Blocker Level = "blocker"
	// Note is a step to take, a change to expect, or something that could not be checked.
	Note Level = "note"
)

// Finding is one thing to know before the move.
type Finding struct {
	Level   Level  `json:"level"`
	Object  string `json:"object"`
	Message string `json:"message"`
	// Clusters are those on which it shows, if it depends on the cluster.
	Clusters []string `json:"clusters,omitempty"`
}

// Report is the outcome of a check.
type Report struct {
	// Checked counts the objects that were read, by kind.
	Checked  map[string]int `json:"checked"`
	Blockers int            `json:"blockers"`
	Findings []Finding      `json:"findings"`
}

// CheckOptions are the flags of a check.
type CheckOptions struct {
	// SkipClusters leaves the managed clusters alone.
	SkipClusters bool
}

// check is one run of Check.
type check struct {
	CheckOptions
	hub    *kube.Connection
	scheme *runtime.Scheme
	// namespace, luaMethods and onboardAnnotation are as Sveltos runs with them.
	namespace, luaMethods, onboardAnnotation string
	// objects are those of the kinds that both serve.
	objects  []runtime.Object
	clusters map[types.NamespacedName]*libv1.SveltosCluster
	sources  sync.Map

	mu     sync.Mutex
	report Report
}

// Check lists what is in use on a management cluster that Edict would not serve alike.
// It only reads, and works with the CRDs of either.
func Check(ctx context.Context, hub *kube.Connection, options CheckOptions) (Report, error) {
	c := &check{
		CheckOptions: options, hub: hub.ReadOnly(), scheme: runtime.NewScheme(), namespace: sveltosNamespace,
		clusters: map[types.NamespacedName]*libv1.SveltosCluster{}, report: Report{Checked: map[string]int{}, Findings: []Finding{}},
	}
	if err := api.AddToScheme(c.scheme); err != nil {
		return Report{}, err
	}
	for _, step := range []func(context.Context) error{c.installation, c.kinds, c.fields, c.registrations, c.renders, c.triggers, c.agents} {
		if err := cmp.Or(step(ctx), ctx.Err()); err != nil {
			return Report{}, err
		}
	}
	for _, finding := range c.report.Findings {
		slices.Sort(finding.Clusters)
	}
	slices.SortFunc(c.report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return c.report, nil
}

// add joins findings that differ only in their cluster.
func (c *check) add(level Level, subject, message string, clusters ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	findings := c.report.Findings
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Level == level && f.Object == subject && f.Message == message }); i >= 0 {
		findings[i].Clusters = slices.Compact(append(findings[i].Clusters, clusters...))
		return
	}
	if c.report.Findings = append(findings, Finding{level, subject, message, clusters}); level == Blocker {
		c.report.Blockers++
	}
}

func title(kind, namespace, name string) string {
	return kind + " " + strings.TrimPrefix(namespace+"/"+name, "/")
}

// kinds reads every CRD of Sveltos's groups, with its objects.
func (c *check) kinds(ctx context.Context) error {
	crds, _, err := c.hub.ListMeta(ctx, kube.CRDs, "", metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing CRDs: %w", err)
	}
	for name, meta := range crds {
		if !strings.HasSuffix(name.Name, ".projectsveltos.io") {
			continue
		}
		crd, err := c.hub.Get(ctx, kube.CRDs.At("", name.Name))
		if crd != nil {
			err = c.kind(ctx, crd, meta.Release)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", name.Name, err)
		}
	}
	return nil
}

func (c *check) kind(ctx context.Context, crd map[string]any, release types.NamespacedName) error {
	kind := schema.GroupVersionKind{Version: libv1.GroupVersion.Version}
	kind.Group, _, _ = unstructured.NestedString(crd, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd, "spec", "names", "kind")
	shared := c.scheme.Recognizes(kind)
	if !shared && isBookkeeping(kind.Kind) {
		return nil
	}
	if shared && release.Name != "" && !isEdicts(crd) {
		c.add(Note, "Helm release "+release.String(), "it holds Sveltos's CRDs; uninstalling it can delete them, and every profile with them")
	}
	resource, err := c.hub.ResolveAnyVersion(ctx, kind)
	if kube.IsKindMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	err = c.hub.Each(ctx, resource, "", "", func(body map[string]any) bool {
		c.report.Checked[kind.Kind]++
		subject := title(kind.Kind, object.Wrap(body).GetNamespace(), object.Wrap(body).GetName())
		if shared {
			c.decode(subject, kind, body)
		} else if kind.Kind == "SveltosLicense" {
			c.add(Note, subject, "Edict needs no license, and does not read this")
		} else {
			c.add(Blocker, subject, "Edict does not serve this kind, and would not remove its finalizers; replace it, and delete it while Sveltos runs")
		}
		return true
	})
	if shared {
		c.storedVersions(crd, kind)
	}
	return err
}

// storedVersions finds a version that the API server will not let Edict's CRD drop.
func (c *check) storedVersions(crd map[string]any, kind schema.GroupVersionKind) {
	name := object.Wrap(crd).GetName()
	stored, _, _ := unstructured.NestedStringSlice(crd, "status", "storedVersions")
	old := slices.DeleteFunc(stored, func(version string) bool { return version == kind.Version })
	if len(old) == 0 {
		return
	}
	mend := fmt.Sprintf(`kubectl patch crd %s --subresource=status --type=merge -p '{"status":{"storedVersions":["%s"]}}'`, name, kind.Version)
	if c.report.Checked[kind.Kind] > 0 {
		mend = fmt.Sprintf("kubectl get %s -A -o json | kubectl replace -f - && %s", name, mend)
	}
	c.add(Blocker, "CustomResourceDefinition "+name,
		fmt.Sprintf("objects may still be stored as %s, so the API server would refuse Edict's CRD; before you stop Sveltos, run: %s", strings.Join(old, ", "), mend))
}

// isBookkeeping tells the kinds that only Sveltos's own parts have use for.
func isBookkeeping(kind string) bool {
	return strings.HasSuffix(kind, "Report") || slices.Contains([]string{
		"AccessRequest", "ConfigurationBundle", "ConfigurationGroup", "DebuggingConfiguration", "Reloader", "ResourceSummary", "SveltosLicense",
	}, kind)
}

// decode also finds the fields of a spec that Edict's CRD would drop, as a later Sveltos may have.
func (c *check) decode(subject string, kind schema.GroupVersionKind, body map[string]any) {
	// The caller has checked the kind.
	typed, _ := c.scheme.New(kind)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(body, typed); err != nil {
		c.add(Blocker, subject, fmt.Sprintf("Edict cannot read it: %v; correct or delete it", err))
		return
	}
	if c.objects = append(c.objects, typed); isGenerated(kind.Kind) {
		return
	}
	spec, _ := c.scheme.New(kind)
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(map[string]any{"spec": body["spec"]}, spec, true)
	if strict, found := runtime.AsStrictDecodingError(err); found {
		for _, unknown := range strict.Errors() {
			c.add(Blocker, subject, unknown.Error()+", which Edict's CRD would drop; remove it")
		}
	}
}

func isGenerated(kind string) bool {
	return isBookkeeping(kind) || kind == "ClusterSummary" || kind == "ClusterConfiguration"
}

// all gives the objects of one type.
func all[T runtime.Object](c *check) (found []T) {
	for _, o := range c.objects {
		if typed, is := o.(T); is {
			found = append(found, typed)
		}
	}
	return found
}
