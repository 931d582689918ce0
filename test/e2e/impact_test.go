package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/test/sandbox"
)

// workload is a controller of that kind, or a Pod, whose one container has these fields.
func workload(kind, namespace, name, container string) string {
	pod := fmt.Sprintf("{containers: [{name: app, %s}]", container)
	template := fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: %s}}", name, pod)
	apiVersion, spec := "apps/v1", fmt.Sprintf("{selector: {matchLabels: {app: %s}}, %s}", name, template)
	switch kind {
	case "Pod":
		apiVersion, spec = "v1", pod+"}"
	case "CronJob":
		apiVersion, spec = "batch/v1", fmt.Sprintf("{schedule: '@daily', jobTemplate: {spec: {template: {spec: %s, restartPolicy: Never}}}}}", pod)
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, spec: %s}\n", apiVersion, kind, namespace, name, spec)
}

// podRule is a ClusterPolicy on Pods alone, with that rule's body.
func podRule(name, action, rule string) string {
	return fmt.Sprintf(`---
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: %s, annotations: {pod-policies.kyverno.io/autogen-controllers: none}},
  spec: {validationFailureAction: %s, rules: [{name: rule, match: {any: [{resources: {kinds: [Pod]}}]}, %s}]}}
`, name, action, rule)
}

const pinnedRule = `validate: {message: Pin it., pattern: {spec: {containers: [{image: "!*:latest"}]}}}`

// podCheck is a ValidatingPolicy on Pods.
func podCheck(name, action, expression string) string {
	return fmt.Sprintf(`---
{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: %s}, spec: {validationActions: [%s], validations: [{expression: %q, message: Pin it.}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}}
`, name, action, expression)
}

const pinnedCheck = "object.spec.containers.all(c, !c.image.endsWith(':latest'))"

func sparing(name, policy, namespace string) string {
	return fmt.Sprintf(`---
{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: %s, namespace: $NS},
  spec: {exceptions: [{policyName: %s, ruleNames: [rule]}], match: {any: [{resources: {kinds: [Pod], namespaces: [%s]}}]}}}
`, name, policy, namespace)
}

func (w *world) kyvernoCommand() string {
	w.Helper()
	path, err := sandbox.KyvernoCommand(w.Context())
	if errors.Is(err, sandbox.ErrNoBinary) {
		w.Skip(err)
	}
	w.must(err)
	return path
}

// expectVerdicts takes each as "Kind name: Before>After".
func (p planner) expectVerdicts(plan output.Plan, want ...string) {
	p.w.Helper()
	var got []string
	for _, v := range plan.Impact.Verdicts {
		got = append(got, fmt.Sprintf("%s %s: %s>%s", v.Workload.Kind, v.Workload.Name, v.Before, v.After))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		p.w.Errorf("the verdicts (-want +got):\n%s\n%s", diff, object.JSON(plan.Impact))
	}
}

