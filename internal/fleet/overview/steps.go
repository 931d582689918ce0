package overview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// Step is a command that a person may run next.
type Step struct {
	Why, Command string
	Profile      string
}

// plainWord is what a shell takes as it is. Some words come from a cluster's agent, and the command will be pasted.
var plainWord = regexp.MustCompile(`^\w[\w./-]*$`)

// step gives nil if a word is not plain. The reason is left empty, which the command refuses until a person has given one.
func step(why, profile, format string, words ...string) *Step {
	args := []any{profile}
	for _, word := range words {
		args = append(args, word)
	}
	if slices.ContainsFunc(append(words, profile), func(word string) bool { return !plainWord.MatchString(word) }) {
		return nil
	}
	return &Step{Why: why, Profile: profile, Command: fmt.Sprintf(format, args...)}
}

func approval(why, profile, id string) *Step {
	return step(why, profile, `edict approve %s %s --reason ""`, id)
}

// Steps has each once, for the profiles in view.
func (f *Fleet) Steps() (all []Step) {
	add := func(s *Step) {
		if s != nil && !slices.Contains(all, *s) {
			all = append(all, *s)
		}
	}
	_, profiles := f.WorstFirst()
	for _, profile := range profiles {
		for _, p := range profile.Placements {
			add(p.step())
		}
		if promoted := f.promotionOf(profile); promoted != nil && profile.stage() == promoted.Status.CurrentStageName && verdictOf(promoted).Reason == configv1.ReasonAwaitingApproval {
			add(approval("To promote the content past this stage", profile.ID, promoted.Status.Content))
		}
	}
	return all
}

func (p *Placement) step() *Step {
	journal := p.Status.Journal
	switch id := cmp.Or(cmp.Or(p.retention, &configv1.Retention{}).Approval, p.Status.Approval); {
	case p.followsCluster, !p.State.NeedsAttention(), p.State == Unreachable:
	case id != "":
		return approval("To let what is held go ahead", p.ID, id)
	case p.Reason == edictv1.ReasonRolledBack, p.Reason == edictv1.ReasonBreakGlass:
		return step("To go back to what Git says, with repairs", p.ID, "edict resume %s")
	case p.Reason == edictv1.ReasonDrifted:
		return step("To see what has been changed by hand", p.ID, "edict drift --profile %s")
	case p.State == Failed && journal.Good.Revision != "" && journal.Good.Revision != journal.Deployed.Revision:
		return step("To go back to the last Revision that was Ready", p.ID, `edict rollback %s --reason ""`)
	}
	return nil
}

// RollbackTo is the step back to an earlier change.
func RollbackTo(profile, change string) *Step {
	return step("To go back to this Revision", profile, `edict rollback %s --to %s --reason ""`, change)
}

// ListAll is the step that lists the results which a report leaves out.
func (r Result) ListAll() *Step {
	if r.OmittedViolations == 0 {
		return nil
	}
	return step(fmt.Sprintf("The report of %s leaves out %d more. To list them all", r.Cluster.Name, r.OmittedViolations), r.Name, "edict compliance %s --cluster %s --live", r.Cluster.ID)
}
