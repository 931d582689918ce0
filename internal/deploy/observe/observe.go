// Package observe reads from a cluster what a plan needs to know, and no more. It writes nothing.
package observe

import (
	"context"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
)

// Memory is what the passes of one ClusterSummary remember of the cluster. The zero value is ready.
type Memory struct {
	Fights    drift.Fights
	manifests map[object.Key]*manifest
}

// Claims say who has what, as the hub's ledger knows it.
type Claims interface {
	// Lost tells whether another ClusterSummary holds it, and Held whether any does.
	Lost(object.ID) bool
	Held(object.ID) bool
	// Listed is Held, but also counts one that is giving it up.
	Listed(object.ID) bool
	// LeavesChart tells whether another ClusterSummary's chart is giving it up.
	LeavesChart(object.ID) bool
}

// Input is what one reading goes by.
type Input struct {
	*plan.Content
	Client *cluster.Client
	Claims Claims
	Memory *Memory
	// Progress has that of each release's Helm actions.
	Progress map[object.Key]plan.Progress
}

// Read looks at what changes, what leaves and, with drift detection, what the watches show to have been touched.
func Read(ctx context.Context, in Input) plan.Live {
	r := newReader(in)
	live := plan.Live{Objects: map[object.ID]plan.Seen{}, Releases: map[object.Key]plan.ReleaseSeen{}}
	objects, guarded := r.itemTargets()
	var ofCharts []*target
	for _, release := range in.Releases {
		seen, its := r.readRelease(ctx, release)
		live.Releases[release.Key], ofCharts = seen, append(ofCharts, its...)
		objects = r.withMoving(objects, release, seen)
	}
	r.look(ctx, slices.Concat(objects, ofCharts))
	live.RetryAt = r.guard(ctx, append(guarded, ofCharts...))
	for _, t := range objects {
		if t.Taken = t.Taken || r.ChangedHands(t.entry, t.Meta); t.moves || t.Taken {
			r.findRelease(ctx, t)
			r.findContents(ctx, t)
		}
		live.Objects[t.ID] = r.result(t)
	}
	for _, t := range ofCharts {
		live.Releases[t.release.key].Guarded[t.ID] = r.result(t)
	}
	in.Memory.manifests = r.manifests
	return live
}

// itemTargets gives the objects of sources that have to be looked at, and those of them that are guarded.
func (r *reader) itemTargets() (all, guarded []*target) {
	deploys := len(r.Problems) == 0 || r.ContinueOnError || r.Preview
	for _, item := range r.Items {
		t := &target{ID: item.ID, entry: item.Entry, applied: item.Applied, attempted: item.Attempted, guessed: item.Guessed}
		changes := item.Want != nil && !item.Settled() && (deploys && item.Barred == nil || r.Preview)
		guards := r.guards(item)
		t.moves = r.Judged(item) || changes || item.Settled() && r.Claims.LeavesChart(item.ID)
		if !guards && !t.moves && item.Attempted == nil {
			continue
		} else if item.Want != nil && r.Claims.Lost(item.ID) {
			continue
		}
		if t.leaves = item.Leaves; changes || item.Settled() {
			t.want, t.version = item.Want, item.Want.Version
		} else {
			t.version, t.guessed = item.Entry.Version, false
		}
		// What was applied under another version cannot be compared with what is read under this one.
		// One whose identity is a guess is not looked at, which is no sign that it has gone.
		if all = append(all, t); guards && item.Applied.Version == t.version && !t.guessed {
			guarded = append(guarded, t)
		}
	}
	return all, guarded
}

// guards tells whether an object is compared with what was applied.
func (r *reader) guards(item *plan.Item) bool {
	switch {
	case item.Applied == nil, item.Applied.IgnoreDrift, item.Leaves && !item.Entry.Held:
		return false
	case r.Drift == plan.DriftIgnored, r.Preview:
		return r.VerifyObjects && item.Settled()
	}
	// It may have been taken while its source was broken, and is then no longer this profile's to repair.
	return item.Want != nil || !r.Claims.Lost(item.ID)
}

// withMoving adds the objects that a release is to take, to delete, or to drop. Of the last, a deploy needs only those that a source wants.
func (r *reader) withMoving(targets []*target, release *plan.Release, seen plan.ReleaseSeen) []*target {
	var entries []configv1.ObjectEntry
	if release.Goes() {
		entries = seen.Objects
	} else if chart := seen.Chart; chart != nil {
		former := chart.Former
		if release.Entry != nil {
			former = plan.Union(former, release.Entry.Objects)
		}
		entries = slices.DeleteFunc(plan.Without(former, chart.Objects), func(e configv1.ObjectEntry) bool {
			return !r.Preview && !slices.ContainsFunc(r.Items, func(item *plan.Item) bool { return item.Want != nil && item.ID == plan.IDOf(&e) })
		})
		entries = append(entries, chart.Foreign...)
	}
	known := make(map[object.ID]*target, len(targets))
	for i := 0; len(entries) > 0 && i < len(targets); i++ {
		known[targets[i].ID] = targets[i]
	}
	for i := range entries {
		t := known[plan.IDOf(&entries[i])]
		if t == nil {
			t = &target{ID: plan.IDOf(&entries[i]), version: entries[i].Version, leaves: r.Preview}
			targets = append(targets, t)
		}
		t.moves = true
	}
	return targets
}

func (r *reader) result(t *target) plan.Seen {
	if t.err != nil {
		t.Problem = r.Client.Explain(t.ID, t.want, t.err)
	} else if t.Meta.Terminating {
		r.Client.Follow(t.ID, t.address)
	}
	t.Landed = t.attempted != nil && t.Meta.Owner == r.Client.Mark() && t.Meta.Hash == cluster.Hash(t.attempted.Digest)
	return t.Seen
}
