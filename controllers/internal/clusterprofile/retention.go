package clusterprofile

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

const (
	// A flipped classifier arrives as one label edit for each cluster. settling lets those that
	// come together be judged as one change, and budgetWindow adds up those that come slowly.
	settling     = 2 * time.Second
	budgetWindow = 10 * time.Minute
	// answerPatience is how long a ClusterSummary may take to say whether other profiles take all of its content over.
	answerPatience = 15 * time.Second
)

// account is a profile's spending of its withdrawal budget. The cached status may lag behind it.
type account struct {
	uid    types.UID
	passed []configv1.Withdrawal
	// pending identifies the withdrawals that have not passed, and since is when it last changed.
	pending string
	since   time.Time
	// before is how many clusters the profile had when they began.
	before int
	// original names those clusters. A restart forgets it, and taking a change back may then need approval.
	original map[string]bool
}

func (r *reconciler) accountOf(profile *configv1.ClusterProfile) *account {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := selection.ID(profile)
	if a := r.accounts[id]; a == nil || a.uid != profile.UID {
		r.accounts[id] = &account{uid: profile.UID, passed: slices.Clone(profile.Status.Withdrawals), before: profile.Status.ClustersBefore}
	}
	return r.accounts[id]
}

// leavers are the members from which the profile is to withdraw.
func leavers(profile *configv1.ClusterProfile, members []*member) []*member {
	if profile.Spec.SyncMode == configv1.SyncModeDryRun || selection.Abandoned(profile) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
		return m.targeted || m.summary == nil || m.gone() || selection.Abandoned(m.summary)
	})
}

// spend lets withdrawals pass or retains their members. It gives the time until it must be asked again, or zero.
func (a *account) spend(profile *configv1.ClusterProfile, members, leaving []*member, budget int, now time.Time) time.Duration {
	// Deleting a profile is no slip of a selector.
	if budget == selection.NoBudget || budget == selection.DefaultBudget && profile.DeletionTimestamp != nil || profile.Spec.StopMatchingBehavior == configv1.LeavePolicies {
		a.passed, a.before = nil, 0
		return 0
	}
	is := func(w configv1.Withdrawal, m *member) bool { return w.SummaryUID == string(m.summary.UID) }
	a.passed = slices.DeleteFunc(slices.Clone(a.passed), func(w configv1.Withdrawal) bool {
		return now.Sub(w.Time.Time) > budgetWindow && !slices.ContainsFunc(leaving, func(m *member) bool { return is(w, m) })
	})
	var (
		pending     []*member
		names, uids []string
	)
	for _, m := range leaving {
		begun := m.summary.DeletionTimestamp != nil && m.summary.Spec.Retention == nil && m.summary.Spec.ProfileGeneration == profile.Generation
		if !begun && !slices.ContainsFunc(a.passed, func(w configv1.Withdrawal) bool { return is(w, m) }) {
			pending, names, uids = append(pending, m), append(names, m.name.String()), append(uids, string(m.summary.UID))
		}
	}
	// With the generation, an approval that is left in Git fits no later change.
	id := object.Digest(append(uids, fmt.Sprint(profile.Generation))...)[:10]
	if id != a.pending {
		a.pending, a.since = id, now
	}
	retain := func(reason, message string) {
		for _, m := range pending {
			if m.retention = (&configv1.Retention{Reason: reason, Message: message}); reason == edictv1.ReasonWithdrawalHeld {
				m.retention.Approval = id
			}
		}
	}
	excess, patience := a.excess(members, pending, budget)
	approved := slices.Contains(selection.Approvals(profile), id) || !slices.ContainsFunc(pending, func(m *member) bool { return !slices.Contains(m.approvals, id) })
	switch left := patience - now.Sub(a.since); {
	case len(pending) == 0, approved:
	case left > 0:
		retain(edictv1.ReasonRemoving, "about to be withdrawn")
		return left
	case excess != "":
		retain(edictv1.ReasonWithdrawalHeld, fmt.Sprintf("the withdrawal from %s is held, as %s (%s); take the change back, or let it go ahead by edict approve, or with the annotation %s: %q",
			problem.Count(len(pending), "cluster"), excess, problem.Join(names, 10), edictv1.ApproveWithdrawalAnnotation, id))
		// What is held stays so, and does not slip through when the window has moved on.
		for i := range a.passed {
			if w := &a.passed[i]; now.Sub(w.Time.Time) > budgetWindow/2 {
				w.Time = metav1.NewTime(now).Rfc3339Copy()
			}
		}
		return budgetWindow / 4
	}
	// A move to as many other clusters, as in a set's failover, adds nothing to later withdrawals.
	moved := len(slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !m.targeted || m.cluster == nil || !m.cluster.Status.Ready })) >= a.before
	for _, m := range pending {
		a.passed = append(a.passed, configv1.Withdrawal{
			Cluster: m.name.String(), SummaryUID: string(m.summary.UID), Time: metav1.NewTime(now).Rfc3339Copy(),
			Approved: approved || budget == selection.DefaultBudget && (moved || m.deletesNothing()),
		})
	}
	a.before = 0
	return 0
}

