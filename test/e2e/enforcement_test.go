package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

// admissionPolicy admits the Secrets of the test's namespace for which the expression holds.
func admissionPolicy(expression string) string {
	return `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    objectSelector: {matchLabels: {probed: "yes"}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: "` + expression + `", message: not this one}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
`
}

const refusesBad = "object.metadata.name != 'bad'"

func probe(name, verdict, extra string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS, labels: {probed: 'yes'}, annotations: {edict.dev/probe: %s}}, %s}\n", name, verdict, extra)
}

var bothProbes = probe("bad", "deny", "") + probe("good", "allow", "")

func TestAPolicyThatBlocksEverythingStopsAtTheFirstCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fleet := w.registerAll("env=dev", "env=prod")
	in := w.inbox("hook")
	w.alertRoute("DeployFailed", "hook:Webhook")
	commit := func(expression string) {
		w.source("s", "", "a", namespace("$NS"), "b", admissionPolicy(expression)+bothProbes)
	}
	commit(refusesBad)
	p := w.profile("p", "maxUpdate: 1\n"+refs("s"))
	p.ready()
	w.hub.awaitCondition(p.summary(fleet[1]), edictv1.ConditionReady, edictv1.ReasonProvisioned, "2 probes passed")
	fleet[1].expectAbsent(ref{"v1", "Secret", "$NS", "good"})

	fleet[1].proxy.Reset()
	commit("false")
	p.await(edictv1.ReasonBlocksTooMuch, "$NS/c0: a policy blocks too much: the probe Secret $NS/good expects allow, but ", "not this one", "$NS/c1: waiting for its turn")
	w.hub.expect(p.summary(fleet[0]), "/status/probes/1/passed", "false")
	w.must(w.contains(in.await("DeployFailed/Firing")[0].Text, "$NS/c0", "BlocksTooMuch"))
	fleet[1].expectWrites(0)
	commit(refusesBad)
	p.ready()

	fleet[1].delete(ref{"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", "$NS"})
	p.await(edictv1.ReasonNotEnforced, "$NS/c1: ", "Binding $NS is not in the cluster", "the probe Secret $NS/bad expects deny, but admission allowed it")
}

func TestOnlyAVerdictOfAdmissionIsADenial(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	c.apply(namespace("$NS") + "\n" + admissionPolicy("object.metadata.name != 'broken' ? "+refusesBad+" : object.data.absent == ''") + `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: down.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:1"}
  objectSelector: {matchLabels: {webhook: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
`)
	w.source("s", "", "a", probe("bad", "deny", "")+probe("broken", "deny", "")+probe("schema", "deny", "data: {'not a key': ''}")+
		strings.Replace(probe("webhook", "deny", ""), "probed: 'yes'", "webhook: $NS", 1)+
		probe("bad", "deny, edict.dev/probe-message: another policy", "")+
		strings.Replace(probe("homeless", "deny", ""), "$NS", "$NS-absent", 1))
	p := w.profile("p", refs("s"))
	p.await(edictv1.ReasonNotEnforced)
	for i, want := range []string{"", "resulted in error", "no verdict", "failed calling webhook", `does not say "another policy"`, "not found"} {
		w.eventually(func() error {
			return w.contains(w.hub.get(p.summary(c), fmt.Sprintf("/status/probes/%d/message", i)), want)
		})
		w.hub.await(p.summary(c), fmt.Sprintf("/status/probes/%d/passed", i), fmt.Sprint(i == 0))
	}
	c.expectWrites(0)
	w.source("s", "", "a", probe("bad", "refuse", ""))
	p.await(edictv1.ReasonInvalidInput, "key a, line 2", `edict.dev/probe is "refuse"`)
}

// Not parallel: it restarts the hub.
func TestAChartsProbesAreNeverStored(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0)
	repository := w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(admissionPolicy(refusesBad), bothProbes)))
	p := w.profile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	w.hub.awaitCondition(p.summary(c), edictv1.ConditionReady, edictv1.ReasonProvisioned, "2 probes passed")
	c.expectAbsent(ref{"v1", "Secret", "$NS", "good"})
	killHub(t)
	c.delete(ref{"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", "$NS"})
	c.proxy.Reset()
	startHub(t)
	p.await(edictv1.ReasonNotEnforced, "Secret $NS/bad expects deny")
	c.expectWrites(0)
}

// report plays the policy engine.
func (s server) report(r ref, status string) {
	s.w.Helper()
	body, err := yaml.YAMLToJSON([]byte("status: " + status))
	s.w.must(err)
	s.w.must(s.Client.Status().Patch(s.w.Context(), s.stub(r), client.RawPatch(types.MergePatchType, body)))
}

