package takeover

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// stuck names an object that is being deleted. kind is an empty one.
type stuck struct {
	kind client.Object
	name client.ObjectKey
}

// Setup adds a reconciler that drops Sveltos's finalizers from the kinds that need none in Edict.
// It waits for the deletion, so that Sveltos finds them in place if it comes back.
func Setup(mgr manager.Manager) error {
	b := builder.TypedControllerManagedBy[stuck](mgr).Named("sveltos-finalizers")
	for _, kind := range []client.Object{
		&libv1.Classifier{}, &libv1.ManagementClusterClassifier{}, &libv1.ClusterSet{}, &libv1.Set{},
		&libv1.ClusterHealthCheck{}, &libv1.HealthCheck{}, &libv1.EventSource{}, &libv1.SveltosCluster{}, &libv1.Techsupport{},
	} {
		b.Watches(kind, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []stuck {
			if o.GetDeletionTimestamp() == nil || !slices.ContainsFunc(o.GetFinalizers(), isSveltosFinalizer) {
				return nil
			}
			return []stuck{{kind, client.ObjectKeyFromObject(o)}}
		}))
	}
	return b.Complete(reconcile.TypedFunc[stuck](func(ctx context.Context, s stuck) (reconcile.Result, error) {
		return reconcile.Result{}, client.IgnoreNotFound(release(ctx, mgr.GetAPIReader(), mgr.GetClient(), s))
	}))
}

func isSveltosFinalizer(name string) bool {
	return strings.HasSuffix(name, "finalizer.projectsveltos.io")
}

func release(ctx context.Context, live client.Reader, writer client.Writer, s stuck) error {
	before, _ := s.kind.DeepCopyObject().(client.Object)
	if err := live.Get(ctx, s.name, before); err != nil || before.GetDeletionTimestamp() == nil {
		return err
	}
	next, _ := before.DeepCopyObject().(client.Object)
	next.SetFinalizers(slices.DeleteFunc(next.GetFinalizers(), isSveltosFinalizer))
	return writer.Patch(ctx, next, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
