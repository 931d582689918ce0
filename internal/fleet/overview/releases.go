package overview

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Release is a Helm release in a cluster.
type Release struct {
	configv1.HelmReleaseSummary
	Verdict
	Profile string
	// Revision and Running are those of the last action that succeeded. The summary's ChartVersion is the one that is wanted.
	Revision int
	Running  string
}

// Releases are green only if the wanted version runs.
func (c *Cluster) Releases() (all []Release) {
	for _, p := range c.Placements {
		for _, summary := range p.Status.HelmReleaseSummaries {
			all = append(all, p.release(summary))
		}
	}
	return all
}

func (p *Placement) release(summary configv1.HelmReleaseSummary) Release {
	r, pending := Release{HelmReleaseSummary: summary, Profile: p.ID}, true
	for _, entry := range cmp.Or(p.Status.Inventory, &configv1.Inventory{}).Releases {
		if entry.Namespace == summary.ReleaseNamespace && entry.Name == summary.ReleaseName {
			r.Revision, r.Running, pending = entry.Revision, entry.ChartVersion, entry.Pending
		}
	}
	helm := configv1.FeatureSummary{Status: configv1.FeatureProvisioned}
	if i := slices.IndexFunc(p.Status.FeatureSummaries, func(f configv1.FeatureSummary) bool { return f.FeatureID == configv1.FeatureHelm }); i >= 0 {
		helm = p.Status.FeatureSummaries[i]
	}
	// A range of versions is never equal to the one that runs, so a difference counts only while the charts are not all in place.
	behind := helm.Status != configv1.FeatureProvisioned && strings.TrimPrefix(r.Running, "v") != strings.TrimPrefix(summary.ChartVersion, "v")
	switch {
	case summary.Status == configv1.ReleaseConflict:
		r.Verdict = Verdict{State: Failed, Reason: edictv1.ReasonConflict, Message: summary.ConflictMessage}
	case summary.FailureMessage != "" && p.State != Progressing:
		r.Verdict = Verdict{State: Failed, Reason: edictv1.ReasonFailed, Message: summary.FailureMessage}
	case behind && p.State == Failed:
		r.Verdict = Verdict{State: Failed, Reason: "Not upgraded", Message: cmp.Or(helm.FailureMessage, p.Message)}
	case !p.Cluster.Connection.Green():
		r.Verdict = Verdict{State: Stale, Reason: "Last seen"}
	case p.State == Unreachable || p.State == Stale || p.State == Idle || p.State == Queued:
		r.Verdict = Verdict{State: p.State, Reason: p.Reason}
	case pending, behind:
		r.Verdict = Verdict{State: Progressing, Reason: "Pending", Message: summary.FailureMessage}
	default:
		r.Verdict = Verdict{State: Ready, Reason: "Deployed"}
	}
	return r
}
