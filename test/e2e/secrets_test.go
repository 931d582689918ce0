package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/redact"
)

const (
	// markerPart is the length of the shortest part of a marker that counts as shown.
	markerPart = 10
	// derive makes of a value what no search for it would find.
	derive    = " | trunc 16 | upper"
	fromToken = "(.Token.data.v | b64dec" + derive + ")"
	withToken = "templateResourceRefs: [{identifier: Token, resource: {apiVersion: v1, kind: Secret, name: token}}]\n"
	luaToken  = `string.upper(string.sub(base64Decode(resources.Token.data.v), 1, 16))`
)

// planter plants markers in Secrets, and searches for them in all that the hub shows.
type planter struct {
	*world
	c      *managed
	hook   *inbox
	random *rand.Rand
	// parts gives the way in of each part of a marker, in each of its forms.
	parts map[string]string
}

func newPlanter(t *testing.T) *planter {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	w := &planter{world: newWorld(t), random: rand.New(rand.NewPCG(seed, uint64(len(t.Name())))), parts: map[string]string{}}
	w.c, w.hook = w.register("c", 0, "source=$NS"), w.inbox("hook")
	w.c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	w.hub.awaitCondition(w.alertRoute("", "hook:Webhook"), edictv1.ConditionReady, edictv1.ReasonDelivering)
	return w
}

func (w *planter) marker(way string) string {
	letters := make([]byte, 24)
	for i := range letters {
		letters[i] = byte('a' + w.random.IntN(26))
	}
	// A Secret's data is in base64, and a report holds that in base64 again, at any offset.
	forms := []string{string(letters)}
	for range 2 {
		for _, form := range forms {
			for offset := range 3 {
				forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(form[offset:])))
			}
		}
	}
	for _, form := range forms {
		for i := range len(form) - markerPart + 1 {
			w.parts[strings.ToLower(form[i:i+markerPart])] = way
		}
	}
	return forms[0]
}

func (w *planter) plantInCluster(name string) string {
	marker := w.marker("the cluster's Secret " + name)
	w.c.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: %s, labels: {planted: here}}, stringData: {v: %s}}", name, marker))
	return marker
}

func (w *planter) search(where, text string) {
	w.Helper()
	lower := strings.ToLower(text)
	for i := range len(lower) - markerPart + 1 {
		if way, found := w.parts[lower[i:i+markerPart]]; found {
			w.Errorf("%s shows a value from %s: %s", where, way, lower[max(0, i-300):min(len(lower), i+100)])
			return
		}
	}
}

func (w *planter) list(apiVersion, kind string, options ...client.ListOption) []unstructured.Unstructured {
	w.Helper()
	list := &unstructured.UnstructuredList{Object: w.hub.stub(ref{apiVersion, kind + "List", "", ""}).Object}
	w.must(w.hub.Client.List(w.Context(), list, options...))
	return list.Items
}

// searchHub reads every object of Edict's kinds, the generated ConfigMaps, Events, alerts and the log.
func (w *planter) searchHub() {
	w.Helper()
	objects := append(w.list("v1", "Event"), w.list("v1", "ConfigMap", client.HasLabels{triggerv1.TriggerLabel})...)
	for kind := range w.hub.Client.Scheme().AllKnownTypes() {
		ours := strings.HasSuffix(kind.Group, "projectsveltos.io") || kind.Group == edictv1.GroupVersion.Group
		if item, isList := strings.CutSuffix(kind.Kind, "List"); ours && isList {
			objects = append(objects, w.list(kind.GroupVersion().String(), item)...)
		}
	}
	for _, o := range objects {
		w.search(o.GetKind()+" "+o.GetName(), object.JSON(o.Object))
	}
	for _, request := range w.hook.Requests() {
		w.search("an alert", string(request.Body))
	}
	w.search("the log", hubLog())
}

// awaitAlert waits for a message that holds every part.
func (w *planter) awaitAlert(parts ...string) {
	w.Helper()
	w.eventually(func() error { return w.contains(object.JSON(w.hook.messages()), parts...) })
}

func luaSource(body string) string { return "function evaluate()\n" + body + "\nend" }

