package overview

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/readiness"
)

// checkPrerequisites tells a wait that will end from one for a profile that does not exist. Whoever sees a profile sees those that it can name.
func (b *builder) checkPrerequisites(p *Placement) {
	if p.State != Progressing || p.Profile.stored == nil || p.Status.Dependencies == "" {
		return
	}
	for _, id := range selection.Prerequisites(p.ID, &p.Profile.stored.Spec) {
		if other := b.profiles[id]; other == nil || other.stored == nil {
			p.State, p.Reason = Warning, "UnknownDependency"
			p.Message = fmt.Sprintf("dependsOn names %s, which does not exist; correct the name, or create that profile", object.ProfileTitle(id))
			return
		}
	}
}

// ownVerdict is what keeps the hub from acting on a profile at all, if anything. The targets are nil if unknown.
func ownVerdict(stored *configv1.ClusterProfile) (*Verdict, *selection.Targets) {
	if stored == nil {
		return nil, nil
	}
	targets, unusable := selection.Of(stored)
	if unusable != nil {
		return new(because(readiness.Reason(unusable.Kind), unusable.Message)), nil
	}
	v := readinessOf("the profile", stored.Generation, stored.Status.Conditions)
	if v.State != Stale {
		if !stored.Status.ReconciliationSuspended {
			return nil, &targets
		}
		// Its condition may name failures too, which the placements tell.
		v.State, v.Reason, v.Message = Idle, edictv1.ReasonPaused, stored.Status.SuspensionReason
	}
	return &v, &targets
}

// unexplained is the profile's Ready condition, where that says what no placement does.
func (b *builder) unexplained(profile *Profile) *Verdict {
	if profile.stored == nil {
		return nil
	}
	v := readinessOf("the profile", profile.stored.Generation, profile.stored.Status.Conditions)
	switch {
	case b.partial && profile.Clusters == 0 && v.Green():
		return new(because(edictv1.ReasonNoClusters, "it matches none of the selected clusters"))
	case b.partial && profile.Clusters > 0, v.Green(), profile.Clusters > profile.Ready && v.State.Compare(profile.State) <= 0:
		return nil
	}
	return &v
}

// judge never takes a summary's word for it when something else says that the word is out of date.
func (p *Placement) judge(summary *configv1.ClusterSummary, own *Verdict) {
	stored, connection := p.Profile.stored, p.Cluster.Connection
	if summary != nil {
		p.Verdict = readinessOf("the ClusterSummary", summary.Generation, summary.Status.Conditions)
		p.Paused = summary.Status.ReconciliationSuspended && p.State.Compare(Warning) >= 0
	}
	current := summary != nil && (stored == nil || summary.Spec.ProfileGeneration == stored.Generation || summary.Spec.Retention != nil)
	switch {
	case !connection.Green() && (summary == nil || p.Green() || p.State == Unreachable):
		p.Verdict, p.followsCluster = connection, true
	case own != nil && own.State == Idle && summary != nil && p.State.Compare(Warning) >= 0:
		// A pause of the profile hides no failure.
	case own != nil && (!current || p.Green() || p.Reason == own.Reason):
		p.Verdict = *own
	case !current && refusal(stored, p.Cluster.ID) != "":
		p.Verdict = because(edictv1.ReasonFailed, refusal(stored, p.Cluster.ID))
	case summary == nil:
		p.Verdict = stale("the profile selects the cluster, and the hub has not acted on that yet")
	case !current && (p.Green() || p.State == Idle):
		p.Verdict = stale("generation %d of the profile has not reached the ClusterSummary", stored.Generation)
	case p.Green() && summary.DeletionTimestamp != nil:
		p.Verdict = because(edictv1.ReasonRemoving, "withdrawing")
	case p.Green() && meta.IsStatusConditionFalse(p.Status.Conditions, edictv1.ConditionConfirmed):
		doubt := meta.FindStatusCondition(p.Status.Conditions, edictv1.ConditionConfirmed)
		p.Verdict = Verdict{State: Unconfirmed, Reason: edictv1.ReasonUnconfirmed, Message: doubt.Message, Since: doubt.LastTransitionTime.UTC()}
	}
}

// refusal is why the hub could not write a profile's ClusterSummary for a cluster, if so.
func refusal(stored *configv1.ClusterProfile, cluster string) string {
	for _, failed := range stored.Status.FailedClusters {
		if failed.ClusterRef.Namespace+"/"+failed.ClusterRef.Name == cluster {
			return failed.FailureMessage
		}
	}
	return ""
}

func notes(status *configv1.ClusterSummaryStatus) (notes []string) {
	for _, pending := range status.PendingRevisions {
		switch i := slices.IndexFunc(status.Revisions, func(r configv1.SourceRevision) bool { return r.Source == pending.Source }); {
		case i < 0:
			notes = append(notes, fmt.Sprintf("%s is not in force yet; %s is not in place", pending.Source, pending.Revision))
		case status.Revisions[i] != pending:
			notes = append(notes, fmt.Sprintf("%s is in force at %s; %s is not in place", pending.Source, status.Revisions[i].Revision, pending.Revision))
		}
	}
	if status.OneTimeDone {
		notes = append(notes, "syncMode OneTime takes no edits, so the cluster keeps what it was first given")
	}
	if meta.IsStatusConditionTrue(status.Conditions, edictv1.ConditionBreakGlass) {
		notes = append(notes, "break-glass: "+meta.FindStatusCondition(status.Conditions, edictv1.ConditionBreakGlass).Message)
	}
	if meta.IsStatusConditionFalse(status.Conditions, edictv1.ConditionDriftWatched) {
		notes = append(notes, "drift goes unseen: "+meta.FindStatusCondition(status.Conditions, edictv1.ConditionDriftWatched).Message)
	}
	return append(notes, status.Warnings...)
}
