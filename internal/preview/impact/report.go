package impact

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
)

// report gathers one cluster's result.
type report struct {
	output.Impact
	cluster, label string
	// missing is the error of a command that was needed.
	missing error
	judged  map[output.Name]bool
}

func (r *report) unjudged(u *unit, reason string, workloads []output.Name) {
	slices.SortFunc(workloads, func(a, b output.Name) int { return cmp.Compare(a.String(), b.String()) })
	one := output.Unjudged{Policy: u.name.String(), Reason: reason, Enforces: u.enforces && !u.present}
	for _, workload := range slices.Compact(workloads) {
		one.Workloads = append(one.Workloads, output.Placed{Cluster: r.cluster, Name: workload})
	}
	if workloads != nil {
		r.missing = cmp.Or(r.missing, u.missing)
	}
	r.add(one)
}

func (r *report) add(one output.Unjudged) {
	one.Clusters = []string{r.cluster}
	r.Add(output.Impact{Unjudged: []output.Unjudged{one}})
}

// noteGaps lists the parts of a policy that no command could judge.
func (r *report) noteGaps(u *unit) {
	for _, gap := range u.Gaps {
		r.unjudged(u, gap, nil)
	}
}

// noteDoubts lists what a policy's verdicts do not cover, or may have wrong.
func (r *report) noteDoubts(u *unit, unread map[kube.Resource]string, unserved []string) {
	if r.noteGaps(u); u.Body == nil {
		return
	}
	for resource, why := range unread {
		if u.concerns(resource) || isWorkload(installed.KindOf(resource)) {
			r.unjudged(u, why, nil)
		}
	}
	for _, t := range u.Targets {
		if t.Everything() {
			r.unjudged(u, "it matches every kind, and only Pods and their controllers were judged", nil)
		} else if slices.Contains(unserved, t.Group) {
			r.unjudged(u, "the cluster's API for "+t.Group+" does not answer", nil)
		}
	}
	// These are said once for all of an engine's policies.
	ofEngine := func(format string, args ...any) {
		r.add(output.Unjudged{Policy: u.engine.String() + "'s policies", Reason: fmt.Sprintf(format, args...), Enforces: u.enforces && !u.present})
	}
	switch in := u.installation; {
	case u.engine.Webhook() == nil, u.missing != nil:
	case in == nil:
		ofEngine("no Deployment of %s was found, so its version, and what it spares, are unknown", u.engine)
	case !u.program.fits(in):
		name := filepath.Base(u.program.path)
		ofEngine("they were judged by %s %s, and the cluster runs %s %s, whose verdicts may differ; use a command of that version",
			name, cmp.Or(u.program.version, "of an unknown version"), u.engine, cmp.Or(in.Version, "of an unknown version"))
	}
}

// verdict is what admission would do with one request.
type verdict struct {
	output.Outcome
	by *question
	violation
}

func rank(o output.Outcome) int {
	return slices.Index([]output.Outcome{output.Allowed, output.Reported, output.Unknown, output.Refused}, cmp.Or(o, output.Allowed))
}

// worsen takes in what one policy says.
func (v *verdict) worsen(q *question) {
	take := func(outcome output.Outcome, found violation) {
		if rank(outcome) > rank(v.Outcome) {
			*v = verdict{outcome, q, found}
		}
	}
	for _, found := range q.violated {
		if q.refuses(found.rule, cmp.Or(q.namespace, &corev1.Namespace{})) {
			take(output.Refused, found)
		}
		take(output.Reported, found)
	}
	if q.unknown != "" {
		take(output.Unknown, violation{})
	}
}

// compare folds a family's outcomes by workload, and lists those that change.
func (r *report) compare(f family, subjects []*subject, namespaces map[string]*corev1.Namespace) {
	verdicts, unknown, reasons := map[output.Name]*[2]verdict{}, map[*unit][]output.Name{}, map[*unit]string{}
	for _, i := range slices.Sorted(maps.Keys(f.asked)) {
		workload := subjects[i].workload
		verdicts[workload] = cmp.Or(verdicts[workload], &[2]verdict{{Outcome: output.Allowed}, {Outcome: output.Allowed}})
		for n, questions := range f.asked[i] {
			for _, q := range questions {
				// What the old policy leaves unknown shows in the verdict, where it matters.
				if verdicts[workload][n].worsen(q); q.unknown == "" {
					r.judged[workload] = true
				} else if n == 1 || f.after == nil {
					unknown[q.unit], reasons[q.unit] = append(unknown[q.unit], workload), cmp.Or(reasons[q.unit], q.unknown)
				}
			}
		}
	}
	for u, workloads := range unknown {
		r.unjudged(u, reasons[u], workloads)
	}
	for workload, both := range verdicts {
		before, after := both[0], both[1]
		if before.Outcome == after.Outcome || after.Outcome == output.Unknown || before.Outcome == output.Unknown && after.Outcome == output.Allowed {
			continue
		}
		v := output.Verdict{Cluster: r.cluster, Workload: workload, Policy: titleOf(f.decisive()), Before: before.Outcome, After: after.Outcome, Rule: after.rule, Message: problem.Line(after.message, 500)}
		decisive := cmp.Or(after.by, before.by)
		if after.by != nil {
			v.Policy, v.Via = after.by.name.String(), after.by.via
		}
		if n := namespaces[decisive.namespaceName()]; n != nil && r.label != "" {
			v.Label = n.Labels[r.label]
		}
		r.Verdicts = append(r.Verdicts, v)
	}
	r.agree(f, subjects)
}

// agree compares a legacy policy with the CEL one that is to replace it. Only violations count, since the new one often begins in Audit.
func (r *report) agree(f family, subjects []*subject) {
	groups := [2]string{policyengine.LegacyGroup, policyengine.CELGroup}
	only := func(units []*unit, group string) []*unit {
		return slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.name.Group != group })
	}
	old, next := only(f.before, groups[0]), only(f.after, groups[1])
	if len(old) == 0 || len(next) == 0 || !f.changed() {
		return
	}
	a := output.Agreement{Cluster: r.cluster, Old: titleOf(old), New: titleOf(next)}
	for _, i := range slices.Sorted(maps.Keys(f.asked)) {
		var (
			violated           [2][]violation
			matched, isUnknown bool
		)
		for n, questions := range f.asked[i] {
			for _, q := range questions {
				if q.name.Group == groups[n] {
					violated[n], matched, isUnknown = append(violated[n], q.violated...), matched || q.matched, isUnknown || q.unknown != ""
				}
			}
		}
		switch s, all := subjects[i], slices.Concat(violated[0], violated[1]); {
		case isUnknown:
			a.Unknown++
		case !matched:
		case (violated[0] == nil) == (violated[1] == nil):
			a.Agree++
		default:
			a.Differ = append(a.Differ, output.Difference{Workload: s.workload, Via: s.via, ViolatesNew: violated[1] != nil, Message: problem.Line(all[0].message, 500)})
		}
	}
	r.Agreements = append(r.Agreements, a)
}
