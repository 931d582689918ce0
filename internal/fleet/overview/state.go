package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// State is a class of reasons that ask the same of a reader. Only Ready is green.
type State string

// The states.
const (
	Ready State = "Ready"
	// Idle is held by choice: DryRun, a pause, or a profile that matches no cluster.
	Idle        State = "Idle"
	Queued      State = "Queued"
	Progressing State = "Progressing"
	// Unconfirmed is in place, with no evidence that its policies are in force.
	Unconfirmed State = "Unconfirmed"
	// Stale is a status that is about an earlier generation.
	Stale State = "Stale"
	// Warning waits for a person: drift that stays, a withdrawal that is held, or a rollback.
	Warning     State = "Warning"
	Unreachable State = "Unreachable"
	Failed      State = "Failed"
)

// States lists them from best to worst.
func States() []State {
	return []State{Ready, Idle, Queued, Progressing, Unconfirmed, Stale, Warning, Unreachable, Failed}
}

// Compare puts the better state first.
func (s State) Compare(other State) int {
	return cmp.Compare(slices.Index(States(), s), slices.Index(States(), other))
}

// NeedsAttention tells whether a person has to do something.
func (s State) NeedsAttention() bool { return s.Compare(Warning) >= 0 }

// Verdict is a state and its cause.
type Verdict struct {
	State State `json:"state"`
	// Reason is that of the Ready condition, or else the state's name.
	Reason  string    `json:"reason"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Paused marks a failure that nothing retries, as a pause came after it.
	Paused bool `json:"paused,omitempty"`
}

// Green tells whether all is well.
func (v Verdict) Green() bool { return v.State == Ready }

// Word is the shortest account of the verdict.
func (v Verdict) Word() string {
	if v.Reason == edictv1.ReasonProvisioned {
		return string(Ready)
	} else if v.Paused {
		return v.Reason + " (paused)"
	}
	return v.Reason
}

// because takes a reason that it does not know, from a later hub, for a failure.
func because(reason, message string) Verdict {
	v := Verdict{State: Failed, Reason: reason, Message: message}
	switch reason {
	case edictv1.ReasonDryRun, edictv1.ReasonPaused, edictv1.ReasonNoClusters:
		v.State = Idle
	case edictv1.ReasonUnconfirmed:
		v.State = Unconfirmed
	case edictv1.ReasonQueued, edictv1.ReasonAwaitingClean, configv1.ReasonDelayed, configv1.ReasonWindowClosed:
		v.State = Queued
	case edictv1.ReasonProvisioning, edictv1.ReasonRemoving, configv1.ReasonVerifying:
		v.State = Progressing
	case edictv1.ReasonDrifted, edictv1.ReasonWithdrawalHeld, edictv1.ReasonRolledBack, edictv1.ReasonBreakGlass, configv1.ReasonAwaitingApproval:
		v.State = Warning
	case edictv1.ReasonUnreachable:
		v.State = Unreachable
	}
	return v
}

func stale(format string, args ...any) Verdict {
	return Verdict{State: Stale, Reason: string(Stale), Message: fmt.Sprintf(format, args...) + "; if this lasts, check that the hub is running"}
}

// readinessOf reads the Ready condition of an object, which is called what.
func readinessOf(what string, generation int64, conditions []metav1.Condition) Verdict {
	ready := meta.FindStatusCondition(conditions, edictv1.ConditionReady)
	switch {
	case ready == nil:
		return stale("the hub has not reported on %s yet", what)
	case ready.ObservedGeneration != generation:
		return stale("the hub has not seen generation %d of %s", generation, what)
	}
	v := because(ready.Reason, ready.Message)
	if v.Since = ready.LastTransitionTime.UTC(); ready.Status == metav1.ConditionTrue {
		v.State = Ready
	}
	return v
}

// Summary words counts, the worst first.
func Summary(counts []Count) string {
	var parts []string
	for _, count := range slices.Backward(counts) {
		parts = append(parts, fmt.Sprintf("%d %s", count.N, strings.ToLower(string(count.State))))
	}
	return strings.Join(parts, ", ")
}

// TallyPlacements counts placements by their state.
func TallyPlacements(placements []*Placement) []Count {
	return Tally(placements, func(p *Placement) State { return p.State })
}

// Count is how many things are in one state.
type Count struct {
	State State
	N     int
}

// Tally counts the states of items, the best first.
func Tally[T any](items []T, state func(T) State) (counts []Count) {
	numbers := map[State]int{}
	for _, item := range items {
		numbers[state(item)]++
	}
	for _, s := range States() {
		if numbers[s] > 0 {
			counts = append(counts, Count{s, numbers[s]})
		}
	}
	return counts
}
