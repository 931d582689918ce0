package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// promoted is a ClusterPromotion named $NS, whose stages select the label env.
type promoted struct{ w *world }

func stageOf(name, env, trigger string) string {
	if trigger != "" {
		trigger = "\n  trigger:\n  " + indent(strings.ReplaceAll(trigger, "\n", "\n  "))
	}
	return fmt.Sprintf("- name: %s\n  clusterSelector: {matchLabels: {test: $NS, env: %s}}%s\n", name, env, trigger)
}

func promotionFile(spec string, stages ...string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: ClusterPromotion\nmetadata: {name: $NS}\nspec:\n  profileSpec:\n%s  stages:\n%s",
		configAPI, indent(strings.TrimSuffix(indent(spec), "\n")), indent(strings.Join(stages, "")))
}

func (p promoted) set(spec string, stages ...string) {
	p.w.Helper()
	p.w.hub.apply(promotionFile(spec, stages...))
}

func (p promoted) ref() ref { return ref{configAPI, "ClusterPromotion", "", "$NS"} }

func (p promoted) stage(name string) profile { return profile{p.w, p.w.ns + "-" + name} }

func (p promoted) await(reason string, parts ...string) string {
	p.w.Helper()
	return p.w.hub.awaitCondition(p.ref(), edictv1.ConditionReady, reason, parts...)
}

var approveCommand = regexp.MustCompile(`edict approve (\S+) (\w+) --reason`)

// awaitApproval waits until a content other than the given one needs an approval, and gives its identifier.
func (p promoted) awaitApproval(earlier string) (id string) {
	p.w.Helper()
	p.w.eventually(func() error {
		if id = approveCommand.FindStringSubmatch(p.await(configv1.ReasonAwaitingApproval, "edict approve $NS-staging"))[2]; id == earlier {
			return fmt.Errorf("the content is still %s", id)
		}
		return nil
	})
	return id
}

func (p promoted) approve(id string) {
	p.w.Helper()
	p.w.edict(0, "approve $NS-staging "+id+" --reason looks-good --wait 0")
}

func (w *world) whoAmI() string {
	w.Helper()
	review := &authenticationv1.SelfSubjectReview{}
	w.must(w.hub.Client.Create(w.Context(), review))
	return review.Status.UserInfo.Username
}

// stages registers a cluster for each of staging and prod.
func (w *world) stages() (p promoted, staging, prod *managed) {
	w.Helper()
	return promoted{w}, w.register("s", 0, "env=staging"), w.register("p", 1, "env=prod")
}

// expectHeld waits until prod has seen a change, and checks what it runs.
func (p promoted) expectHeld(stage string, prod *managed, value string) {
	p.w.Helper()
	p.w.hub.awaitCondition(p.stage(stage).summary(prod), edictv1.ConditionReady, edictv1.ReasonQueued, "waiting for ClusterPromotion $NS")
	prod.expect(configMap("a"), "/data/v", value)
}

const approvedField = "/spec/stages/0/trigger/manual/approved"

func TestPromotionApprovals(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p, staging, prod := w.stages()
	git := w.fluxSource("GitRepository")
	git.commit("1", "a.yaml", cm("a", "1"))
	spec := withDrift + "policyRefs: [{kind: GitRepository, name: src}]\n"
	set := func(manual string) {
		t.Helper()
		p.set(spec, stageOf("staging", "staging", "manual: {"+manual+"}"), stageOf("prod", "prod", ""))
	}
	set("")
	id := p.awaitApproval("")
	staging.expect(configMap("a"), "/data/v", "1")
	w.hub.expectAbsent(p.stage("prod").ref())
	p.approve(id)
	p.await(edictv1.ReasonProvisioned, id)
	prod.expect(configMap("a"), "/data/v", "1")
	w.must(w.contains(w.hub.get(p.ref(), "/status/stages/0/currentStatusDescription"), "approved by "+w.whoAmI()+": looks-good"))

	// A new commit goes stage by stage, drift is repaired meanwhile, and a commit that changes nothing keeps the identifier.
	git.commit("2", "a.yaml", cm("a", "2"))
	id = p.awaitApproval(id)
	p.expectHeld("prod", prod, "1")
	prod.delete(configMap("a"))
	prod.await(configMap("a"), "/data/v", "1")
	git.commit("3", "a.yaml", cm("a", "2"), "README.md", "news")
	p.stage("staging").awaitRevision(staging, "main@sha1:3")
	w.hub.expect(p.ref(), "/status/content", id)

	w.hub.patch(p.ref(), "[{op: add, path: "+approvedField+", value: true}]")
	prod.await(configMap("a"), "/data/v", "2")
	w.hub.await(p.ref(), approvedField, "")

	// A flag in Git approves one content, however often the file is applied.
	git.commit("4", "a.yaml", cm("a", "4"))
	id = p.awaitApproval(id)
	set("approved: true")
	prod.await(configMap("a"), "/data/v", "4")
	w.hub.await(p.ref(), approvedField, "")
	p.await(edictv1.ReasonProvisioned)
	git.commit("5", "a.yaml", cm("a", "5"))
	p.awaitApproval(id)
	set("approved: true")
	p.await(configv1.ReasonAwaitingApproval, "was for earlier content")
	p.expectHeld("prod", prod, "4")

	// A rollback waits for no promotion, and a rolled-back stage does not pass.
	w.edict(0, "rollback $NS-staging -n $NS --reason harm --yes")
	p.await(edictv1.ReasonRolledBack, "stage staging")
	staging.expect(configMap("a"), "/data/v", "4")
	w.edict(0, "resume $NS-staging -n $NS --reason mended")
	p.awaitApproval(id)

	// Taking the change back needs no approval.
	git.commit("6", "a.yaml", cm("a", "4"))
	p.await(edictv1.ReasonProvisioned, id)
	staging.expect(configMap("a"), "/data/v", "4")

	w.hub.delete(p.ref())
	w.hub.awaitAbsent(p.ref())
	staging.expectAbsent(configMap("a"))
	prod.expectAbsent(configMap("a"))
}

