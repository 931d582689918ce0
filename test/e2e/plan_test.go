package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/test/sandbox"
)

// planner runs `edict plan` for the test's clusters, through a proxy that sees what it asks of the management cluster.
type planner struct {
	w          *world
	proxy      *sandbox.Proxy
	kubeconfig string
}

func (w *world) planner() planner {
	proxy, kubeconfig := w.hubProxy()
	return planner{w, proxy, kubeconfig}
}

func (p planner) run(files string, code int, args ...string) string {
	p.w.Helper()
	pushOnly(p.w.T, "edict plan connects to each cluster")
	command := exec.CommandContext(p.w.Context(), suite.binary, append([]string{"plan", "--kubeconfig", p.kubeconfig, "-n", p.w.ns, "-f", "-"}, args...)...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(p.w.expand(files)), &stderr
	out, err := command.Output()
	if command.ProcessState.ExitCode() != code {
		p.w.Fatalf("edict plan: %v, want exit code %d:\n%s%s", err, code, out, &stderr)
	}
	if writes := p.proxy.Writes(); len(writes) > 0 {
		p.w.Fatalf("the plan wrote to the management cluster: %v", writes)
	}
	return string(out)
}

func (p planner) plan(files string, code int, args ...string) (plan output.Plan) {
	p.w.Helper()
	p.w.must(json.Unmarshal([]byte(p.run(files, code, append(args, "-o", "json")...)), &plan))
	return plan
}

func (p planner) expectChanges(plan output.Plan, want ...string) {
	p.w.Helper()
	var got []string
	for _, c := range plan.Changes {
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%s %s in %s", c.Action, c.Name, strings.Join(c.Clusters, " ")), p.w.ns+"/", ""))
	}
	for i := range want {
		want[i] = p.w.expand(want[i])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.w.Fatalf("the plan's changes (-want +got):\n%s", diff)
	}
}

func profileFile(name, selector, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: ClusterProfile\nmetadata: {name: $NS-%s, labels: {test: $NS}}\nspec:\n%s",
		configAPI, name, indent("clusterSelector: {matchLabels: {test: $NS, "+selector+"}}\n"+spec))
}

func sourceFile(name, annotations string, manifests ...string) string {
	return "---\n" + sourceManifest(name, annotations, "a", strings.Join(manifests, "")) + "\n"
}

// contentsByName gives the UID and data of each of the objects that exists.
func contentsByName(fleet []*managed, refs []ref) map[string]string {
	contents := map[string]string{}
	for _, m := range fleet {
		for _, r := range refs {
			if u, err := m.read(r); err == nil && u.GetDeletionTimestamp() == nil {
				contents[fmt.Sprint(m.w.ns, "/", m.name, " ", r.kind, " ", u.GetName())] = fmt.Sprint(u.GetUID(), u.Object["data"])
			}
		}
	}
	return contents
}

func TestAPlanEqualsWhatTheHubThenDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one, two := w.register("one", 0, "env=dev"), w.register("two", 1, "env=prod")
	fleet, cli, repository := []*managed{one, two}, w.planner(), w.charts()
	w.must(repository.PublishFiles("web", "1.0.0", w.templates(cm("web", "{{ .Values.v }}"), cm("web-old", "1"))))
	w.must(repository.PublishFiles("web", "2.0.0", w.templates(cm("web", "{{ .Values.v }}"), cm("web-new", "1"))))
	w.must(repository.PublishFiles("extra", "1.0.0", w.templates(cm("extra", "1"))))
	kept := strings.Replace(cm("kept", "1"), "namespace: $NS", "namespace: $NS-kept, annotations: {helm.sh/resource-policy: keep}", 1)
	tenant := fmt.Sprintf("---\n{apiVersion: %s, kind: Profile, metadata: {name: own, namespace: $NS}, spec: {clusterSelector: {matchLabels: {env: prod}}, policyRefs: [{kind: ConfigMap, name: own}]}}\n", configAPI)
	w.hub.apply(
		sourceFile("s", templated, cm("same", "1"), cm("edited", "1"), cm("each", "old"), cm("dropped", "1"), cm("moved", "1"),
			namespace("$NS-gone"), crd(policyGroup, "Rule"), namespace("$NS-kept"), kept) +
			sourceFile("t", "", cm("roaming", "1")) + sourceFile("u", "", cm("untouched", "1")) + sourceFile("own", "", cm("own", "1")) + tenant +
			profileFile("main", "", refs("s")+"helmCharts:\n"+chart(repository.URL, "web", "1.0.0", "values: 'v: a'")) +
			profileFile("roaming", "env: dev", refs("t")+"helmCharts:\n"+chart(repository.URL, "extra", "1.0.0", "")) +
			profileFile("heir", "", refs("u")))
	awaitAll := func() {
		for _, name := range []string{"main", "roaming", "heir"} {
			profile{w, w.ns + "-" + name}.ready()
		}
		w.hub.awaitCondition(ref{configAPI, "Profile", "$NS", "own"}, edictv1.ConditionReady, edictv1.ReasonProvisioned)
	}
	awaitAll()
	one.apply("{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: $NS-gone}}\n" + rule("theirs", "Audit"))
	two.apply("{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: $NS-gone, ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]}}")

	files := sourceFile("s", templated, cm("same", "1"), cm("edited", "2"), cm("each", "{{ .Cluster.metadata.name }}"), cm("added", "1")) +
		sourceFile("t", "", cm("roaming", "1")) + sourceFile("u", "", cm("untouched", "1"), cm("moved", "2")) + sourceFile("own", "", cm("own", "2")) + tenant +
		profileFile("main", "", refs("s")+"helmCharts:\n"+chart(repository.URL, "web", "2.0.0", "values: 'v: b'")) +
		profileFile("roaming", "env: prod", refs("t")+"helmCharts:\n"+chart(repository.URL, "extra", "1.0.0", "")) +
		profileFile("heir", "", refs("u"))
	objects := []ref{{"v1", "Namespace", "", "$NS-gone"}, {"v1", "Namespace", "", "$NS-kept"}, {"v1", "ConfigMap", "$NS-kept", "kept"}, crdRef(policyGroup, "Rule"),
		{"v1", "Secret", "$NS-gone", "theirs"}, ruleRef("theirs")}
	for name := range strings.FieldsSeq("same edited each dropped moved added roaming untouched own web web-old web-new extra") {
		objects = append(objects, configMap(name))
	}
	before := contentsByName(fleet, objects)
	one.proxy.Reset()
	two.proxy.Reset()
	plan := cli.plan(files, 3)
	w.must(w.contains(cli.run(files, 3), "Deletions\n  In 2 clusters: $NS/one, $NS/two", "takes along 1 object in $NS/two", "it holds Secret $NS-gone/theirs", "loses $NS/one", "gains $NS/two", "-  v: \"1\"\n"))
	one.expectWrites(0)
	two.expectWrites(0)
	cli.expectChanges(plan,
		"Delete ConfigMap dropped in one two", "Delete ConfigMap web-old in one two",
		"Delete ConfigMap roaming in one", "Delete Release extra in one", "Delete ConfigMap extra in one",
		"Delete CustomResourceDefinition rules."+policyGroup+" in two", "Delete Namespace $NS-gone in two",
		"Update ConfigMap moved in one two", "Leave ConfigMap $NS-kept/kept in one two", "Create ConfigMap added in one two", "Update ConfigMap edited in one two",
		"Leave ConfigMap moved in one two", "Leave Namespace $NS-kept in one two",
		"Upgrade Release web in one two", "Update ConfigMap web in one two", "Create ConfigMap web-new in one two",
		"Update ConfigMap each in one", "Leave CustomResourceDefinition rules."+policyGroup+" in one", "Leave Namespace $NS-gone in one", "Update ConfigMap each in two",
		"Create ConfigMap roaming in two", "Install Release extra in two", "Create ConfigMap extra in two", "Update ConfigMap own in two")

	foreseen := map[string]configv1.ReportAction{}
	for _, c := range plan.Changes {
		for _, cluster := range c.Clusters {
			if !c.IsRelease() && c.Action != output.Leave {
				foreseen[cluster+" "+c.Kind+" "+c.Name.Name] = c.Action
			}
		}
		for _, contents := range c.TakesAlong {
			for _, name := range contents.Objects {
				foreseen[contents.Cluster+" "+name.Kind+" "+name.Name] = configv1.ActionDelete
			}
		}
	}
	// The heir's source goes first, so that the object is never unwanted while the rest is being applied.
	w.hub.apply(sourceFile("u", "", cm("untouched", "1"), cm("moved", "2")) + files)
	equals := func() error {
		done, after := map[string]configv1.ReportAction{}, contentsByName(fleet, objects)
		for name := range before {
			if after[name] == "" {
				done[name] = configv1.ActionDelete
			}
		}
		for name, content := range after {
			if before[name] == "" || before[name][:36] != content[:36] {
				done[name] = configv1.ActionCreate
			} else if before[name] != content {
				done[name] = configv1.ActionUpdate
			}
		}
		if diff := cmp.Diff(foreseen, done); diff != "" {
			return fmt.Errorf("-planned +done:\n%s", diff)
		}
		return nil
	}
	w.eventually(equals)
	awaitAll()
	w.must(equals())
	for _, c := range plan.Changes {
		for _, m := range fleet {
			if c.Action == configv1.ActionUpdate && slices.Contains(c.Clusters, w.ns+"/"+m.name) {
				w.must(w.contains(strings.ReplaceAll(c.Diff, `"`, ""), "+  v: "+m.get(configMap(c.Name.Name), "/data/v")+"\n"))
			}
		}
	}
	w.must(w.contains(cli.run(files, 0), "No changes in 2 clusters"))
}

