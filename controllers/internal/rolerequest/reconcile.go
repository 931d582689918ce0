// Package rolerequest grants tenants their roles. One reconciler works by cluster, since requests may share a role. The other, in the
// main hub, lists a cluster in a request's status before anything is granted there, so that no restart forgets where to revoke.
package rolerequest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/controllers/internal/shard"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/templates"
)

// staleRetry is the wait for the cache to catch up with a write.
const staleRetry = 20 * time.Millisecond

type clusters struct {
	client    client.Client
	shard     *shard.Shard
	pool      *kube.Pool
	mailboxes *pull.Mailboxes
	sources   *source.Store
	templates *templates.Engine
	waker     reconciling.Waker
	// subscriptions has a *kube.Subscription for each cluster with a request.
	subscriptions sync.Map
}

// Setup adds the reconcilers to the manager.
func Setup(mgr manager.Manager, own *shard.Shard, pool *kube.Pool, mailboxes *pull.Mailboxes, sources *source.Store) error {
	r := &clusters{client: mgr.GetClient(), shard: own, pool: pool, mailboxes: mailboxes, sources: sources, templates: templates.NewEngine()}
	pool.OnChange(r.waker.Wake)
	listed := reconciling.OnChange(func(_ context.Context, o client.Object, queue reconciling.Queue) {
		for _, info := range o.(*libv1.RoleRequest).Status.ClusterInfo {
			queue.Add(reconcile.Request{NamespacedName: nameOf(info)})
		}
	})
	// An outcome that is written must not set every other cluster to work again.
	relisted := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !slices.EqualFunc(e.ObjectOld.(*libv1.RoleRequest).Status.ClusterInfo, e.ObjectNew.(*libv1.RoleRequest).Status.ClusterInfo, func(old, next libv1.ClusterInfo) bool {
			return old.Cluster == next.Cluster && (old.Status == next.Status || !isPending(next))
		})
	}}
	err := builder.ControllerManagedBy(mgr).Named("grants").For(&libv1.SveltosCluster{}, builder.WithPredicates(reconciling.Edited())).
		Watches(&libv1.RoleRequest{}, listed, builder.WithPredicates(predicate.Or(reconciling.Edited(), relisted))).
		WatchesRawSource(&r.waker).WithOptions(controller.Options{MaxConcurrentReconciles: 64}).Complete(r)
	if err != nil || !own.Main() {
		return err
	}
	return builder.ControllerManagedBy(mgr).For(&libv1.RoleRequest{}).
		Watches(&libv1.SveltosCluster{}, reconciling.EnqueueAll(r.client, &libv1.RoleRequestList{}), builder.WithPredicates(reconciling.Edited())).
		Complete(requests{r.client})
}

