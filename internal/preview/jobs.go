package preview

import (
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/tenant"
)

// member is a cluster, with a job for each profile that targets it or has to leave it.
type member struct {
	name    string
	cluster *libv1.SveltosCluster
	jobs    []*job
}

// job is a ClusterSummary as it would be.
type job struct {
	owner   claims.Owner
	profile *configv1.ClusterProfile
	spec    *configv1.Spec
	// summary is nil if there is none yet.
	summary *configv1.ClusterSummary
	desired *revision.Revision
	wanted  bool
	// concerned is set if the checkout has a say in it.
	concerned bool
	// idle is set if the hub would change nothing, whatever is wanted.
	idle bool
}

// ownerOf goes by the summary alone if there is no cluster.
func ownerOf(profile string, summary *configv1.ClusterSummary, c *libv1.SveltosCluster, spec *configv1.Spec) claims.Owner {
	if c == nil {
		return claims.Owner{Summary: client.ObjectKeyFromObject(summary), Profile: profile, Tier: summary.Spec.ClusterProfileSpec.Tier, Tenant: tenant.Of(summary.Labels)}
	}
	return claims.Owner{Summary: selection.SummaryName(profile, c), Profile: profile, Cluster: c.Name, ClusterType: c.Type(), Tier: spec.Tier}
}

func (p *planner) renderMember(ctx context.Context, c *libv1.SveltosCluster) *member {
	m := &member{name: selection.ID(c), cluster: c}
	old := p.before.clusters[m.name]
	edited := old == nil || !maps.Equal(old.Labels, c.Labels) || !maps.Equal(old.Annotations, c.Annotations) || !equality.Semantic.DeepEqual(old.Spec, c.Spec)
	for _, profile := range sorted(p.world.profiles) {
		id := selection.ID(profile)
		targets, usable := p.targets[id]
		j := &job{profile: profile, spec: selection.SpecOf(profile), summary: p.summaryOf(id, c), desired: &revision.Revision{}, wanted: usable && targets.Include(c)}
		if !j.wanted && j.summary == nil {
			continue
		}
		j.concerned = usable && (edited || p.written(profile) != nil || j.wanted != p.wasTargeted(id, c))
		j.idle = !usable || j.spec.SyncMode == configv1.SyncModeDryRun || !j.wanted && selection.Abandoned(profile)
		if j.summary != nil && j.summary.Spec.ClusterProfileSpec.SyncMode == configv1.SyncModeOneTime && j.spec.SyncMode == configv1.SyncModeOneTime {
			j.spec, j.idle = &j.summary.Spec.ClusterProfileSpec, j.idle || j.wanted && j.summary.Status.OneTimeDone
		}
		j.owner = ownerOf(id, j.summary, c, j.spec)
		if j.owner.Tenant = tenant.Of(profile.Labels); j.wanted {
			j.desired = p.renderer.Render(ctx, p.input(profile, j.spec, c, func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
				j.concerned = j.concerned || p.fromCheckout(kind, name)
				body, err := p.read(ctx, kind, name)
				if body != nil && p.options.Prune != nil && kind.GroupKind() == object.ConfigMapKind && p.written(profile) != nil && !p.fromCheckout(kind, name) {
					p.warn(p.locate(profile, "", remark("", "%s is not in the files; if it is pruned too, the profile loses a source", keyOf(kind, name))))
				}
				return body, err
			}))
			j.desired.Tenant = j.owner.Tenant
		}
		m.jobs = append(m.jobs, j)
	}
	// Of two that come for one object, the lower tier gets it.
	slices.SortStableFunc(m.jobs, func(a, b *job) int { return cmp.Compare(a.spec.Tier, b.spec.Tier) })
	return m
}

func (j *job) inventory() *configv1.Inventory {
	if j.summary == nil {
		return nil
	}
	return j.summary.Status.Inventory
}

