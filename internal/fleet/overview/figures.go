package overview

import (
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/terminal"
)

// Headline is the state of what is in view, in a few words.
func (f *Fleet) Headline() Verdict {
	v := Verdict{State: Idle}
	affected := 0
	if len(f.Findings) > 0 {
		v.State = f.Findings[0].State
	}
	for _, cluster := range f.Clusters {
		affected += one(cluster.State == v.State || cluster.State.NeedsAttention())
	}
	switch clusters := terminal.Count(affected, "cluster"); {
	case f.Outage != nil:
		v.State, v.Message = Stale, "The fleet, as last seen"
	case f.Green && f.Narrowed:
		v.State, v.Message = Ready, "Everything in view is in force"
	case f.Green:
		v.State, v.Message = Ready, "Everything is in force"
	case v.State.NeedsAttention() && affected == 0:
		v.Message = "A profile needs attention"
	case v.State.NeedsAttention() && affected == 1:
		v.Message = "1 cluster needs attention"
	case v.State.NeedsAttention():
		v.Message = clusters + " need attention"
	case slices.ContainsFunc(f.Rollouts(), Rollout.Stopped):
		v.State, v.Message = Warning, "A rollout has stopped, on a cluster that is out of view"
	case v.State == Stale:
		v.Message = "Waiting for the hub"
	case v.State == Unconfirmed:
		v.Message = "Policies are unconfirmed on " + clusters
	case v.State != Idle:
		v.Message = "Changes are rolling out"
	case len(f.Clusters) == 0 && f.Narrowed:
		v.Message = "No cluster is in view"
	case len(f.Placements()) == 0:
		v.Message = "Nothing is deployed"
	default:
		v.Message = "Some profiles are idle"
	}
	return v
}

// Figures are the totals of the clusters in view.
type Figures struct {
	Connections, Placements []Count
	Connected               int
	InForce, Placed         int
	// Passed leaves out the probes of clusters that are out of reach.
	Passed, Probes int
	ProbeStates    []Count
	Violations     int64
	// Reporting counts the clusters with current results, and Violating those with violations.
	Reporting, Violating int
	// Drifts is of the last day, and Drifted counts those that stand, however old.
	Drifts, Drifted int
}

// Figures sums up the clusters in view.
func (f *Fleet) Figures() (sum Figures) {
	placements := f.Placements()
	sum.Placed, sum.Placements = len(placements), TallyPlacements(placements)
	sum.Connections = Tally(f.Clusters, func(c *Cluster) State { return c.Connection.State })
	var probes []Verdict
	for _, placement := range placements {
		sum.InForce += one(placement.Green())
		for _, probe := range placement.Probes {
			probes = append(probes, placement.ProbeVerdict(probe))
			sum.Passed += one(probes[len(probes)-1].Green())
		}
	}
	sum.Probes, sum.ProbeStates = len(probes), Tally(probes, func(v Verdict) State { return v.State })
	for _, cluster := range f.Clusters {
		sum.Connected += one(cluster.Connection.Green())
		if report := cluster.Compliance; report.Totals != nil {
			sum.Violations += compliance.Distinct(report.ComplianceSummary)
			sum.Violating += one(report.Totals.Violations() > 0)
			sum.Reporting += one(report.State != edictv1.ComplianceStale && report.State != edictv1.ComplianceNoData)
		}
	}
	for _, drift := range f.Drifts() {
		sum.Drifts += one(time.Since(drift.Spec.DetectedAt.Time) < day)
		sum.Drifted += one(drift.Open())
	}
	return sum
}

func one(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// ProbeVerdict does not show an old pass as a present one.
func (p *Placement) ProbeVerdict(probe configv1.ProbeResult) Verdict {
	switch {
	case !probe.Passed:
		return Verdict{State: Failed, Reason: "Failed"}
	case p.Paused, !p.Cluster.Connection.Green(), slices.Contains([]State{Unreachable, Stale, Idle}, p.State):
		return Verdict{State: Stale, Reason: "Passed earlier"}
	}
	return Verdict{State: Ready, Reason: "Passed"}
}

// WorstFirst gives the clusters and the profiles in that order, so that a failure is never past the edge of a screen.
func (f *Fleet) WorstFirst() ([]*Cluster, []*Profile) {
	clusters, profiles := slices.Clone(f.Clusters), slices.Clone(f.Profiles)
	slices.SortStableFunc(clusters, func(a, b *Cluster) int { return b.State.urgency() - a.State.urgency() })
	slices.SortStableFunc(profiles, func(a, b *Profile) int { return b.State.urgency() - a.State.urgency() })
	return clusters, profiles
}

// WorstFirst gives the cluster's placements in that order.
func (c *Cluster) WorstFirst() []*Placement {
	return slices.SortedStableFunc(slices.Values(c.Placements), func(a, b *Placement) int { return b.State.urgency() - a.State.urgency() })
}

// urgency is the same for the states that pass by themselves, so that rows do not jump about during a rollout.
func (s State) urgency() int {
	return max(slices.Index(States(), s), slices.Index(States(), Progressing))
}
