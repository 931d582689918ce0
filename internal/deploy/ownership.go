package deploy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// Hold tells the ledger what a ClusterSummary holds while it makes no pass. A nil inventory holds nothing.
func (e *Engine) Hold(owner claims.Owner, inventory *configv1.Inventory) {
	e.ledger.Publish(owner.Summary, e.claimsOf(owner, inventory))
	e.Peers.Publish(owner, inventory, true)
}

// Stored tells the ledger that a ClusterSummary's inventory would survive a crash as it is now.
func (e *Engine) Stored(owner claims.Owner) { e.ledger.Stored(owner.Summary) }

// Outranked tells whether another profile has taken something that the inventory lists.
func (e *Engine) Outranked(owner claims.Owner, inventory *configv1.Inventory) bool {
	for claim := range e.claimsOf(owner, inventory) {
		if holder, held := e.ledger.Other(claim, owner.Summary, claims.Holds); held && holder.Profile != owner.Profile {
			return true
		}
	}
	return false
}

func (e *Engine) claimsOf(owner claims.Owner, inventory *configv1.Inventory) map[claims.Claim]claims.Party {
	if inventory == nil {
		return nil
	}
	held := make(map[claims.Claim]claims.Party, len(inventory.Objects))
	add := func(id object.ID, digest, release string, leaving, pending, sensitive bool) {
		party := owner.Party(claims.Holds)
		if party.Digest, party.Pending, party.Sensitive = digest, pending, sensitive; leaving {
			party.Role, party.Release = claims.Leaves, release
		}
		held[e.claimOf(inventory.ClusterUID, id)] = party
	}
	for i := range inventory.Objects {
		entry := &inventory.Objects[i]
		add(plan.IDOf(entry), entry.Digest, entry.Release, entry.Leaving, entry.Pending, entry.Sensitive)
	}
	for i := range inventory.Releases {
		entry := &inventory.Releases[i]
		add(object.ID{Key: plan.KeyOf(entry)}, entry.Digest, "", entry.Leaving, entry.Pending, entry.MayBeSensitive())
	}
	return held
}

func (e *Engine) claimOf(clusterUID string, id object.ID) claims.Claim {
	if id.Local {
		clusterUID = e.hub.Health().UID
	}
	return claims.Claim{ClusterUID: clusterUID, Key: id.Key}
}

// standing is one pass's place among the profiles of a cluster.
type standing struct {
	engine     *Engine
	content    *plan.Content
	neighbours Neighbours
	wants      []claims.Claim
	lost       map[object.ID]*problem.Problem
	untaken    map[object.ID]bool
}

func (s *standing) claimOf(id object.ID) claims.Claim {
	return s.engine.claimOf(s.content.Inventory.ClusterUID, id)
}

func (s *standing) other(id object.ID, role claims.Role) (claims.Party, bool) {
	return s.engine.ledger.Other(s.claimOf(id), s.content.Owner.Summary, role)
}

// claim claims all that is wanted. A preview only asks whether it could.
func (e *Engine) claim(ctx context.Context, content *plan.Content, neighbours Neighbours) *standing {
	s := &standing{engine: e, content: content, neighbours: neighbours, lost: map[object.ID]*problem.Problem{}, untaken: map[object.ID]bool{}}
	claim := func(id object.ID, digest string) {
		if content.Preview {
			// One that only has to wait gets it in the end.
			if holder, held := s.other(id, claims.Holds); held {
				if conflict := s.conflictWith(ctx, id, digest, holder); conflict == nil || conflict.Kind == problem.Conflict {
					s.lost[id] = conflict
				}
			}
			return
		}
		s.wants = append(s.wants, s.claimOf(id))
		if holder, held := e.ledger.Acquire(s.claimOf(id), content.Owner.Party(claims.Holds)); held {
			s.lost[id], s.untaken[id] = s.conflictWith(ctx, id, digest, holder), holder.Digest == ""
		}
	}
	for _, item := range content.Items {
		if item.Want != nil && (item.Entry != nil || item.Barred == nil && !item.Guessed) {
			claim(item.ID, item.Want.Digest)
		}
	}
	for _, r := range content.Releases {
		if r.Want != nil && r.Key.Name != "" && (r.Entry != nil || r.Barred == nil || r.Want.Problem != nil) {
			claim(object.ID{Key: r.Key}, r.Want.Digest)
		}
	}
	return s
}