// claims is the inventory after the job's first pass, in which what is no longer
// wanted is marked as leaving, so that another profile may take it.
func (j *job) claims() *configv1.Inventory {
	inventory := j.inventory().DeepCopy()
	if inventory == nil || j.idle {
		return inventory
	}
	content := plan.Join(j.desired, *inventory, nil, func(*revision.Object) (bool, bool) { return false, false }, plan.Options{})
	for _, item := range content.Items {
		if item.Entry != nil {
			item.Entry.Leaving = item.Leaves
		}
	}
	for _, release := range content.Releases {
		if release.Entry != nil {
			release.Entry.Leaving = release.Leaves
		}
	}
	return inventory
}

// options are those with which the hub would plan.
func (j *job) options() plan.Options {
	// A budget that cannot be read has been reported.
	budget, _ := selection.PruneBudget(j.profile)
	options := plan.Options{
		Owner: j.owner, ContinueOnError: j.spec.ContinueOnError, ContinueOnConflict: j.spec.ContinueOnConflict,
		Withdrawing: !j.wanted, Leave: j.leaves(), PruneBudget: budget,
		// The hub looks at the objects of both lists when either changes.
		VerifyObjects: !j.rests(configv1.FeatureResources) || !j.rests(configv1.FeatureKustomize), VerifyReleases: !j.rests(configv1.FeatureHelm),
	}
	if j.wanted {
		options.Drift = driftPolicy(j.profile).Mode
	}
	return options
}

func driftPolicy(profile *configv1.ClusterProfile) selection.DriftPolicy {
	return selection.DriftPolicyOf(profile.Spec.SyncMode, time.Now(), profile.Annotations)
}

// rests tells whether a feature is in place with this very content. The hub then
// leaves it alone, or repairs it with or without the checkout.
func (j *job) rests(feature configv1.FeatureID) bool {
	if j.summary == nil || !j.wanted || len(j.desired.Problems(feature)) > 0 {
		return false
	}
	switch was := j.summary.Spec.ClusterProfileSpec.SyncMode; {
	case was == configv1.SyncModeDryRun, was != j.spec.SyncMode && j.spec.SyncMode == configv1.SyncModeContinuousWithDriftDetection:
		return false
	}
	for _, f := range j.summary.Status.FeatureSummaries {
		if f.FeatureID == feature {
			return f.Status == configv1.FeatureProvisioned && hex.EncodeToString(f.Hash) == j.desired.Hash(feature)
		}
	}
	return j.desired.Hash(feature) == (&revision.Revision{}).Hash(feature) && j.inventory() != nil
}

// restsWholly also spares the cluster any request.
func (j *job) restsWholly() bool {
	return !slices.ContainsFunc(configv1.Features(), func(f configv1.FeatureID) bool { return !j.rests(f) })
}

// leaves is LeavePolicies at work.
func (j *job) leaves() bool {
	return !j.wanted && (j.spec.StopMatchingBehavior == configv1.LeavePolicies || j.profile.Spec.StopMatchingBehavior == configv1.LeavePolicies)
}

// neighbours tells the engine about the jobs of a cluster.
type neighbours struct{ *member }

func (n neighbours) Departing(_ context.Context, summary types.NamespacedName) bool {
	return slices.ContainsFunc(n.jobs, func(j *job) bool { return j.owner.Summary == summary && !j.wanted && !j.idle })
}

func (n neighbours) Undecided(_ context.Context, mark string) (string, bool) {
	for _, j := range n.jobs {
		if j.wanted && j.owner.Marks(mark) {
			return j.owner.Profile, j.inventory() == nil
		}
	}
	return "", false
}

func (n neighbours) Wanted(context.Context) (map[string]*revision.Revision, error) {
	wanted := map[string]*revision.Revision{}
	for _, j := range n.jobs {
		if j.wanted && !j.idle {
			wanted[j.owner.Profile] = j.desired
		}
	}
	return wanted, nil
}