func TestSecretsStayOutOfDriftAndDiffs(t *testing.T) {
	w := newPlanter(t)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("charted", "{{ .Values.v"+derive+" }}"))))
	w.must(repository.PublishFiles("finder", "1.0.0", w.templates(
		cm("found", `{{ if not .Values.plain }}{{ (lookup "v1" "Secret" "$NS" "looked").data.v | b64dec`+derive+" }}{{ end }}"))))
	w.must(repository.PublishFiles("lister", "1.0.0", w.templates(
		cm("listed", `{{ range (lookup "v1" "Secret" "$NS" "").items }}{{ if eq .metadata.name "looked" }}{{ .data.v }}{{ end }}{{ end }}`))))
	store := func() {
		w.secretSource("token", "", "v", w.marker("a template resource"))
		w.secretSource("values", "", "values", "v: "+w.marker("valuesFrom"))
		w.secretSource("manifests", "", "a", cm("from-secret", w.marker("a source")))
	}
	store()
	looked := w.plantInCluster("looked")
	w.source("s", templated, "a", cm("derived", "{{ "+fromToken+" }}"))
	w.source("script", "projectsveltos.io/lua: ok", "a", luaSource("return {resources = string.format([["+cm("scripted", "%s")+"]], "+luaToken+")}"))
	content := withToken + refs("s", "script") + "- {kind: Secret, name: manifests}\nhelmCharts:\n" +
		chart(repository.URL, "app", "1.0.0", "valuesFrom: [{kind: Secret, name: values}]") +
		chart(repository.URL, "finder", "1.0.0", "") + chart(repository.URL, "lister", "1.0.0", "")
	p := w.profile("p", withDrift+content)
	p.ready()
	w.c.expect(configMap("found"), "/data/v", strings.ToUpper(looked[:16]))

	names := []string{"derived", "scripted", "from-secret", "charted", "found", "listed"}
	for i, name := range names {
		w.c.patch(configMap(name), "data: {v: "+w.marker("an edit by hand")+"}")
		if d := w.awaitDrift(i + 1); object.JSON(d.Changes) != `[{"path":"/data/v","old":"(redacted)","new":"(redacted)"}]` {
			t.Errorf("%s: changes %s", name, object.JSON(d.Changes))
		}
	}
	w.awaitAlert("derived")
	w.search("edict drift", w.edict(3, "drift -n $NS", "found"))

	// The rival knows no Secret, and wants what the first profile has put them in.
	plain := cm("derived", "x") + cm("scripted", "x") + cm("from-secret", "x") + cm("open", "x")
	rival := "tier: 1\n" + refs("plain") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", "") + chart(repository.URL, "finder", "1.0.0", "values: 'plain: true'")
	w.c.apply(cm("open", "no-secret"))
	planned := w.planner().run(sourceFile("plain", "", plain)+profileFile("rival", "", rival), 3)
	w.must(w.contains(planned, redact.Mask, "no-secret"))
	w.search("edict plan", planned)
	w.source("plain", "", "a", plain)
	rows := w.profile("rival", dryRun+rival).report(w.c)
	for _, name := range names[:5] {
		w.must(w.contains(rows["ConfigMap/"+name].Message, "/data/v: "+redact.Mask))
	}
	w.must(w.contains(rows["ConfigMap/open"].Message, "no-secret"))
	w.searchHub()

	p.set(dryRun + content)
	p.await(edictv1.ReasonDryRun)
	store()
	p.await(edictv1.ReasonDryRun, "4 Update, 1 Update Values")
	w.expectRow(p.report(w.c), "ConfigMap/charted", configv1.ActionUpdate, "/data/v: "+redact.Mask)
	w.searchHub()
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	w := newPlanter(t)
	w.secretSource("token", "", "v", w.marker("a template resource"))
	w.secretSource("values", "", "values", "v: "+w.marker("valuesFrom"))
	w.secretSource("manifests", "", "a", "kind: ConfigMap\ndata: !!int "+w.marker("a source"))
	w.plantInCluster("looked")
	repository := w.charts()
	fromSource := func(name, annotations, text string) string {
		w.source(name, annotations, "a", text)
		return withToken + refs(name)
	}
	fromChart := func(name, extra, text string) string {
		w.must(repository.PublishFiles(name, "1.0.0", w.templates(text)))
		return "helmCharts:\n" + chart(repository.URL, name, "1.0.0", extra)
	}
	const (
		fromLookup = `((lookup "v1" "Secret" "$NS" "looked").data.v | b64dec` + derive + ")"
		fromValues = "(.Values.v" + derive + ")"
		valuesFrom = "valuesFrom: [{kind: Secret, name: values}]"
		invalid    = edictv1.ReasonInvalidInput
		failed     = edictv1.ReasonFailed
	)
	badLabel := func(name, value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS, labels: {a: '!{{ " + value + " }}'}}}"
	}
	cases := []struct{ spec, reason, says string }{
		{fromSource("fails", templated, "\n{{ fail "+fromToken+" }}"), invalid, "key a, line 2: " + redact.Withheld},
		{fromSource("garbled", templated, "a: !!int {{ "+fromToken+" }}"), invalid, redact.Withheld},
		{fromSource("refused", templated, badLabel("a", fromToken)), failed, "Invalid value"},
		{fromSource("script", "projectsveltos.io/lua: ok", luaSource("error("+luaToken+")")), invalid, "key a, line 2: " + redact.Withheld},
		{"policyRefs: [{kind: Secret, name: manifests}]", invalid, "Secret $NS/manifests, key a"},
		{fromChart("fails", valuesFrom, "\n{{ fail "+fromValues+" }}"), invalid, "templates/0.yaml:2: " + redact.Withheld},
		{fromChart("garbled", valuesFrom, "a: !!int {{ "+fromValues+" }}"), invalid, "templates/0.yaml: " + redact.Withheld},
		{fromChart("refused", valuesFrom, badLabel("b", fromValues)), failed, "Invalid value"},
		{fromChart("requires", "", "{{ required "+fromLookup+" nil }}"), failed, "templates/0.yaml:1: " + redact.Withheld},
		{fromChart("copies", "", badLabel("c", fromLookup)), failed, "Invalid value"},
		{"validateHealths: [{name: c, featureID: Resources, version: v1, kind: Secret, namespace: $NS, script: 'function evaluate() return {message = \"it has \" .. " +
			"string.sub(base64Decode(obj.data.v or \"\"), 1, 16)} end', labelFilters: [{key: planted, operation: Has}]}]\n" + fromSource("checked", "", cm("checked", "1")),
			edictv1.ReasonProvisioning, "it has " + redact.Mask},
		{fromChart("open", "", `{{ fail "no secret" }}`), invalid, "no secret"},
	}
	var (
		profiles []profile
		files    string
	)
	for i, c := range cases {
		profiles, files = append(profiles, w.profile(strconv.Itoa(i), c.spec)), files+profileFile("new"+strconv.Itoa(i), "", "tier: 1\n"+c.spec)
	}

	config, err := clientcmd.Load(w.c.Kubeconfig())
	w.must(err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: w.marker("a kubeconfig's token")}
	}
	stranger, err := clientcmd.Write(*config)
	w.must(err)
	kubeconfigs := map[string][]byte{"stranger": stranger, "garbled": []byte("users: *" + w.marker("a broken kubeconfig"))}
	for name, kubeconfig := range kubeconfigs {
		w.must(suite.fleet.Register(w.Context(), w.ns, name, kubeconfig, nil))
	}

	for i, c := range cases {
		profiles[i].await(c.reason, c.says)
	}
	for name := range kubeconfigs {
		w.eventually(func() error {
			return w.hub.checkChanged((&managed{server: w.hub, name: name}).ref(), "/status/failureMessage", "")
		})
	}
	w.awaitAlert(string(edictv1.EventDeployFailed))
	w.search("edict plan", w.planner().run(files, 1))
	w.search("edict status", w.edict(3, "status -n $NS -o json", redact.Withheld))
	w.searchHub()
}

