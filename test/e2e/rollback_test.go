package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube/object"
)

func (p profile) rollBack(flags string, parts ...string) string {
	p.w.Helper()
	return p.w.edict(0, "rollback "+p.name+" --reason blocks-checkout --yes "+flags, parts...)
}

// commit writes the source "s", and waits until the profile is Ready with the value of the ConfigMap "a".
func (p profile) commit(fleet []*managed, value, more string) {
	p.w.Helper()
	p.w.source("s", "", "a", cm("a", value)+more)
	for _, m := range fleet {
		m.await(configMap("a"), "/data/v", value)
		p.w.hub.awaitCondition(p.summary(m), edictv1.ConditionReady, edictv1.ReasonProvisioned)
	}
}

func (p profile) deployed(m *managed) string {
	p.w.Helper()
	return p.w.hub.get(p.summary(m), "/status/journal/deployed/change")
}

func TestARollbackLastsUntilACommitChangesWhatItUndid(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fleet := w.registerAll("env=dev", "env=prod")
	in := w.inbox("hook")
	w.hub.awaitCondition(w.alertRoute("Intervention", "hook:Webhook"), edictv1.ConditionReady, edictv1.ReasonDelivering)
	w.source("s", "", "a", cm("a", "good")+cm("other", "one"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	good := p.deployed(fleet[0])
	w.edict(1, "rollback $NS-p --reason x --yes", "nothing to go back to", "no earlier Revision")
	p.commit(fleet, "bad", cm("other", "one")+cm("added", "bad"))
	bad := p.deployed(fleet[0])

	w.edict(2, "rollback $NS-p --yes", "--reason is needed")
	w.edict(2, "rollback $NS-p --reason x", "no terminal")
	w.edict(1, "rollback $NS-p --reason x --yes --to 0000000", `no Revision "0000000"`)
	w.edict(1, "rollback $NS-q --reason x --yes", "has no history")
	w.edict(1, "resume $NS-p", "no rollback or break-glass")
	w.edict(0, "rollback $NS-p --dry-run", "$NS/c0, $NS/c1: from Revision "+bad+" to "+good, "update ConfigMap $NS/a", "-  v: bad", "+  v: good", "delete ConfigMap $NS/added")
	fleet[0].expect(configMap("a"), "/data/v", "bad")

	// Neither the source nor an open window is needed.
	w.hub.delete(configMap("s"))
	w.hub.patch(fleet[1].ref(), `spec: {activeWindow: {from: "0 0 29 2 *", to: "1 0 29 2 *"}}`)
	w.hub.awaitCondition(p.summary(fleet[1]), edictv1.ConditionReady, edictv1.ReasonInvalidInput, "paused")
	p.rollBack("", "RolledBack")
	for _, m := range fleet {
		m.expect(configMap("a"), "/data/v", "good")
		m.expectAbsent(configMap("added"))
	}
	w.hub.patch(fleet[1].ref(), "spec: {activeWindow: null, paused: false}")
	p.await(edictv1.ReasonRolledBack, "rolled back to Revision "+good+" by ", "blocks-checkout", "edict resume $NS-p")
	w.edict(3, "status -n $NS", "RolledBack")
	w.must(w.contains(in.await("Intervention/Firing")[0].Text, "rolled back to Revision "+good, "blocks-checkout", "$NS/c0; $NS/c1"))

	// Git applies the profile again, and an unrelated commit follows. Drift shows that the hub has had passes since.
	p.set(withDrift + "continueOnError: true\n" + refs("s"))
	w.source("s", "", "a", cm("a", "bad")+cm("other", "two")+cm("added", "bad"))
	p.await(edictv1.ReasonRolledBack)
	fleet[0].patch(configMap("a"), "data: {v: edited}")
	fleet[0].await(configMap("a"), "/data/v", "good")
	fleet[0].idle(2)
	fleet[0].expect(configMap("other"), "/data/v", "one")

	w.edict(0, "resume $NS-p --cluster c0", "Provisioned")
	fleet[0].expect(configMap("a"), "/data/v", "bad")
	fleet[1].expect(configMap("a"), "/data/v", "good")
	p.commit(fleet, "fixed", cm("other", "two"))
	fleet[1].expect(configMap("other"), "/data/v", "two")
	// It has ended for good.
	p.commit(fleet, "bad", cm("other", "one")+cm("added", "bad"))

	w.edict(0, "history $NS-p", good, bad, "then rolled back", "+ConfigMap $NS/added", "blocks-checkout", "resumed by the hub", "a new commit has changed what the rollback undid")
	w.edict(0, "history $NS-p "+bad, "$NS/c0", "$NS/c1", "then rolled back")
	w.edict(0, "history $NS-p "+good+" "+bad[:5], "create ConfigMap $NS/added", "+  v: bad", "$NS/c1: as on $NS/c0")
	if text := w.edict(0, "history $NS-p -o json", `"authenticated": true`); strings.Contains(text, `"authenticated": false`) {
		t.Errorf("an Intervention is not authenticated: %s", text)
	}
	p.rollBack("--to " + good)
	fleet[1].expect(configMap("a"), "/data/v", "good")
	// A revert ends it with no write, in the history too.
	w.edict(0, "history $NS-p", "in force as rolled back")
	w.source("s", "", "a", cm("a", "good")+cm("other", "one"))
	p.ready()
	w.edict(0, "history $NS-p", "2 Ready, in force")
	if text := w.edict(0, "history $NS-p"); strings.Contains(text, "in force as") {
		t.Errorf("the rollback has not ended: %s", text)
	}
	p.remove()
	w.edict(0, "history $NS-p", "2 Withdrawn")
}

func TestARollbackCoversChartsAndKeepsPresentSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	for _, version := range []string{"1", "2"} {
		w.must(repository.PublishFiles("app", version+".0.0", w.templates(cm("app", version+"-{{ .Values.v }}-{{ .Values.token }}"))))
	}
	rotate := func(token string) { w.secretSource("login", "", "values.yaml", "token: "+token) }
	spec := func(version, v string) string {
		return refs("s") + "templateResourceRefs: [{identifier: Login, resource: {apiVersion: v1, kind: Secret, name: login}}]\nhelmCharts:\n" +
			chart(repository.URL, "app", version, "values: 'v: "+v+"', valuesFrom: [{kind: Secret, name: login}]")
	}
	rotate("first-token")
	w.source("s", templated, "a", cm("a", `{{ index .MgmtResources.Login.data "values.yaml" | b64dec }}`)+"  action: {{ .Cluster.metadata.name }}\n")
	p := w.profile("p", spec("1.0.0", "good"))
	p.ready()
	good := p.deployed(c)
	rotate("second-token")
	p.set(spec("2.0.0", "bad"))
	c.await(configMap("app"), "/data/v", "2-bad-second-token")
	p.ready()

	repository.Hang()
	if text := p.rollBack("--to "+good, "update Release $NS/app"); strings.Contains(text, "-token") {
		t.Errorf("the plan shows a Secret: %s", text)
	}
	c.expect(configMap("app"), "/data/v", "1-good-second-token")
	c.expect(configMap("a"), "/data/v", "token: second-token")

	// A rotation goes on, and is no commit.
	rotate("third-token")
	c.await(configMap("app"), "/data/v", "1-good-third-token")
	c.await(configMap("a"), "/data/v", "token: third-token")
	p.await(edictv1.ReasonRolledBack)

	p.rollBack("--restore-secrets --to " + good)
	c.expect(configMap("app"), "/data/v", "1-good-first-token")
	c.expect(configMap("a"), "/data/v", "token: first-token")
	if text := w.edict(0, "history $NS-p -o yaml") + w.hub.get(p.summary(c), "/status"); strings.Contains(text, "-token") {
		t.Errorf("a Secret shows: %s", text)
	}
}

func TestAFailureRollsItselfBackAndStopsTheRollout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fleet := w.registerAll("env=dev", "env=prod")
	w.source("s", "", "a", cm("a", "good"))
	p := w.profile("p", "maxUpdate: 1\n"+refs("s"))
	p.patch("metadata: {annotations: {edict.dev/on-failure: undo}}")
	p.await(edictv1.ReasonInvalidInput, `write "rollback" or "stay"`)
	p.patch("metadata: {annotations: {edict.dev/on-failure: rollback}}")
	p.ready()
	fleet[1].proxy.Reset()

	w.source("s", "", "a", cm("a", "bad")+cm("Not_A_Name", "x"))
	w.hub.awaitCondition(p.summary(fleet[0]), edictv1.ConditionReady, edictv1.ReasonRolledBack, "by the hub", "Not_A_Name")
	fleet[0].expect(configMap("a"), "/data/v", "good")
	w.hub.awaitCondition(p.summary(fleet[1]), edictv1.ConditionReady, edictv1.ReasonQueued, "$NS/c0: the change was rolled back there")
	fleet[0].proxy.Reset()
	fleet[0].idle(3)
	fleet[0].expectWrites(0)
	fleet[1].expectWrites(0)
	p.commit(fleet, "fixed", "")

	// By hand, a cluster that the change has yet to reach stays where it is.
	p.patch("metadata: {annotations: {edict.dev/on-failure: null}}")
	p.ready()
	fleet[1].proxy.Reset()
	w.source("s", "", "a", cm("a", "bad")+cm("Not_A_Name", "x"))
	p.await(edictv1.ReasonFailed, "stopped at")
	p.rollBack("", "it is kept from later Revisions")
	fleet[0].expect(configMap("a"), "/data/v", "fixed")
	fleet[1].expectWrites(0)
	p.commit(fleet, "last", "")
}

