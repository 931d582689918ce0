package eventtrigger

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/templates"
)

// scene is a trigger, and one object whose field v holds value.
type scene struct {
	spec, value string
	// secret makes the object a Secret.
	secret, trusted bool
}

// hubObjects are the annotations and the one value of each ConfigMap and Secret, by name.
var hubObjects = map[string]struct{ annotations, value string }{
	"instantiated": {triggerv1.InstantiateAnnotation, "v: {{ .Resource.v }}"},
	"twice":        {triggerv1.InstantiateAnnotation + " " + configv1.TemplateAnnotation, "v: {{ .Resource.v }}"},
	"script":       {triggerv1.InstantiateAnnotation + " " + configv1.LuaAnnotation, "x = '{{ .Resource.v }}'"},
	"random":       {triggerv1.InstantiateAnnotation, "v: {{ .Resource.v }}-{{ randAlphaNum 30 }}"},
	"tracked":      {triggerv1.InstantiateAnnotation + " argocd.argoproj.io/tracking-id team", "v"},
	"plain":        {"", "v: {{ .Resource.v }}"},
	"tier-gold":    {"", ""},
	"generated":    {triggerv1.GeneratedAnnotation, "{{ fail `ran` }}"},
}

func readHub(_ context.Context, kind string, name types.NamespacedName) (map[string]any, error) {
	o, exists := hubObjects[name.Name]
	if name.Name == "unreadable" {
		return nil, context.DeadlineExceeded
	} else if !exists {
		return nil, nil
	}
	annotations := map[string]any{}
	for key := range strings.FieldsSeq(o.annotations) {
		annotations[key] = object.JSON(mark{Name: name.Name})
	}
	return map[string]any{"kind": kind, "metadata": map[string]any{"name": name.Name, "annotations": annotations}, "data": map[string]any{"k": o.value}}, nil
}

