package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// variedWorkloads are seeded, so that each of the published policies has some that pass and some that fail.
func variedWorkloads(seed uint64, count int) (manifests string) {
	random := rand.New(rand.NewPCG(seed, 1))
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	seldom := func(choices ...string) string { return one(one(choices...), "", "", "") }
	for i := range count {
		name := fmt.Sprintf("w%d-%d", seed, i)
		security := one("", "runAsNonRoot: true, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}",
			"runAsUser: 0, privileged: true", "capabilities: {add: [SYS_ADMIN], drop: [CAP_NET_RAW]}", "seLinuxOptions: {type: spc_t}, seccompProfile: {type: Unconfined}", "runAsUser: 1000")
		container := fmt.Sprintf("image: %q, %s%s%ssecurityContext: {%s}", fmt.Sprintf(one("eu.foo.io/%s:1", "bar.io/%s:latest", "%s", "%s/tiller:v2", "bar.io/%s:2"), name),
			one("", `resources: {limits: {memory: 1Gi, cpu: "1"}}, `, `resources: {requests: {memory: 1Gi, cpu: "1"}, limits: {memory: 1Gi}}, `),
			one("", "readinessProbe: {periodSeconds: 5, httpGet: {port: 80}}, "), seldom("ports: [{containerPort: 80, hostPort: 80}], ", "ports: [{containerPort: 80}], "), security)
		pod := seldom("hostNetwork: true, ", "hostPID: true, ") + seldom("volumes: [{name: v, hostPath: {path: /var/run/docker.sock}}], ", "volumes: [{name: v, emptyDir: {}}], ", "volumes: [{name: v, nfs: {server: s, path: /}}], ") +
			seldom(`securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}, `, "securityContext: {runAsNonRoot: true}, ")
		text := workload(one("Deployment", "Deployment", "StatefulSet", "DaemonSet", "CronJob", "Pod"), one("default", "shop", "tools", "shop", "kube-system"), name, container)
		text = strings.Replace(text, "{containers:", "{"+pod+"containers:", 1)
		manifests += strings.Replace(text, "metadata: {labels: {", "metadata: {labels: {"+one("", "app.kubernetes.io/name: a, "), 1)
	}
	for name, spec := range map[string]string{"plain": "type: ClusterIP", "node": "type: NodePort", "outer": "externalIPs: [192.0.2.1]"} {
		manifests += fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: shop}, spec: {%s, ports: [{port: 80}]}}\n", name, spec)
	}
	for name, rule := range map[string]string{"named": "host: shop.example.com", "nameless": "http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}"} {
		manifests += fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, namespace: shop}, spec: {rules: [{%s}]}}\n", name, rule)
	}
	return manifests
}

var auditAction = regexp.MustCompile(`(?i)(failureAction: )Audit|(validationActions:\s*(?:\[|- ))Audit`)

// enforced switches published policies from Audit.
func enforced(text string) string {
	return auditAction.ReplaceAllStringFunc(text, func(found string) string {
		return found[:len(found)-len("Audit")] + map[bool]string{false: "Enforce", true: "Deny"}[strings.HasPrefix(found, "validationActions")]
	})
}

