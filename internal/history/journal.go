// Package history records what was in force, and answers questions about it. The hub notes each entry in a
// ClusterSummary's journal, as part of a status that it writes anyway, and moves it to a History later.
package history

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// maxObjects bounds the names in one entry.
const maxObjects = 20

// Journal edits that of one ClusterSummary.
type Journal struct{ *edictv1.Journal }

func (j Journal) add(at time.Time, entry edictv1.HistoryEntry) {
	entry.Time, entry.Message = metav1.NewMicroTime(at.Truncate(time.Microsecond)), problem.Line(entry.Message, 1200)
	if len(entry.Objects) > maxObjects {
		entry.Objects, entry.Omitted = entry.Objects[:maxObjects], len(entry.Objects)-maxObjects
	}
	j.Entries = append(slices.Clip(j.Entries), entry)
}

// Inputs are what a render was made from.
type Inputs struct {
	// Generation stands for the profile. Shared and All are as in the Revision.
	Generation, Shared, All string
	Sources                 []configv1.SourceRevision
}

// Digest changes with any edit of the profile or its sources.
func (in Inputs) Digest() string { return object.Digest(in.Generation, in.All)[:10] }

// Want notes what Git gives. Its change is named after the inputs that all clusters share, so one edit has one name
// everywhere. Where only a cluster's own inputs have changed, such as a label, the name gains a part of the Revision's.
func (j Journal) Want(name string, in Inputs) {
	if j.Inputs = in.Digest(); name == j.Wanted.Revision {
		return
	}
	next := edictv1.Version{Change: object.Digest(in.Generation, in.Shared)[:7], Revision: name}
	if strings.HasPrefix(j.Wanted.Change, next.Change) {
		next.Change += "-" + object.Digest(name)[:4]
	}
	var commits []string
	for _, source := range in.Sources {
		commits = append(commits, source.Revision)
	}
	next.Commit = problem.Cut(strings.Join(commits, ","), 500)
	j.Wanted = next
}

// Deploy notes that a Revision has begun to be written. why is set if an Intervention chose it.
func (j Journal) Deploy(at time.Time, version edictv1.Version, objects []string, why string) {
	j.Deployed, j.DeployedAt, j.Pinned, j.State = version, new(metav1.NewMicroTime(at)), why != "", ""
	j.add(at, edictv1.HistoryEntry{Event: edictv1.HistoryDeploy, Version: version, Objects: objects, Pinned: why != "", Message: why})
}

// Reach notes a state, if it is new.
func (j Journal) Reach(at time.Time, state, message string, watched bool) {
	if key := state + "/" + strconv.FormatBool(watched); key != j.State {
		j.State = key
		j.add(at, edictv1.HistoryEntry{Event: edictv1.HistoryState, State: state, Message: problem.Cut(message, 300), Unwatched: !watched})
	}
}

// Hold notes the policies that a cluster has. before are those of the last call, or nil after a restart.
func (j Journal) Hold(at time.Time, before, now map[string]string) {
	digestOf := func(policies map[string]string) string {
		if len(policies) == 0 {
			return ""
		}
		return object.Digest(object.JSON(policies))[:10]
	}
	digest := digestOf(now)
	if digest == j.Policies {
		return
	}
	entry := edictv1.HistoryEntry{Event: edictv1.HistoryPolicies, Policies: maps.Clone(now), Whole: len(before) == 0 || len(now) == 0 || digestOf(before) != j.Policies}
	for name, action := range before {
		if !entry.Whole && now[name] == action {
			delete(entry.Policies, name)
		} else if !entry.Whole {
			entry.Policies[name] = now[name]
		}
	}
	j.Policies = digest
	j.add(at, entry)
}

// Suspend notes the end of a break-glass, which is zero for none.
func (j Journal) Suspend(at, until time.Time) {
	entry, key := edictv1.HistoryEntry{Event: edictv1.HistoryBreakGlass}, ""
	if !until.IsZero() {
		entry.Until, key = new(metav1.NewMicroTime(until)), until.UTC().Format(time.RFC3339)
	}
	if key != j.BreakGlass {
		j.BreakGlass = key
		j.add(at, entry)
	}
}

// driftGap is how close two drifts must be to share an entry.
const driftGap = time.Minute

// Drift notes that an object was not as deployed until now. A burst makes one entry.
func (j Journal) Drift(now time.Time, d edictv1.Drift) {
	from, name := d.DetectedAt.Time, d.Object.Kind+" "+object.ProfileID(d.Object.Namespace, d.Object.Name)
	// The edit is dated by its field manager, if it has one. That is earlier where no hub was there to see it.
	if d.ChangedAt != nil && d.ChangedAt.Time.Before(from) {
		from = d.ChangedAt.Time
	}
	until, n := new(metav1.NewMicroTime(now)), len(j.Entries)
	if n == 0 || j.Entries[n-1].Event != edictv1.HistoryDrift || from.Before(j.Entries[n-1].Time.Time) || from.Sub(j.Entries[n-1].Until.Time) > driftGap {
		j.add(from, edictv1.HistoryEntry{Event: edictv1.HistoryDrift, Until: until, Objects: []string{name}})
		return
	}
	j.Entries = slices.Clone(j.Entries)
	last := &j.Entries[n-1]
	switch last.Until = until; {
	case slices.Contains(last.Objects, name):
	case len(last.Objects) < maxObjects:
		last.Objects = append(slices.Clip(last.Objects), name)
	default:
		last.Omitted++
	}
}

// Decide notes each Intervention that the hub has vouched for, and each approval in an annotation, once.
func (j Journal) Decide(now time.Time, orders []*intervention.Order, annotated []string) {
	var noted []string
	for _, o := range orders {
		if o.Status.SeenAt == nil {
			continue
		} else if noted = append(noted, o.Name); !slices.Contains(j.Noted, o.Name) {
			j.add(o.Spec.Time.Time, edictv1.HistoryEntry{
				Event: edictv1.HistoryIntervention, State: string(o.Spec.Action), Version: o.Target.From, Message: o.String(), User: o.Spec.User, Authenticated: o.Status.Authenticated,
			})
		}
	}
	for _, id := range annotated[:min(len(annotated), maxObjects)] {
		if id = problem.Cut(id, 40); !slices.Contains(j.Noted, id) && !slices.Contains(noted, id) {
			j.add(now, edictv1.HistoryEntry{
				Event: edictv1.HistoryIntervention, State: string(edictv1.InterventionApprove), Message: "approved " + id + " by an annotation, which names nobody",
			})
		}
		noted = append(noted, id)
	}
	j.Noted = noted
}
