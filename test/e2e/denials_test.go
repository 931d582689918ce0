package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/sandbox"
)

func (w *world) denialsCommand(flags ...string) *exec.Cmd {
	return exec.CommandContext(w.Context(), suite.binary, append([]string{"denials", "-n", w.ns, "--kubeconfig", suite.fleet.Hub.KubeconfigPath}, flags...)...)
}

// awaitDenials waits until the command gives exactly these rows, each as "policy workload count", and these reasons to be blind.
func (w *world) awaitDenials(want ...string) (view denials.View) {
	w.Helper()
	w.eventually(func() error {
		// It exits with 3 when it has something to show.
		output, exit := w.denialsCommand("-o", "json").Output()
		view = denials.View{}
		if err := json.Unmarshal(output, &view); err != nil {
			return errors.Join(err, exit)
		}
		var got []string
		for _, d := range view.Denials {
			if d.Stem != "" {
				d.Workload.Name = d.Stem + "*"
			}
			got = append(got, fmt.Sprint(d.Policy.Name, " ", d.Workload, " ", d.Count))
		}
		for _, spot := range view.Blind {
			got = append(got, spot.Reason)
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %q, want %q: %s", got, want, object.JSON(view))
		}
		return nil
	})
	return view
}

func (k *kyverno) refuse(policy, kind, message string, names ...string) {
	k.w.Helper()
	for _, name := range names {
		k.w.must(k.WriteKyvernoDenial(k.w.Context(), sandbox.KyvernoDenial{Policy: policy, Rule: "names", Kind: kind, Namespace: "shop", Name: name, Message: message}))
	}
}

func (p profile) deployedChange(m *managed) string {
	p.w.Helper()
	change := p.w.hub.get(p.summary(m), "/status/journal/deployed/change")
	if change == "" {
		p.w.Error("the journal names no change")
	}
	return change
}

func TestDenialsNameTheRevisionAndRaiseAnAlert(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	k := newKyverno(w, "")
	in := w.inbox("hook")
	w.alertRoute("Denials", "hook:Webhook")
	w.edict(3, "denials -n $NS", "Unknown", "Not watched, as no profile has deployed a policy there: $NS/c")
	for line, words := range map[string]string{"--since soon": "write a span", "--since 0s": "above zero", "extra": "unknown command", "-o csv": "use one of"} {
		w.edict(2, "denials -n $NS "+line, words)
	}
	w.edict(1, "denials -n $NS --cluster typo", `no cluster "typo"`)
	if slices.ContainsFunc(k.proxy.Requests(), func(r sandbox.Request) bool { return strings.HasSuffix(r.Path, "/events") }) {
		t.Error("Events are watched on a cluster that has no policy")
	}

	audit := strings.Replace(clusterPolicy("audit", requestedName, "x"), "Enforce", "Audit", 1)
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad")+audit)
	p := w.profile("p", refs("s"))
	p.ready()
	w.awaitDenials()
	w.edict(0, "denials -n $NS", "No denials in the last 15m on 1 cluster")
	w.edict(3, "denials -n $NS --since 3d", "Unknown", "kept for 24 hours", "may be missing")

	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	w.must(err)
	watch := w.denialsCommand("--watch")
	watch.Stdout = screen
	w.must(watch.Start())
	t.Cleanup(func() { _, _ = watch.Wait(), screen.Close() })
	shown := func(parts ...string) {
		t.Helper()
		w.eventually(func() error {
			text, err := os.ReadFile(screen.Name())
			return errors.Join(err, w.contains(string(text), parts...))
		})
	}
	shown("No denials")

	// Kyverno also says "blocked" of a policy that only audits.
	bad := p.deployedChange(k.managed)
	k.refuse("audit", "Pod", "only audited", "web-5f6d8b7c9-x2x9z")
	k.refuse("names", "Pod", "no \x1b[2Jtag", "web-5f6d8b7c9-x2x9z", "web-5f6d8b7c9-q7k2m", "web-7c9d4f5b6-zzv4n")
	k.refuse("names", "Secret", "hunter2 is too short", "login")
	pods, secret := "names Pod shop/web-* 3", "names Secret shop/login 1"
	w.awaitDenials(pods, secret)
	w.edict(3, "denials -n $NS --cluster c", "$NS/c", "Pod shop/web-*", p.name, bad, "tag", "withheld")
	shown("Pod shop/web-*", bad)
	report := ref{"edict.dev/v1alpha1", "DenialReport", "$NS", "c"}
	if stored := w.hub.get(report, "/status"); strings.Contains(stored, "hunter2") {
		t.Errorf("the report quotes a Secret: %s", stored)
	}
	w.must(w.contains(in.await("DenialsRose/Firing")[0].Text, "$NS/c", p.name, "Revision "+bad, "ClusterPolicy names"))

	// What was refused stays with the Revision that did it.
	w.source("s", "", "a", clusterPolicy("names", requestedName, "worse")+audit)
	in.await("DenialsRose/Firing", "DenialsRose/Resolved")
	p.ready()
	k.apply(clusterPolicy("by-hand", requestedName, "x"))
	k.refuse("names", "Pod", "no tag", "web-5f6d8b7c9-bbbbb")
	k.refuse("by-hand", "Deployment", "no owner", "api")
	all := []string{pods, secret, "names Pod shop/web-5f6d8b7c9-bbbbb 1", "by-hand Deployment shop/api 1"}
	var sources []string
	for _, d := range w.awaitDenials(all...).Denials {
		sources = append(sources, d.Profile+" "+d.Change)
	}
	if want := []string{p.name + " " + bad, p.name + " " + bad, p.name + " " + p.deployedChange(k.managed), " "}; !slices.Equal(sources, want) {
		t.Errorf("they come from %q, want %q", sources, want)
	}

	w.hub.delete(report)
	w.awaitDenials(all...)
	w.hub.delete(k.ref())
	w.hub.awaitAbsent(report)
}

