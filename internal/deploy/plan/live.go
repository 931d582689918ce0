package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Live is what was observed of the cluster. What it lacks is unknown.
type Live struct {
	Objects  map[object.ID]Seen
	Releases map[object.Key]ReleaseSeen
	// Busy is set while a Helm action runs. There is one at a time.
	Busy bool
	// DeleteChecks are the preDeleteChecks that fail for a feature of which a chart or reference is dropped.
	DeleteChecks map[configv1.FeatureID]*problem.Problem
	Verdict      Verdict
	// RetryAt is the end of the earliest back-off, if any.
	RetryAt time.Time
}

// Verdict is what the last verification found of the wanted content.
type Verdict struct {
	// Healthy says that it was in place, and had passed validateHealths.
	Healthy bool
	// Enforced says that no engine rejects its policies, and that every deny probe has been refused since the last write.
	Enforced bool
	// Allowed names a deny probe that admission has let through.
	Allowed string
}

// Presence is what is known of an object in the cluster.
type Presence int

// The presences. The zero value is not "absent": what is unknown is never acted on.
const (
	Unknown Presence = iota
	Absent
	Present
	// KindMissing means that the cluster does not serve the object's kind.
	KindMissing
)

// Seen is what was observed of one object.
type Seen struct {
	Presence Presence
	// Meta is set if the object is Present.
	Meta object.Meta
	// Problem is why the presence is unknown, the kind is missing, or the object could not be compared.
	Problem *problem.Problem

	// InRelease is its manifest in the release that Meta names, if that has it. NoRecord says that there is no such release.
	InRelease *revision.Object
	NoRecord  bool
	// Dropped says that the release is known to have it no more. One that has only lost its records may have it still.
	Dropped bool
	// Record is the state of that release, as it was when InRelease was read.
	Record *helm.State
	// Contents are read for a Namespace or CRD that is about to be deleted.
	Contents *Contents

	// Drift is set if it differs from what was applied, and Match if it was read and does not.
	Drift *Drift
	Match *drift.Live
	// Landed is set if it bears the marks of its item's Attempted body.
	Landed bool
	// Taken is set for a source's object that the hub has since written for a chart or for another profile. That is no drift.
	Taken bool
	// Unlabelled is set for an object of a release that was adopted without an upgrade, which no watch shows yet.
	Unlabelled bool
	// Fight is set while something undoes every repair. BackOff says that the next has to wait.
	Fight   *problem.Problem
	BackOff bool
}

// Drift is an object that is no longer as it was applied.
type Drift struct {
	Applied *revision.Object
	Subject drift.Subject
	// Live is nil for an object that was deleted.
	Live    *drift.Live
	FoundAt time.Time
}

// Type tells an edit from a deletion.
func (d *Drift) Type() edictv1.DriftType {
	if d.Live == nil {
		return edictv1.DriftDeleted
	}
	return edictv1.DriftModified
}

// Contents are what deleting a Namespace or CRD would take along.
type Contents struct {
	// Kind is the one that a CRD defines.
	Kind    schema.GroupKind
	Objects map[object.ID]object.Meta
	// Versions has the one in which each kind was listed.
	Versions map[schema.GroupKind]string
	// Problem says why there may be more, and Forbidden that it will stay so.
	Problem   *problem.Problem
	Forbidden bool
}

// ReleaseSeen is what was observed of one release.
type ReleaseSeen struct {
	// State is nil unless its records were read. Problem is why they, or its manifest, could not be.
	State   *helm.State
	Problem *problem.Problem
	// Objects are all that it may have in the cluster. They are nil unless they were listed anew.
	Objects []configv1.ObjectEntry
	// ObjectsDigest and Exclusions go with Objects.
	ObjectsDigest string
	Exclusions    []int
	// Guarded has those of its objects that were compared with their manifests.
	Guarded map[object.ID]Seen

	Progress
}

