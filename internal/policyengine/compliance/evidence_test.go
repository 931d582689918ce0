package compliance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
)

var (
	clusterPolicy    = schema.GroupKind{Group: policyengine.LegacyGroup, Kind: "ClusterPolicy"}
	validatingPolicy = schema.GroupKind{Group: policyengine.CELGroup, Kind: "ValidatingPolicy"}
)

// evidenceOf words the cluster's state, and that of each policy with what it rests on.
func evidenceOf(summary edictv1.ComplianceSummary) string {
	text := string(summary.State)
	for _, p := range summary.Policies {
		var e Evidence
		e.Add(&p)
		text += fmt.Sprintf("; %s %s %v %s", p.Name, p.State, p.Kinds, strings.TrimSpace(e.Scan()+" "+p.ScanMessage))
		if p.UnjudgedTemplates != nil {
			text += fmt.Sprint(" without ", p.UnjudgedTemplates)
		}
	}
	return text
}

func TestWhatKyvernoHasLookedAt(t *testing.T) {
	const (
		allTemplates = " without [CronJob DaemonSet Deployment Job StatefulSet]"
		derived      = `, status: {autogen: {rules: [{validate: {deny: {}}, match: {resources: {kinds: [DaemonSet, Deployment, Job, StatefulSet, CronJob]}}}]}}`
		onPods       = "matchConstraints: {resourceRules: [{resources: [pods], operations: [CREATE]}]}"
	)
	legacy := func(spec, resources, rest string) *Report {
		return parse(clusterPolicy, fmt.Sprintf(`{metadata: {name: p}, spec: {%s rules: [{validate: {deny: {}}, match: {any: [{resources: {%s}}]}}]}%s}`, spec, resources, rest))
	}
	pass := func(source, policy, kind, more string) *Report {
		return parse(policyReport, fmt.Sprintf(`{scope: {kind: %s, name: a}, results: [{source: %s, policy: %s, result: pass, %s}]}`, kind, source, policy, more))
	}
	pod, cel := pass("kyverno", "p", "Pod", ""), pass("KyvernoValidatingPolicy", "p", "Pod", "")
	generated := legacy("", "kinds: [Service]", ", status: {validatingadmissionpolicy: {generated: true}}")
	for name, test := range map[string]struct {
		reports []*Report
		want    string
	}{
		"scanned":            {[]*Report{pod, legacy("", "kinds: [Pod]", derived)}, "Compliant; p Compliant [Pod] scanned"},
		"scanned, no object": {[]*Report{legacy("", "kinds: [Pod]", derived)}, "NoData"},
		"admission alone":    {[]*Report{pod, legacy("background: false,", "kinds: [Pod]", derived)}, "Incomplete; p Incomplete [Pod] not scanned spec.background is false"},
		"admission alone, and nothing admitted": {[]*Report{pass("kyverno", "q", "Service", ""), legacy("background: false,", "kinds: [Service]", "")},
			"Incomplete; p Incomplete [] not scanned spec.background is false; q Compliant [Service] not known"},
		"a namespaced policy": {[]*Report{pass("kyverno", "shop/p", "Service", ""), parse(schema.GroupKind{Group: policyengine.LegacyGroup, Kind: "Policy"},
			`{metadata: {namespace: shop, name: p}, spec: {background: false, rules: [{verifyImages: [{}], match: {resources: {kinds: [v1/Service]}}}]}}`)},
			"Incomplete; shop/p Incomplete [Service] not scanned spec.background is false"},
		"nothing to scan for an exec":    {[]*Report{legacy("background: false,", "kinds: [Pod/exec, v1/Pod.attach]", "")}, "NoData"},
		"nothing to scan for a deletion": {[]*Report{legacy("background: false,", "kinds: [Pod], operations: [DELETE]", "")}, "NoData"},
		"nothing to scan for a mutation": {[]*Report{parse(clusterPolicy, `{metadata: {name: p}, spec: {background: false, rules: [{validate: {}, match: {resources: {kinds: [Pod]}}}]}}`)}, "NoData"},
		"by the results alone": {[]*Report{pass("kyverno", "p", "Service", "properties: {process: admission review}")},
			"Incomplete; p Incomplete [Service] not scanned its results come from admission alone"},
		"results from before a scan was turned on": {[]*Report{pass("kyverno", "p", "Service", "properties: {process: admission review}"), legacy("", "kinds: [Service]", "")},
			"Compliant; p Compliant [Service] scanned"},
		"left to a native policy": {[]*Report{generated},
			"Incomplete; p Incomplete [] not scanned Kyverno leaves it to the ValidatingAdmissionPolicy cpol-p, which has no results"},
		"which has results": {[]*Report{generated, pass(policyengine.NativeSource, "cpol-p", "Service", "properties: {process: background scan}")}, "Compliant; cpol-p Compliant [Service] scanned"},
		"Pods alone":        {[]*Report{pod, legacy("", "kinds: [Pod]", "")}, "Compliant; p Compliant [Pod] scanned" + allTemplates},
		"Pods and Deployments": {[]*Report{pod, legacy("", "kinds: [Pod, apps/v1/Deployment]", "")},
			"Compliant; p Compliant [Pod] scanned without [CronJob DaemonSet Job StatefulSet]"},
		"every kind":                       {[]*Report{pod, legacy("", "kinds: ['*']", "")}, "Compliant; p Compliant [Pod] scanned"},
		"Pods alone, by the results alone": {[]*Report{pod}, "Compliant; p Compliant [Pod] not known" + allTemplates},
		"a CEL policy for some controllers": {[]*Report{cel, parse(validatingPolicy, `{metadata: {name: p}, spec: {`+onPods+`},
  status: {autogen: {configs: {defaults: {targets: [{kind: Deployment}, {kind: Job}]}, cronjobs: {targets: [{kind: CronJob}]}}}}}`)},
			"Compliant; p Compliant [Pod] scanned without [DaemonSet StatefulSet]"},
		"two policies of one name": {[]*Report{pod, cel, legacy("", "kinds: [Pod]", derived),
			parse(validatingPolicy, `{metadata: {name: p}, spec: {evaluation: {background: {enabled: false}}, `+onPods+`}}`)},
			"Incomplete; p Incomplete [Pod] not scanned spec.evaluation.background.enabled is false" + allTemplates + "; p Compliant [Pod] scanned"},
	} {
		summary := Sum(test.reports, Owners{}, ReportLimits())
		if got := evidenceOf(summary); got != test.want || !WellFormed(&summary) {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, test.want)
		}
	}
}

