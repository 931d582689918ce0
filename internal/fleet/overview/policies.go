package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/terminal"
)

type deployedPolicy struct {
	action    string
	placement *Placement
	awaited   *configv1.AwaitedPolicy
}

// Exception is one that a cluster has.
type Exception struct {
	history.Policy
	configv1.PolicyLink
	Cluster *Cluster
	// Profile is empty for one that no profile owns.
	Profile string
}

// Linked tells whether it is on record what the exception is about.
func (e Exception) Linked() bool { return e.Object != "" }

func (p *Placement) link(key object.Key) (link configv1.PolicyLink) {
	if i := slices.IndexFunc(p.Status.PolicyLinks, func(l configv1.PolicyLink) bool { return l.Object == key.Qualified() }); i >= 0 {
		return p.Status.PolicyLinks[i]
	}
	return link
}

// eachLatest gives what each placement has in force, as far as the history says.
func (f *Fleet) eachLatest(visit func(*Placement, *history.Moment)) {
	latest := map[pair]*history.Moment{}
	for _, t := range f.timelines() {
		latest[pair{t.Profile, t.Cluster.String()}] = t.Latest()
	}
	for _, p := range f.Placements() {
		visit(p, cmp.Or(latest[pair{p.ID, p.Cluster.ID}], &history.Moment{}))
	}
}

// AllPolicies adds to Policies those that a profile has deployed.
func (f *Fleet) AllPolicies() []*Policy {
	known := reported(f.Clusters...)
	f.eachLatest(func(p *Placement, m *history.Moment) {
		actions := map[object.Key]string{}
		for _, policy := range m.Policies {
			actions[policy.Key()] = policy.Action
		}
		for _, key := range p.Objects() {
			if !policyengine.HasResults(key.GroupKind) {
				continue
			}
			id, next := policyengine.IDOf(key.GroupKind, key.Namespace, key.Name), deployedPolicy{action: cmp.Or(actions[key], verify.UnknownAction), placement: p}
			if bound := p.link(key).Policies; len(bound) > 0 {
				id = bound[0]
			}
			for i, a := range p.Status.Awaited {
				if key == (history.Policy{Group: a.Group, Kind: a.Kind, Namespace: a.Namespace, Name: a.Name}).Key() {
					next.awaited = &p.Status.Awaited[i]
				}
			}
			// A native policy does what the strictest of its bindings says.
			if policy := known.of(id); strictness(next.action) >= strictness(policy.deployed[p.Cluster].action) {
				policy.deployed[p.Cluster] = next
			}
		}
	})
	return known.sorted()
}

func strictness(action string) int {
	return slices.Index([]string{policyengine.Defines, policyengine.Modifies, policyengine.Audits, verify.UnknownAction, policyengine.EnforcesInPart, policyengine.Enforces}, action)
}

// Objects are those that the profile has in the cluster, those of its releases included.
func (p *Placement) Objects() (keys []object.Key) {
	inventory := cmp.Or(p.Status.Inventory, &configv1.Inventory{})
	add := func(entries configv1.ObjectEntries) {
		for _, e := range entries {
			if !e.Local {
				keys = append(keys, plan.IDOf(&e).Key)
			}
		}
	}
	add(inventory.Objects)
	for _, release := range inventory.Releases {
		if add(release.Objects); len(release.Objects) == 0 {
			add(release.Policies)
		}
	}
	return keys
}

// Standing is a policy in one cluster.
type Standing struct {
	Result
	// Verdict has the action as its reason, and as its message how far the policy is from Enforce. It is green only where the policy is shown to enforce.
	Verdict Verdict
	// Profile is empty if none in view has deployed it.
	Profile string
	// Step is set if a person can let it enforce now.
	Step *Step
}

