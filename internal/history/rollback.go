package history

import (
	"fmt"
	"slices"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Move is what a rollback does on one cluster.
type Move struct {
	*Timeline
	// Now is what the cluster has. To is nil if it is left alone, and Why then says why.
	Now, To *Stay
	Why     string
}

// Rollback chooses the Revision of each cluster. Without a change to go to, it undoes the newest that any of them has.
func Rollback(timelines []*Timeline, to *Change) (moves []Move) {
	var newest *Stay
	for _, t := range timelines {
		// A cluster's first Revision replaced nothing, and may only be new because the cluster is.
		if stays := t.Stays(); position(stays) > 0 && t.Summary != nil && (newest == nil || stays[position(stays)].Began.After(newest.Began)) {
			newest = stays[position(stays)]
		}
	}
	for _, t := range timelines {
		if t.Summary == nil {
			continue
		}
		move, stays := Move{Timeline: t, Why: "nothing has been deployed there"}, t.Stays()
		if len(stays) > 0 {
			move.Now = stays[len(stays)-1]
			move.To, move.Why = choose(t, stays, to, newest)
		}
		if move.To != nil && move.To.Collected {
			move.To, move.Why = nil, fmt.Sprintf("the content of Revision %s has been collected; the last %d are kept", move.To.Change, KeptBodies)
		}
		moves = append(moves, move)
	}
	return moves
}

func choose(t *Timeline, stays []*Stay, to *Change, newest *Stay) (_ *Stay, why string) {
	const noneEarlier = "it has had no earlier Revision that worked"
	at := position(stays)
	switch {
	case to != nil:
		return to.On(t), "it had nothing of the profile then"
	case newest == nil:
		return nil, noneEarlier
	case stays[at].Change == newest.Change:
		undone := map[string]bool{stays[at].Revision: true}
		for _, stay := range slices.Backward(stays[:at]) {
			if undone[stay.Revision] = undone[stay.Revision] || stay.Undone; !undone[stay.Revision] && stay.worked() {
				return stay, ""
			}
		}
		return nil, noneEarlier
	case t.Summary.Status.Journal.Wanted.Change == newest.Change:
		// The change has yet to reach it, and now will not.
		return stays[at], ""
	}
	return nil, "Revision " + newest.Change + " has changed nothing there"
}

// position finds the last stay in which Git gave what the cluster has now, so that a second rollback goes further back.
func position(stays []*Stay) int {
	for i, stay := range slices.Backward(stays) {
		if stay.Pinned == "" && stay.Change == stays[len(stays)-1].Change {
			return i
		}
	}
	return len(stays) - 1
}

// worked also holds for what was in place where no engine runs.
func (s *Stay) worked() bool {
	return s.Pinned == "" && s.State != edictv1.ReasonBlocksTooMuch &&
		(!s.Ready.IsZero() || s.State == edictv1.ReasonUnconfirmed || s.State == edictv1.ReasonWithdrawalHeld)
}