func TestWhatGatekeeperHasAudited(t *testing.T) {
	const (
		before, during = `creationTimestamp: "2030-01-01T11:59:00Z"`, `"2030-01-01T12:00:05Z"`
		clean, early   = "Compliant; Labels/c Compliant [*] scanned", "NoData; Labels/c NoData [] not scanned it has not been audited since it was last written"
	)
	scoped := func(point string) string {
		return "enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: '" + point + "'}]}]"
	}
	for name, test := range map[string]struct{ metadata, spec, status, want string }{
		"audited":                 {metadata: before, want: clean},
		"made during the audit":   {metadata: "creationTimestamp: " + during, want: early},
		"made in the same second": {metadata: `creationTimestamp: "2030-01-01T12:00:00Z"`, want: early},
		"edited during the audit": {metadata: before + ", managedFields: [{time: " + during + ", fieldsV1: {'f:spec': {}}}]", want: early},
		"only stamped since":      {metadata: before + ", managedFields: [{time: " + during + ", fieldsV1: {'f:status': {}}}]", want: clean},
		"scoped to the audit":     {spec: scoped(policyengine.AuditPoint), want: clean},
		"scoped to all":           {spec: scoped("*"), want: clean},
		"scoped to admission": {spec: scoped("validation.gatekeeper.sh"),
			want: "NoData; Labels/c NoData [] not scanned it is not audited, as its scopedEnforcementActions lack audit.gatekeeper.sh"},
		"loaded": {status: "byPod: [{operations: [audit, status], observedGeneration: 2, enforced: true}, {operations: [webhook]}]", want: clean},
		"not loaded": {status: "byPod: [{operations: [audit], observedGeneration: 1, enforced: true}]",
			want: "NoData; Labels/c NoData [] not scanned it is not audited, as Gatekeeper's audit has not loaded it"},
		"on Pods": {spec: "match: {kinds: [{kinds: [Pod]}, {kinds: [Job]}]}", want: "Compliant; Labels/c Compliant [Job Pod] scanned without [CronJob DaemonSet Deployment StatefulSet]"},
	} {
		report := parse(labelsKind, fmt.Sprintf(`{metadata: {name: c, generation: 2, %s}, spec: {%s}, status: {auditTimestamp: "2030-01-01T12:00:00Z", %s}}`,
			test.metadata, test.spec, test.status))
		if got := evidenceOf(Sum([]*Report{report}, Owners{}, ReportLimits())); got != test.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, test.want)
		}
	}
}

func TestTheOldestResultDatesAPolicy(t *testing.T) {
	oldest := time.Date(2030, 1, 1, 12, 19, 30, 0, time.UTC)
	var reports []*Report
	for _, seconds := range []int64{oldest.Unix() + 3600, 0, oldest.Unix(), -1} {
		reports = append(reports, Parse(policyReport, fmt.Appendf(nil, `{"results": [{"policy": "p", "result": "pass", "timestamp": {"seconds": %d}}]}`, seconds)))
	}
	for limits, want := range map[Limits]string{{}: "12:19:30", ReportLimits(): "12:10:00"} {
		if got := Sum(reports, Owners{}, limits).Policies[0].OldestResultAt.Format(time.TimeOnly); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPolicyThatCannotBeReadIsNotGreen(t *testing.T) {
	whole := Sum([]*Report{parse(policyReport, `results: [{source: kyverno, policy: p, result: pass}, {source: scanner, policy: q, result: pass}]`)}, Owners{}, Limits{})
	if got := evidenceOf(Lacking(whole, []string{"ClusterPolicy"})); got != "Incomplete; p Incomplete [] not known; q Compliant [] not known" {
		t.Error(got)
	}
	if whole.Policies[0].State != edictv1.Compliant {
		t.Error("the shared summary was changed")
	}
}
