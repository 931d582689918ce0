package overview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

// EventKind is what an Event tells of.
type EventKind string

// The kinds, beside the actions of Interventions.
const (
	DeployEvent  EventKind = "Deploy"
	FailureEvent EventKind = "Failure"
	DriftEvent   EventKind = "Drift"
	DenialEvent  EventKind = "Denial"
	OutageEvent  EventKind = "Outage"
)

// EventKinds lists them all.
func EventKinds() []EventKind {
	return []EventKind{
		DeployEvent, FailureEvent, DriftEvent, DenialEvent, EventKind(edictv1.InterventionRollback), EventKind(edictv1.InterventionBreakGlass),
		EventKind(edictv1.InterventionResume), EventKind(edictv1.InterventionApprove), OutageEvent,
	}
}

// Event is one thing that happened, on all the clusters where it did.
type Event struct {
	Time          time.Time
	Kind          EventKind
	State         State
	Title, Detail string
	// Profile and Revision are empty where there is none.
	Profile, Revision string
	// Clusters are IDs.
	Clusters []string
}

func (f *Fleet) joinHistories() []*history.Timeline {
	summaries := make([]configv1.ClusterSummary, len(f.summaries))
	for i, summary := range f.summaries {
		summaries[i] = *summary
	}
	return slices.DeleteFunc(history.Join(slices.Clone(f.histories), summaries), func(t *history.Timeline) bool {
		return len(t.Entries) == 0 || t.Profile != "" && (!f.scope.hasProfile(t.Profile) || !f.covers(t.Cluster.String()))
	})
}

// Timelines are those of a profile, on the clusters in view and on those that it has left.
func (f *Fleet) Timelines(profile string) []*history.Timeline {
	return slices.DeleteFunc(slices.Clone(f.timelines()), func(t *history.Timeline) bool { return t.Profile != profile || profile == "" })
}

// Events has the latest first.
func (f *Fleet) Events() []*Event {
	events := historyEvents(f.timelines())
	recorded := map[string]time.Time{}
	for _, d := range f.Drifts() {
		recorded[d.ClusterID] = d.Spec.DetectedAt.Time
		events = append(events, &Event{
			Time: d.Spec.DetectedAt.Time, Kind: DriftEvent, State: d.Verdict().State, Title: d.Object(), Profile: d.Spec.Profile, Clusters: []string{d.ClusterID},
			Detail: fmt.Sprintf("%s by %s. %s.", d.Spec.Type, d.Spec.Manager, d.Verdict().Reason),
		})
	}
	// The history outlasts the records, and says less.
	for _, t := range f.timelines() {
		for _, e := range t.Entries {
			if oldest, has := recorded[t.Cluster.String()]; e.Event == edictv1.HistoryDrift && e.Until != nil && (!has || e.Until.Time.Before(oldest)) {
				events = append(events, &Event{Time: e.Time.Time, Kind: DriftEvent, State: Idle, Title: problem.Join(e.Objects, 3), Profile: t.Profile, Clusters: []string{t.Cluster.String()}})
			}
		}
	}
	for _, d := range f.Denials(nil).Denials {
		events = append(events, &Event{
			Time: d.Last.Time, Kind: DenialEvent, State: Warning, Detail: d.Message, Profile: d.Profile, Revision: d.Change, Clusters: []string{d.Cluster},
			Title: fmt.Sprintf("%s refused %s, %s", d.Policy, d.Workload, terminal.Count(d.Count, "time")),
		})
	}
	slices.SortStableFunc(events, func(a, b *Event) int { return b.Time.Compare(a.Time) })
	return events
}

