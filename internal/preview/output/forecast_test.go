package output

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/terminal"
)

func decode(t *testing.T, text string) (body map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

func TestFromAuditToEnforce(t *testing.T) {
	const kyverno, rules = "kyverno.io/v1, kind: ClusterPolicy", "rules: [{name: a, validate: {}}, {name: b, validate: {}}]"
	reports := []*compliance.Report{
		compliance.ParseObject(schema.GroupKind{Group: compliance.PolicyReportGroup}, decode(t, `results:
- {policy: p, rule: autogen-a, result: fail, resources: [{kind: Deployment, namespace: shop, name: web}]}
- {policy: p, rule: b, result: warn, resources: [{kind: Pod, namespace: team-1, name: job}]}
- {policy: p, rule: c, result: pass}
- {policy: p, rule: d, result: error}
- {policy: p, source: KyvernoImageValidatingPolicy, result: fail, resources: [{kind: Deployment, name: unsigned}]}
- {policy: other, result: fail, resources: [{kind: Pod, name: other}]}`)),
		compliance.ParseObject(schema.GroupKind{Group: policyengine.ConstraintGroup, Kind: "Owner"}, decode(t, "{metadata: {name: p}, status: {violations: [{name: shop}]}}")),
	}
	perRule := func(enforced string) string {
		return strings.Replace("rules: [{name: a, validate: {}}, {name: b, validate: {}}, {name: c, validate: {}}, {name: d, validate: {}}]",
			"name: "+enforced+", validate: {}", "name: "+enforced+", validate: {failureAction: Enforce}", 1)
	}
	for name, c := range map[string]struct{ kind, before, after, want string }{
		"a whole policy":       {kyverno, rules, "validationFailureAction: enforce, " + rules, "Violating web job"},
		"one rule":             {kyverno, perRule("-"), perRule("a"), "Violating web"},
		"a rule that passes":   {kyverno, perRule("-"), perRule("c"), "Compliant"},
		"a rule that errs":     {kyverno, perRule("-"), perRule("d"), "Incomplete"},
		"some namespaces":      {kyverno, rules, "validationFailureActionOverrides: [{action: Enforce, namespaces: [team-*]}], " + rules, "Violating job"},
		"back to Audit":        {kyverno, "validationFailureAction: Enforce, " + rules, rules, ""},
		"a rule keeps Audit":   {kyverno, "rules: [{name: a, validate: {failureAction: Audit}}]", "validationFailureAction: Enforce, rules: [{name: a, validate: {failureAction: Audit}}]", ""},
		"a CEL policy":         {"policies.kyverno.io/v1, kind: ValidatingPolicy", "validationActions: [Audit]", "validationActions: [Deny]", "Violating web job"},
		"a namesake":           {"policies.kyverno.io/v1, kind: ImageValidatingPolicy", "validationActions: [Audit]", "validationActions: [Deny]", "Violating web job unsigned"},
		"a binding, no report": {"admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding", "policyName: q, validationActions: [Warn]", "policyName: q, validationActions: [Deny]", "NoData"},
		"a constraint":         {"constraints.gatekeeper.sh/v1beta1, kind: Owner", "enforcementAction: dryrun", "", "Violating shop"},
		"no policy":            {"example.com/v1, kind: Thing", "validationActions: [Audit]", "validationActions: [Deny]", ""},
	} {
		policy := func(spec string) map[string]any {
			return decode(t, fmt.Sprintf("{apiVersion: %s, metadata: {name: p}, spec: {%s}}", c.kind, spec))
		}
		got := ""
		if tightening := policyengine.Tightens(policy(c.before), policy(c.after)); tightening != nil {
			e := Judge(tightening, "c", compliance.Sum(reports, compliance.Owners{}, compliance.Limits{}))
			got = string(e.State)
			for _, v := range e.Violations {
				got += " " + v.Name
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func change(action configv1.ReportAction, name, cluster, diff string) Change {
	return Change{Action: action, Profile: "ClusterProfile p", Name: Name{Kind: "ConfigMap", Name: name}, Clusters: []string{cluster}, Diff: diff}
}

func TestClustersAreGroupedAndDeletionsComeFirst(t *testing.T) {
	plan := Plan{Changes: []Change{
		change(configv1.ActionUpdate, "x", "b", "@@ -1 +1 @@\n-1\n+2\n"), change(configv1.ActionUpdate, "x", "c", "@@ -1 +1 @@\n-0\n+2\n"),
		change(configv1.ActionUpdate, "x", "a", "@@ -7 +7 @@\n-1\n+2\n"), change(configv1.ActionDelete, "y\x1b[2J", "c", ""),
	}}
	plan.Group()
	var text strings.Builder
	plan.Print(terminal.New(&text))
	const want = `Deletions
  In 1 cluster: c
    ClusterProfile p
      delete ConfigMap y[2J

Changes
  In 2 clusters: a, b
    ClusterProfile p
      update ConfigMap x
          -1
          +2
  In 1 cluster: c
    ClusterProfile p
      update ConfigMap x
          -0
          +2

1 to delete, 0 to create, 3 to change, in 3 clusters.
`
	if text.String() != want {
		t.Errorf("got:\n%s", &text)
	}
}

func TestMarkdownFitsACommentAndKeepsTextAsText(t *testing.T) {
	plan := Plan{Changes: []Change{change(configv1.ActionUpdate, "a`b\n# @all", "c", "+```\n+<img>\n")}}
	for _, part := range []string{"- **update** `` ConfigMap a`b # @all ``\n", "      ````diff\n      +```\n      +<img>\n      ````\n"} {
		if text := plan.Markdown(); !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	for _, count := range []int{100, 5000} {
		plan := Plan{}
		for i := range count {
			plan.Changes = append(plan.Changes, change(configv1.ActionUpdate, fmt.Sprint(i), "c", strings.Repeat("+line\n", 200)))
		}
		plan.Changes = append(plan.Changes, change(configv1.ActionDelete, "last", "c", ""))
		plan.Group()
		text := plan.Markdown()
		if len(text) > 65536 || !strings.Contains(text, "**delete** `ConfigMap last`") || !strings.HasSuffix(text, shortened) || strings.Count(text, "```")%2 != 0 {
			t.Errorf("%d changes gave %d bytes:\n%.500s", count, len(text), text)
		}
	}
}