func TestInterventionsNeedOnlyRBACAndNameTheirMaker(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "good"))
	w.source("theirs", "", "a", cm("theirs", "private"))
	p, other := w.profile("p", refs("s")), w.profile("other", refs("theirs"))
	p.ready()
	other.ready()
	p.commit([]*managed{c}, "bad", "")
	w.hub.apply(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: on-call, namespace: $NS}, rules: [
  {apiGroups: [edict.dev], resources: [interventions], verbs: [list, create]},
  {apiGroups: [edict.dev, config.projectsveltos.io, lib.projectsveltos.io], resources: [histories, clustersummaries, sveltosclusters], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: on-call, namespace: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: on-call}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: on-call}]}`)
	w.edict(1, "rollback $NS-p -n $NS --as stranger --reason x --yes", "forbidden")
	p.rollBack("-n $NS --as on-call", "takes the right to get the Secrets")
	p.await(edictv1.ReasonRolledBack, "by on-call: blocks-checkout")

	config := rest.CopyConfig(w.hub.Config)
	config.Impersonate.UserName = "on-call"
	onCall, err := client.New(config, client.Options{Scheme: w.hub.Client.Scheme()})
	w.must(err)
	theirs := edictv1.Version{Change: "theirs", Revision: w.hub.get(other.summary(c), "/status/journal/deployed/revision")}
	spec := edictv1.InterventionSpec{
		Action: edictv1.InterventionRollback, Profile: p.name, User: "someone-else", Time: metav1.NowMicro(), Clusters: []edictv1.InterventionTarget{{Name: "c", To: theirs}},
	}
	w.must(w.contains(fmt.Sprint(onCall.Create(t.Context(), intervention.New(w.ns, spec))), "must be your own name"))
	spec.User = "on-call"
	w.must(onCall.Create(t.Context(), intervention.New(w.ns, spec)))
	p.await(edictv1.ReasonFailed, "not in this cluster's history")
	c.expect(configMap("a"), "/data/v", "good")
}

func TestApprovingFromTheCommandLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fleet := w.registerAll("env=dev", "env=prod")
	w.source("s", "", "a", cm("a", "good")+cm("b", "x"))
	p := w.profile("p", refs("s"))
	p.patch("metadata: {annotations: {edict.dev/prune-budget: '0'}}")
	p.ready()
	approve := func(message string) {
		id := regexp.MustCompile(`"([0-9a-f]{10})"`).FindStringSubmatch(message)[1]
		w.edict(1, "approve $NS-p 0123456789 --reason retired", "nothing of ClusterProfile $NS-p waits")
		w.edict(0, "approve $NS-p "+id+" --reason retired --wait 0")
	}
	w.source("s", "", "a", cm("a", "good"))
	approve(p.await(edictv1.ReasonWithdrawalHeld, "$NS/c0 and $NS/c1"))
	p.ready()
	fleet[1].expectAbsent(configMap("b"))

	p.set("clusterSelector: {matchLabels: {test: typo}}\n" + refs("s"))
	for _, m := range fleet {
		w.hub.awaitCondition(p.summary(m), edictv1.ConditionReady, edictv1.ReasonWithdrawalHeld)
	}
	approve(p.await(edictv1.ReasonWithdrawalHeld, "the withdrawal from 2 clusters"))
	fleet[1].awaitAbsent(configMap("a"))
	w.edict(0, "history $NS-p", "approved ", ": retired")
}

// Not parallel: it restarts the hub.
func TestARollbackAndTheHistorySurviveARestore(t *testing.T) {
	pushOnly(t, "a restore that gives a registration a new UID needs its agent registered again")
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "good"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	p.commit([]*managed{c}, "bad", "")
	p.rollBack("")
	awaitArchived := func(text string) {
		w.eventually(func() error {
			var histories edictv1.HistoryList
			return errors.Join(w.hub.Client.List(t.Context(), &histories, client.InNamespace(w.ns)), w.contains(object.JSON(histories), text))
		})
	}
	awaitArchived("blocks-checkout")

	killHub(t)
	w.restore(w.backUp())
	c.ageHeartbeat(edictv1.HubLease)
	stopped := time.Now().UTC().Format(time.RFC3339Nano)
	startHub(t)
	p.await(edictv1.ReasonRolledBack, "blocks-checkout")
	c.expect(configMap("a"), "/data/v", "good")
	if log := hubLog(); strings.Contains(log[strings.LastIndex(log, "starting the hub"):], "Provisioned controller=clustersummary namespace="+w.ns) {
		t.Error("the restored hub went back to Git for a while")
	}
	awaitArchived("HubStopped")
	w.edict(0, "resume $NS-p")
	c.expect(configMap("a"), "/data/v", "bad")
	w.edict(3, "history --cluster $NS/c --at "+stopped, "the hub did not run from")
}
