package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func TestACRDStaysForAnotherProfilesPolicies(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(w *world, c *managed, mode string) {
		repository := w.charts()
		w.must(repository.PublishFiles("engine", "1.0.0", w.templates(cm("engine", "1"),
			"{{ if .Values.crds }}\n"+crd(policyGroup, "Rule")+crd(policyGroup, "Unused")+"{{ end }}")))
		spec := func(crds string) string {
			return mode + "helmCharts:\n" + chart(repository.URL, "engine", "1.0.0", "values: 'crds: "+crds+"'")
		}
		engine := w.profile("engine", spec("true"))
		w.source("s", "", "r", rule("r", "Enforce"))
		policies := w.profile("policies", mode+refs("s"))
		policies.ready()
		unchanged := c.sameUIDs(crdRef(policyGroup, "Rule"), ruleRef("r"))

		for _, crds := range []string{"false", "true", "false"} {
			engine.set(spec(crds))
			engine.ready()
			unchanged()
			if crds == "true" {
				w.hub.expect(engine.summary(c), "/status/warnings", "")
				continue
			}
			engine.awaitWarning(c, "rules.$NS.kyverno.io is no longer wanted, and stays", "Rule r of ClusterProfile "+policies.name)
			c.awaitAbsent(crdRef(policyGroup, "Unused"))
		}
		policies.remove()
		engine.remove()
		c.awaitAbsent(crdRef(policyGroup, "Rule"))
	})
}

func TestACRDGoesThoughItsListStillShowedAWithdrawnPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("crd", "", "crd", crd(policyGroup, "Rule"))
	w.source("rule", "", "r", rule("r", "Enforce"))
	engine, policies := w.profile("engine", refs("crd")), w.profile("policies", refs("rule"))
	engine.ready()
	policies.ready()

	var listed atomic.Bool
	withdrawn := make(chan struct{})
	c.proxy.Intercept(func(to http.ResponseWriter, r *http.Request) bool {
		if query := r.URL.Query(); !strings.HasSuffix(r.URL.Path, "/rules") || query.Has("watch") || query.Has("labelSelector") || listed.Load() {
			return false
		}
		reply := httptest.NewRecorder()
		c.proxy.Forward(reply, r)
		listed.Store(true)
		select {
		case <-withdrawn:
		case <-r.Context().Done():
		}
		maps.Copy(to.Header(), reply.Header())
		_, _ = reply.Body.WriteTo(to)
		return true
	})
	w.hub.delete(engine.ref())
	w.eventually(func() error { return w.contains(strconv.FormatBool(listed.Load()), "true") })
	policies.remove()
	close(withdrawn)
	c.awaitAbsent(crdRef(policyGroup, "Rule"))
}

func TestWhatHoldsAUsersObjectStays(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"dropped", "uninstalled", "withdrawn"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c := w.register("c", 0)
			repository := w.charts()
			w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "1"),
				crd(policyGroup, "Rule"), crd(policyGroup, "Unused"), namespace("$NS-used"), namespace("$NS-empty"))))
			p := w.profile("p", withDrift+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
			p.ready()
			c.apply(rule("mine", "Audit") + strings.Replace(cm("mine", "1"), "$NS", "$NS-used", 1))
			unchanged := c.sameUIDs(ruleRef("mine"), ref{"v1", "ConfigMap", "$NS-used", "mine"})

			switch way {
			case "dropped":
				p.set(withDrift)
			case "uninstalled":
				p.set(withDrift + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "helmChartAction: Uninstall"))
			case "withdrawn":
				p.remove()
			}
			if way != "withdrawn" {
				p.ready()
				p.awaitWarning(c, "it holds Rule mine", "it holds ConfigMap $NS-used/mine")
			}
			w.awaitEvent("LeftBehind", "rules.$NS.kyverno.io was left in place", "Rule mine")
			w.awaitEvent("LeftBehind", "Namespace $NS-used was left in place", "ConfigMap $NS-used/mine")
			c.expectAbsent(configMap("charted"))
			c.expectAbsent(releaseRecord("app", 1))
			c.awaitAbsent(crdRef(policyGroup, "Unused"))
			c.awaitAbsent(namespaceRef("$NS-empty"))
			c.expect(namespaceRef("$NS-used"), "/status/phase", "Active")
			unchanged()
			w.expectNoDrift()
		})
	}
}

func TestAtomicUndoesNothingThatHoldsAUsersObject(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"install", "upgrade"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c := w.register("c", 0)
			repository := w.charts()
			hanging := strings.Replace(deployment("web"), "labels: {}", "annotations: {sandbox.edict.dev/outcome: hang}", 1)
			w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "1"))))
			w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("charted", "2"), crd(policyGroup, "Rule"), hanging)))
			spec := func(version string) string {
				return "maxConsecutiveFailures: 1\nhelmCharts:\n" + chart(repository.URL, "app", version, "options: {atomic: true, timeout: 4s}")
			}
			if action == "upgrade" {
				w.profile("p", spec("1.0.0")).ready()
			}
			p := w.profile("p", spec("2.0.0"))
			w.eventually(func() error { return c.Apply(w.Context(), w.expand(rule("mine", "Audit"))) })
			unchanged := c.sameUIDs(ruleRef("mine"))
			p.await(edictv1.ReasonGaveUp)
			c.awaitAbsent(deploymentRef("web"))
			unchanged()

			// What the undoing left is still accounted for.
			c.delete(ruleRef("mine"))
			p.remove()
			c.awaitAbsent(crdRef(policyGroup, "Rule"))
			c.expectAbsent(configMap("charted"))
		})
	}
}

func TestAReleaseWithoutItsNamespaceIsStillWithdrawn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "1"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}")))
	p := w.profile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	c.delete(namespaceRef("$NS"))
	c.awaitAbsent(namespaceRef("$NS"))
	p.remove()
	c.expectAbsent(ref{"rbac.authorization.k8s.io/v1", "ClusterRole", "", "$NS"})
}
