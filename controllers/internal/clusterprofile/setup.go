package clusterprofile

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision/store"
)

// gather lets summaries that change together cost one write of the profile's status.
// That write names every cluster, so a larger profile gathers for longer. So does a busy hub, whose summaries change further apart.
func (r *reconciler) gather(ctx context.Context, id string) time.Duration {
	delay := 25 * time.Millisecond
	if r.load.Busy() {
		delay = time.Second
	}
	if profile, _ := selection.GetProfile(ctx, r.client, id); profile != nil {
		delay += time.Duration(len(profile.Status.MatchingClusters)) * 2 * time.Millisecond
	}
	return delay
}

// Index adds the index of profiles, which every shard needs.
func Index(ctx context.Context, mgr manager.Manager) error {
	for _, kind := range []client.Object{&configv1.ClusterProfile{}, &configv1.Profile{}} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, selection.ByPrerequisite, func(o client.Object) []string {
			return selection.Prerequisites(selection.ID(o), &selection.AsProfile(o).Spec)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Setup adds the reconciler to the manager. budget is the default withdrawal budget.
func Setup(mgr manager.Manager, saved *store.Store, load *reconciling.Load, budget int) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), saved: saved, budget: budget, load: load, accounts: map[string]*account{}}
	related := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		return requestsFor(selection.Related(ctx, r.client, selection.AsProfile(o)))
	})
	edited := builder.WithPredicates(reconciling.Edited())
	// Its own write of status comes back as an event too, and may have been made from a stale cache.
	touched := handler.Funcs{UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue reconciling.Queue) {
		r.enqueueLater(ctx, queue, selection.ID(e.ObjectNew))
	}}
	steered := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, set client.Object) []reconcile.Request {
		return requestsFor(selection.SteeredBy(ctx, r.client, set))
	})
	return builder.ControllerManagedBy(mgr).Named("clusterprofile").
		Watches(&configv1.ClusterProfile{}, related, edited).Watches(&configv1.Profile{}, related, edited).
		Watches(&configv1.ClusterProfile{}, touched).Watches(&configv1.Profile{}, touched).
		Watches(&edictv1.Intervention{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			one, _ := o.(*edictv1.Intervention)
			return requestsFor([]string{one.Spec.Profile})
		})).
		Watches(&libv1.ClusterSet{}, steered, selection.PicksChanged()).Watches(&libv1.Set{}, steered, selection.PicksChanged()).
		WatchesRawSource(source.Kind(mgr.GetCache(), &configv1.ClusterSummary{}, r.summaryEvents())).
		WatchesRawSource(source.Kind(mgr.GetCache(), &libv1.SveltosCluster{}, handler.TypedEnqueueRequestsFromMapFunc(r.profilesConcerning),
			predicate.TypedFuncs[*libv1.SveltosCluster]{UpdateFunc: func(e event.TypedUpdateEvent[*libv1.SveltosCluster]) bool {
				old, next := e.ObjectOld, e.ObjectNew
				return !maps.Equal(old.Labels, next.Labels) || old.UID != next.UID || old.Generation != next.Generation ||
					old.Status.Ready != next.Status.Ready || old.Status.FailureMessage != next.Status.FailureMessage
			}})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).Complete(r)
}

func requestsFor(ids []string) []reconcile.Request {
	requests := make([]reconcile.Request, len(ids))
	for i, id := range ids {
		requests[i].NamespacedName = object.ProfileName(id)
	}
	return requests
}

func (r *reconciler) enqueueLater(ctx context.Context, queue reconciling.Queue, ids ...string) {
	for _, id := range ids {
		queue.AddAfter(reconcile.Request{NamespacedName: object.ProfileName(id)}, r.gather(ctx, id))
	}
}

func (r *reconciler) summaryEvents() handler.TypedEventHandler[*configv1.ClusterSummary, reconcile.Request] {
	enqueue := func(ctx context.Context, summary *configv1.ClusterSummary, queue reconciling.Queue) {
		// A prerequisite may be waiting for it to go.
		id := selection.ProfileOf(summary)
		r.enqueueLater(ctx, queue, append(selection.Prerequisites(id, &summary.Spec.ClusterProfileSpec), id)...)
	}
	return handler.TypedFuncs[*configv1.ClusterSummary, reconcile.Request]{
		CreateFunc: func(ctx context.Context, e event.TypedCreateEvent[*configv1.ClusterSummary], queue reconciling.Queue) {
			enqueue(ctx, e.Object, queue)
		},
		DeleteFunc: func(ctx context.Context, e event.TypedDeleteEvent[*configv1.ClusterSummary], queue reconciling.Queue) {
			enqueue(ctx, e.Object, queue)
		},
		UpdateFunc: func(ctx context.Context, e event.TypedUpdateEvent[*configv1.ClusterSummary], queue reconciling.Queue) {
			old, next := e.ObjectOld, e.ObjectNew
			if old.Generation != next.Generation || old.Status.HandsOver != next.Status.HandsOver || !maps.Equal(old.Annotations, next.Annotations) ||
				!equality.Semantic.DeepEqual(old.Status.Conditions, next.Status.Conditions) {
				enqueue(ctx, old, queue)
				enqueue(ctx, next, queue)
			}
		},
	}
}

// profilesConcerning is called for a cluster's old state and for its new one.
func (r *reconciler) profilesConcerning(ctx context.Context, cluster *libv1.SveltosCluster) []reconcile.Request {
	profiles, err := selection.ListProfiles(ctx, r.client)
	if err != nil {
		log.FromContext(ctx).Error(err, "listing profiles")
	}
	var requests []reconcile.Request
	for _, profile := range profiles {
		targets, unusable := selection.Resolve(ctx, r.client, profile)
		held := meta.FindStatusCondition(profile.Status.Conditions, edictv1.ConditionWithdrawalHeld) != nil
		named := slices.ContainsFunc(targets.Named(), func(ref corev1.ObjectReference) bool { return ref.Name == cluster.Name })
		if unusable != nil || held || cluster.DeletionTimestamp != nil || profile.Spec.SyncMode == configv1.SyncModeDryRun || targets.Include(cluster) || named {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(profile)})
		}
	}
	return requests
}
