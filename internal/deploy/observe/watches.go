package observe

import (
	"context"
	"fmt"
	"iter"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
)

// watch follows one object.
type watch struct {
	*kube.Informer
	at kube.Address
}

// watches follows each object of an inventory whose drift matters.
func watches(ctx context.Context, c *cluster.Client, inventory *configv1.Inventory) iter.Seq2[*configv1.ObjectEntry, watch] {
	return func(yield func(*configv1.ObjectEntry, watch) bool) {
		locate := locator(c)
		for _, entry := range plan.Entries(inventory) {
			id := plan.IDOf(entry)
			at, err := locate(ctx, id, entry.Version, false)
			if err == nil && !entry.Unwatched && !yield(entry, watch{c.Follow(id, at), at}) {
				return
			}
		}
	}
}

// Follow watches all that an inventory lists, and says which kinds cannot be watched.
func Follow(ctx context.Context, c *cluster.Client, inventory *configv1.Inventory) (blind []string) {
	seen := map[*kube.Informer]bool{}
	for entry, w := range watches(ctx, c, inventory) {
		if err := w.Blind(); err != nil && !seen[w.Informer] {
			seen[w.Informer], blind = true, append(blind, fmt.Sprintf("%s cannot be watched: %v", plan.IDOf(entry).GroupKind, err))
		}
	}
	slices.Sort(blind)
	return blind
}

// Edited tells whether a watch shows an object otherwise than an inventory has it. A watch that lags behind a write does so too.
func Edited(ctx context.Context, c *cluster.Client, inventory *configv1.Inventory) bool {
	for entry, w := range watches(ctx, c, inventory) {
		if live, _ := w.Get(w.at.NamespacedName); w.Err() == nil && entry.Stamp != "" && live.Stamp != entry.Stamp {
			return true
		}
	}
	return false
}
