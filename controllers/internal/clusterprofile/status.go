package clusterprofile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
)

// verdict is one cluster's part in the profile's Ready condition.
type verdict struct {
	cluster         string
	reason, message string
}

func severity(reason string) int {
	return slices.Index([]string{
		edictv1.ReasonProvisioned, edictv1.ReasonDryRun, edictv1.ReasonAwaitingClean, edictv1.ReasonQueued, edictv1.ReasonUnconfirmed, edictv1.ReasonRemoving, edictv1.ReasonProvisioning, edictv1.ReasonPaused,
		edictv1.ReasonBreakGlass, edictv1.ReasonRolledBack, edictv1.ReasonDrifted, edictv1.ReasonUnreachable, edictv1.ReasonWithdrawalHeld, edictv1.ReasonFailed, edictv1.ReasonNotEnforced, edictv1.ReasonBlocksTooMuch,
		edictv1.ReasonGaveUp, edictv1.ReasonConflict, edictv1.ReasonInvalidInput, edictv1.ReasonUnsupported,
	}, reason)
}

func worstFirst(a, b verdict) int { return severity(b.reason) - severity(a.reason) }

// pausedStatus still shows the failures of the profile's summaries, which go on without it.
func pausedStatus(profile *configv1.ClusterProfile, members []*member) configv1.ProfileStatus {
	status := *profile.Status.DeepCopy()
	status.ObservedGeneration, status.ReconciliationSuspended = profile.Generation, true
	status.SuspensionReason = "the profile has the annotation " + configv1.ProfilePausedAnnotation
	var failures []verdict
	for _, m := range members {
		if m.summary == nil {
			continue
		}
		if ready := meta.FindStatusCondition(m.summary.Status.Conditions, edictv1.ConditionReady); ready != nil && readiness.Kind(ready.Reason) >= problem.Drifted {
			failures = append(failures, verdict{m.name.String(), ready.Reason, ready.Message})
		}
	}
	reason, message := edictv1.ReasonPaused, status.SuspensionReason
	if slices.SortStableFunc(failures, worstFirst); len(failures) > 0 {
		reason, message = failures[0].reason, "paused, as "+message+"; "+describe(failures)
	}
	readiness.Conditions{List: &status.Conditions, Generation: profile.Generation}.SetReady(false, reason, message)
	return status
}

func summarise(profile *configv1.ClusterProfile, members []*member, unusable, cycle *problem.Problem) configv1.ProfileStatus {
	status := configv1.ProfileStatus{ObservedGeneration: profile.Generation, Conditions: slices.Clone(profile.Status.Conditions), Withdrawals: profile.Status.Withdrawals, ClustersBefore: profile.Status.ClustersBefore}
	conditions := readiness.Conditions{List: &status.Conditions, Generation: profile.Generation}
	var (
		verdicts, unconfirmed, held []verdict
		targeted                    int
		withdrawal                  string
		byReason                    = map[string][]corev1.ObjectReference{}
	)
	for _, m := range members {
		v := judge(profile, m)
		if byReason[v.reason] = append(byReason[v.reason], reference(m)); v.reason != edictv1.ReasonProvisioned {
			verdicts = append(verdicts, v)
		}
		if m.summary != nil {
			if c := meta.FindStatusCondition(m.summary.Status.Conditions, edictv1.ConditionConfirmed); c != nil {
				unconfirmed = append(unconfirmed, verdict{cluster: v.cluster, message: c.Message})
			}
		}
		if m.retention.Is(edictv1.ReasonWithdrawalHeld) {
			withdrawal = m.retention.Message
		} else if m.summary != nil && m.summary.Spec.ProfileGeneration == profile.Generation {
			if c := meta.FindStatusCondition(m.summary.Status.Conditions, edictv1.ConditionWithdrawalHeld); c != nil && c.ObservedGeneration == m.summary.Generation {
				held = append(held, verdict{cluster: v.cluster, message: c.Message})
			}
		}
		if m.summary != nil && m.summary.Status.Rollout != nil && m.summary.Status.Rollout.Updating {
			status.UpdatingClusters.Clusters = append(status.UpdatingClusters.Clusters, reference(m))
		}
		if m.targeted {
			targeted++
		}
		if m.targeted && (m.summary != nil || m.cluster == nil || m.cluster.Status.Ready || m.named != "") {
			status.MatchingClusters = append(status.MatchingClusters, reference(m))
		}
		if m.failed() {
			status.FailedClusters = append(status.FailedClusters, failure(profile, m))
		}
	}
	ready := len(byReason[edictv1.ReasonProvisioned])
	if len(byReason[edictv1.ReasonQueued])+len(status.UpdatingClusters.Clusters) > 0 {
		status.UpdatedClusters.Clusters = byReason[edictv1.ReasonProvisioned]
	}
	status.ReadyClusters = fmt.Sprintf("%d/%d", ready, targeted)
	slices.SortStableFunc(verdicts, worstFirst)

	reason, message := edictv1.ReasonProvisioned, fmt.Sprintf("in place on %d of %d clusters", ready, targeted)
	switch {
	case unusable != nil:
		status.MatchingClusters, status.ReadyClusters = profile.Status.MatchingClusters, ""
		reason, message = readiness.Reason(unusable.Kind), unusable.Message
	case cycle != nil && profile.DeletionTimestamp == nil:
		reason, message = readiness.Reason(cycle.Kind), cycle.Message
	case len(verdicts) > 0:
		reason, message = verdicts[0].reason, describe(verdicts)
	case targeted == 0 && len(profile.Spec.SetRefs) > 0:
		reason, message = edictv1.ReasonNoClusters, "no cluster matches, and the sets in spec.setRefs pick none"
	case targeted == 0:
		reason, message = edictv1.ReasonNoClusters, "no cluster matches spec.clusterSelector or spec.clusterRefs"
	}
	if len(unconfirmed) == 0 {
		conditions.Remove(edictv1.ConditionConfirmed)
	} else {
		conditions.Set(edictv1.ConditionConfirmed, false, edictv1.ReasonUnconfirmed, describe(unconfirmed))
	}
	if profile.Spec.SyncMode == configv1.SyncModeOneTime && reason == edictv1.ReasonProvisioned {
		message += "; syncMode OneTime takes no edits"
	}
	for _, warning := range selection.DriftPolicyOf(profile.Spec.SyncMode, time.Now(), profile.Annotations).Warnings {
		message += "; warning: " + warning.Message
	}
	conditions.SetReady(reason == edictv1.ReasonProvisioned, reason, message)
	if withdrawal != "" || len(held) > 0 {
		conditions.Set(edictv1.ConditionWithdrawalHeld, true, edictv1.ReasonWithdrawalHeld, cmp.Or(withdrawal, describe(held)))
	} else {
		conditions.Remove(edictv1.ConditionWithdrawalHeld)
	}
	if profile.Spec.SyncMode == configv1.SyncModeDryRun {
		conditions.Set(edictv1.ConditionPreviewed, reason == edictv1.ReasonDryRun || reason == edictv1.ReasonNoClusters, reason, message)
	} else {
		conditions.Remove(edictv1.ConditionPreviewed)
	}
	return status
}

