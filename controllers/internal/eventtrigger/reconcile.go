package eventtrigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
	"github.com/edict/edict/internal/tenant"
)

const (
	// MaxProfiles bounds what one trigger makes for one source cluster, whose users could otherwise flood the hub.
	MaxProfiles = 500
	// staleRetry is the wait for the cache to catch up with a write.
	staleRetry = 20 * time.Millisecond
	// restPerEvent parts the passes of a large pair, so that a burst of changes leaves time for deploying them.
	restPerEvent = time.Millisecond
)

// pass is one reconcile of a pair.
type pass struct {
	*reconciler
	pair
	trigger *triggerv1.EventTrigger
	held    map[identity]holdings
	// messaging is set if the EventSource selects CloudEvents, and ended has those whose last action was Delete.
	messaging bool
	ended     []identity

	mu sync.Mutex
	outcome
	// mildest is the kind of problem that is retried soonest.
	mildest problem.Kind
	stale   bool
}

func (r *reconciler) reconcilePair(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, pair: pairOf(request.NamespacedName), trigger: &triggerv1.EventTrigger{}}
	// Before the trigger is read, so that its finalizer outlasts a pass that did not see the deletion.
	memory := r.memories.enter(p.pair, func() { r.pairs.Wake(request.NamespacedName) })
	if rest := time.Until(memory.restUntil); rest > 0 {
		return reconcile.Result{RequeueAfter: rest}, nil
	}
	idle, err := p.run(ctx, memory.subscription)
	memory.restUntil = time.Now().Add(time.Duration(len(p.held)) * restPerEvent)
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	case idle:
		r.memories.forget(p.pair)
		r.triggers.Wake(types.NamespacedName{Name: p.Trigger})
		return reconcile.Result{}, nil
	}
	memory.subscription.Sweep()
	if p.stale {
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	}
	r.memories.record(p.pair, p.outcome)
	r.triggers.Wake(types.NamespacedName{Name: p.Trigger})
	if p.mildest == problem.None {
		memory.failingSince = time.Time{}
	} else if memory.failingSince.IsZero() {
		memory.failingSince = time.Now()
	}
	return reconcile.Result{RequeueAfter: problem.RetryDelay(p.mildest, time.Since(memory.failingSince))}, nil
}

// run tells whether the pair is of no concern any more.
func (p *pass) run(ctx context.Context, subscription *kube.Subscription) (idle bool, err error) {
	if err := p.client.Get(ctx, client.ObjectKey{Name: p.Trigger}, p.trigger, client.UnsafeDisableDeepCopy); err != nil {
		// What a trigger leaves behind, when its finalizer is taken away, stays.
		return true, client.IgnoreNotFound(err)
	}
	registration := &libv1.SveltosCluster{}
	if err = p.client.Get(ctx, p.cluster(), registration, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	sources, unusable := sourcesOf(ctx, p.client, p.trigger)
	selected := !apierrors.IsNotFound(err) && selects(sources, registration)
	if p.held, err = p.store.cached(ctx, byPair, p.key().String()); err != nil || !selected && len(p.held) == 0 {
		return true, err
	}
	p.version, p.generations = versionOf(p.trigger), map[string]int64{}

	var events []event
	known := false
	switch {
	case pause(p.trigger) != "", unusable != nil, !p.guarded():
	case !selected:
		// The cache may have the trigger's edit before the new set that it names.
		sources, unusable = sourcesOf(ctx, p.store.live, p.trigger)
		known = unusable == nil && (registration.UID == "" || !selects(sources, registration))
		p.stale = !known
	case registration.Spec.Paused:
		p.note(identity{pair: p.pair}, edictv1.ReasonPaused, "it has spec.paused")
	default:
		events, err = p.observe(ctx, subscription, registration)
		known = err == nil
		p.fail(identity{pair: p.pair}, err, errors.Is(err, errUnread))
	}
	p.converge(ctx, p.workshop(subscription), p.limit(events), known)
	return false, nil
}

// guarded tells whether the trigger cannot vanish before what it makes.
func (p *pass) guarded() bool {
	return p.trigger.DeletionTimestamp != nil || slices.Contains(p.trigger.Finalizers, triggerv1.Finalizer)
}

// limit makes no new profile while there are too many objects. Those that have one are still served.
func (p *pass) limit(events []event) []event {
	count := len(events)
	for id := range p.held {
		if p.lasts(id) && !slices.ContainsFunc(events, func(e event) bool { return e.identity == id }) {
			count++
		}
	}
	if count <= MaxProfiles {
		return events
	}
	p.note(identity{pair: p.pair}, triggerv1.ReasonTooManyObjects,
		fmt.Sprintf("more than %d objects match, so no profile is added; narrow the EventSource, or use a trigger without oneForEvent", MaxProfiles))
	return slices.DeleteFunc(events, func(e event) bool { return len(p.held[e.identity].profiles) == 0 })
}

// workshop reads each source once in a pass, so that all events get the same content.
func (p *pass) workshop(subscription *kube.Subscription) workshop {
	var (
		mu    sync.Mutex
		reads = map[string]func() (map[string]any, error){}
	)
	asTenant := p.Sources.As(tenant.Of(p.trigger.Labels), func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		return p.Sources.Get(ctx, subscription, kind, name)
	})
	read := func(ctx context.Context, kind string, name types.NamespacedName) (map[string]any, error) {
		key := kind + "/" + name.String()
		mu.Lock()
		if reads[key] == nil {
			reads[key] = sync.OnceValues(func() (map[string]any, error) {
				return asTenant(ctx, schema.GroupVersionKind{Version: "v1", Kind: kind}, name)
			})
		}
		once := reads[key]
		mu.Unlock()
		return once()
	}
	return workshop{trigger: p.trigger, templates: p.templates, namespace: p.Namespace, read: read}
}

