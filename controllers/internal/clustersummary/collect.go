package clustersummary

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/history"
)

// collectInterval is the time between looks for stored Revisions that nothing names.
const collectInterval = 10 * time.Minute

// start runs in the hub that leads. It takes up what an earlier hub left, and in the main one keeps the store small.
func (r *reconciler) start(ctx context.Context) error {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) { return r.restoreLedger(ctx) == nil, nil })
	for r.Shard.Main() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(collectInterval):
		}
		if err := r.collect(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "collecting stored Revisions")
		}
	}
	return nil
}

func (r *reconciler) collect(ctx context.Context) error {
	var (
		summaries configv1.ClusterSummaryList
		orders    edictv1.InterventionList
		subjects  []history.Subject
		roots     []string
	)
	if err := errors.Join(r.client.List(ctx, &summaries, client.UnsafeDisableDeepCopy), r.client.List(ctx, &orders, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	for i := range summaries.Items {
		subjects, roots = append(subjects, history.SubjectOf(&summaries.Items[i])), append(roots, history.Roots(&summaries.Items[i].Status)...)
	}
	for _, order := range orders.Items {
		for _, target := range order.Spec.Clusters {
			roots = append(roots, target.To.Revision, target.From.Revision)
		}
	}
	kept, err := r.histories.Trim(ctx, subjects, time.Now())
	if err != nil {
		return err
	}
	return r.Revisions.Collect(ctx, append(roots, kept...), time.Now())
}
