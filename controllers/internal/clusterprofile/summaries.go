package clusterprofile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/tenant"
)

// change gives the write that brings a member's ClusterSummary in line, or nil.
func (r *reconciler) change(profile *configv1.ClusterProfile, m *member) func(context.Context) error {
	switch {
	case m.summary == nil && m.targeted && m.cluster != nil && m.cluster.Status.Ready:
		return func(ctx context.Context) error { return r.create(ctx, profile, m) }
	case m.summary == nil:
		return nil
	case m.summary.DeletionTimestamp == nil && obsolete(profile, m):
		// The spec follows in a later reconcile, so a summary never sees a real mode with emptied lists.
		return func(ctx context.Context) error {
			return client.IgnoreNotFound(r.client.Delete(ctx, m.summary.DeepCopy(), client.Preconditions{UID: &m.summary.UID}))
		}
	}
	next := &configv1.ClusterSummary{ObjectMeta: *m.summary.ObjectMeta.DeepCopy(), Spec: m.summary.Spec}
	fill(next, profile, m)
	if equality.Semantic.DeepEqual(next.Spec, m.summary.Spec) && equality.Semantic.DeepEqual(next.ObjectMeta, m.summary.ObjectMeta) {
		return nil
	}
	return func(ctx context.Context) error { return client.IgnoreNotFound(r.client.Update(ctx, next.DeepCopy())) }
}

// obsolete tells whether to delete a summary, which starts its withdrawal. In
// DryRun it stays, to report what would be withdrawn.
func obsolete(profile *configv1.ClusterProfile, m *member) bool {
	switch {
	case m.gone():
		return true
	case m.targeted, m.retention != nil:
		return false
	case profile.Spec.SyncMode != configv1.SyncModeDryRun, selection.Abandoned(profile), selection.Abandoned(m.summary):
		return true
	}
	// Only a summary that has been in DryRun itself has an inventory that cannot grow.
	return selection.Empty(m.summary.Status.Inventory) && meta.FindStatusCondition(m.summary.Status.Conditions, edictv1.ConditionPreviewed) != nil
}

func (r *reconciler) create(ctx context.Context, profile *configv1.ClusterProfile, m *member) error {
	id := selection.ID(profile)
	name := selection.SummaryName(id, m.cluster)
	summary := &configv1.ClusterSummary{}
	if err := r.client.Get(ctx, name, summary); err == nil && selection.ProfileOf(summary) != id {
		return fmt.Errorf("the name of its ClusterSummary, %s, is taken by %s; rename one of the profiles", name, object.ProfileTitle(selection.ProfileOf(summary)))
	}
	summary = &configv1.ClusterSummary{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: maps.Clone(profile.Labels)}}
	// A label that it has from the profile must not name another profile.
	delete(summary.Labels, configv1.ClusterProfileLabel)
	delete(summary.Labels, configv1.ProfileLabel)
	fill(summary, profile, m)
	summary = summary.DeepCopy()
	if err := r.client.Create(ctx, summary); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	// Only the hub writes it. Without managedFields each status write costs the API server a third less, and a failure here costs only that.
	_ = r.client.Patch(ctx, summary, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"managedFields":[{}]}}`)))
	return nil
}

// fill shares the spec's slices with the profile.
func fill(summary *configv1.ClusterSummary, profile *configv1.ClusterProfile, m *member) {
	for key, value := range selection.Labels(selection.ID(profile), m.name.Name, m.clusterType()) {
		metav1.SetMetaDataLabel(&summary.ObjectMeta, key, value)
	}
	tenant.Of(profile.Labels).Label(summary.Labels)
	mirrorAnnotations(summary, profile)
	summary.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(profile, configv1.GroupVersion.WithKind(object.ProfileKind(selection.ID(profile))))}
	if summary.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(summary, configv1.ClusterSummaryFinalizer)
	}

	spec := &summary.Spec
	spec.ClusterNamespace, spec.ClusterName, spec.ClusterType = m.name.Namespace, m.name.Name, m.clusterType()
	spec.ProfileGeneration, spec.Retention = profile.Generation, m.retention
	if frozen := spec.ClusterProfileSpec.SyncMode == configv1.SyncModeOneTime && profile.Spec.SyncMode == configv1.SyncModeOneTime; !frozen {
		spec.ClusterProfileSpec = *selection.SpecOf(profile)
	}
	if !m.targeted && profile.Spec.SyncMode == configv1.SyncModeDryRun {
		content := &spec.ClusterProfileSpec
		content.PolicyRefs, content.HelmCharts, content.KustomizationRefs = nil, nil, nil
	}
}

// mirrorAnnotations leaves alone those that someone put on this one summary.
func mirrorAnnotations(summary *configv1.ClusterSummary, profile *configv1.ClusterProfile) {
	if summary.Spec.ProfileGeneration == 0 {
		// Sveltos copied the profile's annotations, and kept no list of them.
		maps.DeleteFunc(summary.Annotations, func(key, _ string) bool { return metav1.HasAnnotation(profile.ObjectMeta, key) })
	}
	for key := range strings.SplitSeq(summary.Annotations[edictv1.MirroredAnnotation], ",") {
		delete(summary.Annotations, key)
	}
	delete(summary.Annotations, edictv1.MirroredAnnotation)
	var mirrored []string
	for _, key := range slices.Sorted(maps.Keys(profile.Annotations)) {
		if _, own := summary.Annotations[key]; !own && !slices.Contains([]string{corev1.LastAppliedConfigAnnotation, edictv1.MirroredAnnotation, configv1.PromotedAnnotation}, key) {
			metav1.SetMetaDataAnnotation(&summary.ObjectMeta, key, profile.Annotations[key])
			mirrored = append(mirrored, key)
		}
	}
	if len(mirrored) > 0 {
		summary.Annotations[edictv1.MirroredAnnotation] = strings.Join(mirrored, ",")
	}
}
