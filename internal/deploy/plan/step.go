package plan

import (
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Action is what a step does, once nothing holds it.
type Action int

// The actions.
const (
	// None is for what is in place, or cannot be judged yet.
	None Action = iota
	Create
	Update
	// Adopt takes an object that no profile deployed.
	Adopt
	// Expand renders a chart against the cluster, and Sync installs or upgrades from that.
	Expand
	Sync

	// Repair puts back what was applied, and Report only records how it differs.
	Repair
	Report
	// Label has the watches show an object.
	Label
	// Recall records a repair that an earlier hub made and did not live to record.
	Recall

	// Delete deletes an object, or uninstalls a release.
	Delete
	// HandOver leaves it to the profile or release that wants it.
	HandOver
	// Keep leaves it in the cluster for good.
	Keep
	// Forget drops the entry of what is gone, or is someone else's.
	Forget
	// Restore puts back a policy without which a probe fails.
	Restore
)

// Writes tells whether the action applies the wanted content of an object.
func (a Action) Writes() bool { return a == Create || a == Update || a == Adopt }

// Reason is why a step has its action.
type Reason int

// The reasons.
const (
	_ Reason = iota
	// FromChart is for an object that has left a chart for a source.
	FromChart
	Gone
	NotOurs
	// Wanted and InRelease name a profile and a release in Step.Other.
	Wanted
	InRelease
	LeavePolicies
	KeepMark
	// WasThere is for what existed before the profile, and holds others or is another tool's.
	WasThere
	// Needed and HoldsOthers are for a Namespace or CRD, and name what it holds in Step.Other.
	Needed
	HoldsOthers
	// Unlisted is for one whose contents the credentials may not list.
	Unlisted
)

// Hold is why a step is not taken in this pass.
type Hold int

// The holds. Those from Doubt on last until a person acts.
const (
	_ Hold = iota
	// Blocked has its cause in Step.Cause.
	Blocked
	// Earlier waits behind the problem of another object or release.
	Earlier
	Terminating
	// Running waits for a Helm action.
	Running
	// NotInPlace waits until all that the profile wants is known and deployed.
	NotInPlace
	Grace
	Unverified
	// Order has policies go before releases, and those before Namespaces and CRDs.
	Order
	// Successor waits for Step.Other to take it over, and Predecessor for Step.Other to let go.
	Successor
	Predecessor
	// OnTrial is for a deleted policy, until the probes have passed without it.
	OnTrial

	// Doubt is for content that may lack something by mistake.
	Doubt
	// MayBeWanted names a profile that could not be rendered in Step.Other.
	MayBeWanted
	OverBudget
	// Enforces is for a policy that had to be restored.
	Enforces
	// Newer is for a release that is ahead of all that the hub knows.
	Newer
)

// Lasts tells whether only a person can end the hold, by an edit or an approval.
func (h Hold) Lasts() bool { return h >= Doubt }

// AwaitsTurn tells whether the hold ends by itself, as the rest of the change gets on.
func (h Hold) AwaitsTurn() bool {
	return h == Earlier || h >= NotInPlace && h <= Order || h == OnTrial
}

// Step is the decision on one object or release.
type Step struct {
	ID      object.ID
	Feature configv1.FeatureID
	Action  Action
	Reason  Reason
	Hold    Hold
	Other   string
	// Cause is the problem behind a hold.
	Cause *problem.Problem
	// Seen is the precondition: a deletion or a hand-over is of that very version of the object.
	Seen Seen
	// Holds is the precondition of HoldsOthers: the object for which a Namespace or CRD stays.
	Holds object.ID
	// Want is the body to write, and Applied the one that was.
	Want, Applied *revision.Object
	// Entry is the step's own copy, which executing it brings up to date. It is nil for what the inventory does not list.
	Entry *configv1.ObjectEntry
	// Release is set for a release, and for the drift of its objects.
	Release *ReleaseStep
}

// ReleaseStep is what a step has beyond an object's.
type ReleaseStep struct {
	Key   object.Key
	Want  *revision.Release
	Edits revision.Edits
	Entry *configv1.ReleaseEntry
	Chart *Chart
	// Take has the foreign objects that a Sync may take over.
	Take []object.Key
	// Objects are the decisions on the objects that an uninstall deletes itself.
	Objects []*Step
	// Guarded has what was seen of the objects that are compared with the chart.
	Guarded map[object.ID]Seen
}

// Due tells whether the step is to be taken now.
func (s *Step) Due() bool { return s.Action != None && s.Hold == 0 }

// Leaving tells whether the step is on something that is no longer wanted.
func (s *Step) Leaving() bool {
	if s.Release != nil {
		return s.Release.Entry != nil && s.Release.Entry.Leaving
	}
	return s.Entry != nil && s.Entry.Leaving
}

// Stays tells whether it is a Namespace or CRD that is kept in the inventory, and waits for nothing.
func (s *Step) Stays() bool { return s.Entry != nil && s.Entry.Kept != "" }

// BesideChart tells a source's write to an object that a release may still have, and whose fields it must leave alone.
func (s *Step) BesideChart() bool {
	return s.Seen.Meta.Release.Name != "" && !s.Seen.Dropped && s.Reason != FromChart && !s.Seen.Meta.FromSveltos
}

// hold keeps the first that it is given.
func (s *Step) hold(hold Hold, cause *problem.Problem) {
	if s.Hold == 0 {
		s.Hold, s.Cause = hold, cause
	}
}

func (s *Step) decide(action Action, reason Reason, other string) {
	s.Action, s.Reason, s.Other = action, reason, other
}

// Plan is what one pass does. It is never stored.
type Plan struct {
	Options
	// Repairs come first. They share their entries with the other steps.
	Repairs []*Step
	// Objects are in the order of deployment, followed by what leaves.
	Objects  []*Step
	Releases []*Step
	// Problems are those of the content, and Faults those of guarding it.
	Problems, Faults Problems
	// Header is the inventory without its entries.
	Header configv1.Inventory
	// WriteAhead says that the inventory must be stored before the steps are taken, as a crash would lose something.
	WriteAhead bool
	// Changing has the features whose deploy begins with this plan.
	Changing []configv1.FeatureID
	// Left says that something has only now left the profile, which starts the grace.
	Left bool
	// NewlyHeld says that a budget has only now held something, so what waited behind it can go in the next pass.
	NewlyHeld bool
	// Approval is the identifier that ends the lasting holds.
	Approval string
}

// Inventory lists the steps' entries as they are now.
func (p *Plan) Inventory() configv1.Inventory {
	inventory := p.Header
	for i, s := range p.Objects {
		if s.Entry != nil {
			if inventory.Objects == nil {
				// The hub keeps it, so it gets no room to spare.
				inventory.Objects = make(configv1.ObjectEntries, 0, len(p.Objects)-i)
			}
			inventory.Objects = append(inventory.Objects, *s.Entry)
		}
	}
	for _, s := range p.Releases {
		if s.Release.Entry != nil {
			inventory.Releases = append(inventory.Releases, *s.Release.Entry.DeepCopy())
		}
	}
	return inventory
}

// Deploys tells whether the plan writes any of the wanted content.
func (p *Plan) Deploys() bool {
	return slices.ContainsFunc(p.Objects, func(s *Step) bool { return s.Due() && s.Action.Writes() }) ||
		slices.ContainsFunc(p.Releases, func(s *Step) bool { return s.Due() && s.Action == Sync })
}

// Halts tells whether later objects must wait behind a problem.
func (o Options) Halts(cause *problem.Problem) bool {
	if cause.Kind == problem.Conflict {
		return !o.ContinueOnConflict
	}
	return cause.Kind == problem.Unreachable || !cause.Kind.Waits() && !o.ContinueOnError
}

// Sensitive tells whether the inventory says that the step's object or release may hold a Secret's values.
func (s *Step) Sensitive() bool {
	return s.Entry != nil && s.Entry.Sensitive || s.Release != nil && s.Release.Entry != nil && s.Release.Entry.MayBeSensitive()
}
