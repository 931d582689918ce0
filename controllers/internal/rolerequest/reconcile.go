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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"github.com/edict/edict/templates"
)

// staleRetry is the wait for the cache to catch up with a write.
const staleRetry = 20 * time.Millisecond

type clusters struct {
	client    client.Client
	shard     *shard.Shard
	pool      *kube.Pool
	sources   *source.Store
	templates *templates.Engine
	waker     reconciling.Waker
	// subscriptions has a *kube.Subscription for each cluster with a request.
	subscriptions sync.Map
}

// Setup adds the reconcilers to the manager.
func Setup(mgr manager.Manager, own *shard.Shard, pool *kube.Pool, sources *source.Store) error {
	r := &clusters{client: mgr.GetClient(), shard: own, pool: pool, sources: sources, templates: templates.NewEngine()}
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
		return reconcile.Result{}, nil
	} else if conn == nil && !health.Down {
		// The first probe will wake us.
		return reconcile.Result{}, nil
	}
	known, _ := r.subscriptions.LoadOrStore(name, kube.NewSubscription(func() { r.waker.Wake(name) }))
	subscription := known.(*kube.Subscription)
	defer subscription.Sweep()

	s := &site{
		conn: conn, registration: claims.Owner{Summary: name, Cluster: name.Name}.Registration(),
		live: map[kube.Address]*metav1.PartialObjectMetadata{}, grants: map[kube.Address]*grant{}, problems: map[string]problem.List{},
	}
	var halt *problem.Problem
	if cluster.Spec.Paused {
		halt = problem.New(problem.Awaiting, "the cluster has spec.paused")
	} else if conn == nil {
		halt = problem.New(problem.Unreachable, "it cannot be reached: %s", health.Problem)
	} else if err := s.read(ctx, subscription); err != nil {
		halt = problem.From(err)
	} else {
		r.gather(ctx, subscription, s, all, cluster)
		s.converge(ctx)
	}
	again := false
	for i := range all {
		problems := s.problems[all[i].Name]
		problems.Add(halt)
		err := r.report(ctx, &all[i], cluster, problems)
		if err != nil || slices.ContainsFunc(problems, func(p *problem.Problem) bool { return p.Kind == problem.Failed || p.Kind == problem.Conflict }) {
			again = true
		}
	}
	// The queue's back-off serves both, with no line in the log: status has the cause.
	return reconcile.Result{Requeue: again}, nil
}

func (r *clusters) gather(ctx context.Context, subscription *kube.Subscription, s *site, all []libv1.RoleRequest, cluster *libv1.SveltosCluster) {
	for i := range all {
		request := &all[i]
		switch {
		case isPaused(request), isUnusable(request), matches(request, cluster) && indexOf(request, client.ObjectKeyFromObject(cluster)) < 0:
			s.keep(request)
		case matches(request, cluster):
			roles, absent, err := r.rolesOf(ctx, subscription, request, cluster)
			if s.problems[request.Name] = absent; err != nil {
				s.fail(problem.From(err), request.Name)
				s.keep(request)
			}
			s.want(request, roles)
		}
	}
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
