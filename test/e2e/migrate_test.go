package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/edict/edict/api"
)

// foreignCRD stands in for one of Sveltos's, and takes any field.
func foreignCRD(group, kind, plural, scope string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s.projectsveltos.io}
spec: {group: %[1]s.projectsveltos.io, scope: %[4]s, names: {kind: %[2]s, plural: %[3]s},
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}
`, group, kind, plural, scope)
}

func sveltosDeployment(name string, replicas int, args string) string {
	text := strings.Replace(deployment(name), "replicas: 1", fmt.Sprint("replicas: ", replicas), 1)
	return strings.NewReplacer("$NS", "projectsveltos", "image: app:1", "image: app:1\n        args: ["+args+"]").Replace(text)
}

// It has a management cluster of its own, since the shared one has Edict's CRDs.
func TestMigrateCheckAndTheHubsRefusals(t *testing.T) {
	pushOnly(t, "a takeover keeps the kubeconfigs that Sveltos had")
	t.Parallel()
	w, fleet := ownHub(t)
	run := func(wantCode int, args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), suite.binary, append(args, "--kubeconfig", fleet.Hub.KubeconfigPath)...)
		output, err := command.CombinedOutput()
		if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) || command.ProcessState.ExitCode() != wantCode {
			t.Fatalf("%v: %v, want exit code %d: %s", args, err, wantCode, output)
		}
		return string(output)
	}
	triggers := foreignCRD("lib", "EventTrigger", "eventtriggers", "Cluster")
	w.hub.apply(namespace("projectsveltos") + triggers + foreignCRD("lib", "SveltosCluster", "sveltosclusters", "Namespaced") +
		foreignCRD("lib", "EventReport", "eventreports", "Namespaced") + foreignCRD("lib", "Techsupport", "techsupports", "Cluster") +
		foreignCRD("lib", "Widget", "widgets", "Cluster") +
		foreignCRD("config", "ClusterProfile", "clusterprofiles", "Cluster") + foreignCRD("config", "ClusterSummary", "clustersummaries", "Namespaced") +
		foreignCRD("config", "ClusterPromotion", "clusterpromotions", "Cluster") + promotionFile(refs("s"), stageOf("prod", "prod", "")) +
		sveltosDeployment("addon-controller", 1, "--capi-onboard-annotation=example.com/on") + sveltosDeployment("sveltos-agent-manager", 1, ""))
	proxy, err := fleet.Hub.NewProxy()
	w.must(err)
	w.must(fleet.Register(t.Context(), w.ns, "self", proxy.Kubeconfig(), nil))
	w.must(w.contains(run(0, "migrate", "check"), "nothing stands in the way", "kubectl -n projectsveltos scale --replicas=0 deployment addon-controller",
		"start the hub with --capi-onboard-annotation=example.com/on", "will go stage by stage too", "Sveltos, on fleet/self\n         its agents run in managed clusters"))

	w.must(fleet.Register(t.Context(), w.ns, "exec", []byte("{contexts: [{name: c, context: {user: u}}], users: [{name: u, user: {exec: {command: aws}}}]}"), nil))
	w.source("s", templated, "k", cm("a", `{{ env "HOME" }}`))
	w.source("answer", instantiated, "k", answer("{{ .Misspelt }}"))
	for _, manifest := range []string{
		"{apiVersion: " + libAPI + ", kind: SveltosCluster, metadata: {namespace: $NS, name: pull}, spec: {pullMode: true}}",
		"{apiVersion: " + libAPI + ", kind: Techsupport, metadata: {name: daily}, spec: {fromManagement: {logs: [{}]}, deliveryMethods: [{name: a, type: SMTP, secretRef: {namespace: a, name: a}}]}}",
		"{apiVersion: " + libAPI + ", kind: Widget, metadata: {name: newer}}",
		"{apiVersion: " + configAPI + ", kind: ClusterProfile, metadata: {name: p, labels: {projectsveltos.io/serviceaccount-name: x}}, spec: {newer: 1}}",
		"{apiVersion: " + configAPI + ", kind: ClusterSummary, metadata: {namespace: $NS, name: s, labels: {projectsveltos.io/cluster-profile-name: p}}, " +
			"spec: {clusterNamespace: $NS, clusterName: self, clusterProfileSpec: {policyRefs: [{kind: ConfigMap, name: s}]}}}",
		"{apiVersion: " + libAPI + ", kind: EventTrigger, metadata: {name: t}, spec: {eventSourceName: e, oneForEvent: true, policyRefs: [{kind: ConfigMap, name: answer}]}, " +
			"status: {matchingClusters: [{namespace: $NS, name: self}]}}",
		"{apiVersion: " + libAPI + ", kind: EventReport, metadata: {namespace: $NS, name: r}, spec: {clusterName: self, eventSourceName: e, matchingResources: [{kind: Service, name: x}]}}",
	} {
		w.hub.apply(manifest)
	}
	twoVersions := strings.Replace(triggers, "versions: [", "versions: [{name: v1alpha1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}, ", 1)
	w.hub.apply(twoVersions)
	triggerCRD := ref{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "eventtriggers.lib.projectsveltos.io"}
	w.hub.patchStatus(triggerCRD, `{"status": {"storedVersions": ["v1alpha1", "v1beta1"]}}`)
	proxy.Reset()
	var report struct {
		Blockers int
		Findings []struct{ Level, Object, Message string }
	}
	w.must(json.Unmarshal([]byte(run(3, "migrate", "check", "--skip-clusters", "-o", "json")), &report))
	blockers := [][]string{
		{"ClusterProfile p", "ConfigMap fleet/s, key k", "env"}, {"ClusterProfile p", "serviceaccount-name"}, {"ClusterProfile p", `unknown field "spec.newer"`},
		{"CustomResourceDefinition eventtriggers", "v1alpha1"}, {"EventTrigger t", "Misspelt"},
		{"SveltosCluster fleet/exec", "--allow-unsafe-kubeconfigs"}, {"SveltosCluster fleet/pull", "register pull --namespace fleet --pull"},
		{"Techsupport daily", "it would never run"}, {"Widget newer", "does not serve"},
	}
	if report.Blockers != len(blockers) || len(proxy.Requests()) > 0 {
		t.Fatalf("%d requests to the cluster, and the report: %+v", len(proxy.Requests()), report)
	}
	for i, parts := range blockers {
		w.must(w.contains(fmt.Sprint(report.Findings[i]), append(parts, "blocker")...))
	}

	// An apply without --force-conflicts adds the CRDs that are new, and leaves the others.
	var crds strings.Builder
	w.must(api.WriteCRDs(&crds))
	for _, crd := range w.decode(crds.String()) {
		if _, err := w.hub.read(ref{crd.GetAPIVersion(), crd.GetKind(), "", crd.GetName()}); err != nil {
			w.hub.applyAs("kubectl", crd)
		}
	}
	hub := []string{"hub", "--metrics-bind-address=0", "--health-probe-bind-address=0"}
	w.must(w.contains(run(1, hub...), "does not start beside Sveltos", "scale --replicas=0 deployment addon-controller"))
	w.hub.apply(sveltosDeployment("addon-controller", 0, ""))
	w.hub.await(ref{"apps/v1", "Deployment", "projectsveltos", "addon-controller"}, "/status/replicas", "")
	w.must(w.contains(run(1, hub...), "are still Sveltos's: clustersummaries.config.projectsveltos.io", "--force-conflicts"))
}
