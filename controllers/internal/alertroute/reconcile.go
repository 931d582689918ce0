package alertroute

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/notify"
)

// secretRetry follows a Secret that could not be read, which no watch event need end.
const secretRetry = 5 * time.Second

// route is the hub's memory of one AlertRoute.
type route struct {
	uid          types.UID
	subscription *kube.Subscription

	// mu is held by a reconcile and by the end of a send, never during a send.
	mu     sync.Mutex
	object *edictv1.AlertRoute
	gone   bool
	lanes  []*lane
	// invalid is set while the selector cannot be used. Everything then waits.
	invalid error

	view    *view
	records []*record
	// readAt is the state of things at which view and records were read.
	readAt inputs
	clocks clocks

	stored        edictv1.AlertRouteStatus
	storedVersion version
	// unsure is set while it is unknown what is stored.
	unsure bool
}

type inputs struct {
	generation     int64
	fleet, records uint64
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := &edictv1.AlertRoute{}
	if err := r.cache.Get(ctx, request.NamespacedName, object, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		r.forget(request.Name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	rt, err := r.remember(ctx, object)
	if rt == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.object = object

	var alarm alarm
	r.openLanes(ctx, rt, &alarm)
	if err := r.read(ctx, rt); err != nil {
		return reconcile.Result{}, err
	}
	if rt.invalid == nil {
		now := time.Now()
		ripe := rt.clocks.ripe(rt.view.findings, now, &alarm)
		for _, l := range rt.lanes {
			l.track(rt.view, ripe, now)
			l.gather(rt.view, rt.records, now)
			if p := l.next(now, &alarm); p != nil {
				r.send(log.IntoContext(r.sending, log.FromContext(ctx)), rt, l, p)
			}
		}
	}
	if err := r.store(ctx, rt); err != nil && ctx.Err() == nil {
		// Returning the error would put the alarm off by a growing back-off.
		alarm.set(time.Now().Add(time.Second))
	}
	return reconcile.Result{RequeueAfter: alarm.wait()}, nil
}

// remember starts from the live status, as the cache may lack the last write of the hub before.
func (r *reconciler) remember(ctx context.Context, object *edictv1.AlertRoute) (*route, error) {
	r.mu.Lock()
	rt := r.routes[object.Name]
	r.mu.Unlock()
	if rt != nil && rt.uid == object.UID {
		return rt, nil
	}
	r.forget(object.Name)
	name, live := client.ObjectKeyFromObject(object), &edictv1.AlertRoute{}
	if err := r.live.Get(ctx, name, live); err != nil || live.UID != object.UID {
		return nil, err
	}
	rt = &route{
		uid: live.UID, stored: live.Status, storedVersion: versionOf(live.ResourceVersion), clocks: clocks{},
		subscription: kube.NewSubscription(func() { r.waker.Wake(name) }),
	}
	for _, status := range live.Status.Notifications {
		rt.lanes = append(rt.lanes, restoreLane(live, status))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes[object.Name] = rt
	return rt, nil
}

func (r *reconciler) forget(name string) {
	r.mu.Lock()
	rt := r.routes[name]
	delete(r.routes, name)
	r.mu.Unlock()
	if rt == nil {
		return
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.gone = true
	rt.subscription.Clear()
	r.deliveries.DeletePartialMatch(prometheus.Labels{"route": name})
}

// openLanes gives each notification its lane, and reads its Secret.
func (r *reconciler) openLanes(ctx context.Context, rt *route, alarm *alarm) {
	defer rt.subscription.Sweep()
	owner := corev1.ObjectReference{APIVersion: edictv1.GroupVersion.String(), Kind: edictv1.AlertRouteKind, Name: rt.object.Name, UID: rt.uid}
	var lanes []*lane
	for _, notification := range rt.object.Spec.Notifications {
		var l *lane
		if i := slices.IndexFunc(rt.lanes, func(l *lane) bool { return l.name == notification.Name }); i >= 0 {
			l = rt.lanes[i].as(notification.Type)
		} else {
			l = newLane(rt.object, notification.Name, notification.Type)
		}
		l.connect(r.notifier.Open(ctx, rt.subscription, owner, notification))
		if l.unusable != nil && !notify.IsPermanent(l.unusable) {
			alarm.set(time.Now().Add(secretRetry))
		}
		lanes = append(lanes, l)
	}
	for _, old := range rt.lanes {
		if !slices.ContainsFunc(lanes, func(l *lane) bool { return l.name == old.name && l.kind == old.kind }) {
			r.deliveries.DeletePartialMatch(prometheus.Labels{"route": rt.object.Name, "notification": old.name, "type": string(old.kind)})
		}
	}
	// From zero, as Prometheus would otherwise miss the first increase.
	for _, l := range lanes {
		r.deliveries.WithLabelValues(rt.object.Name, l.name, string(l.kind), "delivered")
		r.deliveries.WithLabelValues(rt.object.Name, l.name, string(l.kind), "failed")
	}
	rt.lanes = lanes
}

// read takes what has changed from the cache.
func (r *reconciler) read(ctx context.Context, rt *route) error {
	now := inputs{rt.object.Generation, r.fleetChanges.Load(), r.recordChanges.Load()}
	scope, err := scopeOf(rt.object)
	if rt.invalid = err; err != nil || now == rt.readAt {
		return nil
	}
	// Records come first, so that the view is unlikely to lack the cluster of one.
	var records edictv1.DriftRecordList
	if now.generation != rt.readAt.generation || now.records != rt.readAt.records {
		if err := r.cache.List(ctx, &records, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		rt.records = recordsAfter(records.Items, slices.MinFunc(rt.lanes, func(a, b *lane) int { return a.through.compare(b.through) }).through)
	}
	if now.generation != rt.readAt.generation || now.fleet != rt.readAt.fleet {
		var (
			clusters  libv1.SveltosClusterList
			summaries configv1.ClusterSummaryList
			orders    edictv1.InterventionList
		)
		for _, list := range []client.ObjectList{&clusters, &summaries, &orders} {
			if err := r.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
				return err
			}
		}
		profiles, err := selection.ListProfiles(ctx, r.cache)
		if err != nil {
			return err
		}
		rt.view = observe(scope, clusters.Items, summaries.Items, profiles)
		if err := rt.view.observeDenials(ctx, r.cache); err != nil {
			return err
		}
		rt.view.observeInterventions(orders.Items)
	}
	rt.readAt = now
	return nil
}

// send delivers in the background, and stores the outcome before the lane goes on.
func (r *reconciler) send(ctx context.Context, rt *route, l *lane, p *parcel) {
	receiver, name := l.receiver, client.ObjectKeyFromObject(rt.object)
	l.busy = true
	r.spawn(func() {
		err := receiver.Send(ctx, p.message)
		rt.mu.Lock()
		defer rt.mu.Unlock()
		if rt.gone || ctx.Err() != nil {
			return
		}
		result := "delivered"
		if err != nil {
			result = "failed"
		}
		if slices.Contains(rt.lanes, l) {
			r.deliveries.WithLabelValues(name.Name, l.name, string(l.kind), result).Inc()
		}
		l.finish(p, receiver, err, time.Now())
		// The reconcile that follows tries again.
		_ = r.store(ctx, rt)
		r.waker.Wake(name)
	})
}

// alarm is the earliest time at which something falls due.
type alarm struct{ at time.Time }

func (a *alarm) set(at time.Time) {
	if a.at.IsZero() || at.Before(a.at) {
		a.at = at
	}
}

// wait is zero for none.
func (a *alarm) wait() time.Duration {
	if a.at.IsZero() {
		return 0
	}
	return max(time.Until(a.at), time.Millisecond)
}
