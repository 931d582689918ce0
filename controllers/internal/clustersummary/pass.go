package clustersummary

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/deploy/reload"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// runner makes passes on a cluster: in the hub, or in the agent of a cluster in pull mode. All else that it needs comes from its host.
type runner struct {
	host
	engine                            *deploy.Engine
	resyncPeriod, enforcementInterval time.Duration
}

// host is the program that a pass runs in.
type host interface {
	// store keeps the status, and storeReport the outcome of a DryRun.
	store(context.Context, *situation, *memory) error
	storeReport(context.Context, *situation, *memory, configv1.ClusterReportStatus) error
	// announce passes on what a pass has done, and warn an Event.
	announce(context.Context, *situation, *memory, deploy.Request, deploy.Result)
	warn(ctx context.Context, s *situation, m *memory, reason, message string)
	// recordDrifts takes over the memory's unrecorded ones, and gives the time of the next try, if one is needed.
	recordDrifts(ctx context.Context, s *situation, m *memory, standing []object.Key) time.Time
	neighbours(s *situation, m *memory, withOwn bool) deploy.Neighbours
	// jobs reads the manifests of jobChecks.
	jobs(*situation, *memory) source.Reader
	// compliance is nil for a cluster without a ComplianceReport.
	compliance(context.Context, *situation, *memory) *edictv1.ComplianceStatus
	wake(types.NamespacedName)
}

// assignment is what the hub has decided for a pass.
type assignment struct {
	// wanted is empty for a withdrawal. renderedAt is when the reading of its inputs began.
	wanted     *revision.Revision
	renderedAt time.Time
	// line is nil for a cluster in pull mode.
	line   deploy.Line
	Permit permit
	// Paced is set while the cluster has a part in a rollout.
	Paced bool
}

// outcome is what the hub has to know of a pass, beyond the status.
type outcome struct {
	// Problems are those of the features. Unmet is a prerequisite that concerns none, and Doubt says what is unconfirmed.
	Problems     problem.List
	Unmet, Doubt *problem.Problem
	// Withdrawn is set once nothing is left in the cluster.
	Withdrawn bool
	// Policies has the action of each, by its name in the history.
	Policies map[string]string
	// Held are the policies that wait for clean reports.
	Held []revision.Held
	// again is the time until the next pass, or zero.
	again time.Duration
}

func (o outcome) settled() bool { return len(o.Problems) == 0 && o.Unmet == nil }

// run deploys, repairs or withdraws: it gates, has the engine observe, plan and execute, verifies, and words the status.
func (r runner) run(ctx context.Context, s *situation, m *memory, a assignment, conn *kube.Connection) (outcome, error) {
	status, policy, request := m.edit(s), s.driftPolicy(time.Now()), r.request(s, m, a, conn)
	request.Drift, request.OpenWebhooks = policy.Mode, s.pin() != nil && s.orders.Audit != nil
	// An annotation that cannot be read has already stopped the profile.
	request.Unmanaged, _ = selection.Unmanaged(s.profile)
	confirmed := status.confirmed()
	if selection.Empty(status.Inventory) {
		m.losses.rest(conn, r.resyncPeriod)
	}
	request.VerifyObjects, request.VerifyReleases = r.verification(s, m, request)

	checks, out := r.checks(s, m, conn), outcome{}
	request.Gates, out.Unmet = a.Permit.gates(ctx, status, checks, request)
	request.DeleteChecks = checks.beforeDrop(request.Wanted)
	waiting, cleanAt := r.awaitClean(ctx, s, m, &request)
	if m.verified == s.generation()+request.Wanted.Digest() {
		request.Verdict = m.verdict
	}

	result, err := r.engine.Run(ctx, request)
	status.Inventory, m.unrecorded = &result.Inventory, append(m.unrecorded, result.Drifts...)
	r.announce(ctx, s, m, request, result)
	for notices := range slices.Chunk(slices.Sorted(slices.Values(result.Notices)), noticesPerEvent) {
		r.warn(ctx, s, m, leftBehind, object.ProfileTitle(s.owner.Profile)+": "+strings.Join(notices, "; "))
	}
	log.FromContext(ctx).V(1).Info("a pass has ended", "took", time.Since(request.RenderedAt), "wrote", len(result.Applied) > 0, "drifts", len(result.Drifts), "problems", result.Problems.All().Message())
	if err != nil {
		return out, err
	}
	result.RetryBy(r.recordDrifts(ctx, s, m, result.Standing))

	unreloaded, reloadAt := m.reload(ctx, s, result.Client, len(result.Applied) > 0)
	proof := r.verify(ctx, status, m, checks, request, result, confirmed)
	lost := r.checkLosses(ctx, s, m, result.Client, request.Wanted.Objects, request.VerifyObjects || request.VerifyReleases || len(result.Applied) > 0)
	problems := plan.Problems{}
	for _, found := range []plan.Problems{result.Problems, result.Faults, proof.Problems, result.Deletions} {
		problems.Merge(found)
	}
	out.Problems, out.Doubt, out.Policies, out.Held = problems.All(), proof.Doubt, policiesOf(proof, result.Standing), request.Wanted.Edits.Held
	if out.Withdrawn = s.withdrawing() && out.settled() && selection.Empty(status.Inventory); out.Withdrawn {
		return out, nil
	}
	// One that is done would give up its turn in a rollout.
	status.OneTimeDone = s.spec().SyncMode == configv1.SyncModeOneTime && s.wanted && s.pin() == nil && out.settled() && (!a.Paced || proof.Doubt == nil)
	status.HandsOver = s.retained() && r.engine.HandsOver(ctx, result.Client, result.Inventory, r.neighbours(s, m, false))
	status.showResult(request, result, proof, problems, slices.Concat(policy.Warnings.Messages(), m.warnings(), unreloaded))
	status.showDrift(result.Blind, policy)
	status.showReady(problems.All(), out.Unmet, proof.Doubt, lost)
	if status.showWaiting(waiting); waiting != "" && len(result.Problems) == 0 && status.noteInPlace() {
		cleanAt = time.Now()
	}
	status.showPin()
	out.again = m.nextPass(request.Wanted, problems, result.RetryAt, proof.RetryAt, m.losses.due, cleanAt, reloadAt)
	return out, nil
}

