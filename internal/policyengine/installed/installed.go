// Package installed reads a cluster's policies and engines once, as they are or as some changes would leave them.
package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// Cluster remembers what it has read. It is not safe for concurrent use.
type Cluster struct {
	// Kinds are all that can be listed, and Unserved the groups whose API did not answer.
	Kinds    []kube.Resource
	Unserved []string

	conn    *kube.Connection
	lists   map[listKey][]map[string]any
	objects map[object.Key]map[string]any
	// changes has nil for what would be deleted.
	changes map[object.Key]map[string]any
}

type listKey struct {
	kind     schema.GroupKind
	selector string
}

// Open learns which kinds the cluster serves.
func Open(conn *kube.Connection) (*Cluster, error) {
	kinds, err := conn.ListableKinds(false)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("cannot list its kinds: %s", kube.Cause(err))
	}
	slices.SortFunc(kinds, func(a, b kube.Resource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	c := &Cluster{Kinds: kinds, conn: conn, lists: map[listKey][]map[string]any{}, objects: map[object.Key]map[string]any{}}
	for version, cause := range failed {
		if c.Unserved = append(c.Unserved, version.Group); policyengine.InGroup(version.Group) {
			return nil, fmt.Errorf("cannot list the kinds of %s: %s", version, kube.Cause(cause))
		}
	}
	return c, nil
}

// With gives the cluster as it would be. A change to nil is a deletion.
func (c *Cluster) With(changes map[object.Key]map[string]any) *Cluster {
	next := *c
	next.changes = changes
	return &next
}

// KindOf is a resource's.
func KindOf(r kube.Resource) schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Resource finds how a kind is served.
func (c *Cluster) Resource(kind schema.GroupKind) (_ kube.Resource, served bool) {
	if i := slices.IndexFunc(c.Kinds, func(r kube.Resource) bool { return KindOf(r) == kind }); i >= 0 {
		return c.Kinds[i], true
	}
	return kube.Resource{}, false
}

// Each goes through the live objects of a kind, and keeps none. A kind that is not served has none.
func (c *Cluster) Each(ctx context.Context, kind schema.GroupKind, selector string, visit func(map[string]any)) error {
	resource, served := c.Resource(kind)
	if !served {
		return nil
	}
	if err := c.conn.Each(ctx, resource, "", selector, func(body map[string]any) bool { visit(body); return true }); err != nil && !kube.IsKindMissing(err) {
		return fmt.Errorf("cannot list %s: %s", kind, kube.Cause(err))
	}
	return nil
}

// List gives the objects of a kind that a label selector picks, in order. Callers must not change them.
func (c *Cluster) List(ctx context.Context, kind schema.GroupKind, selector string) (found []*unstructured.Unstructured, _ error) {
	picks, err := labels.Parse(selector)
	live, known := c.lists[listKey{kind, selector}]
	if !known && err == nil {
		err = c.Each(ctx, kind, selector, func(body map[string]any) { live = append(live, body) })
	}
	if err != nil {
		return nil, err
	}
	c.lists[listKey{kind, selector}] = live
	for _, body := range live {
		if _, changes := c.changes[object.KeyOf(body)]; !changes {
			found = append(found, object.Wrap(body))
		}
	}
	for key, body := range c.changes {
		if key.GroupKind == kind && body != nil && picks.Matches(labels.Set(object.Wrap(body).GetLabels())) {
			found = append(found, object.Wrap(body))
		}
	}
	slices.SortFunc(found, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return found, nil
}

// Pick goes through the objects of a kind with that namespace, name and labels. An empty one picks any.
func (c *Cluster) Pick(ctx context.Context, kind schema.GroupKind, namespace, name, selector string, visit func(*unstructured.Unstructured)) error {
	if namespace != "" && name != "" {
		body, err := c.Reader(ctx)(kind, namespace, name)
		if body != nil {
			visit(object.Wrap(body))
		}
		return err
	}
	all, err := c.List(ctx, kind, selector)
	for _, o := range all {
		if cmp.Or(namespace, o.GetNamespace()) == o.GetNamespace() && cmp.Or(name, o.GetName()) == o.GetName() {
			visit(o)
		}
	}
	return err
}

// Reader gives single objects.
func (c *Cluster) Reader(ctx context.Context) policyengine.Reader {
	return func(kind schema.GroupKind, namespace, name string) (map[string]any, error) {
		key := object.Key{GroupKind: kind, Namespace: namespace, Name: name}
		resource, served := c.Resource(kind)
		if body, changes := c.changes[key]; changes || !served {
			return body, nil
		} else if body, known := c.objects[key]; known {
			return body, nil
		}
		body, err := c.conn.Get(ctx, resource.At(namespace, name))
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %s", key, kube.Cause(err))
		}
		c.objects[key] = body
		return body, nil
	}
}

// Policies gives the policies and exceptions of all engines, and Kyverno's clean-up policies.
func (c *Cluster) Policies(ctx context.Context) (all []*unstructured.Unstructured, _ error) {
	var kinds []schema.GroupKind
	for _, r := range c.Kinds {
		kinds = append(kinds, KindOf(r))
	}
	for key := range c.changes {
		kinds = append(kinds, key.GroupKind)
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	for _, kind := range slices.Compact(kinds) {
		if _, role := policyengine.Of(kind); role != policyengine.None || policyengine.Retired(kind) {
			found, err := c.List(ctx, kind, "")
			if all = append(all, found...); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// Engine gives nil if the cluster has no Deployment of it.
func (c *Cluster) Engine(ctx context.Context, engine policyengine.EventSource) (*policyengine.Installation, error) {
	_, selector := engine.Selectors()
	deployments, err := c.List(ctx, schema.GroupKind{Group: "apps", Kind: "Deployment"}, selector)
	for _, deployment := range deployments {
		if in, err := policyengine.ReadInstallation(engine, deployment.Object, c.Reader(ctx)); in != nil || err != nil {
			return in, err
		}
	}
	return nil, err
}
