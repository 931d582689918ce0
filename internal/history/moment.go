package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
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

// Key names the object.
func (p Policy) Key() object.Key {
	return object.Key{GroupKind: schema.GroupKind{Group: p.Group, Kind: p.Kind}, Namespace: p.Namespace, Name: p.Name}
}

// Unmanaged is the action of an exception that no profile owns.
const Unmanaged = policyengine.Exempts + "Unmanaged"

// ClusterMoment is what all profiles had in force on one cluster.
type ClusterMoment struct {
	Cluster string `json:"cluster"`
	// Certain is false if any profile has a doubt.
	Certain  bool      `json:"certain"`
	Profiles []*Moment `json:"profiles"`
}

// InForce takes the timelines of one cluster. It fails for a time before all of them begin.
func InForce(timelines []*Timeline, at time.Time, stops []edictv1.HistoryEntry) (ClusterMoment, error) {
	var begins time.Time
	c := ClusterMoment{Cluster: timelines[0].Cluster.String(), Profiles: []*Moment{}}
	for _, t := range timelines {
		if begins = problem.Earlier(begins, t.Begins); at.Before(t.Begins) && t.Trimmed {
			doubt := "its history begins at " + stamp(t.Begins) + ", and it was there before"
			c.Profiles = append(c.Profiles, &Moment{Profile: t.Profile, Policies: []Policy{}, Exceptions: []Policy{}, Doubts: []string{doubt}})
		} else if m := t.At(at, stops); m != nil {
			c.Profiles = append(c.Profiles, m)
		}
	}
	if at.Before(begins) {
		return ClusterMoment{Cluster: c.Cluster}, fmt.Errorf("the history of %s begins at %s; give a later time", c.Cluster, stamp(begins.Add(time.Second)))
	}
	c.Certain = !slices.ContainsFunc(c.Profiles, func(m *Moment) bool { return len(m.Doubts) > 0 })
	return c, nil
}

// StillStopped adds to the stops of the hub one that has not ended, and so is in no History yet. since is zero for none.
func StillStopped(stops []edictv1.HistoryEntry, since time.Time) []edictv1.HistoryEntry {
	if since.IsZero() {
		return stops
	}
	return append(slices.Clip(stops), edictv1.HistoryEntry{Event: edictv1.HistoryHubStopped, Time: metav1.NewMicroTime(since), Until: new(metav1.NowMicro())})
}

// ErrFuture is for a time of which nothing can be known yet.
var ErrFuture = errors.New("is in the future")

// ParseTime takes no time without a zone, as the answer would then depend on who asks.
func ParseTime(text string, now time.Time) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	ago, noSpan := selection.Span(text)
	switch {
	case text == "now":
		return now, nil
	case err == nil && at.After(now):
		return at, fmt.Errorf("%s %w", text, ErrFuture)
	case err == nil:
		return at, nil
	case noSpan == nil:
		return now.Add(-ago), nil
	}
	return at, fmt.Errorf("%q is no time; write one with its zone, such as 2030-01-28T14:00:00Z, a span ago such as 3d, or now", text)
}

// Latest is what the profile has on the cluster by its last entry, or nil.
func (t *Timeline) Latest() *Moment {
	if len(t.Entries) == 0 {
		return nil
	}
	return t.At(t.Entries[len(t.Entries)-1].Time.Time, nil)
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
