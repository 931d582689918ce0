package overview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/heartbeat"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
)

const (
	// pageTimeout bounds one page of a list, unless the user's configuration has a timeout.
	pageTimeout = 30 * time.Second
	// A watch cannot tell a quiet server from a lost one, so a small request goes out at this interval.
	probeInterval, probeTimeout = 5 * time.Second, 10 * time.Second
	// The pauses before a kind is listed again, after an outage and after a refusal.
	outagePause, refusalPause = time.Second, 15 * time.Second
)

var errNoAnswer = errors.New("no answer")

// Cache holds a copy of some kinds of the management cluster.
type Cache struct {
	client    client.WithWatch
	host      string
	namespace string
	timeout   time.Duration
	depth     Depth

	mu    sync.Mutex
	feeds []*feed
	// outage is of the management cluster.
	outage  *Outage
	hubs    Liveness
	changed chan struct{}
	version uint64
}

// feed is the state of one kind.
type feed struct {
	kind
	objects map[types.NamespacedName]client.Object
	// version is that of the first list, until a watch has started from it.
	version string
	err     error
}

// Load reads the management cluster once. An empty namespace stands for all.
func Load(ctx context.Context, config *rest.Config, namespace string, depth Depth) (*Cache, error) {
	c := &Cache{host: config.Host, namespace: namespace, timeout: pageTimeout, depth: depth, changed: make(chan struct{})}
	config = rest.CopyConfig(config)
	// The client's own timeout would cut watches too.
	if config.Timeout > 0 {
		c.timeout, config.Timeout = config.Timeout, 0
	}
	kinds := depth.kinds()
	var err error
	if c.client, err = newClient(config, kinds); err != nil {
		return nil, err
	}
	var lists sync.WaitGroup
	for _, k := range kinds {
		f := &feed{kind: k}
		c.feeds = append(c.feeds, f)
		lists.Go(func() { f.objects, f.version, f.err = c.listWatch(f).List(ctx) })
	}
	if lists.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, f := range c.feeds {
		if f.err != nil && !c.tolerates(f) {
			return nil, errors.New(c.explain(f))
		}
	}
	c.checkHub(ctx)
	return c, nil
}

// tolerates tells whether the view holds without the kind. A tenant may read no ClusterProfile.
func (c *Cache) tolerates(f *feed) bool {
	return refused(f.err) && (f.optional || f.clusterScoped && c.namespace != "" && apierrors.IsForbidden(f.err))
}

func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

func (c *Cache) explain(f *feed) string {
	text := problem.Line(f.err.Error(), 500)
	switch {
	case apierrors.IsNotFound(f.err):
		return fmt.Sprintf("%s does not serve %s; point at the management cluster, or install the CRDs with: edict crds | kubectl apply --server-side -f -", c.host, f.Kind)
	case apierrors.IsForbidden(f.err) && c.namespace == "" && !f.optional:
		return text + "; ask for the right to list and watch it, or name your namespace with --namespace"
	case apierrors.IsForbidden(f.err):
		return text + "; ask for the right to list and watch it"
	case errors.Is(f.err, errNoAnswer):
		return fmt.Sprintf("the management cluster, %s, has stopped answering", c.host)
	case errors.Is(f.err, context.DeadlineExceeded):
		return fmt.Sprintf("%s did not list %s in time; try again, or raise --request-timeout", c.host, f.Kind)
	case apierrors.IsUnauthorized(f.err):
		return fmt.Sprintf("%s refuses the kubeconfig's credentials; log in again", c.host)
	}
	return fmt.Sprintf("cannot read %s from %s: %s; check the kubeconfig and its context", f.Kind, c.host, text)
}

