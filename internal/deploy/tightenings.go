package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Tightened is a wanted policy that only audits in the cluster, in whole or in part, and is to enforce.
type Tightened struct {
	*policyengine.Tightening
	revision.Held
	// Version changes with the live policy's spec.
	Version string
}

// Tightenings compares the wanted policies that are not in place with the live ones. It reads nothing while all are.
func (e *Engine) Tightenings(ctx context.Context, request Request) (found []Tightened, _ *problem.Problem) {
	c, inPlace := e.Client(request.Owner, request.Remote, request.State, request.Wanted.Redactor), map[string]bool{}
	for i := range request.Inventory.Objects {
		inPlace[request.Inventory.Objects[i].Digest] = true
	}
	compare := func(body map[string]any, release object.Key) *problem.Problem {
		key := object.KeyOf(body)
		resource, err := c.Remote.Resolve(ctx, object.Wrap(body).GroupVersionKind())
		key.Namespace = cmp.Or(key.Namespace, release.Namespace)
		var live map[string]any
		if key = key.Scoped(resource.Namespaced); err == nil {
			live, err = c.Remote.Get(ctx, resource.At(key.Namespace, key.Name))
		}
		if err != nil && !kube.IsKindMissing(err) {
			return c.Explain(object.ID{Key: key}, nil, err)
		} else if live == nil {
			return nil
		}
		revision.WithoutBreakGlass(live)
		if t := policyengine.Tightens(live, body); t != nil {
			t.Policy = t.Policy.DeepCopy()
			t.Policy.SetNamespace(key.Namespace)
			held := revision.Held{Key: key, Release: release, Actions: policyengine.ActionsOf(live)}
			found = append(found, Tightened{t, held, fmt.Sprint(object.Wrap(live).GetUID(), "/", object.Wrap(live).GetGeneration())})
		}
		return nil
	}
	for _, o := range request.Wanted.Objects {
		if _, role := policyengine.Of(o.Key.GroupKind); role == policyengine.Policy && !o.Local && !inPlace[o.Digest] && policyengine.Refuses(o.Body()) {
			if failure := compare(o.Body(), object.Key{}); failure != nil {
				return nil, failure
			}
		}
	}
	known := map[string][]map[string]any{}
	defer func() { request.State.enforcing = known }()
	for _, r := range request.Wanted.Releases {
		bodies, expanded := request.State.enforcing[r.Digest]
		if !expanded {
			var err error
			if bodies, err = e.enforcingPolicies(ctx, c, request, r); err != nil {
				return nil, c.ExplainRelease(r.Key(), err).OrAt(problem.Place{Field: r.Field})
			}
		}
		if bodies != nil {
			known[r.Digest] = bodies
		}
		for i := 0; i < len(bodies) && request.entryOf(r).Digest != r.Digest; i++ {
			if failure := compare(bodies[i], r.Key()); failure != nil {
				return nil, failure
			}
		}
	}
	return found, nil
}

// entryOf gives an empty one for a release that the inventory lacks.
func (r *Request) entryOf(release *revision.Release) *configv1.ReleaseEntry {
	for i := range r.Inventory.Releases {
		if plan.KeyOf(&r.Inventory.Releases[i]) == release.Key() {
			return &r.Inventory.Releases[i]
		}
	}
	return &configv1.ReleaseEntry{}
}

// enforcingPolicies expands a chart only if it is to replace a release that may have policies. It gives nil otherwise.
func (e *Engine) enforcingPolicies(ctx context.Context, c *cluster.Client, request Request, r *revision.Release) ([]map[string]any, error) {
	entry := request.entryOf(r)
	if r.Problem != nil || r.Absent || entry.Digest == r.Digest || entry.Digest != "" && len(entry.Policies) == 0 {
		return nil, nil
	} else if entry.Digest == "" {
		if state, err := c.Helm.State(ctx, r.Namespace, r.Name); err != nil || state.Absent() || entry.Pending && state.Revision == 1 {
			return nil, err
		}
	}
	chart, err := e.expand(ctx, c, r, request.Wanted.Edits)
	if err != nil {
		return nil, err
	}
	bodies, err := chart.Change.Bodies()
	return slices.DeleteFunc(append([]map[string]any{}, bodies...), func(body map[string]any) bool { return !policyengine.Refuses(body) }), err
}

// Holding gives the wanted Revision in which those policies wait. An enforcing policy that one of them is to replace stays meanwhile.
func (e *Engine) Holding(ctx context.Context, request Request, held []revision.Held) *revision.Revision {
	var (
		kept   []*revision.Object
		doubts problem.List
	)
	items, _ := plan.Pair(request.Wanted.Objects, request.Inventory.Objects, func(*revision.Object) (bool, bool) { return false, false })
	for _, item := range items {
		if item.Want != nil || item.ID.Local || !slices.ContainsFunc(held, func(h revision.Held) bool { return policyengine.MayReplace(h.Key.GroupKind, item.ID.GroupKind) }) {
			continue
		}
		applied, _, _ := e.applied(ctx, request.Wanted, new(request.Inventory), true)
		if o := revision.Index(applied).Find(item.ID.Name, item.Entry.Digest); o == nil {
			doubts.Add(problem.New(problem.Invalid, "%s may be needed until its successor enforces", item.ID))
		} else if policyengine.Refuses(o.Body()) {
			kept = append(kept, o)
		}
	}
	wanted := request.Wanted.Holding(held, kept)
	if len(doubts) > 0 {
		wanted.Doubts = slices.Concat(wanted.Doubts, doubts)
	}
	return wanted
}