// withWorkloads gives a cluster of its own with Kyverno, whose exceptions are on.
func withWorkloads(w *world) *kyverno {
	k := newKyvernoWith(w, "*", `values: 'features: {policyExceptions: {enabled: true, namespace: "*"}}'`)
	const latest, pinned = `image: "shop:latest"`, `image: "shop:1"`
	k.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: storefront}}}` + "\n" + namespace("tools") +
		strings.Replace(workload("Deployment", "shop", "idle", latest), "spec: {selector", "spec: {replicas: 0, selector", 1) +
		workload("Deployment", "shop", "good", pinned) + workload("CronJob", "tools", "nightly", latest) + workload("StatefulSet", "shop", "db", latest) +
		workload("Deployment", "kube-system", "spared", latest))
	for i := range 3 {
		k.apply(strings.Replace(workload("Pod", "shop", fmt.Sprint("db-", i), latest), "metadata: {", fmt.Sprintf(
			"metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true, uid: %s}], ", k.uid(ref{"apps/v1", "StatefulSet", "shop", "db"})), 1))
	}
	return k
}

func TestImpact(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	flags := []string{"--impact", "--kyverno-command", w.kyvernoCommand()}
	k, cli := withWorkloads(w), w.planner()
	source := func(manifests ...string) string { return sourceFile("s", "", append(manifests, cm("anchor", "1"))...) }
	with := func(more ...string) []string { return slices.Concat(flags, more) }
	audit, enforce := podRule("pinned", "Audit", pinnedRule), podRule("pinned", "Enforce", pinnedRule)
	w.hub.apply(source(audit))
	p := w.profile("p", refs("s"))
	p.ready()

	// A CronJob between runs and a Deployment at zero count, Pods fold, and what Kyverno never sees is spared.
	k.proxy.Reset()
	cli.expectVerdicts(cli.plan(source(enforce), 3, flags...), "CronJob nightly: Reported>Refused", "Deployment idle: Reported>Refused", "StatefulSet db: Reported>Refused")
	k.expectWrites(0)
	text := cli.run(source(enforce), 1, with("--by-label", "team", "--fail-on-refusal")...)
	w.must(w.contains(text, "Stricter\n  ClusterPolicy pinned: Audit to Enforce in $NS/c\n", `
  3 workloads would be refused
    team=(none)
      CronJob tools/nightly (its Pod template) in $NS/c: ClusterPolicy pinned: validation error: Pin it.`, `
    team=storefront
      Deployment shop/idle (its Pod template) in $NS/c`, "StatefulSet shop/db (its Pod db-0)", "Impact: 3 of the 4 workloads judged would be refused.\n"))
	if !strings.HasPrefix(text, "Stricter\n") || strings.Contains(text, "Not judged") {
		t.Errorf("the plan:\n%s", text)
	}
	w.must(w.contains(cli.run(source(enforce), 3, with("-o", "markdown")...), "**Impact: 3 of", "#### Stricter", "`CronJob tools/nightly (its Pod template)`"))
	w.must(w.contains(cli.run(source(enforce, sparing("shop", "pinned", "shop")), 3), "Looser\n  PolicyException $NS/shop: new exception in $NS/c\n"))

	// A mutation that comes with the change mends what is made from a template.
	mends := podRule("mend", "Audit", `mutate: {patchStrategicMerge: {spec: {containers: [{name: app, image: "shop:2"}]}}}`)
	cli.expectVerdicts(cli.plan(source(enforce, mends), 3, with("--fail-on-refusal")...), "CronJob nightly: Reported>Allowed", "Deployment idle: Reported>Allowed", "StatefulSet db: Reported>Allowed")

	if !k.engine.Real {
		// A real Kyverno refuses some of these outright.
		expectUnjudged(cli, func(policies ...string) string { return source(append(policies, audit)...) }, with("--fail-on-refusal"))
	}
	w.must(w.contains(cli.run(source(enforce), 1, "--impact", "--kyverno-command", "absent"), "Impact: unknown", "the command absent is missing", "--kyverno-command"))

	// A ConfigMap that a rule reads is part of the policy, and a namespace's labels are heeded.
	listed := strings.Replace(podRule("listed", "Enforce", `context: [{name: list, configMap: {namespace: $NS, name: list}}],
  validate: {deny: {conditions: {all: [{key: "{{ request.object.spec.containers[0].image }}", operator: NotEquals, value: "{{ list.data.v }}"}]}}}`),
		"kinds: [Pod]", "kinds: [Pod], namespaceSelector: {matchLabels: {team: storefront}}", 1)
	w.hub.apply(source(enforce, listed, cm("list", "shop:latest"), sparing("tools", "pinned", "tools")))
	k.await(configMap("list"), "/data/v", "shop:latest")
	p.ready()
	cli.expectVerdicts(cli.plan(source(enforce, listed, cm("list", "shop:1")), 3, flags...),
		"Deployment good: Refused>Allowed", "Deployment idle: Allowed>Refused", "StatefulSet db: Allowed>Refused", "CronJob nightly: Allowed>Refused")

	// The successor lacks the exception, and judges controllers too.
	replaced := cli.plan(source(podCheck("pinned", "Deny", pinnedCheck), listed, cm("list", "shop:latest")), 3, flags...)
	cli.expectVerdicts(replaced, "CronJob nightly: Allowed>Refused")
	if a := replaced.Impact.Agreements; len(a) != 1 || a[0].Old != "ClusterPolicy pinned" || a[0].Agree != 4 || len(a[0].Differ) != 5 {
		t.Errorf("the agreement: %s", object.JSON(a))
	}
	w.must(w.contains(object.JSON(replaced.Shifts), `"direction":"Looser","group":"kyverno.io","kind":"ClusterPolicy","name":"pinned","what":"enforced, and removed"`, "exception removed", "new, and enforced"))

	w.edict(0, "policies -n $NS", "listed   Kyverno   ClusterPolicy   $NS-p", "Enforce   alike")
	w.edict(3, "policies -n $NS --deprecated", "$NS/tools", "PolicyException", "Kyverno 1.20 refuses")
	if !k.engine.Real {
		upgrade := strings.Replace(w.hub.get(k.chart.ref(), "/spec"), "features:", `sandbox: {version: 1.20.0}\nfeatures:`, 1)
		file := fmt.Sprintf("{apiVersion: %s, kind: ClusterProfile, metadata: {name: %s}, spec: %s}\n", configAPI, k.chart.name, upgrade)
		w.must(w.contains(cli.run(file, 3), "3 objects of the kyverno.io kinds in $NS/c: Kyverno 1.20.0 refuses", "    ClusterPolicy pinned\n"))
		w.must(w.contains(cli.run(file+source(audit), 3, flags...), "Kyverno's policies in $NS/c: they were judged by", "and the cluster runs Kyverno 1.20.0"))
	}
}

// expectUnjudged holds that what the command passes over in silence never reads as no impact.
func expectUnjudged(cli planner, source func(...string) string, flags []string) {
	cli.w.Helper()
	unjudged := cli.plan(source(
		podRule("malformed", "Enforce", "validate: {patern: {}}"),
		strings.Replace(podRule("updates", "Enforce", pinnedRule), "kinds: [Pod]", "kinds: [Pod], operations: [UPDATE]", 1),
		podRule("asks", "Enforce", "context: [{name: all, apiCall: {urlPath: /api/v1/pods}}], "+pinnedRule),
		podCheck("calls", "Deny", "http.Get('http://127.0.0.1:1').ok"),
		podCheck("errs", "Deny", "object.spec.absent == ''"),
	), 1, flags...)
	cli.expectVerdicts(unjudged)
	reasons := map[string]string{}
	for _, u := range unjudged.Impact.Unjudged {
		reasons[u.Policy] = u.Reason
	}
	for policy, want := range map[string]string{
		"ClusterPolicy malformed": "patern", "ClusterPolicy updates": "acts only on updates", "ClusterPolicy asks": "reads data", "ValidatingPolicy calls": "reads data", "ValidatingPolicy errs": "no such key: absent",
	} {
		cli.w.must(cli.w.contains(reasons[policy], want))
	}
}

func nativeCheck(name, policy, binding string) string {
	return fmt.Sprintf(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {%s,
  matchConstraints: {resourceRules: [{apiGroups: ["", apps, batch], apiVersions: [v1], operations: [CREATE], resources: [pods, deployments, cronjobs]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny], %[3]s}}
`, name, policy, binding)
}

