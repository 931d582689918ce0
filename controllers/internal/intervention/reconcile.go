// Package intervention reconciles Interventions: it finds out whether the API server vouches for
// the name in each, and deletes those that are spent. The ClusterSummaries carry them out.
package intervention

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/policyengine"
)

// lookAgain is the pace at which an old Intervention is judged, as another's deletion may have spent it.
const lookAgain = time.Hour

type reconciler struct{ client client.Client }

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&edictv1.Intervention{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).Complete(&reconciler{mgr.GetClient()})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	one := &edictv1.Intervention{}
	if err := r.client.Get(ctx, request.NamespacedName, one); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if one.Status.SeenAt == nil {
		return reconcile.Result{}, client.IgnoreNotFound(r.attest(ctx, one))
	} else if left := time.Until(one.Spec.Time.Add(intervention.Retention)); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	all, err := intervention.Cached(ctx, r.client, one.Spec.Profile)
	if err != nil {
		return reconcile.Result{}, err
	}
	profile, err := selection.GetProfile(ctx, r.client, one.Spec.Profile)
	// In a restore the profile may come later.
	orphaned := err == nil && profile == nil && time.Since(one.CreationTimestamp.Time) > intervention.Retention
	if orphaned || intervention.Spent(one, all, time.Now()) {
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, one))
	}
	return reconcile.Result{RequeueAfter: lookAgain}, err
}

// attest tries, as a dry run, to make the same Intervention in another name.
func (r *reconciler) attest(ctx context.Context, one *edictv1.Intervention) error {
	forged := intervention.New(one.Namespace, one.Spec)
	forged.Name, forged.Spec.User = "test-"+string(one.UID), "nobody-"+string(one.UID)
	err := r.client.Create(ctx, forged, client.DryRunAll)
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) {
		return err
	}
	refusal, _ := policyengine.ReadRefusal(fmt.Sprint(err))
	_, err = reconciling.WriteStatus(ctx, r.client, one, edictv1.InterventionStatus{
		SeenAt: new(metav1.Now()), Authenticated: slices.Contains(refusal.Violated, "interventions."+edictv1.GroupVersion.Group),
	})
	return err
}
