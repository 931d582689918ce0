package clustersummary

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/selection"
)

// replace lets a deleted summary go that its profile still wants, and makes another with the same inventory, since
// a deletion cannot be taken back. The cache is not trusted here, as it may not have seen the profile's deletion yet.
func (r *reconciler) replace(ctx context.Context, s *situation, m *memory) error {
	now, err := r.situationOf(ctx, r.live, s.summary)
	if err != nil || !now.targeted || now.profile == nil {
		return err
	}
	old := s.summary.DeepCopy()
	next := &configv1.ClusterSummary{Spec: old.Spec, Status: configv1.ClusterSummaryStatus{Inventory: m.status.Inventory.DeepCopy(), Journal: *m.status.Journal.DeepCopy()}, ObjectMeta: metav1.ObjectMeta{
		Namespace: old.Namespace, Name: old.Name, Labels: old.Labels, Finalizers: []string{configv1.ClusterSummaryFinalizer}, OwnerReferences: old.OwnerReferences,
	}}
	for i := range next.OwnerReferences {
		// After a restore it names a profile that is gone, and the garbage collector would delete the new one too.
		next.OwnerReferences[i].UID = now.profile.UID
	}
	if !now.profilePaused() {
		next.Spec.ClusterProfileSpec, next.Spec.ProfileGeneration = *selection.SpecOf(now.profile), now.profile.Generation
	}
	// First, or a hub that dies in between would leave the objects in the cluster for ever.
	if err := r.Revisions.SaveSummary(ctx, next); err != nil && !selection.Empty(next.Status.Inventory) {
		return fmt.Errorf("saving the inventory of a deleted ClusterSummary: %w", err)
	}
	r.replacements.Store(s.owner.Summary, next)
	if err := r.removeFinalizer(ctx, s, m); err != nil {
		return err
	}
	return r.finishReplacing(ctx, s.owner.Summary)
}

// replacement is nil unless a summary of that name has yet to get its inventory.
func (r *reconciler) replacement(name types.NamespacedName) *configv1.ClusterSummary {
	found, _ := r.replacements.Load(name)
	next, _ := found.(*configv1.ClusterSummary)
	return next
}

// finishReplacing makes the new summary, if there is one to make, and stores its inventory.
func (r *reconciler) finishReplacing(ctx context.Context, name types.NamespacedName) error {
	next := r.replacement(name)
	if next == nil {
		return nil
	}
	if profile, err := selection.GetProfile(ctx, r.client, selection.ProfileOf(next)); profile == nil {
		return cmp.Or(err, r.dropReplacement(ctx, name))
	}
	made := next.DeepCopy()
	err := r.client.Create(ctx, made)
	if apierrors.IsAlreadyExists(err) {
		made = &configv1.ClusterSummary{}
		err = r.live.Get(ctx, name, made)
	}
	if err == nil && made.Status.Inventory == nil {
		_, err = reconciling.WriteStatus(ctx, r.client, made, next.Status)
	}
	return err
}

// dropReplacement is for when a summary has stored an inventory of its own, or needs none.
func (r *reconciler) dropReplacement(ctx context.Context, name types.NamespacedName) error {
	if r.replacement(name) == nil {
		return nil
	}
	if err := r.Revisions.DropSummary(ctx, name); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	r.replacements.Delete(name)
	return nil
}