func TestPlanningLabelsPruningAndErrors(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one, two := w.register("one", 0, "env=dev"), w.register("two", 1, "env=prod")
	cli, git := w.planner(), w.fluxSource("GitRepository")
	git.commit("1", "a.yaml", cm("git", "1"))
	files := sourceFile("s", "", cm("a", "1")) + profileFile("p", "env: dev", refs("s"))
	w.hub.apply(files + profileFile("git", "env: dev", "policyRefs: [{kind: GitRepository, name: src}]"))
	profile{w, w.ns + "-p"}.ready()
	profile{w, w.ns + "-git"}.ready()

	// Without drift detection the hub leaves a hand edit alone.
	one.patch(configMap("a"), "data: {v: mine}")
	cli.expectChanges(cli.plan(files, 0))

	relabelled := cli.plan("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: one, labels: {test: $NS, env: prod}}}", 3)
	cli.expectChanges(relabelled, "Delete ConfigMap git in one", "Delete ConfigMap a in one")
	if len(relabelled.Matches) != 2 || !slices.Equal(relabelled.Matches[0].Loses, []string{w.ns + "/one"}) {
		t.Errorf("matches: %+v", relabelled.Matches)
	}
	cli.expectChanges(cli.plan(files, 3, "--prune", "-l", "test="+w.ns), "Delete ConfigMap git in one")
	cli.expectChanges(cli.plan(profileFile("p", "env: prod", "syncMode: DryRun\n"+refs("s")), 3))

	folder := t.TempDir()
	w.must(os.WriteFile(filepath.Join(folder, "a.yaml"), []byte(w.expand(cm("git", "2"))), 0o600))
	cli.expectChanges(cli.plan(files, 3, "--source", w.ns+"/src="+folder), "Update ConfigMap git in one")

	broken := cli.plan(sourceFile("s", "", "kind: [")+profileFile("p", "env: dev", refs("s")), 1)
	if cli.expectChanges(broken); len(broken.Errors) != 1 || broken.Errors[0].File != "<stdin>" || broken.Errors[0].Line != 2 {
		t.Errorf("errors: %+v", broken.Errors)
	}
	w.must(w.contains(cli.run(sourceFile("new", "", cm("a", "2"), cm("b", "1"))+profileFile("q", "env: dev", refs("new"))+profileFile("r", "env: dev", refs("new")), 1),
		"ConfigMap $NS/a is managed by ClusterProfile $NS-p", "ConfigMap $NS/b (ConfigMap $NS/new, key a, line 8) is also in ClusterProfile $NS-q"))

	w.secretSource("login", "", "password", "hunter2-hunter2")
	secretive := sourceFile("s", templated, cm("a", `{{ (getResource "L").data.password | b64dec | upper }}`), cm("b", `{{ (getResource "L").data.password }}`)) +
		profileFile("p", "env: dev", refs("s")+"templateResourceRefs: [{identifier: L, resource: {apiVersion: v1, kind: Secret, name: login}}]")
	if text := cli.run(secretive, 3, "-o", "markdown"); strings.Contains(text, "HUNTER2") || strings.Contains(text, "aHVudGVy") || !strings.Contains(text, "(redacted)") {
		t.Errorf("a Secret's value shows:\n%s", text)
	}

	two.proxy.Refuse()
	down := cli.plan(sourceFile("s", "", cm("a", "2"))+profileFile("p", "", refs("s")), 1)
	cli.expectChanges(down, "Update ConfigMap a in one")
	if len(down.Errors) != 1 || len(down.Unchanged) > 0 || !strings.Contains(down.Errors[0].Message, "unreachable") {
		t.Errorf("with a cluster down: %+v", down)
	}
}

// TestPlanningEnforcement is not parallel, since every registration of its API server sees the reports.
func TestPlanningEnforcement(t *testing.T) {
	w := newWorld(t)
	one, two := w.register("one", 0), w.register("two", 1)
	reports := crdRef("wgpolicyk8s.io", "PolicyReport")
	one.apply(strings.NewReplacer("scope: Cluster", "scope: Namespaced", "name: v1,", "name: v1alpha2,").Replace(crd("wgpolicyk8s.io", "PolicyReport")))
	defer one.awaitAbsent(reports)
	defer one.delete(reports)
	policy := func(actions string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS-pinned, validationActions: [" + actions + "]}}\n"
	}
	w.source("s", "", "a", policy("Audit"))
	w.profile("p", refs("s")).await(edictv1.ReasonNotEnforced, "binds the policy $NS-pinned")
	w.eventually(func() error {
		return one.Apply(t.Context(), w.expand(namespace("$NS")+`---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata: {name: web, namespace: $NS}
scope: {kind: Deployment, namespace: $NS, name: web}
results: [{policy: $NS-pinned, result: fail, message: Pin it.}, {policy: other, result: fail}]`))
	})
	probe := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: bad, namespace: $NS, annotations: {edict.dev/probe: deny}}}"
	w.must(w.contains(w.planner().run(sourceFile("s", "", policy("Deny"), probe), 3), `From Audit to Enforce
  ValidatingAdmissionPolicyBinding $NS
    1 violation in $NS/one
      Deployment $NS/web: Pin it.
    no data in $NS/two`, "must deny ConfigMap $NS/bad: new in $NS/one, $NS/two", "0 to create, 2 to change"))

	w.hub.delete(two.ref())
	plansOnEvidence(one, policy("Audit"))
}
