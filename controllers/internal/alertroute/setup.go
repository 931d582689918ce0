package alertroute

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/notify"
)

const (
	// pace bounds how often a busy fleet is read.
	pace = 100 * time.Millisecond
	// shutdownGrace lets a send in flight end and be stored, so that an orderly restart repeats nothing.
	shutdownGrace = 3 * time.Second
)

type reconciler struct {
	cache client.Reader
	// live is apart from the hub's shared connection, which closes before the last send is stored.
	live       client.Client
	notifier   *notify.Notifier
	deliveries *prometheus.CounterVec
	waker      reconciling.Waker
	// fleetChanges and recordChanges count events, so that a route reads the cache again only after one.
	fleetChanges, recordChanges atomic.Uint64

	// sending ends shutdownGrace after the hub is told to stop.
	sending context.Context
	sends   sync.WaitGroup

	mu       sync.Mutex
	stopping bool
	routes   map[string]*route
}

// Setup adds the reconciler to the manager.
func Setup(ctx context.Context, mgr manager.Manager, sources *source.Store) error {
	live, err := client.New(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), FieldOwner: edictv1.FieldManager,
	})
	if err != nil {
		return err
	}
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })
	r := &reconciler{
		cache: mgr.GetCache(), live: live, notifier: notify.New(sources, live), sending: sending, routes: map[string]*route{},
		deliveries: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "edict_alert_deliveries_total", Help: "Attempts to deliver an alert, by result."},
			[]string{"route", "notification", "type", "result"}),
	}
	if err := metrics.Registry.Register(r.deliveries); err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(r.awaitSends)); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).For(&edictv1.AlertRoute{}).
		Watches(&edictv1.DriftRecord{}, r.wakeAll(&r.recordChanges)).
		Watches(&libv1.SveltosCluster{}, r.wakeAll(&r.fleetChanges)).
		Watches(&configv1.ClusterSummary{}, r.wakeAll(&r.fleetChanges)).
		Watches(&configv1.ClusterProfile{}, r.wakeAll(&r.fleetChanges)).
		Watches(&configv1.Profile{}, r.wakeAll(&r.fleetChanges)).
		Watches(&edictv1.DenialReport{}, r.wakeAll(&r.fleetChanges), risesChanged()).
		Watches(&edictv1.Intervention{}, r.wakeAll(&r.fleetChanges)).
		WatchesRawSource(&r.waker).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).Complete(r)
}

func (r *reconciler) wakeAll(changes *atomic.Uint64) handler.EventHandler {
	wake := func(queue reconciling.Queue) {
		changes.Add(1)
		r.mu.Lock()
		defer r.mu.Unlock()
		for name := range r.routes {
			queue.AddAfter(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}, pace)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, queue reconciling.Queue) { wake(queue) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, queue reconciling.Queue) { wake(queue) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue reconciling.Queue) {
			if matters(e.ObjectOld, e.ObjectNew) {
				wake(queue)
			}
		},
	}
}

// matters passes over the commonest write, that of a ClusterSummary's inventory, unless an expiry changes.
func matters(old, next client.Object) bool {
	before, isSummary := old.(*configv1.ClusterSummary)
	after, _ := next.(*configv1.ClusterSummary)
	return !isSummary || old.GetGeneration() != next.GetGeneration() || !maps.Equal(old.GetLabels(), next.GetLabels()) ||
		!maps.EqualFunc(expiries(before), expiries(after), slices.Equal) ||
		!slices.EqualFunc(before.Status.Conditions, after.Status.Conditions, func(a, b metav1.Condition) bool {
			return a.Type == b.Type && a.Reason == b.Reason && a.Message == b.Message
		})
}

// spawn starts a send, unless the hub is stopping.
func (r *reconciler) spawn(send func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopping {
		r.sends.Go(send)
	}
}

// awaitSends keeps the hub, and its Lease, until the last send is stored.
func (r *reconciler) awaitSends(ctx context.Context) error {
	<-ctx.Done()
	r.mu.Lock()
	r.stopping = true
	r.mu.Unlock()
	r.sends.Wait()
	return nil
}
