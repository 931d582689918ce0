package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/terminal"
)

// listed bounds each list of objects that are taken along or in violation. JSON has them all.
const listed = 20

const summaryTitle, deletionsTitle = "Summary", "Deletions"

// item is a line of a plan, as both the terminal and markdown show it.
type item struct {
	// verb is the program's own word; the rest may be anyone's.
	verb          terminal.Text
	subject, note string
	diff          string
	below         []item
}

type section struct {
	title string
	items []item
}

func (p *Plan) outline() []section {
	deletions := slices.IndexFunc(p.Changes, func(c Change) bool { return c.Action != configv1.ActionDelete })
	if deletions < 0 {
		deletions = len(p.Changes)
	}
	return slices.DeleteFunc([]section{
		{stricterTitle, p.outlineShifts(policyengine.Stricter)},
		{looserTitle, p.outlineShifts(policyengine.Looser)},
		{eitherTitle, p.outlineShifts(policyengine.Either)},
		{retiringTitle, p.outlineRetiring()},
		{impactTitle, p.Impact.outline()},
		{unjudgedTitle, p.Impact.outlineUnjudged()},
		{summaryTitle, p.outlineKinds()},
		{deletionsTitle, p.outlineChanges(p.Changes[:deletions])},
		{"Clusters gained and lost", p.outlineMatches()},
		{"From Audit to Enforce", p.outlineEnforcing()},
		{"Changes", p.outlineChanges(p.Changes[deletions:])},
		{"Probes, which are never stored", p.outlineProbes()},
	}, func(s section) bool { return len(s.items) == 0 })
}

func (p *Plan) outlineChanges(changes []Change) (groups []item) {
	for _, group := range runs(changes, func(a, b Change) bool { return slices.Equal(a.Clusters, b.Clusters) }) {
		clusters := item{verb: terminal.Bold.Of("In " + terminal.Count(len(group[0].Clusters), "cluster") + ":"), subject: strings.Join(group[0].Clusters, ", ")}
		for _, ofProfile := range runs(group, func(a, b Change) bool { return a.Profile == b.Profile }) {
			profile := item{subject: ofProfile[0].Profile}
			for _, part := range runs(ofProfile, func(a, b Change) bool { return a.Release == b.Release }) {
				var lines []item
				for _, c := range part {
					lines = append(lines, c.outline(p.Full))
				}
				if part[0].IsRelease() {
					lines[0].below, lines = lines[1:], lines[:1]
				} else if part[0].Release != "" {
					lines = []item{{verb: terminal.Plain.Of("in"), subject: "Release " + part[0].Release, below: lines}}
				}
				profile.below = append(profile.below, lines...)
			}
			clusters.below = append(clusters.below, profile)
		}
		groups = append(groups, clusters)
	}
	return groups
}

func (c *Change) verb() string {
	if c.IsRelease() && c.Action == configv1.ActionDelete {
		return "uninstall"
	}
	return strings.ToLower(string(c.Action))
}

func (c *Change) outline(full bool) item {
	styles := map[configv1.ReportAction]terminal.Style{configv1.ActionDelete: terminal.Red, configv1.ActionCreate: terminal.Green, configv1.ActionInstall: terminal.Green}
	line := item{verb: cmp.Or(styles[c.Action], terminal.Yellow).Of(c.verb()), subject: c.String(), note: c.Note, diff: c.Diff}
	if c.Held {
		line.verb.Value += " (held)"
	}
	if c.NamesGroup {
		line.subject = strings.Replace(line.subject, c.Kind, c.Kind+"."+c.Group, 1)
	}
	if c.Definition != nil {
		// A change that the short form cannot name keeps its diff.
		if line.below = c.Definition.outline(); !full && len(line.below) > 0 {
			line.diff = ""
		}
	}
	for _, contents := range c.TakesAlong {
		along := item{verb: terminal.Red.Of("takes along " + terminal.Count(len(contents.Objects), "object") + " in"), subject: contents.Cluster, note: contents.Note}
		if contents.Unknown != "" {
			along.note = strings.TrimPrefix(along.note+"; there may be more: "+contents.Unknown, "; ")
		}
		for _, name := range contents.Objects {
			along.below = append(along.below, item{subject: name.String()})
		}
		along.below = cut(along.below, listed)
		line.below = append(line.below, along)
	}
	return line
}

func cut(items []item, most int) []item {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], item{verb: terminal.Faint.Of(fmt.Sprintf("and %d more, which -o json lists", len(items)-most))})
}