// conflictWith says why it is a problem that another holds it, unless both deploy the very same for one profile.
func (s *standing) conflictWith(ctx context.Context, id object.ID, digest string, holder claims.Party) *problem.Problem {
	switch me := s.content.Owner.Party(claims.Holds); {
	case me.Outranks(holder), holder.Role == claims.Leaves, s.neighbours.Departing(ctx, holder.Summary):
		return problem.New(problem.Awaiting, "%s: waiting for %s to hand it over", id, object.ProfileTitle(holder.Profile))
	case me.Tenant.IsSet() && !holder.Tenant.IsSet():
		return problem.New(problem.Conflict, "conflict: %s is managed by %s, which no tenant's tier outranks; remove it from this profile", id, object.ProfileTitle(holder.Profile))
	case holder.Profile != me.Profile:
		return heldBy(id, holder.Profile)
	case holder.Digest == digest:
		return nil
	case holder.Digest == "":
		return problem.New(problem.Awaiting, "%s: waiting for ClusterSummary %s, which deploys it too", id, holder.Summary)
	}
	return problem.New(problem.Conflict, "%s is also deployed, with other content, by ClusterSummary %s; put the cluster's name in the object's name", id, holder.Summary)
}

func heldBy(id object.ID, profile string) *problem.Problem {
	return problem.New(problem.Conflict, "conflict: %s is managed by %s; remove it from one of the two profiles, or give one a lower tier", id, object.ProfileTitle(profile))
}

// Lost tells whether another ClusterSummary holds it.
func (s *standing) Lost(id object.ID) bool {
	if _, lost := s.lost[id]; lost || s.content.Preview {
		return lost
	}
	_, held := s.other(id, claims.Holds)
	return held
}

// Held tells whether any ClusterSummary holds it.
func (s *standing) Held(id object.ID) bool {
	_, held := s.engine.ledger.Other(s.claimOf(id), types.NamespacedName{}, claims.Holds)
	return held
}

// Listed tells whether any ClusterSummary holds it, or has yet to let it go.
func (s *standing) Listed(id object.ID) bool {
	_, leaving := s.engine.ledger.Other(s.claimOf(id), types.NamespacedName{}, claims.Leaves)
	return leaving || s.Held(id)
}

// LeavesChart tells whether another ClusterSummary's chart is giving it up.
func (s *standing) LeavesChart(id object.ID) bool {
	party, _ := s.other(id, claims.Leaves)
	return party.Release != ""
}

// markSensitive precedes the writes, since each may wake another profile's preview before this pass has ended.
func (s *standing) markSensitive(p *plan.Plan) {
	for _, step := range slices.Concat(p.Objects, p.Releases) {
		if step.Sensitive() {
			s.engine.ledger.MarkSensitive(s.claimOf(step.ID), s.content.Owner.Summary)
		}
	}
}

// sensitive tells whether any profile may have put a Secret's values into a live object, by a source or by a chart.
func (s *standing) sensitive(id object.ID, live map[string]any) bool {
	named := object.MetaOf(object.Wrap(live)).Release
	release := object.ReleaseKey(named.Namespace, named.Name)
	return object.Wrap(live).GetAnnotations()[configv1.ReferenceKindAnnotation] == object.SecretKind.Kind ||
		s.engine.ledger.Sensitive(s.claimOf(id)) || s.engine.ledger.Sensitive(s.claimOf(object.ID{Key: release}))
}

