package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// findContents lists what a Namespace or CRD holds, once nothing else has to go before it.
func (r *reader) findContents(ctx context.Context, t *target) {
	adopted := t.Meta.Adoption != "" || t.entry != nil && t.entry.Adopted
	if !t.leaves || !t.ID.HoldsOthers() || t.Presence != plan.Present || t.Meta.Terminating || t.Meta.Keep || adopted || r.Leave {
		return
	}
	others := slices.ContainsFunc(r.Items, func(item *plan.Item) bool { return item.Leaves && !item.Entry.Held && !item.ID.HoldsOthers() }) ||
		slices.ContainsFunc(r.Releases, (*plan.Release).Goes)
	if r.Preview || r.GraceOver && !others {
		t.Contents = contentsOf(ctx, r.Client, t.ID)
	}
}

func contentsOf(ctx context.Context, c *cluster.Client, holder object.ID) *plan.Contents {
	conn, contents := c.Conn(holder), &plan.Contents{Objects: map[object.ID]object.Meta{}, Versions: map[schema.GroupKind]string{}}
	var (
		namespace string
		resources []kube.Resource
		err       error
		mu        sync.Mutex
	)
	if holder.GroupKind == object.NamespaceKind {
		namespace = holder.Name
		resources, err = conn.ListableKinds(true)
	} else {
		resources, err = kindOfCRD(ctx, conn, holder.Name)
	}
	failures := []error{err}
	cluster.InParallel(resources, func(resource kube.Resource) {
		kind := schema.GroupKind{Group: resource.Group, Kind: resource.Kind}
		found := map[object.ID]object.Meta{}
		err := conn.EachMeta(ctx, resource, namespace, "", func(item *metav1.PartialObjectMetadata) {
			if id := (object.ID{Key: object.Key{GroupKind: kind, Namespace: item.Namespace, Name: item.Name}, Local: holder.Local}); !isBuiltIn(id.Key) {
				meta := object.MetaOf(item)
				// A hook's claim is the user's data all the same.
				meta.Derived = meta.Derived && kind.Kind != "PersistentVolumeClaim"
				found[id] = meta
			}
		})
		mu.Lock()
		defer mu.Unlock()
		contents.Versions[kind] = resource.Version
		if maps.Copy(contents.Objects, found); !kube.IsKindMissing(err) {
			failures = append(failures, err)
		}
	})
	if namespace == "" && len(resources) == 1 {
		contents.Kind = schema.GroupKind{Group: resources[0].Group, Kind: resources[0].Kind}
	}
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 0 {
		// The same one each time, or status would be written again and again.
		first := slices.MinFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
		contents.Problem, contents.Forbidden = c.Explain(holder, nil, fmt.Errorf("listing what it holds: %w", first)), apierrors.IsForbidden(first)
	}
	return contents
}

// isBuiltIn spots what Kubernetes and its controllers put into a namespace without naming an owner.
func isBuiltIn(key object.Key) bool {
	switch key.GroupKind.String() {
	case "ServiceAccount":
		return key.Name == "default"
	case "ConfigMap":
		return key.Name == "kube-root-ca.crt"
	}
	return slices.Contains([]string{"Endpoints", "Lease.coordination.k8s.io"}, key.GroupKind.String())
}

func kindOfCRD(ctx context.Context, conn *kube.Connection, name string) ([]kube.Resource, error) {
	crd, err := conn.Get(ctx, kube.CRDs.At("", name))
	if crd == nil {
		return nil, err
	}
	var kind schema.GroupVersionKind
	kind.Group, _, _ = unstructured.NestedString(crd, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd, "spec", "names", "kind")
	version, _ := object.Pointer{"spec", "versions", "0", "name"}.Get(crd)
	kind.Version, _ = version.(string)
	resource, err := conn.ResolveAnyVersion(ctx, kind)
	if kube.IsKindMissing(err) {
		// It may hold objects all the same, of versions that are not served now.
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: name}, "", errors.New("no version of it is served"))
	} else if err != nil {
		return nil, err
	}
	return []kube.Resource{resource}, nil
}
