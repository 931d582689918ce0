// Package clustersummary reconciles ClusterSummaries: it decides whether a pass may run,
// runs the engine, and writes the inventory, status, reports and drift records.
package clustersummary

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/cache"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/download/artifact"
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/render"
	"github.com/edict/edict/internal/revision/store"
)

// workers is high because a worker is only a goroutine: what is scarce, requests
// in flight, is bounded for each API server. Clusters that hang therefore use up nothing that others need.
const workers = 1024

// Options are what the reconciler is wired with.
type Options struct {
	Hub     *kube.Connection
	Pool    *kube.Pool
	Sources *source.Store
	Shard   *shard.Shard
	// Load is told when passes have to wait.
	Load *reconciling.Load
	// Mailboxes lead to the clusters in pull mode.
	Mailboxes *pull.Mailboxes
	// Revisions stores what is deployed.
	Revisions *store.Store
	// Artifacts holds what is downloaded for Flux sources and remote URLs.
	Artifacts *artifact.Store
	// ResyncPeriod is the pace of the full check that backs the drift watches.
	ResyncPeriod time.Duration
	// EnforcementInterval is the pace of the probes, and how long an engine may take to enforce a change.
	EnforcementInterval time.Duration
	// VersionCheckInterval is the time between looks for newer charts, or zero for none.
	VersionCheckInterval time.Duration
	// LuaMethods is optional.
	LuaMethods types.NamespacedName
	// Renderer is filled in, for the promotions.
	Renderer *Renderer
}

type reconciler struct {
	Options
	client    client.Client
	live      client.Reader
	events    events.EventRecorder
	counters  counters
	engine    *deploy.Engine
	renderer  *render.Renderer
	board     *rollout.Board
	histories history.Archive
	waker     reconciling.Waker
	admission *admission
	// routine is for the Events that can wait.
	routine events.EventRecorder
	// listed has the metadata of each kind of profile, as the API server itself has lately given it.
	listed *cache.Loader[string, []metav1.PartialObjectMetadata]

	mu       sync.Mutex
	restored bool
	memories map[types.NamespacedName]*memory
	// takeovers is by cluster, and does not change once restored is set.
	takeovers map[types.NamespacedName]*takeover
	// replacements has the deleted summaries that are being made again, by name.
	replacements sync.Map
	vanished     *cache.Cache[types.NamespacedName, *vanished]
}

// Setup adds the reconciler, and the indexes of ClusterSummaries, to the manager.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	counters, err := newCounters()
	if err != nil {
		return err
	}
	r := &reconciler{
		Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder(edictv1.FieldManager),
		renderer: render.NewRenderer(), counters: counters, admission: newAdmission(options.Hub.AwaitQueue, options.Load), memories: map[types.NamespacedName]*memory{},
		vanished: cache.New[types.NamespacedName, *vanished](vanishedBytes),
		listed:   cache.NewLoader[string, []metav1.PartialObjectMetadata](1, source.Recent),
	}
	if r.routine, err = options.Load.Recorder(ctx, mgr); err != nil {
		return err
	}
	r.renderer.LuaMethods, options.Renderer.r = options.LuaMethods, r
	r.histories = history.Archive{Client: r.client, Live: r.live}
	r.engine = deploy.New(ctx, options.Hub, options.Revisions, r.waker.Wake)
	r.board = rollout.NewBoard(r.waker.Wake)
	options.Shard.OnDrain(r.drain)
	for index, key := range map[string]func(*configv1.ClusterSummary) string{
		selection.ByProfile: selection.ProfileOf,
		selection.ByCluster: func(s *configv1.ClusterSummary) string { return selection.ClusterOf(s).String() },
	} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, &configv1.ClusterSummary{}, index, func(o client.Object) []string {
			summary, _ := o.(*configv1.ClusterSummary)
			return []string{key(summary)}
		}); err != nil {
			return err
		}
	}
	if err := errors.Join(mgr.GetFieldIndexer().IndexField(ctx, &configv1.ClusterSummary{}, byAwaited, awaited), mgr.Add(manager.RunnableFunc(r.start))); err != nil {
		return err
	}
	options.Pool.OnChange(func(name types.NamespacedName) {
		for _, request := range r.summaries(ctx, selection.ByCluster, name.String()) {
			r.waker.Wake(request.NamespacedName)
		}
		go r.wakeOrdered(ctx, name)
	})
	related := func(index string, key func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return r.summaries(ctx, index, key(o))
		})
	}
	return builder.ControllerManagedBy(mgr).
		For(&configv1.ClusterSummary{}, builder.WithPredicates(predicate.Or(reconciling.Edited(), r.statusReplaced(), r.elsewhere(ctx)))).
		Watches(&configv1.ClusterSummary{}, handler.EnqueueRequestsFromMapFunc(r.dependentsOnCluster), builder.WithPredicates(readinessChanged())).
		Watches(&configv1.ClusterProfile{}, handler.EnqueueRequestsFromMapFunc(r.concerning), builder.WithPredicates(reconciling.Edited())).
		Watches(&configv1.Profile{}, handler.EnqueueRequestsFromMapFunc(r.concerning), builder.WithPredicates(reconciling.Edited())).
		Watches(&libv1.SveltosCluster{}, related(selection.ByCluster, func(o client.Object) string { return client.ObjectKeyFromObject(o).String() })).
		Watches(&edictv1.Intervention{}, handler.EnqueueRequestsFromMapFunc(r.orderedBy)).
		Watches(&edictv1.ComplianceReport{}, handler.EnqueueRequestsFromMapFunc(r.awaitingReport)).
		Watches(&libv1.ClusterSet{}, handler.EnqueueRequestsFromMapFunc(r.steeredBy), selection.PicksChanged()).
		Watches(&libv1.Set{}, handler.EnqueueRequestsFromMapFunc(r.steeredBy), selection.PicksChanged()).
		WatchesRawSource(&r.waker).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).Complete(r)
}

func readinessChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, _ := e.ObjectOld.(*configv1.ClusterSummary)
		next, _ := e.ObjectNew.(*configv1.ClusterSummary)
		return !slices.Equal(old.Status.Conditions, next.Status.Conditions)
	}}
}

// concerning gives the summaries of a profile, of its prerequisites, which inherit its clusters, and of its dependents.
func (r *reconciler) concerning(ctx context.Context, stored client.Object) []reconcile.Request {
	var requests []reconcile.Request
	for _, id := range selection.Related(ctx, r.client, selection.AsProfile(stored)) {
		requests = append(requests, r.summaries(ctx, selection.ByProfile, id)...)
	}
	return requests
}

// orderedBy gives the summaries that an Intervention names.
func (r *reconciler) orderedBy(ctx context.Context, o client.Object) (requests []reconcile.Request) {
	one, _ := o.(*edictv1.Intervention)
	for _, target := range one.Spec.Clusters {
		name, cluster := types.NamespacedName{Namespace: one.Namespace, Name: target.Name}, &libv1.SveltosCluster{}
		if r.client.Get(ctx, name, cluster, client.UnsafeDisableDeepCopy) == nil {
			requests = append(requests, reconcile.Request{NamespacedName: selection.SummaryName(one.Spec.Profile, cluster)})
		}
	}
	return requests
}

func (r *reconciler) steeredBy(ctx context.Context, set client.Object) (requests []reconcile.Request) {
	for _, id := range selection.SteeredBy(ctx, r.client, set) {
		requests = append(requests, r.summaries(ctx, selection.ByProfile, id)...)
	}
	return requests
}

// byAwaited indexes summaries by "<cluster> <profile>" for each prerequisite, and by their cluster alone if any profile there may hold them.
const byAwaited = "awaited"

func awaited(o client.Object) (keys []string) {
	summary, _ := o.(*configv1.ClusterSummary)
	cluster := selection.ClusterOf(summary).String()
	for _, id := range selection.Prerequisites(selection.ProfileOf(summary), &summary.Spec.ClusterProfileSpec) {
		keys = append(keys, cluster+" "+id)
	}
	if summary.Spec.Retention != nil || meta.IsStatusConditionTrue(summary.Status.Conditions, edictv1.ConditionWithdrawalHeld) {
		keys = append(keys, cluster)
	}
	return keys
}

func (r *reconciler) dependentsOnCluster(ctx context.Context, o client.Object) []reconcile.Request {
	summary, _ := o.(*configv1.ClusterSummary)
	cluster := selection.ClusterOf(summary).String()
	held := slices.DeleteFunc(r.summaries(ctx, byAwaited, cluster), func(other reconcile.Request) bool { return other.Name == summary.Name })
	return append(held, r.summaries(ctx, byAwaited, cluster+" "+selection.ProfileOf(summary))...)
}

// statusReplaced passes a status that has gone back, by being dropped or restored, and has it written again.
func (r *reconciler) statusReplaced() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, _ := e.ObjectOld.(*configv1.ClusterSummary)
		next, _ := e.ObjectNew.(*configv1.ClusterSummary)
		back := next.Status.Serial < old.Status.Serial || len(next.Status.Conditions) == 0 && len(old.Status.Conditions) > 0
		if m := r.recall(client.ObjectKeyFromObject(next)); m != nil && back {
			m.replaced.Store(true)
		}
		return back
	}}
}

func (r *reconciler) summaries(ctx context.Context, index, key string) []reconcile.Request {
	var list configv1.ClusterSummaryList
	if err := r.client.List(ctx, &list, client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "listing ClusterSummaries")
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}
