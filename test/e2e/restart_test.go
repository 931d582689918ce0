package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// interruption has a case wait for the others. It runs before just ahead of the interruption, and during while it lasts. Either may be nil.
type interruption func(before, during func())

// shareInterruption runs the cases side by side, so that one stop of the hub serves them all.
func shareInterruption(t *testing.T, stop, resume func(), cases map[string]func(*world, interruption)) {
	var (
		ended   sync.WaitGroup
		arrived [3]sync.WaitGroup
		goOn    [3]chan struct{}
	)
	for i := range arrived {
		arrived[i].Add(len(cases))
		goOn[i] = make(chan struct{})
	}
	for name, run := range cases {
		ended.Go(func() {
			stage := 0
			t.Run(name, func(t *testing.T) {
				run(newWorld(t), func(before, during func()) {
					for _, act := range []func(){nil, before, during} {
						if act != nil {
							act()
						}
						arrived[stage].Done()
						stage++
						<-goOn[stage-1]
					}
				})
			})
			// A case that has failed, or was not asked for, holds up no other.
			for ; stage < len(arrived); stage++ {
				arrived[stage].Done()
			}
		})
	}
	for i, act := range []func(){func() {}, stop, resume} {
		arrived[i].Wait()
		act()
		close(goOn[i])
	}
	ended.Wait()
}

// Not parallel: it kills the hub.
func TestAfterARestart(t *testing.T) {
	shareInterruption(t, func() { killHub(t) }, func() { startHub(t) }, map[string]func(*world, interruption){
		"a broken source":                    repairsBehindABrokenSource,
		"a policy that waits to be clean":    enforcesWhenClean,
		"a queued cluster":                   repairsAQueuedCluster,
		"a missing prerequisite":             repairsBehindAMissingPrerequisite,
		"a release without its repository":   reinstallsFromTheStoredChart,
		"generated values":                   keepsGeneratedValues,
		"a crash before the status write":    func(w *world, restart interruption) { neverRepairsBackwards(w, restart, false) },
		"a crash, and then a broken source":  func(w *world, restart interruption) { neverRepairsBackwards(w, restart, true) },
		"an upgrade that fails before":       func(w *world, restart interruption) { guardsAFailingUpgrade(w, restart, "pre-upgrade", "1") },
		"an upgrade that fails after writes": func(w *world, restart interruption) { guardsAFailingUpgrade(w, restart, "post-upgrade", "2") },
	})
}

// After a crash, a profile whose stored inventory still held the object would report its heir's write as drift.
func TestNothingIsHandedOverBeforeThatIsStored(t *testing.T) {
	pushOnly(t, "the agent stores the inventory")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("one", "", "a", cm("shared", "one")+cm("stays", "1"))
	w.source("two", "", "a", cm("shared", "two"))
	one := w.profile("one", withDrift+refs("one"))
	one.ready()
	two := w.profile("two", withDrift+refs("two"))
	two.await(edictv1.ReasonConflict)

	binding := w.refuseOnHub("apiGroups: [config.projectsveltos.io], operations: [UPDATE], resources: [clustersummaries/status]",
		"request.namespace != '$NS' || request.name != '"+one.summary(c).name+"'", "no status here")
	w.eventually(func() error {
		summary := &configv1.ClusterSummary{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: one.summary(c).name}}
		if err := w.hub.Client.Status().Patch(t.Context(), summary, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("the status is not refused yet: %w", err)
		}
		return nil
	})

	w.source("one", "", "a", cm("stays", "1"))
	// Nothing wakes the heir, so an edit has it try again.
	tries := 0
	w.eventually(func() error {
		tries++
		w.source("two", "", "a", cm("shared", fmt.Sprint(tries)))
		return w.contains(w.hub.get(two.summary(c), "/status/conditions"), "to hand it over")
	})
	c.expect(configMap("shared"), "/data/v", "one")
	w.hub.delete(binding)
	c.await(configMap("shared"), "/data/v", fmt.Sprint(tries))
	one.ready()
	two.ready()
}

