package plan

import (
	"fmt"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/problem"
)

// planRepairs decides on all that was compared with what had been applied.
func (f facts) planRepairs(p *Plan) {
	for _, s := range p.Objects {
		if s.Entry != nil && (!s.Entry.Leaving || s.Entry.Held) {
			if f.Drift == DriftIgnored {
				s.Entry.Reported = ""
			}
			f.repair(p, &Step{ID: s.ID, Feature: s.Feature, Entry: s.Entry, Seen: s.Seen}, s.Cause)
		}
	}
	for _, s := range p.Releases {
		guarded := f.live.Releases[s.ID.Key].Guarded
		s.Release.Guarded = guarded
		for i := 0; s.Release.Entry != nil && len(guarded) > 0 && i < len(s.Release.Entry.Objects); i++ {
			entry := &s.Release.Entry.Objects[i]
			f.repair(p, &Step{ID: IDOf(entry), Feature: s.Feature, Entry: entry, Seen: guarded[IDOf(entry)], Release: s.Release}, nil)
		}
	}
}

// repair adds s if there is anything to do. told is the problem that the object's other step has.
func (f facts) repair(p *Plan, s *Step, told *problem.Problem) {
	switch seen := s.Seen; {
	case seen.Unlabelled:
		s.Action = Label
	case seen.Match != nil:
		if Settle(s.Entry, seen.Match); s.Entry.Repairing {
			s.Action, s.Entry.Repairing = Recall, false
		}
	case seen.Drift == nil:
		if seen.Problem != told && seen.Presence != KindMissing {
			p.Faults.Add(s.Feature, seen.Problem)
		}
	case f.Drift == DriftIgnored, seen.BackOff:
	case f.Drift == DriftRepaired:
		s.Action = Repair
	default:
		s.Action = Report
	}
	if s.Action != Repair {
		p.Faults.Add(s.Feature, s.Seen.Fight)
	}
	if s.Action != None {
		p.Repairs = append(p.Repairs, s)
	}
}

// verifyRelease decides on a release that someone may have upgraded, rolled back or uninstalled by hand.
func (f facts) verifyRelease(p *Plan, s *Step, seen ReleaseSeen) {
	entry, watched := s.Release.Entry, f.Drift != DriftIgnored
	if seen.Objects != nil {
		entry.Objects, entry.ObjectsDigest = Relist(entry.Objects, seen.Objects), seen.ObjectsDigest
		if entry.Matches != nil && f.Edits.Loaded {
			entry.Matches.Exclusions, entry.Matches.ExclusionsDigest = seen.Exclusions, f.Edits.ExclusionsDigest
		}
	}
	if !watched {
		entry.Reported = ""
		for i := range entry.Objects {
			entry.ObjectsDigest, entry.Objects[i].Fingerprint, entry.Objects[i].Stamp, entry.Objects[i].Reported = "", "", "", ""
		}
	}
	switch p.Faults.Add(s.Feature, seen.Problem); {
	case seen.State == nil, entry.Pending:
	case Intact(entry, *seen.State):
		entry.Reported = ""
	case !watched, entry.Digest == AbsentDigest && f.Drift == DriftRepaired:
		entry.Pending = true
	default:
		f.releaseDrifted(p, s, *seen.State)
	}
}

// Intact tells whether a release still is as the entry's action left it.
func Intact(entry *configv1.ReleaseEntry, state helm.State) bool {
	if entry.Digest == AbsentDigest {
		return state.Absent()
	}
	return state.Deployed() && state.Revision == entry.Revision && state.Digest == entry.Digest
}

func (f facts) releaseDrifted(p *Plan, s *Step, state helm.State) {
	entry, found := s.Release.Entry, state.Revision
	if state.Absent() || state.Status == "uninstalling" {
		found = 0
	}
	action, why := f.Drift.Response()
	before := entry.Reported
	if entry.Reported = fmt.Sprintf("%s/%d", action, found); f.Drift == DriftRepaired {
		// It is recorded when the action has ended.
		entry.Pending = true
		return
	}
	if before != entry.Reported {
		p.Repairs = append(p.Repairs, &Step{ID: s.ID, Feature: s.Feature, Action: Report, Release: s.Release})
	}
	p.Faults.Add(s.Feature, problem.New(problem.Drifted, "%s was changed outside Edict, and %s", s.ID, why))
}

// repairing tells whether the action that a release is pending for undoes drift.
func repairing(entry *configv1.ReleaseEntry) bool {
	return strings.HasPrefix(entry.Reported, string(edictv1.ActionRepaired))
}

// Response is what is done about drift in that mode and, unless that is a repair, why.
func (m DriftMode) Response() (edictv1.DriftAction, string) {
	switch m {
	case DriftRepaired:
		return edictv1.ActionRepaired, ""
	case DriftSuspended:
		return edictv1.ActionSuspended, "repair is suspended by " + edictv1.BreakGlassAnnotation
	}
	return edictv1.ActionReported, "the profile asks for reports only"
}

// Unmanaged is what is done about an exception that no profile owns.
type Unmanaged string

// The values of the annotation.
const (
	UnmanagedReported Unmanaged = "report"
	UnmanagedRemoved  Unmanaged = "remove"
	UnmanagedIgnored  Unmanaged = "ignore"
)
