package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Engines is Run for content that is deployed no further. It heeds only the engines.
func Engines(ctx context.Context, in Input, memory *Memory) Proof {
	proof := Proof{Problems: plan.Problems{}}
	kind, patienceEnds := memory.failureKind(in)
	if memory.judgePolicies(ctx, in, kind, &proof); kind == problem.InProgress && len(proof.Problems) > 0 {
		proof.RetryAt = problem.Earlier(proof.RetryAt, patienceEnds)
	}
	return proof
}

// policy is a policy or an exception that is deployed, with what the cluster shows of it.
type policy struct {
	object.ID
	entry   *configv1.ObjectEntry
	feature configv1.FeatureID
	engine  policyengine.Engine
	role    policyengine.Role
	// sensitive is set if a Secret may have shaped it.
	sensitive bool

	at kube.Address
	policyengine.Readiness
	action string
	// found is set if it was seen with the content that was last written, and missing if it surely is not there.
	found, missing bool
}

// policiesOf gives those that are to be in force. With leaving, it also gives those that are yet to be deleted.
func policiesOf(inventory *configv1.Inventory, leaving bool) (all []*policy) {
	add := func(entry *configv1.ObjectEntry, feature configv1.FeatureID, sensitive bool) {
		if engine, role := policyengine.Of(plan.IDOf(entry).GroupKind); engine != nil {
			all = append(all, &policy{ID: plan.IDOf(entry), entry: entry, feature: feature, engine: engine, role: role, sensitive: sensitive})
		}
	}
	for i := range inventory.Objects {
		if entry := &inventory.Objects[i]; leaving || entry.Digest != "" && !entry.Leaving {
			add(entry, entry.Feature(), entry.Sensitive)
		}
	}
	for _, release := range inventory.Releases {
		entries := release.Policies
		// Its objects also have what an upgrade is yet to bring.
		if len(release.Objects) > 0 && (leaving || !release.Pending) {
			entries = release.Objects
		}
		for i := 0; (leaving || !release.Leaving) && i < len(entries); i++ {
			add(&entries[i], configv1.FeatureHelm, release.Sensitive)
		}
	}
	return all
}

// judgePolicies finds out whether each policy is in force: its engine is alive, and has spoken of
// this content. It tells whether policies that these replace may go.
func (m *Memory) judgePolicies(ctx context.Context, in Input, kind problem.Kind, proof *Proof) (accepted bool) {
	policies := policiesOf(&in.Result.Inventory, false)
	for _, p := range policies {
		m.look(ctx, in.Client, p)
	}
	bodies := sync.OnceValue(func() revision.Bodies {
		return revision.Index([]*revision.Revision{cmp.Or(in.Wanted, &revision.Revision{})})
	})
	proof.Policies, proof.Links = actionsOf(in, policies, bodies), linksOf(policies, bodies)
	m.webhooks.test(ctx, in, policies)
	proof.RetryAt = problem.Earlier(proof.RetryAt, m.webhooks.due)

	accepted = true
	var silent []string
	notes := map[string][]string{}
	doubt := func(p *policy, why string) {
		if proof.Unconfirmed = append(proof.Unconfirmed, p.String()); !slices.Contains(silent, why) {
			silent = append(silent, why)
		}
	}
	for _, p := range policies {
		fault := func(format string, args ...any) {
			proof.Problems.Add(p.feature, problem.New(kind, format, args...))
		}
		switch answer := m.webhooks.answerFor(p); {
		case p.missing && in.SyncMode == configv1.SyncModeContinuousWithDriftDetection:
			// That is handled as drift.
		case p.missing:
			fault("%s is not in the cluster, and syncMode %s does not put it back", p.ID, in.SyncMode)
		case p.engine.Webhook() == nil:
			if p.Binds != "" && lacksPolicy(ctx, in.Client, p, policies) {
				accepted = false
				fault("%s binds the policy %s, which is not in the cluster", p.ID, p.Binds)
			} else if why := whyUnbound(ctx, in.Client, p, policies); why != "" {
				// It is no failure, or a profile that depends on this one could never bring the binding.
				accepted = accepted && kind != problem.InProgress
				doubt(p, why)
			}
		case answer.offline != nil:
			accepted = false
			proof.Problems.Add(p.feature, answer.offline)
		case answer.dead != "":
			accepted = false
			fault("%s", answer.dead)
		case answer.idle != "":
			fault("%s has no effect: %s", p.ID, answer.idle)
		case p.State == policyengine.NotReady:
			accepted = false
			fault("%s is not ready, says its engine: %s", p.ID, problem.Line(in.Client.Redactor.Text(p.Reason), 500))
		case m.webhooks.rejected[p.ID] != "":
			accepted = false
			fault("%s is stored, but %s refuses its content: %s", p.ID, p.engine, m.webhooks.rejected[p.ID])
		case !answer.alive || !p.found || p.role == policyengine.Policy && !m.webhooks.confirms(p):
			// An engine that is there will speak in a moment, and what this replaces stays until then.
			accepted = accepted && (!answer.alive || kind != problem.InProgress)
			doubt(p, answer.why(p))
		case p.Reason != "":
			notes[p.Reason] = append(notes[p.Reason], p.String())
		}
	}
	if len(proof.Unconfirmed) > 0 {
		proof.Doubt = problem.New(problem.Unconfirmed, "%d unconfirmed, as %s: %s", len(proof.Unconfirmed), problem.Join(silent, 2), problem.Join(proof.Unconfirmed, 3))
		if settles := m.changedAt.Add(uptake); time.Now().Before(settles) {
			proof.RetryAt = problem.Earlier(proof.RetryAt, settles)
		}
	}
	for _, note := range slices.Sorted(maps.Keys(notes)) {
		proof.Warnings = append(proof.Warnings, fmt.Sprintf("%s: in force, but %s", problem.Join(notes[note], 3), note))
	}
	return accepted
}

// look reads a policy from the watch, which it follows. That may lag behind the hub's own writes
// until those have settled. Only then is the cluster asked for one that the watch does not show.
func (m *Memory) look(ctx context.Context, c *cluster.Client, p *policy) {
	var err error
	if p.at, err = c.Locate(ctx, p.ID, p.entry.Version, false); err != nil {
		c.FollowKinds(c.Conn(p.ID))
		p.missing = kube.IsKindMissing(err)
		return
	}
	p.Namespace = p.at.Namespace
	informer := c.Follow(p.ID, p.at)
	// A watch that fails shows nothing.
	_ = informer.Wait(ctx)
	meta, shown := informer.Get(p.at.NamespacedName)
	if p.action = meta.Action; time.Since(m.changedAt) <= uptake {
		// A chart's object bears no mark of its content.
		current := meta.Hash == cluster.Hash(p.entry.Digest) || p.entry.Digest == "" && time.Since(m.chartChangedAt) > uptake
		if p.found = shown && current; p.found {
			p.Readiness = meta.Readiness
		}
	} else if p.found, p.Readiness = shown, meta.Readiness; !shown {
		body, err := c.Conn(p.ID).Get(ctx, p.at)
		p.found, p.missing, p.Readiness = body != nil, body == nil && err == nil, policyengine.Read(body)
		p.action = policyengine.Action(body)
	}
}