// awaitRepairs waits until the history has exactly that many records, which must all be of repairs.
func (w *world) awaitRepairs(n int) {
	w.Helper()
	w.awaitDrift(n)
	for _, drift := range w.drifts() {
		if drift.Action != edictv1.ActionRepaired {
			w.Fatalf("not repaired: %s", object.JSON(drift))
		}
	}
}

func repairsBehindABrokenSource(w *world, restart interruption) {
	c, in := w.register("c", 0), w.inbox("hook")
	w.alertRoute("Drift", "hook:Webhook")
	w.source("s", "", "a", crd(policyGroup, "Rule")+rule("gone", "Audit")+cm("edited", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	// The second Revision is stored as a difference from the first.
	w.source("s", "", "a", crd(policyGroup, "Rule")+rule("gone", "Enforce")+cm("edited", "1"))
	c.await(ruleRef("gone"), "/spec/action", "Enforce")
	w.source("s", "", "a", "kind: [")
	p.await(edictv1.ReasonInvalidInput)
	restart(nil, func() { c.patch(configMap("edited"), "data: {v: mine}") })
	c.await(configMap("edited"), "/data/v", "1")
	c.delete(ruleRef("gone"))
	c.await(ruleRef("gone"), "/spec/action", "Enforce")
	w.awaitRepairs(2)
	w.eventually(func() error { return w.contains(object.JSON(in.messages()), "gone", "edited") })
	p.await(edictv1.ReasonInvalidInput)
}

func repairsAQueuedCluster(w *world, restart interruption) {
	fleet := w.registerAll("env=dev", "env=prod")
	w.source("policy", templated, "a", cm(ownName, "first"))
	p := w.profile("p", withDrift+"maxUpdate: 1\n"+notBad+refs("policy"))
	p.patch("metadata: {annotations: {edict.dev/rollout-order: 'env=dev; env=prod'}}")
	p.ready()
	w.source("policy", templated, "a", cm(ownName, "bad"))
	fleet[0].await(configMap("c0"), "/data/v", "bad")
	w.hub.awaitCondition(p.summary(fleet[1]), edictv1.ConditionReady, edictv1.ReasonQueued)
	restart(nil, nil)
	fleet[1].delete(configMap("c1"))
	fleet[1].await(configMap("c1"), "/data/v", "first")
	w.awaitRepairs(1)
	w.hub.awaitCondition(p.summary(fleet[1]), edictv1.ConditionReady, edictv1.ReasonQueued)
}

func repairsBehindAMissingPrerequisite(w *world, restart interruption) {
	c, repository := w.register("c", 1), w.charts()
	for _, version := range []string{"1", "2"} {
		w.must(repository.PublishFiles("app", version+".0.0", w.templates(cm("charted", version))))
		w.source("s"+version, "", "a", cm("policy", version))
	}
	p := w.profile("p", withDrift+refs("s1")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	p.set(withDrift + "dependsOn: [$NS-absent]\n" + refs("s2") + "helmCharts:\n" + chart(repository.URL, "app", "2.0.0", ""))
	p.await(edictv1.ReasonProvisioning, "$NS-absent, which does not exist")
	restart(nil, nil)
	for _, name := range []string{"policy", "charted"} {
		c.delete(configMap(name))
		c.await(configMap(name), "/data/v", "1")
	}
	w.awaitRepairs(2)
	c.expectAbsent(releaseRecord("app", 2))
}

// uninstall leaves what `helm uninstall` would of a release with one revision.
func (m *managed) uninstall(release string, objects ...ref) {
	m.w.Helper()
	for _, r := range append([]ref{releaseRecord(release, 1)}, objects...) {
		m.delete(r)
	}
}

func reinstallsFromTheStoredChart(w *world, restart interruption) {
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.2.0", w.templates(cm("app", "{{ .Values.v }}"))))
	w.source("values", "", "a", "v: ours")
	p := w.profile("p", withDrift+"helmCharts:\n"+chart(repository.URL, "app", "^1", "valuesFrom: [{kind: ConfigMap, name: values}]"))
	p.ready()
	w.source("values", "", "a", "v: [")
	p.await(edictv1.ReasonInvalidInput)
	restart(nil, func() {
		repository.Hang()
		c.uninstall("app", configMap("app"))
	})
	c.await(configMap("app"), "/data/v", "ours")
	c.await(releaseRecord("app", 1), "/metadata/labels/status", "deployed")
	w.awaitRepairs(1)
	p.await(edictv1.ReasonInvalidInput)
}

func keepsGeneratedValues(w *world, restart interruption) {
	c, repository := w.register("c", 1), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "{{ .Values.v }}"))))
	w.source("s", templated, "a", "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: $NS, labels: {team: a}}\nstringData:\n  password: '{{ randAlphaNum 24 }}'\n")
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", `values: "v: x{{ randAlphaNum 24 }}"`))
	p.ready()
	login := ref{"v1", "Secret", "$NS", "login"}
	password, value := c.get(login, "/data/password"), c.get(configMap("app"), "/data/v")
	restart(nil, nil)
	c.patch(login, "metadata: {labels: {team: b}}")
	c.await(login, "/metadata/labels/team", "a")
	c.expect(login, "/data/password", password)
	c.delete(login)
	c.await(login, "/data/password", password)
	w.awaitRepairs(2)
	c.expectAbsent(releaseRecord("app", 2))
	c.uninstall("app")
	c.await(releaseRecord("app", 1), "/metadata/labels/status", "deployed")
	c.expect(configMap("app"), "/data/v", value)
}

