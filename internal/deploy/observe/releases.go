package observe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// manifest is what a release's records hold, from which its objects are repaired
// one by one. It is read when first needed, as that takes a second for Kyverno.
type manifest struct {
	key    object.Key
	client *cluster.Client
	state  helm.State
	edits  revision.Edits
	// recordStamp is that of the newest record when the release was last found intact.
	recordStamp string

	mu      sync.Mutex
	objects map[object.ID]*revision.Object
	whole   bool
}

// manifestOf remembers one for as long as the release's state is the same.
func (r *reader) manifestOf(key object.Key, state helm.State) *manifest {
	m := cmp.Or(r.manifests[key], r.Memory.manifests[key])
	// Without the profile's edits, as when a patch source is missing, the last exclusions hold.
	if m == nil || m.client.Remote != r.Client.Remote || m.state.Revision != state.Revision || m.state.Status != state.Status ||
		m.state.Digest != state.Digest || r.Edits.Loaded && (!m.edits.Loaded || m.edits.ExclusionsDigest != r.Edits.ExclusionsDigest) {
		m = &manifest{key: key, client: r.Client, state: state, edits: r.Edits}
	}
	r.manifests[key] = m
	return m
}

// load gives the objects, and whether the last good revision is still the last that wrote any.
func (m *manifest) load(ctx context.Context) (map[object.ID]*revision.Object, bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects != nil || m.state.Absent() {
		return m.objects, m.whole, nil
	}
	stored, err := m.client.Helm.Stored(ctx, m.key.Namespace, m.key.Name)
	if err != nil {
		return nil, false, err
	} else if stored.State.Revision != m.state.Revision {
		return nil, false, problem.New(problem.Awaiting, "%s changed while it was read", m.key)
	}
	objects, edits := map[object.ID]*revision.Object{}, m.client.ChartEdits(ctx, m.edits, m.key.Namespace)
	for _, body := range stored.Objects {
		o, err := edits.NewObject(body, false)
		if err != nil {
			// Helm accepted it, yet it cannot be applied on its own.
			o = &revision.Object{Key: object.KeyOf(body), Version: object.Wrap(body).GroupVersionKind().Version, IgnoreDrift: true}
		}
		id, err := m.client.ChartID(ctx, body, m.key.Namespace)
		if err != nil && !kube.IsKindMissing(err) {
			return nil, false, err
		}
		objects[id] = o
	}
	m.objects, m.whole = objects, stored.Whole
	return objects, m.whole, nil
}

// list gives an entry for each object, in a fixed order.
func (m *manifest) list(ctx context.Context) (entries []configv1.ObjectEntry, exclusions []int, err error) {
	objects, _, err := m.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	var matches revision.Matches
	entries, edits := []configv1.ObjectEntry{}, m.client.ChartEdits(ctx, m.edits, m.key.Namespace)
	for _, id := range slices.SortedFunc(maps.Keys(objects), func(a, b object.ID) int { return strings.Compare(a.String(), b.String()) }) {
		entry := plan.NewEntry(id, objects[id].Version)
		entry.Unwatched = objects[id].IgnoreDrift
		plan.NoteExpiry(entry, objects[id].Expires())
		if entries = append(entries, *entry); len(edits.Exclusions) > 0 {
			matches = matches.With(revision.Matches{Exclusions: edits.ExclusionsOf(objects[id].Body())})
		}
	}
	return entries, matches.Exclusions, nil
}

// readRelease also gives those of the release's objects that are to be guarded.
func (r *reader) readRelease(ctx context.Context, release *plan.Release) (seen plan.ReleaseSeen, guarded []*target) {
	seen.Progress = r.Progress[release.Key]
	var err error
	switch entry := release.Entry; {
	case seen.Writing, release.Key.Name == "", release.Want != nil && r.Claims.Lost(object.ID{Key: release.Key}):
	case release.Goes():
		if r.uninstallIsNear(release) && !seen.BackOff {
			err = r.readForUninstall(ctx, release, &seen)
		}
	case entry == nil:
		if release.Barred == nil && seen.Chart == nil && !seen.Running && !seen.BackOff {
			seen.State, err = r.state(ctx, release.Key)
		}
	case entry.Digest != "":
		guarded, err = r.verifyRelease(ctx, release, &seen)
	}
	if kube.IsUnreachable(err) {
		seen.Problem = cluster.Unreachable(err)
	} else if err != nil {
		seen.Problem = r.Client.ExplainRelease(release.Key, err)
	}
	return seen, guarded
}

