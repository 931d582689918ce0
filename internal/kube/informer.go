package kube

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

const (
	firstEcho, lastEcho = 50 * time.Millisecond, 5 * time.Second
	// syncTimeout is how long a reader waits for a first list before it reads for itself.
	syncTimeout = 10 * time.Second
)

var errNotSynced = errors.New("the first list has not finished")

// Scope is what one informer watches.
type Scope struct {
	Resource Resource
	// Selector is a label selector. A scope with one is a drift watch, and ignores writes to status.
	Selector string
	// Statuses has a scope with a selector heed those writes too.
	Statuses bool
}

// Informer holds the metadata of one scope, and wakes those who follow it.
type Informer struct {
	conn  *Connection
	scope Scope
	stop  context.CancelFunc
	tried chan struct{}

	mu        sync.Mutex
	items     map[types.NamespacedName]object.Meta
	err       error
	changedAt time.Time
	echo      *time.Timer
	// followers under the empty name follow every object.
	followers map[types.NamespacedName]map[*Subscription]struct{}
}

// Wait blocks until the first list has ended, and tells why the informer cannot be trusted, if so.
func (i *Informer) Wait(ctx context.Context) error {
	select {
	case <-i.tried:
	default:
		select {
		case <-i.tried:
		case <-ctx.Done():
		case <-time.After(syncTimeout):
		}
	}
	return i.Err()
}

// Err tells why the informer cannot be trusted now, if so.
func (i *Informer) Err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.err
}

// Get finds an object. Absence proves nothing, as the informer may lag.
func (i *Informer) Get(name types.NamespacedName) (object.Meta, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	meta, found := i.items[name]
	return meta, found && i.err == nil
}

// Items gives all that it has, or nothing while it cannot be trusted.
func (i *Informer) Items() map[types.NamespacedName]object.Meta {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.err != nil {
		return nil
	}
	return maps.Clone(i.items)
}

// ChangedAt is the time of the last change.
func (i *Informer) ChangedAt() time.Time {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.changedAt
}

func (i *Informer) run(ctx context.Context) {
	markTried := sync.OnceFunc(func() { close(i.tried) })
	defer markTried()
	resource := i.scope.Resource
	partial, whole := i.conn.metadata.Resource(resource.GroupVersionResource), dynamic.New(i.conn.rest).Resource(resource.GroupVersionResource)
	list, open := asPage(partial.List), partial.Watch
	// A policy's readiness is in its status, and a binding's policy in its spec, so those are read whole. No more of them is kept.
	kind := schema.GroupKind{Group: resource.Group, Kind: resource.Kind}
	if _, role := policyengine.Of(kind); i.scope.Selector != "" && role == policyengine.Policy || policyengine.IsBinding(kind) {
		list, open = asPage(whole.List), whole.Watch
	}
	ListWatch[metav1.Object, object.Meta]{
		Labels: i.scope.Selector, Page: list, Watch: open, Patience: ThrottlePatience,
		Reduce:  func(o metav1.Object) (object.Meta, bool) { return object.MetaOf(o), true },
		Replace: func(items map[types.NamespacedName]object.Meta) { i.replace(items); markTried() },
		Change:  i.update,
		Fail: func(err error) Backoff {
			i.fail(i.conn.explain(resource, err))
			markTried()
			return Backoff{100 * time.Millisecond, 30 * time.Second}
		},
		Retry: i.conn.health.recovered,
	}.Run(ctx, "")
}

func asPage[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error)) cache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

func (i *Informer) update(name types.NamespacedName, meta object.Meta, present bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	old := i.items[name]
	i.items[name] = meta
	if !present {
		delete(i.items, name)
	} else if i.scope.Selector != "" && !i.scope.Statuses && old.Stamp == meta.Stamp && old.Readiness == meta.Readiness {
		return
	}
	i.wake(name)
	i.wake(types.NamespacedName{})
	i.changed(firstEcho)
}

// changed dates a change. Discovery follows a CRD's last write by a moment that
// no watch shows, so a change to CRDs echoes a few times.
func (i *Informer) changed(echo time.Duration) {
	i.changedAt = time.Now()
	if i.echo != nil {
		i.echo.Stop()
	}
	if i.scope != (Scope{Resource: CRDs}) || echo > lastEcho {
		return
	}
	i.echo = time.AfterFunc(echo, func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.wakeAll()
		i.changed(3 * echo)
	})
}

// replace wakes every follower, which catches what happened while nobody watched.
func (i *Informer) replace(items map[types.NamespacedName]object.Meta) {
	i.mu.Lock()
	defer i.mu.Unlock()
	unchanged := i.err == nil && maps.Equal(i.items, items)
	i.items, i.err = items, nil
	if !unchanged {
		i.wakeAll()
		i.changed(firstEcho)
	}
}

// fail records a refusal. An outage is not one: the health probe reports that.
func (i *Informer) fail(err error) {
	if IsUnreachable(err) || apierrors.IsResourceExpired(err) {
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	changed := i.err == nil || errors.Is(i.err, errNotSynced)
	i.err = err
	if changed {
		i.wakeAll()
	}
}

// Blind tells why the cluster refuses the watch, if it does.
func (i *Informer) Blind() error {
	if err := i.Err(); !errors.Is(err, errNotSynced) {
		return err
	}
	return nil
}

func (i *Informer) wake(name types.NamespacedName) {
	for follower := range i.followers[name] {
		if i.scope.Selector != "" {
			follower.NoteEdit()
		}
		follower.wake()
	}
}

func (i *Informer) wakeAll() {
	for name := range i.followers {
		i.wake(name)
	}
}