func neverRepairsBackwards(w *world, restart interruption, broken bool) {
	c := w.register("c", 1)
	w.source("s", "", "a", cm("a", "1")+cm("b", "1")+cm("c", "1")+cm("other", "wanted"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	restart(func() {
		// The cluster takes the write of b, and the hub never hears of it.
		c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPatch || !strings.HasSuffix(r.URL.Path, "/configmaps/b") {
				return false
			}
			c.proxy.Forward(httptest.NewRecorder(), r)
			<-r.Context().Done()
			return true
		})
		w.source("s", "", "a", cm("a", "2")+cm("b", "2")+cm("c", "2")+cm("other", "wanted"))
		c.await(configMap("a"), "/data/v", "2")
		c.await(configMap("b"), "/data/v", "2")
	}, func() {
		if c.proxy.Intercept(nil); broken {
			w.source("s", "", "a", "kind: [")
		}
	})
	versions := c.get(configMap("a"), "/metadata/resourceVersion") + " " + c.get(configMap("b"), "/metadata/resourceVersion")
	if broken {
		p.await(edictv1.ReasonInvalidInput)
	} else {
		c.await(configMap("c"), "/data/v", "2")
		p.ready()
	}
	c.editAndSeeRepair("other")
	if drift := w.awaitDrift(1); drift.Object.Name != "other" {
		w.Fatalf("a false record: %s", object.JSON(drift))
	}
	c.expect(configMap("a"), "/data/v", "2")
	c.expect(configMap("b"), "/data/v", "2")
	w.must(w.contains(versions, c.get(configMap("a"), "/metadata/resourceVersion"), c.get(configMap("b"), "/metadata/resourceVersion")))

	// What was written is guarded as it was written.
	c.patch(configMap("a"), "data: {v: mine}")
	c.await(configMap("a"), "/data/v", "2")
	c.delete(configMap("b"))
	c.await(configMap("b"), "/data/v", "2")
	w.awaitRepairs(3)
}

// guardsAFailingUpgrade has a hook fail, by which time the chart's object has the given value.
func guardsAFailingUpgrade(w *world, restart interruption, hook, value string) {
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "1"), cm("same", "1"))))
	w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("app", "2"), cm("same", "1"), strings.Replace(hookJob, "post-install,post-upgrade", hook, 1))))
	p := w.profile("p", withDrift+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	// Once the hub has given up, no further try of the upgrade can be what brings an object back.
	p.set(withDrift + "maxConsecutiveFailures: 1\nhelmCharts:\n" + chart(repository.URL, "app", "2.0.0", "values: 'v: fail'"))
	p.await(edictv1.ReasonGaveUp, "migrate")
	restart(nil, nil)
	c.delete(configMap("same"))
	c.await(configMap("same"), "/data/v", "1")
	w.awaitRepairs(1)
	c.expect(configMap("app"), "/data/v", value)
	c.delete(configMap("app"))
	c.await(configMap("app"), "/data/v", value)
	w.awaitRepairs(2)
}
