package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
)

// The stored form. Later versions must read it.
const (
	// subjectLabel is a digest of the profile and the cluster. A History's name is that and a number.
	subjectLabel = "edict.dev/history"
	// lastAnnotation dates a History's last entry, and keptAnnotation names the Revisions whose bodies are kept for its subject.
	lastAnnotation = "edict.dev/last-entry"
	keptAnnotation = "edict.dev/revisions"
)

const (
	// Lifetime is how far back the history reaches, unless its size ends it sooner.
	Lifetime = 400 * 24 * time.Hour
	// A History is closed at either of these, and a profile on a cluster has at most maxParts.
	partBytes, partSpan = 256 << 10, 30 * 24 * time.Hour
	maxParts            = 32
	// KeptBodies is how many Revisions of a profile on a cluster stay in the store.
	KeptBodies = 20
)

// Subject is a profile on a cluster. With neither, it is the hubs of a namespace.
type Subject struct {
	Profile string
	Cluster types.NamespacedName
}

func (s Subject) id() string { return object.Digest(s.Profile, s.Cluster.Name)[:20] }

func (s Subject) part(number int) string { return fmt.Sprintf("%s-%06d", s.id(), number) }

// Archive writes Histories. It caches none, as they are large and seldom read.
type Archive struct {
	Client client.Client
	Live   client.Reader
}