// noticesPerEvent is about what fits the note of one.
const noticesPerEvent = 3

// The reasons of the Events that a pass raises.
const leftBehind, clusterRestored = "LeftBehind", "ClusterRestored"

func (r runner) request(s *situation, m *memory, a assignment, conn *kube.Connection) deploy.Request {
	// A budget that cannot be read has already stopped the profile.
	budget, _ := selection.PruneBudget(s.profile)
	return deploy.Request{
		Options: plan.Options{
			Owner: s.owner, ContinueOnError: s.spec().ContinueOnError, ContinueOnConflict: s.spec().ContinueOnConflict,
			Withdrawing: !s.wanted, Leave: s.leave(), PruneBudget: budget, Generation: s.generation(), Approvals: s.approvals(),
		},
		Remote: conn, State: m.engine, Neighbours: r.neighbours(s, m, s.wanted), Wanted: a.wanted, RenderedAt: a.renderedAt, Line: a.line,
		Inventory: *cmp.Or(m.status.Inventory, &configv1.Inventory{ClusterUID: conn.Health().UID, RegistrationUID: string(s.cluster.UID)}),
		Store: func(ctx context.Context, inventory configv1.Inventory, changing []configv1.FeatureID) error {
			m.status.Inventory = &inventory
			m.edit(s).showProgress(changing)
			return r.store(ctx, s, m)
		},
	}
}

// resting tells whether a OneTime profile has been deployed, and nothing asks for that again.
func (r runner) resting(s *situation, m *memory) bool {
	m.status.OneTimeDone = m.status.OneTimeDone && s.spec().SyncMode == configv1.SyncModeOneTime && s.pin() == nil &&
		!r.engine.Outranked(s.owner, m.status.Inventory) && (m.losses.found == nil || s.summary.Annotations[configv1.RetriggerAnnotation] == m.retrigger)
	return m.status.OneTimeDone && s.wanted
}

// restAfterOneTime deploys nothing, but still heeds what the engines say.
func (r runner) restAfterOneTime(ctx context.Context, s *situation, m *memory, conn *kube.Connection) outcome {
	r.engine.Hold(s.owner, m.status.Inventory)
	status, c := m.edit(s), r.engine.Client(s.owner, conn, m.engine, nil)
	proof := verify.Engines(ctx, verify.Input{
		Client: c, Result: &execute.Result{Inventory: *status.Inventory}, SyncMode: s.spec().SyncMode, Patience: r.enforcementInterval, Confirmed: status.confirmed(),
	}, &m.probes)
	lost := r.checkLosses(ctx, s, m, c, nil, false)
	status.HandsOver = s.retained() && r.engine.HandsOver(ctx, c, *status.Inventory, r.neighbours(s, m, false))
	status.begin()
	status.showUnconfirmed(proof)
	unreloaded, reloadAt := m.reload(ctx, s, c, false)
	if proof.RetryAt = problem.Earlier(proof.RetryAt, reloadAt); s.spec().Reloader {
		status.showWarnings(unreloaded, inventoryWarnings(status.Inventory))
	}
	for _, f := range status.usedFeatures() {
		status.setFeature(f.FeatureID, proof.Problems[f.FeatureID], false)
	}
	status.showReady(proof.Problems.All(), proof.Doubt, lost)
	return outcome{Policies: policiesOf(proof, nil), again: until(problem.Earlier(proof.RetryAt, m.losses.due))}
}

