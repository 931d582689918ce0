package clustersummary

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision"
)

// seedOf gives the hub's status as an agent would have it.
func seedOf(status *configv1.ClusterSummaryStatus) *configv1.ClusterSummaryStatus {
	seed := &configv1.ClusterSummaryStatus{}
	copyPassStatus(seed, status)
	if inventory := seed.Inventory; inventory != nil {
		inventory.ClusterUID, inventory.Revisions = strings.TrimPrefix(inventory.ClusterUID, pull.UIDPrefix), nil
		inventory.Objects = slices.DeleteFunc(inventory.Objects, isLocal)
	}
	return seed
}

func isLocal(entry configv1.ObjectEntry) bool { return entry.Local }

// copyPassStatus copies the fields that a pass sets. The others are the hub's alone.
func copyPassStatus(to, from *configv1.ClusterSummaryStatus) {
	next := from.DeepCopy()
	next.Dependencies, next.WasReady, next.Rollout, next.Serial, next.Restored, next.Journal = to.Dependencies, to.WasReady, to.Rollout, to.Serial, to.Restored, to.Journal
	*to = *next
}

// takeReport makes the agent's status the summary's, and takes its news. A cluster can thereby speak only of itself.
func (r *reconciler) takeReport(ctx context.Context, s *situation, m *memory, report *agentReport) {
	if report.Status == nil {
		return
	}
	before, status := m.status, m.edit(s)
	copyPassStatus(&m.status, report.Status)
	for i := range status.FeatureSummaries {
		f := &status.FeatureSummaries[i]
		hash, earlier := f.Hash, editor{s, &configv1.ClusterSummaryStatus{FeatureSummaries: slices.Clone(before.FeatureSummaries)}}
		if f.Hash = earlier.feature(f.FeatureID).Hash; f.Status == configv1.FeatureRemoving {
			f.Status = configv1.FeatureAgentRemoving
		}
		status.noteHash(f, hash)
	}
	for i := range status.HelmReleaseSummaries {
		now := &status.HelmReleaseSummaries[i]
		keepNewer(now, summaryOf(before.HelmReleaseSummaries, object.ReleaseKey(now.ReleaseNamespace, now.ReleaseName)))
	}
	if status.Inventory == nil {
		status.Inventory = before.Inventory
	} else {
		_, health := r.Pool.Get(selection.ClusterOf(s.summary), s.cluster.UID)
		earlier := cmp.Or(before.Inventory, &configv1.Inventory{})
		status.Inventory.ClusterUID, status.Inventory.RegistrationUID, status.Inventory.Revisions = health.UID, string(s.cluster.UID), earlier.Revisions
		status.Inventory.Objects = withLocal(status.Inventory.Objects, earlier.Objects)
	}

	d := &m.delegated
	for _, one := range report.News {
		switch {
		case one.Serial <= d.taken:
			continue
		case one.Drift == nil:
			r.warn(ctx, s, m, one.Reason, one.Message)
		default:
			drift := *one.Drift
			drift.Cluster, drift.Profile = s.owner.Cluster, s.owner.Profile
			m.unrecorded = append(m.unrecorded, drift)
			m.journal().Drift(time.Now(), drift)
		}
		d.taken = one.Serial
	}
	// What an agent has counted before this hub's first look at it is not this hub's to count.
	counted := cmp.Or(d.passes, &report.Passes)
	if before.Inventory == nil {
		counted = &tally{}
	}
	r.counters.count(s.owner, tally{report.Passes.Applied - counted.Applied, report.Passes.Failed - counted.Failed}, s.driftPolicy(time.Now()).Mode != plan.DriftIgnored)
	d.passes = new(report.Passes)
}

// withLocal gives the Local entries of one list, and the others of another.
func withLocal(remote, local configv1.ObjectEntries) configv1.ObjectEntries {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(local), func(entry configv1.ObjectEntry) bool { return !entry.Local }),
		slices.DeleteFunc(slices.Clone(remote), isLocal),
	)
}

func (report *agentReport) warnings() []string {
	if report.Lost == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the agent has had to drop %s of drift, which it could not send in time", problem.Count(report.Lost, "record"))}
}

// showUnanswered is for as long as the agent has not confirmed the present order. It gives the outcome that the fleet goes by meanwhile.
func (e editor) showUnanswered(wanted *revision.Revision) outcome {
	const message = "waiting for the cluster's agent to confirm this content"
	e.begin()
	state, reason := configv1.FeatureProvisioning, edictv1.ReasonProvisioning
	if e.withdrawing() {
		state, reason = configv1.FeatureAgentRemoving, edictv1.ReasonRemoving
	}
	for _, id := range configv1.Features() {
		if !e.dryRun() && !e.OneTimeDone && e.uses(id) && (e.withdrawing() || e.changes(id, wanted)) {
			f := e.feature(id)
			f.Status, f.FailureReason, f.FailureMessage = state, "", ""
		}
	}
	out := outcome{Problems: problem.List{problem.New(problem.InProgress, message)}}
	if e.setReady(reason, message); len(wanted.Unknown()) == 0 || e.dryRun() {
		return out
	}
	// What cannot be rendered needs no agent to tell.
	for _, id := range configv1.Features() {
		if problems := wanted.Problems(id); len(problems) > 0 {
			e.setFeature(id, problems, false)
		}
	}
	out.Problems = wanted.Unknown()
	e.showReady(wanted.Unknown())
	e.showPin()
	return out
}

// keepTimes dates each condition by the summary's last status, since the agent knows nothing of what the hub has shown in between.
func keepTimes(conditions, before []metav1.Condition) {
	for i := range conditions {
		c := &conditions[i]
		if earlier := meta.FindStatusCondition(before, c.Type); earlier != nil && earlier.Status == c.Status {
			c.LastTransitionTime = earlier.LastTransitionTime
		} else {
			c.LastTransitionTime = metav1.Now()
		}
	}
}
