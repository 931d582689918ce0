// Package clusterconfiguration keeps one ClusterConfiguration for each cluster that has
// something deployed. It is a view of the ClusterSummaries; nothing in the hub reads it.
package clusterconfiguration

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/selection"
)

// gather lets a burst of deploys cost one write, after the deploys' own.
const gather = 2 * time.Second

type reconciler struct {
	client client.Client
	load   *reconciling.Load
}

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, load *reconciling.Load) error {
	concerned := reconciling.EnqueueAfter(gather, func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: clusterOf(o)}}
	})
	return builder.ControllerManagedBy(mgr).Named("configuration").
		Watches(&configv1.ClusterSummary{}, concerned).Watches(&configv1.ClusterConfiguration{}, concerned).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).Complete(&reconciler{client: mgr.GetClient(), load: load})
}

func clusterOf(o client.Object) types.NamespacedName {
	if summary, ok := o.(*configv1.ClusterSummary); ok {
		return selection.ClusterOf(summary)
	}
	_, name, _ := strings.Cut(o.GetName(), "--")
	// The name may have been shortened.
	for _, owner := range o.GetOwnerReferences() {
		if owner.Kind == libv1.SveltosClusterKind {
			name = owner.Name
		}
	}
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: name}
}

// Reconcile takes the name of a cluster.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if r.load.Busy() {
		return reconcile.Result{RequeueAfter: gather}, nil
	}
	var (
		cluster   = &libv1.SveltosCluster{}
		summaries configv1.ClusterSummaryList
	)
	if err := errors.Join(
		client.IgnoreNotFound(r.client.Get(ctx, request.NamespacedName, cluster, client.UnsafeDisableDeepCopy)),
		r.client.List(ctx, &summaries, client.UnsafeDisableDeepCopy, client.MatchingFields{selection.ByCluster: request.String()}),
	); err != nil {
		return reconcile.Result{}, err
	}
	// A namesake of the other type may have left one behind.
	for _, kind := range []libv1.ClusterType{libv1.ClusterTypeSveltos, libv1.ClusterTypeCapi} {
		name := selection.Shorten(kind.Lower()+"--"+request.Name, validation.DNS1123SubdomainMaxLength)
		stored := &configv1.ClusterConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: name}}
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(stored), stored, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
		var status configv1.ClusterConfigurationStatus
		if cluster.UID != "" && cluster.Type() == kind {
			status = build(cluster, summaries.Items, stored.Status)
		}
		if err := r.write(ctx, cluster, summaries.Items, stored, status); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return reconcile.Result{RequeueAfter: gather}, nil
		} else if client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) write(ctx context.Context, cluster *libv1.SveltosCluster, summaries []configv1.ClusterSummary, stored *configv1.ClusterConfiguration, status configv1.ClusterConfigurationStatus) error {
	next, exists := &configv1.ClusterConfiguration{ObjectMeta: *stored.ObjectMeta.DeepCopy(), Status: status}, stored.UID != ""
	if len(status.ClusterProfileResources)+len(status.ProfileResources) == 0 {
		if !exists {
			return nil
		}
		return r.client.Delete(ctx, next)
	}
	metav1.SetMetaDataLabel(&next.ObjectMeta, configv1.ClusterNameLabel, selection.Shorten(cluster.Name, validation.LabelValueMaxLength))
	metav1.SetMetaDataLabel(&next.ObjectMeta, configv1.ClusterTypeLabel, string(cluster.Type()))
	next.OwnerReferences = []metav1.OwnerReference{{APIVersion: libv1.GroupVersion.String(), Kind: libv1.SveltosClusterKind, Name: cluster.Name, UID: cluster.UID}}
	// Other programs find it by a profile's UID.
	for i := range summaries {
		if profile := metav1.GetControllerOfNoCopy(&summaries[i]); profile != nil {
			next.OwnerReferences = append(next.OwnerReferences, metav1.OwnerReference{APIVersion: profile.APIVersion, Kind: profile.Kind, Name: profile.Name, UID: profile.UID})
		}
	}
	slices.SortFunc(next.OwnerReferences[1:], func(a, b metav1.OwnerReference) int { return cmp.Compare(a.UID, b.UID) })
	next.OwnerReferences = slices.Compact(next.OwnerReferences)
	// The client decodes its reply into the object, and the status shares parts with the cache.
	switch {
	case !exists:
		return r.client.Create(ctx, next.DeepCopy())
	case !equality.Semantic.DeepEqual(next.ObjectMeta, stored.ObjectMeta) || !equality.Semantic.DeepEqual(status, stored.Status):
		return r.client.Update(ctx, next.DeepCopy())
	}
	return nil
}
