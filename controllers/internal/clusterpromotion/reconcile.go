package clusterpromotion

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/promotion"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
)

const (
	// staleRetry is the wait for the cache to catch up with a write.
	staleRetry = 20 * time.Millisecond
	// pollInterval is for a URL or a version range that no running cluster follows, and for a render that failed.
	pollInterval = time.Minute
	// failureRetry is the wait after a write that failed.
	failureRetry = 5 * time.Second
)

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &configv1.ClusterPromotion{}
	err := r.client.Get(ctx, request.NamespacedName, p)
	if err == nil && slices.ContainsFunc(p.Spec.Stages, promotion.Flagged) {
		// The cache drops the field managers, which tell who has approved.
		p = &configv1.ClusterPromotion{}
		err = r.live.Get(ctx, request.NamespacedName, p)
	}
	if apierrors.IsNotFound(err) {
		r.forget(request.Name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	var delay time.Duration
	if p.DeletionTimestamp == nil {
		delay, err = r.promote(ctx, p)
	} else {
		err = r.release(ctx, p)
	}
	switch {
	case err == nil, ctx.Err() != nil:
		return reconcile.Result{RequeueAfter: delay}, nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	}
	// If this fails too, the retry writes it.
	_ = r.setReady(ctx, p, edictv1.ReasonFailed, problem.Line(err.Error(), 1500)+kube.GrantHint(err))
	return reconcile.Result{RequeueAfter: failureRetry}, nil
}

// promote gives the time until it has to decide again, or zero.
func (r *reconciler) promote(ctx context.Context, p *configv1.ClusterPromotion) (delay time.Duration, _ error) {
	if err := reconciling.SetFinalizer(ctx, r.client, p, configv1.ClusterPromotionFinalizer, true); err != nil {
		return 0, err
	}
	if problems := r.check(ctx, p); len(problems) > 0 {
		return 0, r.setReady(ctx, p, readiness.Reason(problems.Worst()), problems.Message())
	}
	outcome, err := r.decide(ctx, r.client, p, promotion.Decide)
	if err == nil {
		err = r.write(ctx, p, outcome)
	}
	if err != nil {
		return 0, err
	}
	if r.rendersOf(p.Name).polled {
		outcome.Wake = problem.Earlier(outcome.Wake, time.Now().Add(pollInterval))
	}
	if !outcome.Wake.IsZero() {
		delay = max(time.Until(outcome.Wake), time.Millisecond)
	}
	return delay, r.writeStatus(ctx, p, outcome.Status)
}

// check also finds a profile that has a stage's name, and is not the promotion's to change.
func (r *reconciler) check(ctx context.Context, p *configv1.ClusterPromotion) problem.List {
	problems := promotion.Validate(p)
	for _, name := range promotion.Names(p) {
		// The cache fails only as the hub stops.
		if profile, _ := selection.GetProfile(ctx, r.client, name); profile != nil && !promotion.Owns(p, profile) {
			problems.Add(problem.New(problem.Conflict, "ClusterProfile %s exists, and is not this promotion's; rename the stage, or hand the profile over with the label %s=%s and any tenant labels of the promotion",
				name, configv1.PromotionLabel, promotion.Label(p.Name)))
		}
	}
	return problems
}

func (r *reconciler) write(ctx context.Context, p *configv1.ClusterPromotion, outcome promotion.Outcome) (err error) {
	for _, profile := range outcome.Write {
		if profile.ResourceVersion == "" {
			err = r.client.Create(ctx, profile)
		} else {
			err = r.client.Update(ctx, profile)
		}
		if err != nil {
			return fmt.Errorf("writing ClusterProfile %s: %w", profile.Name, err)
		}
	}
	for _, message := range outcome.Events {
		// The recorder would fold Events with one action into the first.
		r.events.Eventf(p, nil, corev1.EventTypeNormal, "Sveltos", "Promote-"+object.Digest(message)[:8], "%s", problem.Line(message, 1000))
	}
	for _, profile := range outcome.Delete {
		if err := r.client.Delete(ctx, profile.DeepCopy(), client.Preconditions{UID: &profile.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting ClusterProfile %s: %w", profile.Name, err)
		}
	}
	if len(outcome.Reset) == 0 {
		return nil
	}
	// With the resourceVersion, the patch conflicts if the stages have been edited meanwhile.
	operations := []map[string]string{{"op": "replace", "path": "/metadata/resourceVersion", "value": p.ResourceVersion}}
	for _, i := range outcome.Reset {
		operations = append(operations, map[string]string{"op": "remove", "path": fmt.Sprintf("/spec/stages/%d/trigger/manual/approved", i)})
	}
	return r.client.Patch(ctx, p.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(object.JSON(operations))))
}

// release deletes or preserves the profiles of a deleted promotion. It asks the API server, as the cache may lack one that was just made.
func (r *reconciler) release(ctx context.Context, p *configv1.ClusterPromotion) error {
	if p.Spec.PreserveClusterProfilesOnDelete {
		outcome, err := r.decide(ctx, r.live, p, promotion.Preserve)
		if err == nil {
			err = r.write(ctx, p, outcome)
		}
		if err != nil {
			return err
		}
		return reconciling.SetFinalizer(ctx, r.client, p, configv1.ClusterPromotionFinalizer, false)
	}
	profiles, err := ownProfiles(ctx, r.live, p)
	if err != nil {
		return err
	} else if len(profiles) == 0 {
		return reconciling.SetFinalizer(ctx, r.client, p, configv1.ClusterPromotionFinalizer, false)
	}
	var outcome promotion.Outcome
	for _, profile := range profiles {
		if profile.DeletionTimestamp == nil {
			outcome.Delete = append(outcome.Delete, profile)
		}
	}
	if err := r.write(ctx, p, outcome); err != nil {
		return err
	}
	return r.setReady(ctx, p, edictv1.ReasonRemoving, "waiting for its ClusterProfiles to be withdrawn: "+problem.Join(slices.Sorted(maps.Keys(profiles)), 5))
}

// setReady says why the promotion is not Ready, and leaves the rest of its status.
func (r *reconciler) setReady(ctx context.Context, p *configv1.ClusterPromotion, reason, message string) error {
	status := *p.Status.DeepCopy()
	status.ObservedGeneration = p.Generation
	readiness.Conditions{List: &status.Conditions, Generation: p.Generation}.SetReady(false, reason, message)
	return r.writeStatus(ctx, p, status)
}

func (r *reconciler) writeStatus(ctx context.Context, p *configv1.ClusterPromotion, status configv1.ClusterPromotionStatus) error {
	if equality.Semantic.DeepEqual(status, p.Status) {
		return nil
	}
	_, err := reconciling.WriteStatus(ctx, r.client, p, status)
	return client.IgnoreNotFound(err)
}
