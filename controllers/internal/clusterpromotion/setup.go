// Package clusterpromotion reconciles ClusterPromotions: it gathers what package promotion decides by, and writes the outcome.
// It never talks to a managed cluster.
package clusterpromotion

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/clustersummary"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/promotion"
)

const (
	// gather lets summaries that change together cost one decision.
	gather = 50 * time.Millisecond
	// workers is high because a render may wait for a download.
	workers = 64
)

type reconciler struct {
	client   client.Client
	live     client.Reader
	events   events.EventRecorder
	renderer *clustersummary.Renderer
	waker    reconciling.Waker

	mu      sync.Mutex
	renders map[string]*renders
}

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, renderer *clustersummary.Renderer) error {
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder(edictv1.FieldManager), renderer: renderer, renders: map[string]*renders{},
	}
	all := reconciling.All(r.client, &configv1.ClusterPromotionList{})
	// A summary has its profile's labels.
	owner := reconciling.EnqueueAfter(gather, func(ctx context.Context, o client.Object) []reconcile.Request {
		label := o.GetLabels()[configv1.PromotionLabel]
		if label == "" {
			return nil
		}
		return slices.DeleteFunc(all(ctx, o), func(request reconcile.Request) bool { return promotion.Label(request.Name) != label })
	})
	everyone := reconciling.EnqueueAfter(gather, all)
	// Its own write of status comes back too, and may have been made from a stale cache.
	return builder.ControllerManagedBy(mgr).For(&configv1.ClusterPromotion{}).
		Watches(&configv1.ClusterProfile{}, owner).Watches(&configv1.ClusterSummary{}, owner).
		// Any profile may have a stage's name, or depend on a stage.
		Watches(&configv1.ClusterProfile{}, everyone, builder.WithPredicates(reconciling.Edited())).
		Watches(&libv1.SveltosCluster{}, everyone).Watches(&edictv1.Intervention{}, everyone).
		WatchesRawSource(&r.waker).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).Complete(r)
}