// refusedBy sends each workload again as a dry run, and then a Pod from its template. It gives "Kind namespace/name: policy" for each refusal.
func (m *managed) refusedBy(manifests string) (refusals []string) {
	m.w.Helper()
	for _, o := range m.w.decode(manifests) {
		requests := []*unstructured.Unstructured{o}
		for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
			if template, found, _ := unstructured.NestedMap(o.Object, path...); found {
				pod := object.Wrap(template)
				pod.SetAPIVersion("v1")
				pod.SetKind("Pod")
				pod.SetNamespace(o.GetNamespace())
				pod.SetName(o.GetName() + "-pod")
				requests = append(requests, pod)
			}
		}
		for _, request := range requests {
			err := m.Client.Create(m.w.Context(), request.DeepCopy(), client.DryRunAll)
			if err == nil || apierrors.IsAlreadyExists(err) {
				continue
			}
			refusal, denied := policyengine.ReadRefusal(err.Error())
			if !denied {
				m.w.Fatal(err)
			}
			for _, policy := range slices.Concat(refusal.Violated, refusal.Broken) {
				refusals = append(refusals, fmt.Sprintf("%s: %s", object.KeyOf(o.Object), policy))
			}
		}
	}
	slices.Sort(refusals)
	return slices.Compact(refusals)
}