func webhooksRef(name string) ref {
	return ref{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", name}
}

// playGatekeeper refuses the constraints of one kind whose selector is not valid.
func (s server) playGatekeeper(kind string) (stop func()) {
	s.w.Helper()
	stop, err := s.StartWebhook(s.w.Context(), sandbox.Webhook{
		Configuration: s.w.ns, Name: "validation.gatekeeper.sh", Groups: []string{"constraints.gatekeeper.sh"}, Resources: []string{strings.ToLower(kind) + "s"},
		Judge: func(o *unstructured.Unstructured) (string, []string) {
			selector, _, _ := unstructured.NestedStringMap(o.Object, "spec", "match", "labelSelector", "matchLabels")
			if _, err := labels.ValidatedSelectorFromSet(selector); err != nil {
				return err.Error(), nil
			}
			return "", nil
		},
	})
	s.w.must(err)
	return stop
}

func TestReadyHeedsThePolicyEngine(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"Continuous", "OneTime", "ContinuousWithDriftDetection"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c := w.register("c", 0)
			// Gatekeeper's constraints may be of any kind, so this one is the test's own.
			const group = "constraints.gatekeeper.sh"
			kind := "K" + w.ns
			c.apply(crd(group, kind))
			manifest := func(name string) string {
				return fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, spec: {}}", group, kind, name)
			}
			plain, charted := ref{group + "/v1", kind, "", "plain"}, ref{group + "/v1", kind, "", "charted"}
			w.source("s", "", "a", manifest("plain"))
			repository := w.charts()
			w.must(repository.PublishFiles("app", "1.0.0", w.templates(manifest("charted"))))
			p := w.profile("p", "syncMode: "+mode+"\n"+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
			p.await(edictv1.ReasonUnconfirmed, "no policy engine has answered")
			w.hub.expect(p.summary(c), "/status/featureSummaries/0/status", "Provisioned")
			w.hub.expect(p.summary(c), "/status/featureSummaries/1/status", "Provisioned")
			w.hub.awaitCondition(p.ref(), edictv1.ConditionConfirmed, edictv1.ReasonUnconfirmed, "2 unconfirmed", "plain", "charted")

			stop := c.playGatekeeper(kind)
			const enforced = "{byPod: [{id: pod, observedGeneration: 1, enforced: true}]}"
			c.report(plain, enforced)
			c.report(charted, "{byPod: [{id: pod, observedGeneration: 1, errors: [{message: no such template}]}]}")
			p.await(edictv1.ReasonNotEnforced, "charted is not ready, says its engine: pod: no such template")
			c.report(charted, enforced)
			p.ready()
			w.hub.expect(p.summary(c), "/status/unconfirmed", "")

			stop()
			p.await(edictv1.ReasonNotEnforced, "Gatekeeper is down, as its webhook validation.gatekeeper.sh does not answer")
			c.delete(webhooksRef("$NS"))
			p.await(edictv1.ReasonNotEnforced, "Gatekeeper is down or its webhook is not registered")
			c.playGatekeeper(kind)
			p.ready()

			if c.delete(plain); mode == "ContinuousWithDriftDetection" {
				p.await(edictv1.ReasonUnconfirmed, "Gatekeeper has not reported on this content", "plain")
			} else {
				p.await(edictv1.ReasonNotEnforced, "plain is not in the cluster")
			}
		})
	}
}

// The probe is of the profile base, and the policy that it meets is of company, which depends on base.
// Not parallel: it restarts the hub.
func TestTheProfileWhosePolicyRefusesIsBlamed(t *testing.T) {
	w := newWorld(t)
	fleet := w.registerAll("env=dev", "env=prod")
	w.source("base", "", "a", namespace("$NS")+probe("good", "allow", ""))
	commit := func(expression string) { w.source("company", "", "a", admissionPolicy(expression)) }
	commit(refusesBad)
	base := w.profile("base", refs("base"))
	company := w.profile("company", "maxUpdate: 1\ndependsOn: ["+base.name+"]\n"+refs("company"))
	company.ready()

	fleet[1].proxy.Reset()
	commit("false")
	company.await(edictv1.ReasonBlocksTooMuch, "$NS/c0: a policy blocks too much: the probe Secret $NS/good of ClusterProfile "+base.name)
	base.awaitWarning(fleet[0], "a policy of ClusterProfile "+company.name+" refuses the probe")
	base.ready()
	killHub(t)
	startHub(t, "--enforcement-interval=10s")
	fleet[0].idle(4)
	company.await(edictv1.ReasonBlocksTooMuch)
	fleet[1].expectWrites(0)
	killHub(t)
	startHub(t)
	commit(refusesBad)
	company.ready()
}

func TestOnlyAProfilesOwnPolicyProvesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	c.apply(namespace("$NS") + "\n" + namedPolicy("other", refusesBad))
	w.source("s", "", "a", namedPolicy("own", "true")+probe("bad", "deny", ""))
	p := w.profile("p", refs("s"))
	p.await(edictv1.ReasonNotEnforced, "the denial comes from $NS-other, which is no policy of this profile")

	late, binding, _ := strings.Cut(namedPolicy("late", "true"), "\n---")
	w.source("s", "", "a", namedPolicy("own", "true"), "b", binding)
	p.await(edictv1.ReasonNotEnforced, "binds the policy $NS-late, which is not in the cluster")
	c.apply(late)
	p.ready()
}

func TestARolloutWaitsForTheEngine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fleet := w.registerAll("env=dev", "env=prod")
	const group = "constraints.gatekeeper.sh"
	kind := "K" + w.ns
	for _, c := range fleet {
		c.apply(crd(group, kind))
		c.playGatekeeper(kind)
	}
	constraint := ref{group + "/v1", kind, "", "one"}
	w.source("s", "", "a", fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: one}, spec: {}}", group, kind))
	p := w.profile("p", "maxUpdate: 1\n"+refs("s"))
	p.await(edictv1.ReasonUnconfirmed, "$NS/c0: 1 unconfirmed")
	fleet[1].idle(3)
	fleet[1].expectAbsent(constraint)
	fleet[0].report(constraint, "{byPod: [{id: pod, observedGeneration: 1, enforced: true}]}")
	p.await(edictv1.ReasonUnconfirmed, "$NS/c1: 1 unconfirmed")
}