// historyEvents makes one of what happened alike on several clusters: for the first time there, for the second, and so on.
func historyEvents(timelines []*history.Timeline) (events []*Event) {
	type identity struct {
		profile, revision, title string
		kind                     EventKind
		decided                  int64
		nth                      int
	}
	known := map[identity]*Event{}
	for _, t := range timelines {
		seen, revision := map[identity]int{}, ""
		for _, entry := range t.Entries {
			if entry.Event == edictv1.HistoryDeploy {
				revision = entry.Change
			}
			e := eventOf(entry, revision)
			if e == nil {
				continue
			}
			id := identity{profile: t.Profile, revision: e.Revision, title: e.Title, kind: e.Kind}
			if entry.Event == edictv1.HistoryIntervention || entry.Event == edictv1.HistoryHubStopped {
				id.decided = entry.Time.Unix()
			}
			seen[id]++
			if id.nth = seen[id]; known[id] == nil {
				e.Profile, known[id], events = t.Profile, e, append(events, e)
			}
			if e = known[id]; t.Profile != "" {
				e.Time, e.Clusters = problem.Earlier(e.Time, entry.Time.Time), append(e.Clusters, t.Cluster.String())
			}
		}
	}
	return events
}

func eventOf(entry edictv1.HistoryEntry, revision string) *Event {
	e := &Event{Time: entry.Time.Time, State: Warning, Detail: entry.Message}
	switch state := because(entry.State, "").State; {
	case entry.Event == edictv1.HistoryDeploy:
		e.Kind, e.State, e.Revision, e.Title = DeployEvent, Progressing, revision, cmp.Or(entry.Message, "Revision "+revision)
		e.Detail = (&history.Stay{Objects: entry.Objects, Omitted: entry.Omitted}).Changed(5)
	case entry.Event == edictv1.HistoryIntervention:
		e.Kind, e.Title, e.Detail = EventKind(entry.State), entry.Message, ""
	case entry.Event == edictv1.HistoryBreakGlass && entry.Until != nil:
		e.Kind, e.Title = EventKind(edictv1.InterventionBreakGlass), "Repairs are suspended until "+entry.Until.UTC().Format(time.RFC3339)
	case entry.Event == edictv1.HistoryHubStopped && entry.Until != nil:
		e.Kind, e.State, e.Title = OutageEvent, Stale, "No hub ran until "+entry.Until.UTC().Format(time.RFC3339)
	case entry.Event != edictv1.HistoryState, entry.State == edictv1.ReasonProvisioned:
		return nil
	case entry.State == edictv1.StateWithdrawn, entry.State == edictv1.StateLeft:
		e.Kind, e.State, e.Title = DeployEvent, Idle, entry.State
	case state == Failed, state == Unreachable:
		e.Kind, e.State, e.Revision, e.Title = FailureEvent, state, revision, entry.State
	default:
		return nil
	}
	return e
}

// Past is one cluster at an earlier time.
type Past struct {
	history.ClusterMoment
	// Unknown says why there is no answer.
	Unknown string
}

// At gives what was in force, with the clusters that are in doubt first. It includes those that have since been removed.
func (f *Fleet) At(at time.Time) (all []Past) {
	byCluster, stops := map[string][]*history.Timeline{}, map[string][]edictv1.HistoryEntry{}
	for _, cluster := range f.Clusters {
		byCluster[cluster.ID] = nil
	}
	for _, t := range f.timelines() {
		if t.Profile == "" {
			stops[t.Cluster.Namespace] = t.Entries
		} else {
			byCluster[t.Cluster.String()] = append(byCluster[t.Cluster.String()], t)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(byCluster), Natural) {
		past, namespace := Past{history.ClusterMoment{Cluster: id}, "it has no history"}, object.ProfileName(id).Namespace
		if gap := f.gapIn(HistoryKind, namespace); gap != "" {
			past.Unknown = gap
		} else if timelines := byCluster[id]; len(timelines) > 0 {
			moment, err := history.InForce(timelines, at, history.StillStopped(stops[namespace], cmp.Or(f.Outage, &Outage{}).Since))
			if past = (Past{ClusterMoment: moment}); err != nil {
				past.Unknown = err.Error()
			}
		}
		all = append(all, past)
	}
	slices.SortStableFunc(all, func(a, b Past) int { return one(a.Certain) - one(b.Certain) })
	return all
}