// parts lists metadata, with the oldest of each subject first.
func parts(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(edictv1.GroupVersion.WithKind("HistoryList"))
	err := reader.List(ctx, &list, options...)
	slices.SortFunc(list.Items, func(a, b metav1.PartialObjectMetadata) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

// last gives a subject's newest History and its number, or an empty one and zero. For a consistent list, an API server
// may read every History of the namespace from etcd. So the list is from its cache, and reads by name make up for any lag.
func (a Archive) last(ctx context.Context, s Subject) (last *edictv1.History, number int, err error) {
	listed, err := parts(ctx, a.Live, client.InNamespace(s.Cluster.Namespace), client.MatchingLabels{subjectLabel: s.id()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if len(listed) > 0 {
		number, _ = strconv.Atoi(strings.TrimPrefix(listed[len(listed)-1].Name, s.id()+"-"))
	}
	last = &edictv1.History{}
	for next := max(number, 1); err == nil; next++ {
		found := &edictv1.History{}
		if err = a.Live.Get(ctx, types.NamespacedName{Namespace: s.Cluster.Namespace, Name: s.part(next)}, found); err == nil {
			last, number = found, next
		} else if next == number {
			// The listed one has been deleted, which says nothing of a later one.
			err = client.IgnoreNotFound(err)
		}
	}
	return last, number, client.IgnoreNotFound(err)
}

// Append adds entries to a subject's history. It passes over those that are there, so it is safe to repeat.
func (a Archive) Append(ctx context.Context, s Subject, entries []edictv1.HistoryEntry) error {
	last, number, err := a.last(ctx, s)
	merged := merge(last.Entries, entries)
	if err != nil || equality.Semantic.DeepEqual(merged, last.Entries) {
		return err
	}
	next := last.DeepCopy()
	if next.Entries = merged; len(last.Entries) > 0 && len(object.JSON(next)) <= partBytes && time.Since(last.Entries[0].Time.Time) < partSpan {
		annotate(next, last)
		return a.Client.Update(ctx, next)
	}
	next = &edictv1.History{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Cluster.Namespace, Name: s.part(number + 1), Labels: map[string]string{subjectLabel: s.id()}},
		Cluster:    s.Cluster.Name, Profile: s.Profile, Continues: number > 0, Carried: carried(slices.Concat(last.Carried, last.Entries)), Entries: entries,
	}
	if s.Profile != "" {
		maps.Copy(next.Labels, selection.ProfileLabel(s.Profile))
		next.Labels[configv1.ClusterNameLabel] = selection.Shorten(s.Cluster.Name, validation.LabelValueMaxLength)
	}
	annotate(next, last)
	return a.Client.Create(ctx, next)
}

// merge gives the entries of both by time. Of two that are the same but for a longer span, the later counts.
func merge(old, added []edictv1.HistoryEntry) []edictv1.HistoryEntry {
	type identity struct {
		time  int64
		event edictv1.HistoryEvent
		text  string
	}
	var all []edictv1.HistoryEntry
	places := map[identity]int{}
	for _, entry := range slices.Concat(old, added) {
		id := identity{entry.Time.UnixMicro(), entry.Event, entry.Message}
		if place, known := places[id]; known {
			all[place] = entry
		} else {
			places[id], all = len(all), append(all, entry)
		}
	}
	slices.SortStableFunc(all, func(a, b edictv1.HistoryEntry) int { return a.Time.Compare(b.Time.Time) })
	return all
}

// carried gives the entries that still hold after all of these, so that the next History can stand alone.
func carried(entries []edictv1.HistoryEntry) []edictv1.HistoryEntry {
	last, policies := map[edictv1.HistoryEvent]edictv1.HistoryEntry{}, map[string]string{}
	for _, entry := range entries {
		if entry.Event == edictv1.HistoryPolicies {
			applyPolicies(policies, entry)
			entry.Policies, entry.Whole = policies, true
		}
		last[entry.Event] = entry
	}
	return merge(nil, slices.Collect(maps.Values(last)))
}

func applyPolicies(policies map[string]string, entry edictv1.HistoryEntry) {
	if entry.Whole {
		clear(policies)
	}
	maps.Copy(policies, entry.Policies)
	maps.DeleteFunc(policies, func(_, action string) bool { return action == "" })
}

func annotate(next, earlier *edictv1.History) {
	kept := strings.Fields(earlier.Annotations[keptAnnotation])
	next.Annotations = map[string]string{
		lastAnnotation: next.Entries[len(next.Entries)-1].Time.UTC().Format(time.RFC3339Nano), keptAnnotation: strings.Join(keep(kept, next.Entries), " "),
	}
}

// keep adds the Revisions that some entries deploy, and gives the last KeptBodies.
func keep(kept []string, entries []edictv1.HistoryEntry) []string {
	for _, entry := range entries {
		if entry.Event == edictv1.HistoryDeploy {
			kept = append(slices.DeleteFunc(kept, func(name string) bool { return name == entry.Revision }), entry.Revision)
		}
	}
	return kept[max(0, len(kept)-KeptBodies):]
}

// Trim deletes the Histories that are past the limits, and gives the Revisions that the current subjects keep.
func (a Archive) Trim(ctx context.Context, current []Subject, now time.Time) (kept []string, _ error) {
	all, err := parts(ctx, a.Live, client.HasLabels{subjectLabel})
	if err != nil {
		return nil, err
	}
	subjectOf := func(part *metav1.PartialObjectMetadata) string {
		return part.Namespace + "/" + part.Labels[subjectLabel]
	}
	alive, later := map[string]bool{}, map[string]int{}
	for _, s := range current {
		alive[s.Cluster.Namespace+"/"+s.id()] = true
	}
	for _, part := range slices.Backward(all) {
		last, unreadable := time.Parse(time.RFC3339, part.Annotations[lastAnnotation])
		subject := subjectOf(&part)
		switch later[subject]++; {
		case later[subject] == 1 && alive[subject]:
			kept = append(kept, strings.Fields(part.Annotations[keptAnnotation])...)
		case later[subject] > maxParts, unreadable == nil && now.Sub(last) > Lifetime:
			// One that stays is deleted the next time.
			_ = a.Client.Delete(ctx, &edictv1.History{ObjectMeta: metav1.ObjectMeta{Namespace: part.Namespace, Name: part.Name}})
		}
	}
	return kept, nil
}
