package sveltoscluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/pull"
)

// mailboxes deletes those of clusters that are no longer registered in pull mode. It has one request, which stands for all.
type mailboxes struct {
	hub  *kube.Connection
	live client.Reader
	// notice is how long an agent has to read its empty bundle, and so to stop repairing, before its token ends.
	notice  time.Duration
	emptied map[types.UID]time.Time
}

// SetupMailboxes adds the reconciler that revokes the agents of clusters in pull mode.
func SetupMailboxes(mgr manager.Manager, hub *kube.Connection, notice time.Duration) error {
	all := func(_ context.Context, queue reconciling.Queue) error { queue.Add(reconcile.Request{}); return nil }
	pulls := func(o client.Object) bool { return o.(*libv1.SveltosCluster).Spec.PullMode }
	return builder.ControllerManagedBy(mgr).Named("mailbox").WatchesRawSource(source.Func(all)).
		Watches(&libv1.SveltosCluster{}, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} }),
			builder.WithPredicates(predicate.Funcs{
				CreateFunc: func(event.CreateEvent) bool { return false },
				UpdateFunc: func(e event.UpdateEvent) bool { return pulls(e.ObjectOld) && !pulls(e.ObjectNew) },
				DeleteFunc: func(e event.DeleteEvent) bool { return pulls(e.Object) },
			})).
		Complete(&mailboxes{hub: hub, live: mgr.GetAPIReader(), notice: notice, emptied: map[types.UID]time.Time{}})
}

func (m *mailboxes) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, failure error) {
	found := map[types.UID]types.NamespacedName{}
	if err := pull.EachMailbox(ctx, m.hub, func(name types.NamespacedName, uid types.UID) { found[uid] = name }); err != nil || len(found) == 0 {
		return result, err
	}
	// After the mailboxes, since each is made after its registration.
	var registered libv1.SveltosClusterList
	if err := m.live.List(ctx, &registered); err != nil {
		return result, err
	}
	for _, cluster := range registered.Items {
		if cluster.Spec.PullMode {
			delete(found, cluster.UID)
		}
	}
	for uid, name := range found {
		box := pull.NewMailbox(m.hub, name, uid)
		hadOrders, err := box.Empty(ctx)
		if hadOrders {
			m.emptied[uid] = time.Now()
		}
		if err == nil && time.Since(m.emptied[uid]) < m.notice {
			result.RequeueAfter = m.notice
		} else if err == nil {
			delete(m.emptied, uid)
			err = box.Revoke(ctx)
		}
		failure = errors.Join(failure, err)
	}
	if failure != nil {
		return reconcile.Result{}, failure
	}
	return result, nil
}
