package plan

import (
	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Pair matches wanted objects with the inventory's entries. It asks scope only about
// objects that changed, so an idle pass makes no request. The wanted items come first, in order.
func Pair(wanted []*revision.Object, inventory []configv1.ObjectEntry, scope Scope) ([]*Item, problem.List) {
	entries := make(map[object.ID]*configv1.ObjectEntry, len(inventory))
	for i := range inventory {
		entries[IDOf(&inventory[i])] = &inventory[i]
	}
	var (
		items      []*Item
		duplicates problem.List
		byID       = make(map[object.ID]*Item, len(wanted))
	)
	for _, want := range wanted {
		item := identify(want, entries, scope)
		switch first := byID[item.ID]; {
		case first == nil:
			byID[item.ID] = item
			items = append(items, item)
		case want.Tier < first.Want.Tier:
			first.Want = want
		}
	}
	for _, want := range wanted {
		for _, id := range want.IDs() {
			if item := byID[id]; item != nil && item.Want != want && item.Want.Tier == want.Tier {
				duplicates.Add(problem.New(problem.Invalid, "%s is defined twice: in %s, and in %s; remove one, or give one reference a lower tier",
					item.ID, item.Want.Origin, want.Origin).At(item.Want.Origin.Place()))
				break
			}
		}
	}
	for i := range inventory {
		if id := IDOf(&inventory[i]); byID[id] == nil {
			items = append(items, &Item{ID: id, Entry: entries[id]})
		}
	}
	return items, duplicates
}

func identify(want *revision.Object, entries map[object.ID]*configv1.ObjectEntry, scope Scope) *Item {
	item := &Item{ID: object.ID{Key: want.Key, Local: want.Local}, Want: want}
	for _, id := range want.IDs() {
		if entries[id] != nil {
			item.ID, item.Entry = id, entries[id]
		}
	}
	if item.Settled() {
		return item
	}
	namespaced, known := scope(want)
	if item.Guessed = !known; known {
		item.ID.Key = want.Key.Scoped(namespaced)
		item.Entry = entries[item.ID]
	}
	return item
}