func (p *Plan) outlineMatches() (items []item) {
	for _, m := range p.Matches {
		profile := item{subject: m.Profile}
		if m.Loses != nil {
			profile.below = append(profile.below, item{verb: terminal.Red.Of("loses"), subject: strings.Join(m.Loses, ", ")})
		}
		if m.Gains != nil {
			profile.below = append(profile.below, item{verb: terminal.Green.Of("gains"), subject: strings.Join(m.Gains, ", ")})
		}
		items = append(items, profile)
	}
	return items
}

func (p *Plan) outlineEnforcing() (items []item) {
	for _, clusters := range runs(p.Enforcing, func(a, b Enforcement) bool { return a.Policy == b.Policy }) {
		policy := item{subject: clusters[0].Policy.String()}
		for _, e := range clusters {
			line := item{subject: e.Cluster, note: e.Note}
			if e.OldestResultAt != nil {
				line.subject += " (results up to " + terminal.Age(e.OldestResultAt.Time) + " old)"
			}
			switch e.State {
			case edictv1.Violating:
				line.verb = terminal.Red.Of(terminal.Count(len(e.Violations), "violation") + " in")
			case edictv1.Compliant:
				line.verb = terminal.Green.Of("no violations in")
			case edictv1.ComplianceIncomplete:
				line.verb = terminal.Yellow.Of("incomplete data in")
			default:
				line.verb = terminal.Yellow.Of("no data in")
			}
			for _, v := range e.Violations {
				line.below = append(line.below, item{
					subject: Name{Kind: v.Kind, Namespace: v.Namespace, Name: v.Name}.String() + compliance.Origin(v), note: strings.Trim(v.Rule+": "+v.Message, ": "),
				})
			}
			line.below = cut(line.below, listed)
			policy.below = append(policy.below, line)
		}
		items = append(items, policy)
	}
	return items
}

func (p *Plan) outlineProbes() (items []item) {
	for _, probes := range runs(p.Probes, func(a, b Probe) bool { return a.Profile == b.Profile }) {
		profile := item{subject: probes[0].Profile}
		for _, probe := range probes {
			profile.below = append(profile.below, item{
				verb: terminal.Cyan.Of("must " + probe.Expect), subject: probe.String(), note: probe.Change + " in " + strings.Join(probe.Clusters, ", "),
			})
		}
		items = append(items, profile)
	}
	return items
}

// summary counts each action once for each cluster.
func (p *Plan) summary() string {
	var (
		deleted, along, created, changed int
		clusters                         []string
	)
	for _, c := range p.Changes {
		switch clusters = append(clusters, c.Clusters...); c.Action {
		case configv1.ActionDelete:
			deleted += len(c.Clusters)
		case configv1.ActionCreate, configv1.ActionInstall:
			created += len(c.Clusters)
		default:
			changed += len(c.Clusters)
		}
		for _, contents := range c.TakesAlong {
			along += len(contents.Objects)
		}
	}
	text := fmt.Sprintf("%d to delete", deleted)
	if along > 0 {
		text += fmt.Sprintf(" (taking %d more along)", along)
	}
	text += fmt.Sprintf(", %d to create, %d to change, in %s", created, changed, terminal.Count(len(union(clusters, nil)), "cluster"))
	switch {
	case len(p.Errors) > 0 && len(p.Changes) == 0:
		return "Incomplete, with " + terminal.Count(len(p.Errors), "error") + "."
	case len(p.Errors) > 0:
		return "Incomplete, with " + terminal.Count(len(p.Errors), "error") + ": " + text + "."
	case p.Empty():
		return "No changes in " + terminal.Count(len(p.Unchanged), "cluster") + "."
	case len(p.Unchanged) > 0:
		text += "; " + terminal.Count(len(p.Unchanged), "cluster") + " unchanged"
	}
	return text + "."
}

// Print writes the plan for a terminal.
func (p *Plan) Print(to *terminal.Printer) {
	for _, s := range p.outline() {
		to.Printf("%s\n", terminal.Bold.Of(s.title))
		printItems(to, "  ", s.items)
		to.Printf("\n")
	}
	if p.PrintFindings(to); len(p.Errors)+len(p.Warnings) > 0 {
		to.Printf("\n")
	}
	if p.Impact != nil {
		to.Printf("%s\n", terminal.Bold.Of(p.Impact.summary()))
	}
	to.Printf("%s\n", terminal.Bold.Of(p.summary()))
}

func printItems(to *terminal.Printer, indent string, items []item) {
	for _, line := range items {
		rest := line.subject
		if line.verb.Value != "" && rest != "" {
			rest = " " + rest
		}
		if line.note != "" {
			rest += ": " + line.note
		}
		to.Printf("%s%s%s\n", indent, line.verb, rest)
		to.Diff(indent+"    ", line.diff)
		printItems(to, indent+"  ", line.below)
	}
}
