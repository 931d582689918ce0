package clustersummary

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// localPass is the hub's own pass for the Local objects of a cluster in pull mode. It is also that pass's host.
type localPass struct {
	*reconciler
	// of and whole are the summary's own. Both are nil if there was no pass.
	of    *situation
	whole *memory

	outcome
	status   editor
	standing []object.Key
	rows     configv1.ClusterReportStatus
	// unwritten keeps the cluster's own objects waiting, as Local ones go first.
	unwritten problem.List
}

// deployLocal makes no pass for a profile without Local objects. One is deleted only once the agent has all of the rest in place.
func (r *reconciler) deployLocal(ctx context.Context, s *situation, m *memory, a assignment, t *task, report *agentReport) (localPass, error) {
	whole, inventory := a.wanted, cmp.Or(m.status.Inventory, &configv1.Inventory{})
	entries := withLocal(nil, inventory.Objects)
	if a.wanted = whole.Part(true); len(entries)+len(a.wanted.Objects)+len(a.wanted.Probes) == 0 {
		if m.delegated.local != nil {
			m.delegated.local.clearWatches()
			r.engine.Hold(s.owner, nil)
		}
		m.delegated.local = nil
		return localPass{}, nil
	}
	// The checks and the reloader are the cluster's.
	own := *s
	own.summary = &configv1.ClusterSummary{ObjectMeta: s.summary.ObjectMeta, Spec: t.Summary.Spec}
	spec := own.spec()
	spec.PreDeployChecks, spec.ValidateHealths, spec.PreDeleteChecks, spec.PostDeleteChecks, spec.Reloader, spec.HelmCharts = nil, nil, nil, nil, false, nil
	if m.delegated.local == nil {
		m.delegated.local = newMemory(own.summary, r.engine)
		m.delegated.local.status.Inventory = &configv1.Inventory{ClusterUID: r.Hub.Health().UID, Objects: entries, Revisions: inventory.Revisions}
	}
	local := m.delegated.local
	defer local.engine.Subscription.Sweep()
	if !s.dryRun() && (report.Goal != goalOf(*t, whole) || !report.Outcome.settled()) {
		a.wanted.Doubts = append(slices.Clip(a.wanted.Doubts), problem.New(problem.InProgress, "waiting for the cluster's agent"))
	}

	l, passes := &localPass{reconciler: r, of: s, whole: m, status: local.edit(&own)}, r.passes()
	passes.host = l
	pass, err := passes.run, error(nil)
	if s.dryRun() {
		pass = passes.preview
	}
	if l.outcome, err = pass(ctx, &own, local, a, r.Hub); err != nil {
		return *l, err
	}
	l.keepInventory(s, local)
	if len(l.unwritten) > 0 && !s.spec().ContinueOnError && t.Assignment.Permit.All == nil {
		t.Assignment.Permit.All = l.unwritten[0]
	}
	return *l, nil
}

// localSettled tells whether a OneTime profile has nothing left to do in the hub.
func (m *memory) localSettled() bool {
	return m.delegated.local == nil || m.delegated.local.status.OneTimeDone
}

func (l *localPass) keepInventory(s *situation, local *memory) {
	if l.whole.status.Inventory == nil {
		_, health := l.Pool.Get(selection.ClusterOf(s.summary), s.cluster.UID)
		l.whole.status.Inventory = &configv1.Inventory{ClusterUID: health.UID, RegistrationUID: string(s.cluster.UID)}
	}
	l.whole.status.Inventory.Objects = withLocal(l.whole.status.Inventory.Objects, local.status.Inventory.Objects)
}

func (l *localPass) store(ctx context.Context, _ *situation, local *memory) error {
	l.keepInventory(l.of, local)
	l.whole.edit(l.of).setReady(edictv1.ReasonProvisioning, "deploying")
	return l.reconciler.store(ctx, l.of, l.whole)
}

func (l *localPass) storeReport(_ context.Context, _ *situation, _ *memory, rows configv1.ClusterReportStatus) error {
	l.rows = rows
	return nil
}

func (l *localPass) announce(ctx context.Context, s *situation, _ *memory, request deploy.Request, result deploy.Result) {
	l.reconciler.announce(ctx, s, l.whole, request, result)
	// The agent meets those of the render and the permit itself.
	l.unwritten = slices.DeleteFunc(result.Problems.All(), func(p *problem.Problem) bool {
		return slices.Contains(request.Wanted.Unknown(), p) || slices.Contains(slices.Collect(maps.Values(request.Gates)), p)
	})
}

func (l *localPass) recordDrifts(_ context.Context, _ *situation, local *memory, standing []object.Key) time.Time {
	l.whole.unrecorded, local.unrecorded, l.standing = append(l.whole.unrecorded, local.unrecorded...), nil, standing
	return time.Time{}
}

func (l *localPass) neighbours(_ *situation, _ *memory, withOwn bool) deploy.Neighbours {
	return localNeighbours{l.reconciler.neighbours(l.of, l.whole, withOwn)}
}

// localNeighbours keeps the charts of other profiles from being rendered against the management cluster.
type localNeighbours struct{ deploy.Neighbours }

func (n localNeighbours) Wanted(ctx context.Context) (map[string]*revision.Revision, error) {
	wanted, err := n.Neighbours.Wanted(ctx)
	for profile, whole := range wanted {
		wanted[profile] = whole.Part(true)
	}
	return wanted, err
}

// addTo joins the pass with the agent's. The agent's trouble comes first, since the hub's may only be the wait for that.
func (l localPass) addTo(status editor, remote outcome) outcome {
	if l.whole == nil {
		return remote
	}
	status.Warnings, status.Probes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(status.Warnings, l.status.Warnings)))), slices.Concat(l.status.Probes, status.Probes)
	status.DeployedGVKs = deployedKinds(cmp.Or(status.Inventory, &configv1.Inventory{}))
	if remote.settled() && !l.Withdrawn && !status.dryRun() && (len(l.Problems) > 0 || l.Doubt != nil && remote.Doubt == nil) {
		for _, f := range l.status.FeatureSummaries {
			if shown := status.feature(f.FeatureID); f.Status != configv1.FeatureProvisioned {
				shown.Status, shown.FailureReason, shown.FailureMessage = f.Status, f.FailureReason, f.FailureMessage
			}
		}
		status.showReady(slices.Clone(l.Problems), l.Doubt)
		status.showPin()
	}
	if remote.Withdrawn = remote.Withdrawn && l.Withdrawn; remote.settled() {
		remote.Problems = l.Problems
	}
	if remote.Doubt = cmp.Or(remote.Doubt, l.Doubt); remote.Policies != nil {
		remote.Policies = maps.Clone(remote.Policies)
		maps.Copy(remote.Policies, l.Policies)
	}
	return remote
}

// addRows gives a DryRun's report those of the Local objects.
func (l localPass) addRows(report configv1.ClusterReportStatus) configv1.ClusterReportStatus {
	if l.whole != nil {
		report.ResourceReports = slices.Concat(l.rows.ResourceReports, report.ResourceReports)
		report.KustomizeResourceReports = slices.Concat(l.rows.KustomizeResourceReports, report.KustomizeResourceReports)
		trimReport(&report)
	}
	return report
}
