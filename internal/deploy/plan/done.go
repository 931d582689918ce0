package plan

import (
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Done notes that a step's object has been written.
func (s *Step) Done() { noteWritten(s.Entry, s.Want) }

func noteWritten(e *configv1.ObjectEntry, body *revision.Object) {
	e.Version, e.Digest, e.Sensitive = body.Version, body.Digest, body.Sensitive
	e.Pending, e.SveltosUID, e.Release = false, "", ""
	NoteExpiry(e, body.Expires())
}

// Stays tells whether a step keeps a Namespace or CRD in the inventory, so that status can say why it is still there.
func (p *Plan) Stays(s *Step) bool {
	return s.Action == Keep && !p.Withdrawing && (s.Reason == Needed || s.Reason == HoldsOthers || s.Reason == Unlisted)
}

// LeavesBehind tells whether a step leaves something in the cluster that the user may have expected to go, and has not been told of.
func (p *Plan) LeavesBehind(s *Step) bool {
	stillTheCharts := s.Seen.InRelease != nil && s.Reason == InRelease && s.Seen.Meta.Owner == ""
	return s.Action == Keep && s.Reason != LeavePolicies && !stillTheCharts && (s.Entry.Kept == "" || !p.Stays(s))
}

// Retired notes that the step on an object that leaves has been taken.
func (p *Plan) Retired(s *Step) {
	switch {
	case p.Stays(s):
		s.Entry.Kept = problem.Line(s.Why(), 250)
	case s.Action == Restore:
		s.Entry.Trial, s.Hold = false, Enforces
	case s.Action == Delete && s.Entry.Trial:
		s.Hold = OnTrial
	default:
		s.Entry = nil
	}
}

// Synced notes that a chart has been deployed, with the edits that it was expanded under.
func Synced(entry *configv1.ReleaseEntry, want *revision.Release, edits revision.Edits, chart *Chart, number int) {
	entry.Digest, entry.Revision, entry.Probes = want.Digest, number, len(chart.Probes)
	entry.ChartVersion, entry.AppVersion = want.Version, problem.Cut(chart.AppVersion, 100)
	// It stays sensitive, since lookup and reuseValues carry values from one revision to the next.
	entry.Sensitive, entry.Traced = entry.Sensitive || want.Sensitive || chart.Sensitive, true
	entry.Pending, entry.FromSveltos, entry.Reported = false, false, ""
	entry.Objects, entry.ObjectsDigest, entry.Matches = Relist(entry.Objects, chart.Objects), "", nil
	entry.Policies = slices.DeleteFunc(slices.Clone(chart.Objects), func(e configv1.ObjectEntry) bool {
		_, role := policyengine.Of(IDOf(&e).GroupKind)
		return role == policyengine.None
	})
	if len(edits.Patches)+len(edits.Exclusions) > 0 {
		entry.Matches = &configv1.TargetMatches{Patches: chart.Matches.Patches, Exclusions: chart.Matches.Exclusions, ExclusionsDigest: edits.ExclusionsDigest}
	}
}

// Uninstalled is the entry of a release that has gone. It is nil unless the profile wants it absent.
func Uninstalled(entry *configv1.ReleaseEntry) *configv1.ReleaseEntry {
	if entry.Leaving {
		return nil
	}
	return &configv1.ReleaseEntry{Namespace: entry.Namespace, Name: entry.Name, Digest: AbsentDigest, Uninstall: entry.Uninstall, Timeout: entry.Timeout}
}
