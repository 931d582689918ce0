// Package compliance reads what policy engines report, and sums it up. It does no I/O.
//
// List the objects of ReportKinds, PolicyKinds, NamespaceKind and every kind in policyengine.ConstraintGroup, and Parse
// each. Then Update the Owners, and Sum them.
package compliance

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// The API groups that hold results, beside that of constraints.
const (
	PolicyReportGroup = "wgpolicyk8s.io"
	OpenReportsGroup  = "openreports.io"
	// ConstraintVersion is served for every kind of constraint.
	ConstraintVersion = "v1beta1"
)

const (
	// refusalSource is Policy Reporter's for the requests that Kyverno has refused. Those objects do not exist.
	refusalSource = "Kyverno Event"
	// Unlisted stands for the policy of results that a report counts in its summary, and does not list.
	Unlisted = "(unlisted)"
	// Unreadable stands for the policy of an object that is not in its kind's format.
	Unreadable = "(unreadable)"

	maxNameBytes    = 320
	maxMessageBytes = 400
	// maxCount keeps the sums of absurd counts from overflowing.
	maxCount = 1 << 31
)

// ReportKinds gives the kinds of report, apart from constraints.
func ReportKinds() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{
		{Group: OpenReportsGroup, Version: "v1alpha1", Kind: "ClusterReport"},
		{Group: OpenReportsGroup, Version: "v1alpha1", Kind: "Report"},
		{Group: PolicyReportGroup, Version: "v1alpha2", Kind: "ClusterPolicyReport"},
		{Group: PolicyReportGroup, Version: "v1alpha2", Kind: "PolicyReport"},
	}
}

// NamespaceKind is read for its labels.
func NamespaceKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
}

// Report is what Sum needs of one object. Text that many reports repeat is held once.
type Report struct {
	group    string
	identity identity
	tallies  []tally
	findings []finding
	// definition is set for a policy or constraint, and namespace for a Namespace.
	definition *definition
	namespace  *edictv1.NamespaceLabels
}

type identity struct{ namespace, name string }

type policy struct{ source, name string }

// topic is a policy, and a kind that it has judged.
type topic struct {
	policy unique.Handle[policy]
	kind   string
}

// tally counts a topic's results of one outcome.
type tally struct {
	topic unique.Handle[topic]
	count uint32
	// oldest is in Unix seconds, or zero.
	oldest   uint32
	outcome  outcome
	severity uint8
	scan     scan
}

type outcome uint8

// The first three are listed, in this order.
const (
	failed outcome = iota
	warned
	errored
	passed
	skipped
	// audited and unaudited are for constraints, which count no passes.
	audited
	unaudited
	// unscanned counts the policies that judge only what is being admitted.
	unscanned
	outcomes
)

type finding struct {
	policy  unique.Handle[policy]
	subject unique.Handle[subject]
	reason  unique.Handle[reason]
	outcome outcome
}

type subject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type reason struct{ rule, message string }

// severities is in rising order.
func severities() []string { return []string{"", "info", "low", "medium", "high", "critical"} }

// Parse reads the JSON of a report, constraint, policy or Namespace. One that is malformed counts as
// an error of the policy Unreadable, so that it neither hides the others nor passes.
func Parse(kind schema.GroupKind, body []byte) *Report {
	r := &Report{group: kind.Group}
	var err error
	switch kind.Group {
	case policyengine.ConstraintGroup:
		err = r.readConstraint(kind.Kind, body)
	case policyengine.LegacyGroup, policyengine.CELGroup:
		err = r.readPolicy(kind, body)
	case NamespaceKind().Group:
		err = r.readNamespace(body)
	default:
		err = r.readResults(body)
	}
	if err != nil {
		unreadable := policyOf("", Unreadable)
		r.count(unreadable, "", 1, tally{outcome: errored})
		r.list(unreadable, errored, subject{kind.Kind, r.identity.namespace, r.identity.name}, reason{message: "it is not in the format of " + kind.String()})
	}
	r.tallies, r.findings = slices.Clone(r.tallies), slices.Clone(r.findings) // without spare capacity
	return r
}

// ParseObject is Parse for an object that has been decoded.
func ParseObject(kind schema.GroupKind, content map[string]any) *Report {
	body, _ := json.Marshal(content) // no body is unreadable
	return Parse(kind, body)
}

func (r *Report) readNamespace(body []byte) error {
	var namespace struct {
		Metadata edictv1.NamespaceLabels `json:"metadata"`
	}
	err := json.Unmarshal(body, &namespace)
	r.namespace = new(namespace.Metadata)
	return err
}