// Reconcile takes the name of a cluster. It makes no request for one that no RoleRequest lists.
func (r *clusters) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name, cluster := request.NamespacedName, &libv1.SveltosCluster{}
	standing, leave := r.shard.Enter(ctx, name)
	defer leave()
	var list libv1.RoleRequestList
	if err := cmp.Or(client.IgnoreNotFound(r.client.Get(ctx, name, cluster, client.UnsafeDisableDeepCopy)), r.client.List(ctx, &list)); err != nil {
		return reconcile.Result{}, err
	}
	all := list.Items
	// The older of two that define one role keeps it.
	slices.SortFunc(all, func(a, b libv1.RoleRequest) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	conn, health := r.pool.Get(name, cluster.UID)
	if standing != shard.Own || cluster.UID == "" || !slices.ContainsFunc(all, func(one libv1.RoleRequest) bool { return indexOf(&one, name) >= 0 }) {
		if old, found := r.subscriptions.LoadAndDelete(name); found {
			old.(*kube.Subscription).Clear()
		}
		if standing == shard.Own && cluster.Spec.PullMode && health.Usable() {
			return reconcile.Result{}, r.mailboxes.Of(cluster).Drop(ctx, grantsTopic)
		}
		return reconcile.Result{}, nil
	} else if !health.Usable() && !health.Down {
		// The first probe will wake us.
		return reconcile.Result{}, nil
	}
	known, _ := r.subscriptions.LoadOrStore(name, kube.NewSubscription(func() { r.waker.Wake(name) }))
	subscription := known.(*kube.Subscription)
	defer subscription.Sweep()

	order := grantsOrder{Registration: claims.Owner{Summary: name, Cluster: name.Name}.Registration(), Paused: cluster.Spec.Paused}
	var unread map[string]problem.List
	order.Wishes, unread = r.gather(ctx, subscription, all, cluster)
	outcome, again := &grantsReport{}, false
	if conn != nil && !order.Paused {
		outcome = carryOut(ctx, conn, subscription, order)
	} else if cluster.Spec.PullMode {
		// Also while it is away, so that it loses a grant as soon as it is back.
		var err error
		if outcome, err = r.delegate(ctx, subscription, cluster, order); err != nil && !health.Down {
			return reconcile.Result{}, err
		}
	}
	switch {
	case order.Paused:
		outcome = &grantsReport{Halt: problem.New(problem.Awaiting, "the cluster has spec.paused")}
	case health.Down:
		outcome = &grantsReport{Halt: problem.New(problem.Unreachable, "it cannot be reached: %s", health.Problem)}
	case outcome == nil:
		// The agent's answer will wake us.
		return reconcile.Result{}, nil
	}
	for i := range all {
		problems := slices.Concat(unread[all[i].Name], outcome.Problems[all[i].Name])
		problems.Add(outcome.Halt)
		err := r.report(ctx, &all[i], cluster, problems)
		if err != nil || slices.ContainsFunc(problems, func(p *problem.Problem) bool { return p.Kind == problem.Failed || p.Kind == problem.Conflict }) {
			again = true
		}
	}
	// The queue's back-off serves both, with no line in the log: status has the cause.
	return reconcile.Result{Requeue: again}, nil
}

// gather also gives the problems of each request's sources.
func (r *clusters) gather(ctx context.Context, subscription *kube.Subscription, all []libv1.RoleRequest, cluster *libv1.SveltosCluster) (wishes []wish, unread map[string]problem.List) {
	unread = map[string]problem.List{}
	for i := range all {
		request := &all[i]
		listed := indexOf(request, client.ObjectKeyFromObject(cluster)) >= 0
		switch w := (wish{Request: request.Name, Tenant: tenant.Named(request)}); {
		case isPaused(request), isUnusable(request), matches(request, cluster) && !listed:
			// One that has never listed the cluster has nothing to keep there, unless Sveltos has granted it.
			if w.Keep = true; listed || matches(request, cluster) || !cluster.Spec.PullMode {
				wishes = append(wishes, w)
			}
		case matches(request, cluster):
			roles, absent, err := r.rolesOf(ctx, subscription, request, cluster)
			if w.Roles, w.Keep = roles, err != nil; w.Keep {
				absent.Add(problem.From(err))
			}
			wishes, unread[request.Name] = append(wishes, w), absent
		}
	}
	return wishes, unread
}

// report writes the cluster's entry, or removes it once nothing is granted there.
func (r *clusters) report(ctx context.Context, request *libv1.RoleRequest, cluster *libv1.SveltosCluster, problems problem.List) error {
	at := indexOf(request, client.ObjectKeyFromObject(cluster))
	if at < 0 || isPaused(request) || isUnusable(request) {
		return nil
	}
	info := libv1.ClusterInfo{Cluster: cluster.Reference(), Hash: hashOf(request), Status: edictv1.ReasonProvisioned}
	if len(problems) > 0 {
		info.Status, info.FailureMessage = edictv1.ReasonFailed, problem.Line(problems.Message(), 500)
	}
	path := fmt.Sprint("/status/clusterInfo/", at)
	change := map[string]any{"op": "replace", "path": path, "value": info}
	if len(problems) == 0 && !matches(request, cluster) {
		change = map[string]any{"op": "remove", "path": path}
	} else if equality.Semantic.DeepEqual(info, request.Status.ClusterInfo[at]) {
		return nil
	}
	patch := object.JSON([]map[string]any{
		{"op": "test", "path": "/metadata/generation", "value": request.Generation}, {"op": "test", "path": path + "/cluster", "value": request.Status.ClusterInfo[at].Cluster}, change,
	})
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, request, client.RawPatch(types.JSONPatchType, []byte(patch))))
}