// Not parallel: it restarts the hub.
func TestDenialsSayWhereTheyAreBlind(t *testing.T) {
	w := newWorld(t)
	k := newKyverno(w, "")
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad"))
	w.profile("p", refs("s")).ready()
	k.refuse("names", "Deployment", "no", "web")
	w.awaitDenials("names Deployment shop/web 1")

	w.hub.apply(`{apiVersion: ` + rbacAPI + `, kind: Role, metadata: {name: reader, namespace: $NS},
  rules: [{apiGroups: ["*"], resources: [sveltosclusters, clustersummaries, denialreports], verbs: [list]}]}
---
{apiVersion: ` + rbacAPI + `, kind: RoleBinding, metadata: {name: reader, namespace: $NS}, roleRef: {kind: Role, name: reader}, subjects: [{kind: User, name: $NS}]}`)

	// What is refused while no hub runs, or while the cluster is away, is counted afterwards, and nothing twice.
	killHub(t)
	k.ageHeartbeat(edictv1.HubLease)
	w.edict(3, "denials -n $NS --as $NS", "Deployment shop/web", "Blind on $NS/c", "the hub has stopped")
	k.refuse("names", "Deployment", "no", "web")
	startHub(t)
	w.awaitDenials("names Deployment shop/web 2")
	k.proxy.Refuse()
	w.awaitDenials("names Deployment shop/web 2", denials.ClusterDown)
	k.refuse("names", "Deployment", "no", "web")
	k.proxy.Intercept(func(reply http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/events") {
			return false
		}
		reply.WriteHeader(http.StatusForbidden)
		return true
	})
	k.proxy.Heal()
	w.eventually(func() error {
		output, _ := w.denialsCommand().Output() // it exits with 3
		return w.contains(string(output), "may not read events; grant it list and watch")
	})
	k.proxy.Intercept(nil)
	const row = "names Deployment shop/web 3"
	w.awaitDenials(row)

	k.patch(deploymentRef("kyverno-admission-controller"), `[{op: add, path: /spec/template/spec/containers/0/args/-, value: "--omitEvents=PolicyApplied,PolicyViolation"}]`)
	w.source("native", "", "a", admissionPolicy(refusesBad))
	w.profile("native", refs("native"))
	w.awaitDenials(row, denials.EventsOff, denials.NativePolicies)
	w.edict(3, "denials -n $NS", "features.omitEvents.eventTypes", "ValidatingAdmissionPolicy", "$NS-native")
}

// submit sends a workload that the tests' policies match, and tells whether admission has refused it.
func (s server) submit(kind, name string) error {
	return s.Apply(s.w.Context(), fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, namespace: default, labels: {probed: 'yes'}}}", kind, name))
}

func (s server) expectRefused(kind string, names ...string) {
	s.w.Helper()
	for _, name := range names {
		if err := s.submit(kind, name); err == nil || !strings.Contains(err.Error(), "denied the request") {
			s.w.Fatalf("%s %s: %v", kind, name, err)
		}
	}
}

