package clustersummary

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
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

// permit is what the fleet lets a pass change.
type permit struct {
	// All holds every feature, and Restored some.
	All      *problem.Problem `json:",omitempty"`
	Restored gates            `json:",omitempty"`
	// Unmet is a prerequisite that is not in place. Returns says that the content has been Ready here before.
	Unmet   *problem.Problem `json:",omitempty"`
	Returns bool             `json:",omitempty"`
}

// permit asks the promotion, the rollout and the prerequisites. conn is nil for a cluster in pull mode.
func (r *reconciler) permit(ctx context.Context, s *situation, m *memory, turn *pace, a assignment, conn *kube.Connection) (p permit, err error) {
	status := m.edit(s)
	switch status.Dependencies = ""; {
	case s.withdrawing():
		return p, nil
	case s.pin() != nil:
		turn.standPinned(status)
		return p, nil
	case !s.targeted:
		return permit{All: problem.New(problem.Queued, "nothing new is deployed to a cluster that no longer matches")}, nil
	}
	if p.All = awaitPromotion(status, turn, a); p.All != nil {
		return p, nil
	}
	if p.All, err = r.awaitTurn(ctx, status, m, turn, a, conn); p.All != nil || err != nil {
		return p, err
	}
	m.settleDoubts(a.wanted)
	p.Restored = gates{}
	for _, feature := range configv1.Features() {
		if held := status.restoredGate(feature, a.wanted); held != nil {
			p.Restored[feature] = held
		}
	}
	// The content that it leaves may be the very reason why the prerequisite is not Ready.
	p.Unmet = r.unmetDependency(ctx, status)
	p.Returns = p.Unmet != nil && slices.Contains(status.WasReady, a.wanted.RolloutDigest())
	return p, nil
}

// gates adds the cluster's own checks. The problem that it gives concerns no one feature.
func (p permit) gates(ctx context.Context, status editor, checks checks, request deploy.Request) (gates, *problem.Problem) {
	switch {
	case p.All != nil:
		return gateAll(p.All), nil
	case status.withdrawing():
		return gateAll(checks.beforeWithdrawal(ctx, &request.Inventory)), nil
	case status.pin() != nil:
		return nil, nil
	}
	all := gates{}
	for _, feature := range configv1.Features() {
		switch {
		case p.Restored[feature] != nil:
			all[feature] = p.Restored[feature]
		case !status.changes(feature, request.Wanted):
			all[feature] = status.givenUp(feature)
		case p.Unmet != nil && !p.Returns:
			all[feature] = p.Unmet
		default:
			status.resetFailures(feature)
			all[feature] = checks.gate("preDeployChecks", status.spec().PreDeployChecks, request.Wanted.Hash(feature)).Pass(ctx, feature)
		}
	}
	// A profile with no content of its own stands for its prerequisites.
	if p.Unmet != nil && p.Unmet.Kind != problem.Invalid && !status.empty() {
		return all, nil
	}
	return all, p.Unmet
}

// readyContents is how many contents a summary remembers as Ready. The last one alone will not do, as harm may show only afterwards.
const readyContents = 5

// noteReady remembers content that is Ready.
func (e editor) noteReady(content string) {
	earlier := slices.DeleteFunc(slices.Clone(e.WasReady), func(old string) bool { return old == content })
	e.WasReady = append([]string{content}, earlier[:min(len(earlier), readyContents-1)]...)
}

// noteHash is for a feature whose content has been let through. A new commit has then decided.
func (e editor) noteHash(f *configv1.FeatureSummary, hash []byte) {
	if !bytes.Equal(f.Hash, hash) {
		e.Restored = slices.DeleteFunc(e.Restored, func(old string) bool { return strings.HasPrefix(old, string(f.FeatureID)+"/") })
	}
	f.Hash = hash
}

// restoredGate keeps a feature from going back to the content of a backup. Any other content is a new commit, which decides.
func (e editor) restoredGate(feature configv1.FeatureID, wanted *revision.Revision) *problem.Problem {
	id := object.Digest(append([]string{e.generation()}, e.Restored...)...)[:10]
	if slices.Contains(e.approvals(), id) {
		e.Restored = nil
	}
	if len(e.Restored) == 0 || !slices.Contains(e.Restored, string(feature)+"/"+wanted.Hash(feature)) {
		return nil
	}
	return plan.HeldForApproval(problem.Held, "the change", "the management cluster was restored from a backup that is older than what this cluster runs", id)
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