// Found is the release's state, or nil if it is unknown.
func (s ReleaseSeen) Found() *helm.State {
	if s.State == nil && s.Chart != nil {
		return &s.Chart.Found
	}
	return s.State
}

// Progress is how far the Helm actions on a release have come.
type Progress struct {
	// Running is set during an action, and Writing unless that only expands the chart.
	Running, Writing bool
	// Failure is that of the last try of the same action. BackOff says that the next has to wait.
	Failure *problem.Problem
	BackOff bool
	// Chart is the target, expanded against the cluster. Stale says that it is too old to be written.
	Chart *Chart
	Stale bool
}

// Chart is a release's next revision.
type Chart struct {
	// Change is what Helm needs to carry it out. A plan goes by the other fields alone.
	Change     *helm.Change
	Found      helm.State
	Downgrade  bool
	AppVersion string
	// Sensitive is set if a Secret may have shaped it, which lookup lets only a render tell.
	Sensitive bool
	// Objects are those of the new manifest, and Former those that earlier revisions may have left.
	Objects, Former []configv1.ObjectEntry
	// Foreign are the Objects that exist and are not the release's.
	Foreign []configv1.ObjectEntry
	// Probes are not part of the release.
	Probes  []*revision.Object
	Matches revision.Matches
}

// Rest is what the other profiles hold and want in the cluster.
type Rest struct {
	// Lost has what is wanted here and held elsewhere. Its problem is nil if that is the very same for the same profile.
	Lost map[object.ID]*problem.Problem
	// Untaken has those of Lost that their holder has not deployed yet.
	Untaken map[object.ID]bool
	// Marked has what bears the mark of another profile that is still to claim it.
	Marked map[object.ID]*problem.Problem
	// Holder finds another ClusterSummary that has the object or release in its inventory.
	Holder func(object.ID) (Holder, bool)
	// Wishes are nil unless a deletion or a take-over is due, as they cost a render of each profile.
	Wishes *Wishes
}

// Holder is a profile that has something in its inventory.
type Holder struct {
	Profile string
	// Leaving is set if it is giving that up.
	Leaving bool
	// Release is set for an object that has left that release.
	Release string
}

// Wishes are what the profiles on a cluster want, by a render that is later than all else in the plan.
type Wishes struct {
	Wants map[object.ID][]Wish
	// Expanded has the releases whose objects are in Wants. Any other is in place, so its live manifest tells.
	Expanded map[object.Key]bool
	// Unknown has the profiles whose content could not all be rendered, and which may want anything.
	Unknown map[string]*problem.Problem
	// Problem is an outage that says nothing of the profiles.
	Problem *problem.Problem
}

// Wish is one profile's, through a source or through a release.
type Wish struct {
	Profile string
	Release object.Key
}

// NewWishes makes empty ones.
func NewWishes() *Wishes {
	return &Wishes{Wants: map[object.ID][]Wish{}, Expanded: map[object.Key]bool{}, Unknown: map[string]*problem.Problem{}}
}

// Add enters a profile's objects and releases.
func (w *Wishes) Add(profile string, wanted *revision.Revision, now time.Time) {
	for _, o := range revision.Unexpired(wanted.Objects, now) {
		for _, id := range o.IDs() {
			w.Wants[id] = append(w.Wants[id], Wish{Profile: profile})
		}
	}
	for _, r := range wanted.Releases {
		if id := (object.ID{Key: r.Key()}); !r.Absent && r.Name != "" {
			w.Wants[id] = append(w.Wants[id], Wish{Profile: profile})
		}
	}
}

// AddChart enters the objects of a release that is not in place yet.
func (w *Wishes) AddChart(profile string, release object.Key, objects []configv1.ObjectEntry) {
	w.Expanded[release] = true
	for i := range objects {
		id := IDOf(&objects[i])
		w.Wants[id] = append(w.Wants[id], Wish{Profile: profile, Release: release})
	}
}