// awaitEvent shows that the engine has written an Event which has every part, so that its absence from the denials means something.
func (s server) awaitEvent(parts ...string) {
	s.w.Helper()
	s.w.eventually(func() error {
		var events corev1.EventList
		err := s.Client.List(s.w.Context(), &events)
		for _, event := range events.Items {
			if event.ManagedFields = nil; s.w.contains(object.JSON(event), parts...) == nil {
				s.w.Log(object.JSON(event))
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("none of %d Events has %q", len(events.Items), parts))
	})
}

// onConfigMaps moves policies and probes from Secrets, whose messages are withheld.
func onConfigMaps(text string) string {
	return strings.NewReplacer("Secret", "ConfigMap", "secrets", "configmaps").Replace(inDefault(text))
}

func TestRealKyvernoDenials(t *testing.T) {
	needs(t, "KYVERNO_BIN", "KYVERNO_CHART")
	w := newWorld(t)
	k := newKyverno(w, "")
	policies := strings.Replace(clusterPolicy("names", requestedName, "bad*"), "  - name: names", `  - name: second
    match: {any: [{resources: {kinds: [Secret], names: [bad-twice]}}]}
    validate: {message: nor that, deny: {}}
  - name: names`, 1) + strings.Replace(clusterPolicy("audit", requestedName, "*"), "Enforce", "Audit", 1)
	if k.cel {
		policies += validatingPolicy("cel", "object.metadata.name != 'worse'") + strings.Replace(validatingPolicy("cel-audit", "false"), "Deny", "Audit", 1)
	}
	w.source("s", "", "a", onConfigMaps(policies+bothProbes))
	p := w.profile("p", refs("s"))
	p.ready()
	w.source("preview", "", "a", "{apiVersion: v1, kind: ConfigMap, metadata: {name: bad-preview, namespace: default, labels: {probed: 'yes'}}}")
	w.profile("preview", "syncMode: DryRun\n"+refs("preview"))
	k.awaitEvent("default/bad:", "Resource Blocked")
	k.awaitEvent("default/bad-preview:", "Resource Blocked")
	w.must(k.submit("ConfigMap", "fine"))
	k.awaitEvent("default/fine:", `"name":"audit"`)
	k.expectRefused("ConfigMap", "bad-twice", "bad-x2x9z", "bad-q7k2m")
	want := []string{"names ConfigMap default/bad-twice 1", "names ConfigMap default/bad-* 2"}
	if k.cel {
		k.awaitEvent("default/fine:", `"name":"cel-audit"`)
		k.expectRefused("ConfigMap", "worse")
		k.awaitEvent("default/worse:", `"name":"cel"`)
		want = append(want, "cel ConfigMap default/worse 1")
	}
	for _, d := range w.awaitDenials(want...).Denials {
		if d.Profile != p.name || d.Change != p.deployedChange(k.managed) || !strings.Contains(d.Message, "not this one") || d.Workload.Name == "bad-twice" && !strings.Contains(d.Message, "nor that") {
			t.Errorf("listed as %+v", d)
		}
	}
	t.Log(w.edict(3, "denials -n $NS"))
}

func TestRealGatekeeperDenials(t *testing.T) {
	w, c, _ := newGatekeeper(t, "--emit-admission-events")
	w.source("library", "", "a", namesTemplate)
	w.profile("library", refs("library")).ready()
	action := func(name string) string {
		return strings.Replace(constraint(name, "fine"), "spec: {", "spec: {enforcementAction: "+name+", ", 1)
	}
	w.source("s", "", "a", onConfigMaps(constraint("names", "bad")+constraint("other", "worse")+action("warn")+action("dryrun")+bothProbes))
	p := w.profile("p", refs("s"))
	p.ready()
	c.awaitEvent("FailedAdmission", `"name":"bad"`)
	// The hub reads the flag from the Deployment, which the sandbox does not run.
	w.awaitDenials(denials.EventsOff)
	c.patch(ref{"apps/v1", "Deployment", "gatekeeper-system", "gatekeeper-controller-manager"}, `[{op: add, path: /spec/template/spec/containers/0/args/-, value: --emit-admission-events}]`)
	w.must(c.submit("ConfigMap", "fine"))
	c.awaitEvent("WarningAdmission")
	c.awaitEvent("DryrunViolation")
	c.expectRefused("ConfigMap", "worse", "worse")
	w.awaitDenials("other ConfigMap default/worse 2")
	c.expectRefused("ConfigMap", "worse")
	if d := w.awaitDenials("other ConfigMap default/worse 3").Denials[0]; d.Profile != p.name || d.Change != p.deployedChange(c) || d.Message != "not this one" || d.Policy.Kind != "Names" {
		t.Errorf("listed as %+v", d)
	}
	c.awaitEvent("FailedAdmission", `"name":"worse"`)
}
