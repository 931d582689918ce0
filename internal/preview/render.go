package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// DefaultKubeVersion is what charts see if nothing gives a cluster's version.
const DefaultKubeVersion = "1.34.0"

// RenderOptions are the flags of `edict render`.
type RenderOptions struct {
	Options
	// Labels are added to the chosen clusters. With them, a cluster need not be in the files.
	Labels map[string]string
	// Namespace is that of such a cluster.
	Namespace   string
	KubeVersion string
	APIVersions []string
	SkipCharts  bool
}

type offline struct {
	*previewer
	options  RenderOptions
	charts   *helm.Charts
	installs *cache.Loader[string, firstInstall]
}

// firstInstall is a chart's first install, with the targets that its objects matched.
type firstInstall struct {
	helm.Install
	matches revision.Matches
}

// Render gives what each cluster in the files would get. It fails only if the options do not fit the files.
func Render(ctx context.Context, options RenderOptions) (*output.Rendering, error) {
	r := &offline{begin(options.Options), options, helm.NewCharts(), cache.NewLoader[string, firstInstall](256<<20, time.Hour)}
	rendering := &output.Rendering{Clusters: []output.Cluster{}}
	if !r.failed() {
		r.applyFiles(nil)
	}
	if r.failed() {
		rendering.Findings = r.finish()
		return rendering, nil
	}
	clusters, err := r.prepareClusters()
	if err != nil {
		return nil, err
	}
	targets := r.resolve(ctx)
	rendering.Clusters = forEach(r.previewer, "Rendering clusters", clusters, func(c *libv1.SveltosCluster) output.Cluster { return r.renderCluster(ctx, c, targets) })
	r.checkFiles(ctx, clusters, targets)
	if len(clusters) == 0 {
		r.warn(output.Finding{Message: "the files hold no SveltosCluster, so they were only checked; add your clusters with another -f, or describe one: --cluster NAME --label KEY=VALUE"})
	}
	rendering.Findings = r.finish()
	return rendering, ctx.Err()
}

// applyFiles puts the files into the world, over the live objects.
func (r *previewer) applyFiles(live map[object.Key]map[string]any) {
	for _, o := range r.Files.Objects {
		key := o.Key()
		if o.Encrypted || key.Kind == configv1.ClusterSummaryKind {
			continue
		}
		if err := r.world.put(applied(live[key], o.Body)); err != nil {
			r.fail(at(o.At(), err.Error()))
		} else if key.GroupKind == libv1.GroupVersion.WithKind(libv1.SveltosClusterKind).GroupKind() && live[key] == nil {
			assumeHealthy(r.world.clusters[key.NamespacedName().String()])
		}
	}
	r.applyPromotions()
}

// checkFiles reports what no cluster's render has, and says what a preview cannot foresee.
func (r *previewer) checkFiles(ctx context.Context, clusters []*libv1.SveltosCluster, targets map[string]selection.Targets) {
	rendered := map[string]bool{}
	for id, choice := range targets {
		profile := r.world.profiles[id]
		if rendered[id] = slices.ContainsFunc(clusters, choice.Include); rendered[id] || r.written(profile) == nil {
			continue
		}
		r.checkUnmatched(ctx, profile, selection.SpecOf(profile))
		if len(r.world.clusters) > 0 && len(r.Clusters) == 0 && !slices.ContainsFunc(sorted(r.world.clusters), choice.Include) {
			r.warn(r.locate(profile, "", remark("spec.clusterSelector", "spec.clusterSelector matches no cluster")))
		}
	}
	r.checkReferences(ctx, rendered)
	r.checkSpecs()
	for _, o := range r.Files.Objects {
		key := o.Key()
		blind := map[string]string{
			"Classifier": "the labels that it sets", "ManagementClusterClassifier": "the labels that it sets", "EventTrigger": "the profiles that it makes",
		}[key.Kind]
		if blind != "" && key.Group == libv1.GroupVersion.Group && (r.hub == nil || r.changesSpec(ctx, o.Body)) {
			r.warn(at(o.At(), fmt.Sprintf("%s is checked but not evaluated, so %s are not foreseen", key, blind)))
		}
	}
}

func (r *offline) prepareClusters() ([]*libv1.SveltosCluster, error) {
	for _, name := range r.Clusters {
		known := slices.ContainsFunc(sorted(r.world.clusters), func(c *libv1.SveltosCluster) bool { return c.Name == name || selection.ID(c) == name })
		if id := object.ProfileName(name); !known && len(r.options.Labels) > 0 {
			c := &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(id.Namespace, r.options.Namespace, "default"), Name: id.Name}}
			assumeHealthy(c)
			r.world.clusters[selection.ID(c)] = c
		} else if !known && len(r.world.clusters) == 0 {
			return nil, fmt.Errorf("the files hold no SveltosCluster; add them with another -f, or describe %s with --label KEY=VALUE", name)
		}
	}
	clusters, err := r.chosen("")
	for _, c := range clusters {
		for key, value := range r.options.Labels {
			metav1.SetMetaDataLabel(&c.ObjectMeta, key, value)
		}
		// The hub sets both before a cluster's first render.
		c.Status.Version = "v" + strings.TrimPrefix(cmp.Or(r.options.KubeVersion, c.Labels[libv1.KubernetesVersionLabel], c.Status.Version, DefaultKubeVersion), "v")
		if r.options.KubeVersion != "" || c.Labels[libv1.KubernetesVersionLabel] == "" {
			version, _, _ := strings.Cut(strings.ReplaceAll(c.Status.Version, "+", "-"), "-")
			metav1.SetMetaDataLabel(&c.ObjectMeta, libv1.KubernetesVersionLabel, version)
		}
	}
	return clusters, err
}

func conflict(id object.ID, origin, other string) *problem.Problem {
	return problem.New(problem.Conflict, "conflict: %s (%s) is also in %s; remove it from one of the two profiles, or give one a lower tier", id, origin, object.ProfileTitle(other))
}

// byDependency puts prerequisites first, so that a chart sees the kinds that those before it add.
func (r *offline) byDependency(ctx context.Context) []*configv1.ClusterProfile {
	profiles, depth := sorted(r.world.profiles), map[*configv1.ClusterProfile]int{}
	for _, profile := range profiles {
		needs, _ := selection.Needs(ctx, r.world, profile)
		depth[profile] = len(needs)
	}
	slices.SortStableFunc(profiles, func(a, b *configv1.ClusterProfile) int { return depth[a] - depth[b] })
	return profiles
}
