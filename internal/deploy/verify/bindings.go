package verify

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// lacksPolicy tells a binding that does nothing.
func lacksPolicy(ctx context.Context, c *cluster.Client, binding *policy, own []*policy) bool {
	id := object.ID{Key: object.Key{GroupKind: policyengine.BoundKind(binding.GroupKind), Name: binding.Binds}, Local: binding.Local}
	if slices.ContainsFunc(own, func(p *policy) bool { return p.ID == id }) {
		return false
	}
	at, err := c.Locate(ctx, id, binding.entry.Version, false)
	if err != nil {
		return false
	}
	informer := c.Subscription.Follow(c.Conn(id), kube.Scope{Resource: at.Resource}, at.NamespacedName)
	err = informer.Wait(ctx)
	_, found := informer.Get(at.NamespacedName)
	return err == nil && !found
}

// whyUnbound is empty unless a native policy may lack a binding. All of the cluster's are watched only if the profile has none for it.
func whyUnbound(ctx context.Context, c *cluster.Client, p *policy, own []*policy) string {
	kind, needed := policyengine.BindingKind(p.GroupKind)
	// A binding that has gone is reported itself, and no longer tells what it named.
	if !needed || slices.ContainsFunc(own, func(b *policy) bool {
		return b.GroupKind == kind && b.Local == p.Local && (b.Binds == p.Name || b.missing)
	}) {
		return ""
	}
	id := object.ID{Key: object.Key{GroupKind: kind}, Local: p.Local}
	at, err := c.Locate(ctx, id, p.entry.Version, false)
	if err == nil {
		informer := c.Subscription.Follow(c.Conn(id), kube.Scope{Resource: at.Resource}, types.NamespacedName{})
		err = informer.Wait(ctx)
		for _, binding := range informer.Items() {
			if binding.Readiness.Binds == p.Name {
				return ""
			}
		}
	}
	if err != nil {
		return "the cluster's bindings cannot be read (" + problem.Line(kube.Cause(err), 300) + ")"
	}
	return "a policy that no " + kind.Kind + " names enforces nothing"
}
