package overview

import (
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
)

// Rollout is how far a profile's content has come.
type Rollout struct {
	*Profile
	// MaxUpdate is empty if any number of clusters may change at once.
	MaxUpdate string
	// PaceHidden is set if the profile itself cannot be read, and with it its waves.
	PaceHidden bool
	// Ordered tells whether the profile names waves.
	Ordered bool
	// Waves leaves out those without clusters.
	Waves []Wave
}

// Wave is the clusters that take their turn together.
type Wave struct {
	// Number counts from 1.
	Number int
	// Selector is empty for the clusters that match no wave.
	Selector   string
	Placements []*Placement
}

// Rollout sorts the profile's placements into waves.
func (p *Profile) Rollout() Rollout {
	rollout := Rollout{Profile: p, PaceHidden: p.stored == nil}
	var order selection.Order
	if p.stored != nil {
		// An order that cannot be read is the profile's Problem already.
		order, _ = selection.Waves(p.stored)
		if limit := p.stored.Spec.MaxUpdate; selection.Width(limit, max(1, p.Clusters)) > 0 {
			rollout.MaxUpdate = limit.String()
		}
	}
	rollout.Ordered = len(order) > 0
	members := make([][]*Placement, len(order)+1)
	for _, placement := range p.Placements {
		wave := len(order)
		if registration := placement.Cluster.Registration; registration != nil {
			wave = order.Wave(registration)
		}
		members[wave] = append(members[wave], placement)
	}
	for i, placements := range members {
		wave := Wave{Number: i + 1, Placements: placements}
		if i < len(order) {
			wave.Selector = order[i].String()
		}
		if len(placements) > 0 {
			rollout.Waves = append(rollout.Waves, wave)
		}
	}
	return rollout
}

// Done tells whether the hub has nothing left to do there. A rollout does not wait for a policy engine that is silent.
func (p *Placement) Done() bool { return p.Green() || p.State == Unconfirmed }

// Updating tells whether the cluster has been given its turn, and has not passed its checks yet.
func (p *Placement) Updating() bool {
	return p.State == Progressing || p.Status.Rollout != nil && p.Status.Rollout.Updating
}

// Done counts the placements that are.
func (r Rollout) Done() (n int) {
	for _, p := range r.Placements {
		if p.Done() {
			n++
		}
	}
	return n
}

// Once tells whether each cluster keeps what it was first given, whatever the profile says now.
func (r Rollout) Once() bool { return r.Mode == configv1.SyncModeOneTime }

// UnderWay tells whether some cluster is changing, or waits for its turn.
func (r Rollout) UnderWay() bool {
	return slices.ContainsFunc(r.Placements, func(p *Placement) bool { return p.Updating() || p.State == Queued })
}

// FindingsOf gives the profile's own.
func (f *Fleet) FindingsOf(profile *Profile) []Finding {
	return slices.DeleteFunc(slices.Clone(f.Findings), func(finding Finding) bool { return finding.Profile != profile.ID })
}

// Stopped tells that clusters wait for their turn behind one that needs attention, in view or not.
func (r Rollout) Stopped() bool {
	return (r.Elsewhere != nil || r.State.NeedsAttention()) && slices.ContainsFunc(r.Placements, func(p *Placement) bool { return p.Reason == edictv1.ReasonQueued })
}

// Rollouts has those that need attention first, and then those under way. It leaves out profiles that have nothing to roll out and no fault.
func (f *Fleet) Rollouts() (all []Rollout) {
	for _, profile := range f.Profiles {
		if profile.Mode != configv1.SyncModeDryRun && (profile.Clusters > 0 || profile.State.NeedsAttention()) {
			all = append(all, profile.Rollout())
		}
	}
	urgency := func(r Rollout) int { return 2*one(r.State.NeedsAttention() || r.Stopped()) + one(r.UnderWay()) }
	slices.SortStableFunc(all, func(a, b Rollout) int { return urgency(b) - urgency(a) })
	return all
}

// Gone tells a profile that has been deleted from one that the viewer may not read.
func (f *Fleet) Gone(id string) bool {
	kind, namespace := configv1.ClusterProfileKind, object.ProfileName(id).Namespace
	if namespace != "" {
		kind = configv1.ProfileKind
	}
	profile := f.Profile(id)
	return (profile == nil || profile.stored == nil) && f.gapIn(kind, namespace) == ""
}
