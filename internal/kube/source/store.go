// Package source reads objects of the management cluster for profiles and
// registrations. It watches metadata only and fetches a body when it is asked
// for, so its memory follows what is referenced and not what exists.
package source

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

const cacheBytes = 64 << 20

// Recent is how old an answer of the API server may be and still count as its present
// one, so that a whole fleet can share a request. It is well below the grace before a deletion.
const Recent = 250 * time.Millisecond

// Store is the process's view of referenced objects.
type Store struct {
	hub     *kube.Connection
	bodies  *cache.Cache[kube.Address, map[string]any]
	flights singleflight.Group
	// versions are those that the API server itself has lately given.
	versions *cache.Loader[kube.Address, *object.Meta]
	permits  *cache.Loader[permit, struct{}]
}

// NewStore reads through the connection to the management cluster.
func NewStore(hub *kube.Connection) *Store {
	return &Store{
		hub: hub, bodies: cache.New[kube.Address, map[string]any](cacheBytes),
		versions: cache.NewLoader[kube.Address, *object.Meta](1, Recent), permits: cache.NewLoader[permit, struct{}](1, permitLifetime),
	}
}

// Get reads an object, and has subscription woken when it changes. It gives nil
// for an object that the API server says is absent. The result is shared: do not change it.
func (s *Store) Get(ctx context.Context, subscription *kube.Subscription, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
	resource, err := s.hub.Resolve(ctx, kind)
	if kube.IsKindMissing(err) {
		subscription.Follow(s.hub, kube.Scope{Resource: kube.CRDs}, types.NamespacedName{})
	}
	if err != nil {
		return nil, err
	}
	address := resource.At(name.Namespace, name.Name)
	informer := subscription.Follow(s.hub, kube.Scope{Resource: resource}, address.NamespacedName)
	// A failed watch costs only the cache: the object is then read each time.
	_ = informer.Wait(ctx)
	meta, found := informer.Get(address.NamespacedName)
	if !found {
		return s.fetch(ctx, address)
	}
	if body, cached := s.bodies.Get(address); cached && object.Wrap(body).GetResourceVersion() == meta.ResourceVersion {
		return body, nil
	}
	// One read serves the whole fleet.
	shared, err, _ := s.flights.Do(fmt.Sprint(resource, name, meta.ResourceVersion), func() (any, error) {
		return s.fetch(ctx, address)
	})
	body, _ := shared.(map[string]any)
	return body, err
}

// Current is Get for a decision that cannot be taken back. It does not trust the watch, which may lag.
func (s *Store) Current(ctx context.Context, subscription *kube.Subscription, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
	body, err := s.Get(ctx, subscription, kind, name)
	if body == nil || err != nil {
		return nil, err
	}
	resource, err := s.hub.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	address := resource.At(name.Namespace, name.Name)
	meta, err := s.versions.Get(ctx, address, time.Now().Add(-Recent), func() (*object.Meta, int, error) {
		meta, err := s.hub.GetMeta(ctx, address)
		return meta, 0, err
	})
	if err == nil && meta != nil && meta.ResourceVersion == object.Wrap(body).GetResourceVersion() {
		return body, nil
	}
	return s.fetch(ctx, address)
}

func (s *Store) fetch(ctx context.Context, address kube.Address) (map[string]any, error) {
	body, err := s.hub.Get(ctx, address)
	if body == nil || err != nil {
		return nil, err
	}
	if err := Readable(body); err != nil {
		return nil, err
	}
	s.bodies.Put(address, body, len(object.JSON(body)))
	return body, nil
}

// Readable refuses the Secrets of the hub's store to every reference, as they hold the content of all profiles.
func Readable(body map[string]any) error {
	if body["kind"] == object.SecretKind.Kind && body["type"] == object.StoredSecretType {
		return problem.New(problem.Invalid, "it is part of the hub's store of Revisions, which no reference may read")
	}
	return nil
}

// Secret reads a Secret's values. It gives nil for one that is absent.
func (s *Store) Secret(ctx context.Context, subscription *kube.Subscription, name types.NamespacedName) (map[string]string, error) {
	body, err := s.Get(ctx, subscription, object.SecretKind.WithVersion("v1"), name)
	if body == nil || err != nil {
		return nil, err
	}
	return Values(body), nil
}

// Values gives the decoded data of a ConfigMap or Secret. A ConfigMap's binaryData
// counts, since kubectl puts a file there when it is saved as UTF-16.
func Values(body map[string]any) map[string]string {
	plain, encoded := "data", "binaryData"
	if body["kind"] == object.SecretKind.Kind {
		plain, encoded = "stringData", "data"
	}
	values := map[string]string{}
	entries, _ := body[encoded].(map[string]any)
	for key, value := range entries {
		text, _ := value.(string)
		// The API server has checked the encoding.
		decoded, _ := base64.StdEncoding.DecodeString(text)
		values[key] = string(decoded)
	}
	entries, _ = body[plain].(map[string]any)
	for key, value := range entries {
		values[key], _ = value.(string)
	}
	return values
}

// Reader reads an object of the management cluster. It gives nil only for one that is surely absent.
type Reader func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error)
