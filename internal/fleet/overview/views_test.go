package overview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/denials"
)

// snapshotOf reads documents that each begin with their kind and a space.
func snapshotOf(t *testing.T, documents ...string) (s Snapshot) {
	for _, document := range documents {
		kind, text, _ := strings.Cut(document, " ")
		o := map[string]client.Object{
			"cluster": &libv1.SveltosCluster{}, "profile": &configv1.ClusterProfile{}, "summary": &configv1.ClusterSummary{}, "drift": &edictv1.DriftRecord{},
			"promotion": &configv1.ClusterPromotion{}, "denials": &edictv1.DenialReport{}, "compliance": &edictv1.ComplianceReport{},
		}[kind]
		if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "$NOW", metav1.NowMicro().UTC().Format(metav1.RFC3339Micro))), o); err != nil {
			t.Fatal(document, err)
		}
		s.Objects = append(s.Objects, o)
	}
	return s
}

func readyAs(reason string) string {
	return fmt.Sprintf(`conditions: [{type: Ready, status: "%s", reason: %s, message: said}]`, map[bool]string{true: "True", false: "False"}[reason == "Provisioned"], reason)
}

func clusterNamed(name, set string) string {
	return fmt.Sprintf(`cluster {metadata: {namespace: f, name: %s, labels: {%s}}, status: {%s}}`, name, set, readyAs("Provisioned"))
}

func summaryOn(cluster, reason, more string) string {
	return fmt.Sprintf(`summary {metadata: {namespace: f, labels: {projectsveltos.io/cluster-profile-name: p}}, spec: {clusterNamespace: f, clusterName: %s, clusterType: Sveltos}, status: {%s, %s}}`, cluster, readyAs(reason), more)
}

