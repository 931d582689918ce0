package techsupport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/validate"
)

// firstProbe is how long a run waits for a cluster that the hub has not tried yet, as after its start.
const firstProbe = 30 * time.Second

// connections lets a run wait for the pool.
type connections struct {
	pool *kube.Pool

	mu sync.Mutex
	// changed is closed and replaced at each change in the pool.
	changed chan struct{}
}

func newConnections(pool *kube.Pool) *connections {
	c := &connections{pool: pool, changed: make(chan struct{})}
	pool.OnChange(func(types.NamespacedName) {
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.changed)
		c.changed = make(chan struct{})
	})
	return c
}

// get gives a cluster's connection, or why the main hub has none.
func (c *connections) get(ctx context.Context, cluster *libv1.SveltosCluster) (*kube.Connection, error) {
	if cluster.UID == "" {
		return nil, errors.New("spec.fromManaged.clusterRefs names it, and it is not registered")
	} else if cluster.Spec.PullMode {
		return nil, errors.New("it has spec.pullMode, so the hub has no connection to it")
	} else if shard := cluster.Annotations[libv1.ShardAnnotation]; shard != "" {
		return nil, fmt.Errorf("it is in the shard %q, and only the main hub collects", shard)
	}
	ctx, cancel := context.WithTimeout(ctx, firstProbe)
	defer cancel()
	for {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		if conn, health := c.pool.Get(client.ObjectKeyFromObject(cluster), cluster.UID); conn != nil {
			return conn, nil
		} else if health.Down {
			return nil, fmt.Errorf("it cannot be reached: %s", health.Problem)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errors.New("the hub has no connection to it yet")
		}
	}
}

// selected gives the clusters in order of name. One that clusterRefs names in vain is there too, with no UID.
func selected(managed *libv1.ManagedCollection, fleet []libv1.SveltosCluster) (clusters []*libv1.SveltosCluster) {
	// It has been validated.
	selector, _ := validate.Selector("", &managed.ClusterSelector)
	for i := range fleet {
		if cluster := &fleet[i]; !selector.Empty() && selector.Matches(labels.Set(cluster.Labels)) || slices.ContainsFunc(managed.ClusterRefs, cluster.Is) {
			clusters = append(clusters, cluster)
		}
	}
	for _, ref := range managed.ClusterRefs {
		if !slices.ContainsFunc(clusters, func(cluster *libv1.SveltosCluster) bool { return cluster.Is(ref) }) {
			clusters = append(clusters, &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{
				Namespace: ref.Namespace, Name: ref.Name, Labels: map[string]string{libv1.ClusterTypeLabel: string(libv1.TypeOf(ref))},
			}})
		}
	}
	slices.SortFunc(clusters, func(a, b *libv1.SveltosCluster) int { return cmp.Compare(selection.ID(a), selection.ID(b)) })
	return clusters
}
