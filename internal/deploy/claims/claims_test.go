package claims

import (
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/kube/object"
)

func party(name string, role Role) Party {
	return Party{Summary: types.NamespacedName{Name: name}, Profile: name, Role: role}
}

func TestHandOver(t *testing.T) {
	var woken []string
	l := NewLedger(func(name types.NamespacedName) { woken = append(woken, name.Name) })
	claim := Claim{ClusterUID: "c", Key: object.Key{Name: "x"}}
	publish := func(name string, role Role) {
		l.Publish(party(name, 0).Summary, map[Claim]Party{claim: party(name, role)})
	}

	publish("a", Holds)
	if holder, held := l.Acquire(claim, party("b", 0)); !held || holder.Profile != "a" {
		t.Fatalf("b took what a holds")
	}
	publish("b", Wants)
	woken = nil
	publish("b", Wants)
	publish("a", Leaves)
	if !slices.Equal(woken, []string{"b"}) {
		t.Errorf("woke %v, want b alone", woken)
	}
	if heir, found := l.BeginDelete(claim, party("a", 0)); !found || heir.Profile != "b" {
		t.Error("a may delete what b waits for")
	}
	if _, held := l.Acquire(claim, party("b", 0)); held {
		t.Error("b cannot take what a leaves")
	}
}

func TestTwoInventoriesListOneClaim(t *testing.T) {
	claim := Claim{ClusterUID: "c", Key: object.Key{Name: "x"}}
	for name, tc := range map[string]struct {
		pendingTier int32
		acquires    bool
		holder      string
	}{
		"the settled one holds":           {holder: "settled"},
		"unless it is outranked":          {pendingTier: -1, holder: "pending"},
		"or the other is at work already": {acquires: true, holder: "pending"},
	} {
		pending, settled := party("pending", Holds), party("settled", Holds)
		pending.Pending, pending.Tier = true, tc.pendingTier
		for _, order := range [][]Party{{pending, settled}, {settled, pending}} {
			l := NewLedger(func(types.NamespacedName) {})
			if tc.acquires {
				l.Acquire(claim, pending)
			}
			for _, p := range order {
				l.Publish(p.Summary, map[Claim]Party{claim: p})
			}
			if holder, _ := l.Other(claim, types.NamespacedName{}, Holds); holder.Profile != tc.holder || len(l.Wanting(claim)) != 1 {
				t.Errorf("%s, with %s first: %s holds, and %v want", name, order[0].Profile, holder.Profile, l.Wanting(claim))
			}
		}
	}
}

func TestAHandOverWaitsUntilItIsStored(t *testing.T) {
	var woken []string
	l := NewLedger(func(name types.NamespacedName) { woken = append(woken, name.Name) })
	claim, a := Claim{ClusterUID: "c", Key: object.Key{Name: "x"}}, party("a", 0).Summary
	// The second pass that leaves it stands for the one after a failed write.
	for _, role := range []Role{Holds, Leaves, Leaves} {
		l.Begin(a)
		l.Publish(a, map[Claim]Party{claim: party("a", role)})
		if holder, held := l.Acquire(claim, party("b", 0)); !held || holder.Role != role {
			t.Fatalf("b took what a has in role %d, before that was stored", role)
		}
	}
	woken = nil
	l.Stored(a)
	l.Stored(a)
	if !slices.Equal(woken, []string{"b"}) {
		t.Errorf("woke %v, want b once", woken)
	}
	if _, held := l.Acquire(claim, party("b", 0)); held {
		t.Error("b cannot take what a has left")
	}
}

func TestNeverTwoHolders(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	l := NewLedger(func(types.NamespacedName) {})
	names, claim := []string{"a", "b", "c"}, Claim{ClusterUID: "c", Key: object.Key{Name: "x"}}
	for step := range 5000 {
		me := party(names[random.IntN(3)], Role(1+random.IntN(3)))
		switch random.IntN(4) {
		case 0:
			l.Acquire(claim, me)
		case 1:
			l.BeginDelete(claim, me)
		case 2:
			l.Publish(me.Summary, map[Claim]Party{claim: me})
		default:
			l.Publish(me.Summary, nil)
		}
		if first, held := l.Other(claim, types.NamespacedName{}, Holds); held {
			if second, twice := l.Other(claim, first.Summary, Holds); twice {
				t.Fatalf("step %d: %s and %s both hold", step, first.Profile, second.Profile)
			}
		}
	}
	for _, name := range names {
		l.Publish(party(name, 0).Summary, nil)
	}
	if n := len(l.byClaim) + len(l.bySummary); n > 0 {
		t.Errorf("%d entries leak", n)
	}
}
