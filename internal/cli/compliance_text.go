package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/terminal"
)

// matrixColumns is the most clusters that get a column each in a pipe, unless the output is wide.
const matrixColumns = 12

// complianceView words results for a terminal.
type complianceView struct {
	*terminal.Printer
	clusters   []overview.Audit
	wide, live bool
}

type policyKey struct{ source, name string }

// policyRow is one policy across the clusters, by their index. A cluster without it has nil.
type policyRow struct {
	policyKey
	title      string
	severity   string
	violations int64
	in         []*edictv1.PolicyCompliance
}

func complianceStyle(state edictv1.ComplianceState) terminal.Style {
	return cmp.Or(map[edictv1.ComplianceState]terminal.Style{edictv1.Compliant: terminal.Green, edictv1.Violating: terminal.Red}[state], terminal.Yellow)
}

// title leaves out a namespace that all share.
func (v complianceView) title(c overview.Audit) string {
	if v.clusters[0].Namespace == v.clusters[len(v.clusters)-1].Namespace {
		return c.Name
	}
	return c.Namespace + "/" + c.Name
}

// rows has the most violated policies first.
func (v complianceView) rows() []*policyRow {
	rows, sources := map[policyKey]*policyRow{}, map[string]int{}
	for i, c := range v.clusters {
		for j, policy := range c.Policies {
			row := rows[policyKey{policy.Source, policy.Name}]
			if row == nil {
				row = &policyRow{policyKey: policyKey{policy.Source, policy.Name}, title: policy.Name, in: make([]*edictv1.PolicyCompliance, len(v.clusters))}
				rows[policyKey{policy.Source, policy.Name}] = row
				sources[policy.Name]++
			}
			row.in[i], row.severity, row.violations = &c.Policies[j], cmp.Or(row.severity, policy.Severity), row.violations+policy.DistinctViolations()
		}
	}
	for k, row := range rows {
		if sources[k.name] > 1 {
			row.title += " (" + k.source + ")"
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b *policyRow) int {
		return cmp.Or(cmp.Compare(b.violations, a.violations), cmp.Compare(a.title, b.title))
	})
}

func (v complianceView) totals() {
	header := []string{"CLUSTER", "STATE", "PASS", "FAIL", "WARN", "ERROR", ""}
	var rows [][]terminal.Text
	for _, c := range v.clusters {
		row := terminal.Cells(v.title(c), string(c.State), "-", "-", "-", "-", c.Message)
		if row[1].Style = complianceStyle(c.State); c.Totals != nil {
			copy(row[2:], terminal.Cells(countTexts(*c.Totals)[:4]...))
		}
		if c.State == edictv1.ComplianceStale && !v.live {
			row[6].Value = fmt.Sprintf("for %s: %s", terminal.Age(c.ChangedAt.Time), c.Message)
		} else if c.OmittedPolicies > 0 {
			row[6].Value = terminal.Count(c.OmittedPolicies, "more policy") + " not listed; --live reads all. " + c.Message
		}
		if rows = append(rows, row); row[6].Value != "" {
			header[6] = "NOTE"
		}
	}
	v.Table(header, rows)
}

func (v complianceView) policies() {
	policies := v.rows()
	if len(policies) == 0 {
		return
	}
	v.Printf("\n")
	header, rows := v.matrix(policies)
	if !v.wide && !v.fits(header, rows) {
		v.Table(v.tally(policies))
		v.Printf("\nThe columns count clusters; -o wide gives each its own. For the workloads: edict compliance POLICY\n")
		return
	}
	v.Table(header, rows)
	v.Printf("\nA number counts violations, - is no data, and ? is stale. For the workloads: edict compliance POLICY\n")
}

func (v complianceView) fits(header []string, rows [][]terminal.Text) bool {
	if v.Width() == 0 {
		return len(v.clusters) <= matrixColumns
	}
	width := 0
	for i, title := range header {
		widest := terminal.Columns(title)
		for _, row := range rows {
			widest = max(widest, terminal.Columns(row[i].Value))
		}
		width += widest + 3
	}
	return width-3 <= v.Width()
}