func (r *Report) readResults(body []byte) error {
	var report struct {
		Metadata subject              `json:"metadata"`
		Source   string               `json:"source"`
		Scope    subject              `json:"scope"`
		Summary  edictv1.ResultCounts `json:"summary"`
		Results  []struct {
			Source    string    `json:"source"`
			Policy    string    `json:"policy"`
			Rule      string    `json:"rule"`
			Result    string    `json:"result"`
			Severity  string    `json:"severity"`
			Message   string    `json:"message"`
			Resources []subject `json:"resources"`
			Selector  *struct{} `json:"resourceSelector"`
			Timestamp struct {
				Seconds int64 `json:"seconds"`
			} `json:"timestamp"`
			Properties struct {
				Process string `json:"process"`
			} `json:"properties"`
		} `json:"results"`
	}
	err := json.Unmarshal(body, &report)
	if r.identity = (identity{report.Metadata.Namespace, report.Metadata.Name}); err != nil {
		return err
	}
	unlisted := [...]int64{
		failed: report.Summary.Fail, warned: report.Summary.Warn, errored: report.Summary.Error, passed: report.Summary.Pass, skipped: report.Summary.Skip,
	}
	for _, result := range report.Results {
		of, ended, subjects := policyOf(cmp.Or(result.Source, report.Source), result.Policy), outcomeOf(result.Result), result.Resources
		if len(subjects) == 0 && result.Selector == nil && report.Scope != (subject{}) {
			subjects = []subject{report.Scope}
		} else if len(subjects) == 0 {
			subjects = []subject{{Namespace: report.Metadata.Namespace}}
		}
		if unlisted[ended] = max(unlisted[ended], 0) - int64(len(subjects)); of.Value().source == refusalSource {
			continue
		}
		each := tally{
			outcome: ended, severity: uint8(max(slices.Index(severities(), result.Severity), 0)),
			oldest: seconds(result.Timestamp.Seconds), scan: scanOf(of.Value().source, result.Properties.Process),
		}
		for _, about := range subjects {
			if r.count(of, about.Kind, 1, each); ended <= errored {
				r.list(of, ended, about, reason{result.Rule, result.Message})
			}
		}
	}
	for ended, count := range unlisted {
		if count > 0 {
			r.count(policyOf(report.Source, Unlisted), "", count, tally{outcome: outcome(ended)})
		}
	}
	return nil
}

// outcomeOf takes a result that it does not know, or none, for an error and not for a pass.
func outcomeOf(result string) outcome {
	switch strings.ToLower(result) {
	case "pass":
		return passed
	case "fail":
		return failed
	case "warn":
		return warned
	case "skip":
		return skipped
	}
	return errored
}

func policyOf(source, name string) unique.Handle[policy] {
	return unique.Make(policy{nameOf(source), cmp.Or(nameOf(name), Unlisted)})
}

func nameOf(text string) string { return problem.Line(text, maxNameBytes) }

// seconds takes a time that no engine can have meant for none.
func seconds(unix int64) uint32 {
	if unix < 0 || unix > math.MaxUint32 {
		return 0
	}
	return uint32(unix)
}

// older passes over a time that is not known.
func older(a, b uint32) uint32 { return cmp.Or(min(a, b), max(a, b)) }

// count adds results that are all like next.
func (r *Report) count(of unique.Handle[policy], kind string, count int64, next tally) {
	next.topic, next.count = unique.Make(topic{of, nameOf(kind)}), uint32(min(count, maxCount))
	// Engines list a policy's results together.
	if len(r.tallies) > 0 {
		if last := &r.tallies[len(r.tallies)-1]; last.topic == next.topic && last.outcome == next.outcome && int64(last.count)+count <= maxCount {
			last.count += next.count
			last.severity, last.oldest, last.scan = max(last.severity, next.severity), older(last.oldest, next.oldest), max(last.scan, next.scan)
			return
		}
	}
	r.tallies = append(r.tallies, next)
}

func (r *Report) list(of unique.Handle[policy], ended outcome, about subject, why reason) {
	if about.Kind == "Secret" && why.message != "" {
		why.message = "(withheld, as it may quote the Secret)"
	}
	r.findings = append(r.findings, finding{
		policy: of, outcome: ended,
		subject: unique.Make(subject{nameOf(about.Kind), nameOf(about.Namespace), nameOf(about.Name)}),
		reason:  unique.Make(reason{nameOf(why.rule), problem.Line(why.message, maxMessageBytes)}),
	})
}
