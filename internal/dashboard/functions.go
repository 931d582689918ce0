package dashboard

import (
	"fmt"
	"html/template"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

// functions are those of one page, so that every link keeps its filter. None returns template.HTML or its kin, so all that they give is escaped.
func functions(p *page) template.FuncMap {
	return template.FuncMap{
		"link": p.link, "here": p.here,
		"toCluster": func(id string) string { return p.link("/clusters/" + id) },
		"toProfile": func(id string, pairs ...string) string { return p.link("/profiles/"+id, pairs...) },
		"toPolicy": func(id edictv1.PolicyID, pairs ...string) string {
			return p.link("/compliance/policy", append(pairs, "name", id.Name, "source", id.Source)...)
		},
		"narrowed": func() bool { return p.Narrowed },
		"gone":     func(id string) bool { return p.Gone(id) },
		"nameOf":   func(id string) string { return p.NameOf(id) },
		"ago":      ago, "segments": segments, "diff": diff, "heat": heat, "path": path.Join, "chart": chartOf,
		"count": terminal.Count[int], "count64": terminal.Count[int64], "tally": overview.TallyPlacements, "summary": overview.Summary,
		"minus": func(a, b int) int { return a - b },
		"stamp": func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		// An event is shown from the second after it, since a link's time has no fraction.
		"after": func(at time.Time) time.Time { return problem.Earlier(at.Add(time.Second), time.Now()) },
		"verdict": func(state overview.State, word string) overview.Verdict {
			return overview.Verdict{State: state, Reason: word}
		},
		"changeState": changeState, "short": short, "engine": engineOf, "eventKinds": overview.EventKinds,
		"caveats": compliance.Caveats, "origin": compliance.Origin, "join": strings.Join,
	}
}

// engineOf tells apart the sources that share an engine, as each has names of its own.
func engineOf(source string) string {
	switch kind, ofKyverno := strings.CutPrefix(source, "Kyverno"); {
	case source == "kyverno":
		return "Kyverno"
	case source == policyengine.GatekeeperSource:
		return "Gatekeeper"
	case ofKyverno:
		return "Kyverno " + kind
	}
	return source
}

func ago(then time.Time) string {
	switch age := time.Since(then); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h ago", int(age.Hours()))
	default:
		return fmt.Sprintf("%d days ago", int(age.Hours()/24))
	}
}

// short fits a count into a cell.
func short(n int64) string {
	if n >= 10_000 {
		return fmt.Sprintf("%dk", n/1000)
	}
	return fmt.Sprint(n)
}

// segment is a part of a bar, in percent.
type segment struct {
	overview.Count
	X, Width float64
}

// segments gives each state a least width, so that one failure among a thousand shows.
func segments(counts []overview.Count) (parts []segment) {
	const least = 1.5
	total, x := 0, 0.0
	for _, count := range counts {
		total += count.N
	}
	for _, count := range counts {
		width := least + (100-least*float64(len(counts)))*float64(count.N)/float64(total)
		parts, x = append(parts, segment{count, x, width}), x+width
	}
	return parts
}

type diffLine struct{ Class, Text string }

// diff colours a unified diff, and leaves any other message plain.
func diff(text string) (lines []diffLine) {
	isDiff := strings.HasPrefix(text, "@@") || strings.Contains(text, "\n@@")
	classes := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}
	for line := range strings.Lines(text) {
		l := diffLine{Text: strings.TrimSuffix(line, "\n")}
		if isDiff && len(lines) < 2 && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")) {
			l.Class = "hunk"
		} else if isDiff {
			l.Class = classes[line[0]]
		}
		lines = append(lines, l)
	}
	return lines
}

// heatCell is how a result is drawn.
type heatCell struct{ Class, Text, Title string }

// Mark is the text for a square, which has room for two characters.
func (c heatCell) Mark() string {
	if c.Class == "compliant" {
		return ""
	} else if utf8.RuneCountInString(c.Text) > 2 {
		return "++"
	}
	return c.Text
}

// heat uses a fixed scale, so that a colour means the same tomorrow.
func heat(r overview.Result) heatCell {
	n := r.Count()
	switch r.State {
	case edictv1.Compliant:
		return heatCell{"compliant", "0", "no violations"}
	case edictv1.ComplianceIncomplete:
		return heatCell{"incomplete", "?", "no violations, but some checks ended in an error, or existing objects were not scanned"}
	case edictv1.ComplianceStale:
		return heatCell{"outdated", short(n), "stale, last known: " + terminal.Count(n, "violation")}
	case edictv1.Violating:
		level, _ := slices.BinarySearch([]int64{0, 4, 19, 99}, n)
		return heatCell{fmt.Sprintf("h%d", max(level, 1)), short(n), terminal.Count(n, "violation")}
	}
	return heatCell{"nodata", "–", "no data"}
}

func changeState(action configv1.ReportAction) overview.State {
	switch action {
	case configv1.ActionDelete, configv1.ActionConflict, configv1.ActionError:
		return overview.Failed
	case configv1.ActionCreate, configv1.ActionInstall:
		return overview.Queued
	}
	return overview.Progressing
}