// Standings has one for each of the clusters that has the policy, the worst first.
func (p *Policy) Standings(clusters []*Cluster) (all []Standing) {
	for _, cluster := range clusters {
		d, deployed := p.deployed[cluster]
		s := Standing{Result: p.In(cluster), Verdict: Verdict{State: Idle, Reason: "Unmanaged", Message: "no profile in view has deployed it, so its action is not on record"}}
		if deployed {
			s.Profile, s.Verdict = d.placement.ID, d.verdict(s.Result)
		}
		if d.awaited != nil {
			s.Step = approval("To enforce it without the wait", s.Profile, d.awaited.Content)
		}
		if deployed || p.results[cluster] != nil {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b Standing) int {
		return cmp.Or(b.Verdict.State.Compare(a.Verdict.State), cmp.Compare(b.Count(), a.Count()))
	})
	return all
}

func (d deployedPolicy) verdict(r Result) Verdict {
	v, p := Verdict{State: Idle, Reason: d.action}, d.placement
	// With these, what is in place has passed its checks.
	sound := p.Green() || slices.Contains([]string{edictv1.ReasonAwaitingClean, edictv1.ReasonRolledBack}, p.Reason) && p.Cluster.Connection.Green() && len(p.Unconfirmed) == 0
	switch {
	case d.action == verify.UnknownAction:
		v.State, v.Message = Stale, "its action is not on record, or the history is not in view"
	case !sound:
		v.State, v.Message = p.State, fmt.Sprintf("as last deployed; its profile is %s here: %s", p.Word(), p.Message)
	case d.action == policyengine.Enforces:
		v.State, v.Message = Ready, "it enforces"
	case d.action == policyengine.Defines:
		v.Reason, v.Message = "Unbound", "no profile in view binds it"
	case d.action == policyengine.Modifies:
		v.Message = "it changes or makes objects, and refuses none"
	case d.awaited != nil:
		v.State, v.Message = Queued, d.awaited.Message
	case r.State == edictv1.Violating:
		v.Message = terminal.Count(r.Count(), "violation") + " in the way of Enforce"
	case r.State == edictv1.Compliant:
		v.Message = "its reports are clean, so no workload is in the way of Enforce"
	default:
		v.Message = "it is not known what Enforce would refuse, as its results are missing, partial or stale"
	}
	return v
}

// ActionCount is how many clusters have a policy with one action and state.
type ActionCount struct {
	Verdict
	N int
}

// Actions has the worst first.
func (p *Policy) Actions(clusters []*Cluster) (counts []ActionCount) {
	for _, s := range p.Standings(clusters) {
		v := Verdict{State: s.Verdict.State, Reason: s.Verdict.Reason}
		if i := slices.IndexFunc(counts, func(c ActionCount) bool { return c.Verdict == v }); i >= 0 {
			counts[i].N++
		} else {
			counts = append(counts, ActionCount{v, 1})
		}
	}
	return counts
}

// Exceptions gives those that exempt from a policy, and those that may, as it is not on record what they are about.
func (f *Fleet) Exceptions(policy *Policy) (all []Exception) {
	f.eachLatest(func(p *Placement, m *history.Moment) {
		owners := map[object.Key]string{}
		for _, e := range m.Exceptions {
			if e.Action == history.Unmanaged {
				owners[e.Key()] = ""
			}
		}
		for _, key := range p.Objects() {
			if _, role := policyengine.Of(key.GroupKind); role == policyengine.Exception {
				owners[key] = p.ID
			}
		}
		_, present := policy.deployed[p.Cluster]
		for key, owner := range owners {
			e := Exception{history.Policy{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}, p.link(key), p.Cluster, owner}
			sameEngine := strings.HasPrefix(strings.ToLower(policy.Source), "kyverno") && (key.Group == policyengine.LegacyGroup) == (policy.Source == "kyverno")
			if slices.Contains(e.Policies, policy.PolicyID) || !e.Linked() && sameEngine && (present || policy.results[p.Cluster] != nil) {
				all = append(all, e)
			}
		}
	})
	order := func(a, b Exception) int {
		return cmp.Or(cmp.Compare(a.Key().Qualified(), b.Key().Qualified()), Natural(a.Cluster.ID, b.Cluster.ID))
	}
	slices.SortStableFunc(all, order)
	return slices.CompactFunc(all, func(a, b Exception) bool { return order(a, b) == 0 })
}
