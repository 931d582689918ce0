// Package intervention reads what a set of Interventions asks for now, and makes new ones. They are never
// edited: one that ends another names it, so their order and the clocks of those who made them do not matter.
package intervention

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

// Order is an Intervention as it concerns one cluster.
type Order struct {
	*edictv1.Intervention
	Target edictv1.InterventionTarget
}

// Orders are those for one profile on one cluster. The zero value asks for nothing.
type Orders struct {
	// Rollback is in force, if it is set. So is Audit, a break-glass that switches policies to Audit.
	Rollback, Audit *Order
	// Until is the end of the last break-glass that is in force.
	Until     time.Time
	Approvals []string
	// Open has the rollbacks and break-glasses that have not ended, and All every one. Both have the oldest first.
	Open, All []*Order
}

// For picks the orders of one profile and cluster.
func For(all []edictv1.Intervention, profile string, cluster types.NamespacedName, now time.Time) (orders Orders) {
	ended := map[string]bool{}
	for i := range all {
		one := &all[i]
		at := slices.IndexFunc(one.Spec.Clusters, func(t edictv1.InterventionTarget) bool { return t.Name == cluster.Name })
		if at < 0 || one.Spec.Profile != profile || one.Namespace != cluster.Namespace {
			continue
		}
		orders.All = append(orders.All, &Order{one, one.Spec.Clusters[at]})
		for _, name := range one.Spec.Ends {
			ended[name] = true
		}
	}
	slices.SortFunc(orders.All, func(a, b *Order) int {
		return cmp.Or(a.Spec.Time.Compare(b.Spec.Time.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, o := range orders.All {
		switch spec := &o.Spec; {
		case ended[o.Name]:
		case spec.Action == edictv1.InterventionApprove:
			orders.Approvals = append(orders.Approvals, spec.Approves)
		case spec.Action == edictv1.InterventionRollback:
			orders.Rollback, orders.Open = o, append(orders.Open, o)
		case spec.Action == edictv1.InterventionBreakGlass && spec.Until.After(now):
			if orders.Open = append(orders.Open, o); spec.Audit {
				orders.Audit = o
			}
			if spec.Until.After(orders.Until) {
				orders.Until = spec.Until.Time
			}
		}
	}
	return orders
}

// Pin is the order that chooses the cluster's Revision in place of Git, or nil.
func (o Orders) Pin() *Order { return cmp.Or(o.Rollback, o.Audit) }

// Names gives the open ones with those actions.
func (o Orders) Names(actions ...edictv1.InterventionAction) (names []string) {
	for _, order := range o.Open {
		if slices.Contains(actions, order.Spec.Action) {
			names = append(names, order.Name)
		}
	}
	return names
}

// NextEnd is when the first break-glass ends. It is zero if there is none.
func (o Orders) NextEnd() (end time.Time) {
	for _, order := range o.Open {
		if order.Spec.Until != nil {
			end = problem.Earlier(end, order.Spec.Until.Time)
		}
	}
	return end
}

// Retention is how long an Intervention stays once it has no effect. The history keeps it for longer.
const Retention = 7 * 24 * time.Hour

// Spent tells whether deleting one would change nothing but the record. all are those of its namespace.
func Spent(one *edictv1.Intervention, all []edictv1.Intervention, now time.Time) bool {
	for _, target := range one.Spec.Clusters {
		orders := For(all, one.Spec.Profile, types.NamespacedName{Namespace: one.Namespace, Name: target.Name}, now)
		// What it has ended would be back without it.
		if slices.ContainsFunc(orders.Open, func(o *Order) bool { return o.Name == one.Name }) ||
			slices.ContainsFunc(orders.All, func(o *Order) bool { return slices.Contains(one.Spec.Ends, o.Name) }) {
			return false
		}
	}
	return true
}

// ByProfile is the name of the cache's index of Interventions.
const ByProfile = "profile"

// Index adds that index.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &edictv1.Intervention{}, ByProfile, func(o client.Object) []string {
		one, _ := o.(*edictv1.Intervention)
		return []string{one.Spec.Profile}
	})
}

// Cached gives a profile's Interventions, which must not be changed.
func Cached(ctx context.Context, cache client.Reader, profile string) ([]edictv1.Intervention, error) {
	var list edictv1.InterventionList
	err := cache.List(ctx, &list, client.MatchingFields{ByProfile: profile}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
