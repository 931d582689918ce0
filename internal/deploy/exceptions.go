package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

const (
	// ownerGrace is how long an exception that bears the hub's marks may be in no inventory: the pass that wrote it has yet to end.
	ownerGrace = 5 * time.Second
	// maxUnmanaged bounds the exceptions that are recorded one by one. The warning counts them all.
	maxUnmanaged = 1000
)

// guardExceptions records, and if asked removes, the exceptions that no profile owns. Each switches a policy off without touching it.
func (e *Engine) guardExceptions(ctx context.Context, c *cluster.Client, request Request, claims *standing, result *Result) {
	var (
		inventory = &result.Inventory
		left      []string
		digests   []string
		marked    = map[object.ID]time.Time{}
	)
	for _, kind := range exceptionKinds(request, inventory) {
		resource, items, err := watchKind(ctx, c, kind)
		if err != nil {
			// What was recorded must not be recorded again once the watch is back.
			result.Blind, digests = append(result.Blind, fmt.Sprintf("%s cannot be watched: %v", kind.GroupKind(), err)), append(digests, inventory.Unmanaged...)
			result.Standing = append(result.Standing, object.Key{GroupKind: kind.GroupKind()})
		}
		for name, meta := range items {
			id := object.ID{Key: object.Key{GroupKind: kind.GroupKind(), Namespace: name.Namespace, Name: name.Name}}
			if meta.Terminating || claims.Listed(id) || e.Peers.Owns(inventory.ClusterUID, id) {
				continue
			}
			if meta.Registration != "" {
				if marked[id] = request.State.marked[id]; marked[id].IsZero() {
					marked[id] = time.Now()
				}
				if ends := marked[id].Add(ownerGrace); time.Now().Before(ends) {
					if result.RetryBy(ends); slices.Contains(inventory.Unmanaged, meta.Stamp) {
						digests = append(digests, meta.Stamp)
					}
					result.Standing = append(result.Standing, id.Key)
					continue
				}
			}
			found := execute.Unmanaged{ID: id, At: resource.At(name.Namespace, name.Name), Meta: meta}
			found.Remove = request.Unmanaged == plan.UnmanagedRemoved && request.Drift == plan.DriftRepaired && !meta.Keep
			found.Told = len(digests) >= maxUnmanaged || !e.Peers.FirstToSee(request.Owner, meta.Stamp)
			told, gone := execute.Tell(ctx, c, found, result.Result)
			if told && !gone {
				digests = append(digests, meta.Stamp)
			}
			if !gone {
				left, result.Standing = append(left, id.String()), append(result.Standing, id.Key)
			}
		}
	}
	slices.Sort(digests)
	digests = slices.Compact(digests)
	inventory.Unmanaged, request.State.marked = digests[:min(len(digests), maxUnmanaged)], marked
	if slices.Sort(left); len(left) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("no profile owns %s: %s", problem.Count(len(left), "exception"), problem.Join(left, 3)))
	}
}

// exceptionKinds gives those that can exempt from the profile's policies, if it guards them.
func exceptionKinds(request Request, inventory *configv1.Inventory) []schema.GroupVersionKind {
	if request.Drift == plan.DriftIgnored || request.Unmanaged == plan.UnmanagedIgnored || request.Owner.Tenant.IsSet() {
		return nil
	}
	lists := [][]configv1.ObjectEntry{inventory.Objects}
	for _, release := range inventory.Releases {
		lists = append(lists, release.Policies)
	}
	for _, entries := range lists {
		for i := range entries {
			if kinds := policyengine.ExceptionsTo(plan.IDOf(&entries[i]).GroupKind); kinds != nil && !entries[i].Local {
				return kinds
			}
		}
	}
	return nil
}

// watchKind follows every object of a kind, and its CRD. It gives none while the cluster lacks the kind.
func watchKind(ctx context.Context, c *cluster.Client, kind schema.GroupVersionKind) (kube.Resource, map[types.NamespacedName]object.Meta, error) {
	name := types.NamespacedName{Name: strings.ToLower(kind.Kind) + "s." + kind.Group}
	definitions := c.Subscription.Follow(c.Remote, kube.Scope{Resource: kube.CRDs}, name)
	// This spares each pass a discovery of what is not there.
	if err := definitions.Wait(ctx); err == nil {
		if _, defined := definitions.Get(name); !defined {
			return kube.Resource{}, nil, nil
		}
	}
	resource, err := c.Remote.ResolveAnyVersion(ctx, kind)
	if kube.IsKindMissing(err) {
		return resource, nil, nil
	} else if err != nil {
		return resource, nil, err
	}
	informer := c.Subscription.Follow(c.Remote, kube.Scope{Resource: resource}, types.NamespacedName{})
	err = informer.Wait(ctx)
	return resource, informer.Items(), err
}
