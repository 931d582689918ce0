package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edict/edict/internal/terminal"
)

const impactTitle, unjudgedTitle = "Impact on live workloads", "Not judged"

// summary never says that there is no impact while anything is unknown.
func (i *Impact) summary() string {
	text := "Impact: no verdict changes for the " + terminal.Count(i.Judged, "workload") + " judged"
	switch {
	case len(i.Verdicts) > 0:
		text = fmt.Sprintf("Impact: %d of the %s judged would be refused", i.Refusals(), terminal.Count(i.Judged, "workload"))
	case len(i.Unjudged) > 0:
		text = "Impact: unknown. No verdict changes for the " + terminal.Count(i.Judged, "workload") + " judged"
	case i.Judged == 0:
		text = "Impact: none, as no workload meets a policy that changes"
	}
	if len(i.Unjudged) > 0 {
		text += "; " + terminal.Count(len(i.Unjudged), "part") + " could not be judged"
	}
	return text + "."
}

func (v Verdict) heading() terminal.Text {
	switch {
	case v.After == Refused:
		return terminal.Red.Of("would be refused")
	case v.Before == Refused:
		return terminal.Green.Of("would no longer be refused")
	case v.After == Reported:
		return terminal.Yellow.Of("would be reported")
	}
	return terminal.Green.Of("would no longer be reported")
}

func (i *Impact) groupOf(v Verdict) string {
	switch i.GroupBy {
	case "", ByCluster:
		return v.Cluster
	case ByNamespace:
		return "namespace " + cmp.Or(v.Workload.Namespace, "(none)")
	}
	return i.GroupBy + "=" + cmp.Or(v.Label, "(none)")
}

func withVia(workload Name, via string) string {
	if via == "" {
		return workload.String()
	}
	return workload.String() + " (" + via + ")"
}

func (i *Impact) outline() (items []item) {
	if i == nil {
		return nil
	}
	var headings []terminal.Text
	listedUnder := map[terminal.Text][]Verdict{}
	for _, v := range i.Verdicts {
		if listedUnder[v.heading()] = append(listedUnder[v.heading()], v); len(listedUnder[v.heading()]) == 1 {
			headings = append(headings, v.heading())
		}
	}
	for _, heading := range headings {
		verdicts := listedUnder[heading]
		all := item{verb: heading.Style.Of(terminal.Count(countWorkloads(verdicts), "workload") + " " + heading.Value)}
		slices.SortStableFunc(verdicts, func(a, b Verdict) int { return cmp.Compare(i.groupOf(a), i.groupOf(b)) })
		for _, group := range runs(verdicts, func(a, b Verdict) bool { return i.groupOf(a) == i.groupOf(b) }) {
			part := item{subject: i.groupOf(group[0])}
			for _, v := range group {
				line := item{subject: withVia(v.Workload, v.Via), note: strings.TrimSuffix(v.Policy+": "+v.Message, ": ")}
				if v.Cluster != part.subject {
					line.subject += " in " + v.Cluster
				}
				part.below = append(part.below, line)
			}
			part.below = cut(part.below, listed)
			all.below = append(all.below, part)
		}
		items = append(items, all)
	}
	return append(items, i.outlineAgreements()...)
}

func (i *Impact) outlineAgreements() (items []item) {
	for _, clusters := range runs(i.Agreements, func(a, b Agreement) bool { return a.Old == b.Old && a.New == b.New }) {
		pair := item{subject: clusters[0].Old + " and " + clusters[0].New}
		agree, differ, unknown := 0, 0, 0
		for _, a := range clusters {
			agree, differ, unknown = agree+a.Agree, differ+len(a.Differ), unknown+a.Unknown
			for _, d := range a.Differ {
				which := map[bool]string{false: "violates only the old:", true: "violates only the new:"}[d.ViolatesNew]
				pair.below = append(pair.below, item{verb: terminal.Yellow.Of(which), subject: withVia(d.Workload, d.Via) + " in " + a.Cluster, note: d.Message})
			}
		}
		if pair.note = fmt.Sprintf("they agree on %s, and differ on %d", terminal.Count(agree, "object"), differ); unknown > 0 {
			pair.note += fmt.Sprintf("; %d could not be judged", unknown)
		}
		pair.below = cut(pair.below, listed)
		items = append(items, pair)
	}
	return items
}

func (i *Impact) outlineUnjudged() (items []item) {
	if i == nil {
		return nil
	}
	for _, u := range i.Unjudged {
		line := item{subject: strings.TrimSuffix(cmp.Or(u.Policy, "Everything")+" in "+strings.Join(u.Clusters, ", "), " in "), note: u.Reason}
		for _, w := range u.Workloads {
			line.below = append(line.below, item{subject: w.String() + " in " + w.Cluster})
		}
		line.below = cut(line.below, 5)
		items = append(items, line)
	}
	return items
}