// rest completes what the plan knows of the other profiles. It comes last, as the pass may have waited long for its cluster.
func (s *standing) rest(ctx context.Context, c *cluster.Client, live plan.Live) plan.Rest {
	rest := plan.Rest{Lost: s.lost, Untaken: s.untaken, Marked: map[object.ID]*problem.Problem{}, Holder: func(id object.ID) (plan.Holder, bool) {
		if party, found := s.other(id, claims.Holds); found {
			return plan.Holder{Profile: party.Profile, Leaving: s.neighbours.Departing(ctx, party.Summary)}, true
		}
		party, found := s.other(id, claims.Leaves)
		return plan.Holder{Profile: party.Profile, Leaving: true, Release: party.Release}, found
	}}
	for _, item := range s.content.Items {
		if item.Entry == nil {
			rest.Marked[item.ID] = s.markedByOther(ctx, item.ID, live.Objects[item.ID].Meta.Owner)
		}
	}
	for _, r := range s.content.Releases {
		if state := live.Releases[r.Key].Found(); r.Entry == nil && state != nil && !state.Absent() {
			rest.Marked[object.ID{Key: r.Key}] = s.markedByOther(ctx, object.ID{Key: r.Key}, state.Owner)
		}
	}
	if s.content.NeedsWishes(live) {
		rest.Wishes = s.wishes(ctx, c, live)
	}
	return rest
}

// markedByOther is the conflict with an owner whom only the live mark knows of.
func (s *standing) markedByOther(ctx context.Context, id object.ID, mark string) *problem.Problem {
	me := s.content.Owner
	if mark == "" || me.Marks(mark) {
		return nil
	}
	if profile, undecided := s.neighbours.Undecided(ctx, mark); undecided {
		return heldBy(id, profile)
	}
	// Its owner may have come a moment after this pass, and found the claim taken.
	for _, party := range s.engine.ledger.Wanting(s.claimOf(id)) {
		if (claims.Owner{Summary: party.Summary}).Marks(mark) && !me.Party(claims.Holds).Outranks(party) {
			return heldBy(id, party.Profile)
		}
	}
	return nil
}

// forDeletion holds the claim for a deletion, or says who is to take the thing over instead.
func (s *standing) forDeletion(id object.ID) *problem.Problem {
	if successor, found := s.engine.ledger.BeginDelete(s.claimOf(id), s.content.Owner.Party(claims.Holds)); found {
		return (&plan.Step{ID: id, Hold: plan.Successor, Other: object.ProfileTitle(successor.Profile)}).Problem()
	}
	return nil
}

// tellOfTaken is for the objects that have moved to or from a chart, which need not change any claim.
func (s *standing) tellOfTaken(result *execute.Result) {
	for _, key := range result.Taken {
		if party, found := s.other(object.ID{Key: key}, claims.Leaves); found {
			s.engine.wake(party.Summary)
		}
		// A source may have come back for it while the Helm action ran.
		_, wanted := s.other(object.ID{Key: key}, claims.Holds)
		result.TouchedOthers = result.TouchedOthers || wanted
	}
}

// tellSuccessors follows a Helm action, which may have marked what leaves its chart again, after a source had taken it.
func (s *standing) tellSuccessors(inventory *configv1.Inventory) {
	for i := range inventory.Objects {
		if entry := &inventory.Objects[i]; entry.Release != "" {
			if holder, held := s.other(plan.IDOf(entry), claims.Holds); held {
				s.engine.wake(holder.Summary)
			}
		}
	}
}

// publish ends the pass in the ledger.
func (s *standing) publish(inventory *configv1.Inventory, actions *execute.Actions) {
	owner := s.content.Owner
	held := s.engine.claimsOf(owner, inventory)
	for _, claim := range s.wants {
		if _, holds := held[claim]; !holds {
			held[claim] = owner.Party(claims.Wants)
		}
	}
	if key, running := actions.Running(); running {
		// Nobody may take a release while Helm works on it.
		claim, party := s.claimOf(object.ID{Key: key}), owner.Party(claims.Holds)
		party.Busy, party.Sensitive = true, held[claim].Sensitive
		held[claim] = party
	}
	s.engine.ledger.Publish(owner.Summary, held)
}
