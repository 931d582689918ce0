// Package readiness turns problems into the conditions and reasons that every kind shows.
package readiness

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

// Conditions edits a list of conditions for one generation.
type Conditions struct {
	List       *[]metav1.Condition
	Generation int64
}

// Set sets one condition.
func (c Conditions) Set(kind string, value bool, reason, message string) {
	status := metav1.ConditionFalse
	if value {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(c.List, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: problem.Cut(message, 8000), ObservedGeneration: c.Generation,
	})
}

// Remove drops one condition.
func (c Conditions) Remove(kind string) { meta.RemoveStatusCondition(c.List, kind) }

// SetReady sets Ready, and the Reconciling and Stalled conditions that kstatus reads.
func (c Conditions) SetReady(ready bool, reason, message string) {
	c.Set(edictv1.ConditionReady, ready, reason, message)
	mirror := func(kind string, applies bool) {
		if applies && !ready {
			c.Set(kind, true, reason, message)
		} else {
			c.Remove(kind)
		}
	}
	stalled := reason == edictv1.ReasonInvalidInput || reason == edictv1.ReasonUnsupported || reason == edictv1.ReasonConflict ||
		reason == edictv1.ReasonGaveUp || reason == edictv1.ReasonWithdrawalHeld || reason == edictv1.ReasonRolledBack || reason == edictv1.ReasonIncomplete
	atRest := reason == edictv1.ReasonPaused || reason == edictv1.ReasonDryRun || reason == edictv1.ReasonNoClusters || reason == edictv1.ReasonAwaitingClean
	mirror(edictv1.ConditionStalled, stalled)
	mirror(edictv1.ConditionReconciling, !stalled && !atRest)
}

// IsFailure tells whether a reason means that something went wrong in a cluster that answers.
func IsFailure(reason string) bool {
	return slices.Contains([]string{
		edictv1.ReasonFailed, edictv1.ReasonNotEnforced, edictv1.ReasonBlocksTooMuch, edictv1.ReasonGaveUp,
		edictv1.ReasonInvalidInput, edictv1.ReasonConflict, edictv1.ReasonUnsupported,
	}, reason)
}

// Reason is the condition reason of a kind of problem.
func Reason(kind problem.Kind) string {
	switch kind {
	case problem.None:
		return edictv1.ReasonProvisioned
	case problem.Held:
		return edictv1.ReasonWithdrawalHeld
	case problem.Queued:
		return edictv1.ReasonQueued
	case problem.NotEnforced:
		return edictv1.ReasonNotEnforced
	case problem.BlocksTooMuch:
		return edictv1.ReasonBlocksTooMuch
	case problem.Unconfirmed:
		return edictv1.ReasonUnconfirmed
	case problem.GaveUp:
		return edictv1.ReasonGaveUp
	case problem.Drifted:
		return edictv1.ReasonDrifted
	case problem.Unreachable:
		return edictv1.ReasonUnreachable
	case problem.Failed:
		return edictv1.ReasonFailed
	case problem.Conflict:
		return edictv1.ReasonConflict
	case problem.Invalid:
		return edictv1.ReasonInvalidInput
	case problem.Unsupported:
		return edictv1.ReasonUnsupported
	}
	return edictv1.ReasonProvisioning
}

// Kind is the reverse of Reason. Any reason that it does not know is a wait.
func Kind(reason string) problem.Kind {
	for kind := problem.None; kind <= problem.Unsupported; kind++ {
		if Reason(kind) == reason {
			return kind
		}
	}
	return problem.InProgress
}
