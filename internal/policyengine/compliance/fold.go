package compliance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
)

// workload is the findings of one outcome and rule that share a top owner.
type workload struct {
	outcome outcome
	top     subject
	rule    string
}

// fold gives each workload the findings of one of its objects: the top owner's own if it has any, since that is
// what a person edits. One object may have several, as for its containers. The first also counts all other objects'.
func fold(findings []finding, owners Owners) (violations []edictv1.Violation) {
	workloads := map[workload][]finding{}
	for _, f := range findings {
		w := workload{f.outcome, owners.top(f.subject.Value()), policyengine.BaseRule(f.reason.Value().rule)}
		workloads[w] = append(workloads[w], f)
	}
	results := [...]edictv1.CheckResult{failed: edictv1.ResultFail, warned: edictv1.ResultWarn, errored: edictv1.ResultError}
	for _, w := range slices.SortedFunc(maps.Keys(workloads), compareWorkloads) {
		all, first := workloads[w], len(violations)
		slices.SortFunc(all, compareFindings)
		shown := all[max(0, slices.IndexFunc(all, func(f finding) bool { return f.subject.Value() == w.top }))].subject.Value()
		for _, f := range all {
			if f.subject.Value() != shown {
				continue
			}
			why := f.reason.Value()
			v := edictv1.Violation{Result: results[w.outcome], Kind: w.top.Kind, Namespace: w.top.Namespace, Name: w.top.Name, Rule: why.rule, Message: why.message}
			if shown != w.top {
				v.Via = shown.Kind + "/" + shown.Name
			}
			violations = append(violations, v)
		}
		if others := len(all) - len(violations[first:]); others > 0 {
			violations[first].Count = int64(1 + others)
		}
	}
	return violations
}

func compareSubjects(a, b subject) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

func compareWorkloads(a, b workload) int {
	return cmp.Or(cmp.Compare(a.outcome, b.outcome), compareSubjects(a.top, b.top), cmp.Compare(a.rule, b.rule))
}

func compareFindings(a, b finding) int {
	p, q := a.reason.Value(), b.reason.Value()
	return cmp.Or(compareSubjects(a.subject.Value(), b.subject.Value()), cmp.Compare(p.rule, q.rule), cmp.Compare(p.message, q.message))
}

// Origin words which results a violation stands for, unless that is only one of its own.
func Origin(v edictv1.Violation) string {
	switch {
	case v.Via != "" && v.Count > 1:
		return fmt.Sprintf(" (%s and %d more)", v.Via, v.Count-1)
	case v.Via != "":
		return " (" + v.Via + ")"
	case v.Count > 1:
		return fmt.Sprintf(" (and %d that it owns)", v.Count-1)
	}
	return ""
}
