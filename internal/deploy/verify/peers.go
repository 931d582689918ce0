package verify

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// Peers is what the profiles of a cluster know of each other's policies, exceptions and probes.
// Admission judges all of them together, so no profile can be verified alone. It is safe for concurrent use.
type Peers struct {
	wake func(types.NamespacedName)

	mu sync.Mutex
	// all has each ClusterSummary that has any of those.
	all map[types.NamespacedName]*peer
}

type peer struct {
	claims.Owner
	clusterUID string
	// objects are its policies and exceptions.
	objects []object.ID
	// unmanaged has the digests of the exceptions that it has recorded.
	unmanaged []string
	// probing is set while its passes run the others' allow probes, and allowed has its own.
	probing bool
	allowed []*submitted
}

// NewPeers takes a function that starts a ClusterSummary's next pass, and does not block.
func NewPeers(wake func(types.NamespacedName)) *Peers {
	return &Peers{wake: wake, all: map[types.NamespacedName]*peer{}}
}

// Publish tells what a ClusterSummary has deployed. One that is resting runs no probes.
func (p *Peers) Publish(owner claims.Owner, inventory *configv1.Inventory, resting bool) {
	inventory = cmp.Or(inventory, &configv1.Inventory{})
	p.change(owner, func(me *peer) {
		me.clusterUID, me.objects, me.unmanaged = inventory.ClusterUID, nil, inventory.Unmanaged
		for _, one := range policiesOf(inventory, true) {
			me.objects = append(me.objects, one.ID)
		}
		if resting {
			me.probing, me.allowed = false, nil
		}
	})
}

// change wakes the others if their probes may now be judged differently.
func (p *Peers) change(owner claims.Owner, edit func(*peer)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := cmp.Or(p.all[owner.Summary], &peer{Owner: owner})
	me := *before
	me.Owner = owner
	edit(&me)
	if p.all[owner.Summary] = &me; len(me.objects)+len(me.allowed) == 0 {
		delete(p.all, owner.Summary)
	}
	if len(before.objects)+len(me.objects) > 0 && me.probing != before.probing || !sameProbes(me.allowed, before.allowed) {
		for _, other := range p.beside(me.Owner) {
			p.wake(other.Summary)
		}
	}
}

// beside gives the other profiles of the same registration, in a fixed order.
func (p *Peers) beside(owner claims.Owner) (others []*peer) {
	for name, other := range p.all {
		if name != owner.Summary && name.Namespace == owner.Summary.Namespace && other.Cluster == owner.Cluster {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b *peer) int { return cmp.Compare(a.Profile, b.Profile) })
	return others
}

// trade publishes a profile's allow probes. If it has policies, it gets those of the others, but not those of a tenant with less rights.
func (p *Peers) trade(owner claims.Owner, allowed []*submitted) (theirs []*submitted) {
	p.change(owner, func(me *peer) {
		me.probing, me.allowed = true, allowed
		for _, other := range p.beside(owner) {
			for i := 0; len(me.objects) > 0 && other.Tenant.Covers(owner.Tenant) && i < len(other.allowed); i++ {
				theirs = append(theirs, &submitted{Object: other.allowed[i].Object, secrets: other.allowed[i].secrets, profile: other.Profile})
			}
		}
	})
	return theirs
}

// blamed finds another profile that has a policy in a refusal, and will itself fail for it.
func (p *Peers) blamed(owner claims.Owner, refusal policyengine.Refusal) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.beside(owner) {
		if other.probing && owner.Tenant.Covers(other.Tenant) && slices.ContainsFunc(other.objects, func(id object.ID) bool { return refusal.Involves(id.GroupKind, id.Name) }) {
			return other.Profile
		}
	}
	return ""
}

// Owns tells whether any profile has deployed a policy or an exception to a cluster.
func (p *Peers) Owns(clusterUID string, id object.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.all {
		if one.clusterUID == clusterUID && slices.Contains(one.objects, id) {
			return true
		}
	}
	return false
}

// FirstToSee tells whether no profile of the registration has recorded an exception yet, and notes that this one does.
func (p *Peers) FirstToSee(owner claims.Owner, digest string) (first bool) {
	p.change(owner, func(me *peer) {
		first = !slices.ContainsFunc(append(p.beside(owner), me), func(one *peer) bool { return slices.Contains(one.unmanaged, digest) })
		if first {
			me.unmanaged = append(slices.Clip(me.unmanaged), digest)
		}
	})
	return first
}