func (m *member) failed() bool { return m.err != nil && !apierrors.IsConflict(m.err) }

func judge(profile *configv1.ClusterProfile, m *member) verdict {
	v := verdict{cluster: m.name.String(), reason: edictv1.ReasonProvisioning, message: "deploying"}
	if !m.targeted {
		v.reason, v.message = edictv1.ReasonRemoving, "withdrawing"
	}
	switch {
	case m.retention != nil:
		v.reason, v.message = m.retention.Reason, m.retention.Message
	case m.failed():
		v.reason, v.message = edictv1.ReasonFailed, m.err.Error()
	case m.displaced:
		v.reason, v.message = edictv1.ReasonConflict, "spec.clusterRefs names a Cluster, but a SveltosCluster made by hand has that name; delete it, or give the kind SveltosCluster"
	case m.summary == nil && m.cluster == nil && m.named == libv1.ClusterTypeCapi:
		v.message = "it is in spec.clusterRefs, but that Cluster does not exist, is not onboarded or has no control plane yet"
	case m.summary == nil && m.cluster == nil:
		v.message = "it is in spec.clusterRefs but is not registered"
	case m.summary == nil && !m.cluster.Status.Ready:
		if v.message = "it is not ready yet"; m.cluster.Status.FailureMessage != "" {
			v.reason, v.message = edictv1.ReasonUnreachable, "it has never been ready: "+m.cluster.Status.FailureMessage
		}
	case m.summary == nil, m.gone(), m.summary.Spec.ProfileGeneration != profile.Generation:
	default:
		ready := meta.FindStatusCondition(m.summary.Status.Conditions, edictv1.ConditionReady)
		settling := !m.targeted || m.summary.DeletionTimestamp != nil
		if ready != nil && ready.ObservedGeneration == m.summary.Generation && (ready.Status != metav1.ConditionTrue || !settling) {
			v.reason, v.message = ready.Reason, ready.Message
		}
	}
	return v
}

// describe names the clusters, with those that say the same in one group.
func describe(verdicts []verdict) string {
	var messages []string
	clusters := map[string][]string{}
	for _, v := range verdicts {
		if clusters[v.message] == nil {
			messages = append(messages, v.message)
		}
		clusters[v.message] = append(clusters[v.message], v.cluster)
	}
	for i, message := range messages {
		names := clusters[message]
		who := names[0]
		if len(names) == 2 {
			who += " and " + names[1]
		} else if len(names) > 2 {
			who += fmt.Sprintf(" and %d more", len(names)-1)
		}
		messages[i] = who + ": " + problem.Cut(message, 2000)
	}
	return problem.Join(messages, 3)
}

func reference(m *member) corev1.ObjectReference {
	return m.clusterType().Reference(m.name.Namespace, m.name.Name)
}

// failure keeps the time of a failure that repeats, so that status is not written again.
func failure(profile *configv1.ClusterProfile, m *member) configv1.FailedCluster {
	failed := configv1.FailedCluster{ClusterRef: reference(m), FailureMessage: m.err.Error()}
	for _, earlier := range profile.Status.FailedClusters {
		if earlier.ClusterRef == failed.ClusterRef && earlier.FailureMessage == failed.FailureMessage {
			failed.LastFailureTime = earlier.LastFailureTime
		}
	}
	failed.LastFailureTime = cmp.Or(failed.LastFailureTime, new(metav1.Now()))
	return failed
}