// verification decides whether the pass looks at the objects and the releases that have not changed.
func (r runner) verification(s *situation, m *memory, request deploy.Request) (objects, releases bool) {
	all, status := m.verify.Swap(false), m.edit(s)
	if retrigger := s.summary.Annotations[configv1.RetriggerAnnotation]; retrigger != m.retrigger {
		m.retrigger, all = retrigger, true
		m.engine.Forget()
		clear(m.trouble)
		status.resetFailures(configv1.Features()...)
	}
	// An agent may have been given a shorter period.
	if now := time.Now(); now.After(m.nextResync) || m.nextResync.Sub(now) > 2*r.resyncPeriod {
		all = all || request.Drift != plan.DriftIgnored && !m.nextResync.IsZero()
		// If records are still refused, the next one brings the warning back.
		m.refusal = ""
		m.nextResync = now.Add(wait.Jitter(r.resyncPeriod, 0.1))
	}
	if request.Drift != plan.DriftIgnored || !s.wanted {
		return all, all
	}
	// Without drift detection a hand edit lasts until the feature next changes, or a DryRun has shown it.
	all = all || meta.FindStatusCondition(status.Conditions, edictv1.ConditionPreviewed) != nil
	changed := func(feature configv1.FeatureID) bool { return all || status.contentChanged(feature, request.Wanted) }
	return changed(configv1.FeatureResources) || changed(configv1.FeatureKustomize), changed(configv1.FeatureHelm)
}

// verify runs all that stands between a pass's end and its being called done.
func (r runner) verify(ctx context.Context, status editor, m *memory, checks checks, request deploy.Request, result deploy.Result, confirmed bool) verify.Proof {
	if status.withdrawing() {
		proof := verify.Proof{Problems: plan.Problems{}}
		if m.probes = (verify.Memory{}); len(result.Problems)+len(result.Deletions) == 0 && selection.Empty(&result.Inventory) {
			proof.Problems.Add(checks.passAll(ctx, checks.gate("postDeleteChecks", status.spec().PostDeleteChecks, "")))
		}
		return proof
	}
	ready := meta.FindStatusCondition(status.Conditions, edictv1.ConditionReady)
	proof := verify.Run(ctx, verify.Input{
		Client: result.Client, Wanted: request.Wanted, Result: result.Result, ChartProbes: result.ChartProbes, Earlier: status.Probes,
		Features: status.usedFeatures(), Gates: request.Gates, SyncMode: status.spec().SyncMode, Patience: r.enforcementInterval,
		Health: func(content string) verify.Gate {
			return checks.gate("validateHealths", status.checked().ValidateHealths, content)
		},
		Unfinished: status.Probes == nil && ready != nil && ready.Reason == edictv1.ReasonProvisioning, Confirmed: confirmed, Peers: r.engine.Peers,
	}, &m.probes)
	if proof.Verdict.Healthy && len(proof.Problems) == 0 {
		plan.Prove(&result.Inventory)
	}
	if proof.Verdict != request.Verdict && len(result.Deletions) > 0 {
		// A deletion may have been waiting for just this.
		proof.RetryAt = time.Now()
	}
	m.verified, m.verdict = status.generation()+request.Wanted.Digest(), proof.Verdict
	return proof
}

// reload restarts the workloads whose ConfigMaps or Secrets have changed, if the profile asks for that. It gives warnings, and when to try those again.
func (m *memory) reload(ctx context.Context, s *situation, c *cluster.Client, wrote bool) ([]string, time.Time) {
	if !s.spec().Reloader || !s.wanted {
		m.reloads = reload.Memory{}
		return nil, time.Time{}
	}
	return m.reloads.Run(ctx, c, m.status.Inventory, wrote, m.engine.Busy())
}