func (s scene) setUp(t testing.TB) (workshop, event) {
	t.Helper()
	trigger := &triggerv1.EventTrigger{}
	if err := yaml.UnmarshalStrict([]byte(s.spec), &trigger.Spec); err != nil {
		t.Fatal(err)
	}
	trigger.Annotations = map[string]string{triggerv1.TrustAnnotation: fmt.Sprint(s.trusted)}
	resource := map[string]any{"apiVersion": "v1", "kind": "Service", "v": s.value}
	if s.secret {
		resource["kind"], resource["stringData"] = "Secret", map[string]any{"v": s.value}
	}
	all := event{identity: identity{pair: pair{"t", "fleet", "c"}}, source: "s", data: templates.Event{
		Cluster:  map[string]any{"metadata": map[string]any{"namespace": "fleet", "name": "c"}},
		Matching: []templates.MatchingResource{{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web"}}, Resources: []map[string]any{resource},
	}}
	return workshop{trigger: trigger, templates: templates.NewEngine(), namespace: "hub", read: readHub}, all.split()[0]
}

func (s scene) build(t *testing.T) (bundle, error) {
	t.Helper()
	w, e := s.setUp(t)
	return w.build(t.Context(), e)
}

func (s scene) must(t *testing.T) bundle {
	t.Helper()
	made, err := s.build(t)
	if err != nil {
		t.Fatalf("%s: %v", s.spec, err)
	}
	return made
}

func policy(fields string) string { return "policyRefs: [{kind: ConfigMap, " + fields + "}]\n" }

func chart(url, fields string) string {
	return fmt.Sprintf("helmCharts: [{repositoryURL: '%s', releaseName: r, releaseNamespace: ns, %s}]\n", url, fields)
}

const (
	generator = "configMapGenerator: [{name: plain, nameFormat: 'for-{{ .MatchingResource.Name }}'}]\n"
	loopback  = "http://127.0.0.1:1"
)

func resourceRef(kind, namespace, name string) string {
	return fmt.Sprintf("templateResourceRefs: [{identifier: I, resource: {apiVersion: v1, kind: %s, namespace: '%s', name: '%s'}}]\n", kind, namespace, name)
}

// Names are stored: a change to one would make an upgrade replace every profile.
func TestNamesAreFixed(t *testing.T) {
	made := scene{spec: policy("name: instantiated")}.must(t)
	identity := []string{"t", "fleet", "c", "Service shop/web"}
	if got, want := made.profile.name.Name, "sveltos-"+object.Digest(identity...)[:20]; got != want {
		t.Errorf("the profile is %s, want %s", got, want)
	}
	if got, want := made.copies[0].name.String(), "hub/sveltos-"+object.Digest(append(identity, "ConfigMap", "fleet", "instantiated")...)[:20]; got != want {
		t.Errorf("the copy is %s, want %s", got, want)
	}
}

func TestEveryProfileFieldIsPassedOn(t *testing.T) {
	const check = "[{name: c, featureID: Helm, script: '{{ x }}'}]"
	text := `{syncMode: DryRun, stopMatchingBehavior: LeavePolicies, tier: 7, maxUpdate: 30%, continueOnConflict: true, reloader: true, dependsOn: [a],
patches: [{patch: '{{ .Cluster }}'}], patchesFrom: [{kind: ConfigMap, namespace: a, name: plain}], driftExclusions: [{paths: [/a]}],
extraLabels: {a: b}, extraAnnotations: {a: b}, templateResourceRefs: [{identifier: I, optional: true, watchFields: [a], resource: {name: a}}],
policyRefs: [{kind: GitRepository, namespace: a, name: b, path: '{{ .Cluster }}', tier: 3, force: true, optional: true, deploymentType: Local}, {remoteURL: {url: u}}],
kustomizationRefs: [{kind: Bucket, namespace: a, name: b, components: [c], values: {a: '{{ .MgmtResources }}'}, targetNamespace: t}],
helmCharts: [{repositoryURL: 'gitrepository://a/b/c', releaseName: r, releaseNamespace: a, values: 'a: b', options: {wait: true}}],
preDeployChecks: ` + check + ", validateHealths: " + check + ", preDeleteChecks: " + check + ", postDeleteChecks: " + check + "}"
	got, want := scene{spec: text}.must(t).profile.spec, &configv1.Spec{}
	if err := yaml.UnmarshalStrict([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	want.ClusterRefs = got.ClusterRefs
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	absent := []string{"ClusterSelector", "SetRefs", "ContinueOnError", "MaxConsecutiveFailures"}
	for field, value := range reflect.ValueOf(*got).Fields() {
		if value.IsZero() != slices.Contains(absent, field.Name) {
			t.Errorf("%s must be a field of EventTrigger too, or be listed as absent", field.Name)
		}
	}
}

func TestWhatEventDataMayChoose(t *testing.T) {
	const v = "{{ .Resource.v }}"
	for _, tc := range []struct {
		spec, value string
		// refusal is empty if no trust is needed.
		refusal string
	}{
		{policy("name: 'tier-" + v + "'"), "gold", ""},
		{policy("name: plain, namespace: '{{ .ClusterNamespace }}'"), "", ""},
		{policy("name: '{{ if .Resource.v }}plain{{ end }}'"), "x", ""},
		{policy("name: '" + v + "'"), "plain", "whole name"},
		{policy("name: plain, namespace: '" + v + "'"), "other", "the namespace"},
		{policy("name: 'tier-" + v + "', namespace: hub"), "gold", "hub's own namespace"},
		{resourceRef("Secret", "", v+"-kubeconfig"), "prod", "whole name"},
		{generator + resourceRef("ConfigMap", "hub", "for-"+v), "web", ""},
		{generator + resourceRef("ConfigMap", "hub", "for-"+v), "another", "hub's own namespace"},
		{generator + resourceRef("Secret", "hub", "for-"+v), "web", "hub's own namespace"},
		{"configMapGenerator: [{name: '" + v + "', nameFormat: a}]", "plain", "whole name"},
		{"patchesFrom: [{kind: ConfigMap, name: '" + v + "'}]", "plain", "whole name"},
		{"kustomizationRefs: [{kind: Bucket, name: '" + v + "'}]", "b", "whole name"},
		{"kustomizationRefs: [{kind: Bucket, name: b, path: 'teams/" + v + "'}]", "red", ""},
		{"kustomizationRefs: [{kind: Bucket, name: b, path: 'teams/" + v + "'}]", "../admin", "add .."},
		{"kustomizationRefs: [{kind: Bucket, name: b, components: ['../" + v + "']}]", "v1.2", ""},
		{"kustomizationRefs: [{kind: Bucket, name: b, components: ['../" + v + "']}]", "..", "add .."},
		{chart(loopback+"/"+v, ""), "team", ""},
		{chart(loopback+"/a/"+v, ""), "../b", "add .."},
		{chart(loopback+v, ""), "0", "a repository"},
		{chart("gitrepository://flux/"+v+"/chart", ""), "other", "a repository"},
		{chart(loopback, "registryCredentialsConfig: {credentials: {name: '"+v+"'}}"), "other", "whole name"},
		{"destinationCluster: {name: '" + v + "'}", "peer", ""},
		{"destinationCluster: {name: peer, namespace: '" + v + "'}", "fleet", ""},
		{"destinationCluster: {name: peer, namespace: '" + v + "'}", "other", "a namespace other"},
		{policy("name: instantiated"), "x\n---\nkind: Other", "line 2 of the rendered text: event data may not start another YAML document"},
		{policy("name: instantiated"), "x\nextra: added", "key k, line 1 of the rendered text: event data may not change the YAML around it"},
		{policy("name: twice"), "x\nextra: added", "change the YAML"},
		{policy("name: instantiated"), "it's two words", ""},
		{generator + policy("name: for-web, namespace: hub"), "x\nextra: added", "change the YAML"},
		{generator, "x\nextra: added", ""},
		{"patchesFrom: [{kind: ConfigMap, name: instantiated}]", "x\nextra: added", "change the YAML"},
		{chart(loopback, "valuesFrom: [{kind: ConfigMap, name: instantiated}]"), "x\nextra: added", "change the YAML"},
		{chart(loopback, "values: 'v: "+v+"'"), "x\nextra: added", "values, line 1 of the rendered text: event data may not change the YAML"},
		{chart(loopback, "values: 'v: {{ quote .Resource.v }}'"), "x\nextra: added", ""},
		{"kustomizationRefs: [{kind: Bucket, name: b, valuesFrom: [{kind: ConfigMap, name: instantiated}]}]", "x\nextra: added", ""},
		{policy("name: plain, deploymentType: Local"), "", ""},
		{policy("name: instantiated, deploymentType: Local"), "x", "deployed to the hub"},
		{policy("name: plain, deploymentType: Local") + generator + resourceRef("ConfigMap", "hub", "for-web"), "x", "deployed to the hub"},
		{"kustomizationRefs: [{kind: Bucket, name: b, deploymentType: Local, values: {a: '" + v + "'}}]", "x", "deployed to the hub"},
	} {
		_, err := scene{spec: tc.spec, value: tc.value}.build(t)
		if (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%s with %q: got %v, want %q", tc.spec, tc.value, err, tc.refusal)
		}
		scene{spec: tc.spec, value: tc.value, trusted: true}.must(t)
	}
}

func TestWhatEvenTrustDoesNotAllow(t *testing.T) {
	for _, tc := range []struct {
		spec, value string
		kind        problem.Kind
		message     string
	}{
		{policy("name: script"), "x", problem.Invalid, "cannot be part of a Lua script"},
		{policy("name: 'a{{ .Resource.v }}'"), "{{ .ClusterName }}", problem.Invalid, "cannot be an object's name"},
		{policy("name: 'a{{ .Resource.v }}'"), "/../b", problem.Invalid, "cannot be an object's name"},
		{policy("name: absent"), "", problem.Invalid, "ConfigMap fleet/absent does not exist"},
		{policy("name: unreadable, optional: true"), "", problem.Failed, "reading ConfigMap fleet/unreadable"},
		{"configMapGenerator: [{name: generated, nameFormat: a}]", "", problem.Invalid, "never taken for a template"},
		{"configMapGenerator: [{name: plain, nameFormat: a}, {name: twice, nameFormat: a}]", "", problem.Invalid, "makes ConfigMap hub/a too"},
		{generator + "kustomizationRefs: [{kind: ConfigMap, namespace: hub, name: for-web}]", "", problem.Invalid, "cannot hold event data"},
		{"profileNameFormat: '{{ .Resource.v }}'", "Not_A_Name", problem.Invalid, `spec.profileNameFormat: "Not_A_Name" is not a valid name`},
		{"profileNameFormat: 'a{{ uuidv4 }}'", "", problem.Invalid, "would change on every render"},
		{"destinationCluster: {namespace: fleet}", "", problem.Invalid, "cannot be a cluster's name"},
		{chart(loopback, "values: '{{ .MgmtResources.I }}'"), "", problem.Invalid, "belongs to the profile's pass"},
	} {
		_, err := scene{spec: tc.spec, value: tc.value, trusted: true}.build(t)
		if err == nil || problem.From(err).Kind != tc.kind || !strings.Contains(err.Error(), tc.message) {
			t.Errorf("%s: got %v, want %q", tc.spec, err, tc.message)
		}
	}
}

func TestReferences(t *testing.T) {
	made := scene{value: "x", spec: `policyRefs: [{kind: ConfigMap, name: absent, optional: true}, {kind: ConfigMap, name: plain},
 {kind: ConfigMap, name: tracked, optional: true, tier: 5}, {kind: ConfigMap, name: tracked}]`}.must(t)
	if len(made.copies) != 1 {
		t.Fatalf("%d copies, want one for both references", len(made.copies))
	}
	name := made.copies[0].name.Name
	want := fmt.Sprintf(`[{"kind":"ConfigMap","name":"plain","namespace":"fleet"},`+
		`{"kind":"ConfigMap","name":%[1]q,"namespace":"hub","tier":5},{"kind":"ConfigMap","name":%[1]q,"namespace":"hub"}]`, name)
	if got := object.JSON(made.profile.spec.PolicyRefs); got != want {
		t.Errorf("got %s", got)
	}
	if _, kept := made.copies[0].annotations["team"]; !kept || len(made.copies[0].annotations) != 1 {
		t.Errorf("the copy has the annotations %v", made.copies[0].annotations)
	}
}

func TestSecretValuesStayInSecrets(t *testing.T) {
	const password = "hunter2-hunter2"
	made := scene{spec: policy("name: instantiated") + chart(loopback, "values: 'p: {{ .Resource.v }}'"), value: password, secret: true}.must(t)
	if strings.Contains(object.JSON(made.profile.spec), password) || len(made.copies) != 2 || made.profile.spec.HelmCharts[0].ValuesFrom[0] != made.copies[1].ref() {
		t.Errorf("the profile is %s", object.JSON(made.profile.spec))
	}
	for _, copied := range made.copies {
		if copied.kind != "Secret" || !strings.Contains(object.JSON(copied.values), password) {
			t.Errorf("%s holds %v", copied, copied.values)
		}
	}
	for _, spec := range []string{"profileNameFormat: '{{ upper .Resource.v }}'", "profileNameFormat: '{{ fail .Resource.v }}'"} {
		if _, err := (scene{spec: spec, value: password, secret: true}).build(t); err == nil || strings.Contains(strings.ToLower(err.Error()), password) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func TestVaryingValuesFollowOnlyTheirInputs(t *testing.T) {
	product := func(value string) *product {
		return scene{spec: policy("name: random"), value: value}.must(t).copies[0]
	}
	stored, seen := product("a").empty(), map[string]bool{}
	for i, step := range []struct {
		value   string
		changes bool
	}{{"a", true}, {"a", false}, {"b", true}, {"a", true}} {
		next, err := product(step.value).onto(stored)
		if err != nil {
			t.Fatal(err)
		}
		text := valuesOf(next)["k"]
		if seen[text] == step.changes || reflect.DeepEqual(next, stored) == step.changes {
			t.Errorf("step %d gave %q", i, text)
		}
		stored, seen[text] = next, true
	}
}

func TestObjectsAreToldApartByKindButNotByVersion(t *testing.T) {
	var all event
	for _, kind := range []string{"apps/v1 Deployment", "apps/v2 Deployment", "v1 Service", "serving.knative.dev/v1 Service"} {
		version, kind, _ := strings.Cut(kind, " ")
		all.data.Matching = append(all.data.Matching, templates.MatchingResource{APIVersion: version, Kind: kind, Namespace: "a", Name: "b"})
	}
	var got []string
	for _, e := range all.split() {
		got = append(got, e.Object)
	}
	if want := []string{"Deployment.apps a/b", "Service a/b", "Service.serving.knative.dev a/b"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestPastTheLimitOnlyExistingProfilesAreServed(t *testing.T) {
	events := make([]event, MaxProfiles+1)
	for i := range events {
		events[i].Object = fmt.Sprint(i)
	}
	p := &pass{held: map[identity]holdings{events[7].identity: {profiles: make([]*configv1.ClusterProfile, 1)}}}
	if got := p.limit(events[:MaxProfiles]); len(got) != MaxProfiles || len(p.findings) > 0 {
		t.Errorf("at the limit: %d events, %v", len(got), p.findings)
	}
	if got := p.limit(events); len(got) != 1 || got[0].Object != "7" || p.findings[0].reason != triggerv1.ReasonTooManyObjects {
		t.Errorf("past it: %d events, %v", len(got), p.findings)
	}
}

// BenchmarkUnchangedEvent is what a pass spends on each event that needs no write.
func BenchmarkUnchangedEvent(b *testing.B) {
	w, e := scene{spec: policy("name: instantiated"), value: "x"}.setUp(b)
	stored := map[string]client.Object{}
	for b.Loop() {
		made, err := w.build(b.Context(), e)
		if err != nil {
			b.Fatal(err)
		}
		for _, want := range append(made.copies, made.profile) {
			if stored[want.kind] == nil {
				stored[want.kind], _ = want.onto(want.empty())
			}
			if next, err := want.onto(stored[want.kind]); err != nil || claim(want, next) != nil || !equality.Semantic.DeepEqual(next, stored[want.kind]) {
				b.Fatal("it would be written", err)
			}
		}
	}
}

func TestWhatATenantsGeneratorMayMake(t *testing.T) {
	for name, want := range map[string]string{"shop--a": "<nil>", "lua-methods": "make it start with shop--", "shop--token": "would be given a token"} {
		w, e := scene{spec: "secretGenerator: [{name: plain, nameFormat: " + name + "}]"}.setUp(t)
		w.trigger.Labels = tenant.Tenant{Namespace: "shop", Name: "deployer"}.Label(map[string]string{})
		w.read = func(ctx context.Context, kind string, at types.NamespacedName) (map[string]any, error) {
			body, err := readHub(ctx, kind, at)
			if body["type"] = "Opaque"; name == "shop--token" {
				body["type"] = "kubernetes.io/service-account-token"
			}
			return body, err
		}
		if _, err := w.build(t.Context(), e); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
