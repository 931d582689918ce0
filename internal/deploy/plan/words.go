package plan

import (
	"cmp"
	"fmt"
	"slices"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Why words the reason for which something stays in the cluster.
func (s *Step) Why() string {
	switch s.Reason {
	case LeavePolicies:
		return "stopMatchingBehavior is LeavePolicies"
	case KeepMark:
		return "it has helm.sh/resource-policy: keep"
	case WasThere:
		return "it was there before the profile"
	case InRelease:
		return "it belongs to " + s.Other
	case Needed:
		return s.Other + " needs it"
	case HoldsOthers:
		return "it holds " + s.Other + ", which would go with it"
	case Unlisted:
		return "what it holds cannot be listed: " + s.Other
	}
	return ""
}

// WhyHeld words a lasting hold.
func (s *Step) WhyHeld() string {
	switch s.Hold {
	case Doubt:
		return "the profile may lack it by mistake: " + s.Cause.Message
	case MayBeWanted:
		return fmt.Sprintf("%s may want it, and cannot be rendered: %s", s.Other, problem.Cut(s.Cause.Message, 400))
	case Enforces:
		return "a deny probe was allowed without it, so it was put back"
	case Newer:
		return "the cluster runs a later revision than the hub knows of, as after a restore from an older backup"
	}
	return s.Cause.Message
}

// Problem is what keeps the step from being done, or nil. The lasting holds are worded together, by Held.
func (s *Step) Problem() *problem.Problem {
	if s.Hold.Lasts() {
		return nil
	} else if s.Cause != nil {
		return s.Cause
	}
	waits := func(kind problem.Kind, what string) *problem.Problem {
		return problem.New(kind, "%s: waiting for %s", s.ID, what)
	}
	switch s.Hold {
	case Blocked:
		return waits(problem.Awaiting, "the cluster to answer")
	case Terminating:
		return problem.New(problem.Awaiting, "%s is being deleted; waiting for its finalizers", s.ID)
	case Earlier, NotInPlace:
		return waits(problem.InProgress, "the rest of the profile")
	case Grace:
		return problem.New(problem.InProgress, "%s is no longer wanted", s.ID)
	case Unverified:
		return waits(problem.InProgress, "the profile's checks and probes to pass before it is deleted")
	case Order:
		return waits(problem.InProgress, "what has to be withdrawn first")
	case Successor:
		return waits(problem.Awaiting, s.Other+" to take it over")
	case Predecessor:
		return waits(problem.Awaiting, s.Other)
	case OnTrial:
		return waits(problem.InProgress, "the probes to pass without it")
	}
	switch {
	case s.Release == nil:
	case s.Action == Delete:
		return problem.New(problem.InProgress, "%s: uninstalling", s.ID)
	case s.Action == Expand || s.Action == Sync:
		want := cmp.Or(s.Release.Want, &revision.Release{})
		return problem.New(problem.InProgress, "%s: deploying %s %s", s.ID, want.Chart.ChartName, want.Version)
	}
	return nil
}

// Held words the lasting holds of what is leaving, or of the rest, with one problem for each cause.
func (p *Plan) Held(leaving bool) Problems {
	var first []*Step
	names := map[string][]string{}
	for _, s := range slices.Concat(p.Releases, p.Objects) {
		if s.Hold.Lasts() && s.Leaving() == leaving {
			if names[s.WhyHeld()] == nil {
				first = append(first, s)
			}
			names[s.WhyHeld()] = append(names[s.WhyHeld()], s.ID.String())
		}
	}
	held := Problems{}
	for _, s := range first {
		all, kind := names[s.WhyHeld()], problem.Held
		what := fmt.Sprintf("the deletion of %s (%s)", problem.Count(len(all), "object"), problem.Cut(problem.Join(all, 3), 400))
		switch s.Hold {
		case Newer:
			what = "the change to " + problem.Join(all, 3)
		case Enforces:
			// The new content does not enforce what it should, so a rollout must stop here.
			kind = problem.NotEnforced
		}
		held.Add(s.Feature, HeldForApproval(kind, what, problem.Cut(s.WhyHeld(), 600), p.Approval))
	}
	return held
}

// HeldForApproval is the problem of whatever waits for a person.
func HeldForApproval(kind problem.Kind, what, why, id string) *problem.Problem {
	how := "the profile's status will say how to approve it"
	if id != "" {
		how = fmt.Sprintf("correct that, or let it go ahead by edict approve, or with the annotation %s: %q", edictv1.ApproveWithdrawalAnnotation, id)
	}
	held := problem.New(kind, "%s is held, as %s; %s", what, why, how)
	held.Approval = id
	return held
}