// predicted words a plan's refusals as refusedBy does.
func predicted(plan output.Plan) (refusals []string) {
	for _, v := range plan.Impact.Verdicts {
		if _, policy, _ := strings.Cut(v.Policy, " "); v.After == output.Refused {
			refusals = append(refusals, fmt.Sprintf("%s: %s", v.Workload, policy))
		}
	}
	slices.Sort(refusals)
	return refusals
}

func TestImpactEqualsWhatTheAPIServerRefuses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, cli := w.registerOwn("c"), w.planner()
	workloads := workload("Deployment", "shop", "web", `image: "web:1"`) + workload("Deployment", "tools", "ci", `image: "ci:latest", resources: {limits: {cpu: "1"}}`) +
		workload("CronJob", "shop", "nightly", `image: "job:latest"`) + workload("Pod", "tools", "shell", `image: "sh:1"`) + workload("StatefulSet", "shop", "db", `image: "db:1"`)
	c.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: storefront}}}` + "\n" + namespace("tools") + workloads +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: allowed, namespace: shop}, data: {image: 'web:1'}}")
	const pods = `matchConditions: [{name: pods, expression: "object.kind == 'Pod'"}], `
	const allowed = pods + `paramKind: {apiVersion: v1, kind: ConfigMap}, variables: [{name: image, expression: "object.spec.containers[0].image"}], validations: [{expression: "variables.image == params.data.image"}]`
	w.source("s", "", "a", "")
	p := w.profile("p", refs("s"))
	for _, policy := range []string{
		nativeCheck("pinned", pods+fmt.Sprintf("validations: [{expression: %q}]", pinnedCheck), "matchResources: {}"),
		nativeCheck("requests", pods+`validations: [{expression: "has(object.spec.containers[0].resources.requests)"}]`, "matchResources: {objectSelector: {matchExpressions: [{key: app, operator: Exists}]}}"),
		nativeCheck("teams", `validations: [{expression: "namespaceObject.metadata.labels.team != ''"}]`, "matchResources: {}"),
		nativeCheck("parameters", allowed, "paramRef: {name: allowed, parameterNotFoundAction: Allow}"),
		nativeCheck("absent", allowed, "paramRef: {name: allowed, parameterNotFoundAction: Deny}, matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: tools}}}"),
	} {
		p.ready()
		plan := cli.plan(sourceFile("s", "", policy), 3, "--impact")
		if len(predicted(plan)) == 0 || len(plan.Impact.Unjudged) > 0 {
			t.Fatalf("the impact of %s is %s", policy, object.JSON(plan.Impact))
		}
		w.source("s", "", "a", policy)
		w.eventually(func() error {
			if diff := cmp.Diff(c.refusedBy(workloads), predicted(plan)); diff != "" {
				return fmt.Errorf("(-refused +predicted):\n%s", diff)
			}
			return nil
		})
	}
}
