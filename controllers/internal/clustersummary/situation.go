package clustersummary

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/fleet/capi"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/fleet/window"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// situation is a ClusterSummary with its profile and cluster, either of which may be nil.
// All three belong to the cache and must not be changed.
type situation struct {
	owner   claims.Owner
	summary *configv1.ClusterSummary
	profile *configv1.ClusterProfile
	cluster *libv1.SveltosCluster
	// unusable is why the profile's choice of clusters is unknown.
	unusable *problem.Problem
	targets  selection.Targets
	// targeted is false only when the profile is known to no longer target the cluster.
	targeted bool
	// wanted is also true while the withdrawal may not begin.
	wanted bool
	// orders are set only for the summary that is being served.
	orders intervention.Orders
}

// situationOf reads the profile and cluster through reader, and what else it needs from the cache.
func (r *reconciler) situationOf(ctx context.Context, reader client.Reader, summary *configv1.ClusterSummary) (s *situation, err error) {
	s = &situation{owner: ownerOf(summary), summary: summary, cluster: &libv1.SveltosCluster{}, targeted: true, wanted: true}
	if err := reader.Get(ctx, selection.ClusterOf(summary), s.cluster, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		s.cluster = nil
	} else if err != nil {
		return nil, err
	}
	if s.profile, err = selection.GetProfile(ctx, reader, selection.ProfileOf(summary)); s.profile == nil {
		return s, err
	}
	s.owner.Tenant = tenant.Of(s.profile.Labels)
	s.targets, s.unusable = selection.Resolve(ctx, r.client, s.profile)
	// The edits of a paused profile count for nothing, unless its withdrawal had begun.
	if s.unusable == nil && s.cluster != nil && (!s.profilePaused() || s.deleting()) {
		s.targeted = s.targets.Include(s.cluster)
	} else if s.profilePaused() {
		s.targeted = summary.Spec.Retention == nil
	}
	s.wanted = s.targeted || summary.Spec.Retention != nil
	if s.profilePaused() && !s.deleting() {
		s.unusable = nil
	}
	return s, nil
}

func (s *situation) spec() *configv1.Spec { return &s.summary.Spec.ClusterProfileSpec }

// pin is the order that chooses the cluster's Revision, if one does.
func (s *situation) pin() *intervention.Order {
	if s.profile == nil || !s.targeted || s.dryRun() {
		return nil
	}
	return s.orders.Pin()
}

// checked is the spec whose checks count. Those of a pinned cluster's profile were written for other content.
func (s *situation) checked() *configv1.Spec {
	if s.pin() == nil {
		return s.spec()
	}
	return &configv1.Spec{PreDeleteChecks: s.spec().PreDeleteChecks}
}

func (s *situation) approvals() []string {
	return append(selection.Approvals(s.profile, s.summary), s.orders.Approvals...)
}

func (s *situation) deleting() bool { return s.summary.DeletionTimestamp != nil }

func (s *situation) dryRun() bool { return s.spec().SyncMode == configv1.SyncModeDryRun }

// withdrawing takes both: a summary that was deleted by hand, or by the garbage
// collector after a restore, withdraws nothing while its profile wants the cluster.
func (s *situation) withdrawing() bool { return s.deleting() && !s.wanted }

// retained tells whether a withdrawal is waiting to begin.
func (s *situation) retained() bool { return s.summary.Spec.Retention != nil && !s.targeted }

// generation stands for the profile as it is now.
func (s *situation) generation() string { return fmt.Sprint(s.profile.UID, "/", s.profile.Generation) }

func (s *situation) profilePaused() bool { return selection.Paused(s.profile) }

// behind tells whether the profile reconciler has yet to pass an edit on. The
// edit may be to DryRun, or to LeavePolicies, so nothing is done meanwhile.
func (s *situation) behind() bool {
	return !s.profilePaused() && (s.summary.Spec.ProfileGeneration != s.profile.Generation || !s.wanted && !s.deleting() && !s.dryRun())
}

// leave also honours a profile whose OneTime summary has frozen another behaviour.
func (s *situation) leave() bool {
	return !s.wanted && (s.spec().StopMatchingBehavior == configv1.LeavePolicies || s.profile.Spec.StopMatchingBehavior == configv1.LeavePolicies)
}

func (s *situation) abandoned() bool {
	return selection.Abandoned(s.summary) || selection.Abandoned(s.profile)
}

// pause says what pauses the summary, if anything does.
func (s *situation) pause() string {
	if s.cluster.Spec.Paused && (s.pin() == nil || !s.outsideWindow()) {
		return "the cluster has spec.paused"
	}
	if metav1.HasAnnotation(s.summary.ObjectMeta, configv1.PausedAnnotation) || metav1.HasAnnotation(s.profile.ObjectMeta, configv1.PausedAnnotation) {
		return "the profile or its ClusterSummary has the annotation " + configv1.PausedAnnotation
	}
	return ""
}

// outsideWindow tells a pause that the clock has made from one by a person. A rollback waits only for the second.
func (s *situation) outsideWindow() bool {
	if s.cluster.Spec.ActiveWindow == nil || capi.RecordOf(s.cluster).Paused {
		return false
	}
	state, err := window.At(*s.cluster.Spec.ActiveWindow, time.Now())
	return err == nil && !state.Open
}

func (s *situation) driftPolicy(now time.Time) selection.DriftPolicy {
	if s.profile == nil || !s.wanted {
		return selection.DriftPolicy{}
	}
	var ordered map[string]string
	if until := s.orders.Until; !until.IsZero() {
		ordered = map[string]string{edictv1.BreakGlassAnnotation: until.Format(time.RFC3339)}
	}
	return selection.DriftPolicyOf(s.spec().SyncMode, now, s.summary.Annotations, s.profile.Annotations, ordered)
}
