package clustersummary

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// gates are the features that may not change in a pass, and why.
type gates = map[configv1.FeatureID]*problem.Problem

func gateAll(why *problem.Problem) gates {
	all := gates{}
	for _, feature := range configv1.Features() {
		all[feature] = why
	}
	return all
}

// gates runs all that stands before a pass's changes. The problem that it gives concerns no one feature.
func (r *reconciler) gates(ctx context.Context, status editor, m *memory, turn *pace, checks checks, request deploy.Request) (gates, *problem.Problem, error) {
	switch status.Dependencies = ""; {
	case status.withdrawing():
		return gateAll(checks.beforeWithdrawal(ctx, &request.Inventory)), nil, nil
	case status.pin() != nil:
		turn.standPinned(status)
		return nil, nil, nil
	case !status.targeted:
		return gateAll(problem.New(problem.Queued, "nothing new is deployed to a cluster that no longer matches")), nil, nil
	}
	if held := awaitPromotion(status, turn, request); held != nil {
		return gateAll(held), nil, nil
	}
	if queued, err := r.awaitTurn(ctx, status, m, turn, request); queued != nil || err != nil {
		return gateAll(queued), nil, err
	}
	m.settleDoubts(request.Wanted)
	all, unmet := gates{}, r.unmetDependency(ctx, status)
	// The content that it leaves may be the very reason why the prerequisite is not Ready.
	returns := slices.Contains(status.WasReady, request.Wanted.RolloutDigest())
	for _, feature := range configv1.Features() {
		switch restored := status.restoredGate(feature, request); {
		case restored != nil:
			all[feature] = restored
		case !status.changes(feature, request.Wanted):
			all[feature] = status.givenUp(feature)
		case unmet != nil && !returns:
			all[feature] = unmet
		default:
			status.resetFailures(feature)
			all[feature] = checks.gate("preDeployChecks", status.spec().PreDeployChecks, request.Wanted.Hash(feature)).Pass(ctx, feature)
		}
	}
	// A profile with no content of its own stands for its prerequisites.
	if unmet != nil && unmet.Kind != problem.Invalid && !status.empty() {
		unmet = nil
	}
	return all, unmet, nil
}

// readyContents is how many contents a summary remembers as Ready. The last one alone will not do, as harm may show only afterwards.
const readyContents = 5

// noteReady remembers content that is Ready.
func (e editor) noteReady(content string) {
	earlier := slices.DeleteFunc(slices.Clone(e.WasReady), func(old string) bool { return old == content })
	e.WasReady = append([]string{content}, earlier[:min(len(earlier), readyContents-1)]...)
}

// restoredGate keeps a feature from going back to the content of a backup. Any other content is a new commit, which decides.
func (e editor) restoredGate(feature configv1.FeatureID, request deploy.Request) *problem.Problem {
	id := object.Digest(append([]string{e.generation()}, e.Restored...)...)[:10]
	if slices.Contains(request.Approvals, id) {
		e.Restored = nil
	}
	if len(e.Restored) == 0 || !slices.Contains(e.Restored, string(feature)+"/"+request.Wanted.Hash(feature)) {
		return nil
	}
	return problem.New(problem.Held, "the change is held, as the management cluster was restored from a backup that is older than what this cluster runs; %s", plan.HowToApprove(id))
}

func (r *reconciler) unmetDependency(ctx context.Context, status editor) *problem.Problem {
	if len(status.spec().DependsOn) == 0 {
		return nil
	}
	if cycle := selection.Cycle(ctx, r.client, status.profile); cycle != nil {
		status.Dependencies = cycle.Message
		return cycle
	}
	for _, id := range selection.Prerequisites(status.owner.Profile, status.spec()) {
		if lack := r.lackOf(ctx, id, status.cluster); lack != "" {
			status.Dependencies = fmt.Sprintf("waiting for %s, which %s", object.ProfileTitle(id), lack)
			return problem.New(problem.InProgress, "%s", status.Dependencies)
		}
	}
	status.Dependencies = "all dependencies are deployed"
	return nil
}

// lackOf says why a prerequisite is not in place on this cluster, or nothing if it is.
func (r *reconciler) lackOf(ctx context.Context, id string, cluster *libv1.SveltosCluster) string {
	profile, err := selection.GetProfile(ctx, r.client, id)
	if err == nil && profile == nil {
		return "does not exist"
	}
	other := &configv1.ClusterSummary{}
	if err != nil || r.client.Get(ctx, selection.SummaryName(id, cluster), other, client.UnsafeDisableDeepCopy) != nil {
		return "has not reached this cluster"
	}
	switch ready := meta.FindStatusCondition(other.Status.Conditions, edictv1.ConditionReady); {
	case profile.DeletionTimestamp != nil || other.DeletionTimestamp != nil:
		return "is being deleted"
	case ready == nil || ready.ObservedGeneration != other.Generation || other.Spec.ProfileGeneration != profile.Generation && !selection.Paused(profile):
		return "is not Ready here (" + edictv1.ReasonProvisioning + ")"
	case ready.Reason == edictv1.ReasonUnconfirmed:
		// Its engine may come with the very profile that waits.
	case ready.Reason == edictv1.ReasonRolledBack, ready.Reason == edictv1.ReasonBreakGlass, ready.Reason == edictv1.ReasonAwaitingClean:
		// Those are in place, as a person wants them.
	// A deletion that waits for a person takes nothing from what is in place.
	case ready.Reason != edictv1.ReasonProvisioned && (ready.Reason != edictv1.ReasonWithdrawalHeld || other.Spec.Retention != nil):
		return "is not Ready here (" + ready.Reason + ")"
	}
	return ""
}

// givenUp holds a feature that has failed maxConsecutiveFailures times.
func (e editor) givenUp(id configv1.FeatureID) *problem.Problem {
	if e.ObservedGeneration != e.summary.Generation {
		e.resetFailures(id)
	}
	limit := e.spec().MaxConsecutiveFailures
	if limit == nil || *limit == 0 || !e.uses(id) || int64(e.feature(id).ConsecutiveFailures) < *limit {
		return nil
	}
	f := e.feature(id)
	if f.FailureReason == edictv1.ReasonGaveUp {
		return problem.New(problem.GaveUp, "%s", f.FailureMessage)
	}
	return problem.New(problem.GaveUp, "gave up after %d failures in a row, until the content changes or the ClusterSummary is annotated %s: %s",
		f.ConsecutiveFailures, configv1.RetriggerAnnotation, problem.Cut(f.FailureMessage, 1200))
}
