// Package cluster is one profile's way to one cluster: where an object is, which marks it gets,
// the one way in which it is sent, and what a failed request means.
package cluster

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
)

// parallelRequests is how many independent objects one pass works on at a time.
const parallelRequests = 16

// Client serves one pass.
type Client struct {
	claims.Owner
	// Hub is the management cluster, for Local objects.
	Remote, Hub *kube.Connection
	Helm        *helm.Client
	// Subscription starts the next pass when something that this one followed changes.
	Subscription *kube.Subscription
	Redactor     *redact.Redactor
}

// Conn is the connection to the cluster that an object is in.
func (c *Client) Conn(id object.ID) *kube.Connection {
	if id.Local {
		return c.Hub
	}
	return c.Remote
}

// Locate finds an object's address. Unless exact is set, any version that is served will do.
func (c *Client) Locate(ctx context.Context, id object.ID, version string, exact bool) (kube.Address, error) {
	resolve := c.Conn(id).ResolveAnyVersion
	if exact {
		resolve = c.Conn(id).Resolve
	}
	resource, err := resolve(ctx, id.WithVersion(version))
	return resource.At(id.Namespace, id.Name), err
}

// Scope asks the cluster whether kinds have a namespace, once for each that it lacks.
func (c *Client) Scope(ctx context.Context) func(*revision.Object) (namespaced, known bool) {
	type kind struct {
		schema.GroupVersionKind
		local bool
	}
	unresolved := map[kind]bool{}
	return func(o *revision.Object) (bool, bool) {
		k := kind{o.Key.WithVersion(o.Version), o.Local}
		if unresolved[k] {
			return false, false
		}
		resource, err := c.Conn(object.ID{Local: o.Local}).Resolve(ctx, k.GroupVersionKind)
		unresolved[k] = err != nil
		return resource.Namespaced, err == nil
	}
}

// Watched is the scope of the watch that shows what was deployed of a resource.
func (c *Client) Watched(resource kube.Resource) kube.Scope {
	return kube.Scope{Resource: resource, Selector: edictv1.RegistrationLabel + "=" + c.Registration()}
}

// Follow has the next pass start when a deployed object changes.
func (c *Client) Follow(id object.ID, at kube.Address) *kube.Informer {
	return c.Subscription.Follow(c.Conn(id), c.Watched(at.Resource), at.NamespacedName)
}

// FollowKinds has the next pass start as soon as any CRD changes.
func (c *Client) FollowKinds(conn *kube.Connection) *kube.Informer {
	return c.Subscription.Follow(conn, kube.Scope{Resource: kube.CRDs}, types.NamespacedName{})
}

// ChartEdits gives the edits as they reach the objects of a release.
func (c *Client) ChartEdits(ctx context.Context, edits revision.Edits, namespace string) revision.Edits {
	return edits.In(namespace, func(kind schema.GroupVersionKind) bool {
		resource, err := c.Remote.Resolve(ctx, kind)
		return err != nil || resource.Namespaced
	})
}

// ChartID puts a chart's object in the release's namespace if it needs one and has none.
func (c *Client) ChartID(ctx context.Context, body map[string]any, namespace string) (object.ID, error) {
	key := object.KeyOf(body)
	key.Namespace = cmp.Or(key.Namespace, namespace)
	resource, err := c.Remote.ResolveAnyVersion(ctx, object.Wrap(body).GroupVersionKind())
	return object.ID{Key: key.Scoped(err != nil || resource.Namespaced)}, err
}

// InParallel works on a few items at a time.
func InParallel[T any](items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error { work(item); return nil })
	}
	_ = group.Wait()
}
