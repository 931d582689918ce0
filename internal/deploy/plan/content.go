package plan

import (
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// AbsentDigest is the digest of a release that is wanted uninstalled.
const AbsentDigest = "absent"

// DriftMode says what happens to changes that others make.
type DriftMode int

// The drift modes.
const (
	// DriftIgnored watches nothing.
	DriftIgnored DriftMode = iota
	DriftRepaired
	DriftReported
	// DriftSuspended is DriftReported for the time of a break-glass.
	DriftSuspended
)

// Options are what the profile and its place in the fleet allow.
type Options struct {
	Owner claims.Owner
	// Now is the time by which objects expire.
	Now                                 time.Time
	ContinueOnError, ContinueOnConflict bool
	// Gates keep a feature from changing, and say why. What is deployed is still guarded.
	Gates map[configv1.FeatureID]*problem.Problem
	// Withdrawing is set when the profile leaves the cluster, and Leave when its content is then to stay.
	Withdrawing, Leave bool
	Drift              DriftMode
	// VerifyObjects and VerifyReleases have what has not changed looked at too, past the watches.
	VerifyObjects, VerifyReleases bool
	// Reconsider has the Namespaces and CRDs that were kept judged again.
	Reconsider bool
	// GraceOver is set once all that is leaving has been so for long enough.
	GraceOver bool
	// Promised has what leaves and was last seen to wait for a successor. A Plan's is that for the next.
	Promised []object.ID
	// Preview asks for the outcome of every step, also of one that has to wait.
	Preview bool

	PruneBudget Budget
	// Generation stands for the profile's generation, and Approvals are the identifiers that its annotation names.
	Generation string
	Approvals  []string
}

// Content is the wanted Revision, lined up with the inventory.
type Content struct {
	Options
	Wanted *revision.Revision
	// Digest is that of Wanted.
	Digest    string
	Inventory configv1.Inventory
	// Items start with the wanted ones, in the order of deployment.
	Items    []*Item
	Releases []*Release
	// Problems keep the objects of sources from being wholly known.
	Problems Problems
	// Edits are the wanted ones or, while those cannot be read, the applied ones.
	Edits revision.Edits
}

// Item is one object that is wanted, or in the inventory, or both.
type Item struct {
	ID object.ID
	// Applied is the body behind the entry's digest, if that is known.
	Want, Applied *revision.Object
	Entry         *configv1.ObjectEntry
	// Attempted is the body of a write that may have landed before a crash, and that cannot be repeated now.
	Attempted *revision.Object
	// Guessed is set if the cluster did not say whether its kind has a namespace.
	Guessed bool
	// Leaves is set if it is known to be wanted no more.
	Leaves bool
	// Barred keeps it from changing.
	Barred *problem.Problem
}

// Release is a Helm release that is wanted, or in the inventory, or both. Its fields are as an Item's.
type Release struct {
	Key           object.Key
	Want, Applied *revision.Release
	// AppliedEdits go with Applied.
	AppliedEdits revision.Edits
	Entry        *configv1.ReleaseEntry
	Leaves       bool
	Barred       *problem.Problem
}

// Scope tells whether an object's kind is namespaced, if that can be known.
type Scope func(*revision.Object) (namespaced, known bool)

// Join lines a Revision up with an inventory. applied are the Revisions that the inventory names, newest first.
func Join(wanted *revision.Revision, inventory configv1.Inventory, applied []*revision.Revision, scope Scope, options Options) *Content {
	c := &Content{Options: options, Wanted: wanted, Digest: wanted.Digest(), Inventory: inventory, Problems: Problems{}, Edits: wanted.Edits}
	var duplicates problem.List
	c.Items, duplicates = Pair(revision.Unexpired(wanted.Objects, options.Now), inventory.Objects, scope)
	c.Problems.Add(configv1.FeatureResources, wanted.ObjectProblems...)
	c.Problems.Add(configv1.FeatureKustomize, wanted.KustomizeProblems...)
	if len(duplicates) > 0 {
		onlyKustomized := !slices.ContainsFunc(wanted.Objects, func(o *revision.Object) bool { return !o.Kustomized })
		c.Problems.Add(configv1.ObjectFeature(onlyKustomized), duplicates...)
	}
	if !c.Edits.Loaded && len(applied) > 0 {
		c.Edits = applied[0].Edits
	}
	complete, bodies := c.Complete(), revision.Index(applied)
	for _, item := range c.Items {
		c.place(item, complete, bodies)
		if len(applied) > 0 {
			item.Attempted = c.attempted(item, applied[0])
		}
	}
	c.joinReleases(complete, applied)
	return c
}

// Complete tells whether all that the profile wants is known. What a broken part fails to name is unknown, not unwanted.
func (c *Content) Complete() bool {
	return len(c.Problems) == 0 && len(c.Wanted.Problems(configv1.FeatureHelm)) == 0
}

func (c *Content) place(item *Item, complete bool, bodies revision.Bodies) {
	entry, want := item.Entry, item.Want
	switch {
	case entry == nil:
	case want != nil && want.Digest == entry.Digest:
		item.Applied = want
	default:
		item.Applied = bodies.Find(item.ID.Name, entry.Digest)
	}
	item.Leaves = want == nil && (complete || entry.Leaving)
	changes := item.Leaves && !entry.Leaving || want != nil && (entry == nil || entry.Digest != want.Digest)
	if gate := c.Gates[item.Feature()]; gate != nil && changes {
		item.Barred, item.Leaves = gate, false
	}
	// A later time that cannot be deployed yet does not keep it.
	if c.expired(entry) && (want == nil || item.Barred != nil || len(c.Problems) > 0 && !c.ContinueOnError) {
		item.Want, item.Barred, item.Leaves, want = nil, nil, true, nil
	}
	if tenant := object.ProfileName(c.Owner.Profile).Namespace; tenant != "" && want != nil && item.ID.Local && item.ID.Namespace != tenant {
		item.Barred = problem.New(problem.Invalid, "%s (%s): a Profile can deploy Local objects only into its own namespace, %s",
			item.ID, want.Origin, tenant).At(want.Origin.Place())
	}
}

func (c *Content) attempted(item *Item, newest *revision.Revision) *revision.Object {
	repeats := item.Want != nil && item.Barred == nil && (len(c.Problems) == 0 || c.ContinueOnError)
	if repeats || c.Drift == DriftIgnored || item.Leaves || item.Entry == nil || !item.Entry.Pending || item.Entry.Leaving {
		return nil
	}
	for _, o := range newest.Objects {
		if o.Key.Name == item.ID.Name && o.Digest != item.Entry.Digest && (o.IDs()[0] == item.ID || o.IDs()[1] == item.ID) {
			return o
		}
	}
	return nil
}

func (c *Content) joinReleases(complete bool, applied []*revision.Revision) {
	for _, want := range c.Wanted.Releases {
		c.Releases = append(c.Releases, &Release{Key: want.Key(), Want: want})
	}
	for i := range c.Inventory.Releases {
		entry := &c.Inventory.Releases[i]
		r := c.Release(KeyOf(entry))
		if r == nil {
			r = &Release{Key: KeyOf(entry)}
			c.Releases = append(c.Releases, r)
		}
		r.Entry, r.Leaves = entry, r.Want == nil && (complete || entry.Leaving)
		for _, earlier := range slices.Backward(applied) {
			if found := earlier.Release(r.Key, entry.Digest); found != nil {
				r.Applied, r.AppliedEdits = found, earlier.Edits
			}
		}
	}
	for _, r := range c.Releases {
		changes := r.Leaves && !r.Entry.Leaving || r.Want != nil && (r.Entry == nil || r.Entry.Digest != r.Want.Digest)
		if r.Want != nil && r.Want.Problem != nil {
			r.Barred = r.Want.Problem
		} else if gate := c.Gates[configv1.FeatureHelm]; gate != nil && changes {
			r.Barred, r.Leaves = gate, false
		}
	}
}

// Release finds one, or gives nil.
func (c *Content) Release(key object.Key) *Release {
	if i := slices.IndexFunc(c.Releases, func(r *Release) bool { return r.Key == key }); i >= 0 {
		return c.Releases[i]
	}
	return nil
}

// Settled tells whether the wanted content is known to have been applied.
func (i *Item) Settled() bool {
	return i.Want != nil && i.Entry != nil && !i.Entry.Pending && i.Entry.Digest == i.Want.Digest
}

// Feature is the list that the object is in, or was.
func (i *Item) Feature() configv1.FeatureID {
	if i.Want != nil {
		return i.Want.Feature()
	}
	return i.Entry.Feature()
}

// Settled is as for an Item.
func (r *Release) Settled() bool {
	return r.Want != nil && r.Want.Problem == nil && r.Entry != nil && !r.Entry.Pending && r.Entry.Digest == r.Want.Digest
}

// Goes tells whether the release is to be uninstalled, as it has left the profile or is wanted absent.
func (r *Release) Goes() bool {
	return r.Leaves || r.Want != nil && r.Want.Absent && r.Barred == nil && !r.Settled()
}

// Target is what a Helm action would deploy. While the wanted release has to wait, drift is undone from the applied one.
func (c *Content) Target(r *Release) (*revision.Release, revision.Edits) {
	if r.Want != nil && r.Barred == nil {
		return r.Want, c.Wanted.Edits
	} else if r.Leaves {
		return nil, revision.Edits{}
	}
	return r.Applied, r.AppliedEdits
}

// Judged tells whether an object that is leaving is up for a decision in this pass.
func (c *Content) Judged(item *Item) bool {
	if !item.Leaves {
		return false
	}
	return c.Preview || c.Leave || item.Entry.Leaving && (item.Entry.Kept == "" || c.Reconsider || c.Withdrawing)
}

// Dropped tells whether an object leaves because the profile has dropped its whole reference or chart.
func (c *Content) Dropped(entry *configv1.ObjectEntry) bool {
	if entry.Feature() == configv1.FeatureHelm {
		r := c.Release(ReleaseOf(entry))
		return r == nil || r.Want == nil || r.Want.Absent
	}
	return entry.Reference != "" && !slices.Contains(c.Wanted.References, entry.Reference)
}

// GoesFirst tells whether an object that leaves goes before the releases do. One that has left such a release follows it.
func (c *Content) GoesFirst(entry *configv1.ObjectEntry) bool {
	release := c.Release(ReleaseOf(entry))
	return !IDOf(entry).HoldsOthers() && (entry.Release == "" || release == nil || !release.Goes())
}

// NeedsWishes tells whether a deletion or a take-over may be due, for which the plan has to know what all profiles want.
func (c *Content) NeedsWishes(live Live) bool {
	inPlace, leaves := c.Complete(), false
	for _, item := range c.Items {
		if c.Preview && item.Entry == nil && live.Objects[item.ID].InRelease != nil {
			return true
		}
		inPlace, leaves = inPlace && (item.Want == nil || item.Settled() || item.Entry == nil), leaves || c.Judged(item)
	}
	for _, r := range c.Releases {
		chart := live.Releases[r.Key].Chart
		if r.Goes() && r.Want != nil || chart != nil && (len(chart.Foreign) > 0 || c.Preview) {
			return true
		}
		inPlace, leaves = inPlace && (r.Want == nil || r.Settled() || r.Entry == nil), leaves || r.Leaves && (r.Entry.Leaving || c.Preview)
	}
	return leaves && !c.Leave && (c.Preview || inPlace && c.GraceOver)
}
