package cli

import (
	"slices"
	"strconv"
	"strings"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/terminal"
)

func countTexts(c edictv1.ResultCounts) (texts []string) {
	for _, count := range []int64{c.Pass, c.Fail, c.Warn, c.Error, c.Skip} {
		texts = append(texts, strconv.FormatInt(count, 10))
	}
	return texts
}

// complianceRecords gives every cluster a row, so that one without data is not taken for clean.
// The column "message" takes what there is to say of a cluster as a whole.
func complianceRecords(clusters []overview.Audit, columns []string, of func(overview.Audit, edictv1.PolicyCompliance) [][]string) [][]string {
	records := [][]string{append([]string{"cluster_namespace", "cluster", "cluster_state", "source", "policy", "severity"}, columns...)}
	for _, c := range clusters {
		start, before := []string{c.Namespace, c.Name, string(c.State)}, len(records)
		remark := func(text string) {
			rest := make([]string, len(columns))
			rest[slices.Index(columns, "message")] = text
			records = append(records, slices.Concat(start, make([]string, 3), rest))
		}
		for _, policy := range c.Policies {
			for _, rest := range of(c, policy) {
				records = append(records, slices.Concat(start, []string{policy.Source, policy.Name, policy.Severity}, rest))
			}
		}
		if c.OmittedPolicies > 0 {
			remark(terminal.Count(c.OmittedPolicies, "more policy") + " not listed")
		}
		if c.Message != "" || len(records) == before {
			remark(c.Message)
		}
	}
	return records
}

func policyRecords(clusters []overview.Audit) [][]string {
	columns := []string{"state", "pass", "fail", "warn", "error", "skip", "message", "kinds", "scanned", "oldest_result"}
	return complianceRecords(clusters, columns, func(c overview.Audit, policy edictv1.PolicyCompliance) [][]string {
		var scanned, oldest string
		if policy.Scanned != nil {
			scanned = strconv.FormatBool(*policy.Scanned)
		}
		if policy.OldestResultAt != nil {
			oldest = policy.OldestResultAt.UTC().Format(time.RFC3339)
		}
		return [][]string{slices.Concat([]string{string(c.StateOf(&policy))}, countTexts(policy.ResultCounts),
			[]string{strings.Join(compliance.Caveats(policy), ". "), strings.Join(policy.Kinds, " "), scanned, oldest})}
	})
}

// violationRecords ends each row with its group, if there is a label to group by.
func violationRecords(clusters []overview.Audit, label string) [][]string {
	columns := []string{"result", "count", "kind", "namespace", "name", "rule", "message"}
	if label != "" {
		columns = append(columns, "group")
	}
	return complianceRecords(clusters, columns, func(c overview.Audit, policy edictv1.PolicyCompliance) (records [][]string) {
		add := func(cells ...string) { records = append(records, cells[:len(columns)]) }
		for _, v := range policy.Violations {
			add(string(v.Result), strconv.FormatInt(v.Results(), 10), v.Kind, v.Namespace, v.Name, v.Rule, v.Message, compliance.LabelOf(c.Namespaces, v, label))
		}
		if policy.OmittedViolations > 0 {
			add("omitted", strconv.FormatInt(policy.OmittedViolations, 10), "", "", "", "", "counted, and not listed", "")
		}
		if policy.Scanned != nil && !*policy.Scanned {
			add("unscanned", "0", "", "", "", "", policy.ScanMessage, "")
		}
		return records
	})
}
