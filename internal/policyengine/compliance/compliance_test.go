package compliance

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
)

var (
	policyReport = schema.GroupKind{Group: PolicyReportGroup, Kind: "PolicyReport"}
	openReport   = schema.GroupKind{Group: OpenReportsGroup, Kind: "Report"}
	labelsKind   = schema.GroupKind{Group: policyengine.ConstraintGroup, Kind: "Labels"}
)

func brief(summary edictv1.ComplianceSummary) string {
	lines := []string{string(summary.State)}
	for _, p := range summary.Policies {
		var listed []string
		for _, v := range p.Violations {
			listed = append(listed, fmt.Sprintf("{%s %s %s %s %s %s}%s", v.Result, v.Kind, v.Namespace, v.Name, v.Rule, v.Message, Origin(v)))
		}
		lines = append(lines, fmt.Sprintf("%s:%s:%s %s %v +%d %v", p.Source, p.Name, p.Severity, p.State, p.ResultCounts, p.OmittedViolations, listed))
	}
	return strings.Join(lines, "\n")
}

func parse(kind schema.GroupKind, text string) *Report {
	var content map[string]any
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		panic(err)
	}
	return ParseObject(kind, content)
}

func TestFormats(t *testing.T) {
	passing := parse(policyReport, `{metadata: {name: r}, results: [{policy: p, result: pass}]}`)
	fresh := parse(labelsKind, `{metadata: {name: c}}`)
	for name, test := range map[string]struct {
		reports []*Report
		want    string
	}{
		"nothing":         {want: "NoData"},
		"an empty report": {[]*Report{parse(policyReport, `{metadata: {name: r}, summary: {pass: 0}}`)}, "NoData"},
		"only skips":      {[]*Report{parse(policyReport, `results: [{policy: p, result: skip}]`)}, "NoData\n:p: NoData {0 0 0 0 1} +0 []"},
		"passes":          {[]*Report{passing}, "Compliant\n:p: Compliant {1 0 0 0 0} +0 []"},
		"a report for each workload": {[]*Report{parse(policyReport, `
scope: {kind: Pod, namespace: shop, name: web}
summary: {pass: 1, fail: 1}
results:
- {source: kyverno, policy: p, rule: a, result: pass, severity: high}
- {source: kyverno, policy: p, rule: b, result: fail, severity: low, message: "no\nlabel"}`)},
			"Violating\nkyverno:p:high Violating {1 1 0 0 0} +0 [{fail Pod shop web b no label}]"},
		"results that name objects, or a selector": {[]*Report{parse(openReport, `
metadata: {namespace: shop, name: r}
source: scanner
scope: {kind: Namespace, name: shop}
summary: {warn: 1, fail: 1}
results:
- {policy: p, result: warn, message: hunter2, resources: [{kind: Secret, name: b}, {kind: Pod, name: a}]}
- {policy: q, source: other, result: fail, resourceSelector: {matchLabels: {a: b}}}`)},
			"Violating\nscanner:p: Violating {0 0 2 0 0} +0 [{warn Pod  a  hunter2} {warn Secret  b  (withheld, as it may quote the Secret)}]\n" +
				"other:q: Violating {0 1 0 0 0} +0 [{fail  shop   }]"},
		"a summary without results": {[]*Report{parse(openReport, `summary: {pass: 3, fail: 2}`)}, "Violating\n:(unlisted): Violating {3 2 0 0 0} +2 []"},
		"a refused request":         {[]*Report{parse(policyReport, `{summary: {fail: 1}, results: [{source: Kyverno Event, policy: p, result: fail}]}`)}, "NoData"},
		"no outcome":                {[]*Report{parse(policyReport, `results: [{policy: p}]`)}, "Incomplete\n:p: Incomplete {0 0 0 1 0} +0 [{error     }]"},
		"a report in both groups": {[]*Report{passing, parse(openReport, `{metadata: {name: r}, results: [{policy: q, result: pass}]}`)},
			"Compliant\n:q: Compliant {1 0 0 0 0} +0 []"},
		"a constraint whose list is cut": {
			[]*Report{parse(labelsKind, `{metadata: {name: c}, status: {auditTimestamp: "2030-01-01T00:00:00Z", totalViolations: 31, violations: [{kind: Namespace, name: shop, message: m}]}}`)},
			"Violating\ngatekeeper:Labels/c: Violating {0 31 0 0 0} +30 [{fail Namespace  shop  m}]"},
		"an audited constraint": {[]*Report{parse(labelsKind, `{metadata: {name: c}, status: {auditTimestamp: "2030-01-01T00:00:00Z", totalViolations: 0}}`)},
			"Compliant\ngatekeeper:Labels/c: Compliant {0 0 0 0 0} +0 []"},
		"no audit yet":        {[]*Report{fresh}, "NoData\ngatekeeper:Labels/c: NoData {0 0 0 0 0} +0 []"},
		"no audit and a pass": {[]*Report{fresh, passing}, "Incomplete\ngatekeeper:Labels/c: NoData {0 0 0 0 0} +0 []\n:p: Compliant {1 0 0 0 0} +0 []"},
		"malformed": {[]*Report{parse(labelsKind, `{metadata: {name: c}, status: {violations: many}}`)},
			"Incomplete\n:(unreadable): Incomplete {0 0 0 1 0} +0 [{error Labels  c  it is not in the format of Labels.constraints.gatekeeper.sh}]"},
	} {
		summary := Sum(test.reports, Owners{}, ReportLimits())
		if got := brief(summary); got != test.want || !WellFormed(&summary) {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, test.want)
		}
	}
}

