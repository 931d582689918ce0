package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/preview/impact"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
)

// PlanOptions are the flags of `edict plan`.
type PlanOptions struct {
	Options
	// Config leads to the management cluster.
	Config *rest.Config
	// Namespace, if set, limits the plan to its clusters.
	Namespace string
	// Prune, if set, selects the profiles that count as deleted when the files lack them.
	Prune                  labels.Selector
	AllowUnsafeKubeconfigs bool
	// Impact, if set, has the live workloads judged.
	Impact *impact.Options
}

type planner struct {
	*previewer
	options PlanOptions
	engine  *deploy.Engine
	// judge is nil unless the impact was asked for.
	judge *impact.Judge
	// before is the management cluster as it is.
	before *world
	// targets and earlier lack the profiles whose choice is unknown.
	targets, earlier map[string]selection.Targets
}

// Plan gives what applying the files would change in the fleet. It fails only if it cannot begin.
func Plan(ctx context.Context, options PlanOptions) (*output.Plan, error) {
	p := &planner{previewer: begin(options.Options), options: options, before: newWorld(), earlier: map[string]selection.Targets{}}
	result := &output.Plan{}
	if options.Impact != nil {
		p.judge, result.Impact = impact.New(*options.Impact), &output.Impact{}
	}
	// What a broken file fails to name is unknown, and must not look like a deletion.
	if !p.failed() {
		ctx, disconnect := context.WithCancel(ctx)
		defer disconnect()
		if err := p.load(ctx); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if err := p.plan(ctx, result); err != nil {
			return nil, err
		}
	}
	if result.Findings = p.finish(); result.Impact != nil && len(result.Errors) > 0 && !result.Impact.MayHideRefusals() {
		result.Impact.Add(output.Impact{Unjudged: []output.Unjudged{{Clusters: []string{}, Reason: "the plan has errors, so it may lack changes", Enforces: true}}})
	}
	result.Group()
	return result, ctx.Err()
}

func (p *planner) load(ctx context.Context) error {
	p.Progress.Set("Reading the management cluster", 0)
	conn, err := kube.ConnectHub(ctx, p.options.Config)
	if err != nil {
		return fmt.Errorf("cannot reach the management cluster at %s: %s", p.options.Config.Host, kube.Cause(err))
	}
	p.hub = &management{Connection: conn.ReadOnly(), tenants: source.NewStore(conn.ReadOnly()), bodies: map[kube.Address]func() (map[string]any, error){}}
	p.engine = deploy.New(ctx, p.hub.Connection, nil, func(types.NamespacedName) {})
	live, err := p.hub.listWorld(ctx)
	for key, body := range live {
		if err == nil {
			err = p.before.put(body)
		}
		if err == nil && key.Kind != configv1.ClusterSummaryKind {
			err = p.world.put(body)
		}
	}
	if err != nil {
		return err
	}
	p.world.summaries = p.before.summaries
	p.applyFiles(live)
	for id, profile := range p.before.profiles {
		if targets, unusable := selection.Resolve(ctx, p.before, profile); unusable == nil {
			p.earlier[id] = targets
		}
	}
	return nil
}

func (p *planner) plan(ctx context.Context, result *output.Plan) error {
	clusters, err := p.chosen(p.options.Namespace)
	if err != nil || p.failed() {
		return err
	}
	if len(clusters) == 0 {
		p.warn(output.Finding{Message: "no cluster is registered there, and the files hold none; check --context and -n"})
	}
	p.prune(clusters)
	p.targets = p.resolve(ctx)
	result.Matches = p.matches(clusters)

	fleet := forEach(p.previewer, "Rendering clusters", clusters, func(c *libv1.SveltosCluster) *member { return p.renderMember(ctx, c) })
	members := map[*libv1.SveltosCluster]*member{}
	for _, m := range fleet {
		// All claims are entered before any preview: clusters share Local objects, and may share an API server.
		members[m.cluster] = m
		for _, j := range m.jobs {
			p.engine.Hold(j.owner, j.claims())
		}
	}
	for _, summary := range p.before.summaries {
		if members[p.world.clusters[selection.ClusterOf(summary).String()]] == nil {
			p.engine.Hold(ownerOf(selection.ProfileOf(summary), summary, nil, nil), summary.Status.Inventory)
		}
	}
	for i, part := range forEach(p.previewer, "Comparing with clusters", clusters, func(c *libv1.SveltosCluster) *output.Plan { return p.preview(ctx, members[c]) }) {
		result.Changes, result.Enforcing = append(result.Changes, part.Changes...), append(result.Enforcing, part.Enforcing...)
		result.Probes, result.Shifts, result.Retiring = append(result.Probes, part.Probes...), append(result.Shifts, part.Shifts...), append(result.Retiring, part.Retiring...)
		if part.Impact != nil {
			result.Impact.Add(*part.Impact)
		}
		failed := slices.ContainsFunc(p.findings.Errors, func(f output.Finding) bool { return slices.Contains(f.Clusters, fleet[i].name) })
		if part.Empty() && !failed {
			result.Unchanged = append(result.Unchanged, fleet[i].name)
		}
	}
	p.checkBudgets(result, clusters)
	p.checkFiles(ctx, clusters, p.targets)
	return nil
}

// prune deletes the profiles that the files lack, or says that it could.
func (p *planner) prune(clusters []*libv1.SveltosCluster) {
	var kept []string
	for _, profile := range sorted(p.world.profiles) {
		_, generated := profile.Annotations[triggerv1.GeneratedAnnotation]
		switch id := selection.ID(profile); {
		case generated, profile.Labels[configv1.PromotionLabel] != "", len(profile.OwnerReferences) > 0, profile.DeletionTimestamp != nil, p.written(profile) != nil:
		case p.options.Prune == nil:
			if earlier, known := p.earlier[id]; known && slices.ContainsFunc(clusters, earlier.Include) {
				kept = append(kept, object.ProfileTitle(id))
			}
		case p.options.Prune.Matches(labels.Set(profile.Labels)):
			profile.DeletionTimestamp = new(metav1.Now())
		}
	}
	if kept != nil {
		p.warn(output.Finding{Message: "not in the files, and taken to stay, unless you pass --prune: " + problem.Join(kept, 5)})
	}
}

func (p *planner) matches(clusters []*libv1.SveltosCluster) (matches []output.Match) {
	for _, profile := range sorted(p.world.profiles) {
		id := selection.ID(profile)
		targets, known := p.targets[id]
		if !known {
			continue
		}
		m := output.Match{Profile: object.ProfileTitle(id)}
		for _, c := range clusters {
			if was, is := p.wasTargeted(id, c), targets.Include(c); is && !was {
				m.Gains = append(m.Gains, selection.ID(c))
			} else if was && !is {
				m.Loses = append(m.Loses, selection.ID(c))
			}
		}
		if m.Gains != nil || m.Loses != nil {
			matches = append(matches, m)
		}
	}
	return matches
}

func (p *planner) wasTargeted(profile string, c *libv1.SveltosCluster) bool {
	registered := p.before.clusters[selection.ID(c)]
	if earlier, known := p.earlier[profile]; known && registered != nil {
		return earlier.Include(registered)
	}
	return p.summaryOf(profile, c) != nil
}

func (p *planner) summaryOf(profile string, c *libv1.SveltosCluster) *configv1.ClusterSummary {
	summary := p.before.summaries[selection.SummaryName(profile, c).String()]
	if summary == nil || selection.ProfileOf(summary) != profile || selection.Gone(c, summary.Status.Inventory) {
		return nil
	}
	return summary
}