// converge withdraws what no event wants only if the events are known.
func (p *pass) converge(ctx context.Context, w workshop, events []event, known bool) {
	var group errgroup.Group
	group.SetLimit(8)
	present := map[identity]bool{}
	p.inherit(events)
	for _, e := range events {
		present[e.identity] = true
		group.Go(func() error {
			if err := p.serve(ctx, w, e); err != nil {
				p.fail(e.identity, err, true)
				p.hold(ctx, e.identity)
			}
			return nil
		})
	}
	// A profile that takes over from another must exist before that one goes.
	_ = group.Wait()
	withdraw := known && !p.stale
	for id := range p.held {
		if !known {
			p.hold(ctx, id)
		} else if p.lasts(id) && !present[id] {
			p.keep(ctx, id)
		} else if withdraw && !present[id] {
			group.Go(func() error { p.prune(ctx, id, bundle{}, true); return nil })
		}
	}
	_ = group.Wait()
}

func (p *pass) serve(ctx context.Context, w workshop, e event) error {
	wanted, err := w.build(ctx, e)
	if err != nil {
		return err
	}
	if _, err := p.store.find(ctx, wanted.profile); err != nil {
		return err
	}
	for _, profile := range p.held[e.identity].profiles {
		if p.trigger.Spec.SyncMode == configv1.SyncModeDryRun && profile.Spec.SyncMode != configv1.SyncModeDryRun {
			// The copies wait until the cache shows DryRun, or their new content would be deployed.
			return cmp.Or(p.store.steer(ctx, p.trigger, profile, false), errStale)
		}
	}
	for _, want := range wanted.copies {
		if _, err := p.store.put(ctx, want); err != nil {
			return err
		}
	}
	stored, err := p.store.put(ctx, wanted.profile)
	if err != nil {
		return err
	}
	profile, _ := stored.(*configv1.ClusterProfile)
	p.mu.Lock()
	p.generations[profile.Name] = profile.Generation
	p.mu.Unlock()
	p.prune(ctx, e.identity, wanted, profile.Status.ObservedGeneration == profile.Generation)
	return nil
}

// prune removes an event's other profiles and then, once nothing can refer to them, its other copies.
func (p *pass) prune(ctx context.Context, id identity, wanted bundle, settled bool) {
	for _, profile := range p.held[id].profiles {
		if wanted.profile == nil || profile.Name != wanted.profile.name.Name {
			settled = false
			p.fail(id, p.store.retire(ctx, p.trigger, profile), true)
		}
	}
	for _, stored := range p.held[id].copies {
		if settled && wanted.copy(kindOf(stored), client.ObjectKeyFromObject(stored)) == nil {
			p.fail(id, p.store.delete(ctx, stored), true)
		}
	}
}

func (p *pass) hold(ctx context.Context, id identity) {
	for _, profile := range p.held[id].profiles {
		p.fail(id, p.store.steer(ctx, p.trigger, profile, profile.DeletionTimestamp != nil), true)
	}
}

// fail records an error. Without retry, it is one that a watch will end.
func (p *pass) fail(id identity, err error, retry bool) {
	if err == nil {
		return
	}
	failure := problem.From(err)
	p.note(id, readiness.Reason(failure.Kind), failure.Message)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stale = p.stale || errors.Is(err, errStale); retry && (p.mildest == problem.None || failure.Kind < p.mildest) {
		p.mildest = failure.Kind
	}
}

func (p *pass) note(id identity, reason, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.findings = append(p.findings, finding{subject: id.describe(), reason: reason, message: message})
}
