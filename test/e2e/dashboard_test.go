package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/browser"
	"github.com/edict/edict/test/sandbox"
)

// viewer is a user who looks at the test's own clusters, through a proxy.
type viewer struct {
	*world
	proxy *sandbox.Proxy
	flags []string
}

func (w *world) viewer() viewer {
	proxy, kubeconfig := w.hubProxy()
	// The Leases of other tests' hubs stay out of sight.
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.Path = strings.Replace(r.URL.Path, "/v1/leases", "/v1/namespaces/"+w.ns+"/leases", 1)
		return false
	})
	return viewer{w, proxy, []string{"--kubeconfig", kubeconfig, "-n", w.ns}}
}

// grantViewing gives the user $NS the least that `edict status -n` needs.
func (w viewer) grantViewing() {
	w.Helper()
	w.hub.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: viewer, namespace: $NS},
  rules: [{apiGroups: [lib.projectsveltos.io, config.projectsveltos.io], resources: [sveltosclusters, clustersummaries, profiles], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer, namespace: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}, subjects: [{kind: User, name: $NS}]}`)
}

func (w viewer) statusLine(args ...string) []string {
	return slices.Concat([]string{"status"}, w.flags, args)
}

// awaitStatus runs `edict status` until it ends with that code, having printed every part. Runs of spaces count as one.
func (w viewer) awaitStatus(args string, code int, parts ...string) (text string) {
	w.Helper()
	w.eventually(func() error {
		command := exec.CommandContext(w.Context(), suite.binary, w.statusLine(strings.Fields(w.expand(args))...)...)
		out, _ := command.CombinedOutput()
		if text = string(out); command.ProcessState.ExitCode() != code {
			return fmt.Errorf("status %s: exit code %d, want %d: %s", args, command.ProcessState.ExitCode(), code, text)
		}
		return w.contains(strings.Join(strings.Fields(text), " "), parts...)
	})
	return text
}

func TestStatusSaysWhyItIsNotGreen(t *testing.T) {
	t.Parallel()
	w := newWorld(t).viewer()
	fleet := w.registerAll("env=dev", "env=prod")
	w.source("s", "", "a", namespace("$NS"))
	p := w.profile("p", refs("s"))
	p.ready()
	w.awaitStatus("$NS-p", 0, "CLUSTER CONNECTION $NS-p c0 Connected Ready c1 Connected Ready", "All in force: 1 profile on 2 clusters")
	const beat = "/status/heartbeats/edict-hub/time"
	w.hub.await(fleet[0].ref(), "/status/heartbeats/edict-hub/validSeconds", "75")
	firstBeat := w.hub.get(fleet[0].ref(), beat)
	defer w.eventually(func() error {
		if w.hub.get(fleet[0].ref(), beat) == firstBeat {
			return errors.New("the heartbeat is not renewed")
		}
		return nil
	})
	w.awaitStatus("absent", 1, `there is no profile "absent"`)
	w.awaitStatus("--cluster absent", 1, `no cluster is registered as "absent"`)
	w.awaitStatus("-l a=b=c", 2, "--selector")
	w.awaitStatus("--as $NS", 1, "ask for the right to list and watch it")
	w.grantViewing()
	w.awaitStatus("$NS-p --as $NS", 0, "All in force")

	// A selector that cannot be read may be meant for any cluster.
	invalid := ref{"config.projectsveltos.io/v1beta1", "Profile", "$NS", "invalid"}
	w.hub.apply(`{apiVersion: config.projectsveltos.io/v1beta1, kind: Profile, metadata: {name: invalid, namespace: $NS},
  spec: {clusterSelector: {matchExpressions: [{key: env, operator: In}]}}}`)
	w.awaitStatus("--as $NS -l env=prod", 3, "InvalidInput $NS/invalid spec.clusterSelector")
	w.hub.delete(invalid)
	w.awaitStatus("--as $NS -l env=prod", 0, "All in force")

	watch, err := suite.fleet.StartProgram(suite.binary, w.statusLine(p.name, "--watch")...)
	w.must(err)
	w.eventually(func() error { return w.contains(watch.Output(), "All in force") })
	fleet[1].proxy.Refuse()
	w.eventually(func() error { return w.contains(watch.Output(), "Unreachable  connection\n  c1: ") })
	w.must(watch.Interrupt())
	w.awaitStatus("$NS-p", 3, "c1 Unreachable Unreachable")
	w.awaitStatus("$NS-p -l env=dev", 0, "1 profile on 1 cluster")

	kind := "K" + w.ns
	fleet[0].apply(crd("constraints.gatekeeper.sh", kind))
	w.Cleanup(func() {
		_ = fleet[0].Client.Delete(context.Background(), fleet[0].stub(crdRef("constraints.gatekeeper.sh", kind)))
	})
	w.source("s", "", "a", namespace("$NS"), "b", "{apiVersion: constraints.gatekeeper.sh/v1, kind: "+kind+", metadata: {name: silent}, spec: {}}")
	w.awaitStatus("$NS-p --cluster c0", 3, "c0 Connected Unconfirmed", "silent")
	for _, format := range []string{"json", "yaml"} {
		var view struct {
			Green    bool
			Findings []struct{ Reason string }
		}
		w.must(yaml.Unmarshal([]byte(w.awaitStatus("$NS-p --cluster c0 -o "+format, 3, "Unconfirmed")), &view))
		if view.Green || len(view.Findings) != 1 || view.Findings[0].Reason != edictv1.ReasonUnconfirmed {
			t.Errorf("%s: %+v", format, view)
		}
	}
}

// tab is a browser on the dashboard.
type tab struct {
	*browser.Browser
	w *world
}

func (w *world) openBrowser() tab {
	program, err := browser.Find()
	if err != nil && os.Getenv("EDICT_REQUIRE_CHROMIUM") == "" {
		w.Skipf("the dashboard is not tested in a browser: %v", err)
	}
	w.must(err)
	b, err := browser.Start(program)
	w.must(err)
	w.Cleanup(b.Close)
	w.must(b.Emulate(1280, 800, "light"))
	return tab{b, w}
}

func (t tab) await(expression string, parts ...string) {
	t.w.Helper()
	t.w.eventually(func() error {
		value, err := t.Eval(t.w.expand(expression))
		return errors.Join(err, t.w.contains(value, parts...))
	})
}

// sees waits for text that is visible in an element, and checks that none of it has become markup.
func (t tab) sees(selector string, parts ...string) {
	t.w.Helper()
	t.await(fmt.Sprintf("(e => e.checkVisibility() && e.innerText)(document.querySelector(%q))", selector), parts...)
	t.await("document.querySelector('main img')", "null")
}

func (t tab) click(selector string) {
	t.w.Helper()
	t.await(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func TestDashboardInABrowser(t *testing.T) {
	pushOnly(t, "it expects the labels of a registration with a kubeconfig")
	t.Parallel()
	const markup = "<img src=x onerror=alert(1)>"
	w := newWorld(t).viewer()
	c := w.register("c", 0, "env=dev")
	page := w.openBrowser()
	ui, address, err := suite.fleet.StartDashboard(t.Context(), suite.binary, append(w.flags, "--port=0")...)
	w.must(err)
	w.must(page.Open(address + "/?view=table"))
	page.sees("#matrix", "Cluster")

	// All that follows reaches the page that is open, with no reload.
	page.await("window.loadedOnce = true")
	commit := func(value string) {
		w.source("s", "", "a", namespace("$NS")+"\n"+cm("settings", value)+probe("good", "allow", ""))
	}
	commit("one")
	p := w.profile("p", "syncMode: ContinuousWithDriftDetection\nmaxUpdate: 1\n"+refs("s"))
	page.sees("#matrix tbody", "Ready")
	page.await("window.loadedOnce", "true")

	page.click("#matrix tbody a")
	page.sees("#labels", "env=dev", "kubectl")
	page.sees("#probes", "Secret $NS/good", "Passed")
	c.patchAs(markup, configMap("settings"), "data: {v: '"+markup+"'}")
	page.sees("#drift", "ConfigMap $NS/settings", "Repaired", "by "+markup, `- "one"`, `+ "`+markup+`"`)
	page.click("nav a[href='/rollouts']")
	page.sees("#profile-$NS-p", "1 at a time", "1 of 1 cluster in view updated")

	// A held deletion comes with the command that lets it go ahead.
	w.source("s", "", "a", namespace("$NS")+"\n"+cm("settings", "one")+probe("good", "allow", "")+"\n"+cm("extra", "1"))
	c.await(configMap("extra"), "/data/v", "1")
	p.ready()
	p.patch("metadata: {annotations: {edict.dev/prune-budget: '0'}}")
	commit("two")
	page.click("#profile-$NS-p h2 a")
	page.sees("#findings", "WithdrawalHeld", "extra")
	page.sees("#steps code", "edict approve $NS-p "+w.hub.get(p.summary(c), "/status/approval")+` --reason ""`)
	p.patch("metadata: {annotations: {edict.dev/prune-budget: null}}")
	p.ready()
	page.await("document.querySelector('#steps')", "null")
	page.click("#revisions a")
	page.sees("#revision", "+  v: two")

	page.await("(document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '/', bubbles: true})), document.activeElement.id)", "find")
	page.await("document.activeElement.value = 'settings', document.activeElement.form.submit()")
	page.sees("#objects", "ConfigMap $NS/settings", "1 change by hand")
	page.click("nav a[href='/timeline']")
	page.sees("#events", "Revision", "Drift", "Modified by "+markup)
	page.click("#events .when")
	page.sees("main", "In force at", "$NS-p")

	page.click("nav a[href='/dryrun']")
	p.patch("spec: {syncMode: DryRun}")
	p.await(edictv1.ReasonDryRun)
	commit(markup)
	page.sees("#profile-$NS-p .added", markup)
	page.click("#profile-$NS-p summary")
	commit("three")
	page.await("document.querySelector('#profile-$NS-p details:not([open])').textContent", "three")

	background := "getComputedStyle(document.body).backgroundColor"
	page.await(background, "246, 247, 249")
	w.must(page.Emulate(400, 800, "dark"))
	page.await(background, "14, 16, 21")
	page.await("document.documentElement.scrollWidth <= innerWidth", "true")
	page.click("#theme")
	page.await(background, "246, 247, 249")

	w.proxy.Refuse()
	page.sees("#outage", "Out of date")
	w.proxy.Heal()
	page.await("document.querySelector('#outage')", "null")
	w.must(ui.Interrupt())
	page.sees("#offline", "does not answer")

	if writes := w.proxy.Writes(); len(writes)+len(page.Complaints) > 0 {
		t.Errorf("the dashboard wrote %v; the browser complained of %v", writes, page.Complaints)
	}
	for _, url := range page.Requests {
		if !strings.HasPrefix(url, address+"/") && !strings.HasPrefix(url, "data:") {
			t.Errorf("a page asked for %s", url)
		}
	}
}