func TestPromotionDelaysChecksAndWindows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p, staging, prod := w.stages()
	w.source("s", "", "a", cm("a", "1"))
	w.source("smoke", "", "a", cm("smoke", "1"))
	set := func(delay, window string) {
		t.Helper()
		p.set(refs("s"), stageOf("staging", "staging", "auto:\n"+indent("delay: "+delay+"\npromotionWindow: "+window+
			"\npreHealthCheckDeployment: [{kind: ConfigMap, name: smoke}]\n"+signal("postDelayHealthChecks"))), stageOf("prod", "prod", ""))
	}
	day := time.Now().UTC().AddDate(0, 0, 10)
	yearly := fmt.Sprintf("0 0 %d %d *", day.Day(), day.Month())
	closed, open := fmt.Sprintf("{from: %q, to: '* * * * *'}", yearly), fmt.Sprintf("{from: '* * * * *', to: %q}", yearly)

	set("1h", "{from: soon, to: later}")
	p.await(edictv1.ReasonInvalidInput, "spec.stages[0].trigger.auto.promotionWindow.from")
	set("1h", closed)
	p.await(configv1.ReasonDelayed, "stage staging: delayed until")
	staging.expectAbsent(configMap("smoke"))

	staging.signal("postDelayHealthChecks", "stop")
	set("2s", closed)
	p.await(configv1.ReasonVerifying, "postDelayHealthChecks", "it says stop")
	staging.expect(configMap("smoke"), "/data/v", "1")
	staging.signal("postDelayHealthChecks", "go")
	p.await(configv1.ReasonWindowClosed, day.Format(time.DateOnly))
	prod.expectAbsent(configMap("a"))

	set("2s", open)
	p.await(edictv1.ReasonProvisioned, "has passed 2 stages")
	prod.expect(configMap("a"), "/data/v", "1")
	staging.awaitAbsent(configMap("smoke"))
	w.hub.expect(p.stage("staging").ref(), "/spec/validateHealths", "")

	// Only the clock ends this delay, and the checks run again for the new content.
	staging.signal("postDelayHealthChecks", "stop")
	w.source("s", "", "a", cm("a", "2"))
	p.await(configv1.ReasonVerifying, "it says stop")
	p.expectHeld("prod", prod, "1")
}

func TestPromotionAsTheFleetAndTheStagesChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p, prod := promoted{w}, w.register("p", 1, "env=prod")
	source := func(all, prodOnly string) {
		t.Helper()
		w.source("s", templated, "a", cm("a", all)+cm("for-{{ .Cluster.metadata.name }}", `{{ if eq .Cluster.metadata.labels.env "prod" }}`+prodOnly+"{{ end }}"))
	}
	source("1", "1")
	spec, first := "maxUpdate: 1\n"+refs("s"), stageOf("staging", "staging", "manual: {}")
	p.set(spec, first, stageOf("prod", "prod", ""))
	p.await(edictv1.ReasonNoClusters, "an empty stage does not pass")
	staging := w.register("s", 0, "env=staging")
	id := p.awaitApproval("")
	p.approve(id)
	p.await(edictv1.ReasonProvisioned)

	// An edit that only prod renders differently needs the approval too, and gets through.
	source("1", "2")
	id = p.awaitApproval(id)
	p.expectHeld("prod", prod, "1")
	prod.expect(configMap("for-p"), "/data/v", "1")
	p.approve(id)
	prod.await(configMap("for-p"), "/data/v", "2")
	p.await(edictv1.ReasonProvisioned)

	// A stage that is renamed while a change waits loses nothing, and gets nothing early.
	prod.proxy.Reset()
	source("2", "2")
	id = p.awaitApproval(id)
	p.set(spec, first, stageOf("live", "prod", ""))
	w.hub.await(p.stage("prod").ref(), "/spec/clusterRefs/0/name", "p")
	p.expectHeld("prod", prod, "1")
	p.approve(id)
	p.await(edictv1.ReasonProvisioned)
	w.hub.awaitAbsent(p.stage("prod").ref())
	prod.expect(configMap("a"), "/data/v", "2")
	prod.expectNoDeletion()

	// A cluster that joins gets what was promoted, though a newer profileSpec waits.
	w.source("more", "", "a", cm("more", "1"))
	spec = "maxUpdate: 1\n" + refs("s", "more")
	p.set(spec, first, stageOf("live", "prod", ""))
	id = p.awaitApproval(id)
	w.hub.delete(prod.ref())
	w.hub.awaitAbsent(p.stage("live").summary(prod))
	joiner := w.register("j", 1, "env=prod")
	joiner.await(configMap("for-j"), "/data/v", "2")
	joiner.expectAbsent(configMap("more"))
	w.hub.expect(p.ref(), "/status/content", id)

	// Preserved profiles stay, and the deletion promotes nothing.
	w.hub.patch(p.ref(), "spec: {preserveClusterProfilesOnDelete: true}")
	w.hub.delete(p.ref())
	w.hub.awaitAbsent(p.ref())
	source("3", "2")
	staging.await(configMap("a"), "/data/v", "3")
	p.stage("live").await(edictv1.ReasonQueued, "kubectl annotate clusterprofile $NS-live edict.dev/promoted-")
	joiner.expect(configMap("a"), "/data/v", "2")
}

