package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/kube/object"
)

// missMemory lets a hundred objects of one missing kind cost one request.
const missMemory = 40 * time.Millisecond

// Resource is how a cluster serves a kind.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// Resources that every cluster serves.
var (
	Namespaces = Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Kind: "Namespace"}
	Secrets    = Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Kind: "Secret", Namespaced: true}
	CRDs       = Resource{GroupVersionResource: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}, Kind: "CustomResourceDefinition"}
)

// KindError says that a cluster does not serve a kind.
type KindError struct{ Kind schema.GroupVersionKind }

func (e *KindError) Error() string {
	return fmt.Sprintf("the cluster does not serve %s in %s", e.Kind.Kind, e.Kind.GroupVersion())
}

// IsKindMissing tells whether err is a KindError.
func IsKindMissing(err error) bool {
	var missing *KindError
	return errors.As(err, &missing)
}

// mapper discovers one group version at a time, when it is first needed. Unlike
// the stock mappers it honours a context and can forget a deleted CRD.
type mapper struct {
	mu     sync.Mutex
	groups map[schema.GroupVersion]discovered
}

type discovered struct {
	kinds map[string]Resource
	at    time.Time
}

// Resolve finds the resource of a kind.
func (c *Connection) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	c.mapper.mu.Lock()
	group := c.mapper.groups[kind.GroupVersion()]
	c.mapper.mu.Unlock()
	if _, known := group.kinds[kind.Kind]; !known && time.Since(group.at) > missMemory {
		var err error
		if group, err = c.discover(ctx, kind.GroupVersion()); err != nil {
			return Resource{}, err
		}
	}
	if resource, known := group.kinds[kind.Kind]; known {
		return resource, nil
	}
	return Resource{}, &KindError{Kind: kind}
}

// ResolveAnyVersion falls back to another served version, so that an object
// stored under a version that has since been removed can still be found.
func (c *Connection) ResolveAnyVersion(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	resource, missing := c.Resolve(ctx, kind)
	if !IsKindMissing(missing) || kind.Group == "" {
		return resource, missing
	}
	var group metav1.APIGroup
	if err := c.Read(ctx, &group, "/apis", kind.Group); err != nil {
		return Resource{}, err
	}
	for _, served := range group.Versions {
		if resource, err := c.Resolve(ctx, kind.GroupKind().WithVersion(served.Version)); !IsKindMissing(err) {
			return resource, err
		}
	}
	return Resource{}, missing
}

func (c *Connection) discover(ctx context.Context, gv schema.GroupVersion) (discovered, error) {
	var list metav1.APIResourceList
	if err := c.Read(ctx, &list, APIRoot(gv)...); err != nil {
		return discovered{}, err
	}
	group := discovered{kinds: kindsOf(gv, list.APIResources), at: time.Now()}
	c.mapper.mu.Lock()
	defer c.mapper.mu.Unlock()
	if c.mapper.groups == nil {
		c.mapper.groups = map[schema.GroupVersion]discovered{}
	}
	c.mapper.groups[gv] = group
	return group, nil
}

// sharedKinds lets the clusters that serve the same kinds share one map of them.
var sharedKinds = cache.New[string, map[string]Resource](4 << 20)

func kindsOf(gv schema.GroupVersion, served []metav1.APIResource) map[string]Resource {
	kinds := map[string]Resource{}
	for _, r := range served {
		if !strings.Contains(r.Name, "/") {
			kinds[r.Kind] = Resource{GroupVersionResource: gv.WithResource(r.Name), Kind: r.Kind, Namespaced: r.Namespaced}
		}
	}
	text := object.JSON(kinds)
	if known, found := sharedKinds.Get(text); found {
		return known
	}
	sharedKinds.Put(text, kinds, 3*len(text))
	return kinds
}

// Read decodes the JSON at a path. It leaves into empty if nothing is there.
func (c *Connection) Read(ctx context.Context, into any, path ...string) error {
	result := c.rest.Get().AbsPath(path...).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// explain turns the bare 404 of a path that is no longer served into a
// KindError, which must never be mistaken for an absent object.
func (c *Connection) explain(r Resource, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) && !apierrors.IsUnexpectedServerError(err) {
		if details := status.Status().Details; details != nil && details.Name != "" {
			return err
		}
	}
	c.mapper.mu.Lock()
	defer c.mapper.mu.Unlock()
	delete(c.mapper.groups, r.GroupVersion())
	return &KindError{Kind: r.GroupVersion().WithKind(r.Kind)}
}

// APIRoot is the path under which a group version is served.
func APIRoot(gv schema.GroupVersion) []string {
	if gv.Group == "" {
		return []string{"/api", gv.Version}
	}
	return []string{"/apis", gv.Group, gv.Version}
}

// ListableKinds gives all that can be listed and deleted, but Events. It gives those that answered, even with an error.
func (c *Connection) ListableKinds(onlyNamespaced bool) (resources []Resource, _ error) {
	server, err := discovery.NewDiscoveryClientForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return nil, err
	}
	lists, err := server.ServerPreferredResources()
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, r := range list.APIResources {
			if kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind); r.Kind != "Event" && !strings.Contains(r.Name, "/") && (r.Namespaced || !onlyNamespaced) {
				resources = append(resources, Resource{GroupVersionResource: kind.GroupVersion().WithResource(r.Name), Kind: r.Kind, Namespaced: r.Namespaced})
			}
		}
	}
	return resources, err
}

// ReadCRD gives the zero CRD if there is none of that name.
func (c *Connection) ReadCRD(ctx context.Context, name string) (crd object.CRD, err error) {
	err = c.Read(ctx, &crd, append(APIRoot(CRDs.GroupVersion()), CRDs.Resource, name)...)
	return crd, err
}
