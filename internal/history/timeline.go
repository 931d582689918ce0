package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
)

// Timeline is all that is known of one subject.
type Timeline struct {
	Subject
	// Entries has the oldest first. Those before Begins are only what still held then.
	Entries []edictv1.HistoryEntry
	Begins  time.Time
	// Trimmed says that there was an earlier history, which has been deleted.
	Trimmed bool
	// Summary is nil once the profile has left the cluster.
	Summary *configv1.ClusterSummary
	kept    []string
}

// Filter picks subjects. Each field that is empty picks all.
type Filter struct{ Namespace, Profile, Cluster string }

// Read joins Histories with the journals that have yet to reach them, in order of cluster and profile.
func Read(ctx context.Context, reader client.Reader, f Filter) ([]*Timeline, error) {
	var (
		summaries configv1.ClusterSummaryList
		histories edictv1.HistoryList
	)
	set := client.MatchingLabels{}
	if f.Profile != "" {
		maps.Copy(set, selection.ProfileLabel(f.Profile))
	}
	if f.Cluster != "" {
		set[configv1.ClusterNameLabel] = selection.Shorten(f.Cluster, validation.LabelValueMaxLength)
	}
	// In this order, an entry that moves meanwhile is in both lists and not in neither.
	if err := cmp.Or(reader.List(ctx, &summaries, set, client.InNamespace(f.Namespace)), reader.List(ctx, &histories, set, client.InNamespace(f.Namespace))); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(Join(histories.Items, summaries.Items), func(t *Timeline) bool {
		return t.Profile == "" || f.Profile != "" && t.Profile != f.Profile
	}), nil
}

// ReadHubs gives the times at which no hub ran for a namespace.
func ReadHubs(ctx context.Context, reader client.Reader, namespace string) (stops []edictv1.HistoryEntry, _ error) {
	var histories edictv1.HistoryList
	err := reader.List(ctx, &histories, client.InNamespace(namespace), client.MatchingLabels{subjectLabel: Subject{}.id()})
	for _, part := range histories.Items {
		stops = merge(stops, part.Entries)
	}
	return stops, err
}

// Join also gives a timeline without a profile for the hubs of each namespace. It sorts histories.
func Join(histories []edictv1.History, summaries []configv1.ClusterSummary) []*Timeline {
	all := map[Subject]*Timeline{}
	slices.SortFunc(histories, func(a, b edictv1.History) int { return cmp.Compare(a.Name, b.Name) })
	for _, part := range histories {
		s := Subject{part.Profile, types.NamespacedName{Namespace: part.Namespace, Name: part.Cluster}}
		if all[s] == nil {
			all[s] = &Timeline{Subject: s, Entries: part.Carried, Trimmed: part.Continues}
			if n := len(part.Carried); n > 0 {
				all[s].Begins = part.Carried[n-1].Time.Time
			}
		}
		all[s].Entries, all[s].kept = merge(all[s].Entries, part.Entries), strings.Fields(part.Annotations[keptAnnotation])
	}
	for i := range summaries {
		s := SubjectOf(&summaries[i])
		t := cmp.Or(all[s], &Timeline{Subject: s})
		all[s], t.Summary, t.Entries = t, &summaries[i], merge(t.Entries, summaries[i].Status.Journal.Entries)
	}
	for _, t := range all {
		if t.Begins.IsZero() && len(t.Entries) > 0 {
			t.Begins = t.Entries[0].Time.Time
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *Timeline) int {
		return cmp.Or(cmp.Compare(a.Cluster.String(), b.Cluster.String()), cmp.Compare(a.Profile, b.Profile))
	})
}

// SubjectOf gives that of a ClusterSummary.
func SubjectOf(summary *configv1.ClusterSummary) Subject {
	return Subject{selection.ProfileOf(summary), selection.ClusterOf(summary)}
}

// Roots are the Revisions that a ClusterSummary's status keeps in the store.
func Roots(status *configv1.ClusterSummaryStatus) []string {
	j := &status.Journal
	roots := keep([]string{j.Wanted.Revision, j.Deployed.Revision, j.Good.Revision}, j.Entries)
	if status.Inventory != nil {
		roots = append(roots, status.Inventory.Revisions...)
	}
	return append(roots, j.Wanted.Revision, j.Good.Revision)
}

// Keeps tells whether a Revision's body is kept for this subject.
func (t *Timeline) Keeps(revision string) bool {
	return t.Summary != nil && (slices.Contains(t.kept, revision) || slices.Contains(Roots(&t.Summary.Status), revision))
}

// Stay is the time of one Revision on one cluster.
type Stay struct {
	Cluster string `json:"cluster"`
	edictv1.Version
	// Began is when its deploy did, and Ready when it was first found in force.
	Began time.Time `json:"began"`
	Ready time.Time `json:"ready,omitzero"`
	// Ended is when the next began, or the profile left.
	Ended time.Time `json:"ended,omitzero"`
	// State is the last that it had, or Provisioning.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	// Pinned says why an Intervention chose it, and Undone is set if a rollback ended it.
	Pinned  string   `json:"pinned,omitempty"`
	Undone  bool     `json:"undone,omitempty"`
	Objects []string `json:"objects,omitempty"`
	Omitted int      `json:"omitted,omitempty"`
	// Collected says that its content is no longer stored.
	Collected bool `json:"collected,omitempty"`
}

// Stays has the oldest first.
func (t *Timeline) Stays() (stays []*Stay) {
	last := &Stay{}
	for _, entry := range t.Entries {
		switch at := entry.Time.UTC(); {
		case entry.Event == edictv1.HistoryDeploy && entry.Revision == last.Revision && entry.Pinned == (last.Pinned != "") && last.Ended.IsZero():
			// A hub that has lost its status notes the same content again.
		case entry.Event == edictv1.HistoryDeploy:
			last.Ended, last.Undone = cmp.Or(last.Ended, at), entry.Pinned && entry.Change != last.Change
			last = &Stay{
				Cluster: t.Cluster.String(), Version: entry.Version, Began: at, State: edictv1.ReasonProvisioning, Pinned: entry.Message,
				Objects: entry.Objects, Omitted: entry.Omitted, Collected: !t.Keeps(entry.Revision),
			}
			stays = append(stays, last)
		case entry.Event != edictv1.HistoryState:
		case entry.State == edictv1.StateWithdrawn, entry.State == edictv1.StateLeft:
			last.Ended, last.State, last.Message = at, entry.State, entry.Message
		case entry.State == edictv1.ReasonProvisioned:
			last.Ready, last.State, last.Message = cmp.Or(last.Ready, at), entry.State, ""
		default:
			last.State, last.Message = entry.State, entry.Message
		}
	}
	return stays
}

// End words how the Revision's time on the cluster ended, or stands.
func (s *Stay) End() string {
	state := s.State
	if state == edictv1.ReasonProvisioned {
		state = "Ready"
	}
	switch {
	case s.State == edictv1.StateWithdrawn, s.State == edictv1.StateLeft:
		return state
	case s.Undone:
		return state + ", then rolled back"
	case !s.Ended.IsZero():
		return state + ", then replaced"
	case s.Pinned != "":
		return state + ", in force as " + s.Pinned
	}
	return state + ", in force"
}

// Changed names the first objects that the deploy changed.
func (s *Stay) Changed(most int) string {
	shown := s.Objects[:min(len(s.Objects), most)]
	if rest := len(s.Objects) + s.Omitted - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}