func workloadReport(random *rand.Rand, workload, policies int, message string) []byte {
	var results []string
	for p := range policies {
		results = append(results, fmt.Sprintf(`{"source":"kyverno","policy":"p%d","rule":"r","result":%q,"message":%q}`,
			p, []string{"pass", "pass", "pass", "pass", "fail", "warn", "error", "skip"}[random.IntN(8)], message))
	}
	return fmt.Appendf(nil, `{"metadata":{"name":"%d"},"scope":{"kind":"Pod","namespace":"n%d","name":"w%[1]d"},"results":[%[3]s]}`,
		workload, random.IntN(5), strings.Join(results, ","))
}

func TestCuttingKeepsCountsExact(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var reports []*Report
		results := 0
		for workload := range 1 + random.IntN(60) {
			policies := 1 + random.IntN(20)
			results += policies
			reports = append(reports, Parse(policyReport, workloadReport(random, workload, policies, strings.Repeat("<", random.IntN(50)))))
		}
		limits := Limits{Policies: 1 + random.IntN(25), Violations: 1 + random.IntN(10), Bytes: 500 + random.IntN(8000)}
		whole, cut := Sum(reports, Owners{}, Limits{}), Sum(reports, Owners{}, limits)
		random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
		if diff := cmp.Diff(cut, Sum(reports, Owners{}, limits)); diff != "" {
			t.Fatalf("seed %d: the order matters:\n%s", seed, diff)
		}
		if c := *cut.Totals; c != *whole.Totals || c.Pass+c.Fail+c.Warn+c.Error+c.Skip != int64(results) || sizeOf(&cut) > limits.Bytes ||
			len(cut.Policies) > limits.Policies || len(cut.Policies)+int(cut.OmittedPolicies) != len(whole.Policies) {
			t.Fatalf("seed %d: %+v gave\n%s", seed, limits, brief(cut))
		}
		for i, p := range cut.Policies {
			all := whole.Policies[i]
			if p.ResultCounts != all.ResultCounts || len(p.Violations) > limits.Violations || len(p.Violations)+int(p.OmittedViolations) != len(all.Violations) ||
				!slices.Equal(p.Violations, slices.DeleteFunc(slices.Clone(all.Violations), func(v edictv1.Violation) bool { return !slices.Contains(p.Violations, v) })) {
				t.Fatalf("seed %d: %+v is not a part of %+v", seed, p, all)
			}
		}
	}
}

func TestWellFormedRefuses(t *testing.T) {
	for name, spoil := range map[string]func(*edictv1.ComplianceSummary){
		"an unknown state":  func(s *edictv1.ComplianceSummary) { s.Policies[0].State = "Fine" },
		"a false state":     func(s *edictv1.ComplianceSummary) { s.State = edictv1.Compliant },
		"a negative count":  func(s *edictv1.ComplianceSummary) { s.Totals.Pass = -1 },
		"an unknown result": func(s *edictv1.ComplianceSummary) { s.Policies[0].Violations[0].Result = "pass" },
		"a policy twice":    func(s *edictv1.ComplianceSummary) { s.Policies = append(s.Policies, s.Policies[0]) },
		"too much text":     func(s *edictv1.ComplianceSummary) { s.Policies[0].Name = strings.Repeat("x", 1<<20) },
	} {
		summary := Sum([]*Report{Parse(policyReport, []byte(`{"results":[{"policy":"p","result":"fail"}]}`))}, Owners{}, ReportLimits())
		if spoil(&summary); WellFormed(&summary) {
			t.Errorf("%s passed", name)
		}
	}
}

func BenchmarkSum(b *testing.B) {
	const workloads, policies = 10000, 20
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	random, before, read := rand.New(rand.NewPCG(1, 0)), heap(), 0
	reports := make([]*Report, workloads)
	for i := range reports {
		body := workloadReport(random, i, policies, strings.Repeat("x", 200))
		reports[i], read = Parse(policyReport, body), read+len(body)
	}
	held := heap() - before
	for b.Loop() {
		Sum(reports, Owners{}, ReportLimits())
	}
	b.ReportMetric(held/workloads, "held-B/report")
	b.ReportMetric(float64(read)/workloads, "read-B/report")
}