func (v complianceView) matrix(policies []*policyRow) (header []string, rows [][]terminal.Text) {
	header = []string{"POLICY", "SEVERITY"}
	for _, c := range v.clusters {
		header = append(header, v.title(c))
	}
	for _, policy := range policies {
		row := terminal.Cells(policy.title, cmp.Or(policy.severity, "-"))
		for i, result := range policy.in {
			state, text := v.clusters[i].StateOf(result), ""
			if state == edictv1.Violating {
				text = fmt.Sprint(result.DistinctViolations())
			} else if state == edictv1.ComplianceIncomplete && result.Error == 0 {
				text = "partial"
			}
			words := map[edictv1.ComplianceState]string{edictv1.Compliant: "ok", edictv1.ComplianceIncomplete: "error", edictv1.ComplianceStale: "?"}
			row = append(row, complianceStyle(state).Of(cmp.Or(text, words[state], "-")))
		}
		rows = append(rows, row)
	}
	return header, rows
}

// tally stands in for a matrix that is too wide.
func (v complianceView) tally(policies []*policyRow) (header []string, rows [][]terminal.Text) {
	for _, policy := range policies {
		counts := map[edictv1.ComplianceState]int{}
		for i, result := range policy.in {
			counts[v.clusters[i].StateOf(result)]++
		}
		row := terminal.Cells(policy.title)
		for _, state := range []edictv1.ComplianceState{edictv1.Violating, edictv1.Compliant, edictv1.ComplianceIncomplete, edictv1.ComplianceNoData, edictv1.ComplianceStale} {
			if counts[state] == 0 {
				row = append(row, terminal.Faint.Of("0"))
			} else {
				row = append(row, complianceStyle(state).Of(fmt.Sprint(counts[state])))
			}
		}
		rows = append(rows, row)
	}
	return []string{"POLICY", "VIOLATING", "OK", "INCOMPLETE", "NO DATA", "STALE"}, rows
}

func (v complianceView) violations() {
	for _, policy := range v.rows() {
		var rows [][]terminal.Text
		for i, result := range policy.in {
			if result != nil {
				for _, found := range result.Violations {
					rows = append(rows, v.violationRow(i, found))
				}
			}
		}
		omitted := v.omitted(policy)
		if len(rows)+len(omitted) == 0 {
			continue
		}
		v.Printf("\n%s: %s\n", terminal.Bold.Of(policy.title), terminal.Count(policy.violations, "violation"))
		v.Table([]string{"CLUSTER", "RESULT", "NAMESPACE", "WORKLOAD", "RULE", "MESSAGE"}, rows)
		for _, line := range omitted {
			v.Printf("%s\n", line)
		}
	}
}

// origin names the cluster of that index, where its results are listed.
func (v complianceView) origin(cluster int) string {
	c := v.clusters[cluster]
	if c.State == edictv1.ComplianceStale {
		return v.title(c) + " (stale)"
	}
	return v.title(c)
}

func (v complianceView) violationRow(cluster int, found edictv1.Violation) []terminal.Text {
	row := terminal.Cells(v.origin(cluster), string(found.Result), cmp.Or(found.Namespace, "-"),
		cmp.Or(slashed(found.Kind, found.Name), "-")+compliance.Origin(found), cmp.Or(found.Rule, "-"), found.Message)
	if row[1].Style = terminal.Yellow; found.Result == edictv1.ResultFail {
		row[1].Style = terminal.Red
	}
	return row
}

// omitted has a line for each cluster whose list is cut.
func (v complianceView) omitted(policy *policyRow) (lines []string) {
	advice := "; --live lists all that the engine does"
	if v.live {
		advice = ", which its engine counts and does not list"
	}
	for i, result := range policy.in {
		if result != nil && result.OmittedViolations > 0 {
			lines = append(lines, fmt.Sprintf("and %d more in %s%s", result.OmittedViolations, v.origin(i), advice))
		}
	}
	return lines
}
