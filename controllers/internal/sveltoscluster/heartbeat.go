package sveltoscluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/fleet/heartbeat"
	"github.com/edict/edict/internal/history"
)

// heartbeats reconciles namespaces: each in which this hub works for a cluster has a recent heartbeat.
type heartbeats struct {
	client    client.Client
	shard     *shard.Shard
	pace      flowcontrol.RateLimiter
	histories history.Archive
}

// SetupHeartbeats adds the reconciler that shows that this hub runs.
func SetupHeartbeats(mgr manager.Manager, own *shard.Shard) error {
	h := &heartbeats{client: mgr.GetClient(), shard: own, pace: flowcontrol.NewTokenBucketRateLimiter(float32(time.Second/heartbeat.Spacing), 1)}
	h.histories = history.Archive{Client: h.client, Live: mgr.GetAPIReader()}
	namespaceOf := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: cluster.GetNamespace()}}}
	})
	// A cluster that comes or goes may leave its namespace without a recent heartbeat.
	moved := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetAnnotations()[edictv1.ShardHolderAnnotation] != e.ObjectNew.GetAnnotations()[edictv1.ShardHolderAnnotation]
	}}
	// With priorities, some namespaces would never get their turn in a fleet that has more than one interval serves.
	return builder.ControllerManagedBy(mgr).Named("heartbeat").Watches(&libv1.SveltosCluster{}, namespaceOf, builder.WithPredicates(moved)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8, UsePriorityQueue: new(false)}).Complete(h)
}

func (h *heartbeats) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	clusters, err := h.served(ctx, request.Name)
	if err != nil || len(clusters) == 0 {
		return reconcile.Result{}, err
	}
	if age := time.Since(heartbeat.Newest(clusters, heartbeat.HubName(h.shard.Key())).Time.Time); age >= 0 && age < heartbeat.Interval {
		return reconcile.Result{RequeueAfter: heartbeat.Interval - age}, nil
	}
	if err = h.pace.Wait(ctx); err == nil {
		err = h.beat(ctx, request.Name)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case err != nil && ctx.Err() == nil:
		// The queue's back-off would keep the hub looking stopped for minutes after an outage.
		log.FromContext(ctx).Error(err, "cannot write the heartbeat")
		return reconcile.Result{RequeueAfter: heartbeat.Interval / 2}, nil
	}
	return reconcile.Result{RequeueAfter: heartbeat.Interval}, nil
}

// beat builds on the cached version, so a hub whose watch has fallen behind does not pass for one at work.
func (h *heartbeats) beat(ctx context.Context, namespace string) error {
	all, err := h.served(ctx, "")
	namespaces := map[string]bool{}
	for _, cluster := range all {
		namespaces[cluster.Namespace] = true
	}
	if err != nil || !namespaces[namespace] {
		return err
	}
	here := slices.DeleteFunc(all, func(c *libv1.SveltosCluster) bool { return c.Namespace != namespace })
	if err := h.noteSilence(ctx, namespace, heartbeat.Newest(here, heartbeat.HubName(h.shard.Key()))); err != nil {
		return err
	}
	// The oldest registration is the likeliest to stay.
	carrier := slices.MinFunc(here, func(a, b *libv1.SveltosCluster) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).DeepCopy()
	if carrier.Status.Heartbeats == nil {
		carrier.Status.Heartbeats = map[string]libv1.Heartbeat{}
	}
	carrier.Status.Heartbeats[heartbeat.HubName(h.shard.Key())] = heartbeat.At(time.Now(), len(namespaces))
	return h.client.Status().Update(ctx, carrier, client.FieldOwner(edictv1.HeartbeatManager))
}

// noteSilence enters a gap between heartbeats in the history, before the next one hides it. A refusal must not keep the hub looking stopped.
func (h *heartbeats) noteSilence(ctx context.Context, namespace string, last libv1.Heartbeat) error {
	if last.Time.IsZero() || time.Since(last.Time.Time) < time.Duration(last.ValidSeconds)*time.Second {
		return nil
	}
	err := h.histories.Append(ctx, history.Subject{Cluster: types.NamespacedName{Namespace: namespace}}, []edictv1.HistoryEntry{{
		Time: metav1.NewMicroTime(last.Time.Time), Until: new(metav1.NowMicro()), Event: edictv1.HistoryHubStopped, Message: heartbeat.HubName(h.shard.Key()),
	}})
	if apierrors.IsForbidden(err) {
		log.FromContext(ctx).Error(err, "cannot note in the history that the hub did not run")
		return nil
	}
	return err
}

// served gives the cache's own objects. An empty namespace stands for all.
func (h *heartbeats) served(ctx context.Context, namespace string) (clusters []*libv1.SveltosCluster, _ error) {
	var list libv1.SveltosClusterList
	err := h.client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		if h.shard.WorksFor(&list.Items[i]) {
			clusters = append(clusters, &list.Items[i])
		}
	}
	return clusters, err
}