func TestSecretsOfEarlierRevisionsStayHidden(t *testing.T) {
	w := newPlanter(t)
	repository := w.charts()
	w.plantInCluster("looked")
	w.secretSource("values", "", "values", "v: "+w.marker("valuesFrom"))
	for _, name := range []string{"ours", "theirs"} {
		w.must(repository.PublishFiles(name, "1.0.0", w.templates(cm(name, "1"))))
		w.must(repository.PublishFiles(name, "2.0.0", w.templates("{{ fail (.Values.v"+derive+") }}")))
	}
	w.c.helm("install", "theirs", "theirs", "--repo", repository.URL, "--version", "1.0.0", "--set", "v="+w.marker("a release made by hand"))
	const reuse = "options: {upgradeOptions: {reuseValues: true}}"
	ours := w.profile("ours", "helmCharts:\n"+chart(repository.URL, "ours", "1.0.0", "valuesFrom: [{kind: Secret, name: values}]"))
	ours.ready()
	next := "helmCharts:\n" + chart(repository.URL, "ours", "2.0.0", reuse)
	w.search("edict plan", w.planner().run(profileFile("ours", "", next), 1))
	ours.set(next)
	for _, p := range []profile{ours, w.profile("theirs", "helmCharts:\n"+chart(repository.URL, "theirs", "2.0.0", reuse))} {
		p.await(edictv1.ReasonInvalidInput, "templates/0.yaml:1: "+redact.Withheld)
	}
	w.searchHub()
}

