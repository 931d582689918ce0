package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// noticeLag is how long an outage or a dead engine can last before the hub notes it, with the default intervals.
const noticeLag = 3 * time.Minute

// Moment is what one profile had in force on one cluster at one time.
type Moment struct {
	Profile  string `json:"profile"`
	Revision string `json:"revision"`
	Commit   string `json:"commit,omitempty"`
	// Since is when that Revision's deploy began.
	Since time.Time `json:"since"`
	State string    `json:"state"`
	// Collected says that the Revision's content is no longer stored. The lists here do not depend on it.
	Collected  bool     `json:"collected,omitempty"`
	Policies   []Policy `json:"policies"`
	Exceptions []Policy `json:"exceptions"`
	// Doubts are why the cluster may not have enforced just that.
	Doubts []string `json:"doubts"`
}

// Policy is a policy or an exception.
type Policy struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Action    string `json:"action"`
}

// Unmanaged is the action of an exception that no profile owns.
const Unmanaged = policyengine.Exempts + "Unmanaged"

// PolicyName is a policy's key in an entry.
func PolicyName(key object.Key) string {
	return key.GroupKind.String() + " " + object.ProfileID(key.Namespace, key.Name)
}

// InForce takes the timelines of one cluster. It fails for a time before all of them begin.
func InForce(timelines []*Timeline, at time.Time, stops []edictv1.HistoryEntry) ([]*Moment, error) {
	var begins time.Time
	moments := []*Moment{}
	for _, t := range timelines {
		if begins = problem.Earlier(begins, t.Begins); at.Before(t.Begins) && t.Trimmed {
			doubt := "its history begins at " + stamp(t.Begins) + ", and it was there before"
			moments = append(moments, &Moment{Profile: t.Profile, Policies: []Policy{}, Exceptions: []Policy{}, Doubts: []string{doubt}})
		} else if m := t.At(at, stops); m != nil {
			moments = append(moments, m)
		}
	}
	if at.Before(begins) {
		return nil, fmt.Errorf("the history of %s begins at %s; give a later time", timelines[0].Cluster, stamp(begins.Add(time.Second)))
	}
	return moments, nil
}

// At gives nil if the profile had nothing on the cluster then. stops are the times at which no hub ran.
func (t *Timeline) At(at time.Time, stops []edictv1.HistoryEntry) *Moment {
	var (
		m             = &Moment{Profile: t.Profile, Policies: []Policy{}, Exceptions: []Policy{}, Doubts: []string{}}
		policies      = map[string]string{}
		state, glass  edictv1.HistoryEntry
		doubt         = func(format string, args ...any) { m.Doubts = append(m.Doubts, fmt.Sprintf(format, args...)) }
		followedByOne bool
	)
	for _, entry := range slices.Concat(t.Entries, stops) {
		if entry.Time.After(at) {
			unnoticed := entry.State == edictv1.ReasonUnreachable || entry.State == edictv1.ReasonNotEnforced
			if !followedByOne && unnoticed && entry.Time.Sub(at) < noticeLag {
				doubt("it was found %s at %s, and may have been so already", entry.State, stamp(entry.Time.Time))
			}
			followedByOne = followedByOne || entry.Event == edictv1.HistoryState || entry.Event == edictv1.HistoryDeploy
			continue
		}
		switch covers := entry.Until != nil && !at.After(entry.Until.Time); {
		case entry.Event == edictv1.HistoryDeploy:
			m.Revision, m.Commit, m.Since, m.Collected = entry.Change, entry.Commit, entry.Time.UTC(), !t.Keeps(entry.Revision)
			state = edictv1.HistoryEntry{State: edictv1.ReasonProvisioning}
		case entry.Event == edictv1.HistoryState:
			state = entry
		case entry.Event == edictv1.HistoryPolicies:
			applyPolicies(policies, entry)
		case entry.Event == edictv1.HistoryBreakGlass:
			glass = entry
		case entry.Event == edictv1.HistoryDrift && covers:
			doubt("drift: %s had been changed outside Edict", problem.Join(entry.Objects, 5))
		case entry.Event == edictv1.HistoryHubStopped && covers:
			doubt("the hub did not run from %s to %s", stamp(entry.Time.Time), stamp(entry.Until.Time))
		}
	}
	if m.State = state.State; m.Revision == "" || m.State == edictv1.StateWithdrawn {
		return nil
	}
	if text := doubtOf(state); text != "" {
		doubt("%s", text)
	}
	if glass.Until != nil && at.Before(glass.Until.Time) {
		doubt("break-glass: edits by hand were not undone")
	}
	m.list(policies)
	return m
}

func doubtOf(state edictv1.HistoryEntry) string {
	switch state.State {
	case edictv1.ReasonProvisioning:
		return "the Revision was still being deployed"
	case edictv1.ReasonProvisioned, edictv1.ReasonQueued, edictv1.ReasonWithdrawalHeld, edictv1.ReasonBlocksTooMuch:
		if state.Unwatched {
			return "it had no drift detection, so an edit by hand may have gone unseen"
		}
		return ""
	}
	return state.State + ": " + state.Message
}

func (m *Moment) list(policies map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(policies)) {
		kind, id, _ := strings.Cut(key, " ")
		parsed, name := schema.ParseGroupKind(kind), object.ProfileName(id)
		p := Policy{parsed.Group, parsed.Kind, name.Namespace, name.Name, policies[key]}
		if _, role := policyengine.Of(parsed); role == policyengine.Exception {
			m.Exceptions = append(m.Exceptions, p)
		} else {
			m.Policies = append(m.Policies, p)
		}
	}
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
