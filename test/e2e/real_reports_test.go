package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/test/sandbox"
)

// runWorkloads gives the team shop a Deployment with three Pods, and the team bank a CronJob between runs.
// Both have a latest image, and the CronJob is also on the host's network.
func (m *managed) runWorkloads() {
	w := m.w
	w.Helper()
	const containers = "containers: [{name: main, image: 'app:latest'}]"
	m.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-shop, labels: {team: shop}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-bank, labels: {team: bank}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS-shop},
  spec: {replicas: 3, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {` + containers + `}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: $NS-bank},
  spec: {schedule: "0 0 * * *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, hostNetwork: true, ` + containers + `}}}}}}`)
	var sets appsv1.ReplicaSetList
	w.eventually(func() error {
		if err := m.Client.List(w.Context(), &sets, client.InNamespace(w.ns+"-shop")); err != nil || len(sets.Items) == 1 {
			return err
		}
		return fmt.Errorf("%d ReplicaSets", len(sets.Items))
	})
	for i := range 3 {
		m.applyWhenServed(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, namespace: $NS-shop,
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s, uid: %[3]s, controller: true}]}, spec: {%s}}`, sets.Items[0].Name, i, sets.Items[0].UID, containers))
	}
}

// awaitPolicies waits for "source name state fail" of each policy. Kyverno lets most of a minute pass before it reports.
func (m *managed) awaitPolicies(want ...string) {
	m.w.Helper()
	ctx, cancel := context.WithTimeout(m.w.Context(), 3*time.Minute)
	defer cancel()
	m.w.must(sandbox.Eventually(ctx, func() error {
		var (
			report edictv1.ComplianceReport
			got    []string
		)
		m.w.must(m.w.hub.Client.Get(m.w.Context(), client.ObjectKey{Namespace: m.w.ns, Name: m.name}, &report))
		for _, p := range report.Status.Policies {
			got = append(got, fmt.Sprintf("%s %s %s %d", p.Source, p.Name, p.State, p.Fail))
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("the report has %q, want %q", got, want)
		}
		return nil
	}))
}

const unjudgedTemplates = "the templates of CronJobs, DaemonSets, Deployments, Jobs, StatefulSets were not judged"

func TestRealKyvernoReports(t *testing.T) {
	needs(t, "KYVERNO_BIN", "KYVERNO_REPORTS_BIN", "KYVERNO_CHART")
	w := newWorld(t)
	k := newKyverno(w, "*")
	w.must(k.StartControllerManager(t.Context(), "clusterrole-aggregation"))
	k.runWorkloads()
	onPods := func(name, annotations, spec, pattern string) string {
		return fmt.Sprintf(`---
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: %s, annotations: {%s}}, spec: {%s rules: [{name: r,
  match: {any: [{resources: {kinds: [Pod], namespaces: ["$NS-*"]}}]}, validate: {message: Fix it., pattern: {spec: %s}}}]}}
`, name, annotations, spec, pattern)
	}
	const pinned = "{containers: [{image: '!*:latest'}]}"
	policies := onPods("pinned", "", "", pinned) + onPods("old", "", "background: false,", pinned) +
		onPods("pods", "pod-policies.kyverno.io/autogen-controllers: none", "", "{'=(hostNetwork)': false}")
	want, bank := []string{"kyverno pinned Violating 6", "kyverno old Incomplete 0", "kyverno pods Compliant 0"}, "team=bank: 1 violation"
	if k.cel {
		// This namesake finds fault with the CronJob alone.
		policies += `---
{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: pinned}, spec: {validationActions: [Audit],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]},
  validations: [{expression: "!object.spec.?hostNetwork.orValue(false)", message: Leave the host.}]}}`
		want, bank = append(want, "KyvernoValidatingPolicy pinned Violating 1"), "team=bank: 2 violations"
	}
	w.source("s", "", "a", policies)
	w.profile("p", refs("s")).ready()
	k.audit()
	k.awaitPolicies(want...)

	k.expectCompliance("pinned", 3, "$NS-shop Deployment/web (and 4 that it owns)", "$NS-bank CronJob/nightly", "CronJob, Deployment, Pod, ReplicaSet")
	k.expectCompliance("old", 3, "c Incomplete", "existing objects were not scanned: spec.background is false")
	k.expectCompliance("pods", 0, "pods scanned", unjudgedTemplates)
	k.expectCompliance("--by-label team", 3, bank, "team=shop: 1 violation")
}

func TestRealGatekeeperAudit(t *testing.T) {
	w, c, _ := newGatekeeper(t)
	c.runWorkloads()
	prefix := func(name, kinds, refused, action string) string {
		return fmt.Sprintf(`---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Prefix, metadata: {name: %s},
  spec: {match: {namespaces: ["$NS-*"], kinds: [{apiGroups: ["*"], kinds: [%s]}]}, parameters: {refused: [%s]}, enforcementAction: %s}}
`, name, kinds, refused, action)
	}
	w.source("s", "", "a", `
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: prefix}
spec:
  crd: {spec: {names: {kind: Prefix}, validation: {openAPIV3Schema: {type: object, properties: {refused: {type: array, items: {type: string}}}}}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package prefix
      violation[{"msg": "Rename it."}] { startswith(input.review.object.metadata.name, input.parameters.refused[_]) }
`+prefix("all", "Pod, ReplicaSet, Deployment, CronJob", "web, nightly", "dryrun")+prefix("pods", "Pod", "nightly", "dryrun")+
		prefix("scoped", "Deployment", "web", "scoped, scopedEnforcementActions: [{action: warn, enforcementPoints: [{name: validation.gatekeeper.sh}]}]"))
	w.profile("p", refs("s")).ready()
	c.audit()
	c.awaitPolicies("gatekeeper Prefix/all Violating 6", "gatekeeper Prefix/pods Compliant 0", "gatekeeper Prefix/scoped NoData 0")
	// The audit stamps even the constraint that it has passed over.
	w.eventually(func() error {
		return c.checkChanged(ref{"constraints.gatekeeper.sh/v1beta1", "Prefix", "", "scoped"}, "/status/auditTimestamp", "")
	})

	c.expectCompliance("all", 3, "$NS-shop Deployment/web (and 4 that it owns)", "$NS-bank CronJob/nightly", "CronJob, Deployment, Pod, ReplicaSet")
	c.expectCompliance("pods", 0, "Prefix/pods scanned", unjudgedTemplates)
	c.expectCompliance("scoped", 3, "c NoData", "scopedEnforcementActions lack audit.gatekeeper.sh")
	c.expectCompliance("--by-label team", 3, "team=bank: 1 violation", "team=shop: 1 violation")
}
