package clustersummary

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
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
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// deploy runs a pass that deploys, repairs or withdraws: it renders, gates, has the engine observe, plan and execute, verifies, and reports.
func (r *reconciler) deploy(ctx context.Context, s *situation, m *memory, turn *pace, conn *kube.Connection) (time.Duration, error) {
	if err := r.deleteReport(ctx, s, m); err != nil {
		return 0, err
	}
	defer m.engine.Subscription.Sweep()
	status, policy := m.edit(s), s.driftPolicy(time.Now())
	request, err := r.request(ctx, s, m, conn)
	if err != nil {
		return 0, err
	}
	request.Drift, request.OpenWebhooks = policy.Mode, s.pin() != nil && s.orders.Audit != nil
	// An annotation that cannot be read has already stopped the profile.
	request.Unmanaged, _ = selection.Unmanaged(s.profile)
	confirmed := status.confirmed()
	if selection.Empty(status.Inventory) {
		m.losses.rest(conn, r.ResyncPeriod)
	}
	request.VerifyObjects, request.VerifyReleases = r.verification(s, m, request)

	checks := r.checks(s, m, conn)
	gates, unmet, err := r.gates(ctx, status, m, turn, checks, request)
	if err != nil {
		return 0, err
	}
	request.Gates, request.DeleteChecks = gates, checks.beforeDrop(request.Wanted)
	waiting, cleanAt := r.awaitClean(ctx, s, m, &request)
	if m.verified == s.generation()+request.Wanted.Digest() {
		request.Verdict = m.verdict
	}

	result, err := r.engine.Run(ctx, request)
	status.Inventory, m.unrecorded = &result.Inventory, append(m.unrecorded, result.Drifts...)
	for _, drift := range result.Drifts {
		m.journal().Drift(time.Now(), drift)
	}
	r.announce(ctx, s, result)
	r.counters.countPass(request, result)
	log.FromContext(ctx).V(1).Info("a pass has ended", "took", time.Since(request.RenderedAt), "wrote", len(result.Applied) > 0, "drifts", len(result.Drifts), "problems", result.Problems.All().Message())
	if err != nil {
		return 0, err
	}
	result.RetryBy(r.recordDrifts(ctx, s, m, result.Standing))

	unreloaded, reloadAt := m.reload(ctx, s, result.Client, len(result.Applied) > 0)
	proof := r.verify(ctx, status, m, checks, request, result, confirmed)
	lost := r.checkLosses(ctx, s, m, result.Client, request.Wanted.Objects, request.VerifyObjects || request.VerifyReleases || len(result.Applied) > 0)
	m.notePolicies(proof, result.Standing)
	problems := plan.Problems{}
	for _, found := range []plan.Problems{result.Problems, result.Faults, proof.Problems, result.Deletions} {
		problems.Merge(found)
	}
	settled := len(problems) == 0 && unmet == nil
	if s.withdrawing() && settled && selection.Empty(status.Inventory) {
		return 0, r.release(ctx, s, m)
	}
	// One that is done would give up its turn in a rollout.
	status.OneTimeDone = s.spec().SyncMode == configv1.SyncModeOneTime && s.wanted && s.pin() == nil && settled && (turn == nil || proof.Doubt == nil)
	status.HandsOver = s.retained() && r.engine.HandsOver(ctx, result.Client, result.Inventory, neighbours{reconciler: r, of: s, memory: m})
	status.showResult(request, result, proof, problems, slices.Concat(policy.Warnings.Messages(), m.warnings(), unreloaded))
	versionsAt := r.checkVersions(m, s.owner.Summary, request.Wanted)
	status.showDrift(result.Blind, policy)
	status.showReady(problems.All(), unmet, proof.Doubt, lost)
	if status.showWaiting(waiting); waiting != "" && len(result.Problems) == 0 && status.noteInPlace() {
		cleanAt = time.Now()
	}
	if status.showPin(); s.pin() != nil {
		status.PendingRevisions = m.pendingSources
	} else if settled && proof.Doubt == nil && s.targeted {
		status.noteReady(request.Wanted.RolloutDigest())
	}

	report := turn.finish(status, problems.All(), cmp.Or(unmet, proof.Doubt))
	if err := r.store(ctx, s, m); err != nil {
		return 0, err
	}
	report()
	if err := r.rollBackOnFailure(ctx, s, m, request.Wanted, problems.All()); err != nil {
		return 0, err
	}
	if s.deleting() && s.wanted && settled {
		return 0, r.replace(ctx, s, m)
	} else if status.OneTimeDone {
		// The next pass drops the watches on its sources.
		r.waker.Wake(s.owner.Summary)
	}
	return m.nextPass(request.Wanted, problems, result.RetryAt, proof.RetryAt, m.losses.due, m.lookAgain, cleanAt, reloadAt, versionsAt), nil
}