// Snapshot gives what the cache holds, and a channel that is closed when that changes.
func (c *Cache) Snapshot() (Snapshot, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := Snapshot{Namespace: c.namespace, Outage: c.outage, Version: c.version}
	if c.hubs.Stopped() && c.outage == nil {
		snapshot.Outage = new(c.hubs.Silence)
	} else if c.hubs.Unknown {
		snapshot.Gaps = []Gap{{Kind: HeartbeatKind, Message: "this hub sends no heartbeat, so it would look the same if it had stopped; upgrade it and its CRDs"}}
	}
	for _, f := range c.feeds {
		if c.tolerates(f) {
			snapshot.Gaps = append(snapshot.Gaps, Gap{Kind: f.Kind, Message: c.explain(f)})
		} else {
			snapshot.Objects = slices.AppendSeq(snapshot.Objects, maps.Values(f.objects))
		}
	}
	return snapshot, c.changed
}

// Follow keeps the cache current until ctx ends, through outages too.
func (c *Cache) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		watching, stop := context.WithCancel(ctx)
		var feeds sync.WaitGroup
		for _, f := range c.feeds {
			feeds.Go(func() { c.listWatch(f).Run(watching, f.version) })
		}
		err := c.probeUntilFailure(ctx)
		stop()
		if feeds.Wait(); ctx.Err() != nil {
			return
		}
		c.update(func() {
			for _, f := range c.feeds {
				f.version, f.err = "", cmp.Or(f.err, err)
			}
		})
	}
}

func (c *Cache) probeUntilFailure(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, probeInterval, false, func(ctx context.Context) (bool, error) {
		limited, cancel := context.WithTimeout(ctx, min(c.timeout, probeTimeout))
		defer cancel()
		err := c.client.List(limited, c.feeds[0].newList(), c.within(c.feeds[0]), client.Limit(1))
		if err == nil {
			c.checkHub(ctx)
		} else if errors.Is(err, context.DeadlineExceeded) {
			err = errNoAnswer
		}
		return false, err
	})
}

func (c *Cache) listWatch(f *feed) kube.ListWatch[client.Object, client.Object] {
	return kube.ListWatch[client.Object, client.Object]{
		Page: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, c.timeout)
			defer cancel()
			page := f.newList()
			return page, c.client.List(ctx, page, c.within(f), client.Limit(options.Limit), client.Continue(options.Continue))
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.client.Watch(ctx, f.newList(), c.within(f), &client.ListOptions{Raw: &options})
		},
		Reduce: func(o client.Object) (client.Object, bool) { return c.depth.slim(o), true },
		Replace: func(objects map[types.NamespacedName]client.Object) {
			c.update(func() { f.objects, f.err = objects, nil })
		},
		Change: func(name types.NamespacedName, o client.Object, present bool) {
			if present && c.noteHeartbeat(f, name, o) {
				return
			}
			c.update(func() {
				if f.objects[name] = o; !present {
					delete(f.objects, name)
				}
			})
		},
		Fail: func(err error) kube.Backoff {
			if c.update(func() { f.err = err }); refused(err) {
				return kube.Backoff{Shortest: refusalPause, Longest: refusalPause}
			}
			return kube.Backoff{Shortest: outagePause, Longest: outagePause}
		},
	}
}

// noteHeartbeat keeps a version that brings nothing else, and spares every view a redraw for it.
func (c *Cache) noteHeartbeat(f *feed, name types.NamespacedName, o client.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, isCluster := f.objects[name].(*libv1.SveltosCluster)
	if !isCluster || !heartbeat.IsOnlyChange(old, o.(*libv1.SveltosCluster)) {
		return false
	}
	f.objects[name] = o
	return true
}

func (c *Cache) within(f *feed) client.ListOption {
	if f.clusterScoped {
		return client.InNamespace("")
	}
	return client.InNamespace(c.namespace)
}

// update makes a change, and tells those who wait.
func (c *Cache) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if i := slices.IndexFunc(c.feeds, func(f *feed) bool { return f.err != nil && !c.tolerates(f) }); i < 0 {
		c.outage = nil
	} else if c.outage == nil {
		c.outage = &Outage{Since: time.Now().UTC().Truncate(time.Second), Message: c.explain(c.feeds[i])}
	}
	c.version++
	close(c.changed)
	c.changed = make(chan struct{})
}
