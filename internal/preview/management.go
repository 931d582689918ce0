package preview

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
)

// management reads the management cluster, each object once.
type management struct {
	*kube.Connection
	// tenants serves only to check their rights.
	tenants *source.Store

	mu     sync.Mutex
	bodies map[kube.Address]func() (map[string]any, error)
}

// read is a source.Reader. The result is shared.
func (m *management) read(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
	resource, err := m.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	address := resource.At(name.Namespace, name.Name)
	m.mu.Lock()
	if m.bodies[address] == nil {
		m.bodies[address] = sync.OnceValues(func() (map[string]any, error) {
			body, err := m.Get(ctx, address)
			return body, cmp.Or(err, source.Readable(body))
		})
	}
	get := m.bodies[address]
	m.mu.Unlock()
	return get()
}

// listWorld reads every object of the kinds that a world holds.
func (m *management) listWorld(ctx context.Context) (map[object.Key]map[string]any, error) {
	live := map[object.Key]map[string]any{}
	for _, kind := range worldKinds() {
		resource, err := m.Resolve(ctx, kind)
		if err == nil {
			err = m.Each(ctx, resource, "", "", func(body map[string]any) bool {
				live[object.KeyOf(body)] = body
				return true
			})
		}
		if err != nil {
			return nil, fmt.Errorf("listing %ss on the management cluster: %s", kind.Kind, kube.Cause(err))
		}
	}
	return live, nil
}

// changesSpec errs toward a change.
func (r *previewer) changesSpec(ctx context.Context, written map[string]any) bool {
	live, _ := r.hub.read(ctx, object.Wrap(written).GroupVersionKind(), object.KeyOf(written).NamespacedName())
	return !reflect.DeepEqual(live["spec"], written["spec"])
}

// connect reaches a cluster with the hub's credentials. Those of a registered one come
// from the management cluster alone, since its inventories describe what they lead to.
func (p *planner) connect(ctx context.Context, c *libv1.SveltosCluster) (*kube.Connection, error) {
	read, finder := p.read, access.Finder{Hub: p.hub.Config}
	if registered := p.before.clusters[c.Namespace+"/"+c.Name]; registered != nil {
		c, read, finder.Hosts = registered, p.hub.read, access.Accepted(registered)
	}
	finder.Secret = func(ctx context.Context, name types.NamespacedName) (map[string]any, error) {
		return read(ctx, object.SecretKind.WithVersion("v1"), name)
	}
	config, err := finder.Config(ctx, c, p.options.AllowUnsafeKubeconfigs)
	if err != nil {
		return nil, err
	}
	// One probe, and no monitor.
	conn, err := kube.ConnectHub(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("it is unreachable from here: %s", kube.Cause(err))
	}
	return conn.ReadOnly(), nil
}