func (r *reader) state(ctx context.Context, key object.Key) (*helm.State, error) {
	state, err := r.Client.Helm.State(ctx, key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	return &state, nil
}

// uninstallIsNear spares the reads while objects have yet to go before the release.
func (r *reader) uninstallIsNear(release *plan.Release) bool {
	if r.Leave || r.Preview || release.Want != nil {
		return !r.Leave
	}
	return r.GraceOver && release.Entry.Leaving && !slices.ContainsFunc(r.Items, func(item *plan.Item) bool {
		return item.Leaves && !item.Entry.Held && r.GoesFirst(item.Entry)
	})
}

func (r *reader) readForUninstall(ctx context.Context, release *plan.Release, seen *plan.ReleaseSeen) (err error) {
	if seen.State, err = r.state(ctx, release.Key); err != nil {
		return err
	}
	if seen.Objects, _, err = r.manifestOf(release.Key, *seen.State).list(ctx); err == nil && release.Entry != nil {
		seen.Objects = plan.Union(release.Entry.Objects, seen.Objects)
	}
	return err
}

// verifyRelease reads whether a release still is the revision that Edict made.
func (r *reader) verifyRelease(ctx context.Context, release *plan.Release, seen *plan.ReleaseSeen) (guarded []*target, err error) {
	entry, watched := release.Entry, r.Drift != plan.DriftIgnored
	// The inventories of format 1 list a release's objects only with drift detection.
	unlisted := len(entry.Objects) == 0 && entry.ObjectsDigest == "" && !entry.Pending && entry.Digest != plan.AbsentDigest
	if !watched && !r.VerifyReleases && !unlisted {
		return nil, nil
	}
	var stamp string
	if r.watches() && entry.Digest != plan.AbsentDigest {
		stamp = r.recordStamp(ctx, entry)
	}
	var state *helm.State
	if m := r.Memory.manifests[release.Key]; m != nil && stamp != "" && stamp == m.recordStamp && !r.VerifyReleases {
		state = &m.state
	} else if state, err = r.state(ctx, release.Key); err != nil {
		return nil, err
	}
	if r.watches() || r.VerifyReleases {
		seen.State = state
	}
	if r.Preview {
		return nil, nil
	}
	intact := plan.Intact(entry, *state)
	// The running release is also guarded while an upgrade keeps failing.
	if stuck := entry.Pending && entry.Reported == "" && !state.Absent(); entry.Digest == plan.AbsentDigest || !unlisted && (!watched || !intact && !stuck) {
		return nil, nil
	}
	m, entries := r.manifestOf(release.Key, *state), entry.Objects
	if intact {
		m.recordStamp = stamp
	}
	digest := object.Digest(strconv.Itoa(entry.Revision), entry.Digest, m.edits.ExclusionsDigest)
	if unlisted || m.edits.Loaded && !entry.Pending && entry.ObjectsDigest != digest {
		if entries, seen.Exclusions, err = m.list(ctx); err != nil {
			return nil, err
		}
		seen.Objects, seen.ObjectsDigest = entries, digest
	}
	if !watched || !m.edits.Loaded || !intact && !entry.Pending {
		return nil, nil
	}
	seen.Guarded = map[object.ID]plan.Seen{}
	for i := range entries {
		// One that a failing upgrade is yet to bring has never been compared.
		if e := &entries[i]; !e.Unwatched && (e.Fingerprint != "" || !entry.Pending) {
			guarded = append(guarded, &target{ID: plan.IDOf(e), version: e.Version, entry: e, release: m, upgraded: entry.Pending && state.Revision != entry.Revision})
		}
	}
	return guarded, nil
}

// recordStamp follows the release's records. It is empty unless the watch shows Edict's revision as the newest.
func (r *reader) recordStamp(ctx context.Context, entry *configv1.ReleaseEntry) string {
	record := func(revision int) kube.Address {
		return kube.Secrets.At(entry.Namespace, fmt.Sprintf("sh.helm.release.v1.%s.v%d", entry.Name, revision))
	}
	ours, next := record(entry.Revision), record(entry.Revision+1)
	r.Client.Follow(object.ID{}, ours)
	informer := r.Client.Follow(object.ID{}, next)
	if informer.Wait(ctx) != nil || entry.Pending {
		return ""
	}
	if _, superseded := informer.Get(next.NamespacedName); superseded {
		return ""
	}
	meta, _ := informer.Get(ours.NamespacedName)
	return meta.Stamp
}

// findRelease looks an object up in the release that its annotations name. They outlast its place in the chart.
func (r *reader) findRelease(ctx context.Context, t *target) {
	if t.Presence != plan.Present || t.Meta.Release.Name == "" || t.ID.Local || r.Leave {
		return
	}
	key := object.ReleaseKey(t.Meta.Release.Namespace, t.Meta.Release.Name)
	m := r.manifests[key]
	if m == nil {
		state, err := r.state(ctx, key)
		if t.NoRecord = helm.IsPermanent(err) || apierrors.IsForbidden(err); t.NoRecord {
			return
		} else if err != nil {
			t.note(nil, err)
			return
		}
		m = r.manifestOf(key, *state)
	}
	objects, _, err := m.load(ctx)
	if t.InRelease, t.NoRecord, t.Record = objects[t.ID], m.state.Absent(), &m.state; err != nil {
		t.note(nil, err)
		return
	}
	t.Dropped = t.InRelease == nil && (!t.NoRecord || !r.Claims.Listed(object.ID{Key: key}))
}
