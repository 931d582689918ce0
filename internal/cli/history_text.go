package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

func timeOf(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

func printRevisions(p *terminal.Printer, h profileHistory) {
	var rows [][]terminal.Text
	for _, change := range h.Revisions {
		changed := change.Stays[0].Changed(2)
		if change.Collected() {
			changed += " (content collected)"
		}
		rows = append(rows, terminal.Cells(change.Name, timeOf(change.Began), cmp.Or(change.ShortCommit(), "-"), change.Ends(), changed))
	}
	if p.Table([]string{"REVISION", "BEGAN", "COMMIT", "CLUSTERS", "CHANGED"}, rows); h.Omitted > 0 {
		p.Printf("%s not shown; --limit 0 shows all\n", terminal.Count(h.Omitted, "older Revision"))
	}
	gap := "\n"
	for _, d := range h.Interventions {
		if h.Omitted == 0 || d.Time.After(h.Revisions[0].Began) {
			p.Printf(gap+"%s  %s (on %s)\n", timeOf(d.Time), d.Message, problem.Join(d.Clusters, 3))
			gap = ""
		}
	}
}

func printRevision(p *terminal.Printer, h profileHistory) {
	for _, change := range h.Revisions {
		if p.Printf("%s\n", terminal.Bold.Of("Revision "+change.Name)); change.Commit != "" {
			p.Printf("Commit: %s\n", change.Commit)
		}
		p.Printf("Changed on %s: %s\n\n", change.Stays[0].Cluster, cmp.Or(change.Stays[0].Changed(len(change.Stays[0].Objects)), "not known"))
		var rows [][]terminal.Text
		for _, s := range change.Stays {
			note := s.Message
			if s.Collected {
				note = strings.TrimPrefix(note+"; its content has been collected", "; ")
			}
			rows = append(rows, terminal.Cells(s.Cluster, timeOf(s.Began), cmp.Or(timeOf(s.Ready), "-"), cmp.Or(timeOf(s.Ended), "-"), s.End(), note))
		}
		p.Table([]string{"CLUSTER", "BEGAN", "READY", "ENDED", "STATE"}, rows)
	}
	if len(h.Revisions) == 0 {
		p.Printf("that Revision never reached the chosen clusters\n")
	}
}

func revisionRecords(changes []*history.Change) [][]string {
	records := [][]string{{"revision", "commit", "cluster", "began", "ready", "ended", "state", "changed", "collected"}}
	for _, change := range changes {
		for _, s := range change.Stays {
			records = append(records, []string{
				s.Change, s.Commit, s.Cluster, timeOf(s.Began), timeOf(s.Ready), timeOf(s.Ended), s.End(), s.Changed(len(s.Objects)), strconv.FormatBool(s.Collected),
			})
		}
	}
	return records
}

func printEdits(p *terminal.Printer, edits []history.Edit) {
	styles := map[string]terminal.Style{"create": terminal.Green, "update": terminal.Yellow, "delete": terminal.Red}
	for _, edit := range edits {
		p.Printf("  %s %s\n", styles[edit.Action].Of(edit.Action), edit.Object)
		p.Diff("    ", edit.Diff)
	}
}