func TestSecretsOfEventsStayInSecrets(t *testing.T) {
	pushOnly(t, "an EventSource that collects Secrets is refused there")
	w := newPlanter(t)
	login := w.plantInCluster("login")
	const (
		logins    = `collectResources: true` + "\n" + `resourceSelectors: [{group: "", version: v1, kind: Secret, namespace: $NS, name: login}]`
		fromEvent = "(.Resource.data.v | b64dec" + derive + ")"
	)
	w.libObject("EventSource", "logins", logins)
	w.libObject("EventSource", "broken", logins+"\naggregatedSelection: 'function evaluate() error(string.sub(base64Decode(resources[1].data.v), 1, 16)) end'")
	const part = "string.sub(base64Decode(s.data.v), 1, 16)"
	aggregated := func(name, body string) {
		w.libObject("EventSource", name, logins+"\naggregatedSelection: 'function evaluate() local s = resources[1] "+body+" return {resources = {s}} end'")
	}
	aggregated("moved", `s = {apiVersion = "v1", kind = "ConfigMap", metadata = s.metadata, data = {v = `+part+`}}`)
	aggregated("named", "s.metadata.name = "+part)
	aggregated("kept", "s.data.part, s.metadata.labels.count = "+part+", tostring(#resources * 4321)")
	w.libObject("HealthCheck", "graded", logins+`
evaluateHealth: 'function evaluate() local s = resources[1] s.metadata.labels.v = `+part+` return {resources = {{resource = s, status = "Degraded", message = "it has " .. `+part+`}}} end'`)
	w.hub.awaitCondition(w.clusterHealthCheck("", "graded"), edictv1.ConditionReady, "Unhealthy", "it has "+redact.Mask)
	w.source("answer", instantiated, "k", answer("{{ "+fromEvent+" }}"))
	w.source("fails", instantiated, "k", "{{ fail "+fromEvent+" }}")
	w.source("files", "", "k", "")
	for i, c := range []struct{ source, spec, reason, says string }{
		{"logins", refs("answer"), "Provisioned", "1/1 profiles"},
		{"logins", refs("fails"), "InvalidInput", "key k, line 1: " + redact.Withheld},
		{"logins", "configMapGenerator: [{namespace: $NS, name: answer, nameFormat: $NS}]", "InvalidInput", "use spec.secretGenerator"},
		{"logins", "kustomizationRefs: [{kind: ConfigMap, name: files, values: {V: '{{ " + fromEvent + " }}'}}]", "InvalidInput", "values.V would store a Secret's values in the clear"},
		{"logins", "profileNameFormat: '{{ " + fromEvent + " | lower }}'", "InvalidInput", "profileNameFormat would store"},
		{"moved", refs("answer"), "Failed", "may hold a Secret's values in the clear"},
		{"named", refs("answer"), "Failed", "may hold a Secret's values in the clear"},
		{"kept", "profileNameFormat: '$NS-{{ .Resource.metadata.labels.count }}'\n" + refs("files"), "Provisioned", "1/1 profiles"},
		{"broken", refs("answer"), "Failed", "line 1: " + redact.Withheld},
	} {
		made := w.libObject("EventTrigger", strconv.Itoa(i), "sourceClusterSelector: {matchLabels: {source: $NS}}\noneForEvent: true\neventSourceName: $NS-"+c.source+"\n"+c.spec)
		trigger{w: w.world, ref: made}.await(c.reason, c.says)
	}
	w.c.expect(configMap("for-login"), "/data/v", strings.ToUpper(login[:16]))
	w.searchHub()

	w.c.await(configMap("for-login"), "/data/v", strings.ToUpper(w.plantInCluster("login")[:16]))
	w.searchHub()
}