// excess says how the pending withdrawals and the recent ones exceed the budget, if they do, and how long to wait before that is judged.
func (a *account) excess(members, pending []*member, budget int) (string, time.Duration) {
	spent, had := map[string]bool{}, map[string]bool{}
	for _, w := range a.passed {
		if !w.Approved {
			spent[w.Cluster], had[w.Cluster] = true, true
		}
	}
	for _, m := range pending {
		spent[m.name.String()] = true
	}
	if budget != selection.DefaultBudget {
		if len(spent) > budget {
			return fmt.Sprintf("the budget is %d in %.0f minutes", budget, budgetWindow.Minutes()), 0
		}
		return "", settling
	}
	for _, m := range members {
		if m.summary != nil {
			had[m.name.String()] = true
		}
		if m.targeted || slices.Contains(pending, m) && m.deletesNothing() {
			delete(spent, m.name.String())
		}
	}
	// The clusters that the same edit gains do not count: a mistyped selector may well match as many others.
	if a.before == 0 {
		a.before, a.original = len(had), had
	}
	// Leaving only the clusters that a mistake has gained is taking it back.
	if a.original != nil && !slices.ContainsFunc(pending, func(m *member) bool { return a.original[m.name.String()] }) {
		return "", settling
	}
	held := slices.ContainsFunc(pending, func(m *member) bool { return m.summary.Spec.Retention.Is(edictv1.ReasonWithdrawalHeld) })
	switch excess := fmt.Sprintf("it would delete the content of %d of the profile's %d clusters", len(spent), a.before); {
	case a.before < 2:
		return "", 0
	case !selection.ExceedsDefault(len(spent), a.before):
		return "", settling
	case held:
		return excess, 0
	case slices.ContainsFunc(pending, func(m *member) bool { return !m.hasAnswered() }):
		return excess, answerPatience
	default:
		return excess, settling
	}
}

// hasAnswered tells whether a member's summary has seen that it is to be withdrawn, and so has said whether it hands all over.
func (m *member) hasAnswered() bool {
	return m.summary.Spec.Retention != nil && m.summary.Status.ObservedGeneration == m.summary.Generation
}

func (m *member) deletesNothing() bool {
	inventory := m.summary.Status.Inventory
	return m.summary.Spec.Retention != nil && m.summary.Status.HandsOver || inventory != nil && selection.Empty(inventory)
}

// retainForDependents keeps a prerequisite on a cluster until what depends on it has gone.
func (r *reconciler) retainForDependents(ctx context.Context, profile *configv1.ClusterProfile, leaving []*member) error {
	if len(leaving) == 0 {
		return nil
	}
	// The members of a cycle would wait for each other.
	needs, err := selection.Needs(ctx, r.client, profile)
	if err != nil {
		return err
	}
	for _, m := range leaving {
		var neighbours configv1.ClusterSummaryList
		if err := r.client.List(ctx, &neighbours, client.UnsafeDisableDeepCopy, client.MatchingFields{selection.ByCluster: m.name.String()}); err != nil {
			return err
		}
		var dependents []string
		for i := range neighbours.Items {
			other := &neighbours.Items[i]
			id, spec := selection.ProfileOf(other), &other.Spec.ClusterProfileSpec
			previewOnly := spec.SyncMode == configv1.SyncModeDryRun && selection.Empty(other.Status.Inventory)
			// A tenant holds up no deletion but its own.
			if !previewOnly && needs[id] == "" && tenant.Of(other.Labels).Covers(tenant.Of(profile.Labels)) && slices.Contains(selection.Prerequisites(id, spec), selection.ID(profile)) {
				dependents = append(dependents, object.ProfileTitle(id))
			}
		}
		if slices.Sort(dependents); len(dependents) > 0 && m.retention == nil {
			m.retention = &configv1.Retention{Reason: edictv1.ReasonRemoving, Message: "the withdrawal waits for what depends on it: " + problem.Join(dependents, 5)}
		}
	}
	return nil
}