func expect[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func TestAFilterMeansWhatAPersonMeant(t *testing.T) {
	s := snapshotOf(t, clusterNamed("prod-1", "env: prod"), clusterNamed("prod-2", "env: prod"), clusterNamed("prod-10", ""), clusterNamed("denver", ""))
	for text, want := range map[string]string{
		"prod-1, prod-2": "[f/prod-1 f/prod-2]", "PROD-1": "[f/prod-1]", "f/prod-1": "[f/prod-1]", "prod": "[f/prod-1 f/prod-2 f/prod-10]", "env": "[f/prod-1 f/prod-2]",
		"den": "[f/denver]", "!env": "[f/denver f/prod-10]", "policies": "[]", "f/": "[f/denver f/prod-1 f/prod-2 f/prod-10]",
	} {
		scope, _ := Filter(s, text)
		expect(t, text, Build(s, scope).Clusters, want)
	}
	scope, _ := Filter(s, "policies")
	expect(t, "the headline", Build(s, scope).Headline().Message, "No cluster is in view")
}

func TestAStoppedRolloutSaysSoThroughAFilter(t *testing.T) {
	s := snapshotOf(t, clusterNamed("a", ""), clusterNamed("b", ""), summaryOn("a", "Failed", ""), summaryOn("b", "Queued", ""), "profile {metadata: {name: p}, spec: {maxUpdate: 1}, status: {"+readyAs("Failed")+"}}")
	scope, _ := Filter(s, "b")
	f := Build(s, scope)
	expect(t, "the headline", f.Headline().Message, "A rollout has stopped, on a cluster that is out of view")
	expect(t, "the reason", f.Rollouts()[0].Elsewhere.Message, "said")
}

func TestAFaultOfTheProfileIsNamed(t *testing.T) {
	f := Build(snapshotOf(t, clusterNamed("a", ""), summaryOn("a", "Provisioning", "dependencies: waiting"), "profile {metadata: {name: p}, spec: {dependsOn: [kyvrno]}, status: {"+readyAs("Provisioning")+"}}",
		"profile {metadata: {name: broken}, status: {"+readyAs("InvalidInput")+"}}"), Scope{})
	expect(t, "a mistyped dependsOn", f.Placements()[0].Message, "dependsOn names ClusterProfile kyvrno, which does not exist; correct the name, or create that profile")
	expect(t, "the first rollout, which has no cluster", f.Rollouts()[0].ID, "broken")
}

func TestAReleaseIsGreenOnlyAtItsWantedVersion(t *testing.T) {
	for _, test := range [][4]string{
		{"Provisioned", "Provisioned", "1.x", "Ready 1.0.0"}, {"Failed", "Failed", "2.0.0", "Failed 1.0.0"}, {"Failed", "Failed", "v1.0.0", "Ready 1.0.0"},
		{"Provisioning", "Provisioning", "2.0.0", "Progressing 1.0.0"}, {"Queued", "Provisioning", "2.0.0", "Queued 1.0.0"},
	} {
		r := Build(snapshotOf(t, clusterNamed("a", ""), summaryOn("a", test[0], `featureSummaries: [{featureID: Helm, status: `+test[1]+`}], helmReleaseSummaries: [{releaseName: r, chartVersion: `+test[2]+`}],
  inventory: {releases: [{name: r, revision: 1, chartVersion: 1.0.0}]}`)), Scope{}).Clusters[0].Releases()[0]
		expect(t, fmt.Sprint(test), string(r.State)+" "+r.Running, test[3])
	}
}

func TestALateRepairIsOneDrift(t *testing.T) {
	const spec = `metadata: {namespace: f}, spec: {cluster: a, profile: p, detectedAt: "$NOW", object: {kind: Role, name: reader}, action: `
	f := Build(snapshotOf(t, clusterNamed("a", ""), "drift {"+spec+"Failed}, status: {outcome: Repaired}}", "drift {"+spec+"Repaired}}"), Scope{})
	expect(t, "drifts, those that stand, events and the chart", []int{f.Figures().Drifts, f.Figures().Drifted, len(f.Events()), int(f.DriftSeries().Points[23].Count + f.DriftSeries().Points[22].Count)}, "[1 0 1 1]")
	expect(t, "a search", *f.Search("role READ").Objects[0], "{Role reader p [f/a] 1 0}")
}

func TestALabelIsCreditedToWhoeverWroteItLast(t *testing.T) {
	for manager, want := range map[string]string{edictv1.FieldManager: "Classifier/c", "kubectl-label": "kubectl-label"} {
		f := Build(snapshotOf(t, `cluster {metadata: {name: a, labels: {k: v}, annotations: {`+libv1.LabelOwnersAnnotation+`: '{"k": "Classifier/c"}'},
  managedFields: [{manager: `+manager+`, fieldsV1: {"f:metadata": {"f:labels": {"f:k": {}}}}}]}}`), Scope{})
		expect(t, manager, f.Clusters[0].LabelOrigins()[0].SetBy, want)
	}
}

func TestAPolicyIsGreenOnlyWhereItEnforces(t *testing.T) {
	const native = "admissionregistration.k8s.io"
	deployed := func(action string) string {
		return `inventory: {objects: "kyverno.io v1 ClusterPolicy - tag - - -\nkyverno.io v2 PolicyException n e - - -\nkyverno.io v2 PolicyException n unrelated - - -\n` +
			native + ` v1 ValidatingAdmissionPolicyBinding - b - - -\n` + native + ` v1 ValidatingAdmissionPolicy - v - - -"},
  policyLinks: [{object: PolicyException.kyverno.io n/e, policies: [{source: kyverno, name: tag}]}, {object: PolicyException.kyverno.io n/unrelated},
    {object: ValidatingAdmissionPolicyBinding.` + native + ` b, policies: [{source: ValidatingAdmissionPolicy, name: v}]}],
  journal: {entries: '{"time": "$NOW", "event": "Deploy", "change": "r"}

    {"time": "$NOW", "event": "Policies", "whole": true, "policies": {"ClusterPolicy.kyverno.io tag": "` + action + `",
    "ValidatingAdmissionPolicyBinding.` + native + ` b": "Enforce", "ValidatingAdmissionPolicy.` + native + ` v": "Define"}}'}`
	}
	f := Build(snapshotOf(t, clusterNamed("a", ""), clusterNamed("b", ""), clusterNamed("c", ""), clusterNamed("d", ""),
		summaryOn("a", "Provisioned", deployed("Enforce")), summaryOn("b", "Provisioned", deployed("Audit")), summaryOn("c", "NotEnforced", deployed("Enforce")), summaryOn("d", "Provisioned", deployed("")),
		`denials {metadata: {namespace: f, name: a}, status: {hours: [{start: "$NOW", policy: {kind: ClusterPolicy, name: tag}, count: 3}, {start: "$NOW", policy: {kind: ValidatingPolicy, name: tag}, count: 4}]}}`), Scope{})
	var got []string
	policies := f.AllPolicies()
	for _, policy := range policies {
		for _, count := range policy.Actions(f.Clusters) {
			got = append(got, fmt.Sprint(policy.Name, " ", count.Reason, " ", count.State, " ", count.N))
		}
	}
	expect(t, "actions", strings.Join(got, ", "), "tag Enforce Failed 1, tag Unknown Stale 1, tag Audit Idle 1, tag Enforce Ready 1, v Enforce Failed 1, v Enforce Ready 3")
	expect(t, "exceptions", []int{len(f.Exceptions(policies[0])), len(f.Exceptions(policies[1]))}, "[4 0]")
	points := f.DenialSeries(policies[0], f.Denials(policies[0])).Points
	expect(t, "denials", points[46].Count+points[47].Count, "3")
	expect(t, "one deploy on all clusters", f.Events()[0].Clusters, "[f/a f/b f/c f/d]")
}

func TestStepsAreSafeToPaste(t *testing.T) {
	const stage = "profile {metadata: {name: p, labels: {" + configv1.PromotionLabel + ": p}, annotations: {" + configv1.StageAnnotation + ": dev}}}"
	for _, test := range [][3]string{
		{"WithdrawalHeld", "approval: 3f9c0a71be", `edict approve p 3f9c0a71be --reason ""`}, {"WithdrawalHeld", `approval: "x; rm -rf ~"`, ""}, {"Provisioned", "approval: 3f9c0a71be", ""},
		{"RolledBack", "", "edict resume p"}, {"Failed", "journal: {good: {revision: a}, deployed: {revision: b}}", `edict rollback p --reason ""`},
		{"Failed", "journal: {good: {revision: a}, deployed: {revision: a}}", ""},
	} {
		steps := Build(snapshotOf(t, clusterNamed("a", ""), summaryOn("a", test[0], test[1])), Scope{}).Steps()
		expect(t, test[0]+" "+test[1], append(steps, Step{})[0].Command, test[2])
	}
	f := Build(snapshotOf(t, stage, "promotion {metadata: {name: p}, spec: {stages: [{name: test}, {name: dev}, {name: prod}]}, status: {content: abc, currentStageName: dev, "+readyAs("AwaitingApproval")+"}}"), Scope{})
	expect(t, "a promotion", f.Steps()[0].Command, `edict approve p abc --reason ""`)
	stages := f.Promotions("p")[0].Stages
	expect(t, "its stages", []string{stages[0].Reason, stages[1].Reason, stages[2].Reason}, "[Passed earlier AwaitingApproval Not entered]")
}

func TestNothingIsGreenOrZeroWithoutEvidence(t *testing.T) {
	f := Build(snapshotOf(t, "cluster {metadata: {namespace: f, name: a}, status: {"+readyAs("InvalidInput")+"}}",
		summaryOn("a", "Provisioned", `probes: [{passed: true}], helmReleaseSummaries: [{releaseName: r}], inventory: {releases: [{name: r, revision: 1}]}`)), Scope{})
	expect(t, "a release and a probe without a connection", []any{f.Clusters[0].Releases()[0].State, f.Figures().Passed}, "[Stale 0]")
	expect(t, "clusters whose denials are not counted", f.DenialSeries(nil, f.Denials(nil)).Points[47].Missing, "1")
	f.Clusters[0].Compliance.Policies = []edictv1.PolicyCompliance{{Name: "unscanned", State: edictv1.ComplianceIncomplete}}
	expect(t, "a policy that has judged nothing", f.Policies()[0].Reported(), "false")
}

func TestHoursBeforeAWatchAreNotZero(t *testing.T) {
	report := func(cluster string, ago time.Duration) string {
		return fmt.Sprintf(`denials {metadata: {namespace: f, name: %s}, status: {engines: [{name: Kyverno, listedAt: "%s"}]}}`, cluster, time.Now().Add(-ago).UTC().Format(time.RFC3339))
	}
	f := Build(snapshotOf(t, clusterNamed("a", ""), clusterNamed("b", ""), report("a", 20*time.Hour), report("b", 5*time.Hour)), Scope{})
	points := f.DenialSeries(nil, &denials.View{}).Points
	for ago, want := range map[int]string{30: "[true 2]", 10: "[false 1]", 2: "[false 0]"} {
		expect(t, fmt.Sprint(ago, " hours ago"), []any{points[47-ago].Unknown, points[47-ago].Missing}, want)
	}
}
