// Package claims is the hub's ledger of which ClusterSummary holds, wants or is
// giving up each object and release. Marks on live objects and the cache of
// ClusterSummaries both lag; the ledger does not, so two passes that run at
// once can never both win, and nothing is deleted while someone waits for it.
package claims

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/tenant"
)

// Claim is an object or release in one physical cluster, however often that is registered.
type Claim struct {
	ClusterUID string
	object.Key
}

// Role is a party's interest in a claim.
type Role int

// The roles.
const (
	Wants Role = iota + 1
	Holds
	// Leaves lets another party take the claim in place, once that is stored.
	Leaves
)

// Party is one ClusterSummary's part in a claim.
type Party struct {
	Summary types.NamespacedName
	Profile string
	Role    Role
	// Digest is of the content that the party has applied.
	Digest string
	// Release is the one that the object has left, if it comes from a chart.
	Release string
	// Tier and Tenant decide between parties.
	Tier   int32
	Tenant tenant.Tenant
	// Pending is set if a write or a Helm action is due, whatever its digest.
	Pending bool
	// Busy is set while the party works on the claim in the background.
	Busy bool
	// Sensitive is set if the party may have put a Secret's values there.
	Sensitive bool
}

// Outranks goes by the lower tier, but an administrator comes before any tenant.
func (p Party) Outranks(other Party) bool {
	if p.Tenant.IsSet() != other.Tenant.IsSet() {
		return other.Tenant.IsSet()
	}
	return p.Tier < other.Tier
}

// precedes decides between two inventories that list one claim, as after a crash in the middle of a hand-over.
// The one with nothing pending would take the other's write for drift, so it holds until it has stored that it leaves.
func (p Party) precedes(other Party) bool {
	return p.Outranks(other) || !other.Outranks(p) && !p.Pending && other.Pending
}

// stake is a party as it is now, and as it was last published. published is zero for what it has acquired since.
type stake struct {
	claim Claim
	Party
	published Party
	// unstored is set while only memory says that the party leaves. After a crash it would hold the claim again, and take its heir's write for drift.
	unstored bool
	// acquired is set once a pass has gone by the claim. Until then only a stored inventory says that the party holds it.
	acquired bool
}

// Ledger is safe for concurrent use.
type Ledger struct {
	wake func(types.NamespacedName)

	mu sync.Mutex
	// Each stake is in both maps.
	byClaim   map[Claim][]*stake
	bySummary map[types.NamespacedName][]*stake
	// passing holds the summaries that are between Begin and Publish.
	passing map[types.NamespacedName]bool
}

// NewLedger makes a ledger that calls wake, which must not block, for each party to a claim that changes.
func NewLedger(wake func(types.NamespacedName)) *Ledger {
	return &Ledger{wake: wake, byClaim: map[Claim][]*stake{}, bySummary: map[types.NamespacedName][]*stake{}, passing: map[types.NamespacedName]bool{}}
}

// Other finds another summary with the given role; the first by name if there are several.
func (l *Ledger) Other(claim Claim, me types.NamespacedName, role Role) (Party, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.other(claim, me, role)
}

// Wanting gives the parties that wait for a claim.
func (l *Ledger) Wanting(claim Claim) (parties []Party) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.byClaim[claim] {
		if s.Role == Wants {
			parties = append(parties, s.Party)
		}
	}
	return parties
}

// Sensitive tells whether any party may have put a Secret's values there.
func (l *Ledger) Sensitive(claim Claim) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.byClaim[claim], func(s *stake) bool { return s.Sensitive })
}

// MarkSensitive makes a party sensitive until its next Publish.
func (l *Ledger) MarkSensitive(claim Claim, summary types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.find(claim, summary); s != nil {
		s.Sensitive = true
	}
}

// Begin keeps what a summary holds from being taken until its next Publish.
func (l *Ledger) Begin(summary types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passing[summary] = true
}