// request renders the profile for its cluster.
func (r *reconciler) request(ctx context.Context, s *situation, m *memory, conn *kube.Connection) (_ deploy.Request, err error) {
	// A budget that cannot be read has already stopped the profile.
	budget, _ := selection.PruneBudget(s.profile)
	request := deploy.Request{
		Options: plan.Options{
			Owner: s.owner, ContinueOnError: s.spec().ContinueOnError, ContinueOnConflict: s.spec().ContinueOnConflict,
			Withdrawing: !s.wanted, Leave: s.leave(), PruneBudget: budget, Generation: s.generation(),
			Approvals: append(selection.Approvals(s.profile, s.summary), s.orders.Approvals...),
		},
		Remote: conn, State: m.engine, Neighbours: neighbours{reconciler: r, of: s, memory: m, withOwn: s.wanted},
		Wanted: &revision.Revision{}, RenderedAt: time.Now(),
		Inventory: *cmp.Or(m.status.Inventory, &configv1.Inventory{ClusterUID: conn.Health().UID, RegistrationUID: string(s.cluster.UID)}),
		Store: func(ctx context.Context, inventory configv1.Inventory, changing []configv1.FeatureID) error {
			m.status.Inventory = &inventory
			m.edit(s).showProgress(changing)
			return r.store(ctx, s, m)
		},
	}
	if s.wanted {
		if request.Wanted, err = r.choose(ctx, s, m); err != nil {
			return request, err
		}
		m.fromGit = m.fromGit && !s.dryRun()
	}
	return request, nil
}

// verification decides whether the pass looks at the objects and the releases that have not changed.
func (r *reconciler) verification(s *situation, m *memory, request deploy.Request) (objects, releases bool) {
	all, status := m.verify.Swap(false), m.edit(s)
	if retrigger := s.summary.Annotations[configv1.RetriggerAnnotation]; retrigger != m.retrigger {
		m.retrigger, all = retrigger, true
		m.engine.Forget()
		clear(m.trouble)
		status.resetFailures(configv1.Features()...)
	}
	if now := time.Now(); now.After(m.nextResync) {
		all = all || request.Drift != plan.DriftIgnored && !m.nextResync.IsZero()
		// If records are still refused, the next one brings the warning back.
		m.refusal = ""
		m.nextResync = now.Add(wait.Jitter(r.ResyncPeriod, 0.1))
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
func (r *reconciler) verify(ctx context.Context, status editor, m *memory, checks checks, request deploy.Request, result deploy.Result, confirmed bool) verify.Proof {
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
		Features: status.usedFeatures(), Gates: request.Gates, SyncMode: status.spec().SyncMode, Patience: r.EnforcementInterval,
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

// restAfterOneTime deploys nothing, but still heeds what the engines say.
func (r *reconciler) restAfterOneTime(ctx context.Context, s *situation, m *memory, turn *pace, conn *kube.Connection) (time.Duration, error) {
	if s.deleting() {
		return 0, r.replace(ctx, s, m)
	}
	r.engine.Hold(s.owner, m.status.Inventory)
	defer m.engine.Subscription.Sweep()
	status, c := m.edit(s), r.engine.Client(s.owner, conn, m.engine, nil)
	proof := verify.Engines(ctx, verify.Input{
		Client: c, Result: &execute.Result{Inventory: *status.Inventory}, SyncMode: s.spec().SyncMode, Patience: r.EnforcementInterval, Confirmed: status.confirmed(),
	}, &m.probes)
	lost := r.checkLosses(ctx, s, m, c, nil, false)
	status.HandsOver = s.retained() && r.engine.HandsOver(ctx, c, *status.Inventory, neighbours{reconciler: r, of: s, memory: m})
	status.begin()
	status.showUnconfirmed(proof)
	unreloaded, reloadAt := m.reload(ctx, s, c, false)
	if proof.RetryAt = problem.Earlier(proof.RetryAt, reloadAt); s.spec().Reloader {
		status.showWarnings(unreloaded, inventoryWarnings(status.Inventory))
	}
	m.notePolicies(proof, nil)
	for _, f := range status.usedFeatures() {
		status.setFeature(f.FeatureID, proof.Problems[f.FeatureID], false)
	}
	status.showReady(proof.Problems.All(), proof.Doubt, lost)
	turn.stand(rollout.Away, status.Rollout)
	return until(problem.Earlier(proof.RetryAt, m.losses.due)), r.store(ctx, s, m)
}

// reload restarts the workloads whose ConfigMaps or Secrets have changed, if the profile asks for that. It gives warnings, and when to try those again.
func (m *memory) reload(ctx context.Context, s *situation, c *cluster.Client, wrote bool) ([]string, time.Time) {
	if !s.spec().Reloader || !s.wanted {
		m.reloads = reload.Memory{}
		return nil, time.Time{}
	}
	return m.reloads.Run(ctx, c, m.status.Inventory, wrote, m.engine.Busy())
}

// noticesPerEvent is about what fits the note of one.
const noticesPerEvent = 3

// announce passes on what concerns more than this summary.
func (r *reconciler) announce(ctx context.Context, s *situation, result deploy.Result) {
	for notices := range slices.Chunk(slices.Sorted(slices.Values(result.Notices)), noticesPerEvent) {
		message := object.ProfileTitle(s.owner.Profile) + ": " + strings.Join(notices, "; ")
		log.FromContext(ctx).Info("left behind", "notice", message)
		// On the cluster, which outlives the summary. The recorder would fold Events with one action into the first.
		r.events.Eventf(s.cluster, nil, corev1.EventTypeWarning, "LeftBehind", "Leave-"+object.Digest(message)[:8], "%s", problem.Line(message, maxEventBytes))
	}
	if result.TouchedOthers {
		for _, request := range r.summaries(ctx, selection.ByCluster, selection.ClusterOf(s.summary).String()) {
			if m := r.recall(request.NamespacedName); m != nil {
				m.verify.Store(true)
				r.waker.Wake(request.NamespacedName)
			}
		}
	}
}
