package cli

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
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

// longHash finds the hashes in a commit, which a table cuts as Git does.
var longHash = regexp.MustCompile(`(?:sha\d+:)?([0-9a-f]{7})[0-9a-f]{33,}`)

// endOf words how a Revision's time on a cluster ended, or stands.
func endOf(s *history.Stay) string {
	state := s.State
	if state == edictv1.ReasonProvisioned {
		state = "Ready"
	}
	switch {
	case s.State == edictv1.StateWithdrawn, s.State == edictv1.StateLeft:
		return state
	case s.Undone:
		return state + ", then rolled back"
	case !s.Ended.IsZero():
		return state + ", then replaced"
	case s.Pinned != "":
		return state + ", in force as " + s.Pinned
	}
	return state + ", in force"
}

func changedBy(s *history.Stay, most int) string {
	shown := s.Objects[:min(len(s.Objects), most)]
	if rest := len(s.Objects) + s.Omitted - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}

func printRevisions(p *terminal.Printer, h profileHistory) {
	var rows [][]terminal.Text
	for _, change := range h.Revisions {
		last, counts, changed := map[string]*history.Stay{}, map[string]int{}, changedBy(change.Stays[0], 2)
		for _, stay := range change.Stays {
			last[stay.Cluster] = stay
		}
		for _, stay := range last {
			counts[endOf(stay)]++
		}
		var ends []string
		for _, end := range slices.Sorted(maps.Keys(counts)) {
			ends = append(ends, fmt.Sprintf("%d %s", counts[end], end))
		}
		if !slices.ContainsFunc(change.Stays, func(s *history.Stay) bool { return !s.Collected }) {
			changed += " (content collected)"
		}
		rows = append(rows, terminal.Cells(change.Name, timeOf(change.Began), cmp.Or(longHash.ReplaceAllString(change.Commit, "$1"), "-"), strings.Join(ends, "; "), changed))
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
		p.Printf("Changed on %s: %s\n\n", change.Stays[0].Cluster, cmp.Or(changedBy(change.Stays[0], len(change.Stays[0].Objects)), "not known"))
		var rows [][]terminal.Text
		for _, s := range change.Stays {
			note := s.Message
			if s.Collected {
				note = strings.TrimPrefix(note+"; its content has been collected", "; ")
			}
			rows = append(rows, terminal.Cells(s.Cluster, timeOf(s.Began), cmp.Or(timeOf(s.Ready), "-"), cmp.Or(timeOf(s.Ended), "-"), endOf(s), note))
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
				s.Change, s.Commit, s.Cluster, timeOf(s.Began), timeOf(s.Ready), timeOf(s.Ended), endOf(s), changedBy(s, len(s.Objects)), strconv.FormatBool(s.Collected),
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