// Acquire makes me the holder, unless it returns another holder. One of a higher
// tier loses the claim, but not in the middle of its work.
func (l *Ledger) Acquire(claim Claim, me Party) (holder Party, held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mine := l.enter(claim, me.Summary)
	me.Role, me.Digest, me.Pending, me.Sensitive = Holds, mine.Digest, mine.Pending, mine.Sensitive
	holder, held = l.other(claim, me.Summary, Holds)
	leaver, leaves := l.other(claim, me.Summary, Leaves)
	early := leaves && mine.Role != Holds && l.find(claim, leaver.Summary).unstored
	if !held && (early || leaves && !me.Tenant.Covers(leaver.Tenant)) {
		// Nobody takes it before the leaving is stored, and a tenant must not keep alive what someone else withdraws.
		holder, held, me.Role = leaver, true, Wants
	} else if held && me.Outranks(holder) && !holder.Busy && !l.passing[holder.Summary] {
		holder.Role, held = Wants, false
		l.find(claim, holder.Summary).Role = Wants
		l.wake(holder.Summary)
	} else if held {
		me.Role = Wants
	}
	mine.Party, mine.acquired = me, !held
	return holder, held
}

// BeginDelete holds a claim for the time of its deletion, unless it returns an heir.
func (l *Ledger) BeginDelete(claim Claim, me Party) (heir Party, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if heir, found = l.other(claim, me.Summary, Holds); !found {
		heir, found = l.other(claim, me.Summary, Wants)
		found = found && heir.Tenant.Covers(me.Tenant)
	}
	if !found {
		mine := l.enter(claim, me.Summary)
		me.Role = Holds
		mine.Party, mine.acquired = me, true
	}
	return heir, found
}

// Publish replaces all of a summary's claims, and wakes the other parties to those that changed.
func (l *Ledger) Publish(summary types.NamespacedName, claims map[Claim]Party) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bySummary[summary] = slices.DeleteFunc(l.bySummary[summary], func(s *stake) bool {
		_, kept := claims[s.claim]
		if !kept {
			l.drop(s)
		}
		return !kept
	})
	for claim, party := range claims {
		if holder, held := l.other(claim, summary, Holds); held && party.Role == Holds {
			if theirs := l.find(claim, holder.Summary); !theirs.acquired && !l.passing[holder.Summary] && party.precedes(holder) {
				theirs.Role = Wants
			} else {
				party.Role = Wants
			}
		}
		s := l.enter(claim, summary)
		s.unstored = party.Role == Leaves && (s.unstored || l.passing[summary] && s.published.Role == Holds)
		if s.published != party && !s.unstored {
			l.wakeOthers(claim, summary)
		}
		s.Party, s.published = party, party
	}
	if delete(l.passing, summary); len(claims) == 0 {
		delete(l.bySummary, summary)
	}
}

// Stored says that a summary's inventory is stored as it was last published, so that others may take what it leaves.
func (l *Ledger) Stored(summary types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.bySummary[summary] {
		if s.unstored {
			s.unstored = false
			l.wakeOthers(s.claim, summary)
		}
	}
}

func (l *Ledger) other(claim Claim, me types.NamespacedName, role Role) (first Party, found bool) {
	for _, s := range l.byClaim[claim] {
		if s.Summary != me && s.Role == role && (!found || s.Summary.String() < first.Summary.String()) {
			first, found = s.Party, true
		}
	}
	return first, found
}

func (l *Ledger) find(claim Claim, summary types.NamespacedName) *stake {
	for _, s := range l.byClaim[claim] {
		if s.Summary == summary {
			return s
		}
	}
	return nil
}

// enter gives a summary's stake, which has no role if it is new.
func (l *Ledger) enter(claim Claim, summary types.NamespacedName) *stake {
	s := l.find(claim, summary)
	if s == nil {
		s = &stake{claim: claim, Party: Party{Summary: summary}}
		l.byClaim[claim], l.bySummary[summary] = append(l.byClaim[claim], s), append(l.bySummary[summary], s)
	}
	return s
}

func (l *Ledger) drop(s *stake) {
	if l.byClaim[s.claim] = slices.DeleteFunc(l.byClaim[s.claim], func(other *stake) bool { return other == s }); len(l.byClaim[s.claim]) == 0 {
		delete(l.byClaim, s.claim)
	}
	if s.published.Role != 0 {
		l.wakeOthers(s.claim, s.Summary)
	}
}

func (l *Ledger) wakeOthers(claim Claim, me types.NamespacedName) {
	for _, s := range l.byClaim[claim] {
		if s.Summary != me {
			l.wake(s.Summary)
		}
	}
}
