// Package techsupport collects objects, events and logs into an archive, and sends it. It runs in the main hub,
// and reads with plain requests, so it watches nothing on a managed cluster.
package techsupport

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/notify"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/internal/validate"
)

const (
	// runsAtOnce bounds the archives in memory.
	runsAtOnce = 2
	// secretRetry covers what no watch tells of, such as a tenant's new right.
	secretRetry = 30 * time.Second
)

type reconciler struct {
	client client.Client
	// live is read for a Techsupport, since a stale status would repeat a run.
	live    client.Reader
	hub     *kube.Connection
	fleet   *connections
	sources *source.Store
	waker   reconciling.Waker
	// subscriptions has a *kube.Subscription to the Secrets of each Techsupport.
	subscriptions sync.Map
}

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, hub *kube.Connection, pool *kube.Pool, sources *source.Store) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), hub: hub, fleet: newConnections(pool), sources: sources}
	return builder.ControllerManagedBy(mgr).For(&libv1.Techsupport{}, builder.WithPredicates(reconciling.Edited())).
		WatchesRawSource(&r.waker).WithOptions(controller.Options{MaxConcurrentReconciles: runsAtOnce}).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	support := &libv1.Techsupport{}
	if err := r.live.Get(ctx, request.NamespacedName, support); apierrors.IsNotFound(err) || support.DeletionTimestamp != nil {
		if old, found := r.subscriptions.LoadAndDelete(request.Name); found {
			old.(*kube.Subscription).Clear()
		}
		return result, nil
	} else if err != nil {
		return result, err
	}
	stored := support.Status.DeepCopy()
	save := func() error {
		if equality.Semantic.DeepEqual(stored, &support.Status) {
			return nil
		}
		stored = support.Status.DeepCopy()
		_, err := reconciling.WriteStatus(ctx, r.client, support, stored)
		return err
	}
	if invalid := validate.Techsupport(support); len(invalid) > 0 {
		support.Status.NextScheduleTime = nil
		setReady(support, false, edictv1.ReasonInvalidInput, invalid.Message())
		return result, client.IgnoreNotFound(save())
	}
	reschedule(support, time.Now())
	receivers, unusable := r.open(ctx, support)
	if len(unusable) > 0 {
		// What is due stays due.
		setReady(support, false, edictv1.ReasonInvalidInput, problem.Join(unusable, 3))
		return reconcile.Result{RequeueAfter: secretRetry}, client.IgnoreNotFound(save())
	}
	if begin(support, time.Now()) {
		if err := r.run(ctx, support, receivers, save); err != nil {
			return result, client.IgnoreNotFound(err)
		}
	}
	describe(support)
	if next := support.Status.NextScheduleTime; next != nil {
		result.RequeueAfter = max(time.Until(next.Time), time.Millisecond)
	}
	return result, client.IgnoreNotFound(save())
}

// open gives a receiver for each delivery method, or says which cannot be used.
func (r *reconciler) open(ctx context.Context, support *libv1.Techsupport) (receivers []*notify.Receiver, unusable []string) {
	name := client.ObjectKeyFromObject(support)
	known, _ := r.subscriptions.LoadOrStore(name.Name, kube.NewSubscription(func() { r.waker.Wake(name) }))
	subscription := known.(*kube.Subscription)
	defer subscription.Sweep()
	notifier := notify.New(tenantSecrets{r.sources, tenant.Of(support.Labels)}, nil)
	for i, method := range support.Spec.DeliveryMethods {
		receiver, err := notifier.OpenDelivery(ctx, subscription, method)
		if receivers = append(receivers, receiver); err != nil {
			unusable = append(unusable, fmt.Sprintf("spec.deliveryMethods[%d] (%s): %v", i, method.Name, err))
		}
	}
	return receivers, unusable
}

// tenantSecrets keeps a tenant from sending with credentials that it may not read.
type tenantSecrets struct {
	sources *source.Store
	tenant  tenant.Tenant
}

func (s tenantSecrets) Get(ctx context.Context, subscription *kube.Subscription, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
	return s.sources.As(s.tenant, func(ctx context.Context, kind schema.GroupVersionKind, name types.NamespacedName) (map[string]any, error) {
		return s.sources.Get(ctx, subscription, kind, name)
	})(ctx, kind, name)
}
