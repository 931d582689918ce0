package plan

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// IDOf is an inventory entry's identity.
func IDOf(e *configv1.ObjectEntry) object.ID {
	kind := schema.GroupKind{Group: e.Group, Kind: e.Kind}
	return object.ID{Key: object.Key{GroupKind: kind, Namespace: e.Namespace, Name: e.Name}, Local: e.Local}
}

// KeyOf is a release entry's identity.
func KeyOf(e *configv1.ReleaseEntry) object.Key { return object.ReleaseKey(e.Namespace, e.Name) }

// ReleaseOf is the release that an object has left.
func ReleaseOf(e *configv1.ObjectEntry) object.Key {
	namespace, name, _ := strings.Cut(e.Release, "/")
	return object.ReleaseKey(namespace, name)
}

// NewEntry is the inventory entry of an object that has not been applied yet.
func NewEntry(id object.ID, version string) *configv1.ObjectEntry {
	return &configv1.ObjectEntry{Group: id.Group, Version: version, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Local: id.Local}
}

// Union gives a, and then the entries of b that a lacks.
func Union(a, b []configv1.ObjectEntry) []configv1.ObjectEntry {
	return append(slices.Clone(a), Without(b, a)...)
}

// Without gives the entries of a that b lacks, each once.
func Without(a, b []configv1.ObjectEntry) (rest []configv1.ObjectEntry) {
	seen := make(map[object.ID]bool, len(b))
	for i := range b {
		seen[IDOf(&b[i])] = true
	}
	for i := range a {
		if id := IDOf(&a[i]); !seen[id] {
			seen[id], rest = true, append(rest, a[i])
		}
	}
	return rest
}

// Entries goes through the objects of sources, and then those of each release with that release.
func Entries(inventory *configv1.Inventory) iter.Seq2[*configv1.ReleaseEntry, *configv1.ObjectEntry] {
	return func(yield func(*configv1.ReleaseEntry, *configv1.ObjectEntry) bool) {
		for i := range inventory.Objects {
			if !yield(nil, &inventory.Objects[i]) {
				return
			}
		}
		for i := range inventory.Releases {
			release := &inventory.Releases[i]
			for j := range release.Objects {
				if !yield(release, &release.Objects[j]) {
					return
				}
			}
		}
	}
}

// Relist gives the entries of next, which stay unproven where they are so in old, and keep their warnings.
func Relist(old, next []configv1.ObjectEntry) []configv1.ObjectEntry {
	before := map[object.ID]*configv1.ObjectEntry{}
	for i := range old {
		before[IDOf(&old[i])] = &old[i]
	}
	next = slices.Clone(next)
	for i := range next {
		was := cmp.Or(before[IDOf(&next[i])], &configv1.ObjectEntry{})
		next[i].Unproven, next[i].Warning = was.Unproven, was.Warning
	}
	return next
}

// Settle takes the live object as the one to compare with from now on.
func Settle(entry *configv1.ObjectEntry, live *drift.Live) {
	entry.Fingerprint, entry.Stamp, entry.Reported = live.Fingerprint(), "", ""
	// Without a stamp the object is read again, so that extras go once drift is repaired.
	if len(live.Extras()) == 0 {
		entry.Stamp = object.MetaOf(object.Wrap(live.Body)).Stamp
	}
}

// ChangedHands tells a source's object that bears another profile's marks, or a chart's alone, while its entry is pending.
// An entry is pending from when it leaves until it is written again, so the hub itself has handed the object on.
func (o Options) ChangedHands(entry *configv1.ObjectEntry, live object.Meta) bool {
	return entry != nil && entry.Pending && entry.Digest != "" && live.Owner != o.Owner.Mark() && (live.Owner != "" || live.Release.Name != "")
}

// Prove notes that the profile has passed its checks with all that it wants.
func Prove(inventory *configv1.Inventory) {
	prove := func(entries []configv1.ObjectEntry) {
		for i := range entries {
			entries[i].Unproven = entries[i].Unproven && entries[i].Leaving
		}
	}
	prove(inventory.Objects)
	for i := range inventory.Releases {
		if release := &inventory.Releases[i]; !release.Leaving {
			release.Unproven = false
			prove(release.Objects)
		}
	}
}

// KeepOptions copies what an uninstall needs once the chart has left the profile.
func KeepOptions(entry *configv1.ReleaseEntry, options *configv1.HelmOptions) {
	entry.Uninstall, entry.Timeout = options.UninstallOptions, options.Timeout
	entry.Uninstall.DisableHooks = entry.Uninstall.DisableHooks || options.DisableHooks
}

// Problems are what keeps each feature from being in place.
type Problems map[configv1.FeatureID]problem.List

// Add notes those that are not nil.
func (p Problems) Add(feature configv1.FeatureID, problems ...*problem.Problem) {
	list := p[feature]
	if list.Add(problems...); len(list) > 0 {
		p[feature] = list
	}
}

// Merge adds all of other.
func (p Problems) Merge(other Problems) {
	for feature, problems := range other {
		p.Add(feature, problems...)
	}
}

// All joins those of the features.
func (p Problems) All() (all problem.List) {
	for _, feature := range configv1.Features() {
		all = append(all, p[feature]...)
	}
	return all
}

// Expiry is zero for an entry that does not expire.
func Expiry(e *configv1.ObjectEntry) time.Time {
	if e.Expires == 0 {
		return time.Time{}
	}
	return time.Unix(e.Expires, 0).UTC()
}

// NoteExpiry takes zero for none.
func NoteExpiry(e *configv1.ObjectEntry, at time.Time) {
	if e.Expires = 0; !at.IsZero() {
		e.Expires = at.Unix()
	}
}

// expired tells what goes whatever else the profile waits for. A Namespace or CRD leaves at its time too, but only once all is known that may need it.
func (o Options) expired(e *configv1.ObjectEntry) bool {
	return e != nil && revision.Passed(Expiry(e), o.Now) && !IDOf(e).HoldsOthers()
}