func TestPromotionTakesOverAndIsPreviewed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p, _, _ := w.stages()
	planner, stages := w.planner(), []string{stageOf("staging", "staging", ""), stageOf("prod", "prod", "")}
	files := func(value string, stages ...string) string {
		return sourceFile("s", "", cm("a", value)) + promotionFile(refs("s"), stages...)
	}
	// A profile that has a stage's name is taken over only with the label, which Sveltos's have.
	w.source("s", "", "a", cm("a", "1"))
	existing := w.profile("prod", "clusterSelector: {matchLabels: {test: $NS, env: prod}}\n"+refs("s"))
	existing.ready()
	w.hub.apply(files("1", stages...))
	p.await(edictv1.ReasonConflict, "ClusterProfile $NS-prod exists")
	existing.patch("metadata: {labels: {" + configv1.PromotionLabel + ": $NS}}")
	p.await(edictv1.ReasonProvisioned)
	planner.expectChanges(planner.plan(files("1", stages...), 0))
	w.must(w.contains(planner.run(files("2", stages...), 3), "$NS-staging", "$NS-prod", "in turn: staging, prod"))
	planner.expectChanges(planner.plan(files("1", stages[0]), 3), "Delete ConfigMap a in p")
	w.must(w.contains(planner.run(promotionFile(refs("missing"), stages...), 1), "<stdin>:8", "missing does not exist"))

	path := filepath.Join(t.TempDir(), "promotion.yaml")
	w.must(os.WriteFile(path, []byte(w.expand(files("7", stages...))), 0o600))
	w.edict(0, "render -f "+path+" -n $NS --cluster x --label env=prod --label test=$NS", "$NS-prod", `v: "7"`)
	w.must(os.WriteFile(path, []byte(w.expand(files("7", stageOf("Prod", "prod", "")))), 0o600))
	w.edict(1, "render -f "+path, "spec.stages[0].name")
}

// promotionOutlasts has a change wait for its approval while the hub is away. during may be nil.
func promotionOutlasts(w *world, restart interruption, during func()) {
	p, _, prod := w.stages()
	w.source("s", "", "a", cm("a", "1"))
	p.set(refs("s"), stageOf("staging", "staging", "manual: {approved: true, automaticReset: false}"), stageOf("prod", "prod", ""))
	p.await(edictv1.ReasonProvisioned)
	w.source("s", "", "a", cm("a", "2"))
	id := p.awaitApproval("")
	restart(nil, during)

	// An edit of the trigger shows that the status is the new hub's.
	w.hub.patch(p.ref(), "[{op: add, path: /spec/stages/0/trigger/manual/delay, value: 1ms}]")
	p.await(configv1.ReasonAwaitingApproval, id, "was for earlier content")
	p.expectHeld("prod", prod, "1")
	p.approve(id)
	p.await(edictv1.ReasonProvisioned)
	prod.expect(configMap("a"), "/data/v", "2")
	prod.expectNoDeletion()
}

// Not parallel: it kills the hub.
func TestPromotionAfterARestart(t *testing.T) {
	pushOnly(t, "a restore that gives a registration a new UID needs its agent registered again")
	shareInterruption(t, func() { killHub(t) }, func() { startHub(t) }, map[string]func(*world, interruption){
		"alone":         func(w *world, restart interruption) { promotionOutlasts(w, restart, nil) },
		"and a restore": func(w *world, restart interruption) { promotionOutlasts(w, restart, func() { w.restore(w.backUp()) }) },
	})
}