func TestRealKyvernoRefusesWhatWasPredicted(t *testing.T) {
	needs(t, "KYVERNO_BIN", "KYVERNO_CHART", "KYVERNO_CLI")
	w := newWorld(t)
	k, cli := newKyverno(w, "*"), w.planner()
	const count = 60
	workloads := variedWorkloads(1, count)
	k.apply(namespace("shop") + namespace("tools") + workloads)
	own := w.decode(workloads)
	// Once that is Ready, the engine answers.
	w.source("s", "", "a", clusterPolicy("names", requestedName, "bad"))
	p := w.profile("p", "continueOnError: true\n"+refs("s"))
	p.annotate(edictv1.PruneBudgetAnnotation, "off")
	for _, folder := range []string{"best-practices", "pod-security", "best-practices-vpol"} {
		files, err := filepath.Glob(filepath.Join(sharedDir, "kyverno", "policies", folder, "*.yaml"))
		w.must(err)
		var policies []string
		for _, file := range files {
			// Those that generate need rights, and judge nothing.
			if text := shared(t, filepath.Join("kyverno", "policies", folder, filepath.Base(file))); !strings.Contains(text, " generate:") && (k.cel || !strings.HasSuffix(folder, "vpol")) {
				policies = append(policies, "---\n"+enforced(text)+"\n")
			}
		}
		if policies == nil {
			continue
		}
		p.ready()
		plan := cli.plan(sourceFile("s", "", policies...), 3, "--impact", "--kyverno-command", w.kyvernoCommand())
		w.source("s", "", "a", strings.Join(policies, ""))
		k.awaitPolicyCount(p, len(policies))
		var unknown []string
		for _, u := range plan.Impact.Unjudged {
			t.Logf("not judged: %s for %d workloads: %s", u.Policy, len(u.Workloads), u.Reason)
			for _, one := range u.Workloads {
				unknown = append(unknown, fmt.Sprintf("%s: %s", one.Name, strings.Fields(u.Policy)[1]))
			}
		}
		comparable := func(refusals []string) []string {
			return slices.DeleteFunc(refusals, func(refusal string) bool {
				return slices.Contains(unknown, refusal) || !slices.ContainsFunc(own, func(o *unstructured.Unstructured) bool {
					return strings.HasPrefix(refusal, object.KeyOf(o.Object).String()+":")
				})
			})
		}
		want := comparable(predicted(plan))
		w.eventually(func() error {
			if diff := cmp.Diff(comparable(k.refusedBy(workloads)), want); diff != "" || len(want) == 0 {
				return fmt.Errorf("%s (-refused +predicted):\n%s", folder, diff)
			}
			return nil
		})
		t.Logf("%s: %d policies on %d objects; %d refusals as predicted, and %d pairs not judged", folder, len(policies), len(own), len(want), len(unknown))
		w.source("s", "", "a", "")
		k.awaitPolicyCount(p, 0)
	}
}

func (m *managed) awaitPolicyCount(p profile, count int) {
	m.w.Helper()
	m.w.hub.awaitCondition(p.summary(m), edictv1.ConditionReady, edictv1.ReasonProvisioned, fmt.Sprintf(", %d object", count))
}

func TestRealGatekeeperRefusesWhatWasPredicted(t *testing.T) {
	needs(t, "GATOR_BIN")
	w, c, _ := newGatekeeper(t)
	cli, workloads := w.planner(), variedWorkloads(1, 30)
	c.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: storefront}}}` + "\n" + namespace("tools") + workloads)
	template := strings.Replace(namesTemplate, "input.review.object.metadata.name == input.parameters.refused", "endswith(input.review.object.spec.containers[_].image, input.parameters.refused)", 1)
	images := func(name, match, refused string) string {
		return fmt.Sprintf("---\n{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Names, metadata: {name: %s}, spec: {match: {kinds: [{apiGroups: [''], kinds: [Pod]}], %s}, parameters: {refused: %q}}}\n", name, match, refused)
	}
	policies := template + images("latest", "excludedNamespaces: [kube-system]", ":latest") + images("shop", "namespaceSelector: {matchLabels: {team: storefront}}", ":1")
	w.source("s", "", "a", "")
	p := w.profile("p", refs("s"))
	p.ready()
	plan := cli.plan(sourceFile("s", "", policies), 3, "--impact", "--gator-command", os.Getenv("GATOR_BIN"))
	w.source("s", "", "a", policies)
	w.eventually(func() error {
		if diff := cmp.Diff(c.refusedBy(workloads), predicted(plan)); diff != "" || len(predicted(plan)) == 0 {
			return fmt.Errorf("(-refused +predicted):\n%s\n%s", diff, object.JSON(plan.Impact.Unjudged))
		}
		return nil
	})
	t.Logf("%d refusals as predicted; not judged: %s", len(predicted(plan)), object.JSON(plan.Impact.Unjudged))
}
