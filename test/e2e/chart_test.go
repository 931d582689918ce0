package e2e

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/sandbox"
)

func TestTheChartsPodIsRestrictedAndItsProbesAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var hub appsv1.Deployment
	w.must(w.hub.Client.Get(w.Context(), client.ObjectKey{Namespace: hubNamespace, Name: "edict"}, &hub))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "trial"}, Spec: hub.Spec.Template.Spec}
	w.must(w.hub.Client.Create(w.Context(), pod.DeepCopy(), client.DryRunAll))
	container := &pod.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		w.eventually(func() error { _, err := fetch(suite.hub.health, probe.HTTPGet.Path); return err })
	}
	container.SecurityContext = nil
	if err := w.hub.Client.Create(w.Context(), pod, client.DryRunAll); err == nil {
		t.Error("the namespace does not enforce the restricted standard")
	}
}

func TestAMissingRightShowsInStatusUntilItIsGranted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	const group = "$NS." + ungranted + ".test"
	thing := func(name string) string {
		return "{apiVersion: " + group + "/v1, kind: Thing, metadata: {namespace: $NS, name: " + name + "}, spec: {v: given}}"
	}
	w.hub.apply(capiCRD(group, "v1", "Thing") + "---\n" + thing("input"))
	w.source("reads", templated, "a", cm("a", `{{ (getResource "In").spec.v }}`))
	w.source("writes", "", "a", thing("output"))
	reads := w.profile("reads", refs("reads")+"templateResourceRefs: [{identifier: In, resource: {apiVersion: "+group+"/v1, kind: Thing, name: input}}]")
	writes := w.profile("writes", "policyRefs: [{kind: ConfigMap, name: writes, deploymentType: Local}]")
	classifier := w.libObject("ManagementClusterClassifier", "m", `classifierLabels: [{key: seen, value: x}]
matchResources: [{group: `+group+`, version: v1, kind: Thing}]
classificationLua: "function evaluate() return {{namespace = '$NS', name = 'c'}} end"`)
	reads.await(edictv1.ReasonFailed, hubUser, `cannot get resource "things"`, "rbac.extraRules")
	writes.await(edictv1.ReasonFailed, hubUser, `resource "things"`, "rbac.extraRules")
	w.hub.awaitCondition(classifier, edictv1.ConditionReady, edictv1.ReasonFailed, hubUser, "grant list and watch")

	w.hub.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS},
 rules: [{apiGroups: [` + group + `], resources: [things], verbs: [get, list, watch, create, patch, update, delete]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
 roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: ServiceAccount, namespace: ` + hubNamespace + `, name: edict}]}`)
	c.await(configMap("a"), "/data/v", "given")
	writes.ready()
	w.hub.await(c.ref(), "/metadata/labels/seen", "x")
}

// Not parallel: it stops the hub.
func TestFailoverAndUninstallingTouchNoCluster(t *testing.T) {
	pushOnly(t, "it counts the probes of the hub itself")
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("app", "1"))))
	w.source("s", "", "a", cm("a", "wanted"))
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()
	kept := map[ref]string{p.ref(): "", p.summary(c): "", c.ref(): "", crdRef("config.projectsveltos.io", "ClusterProfile"): ""}
	for r := range kept {
		kept[r] = w.hub.uid(r)
	}
	c.proxy.Reset()

	standby, err := runReplica("")
	w.must(err)
	t.Cleanup(func() {
		if suite.hub != standby {
			standby.Kill()
		}
	})
	w.awaitSeries(standby, `edict_hub_leader{shard=""} 0`)
	w.expectNoSeries(standby, "cluster_name=")
	stop := func() {
		t.Helper()
		before := len(suite.hub.Log())
		w.must(suite.hub.Stop())
		for line := range strings.Lines(suite.hub.Log()[before:]) {
			if strings.Contains(line, "level=ERROR") {
				t.Errorf("while stopping: %s", line)
			}
		}
		killHub(t)
	}
	stop()
	suite.earlierLogs, suite.hub = hubLog(), standby
	w.awaitSeries(standby, `edict_hub_leader{shard=""} 1`)
	c.idle(2)
	stop()
	w.hub.expect(ref{"coordination.k8s.io/v1", "Lease", hubNamespace, "edict-hub"}, "/spec/holderIdentity", "")

	// As with the helm command, only the chart's own marks keep anything.
	installed, err := suite.chart.client.Prepare(w.Context(), suite.chart.release)
	w.must(err)
	var all []object.Key
	for _, o := range installed.Objects {
		all = append(all, o.Key)
	}
	_, err = suite.chart.client.Uninstall(w.Context(), hubNamespace, "edict", configv1.HelmUninstallOptions{}, time.Minute, all)
	w.must(err)
	if err := w.hub.checkAbsent(ref{"rbac.authorization.k8s.io/v1", "ClusterRole", "", "edict"}); err != nil {
		t.Error(err)
	}
	w.must(suite.chart.install(w.Context()))
	for r, uid := range kept {
		w.hub.expect(r, "/metadata/uid", uid)
		w.hub.expect(r, "/metadata/deletionTimestamp", "")
	}
	c.expectWrites(0)
	suite.earlierLogs = hubLog()
	w.must(launchHub())
	c.editAndSeeRepair("a")
	c.expectWrites(1)
}

func TestTheChartRegistersTheManagementCluster(t *testing.T) {
	t.Parallel()
	w, fleet := ownHub(t)
	w.must(fleet.Hub.StartControllerManager(t.Context(), "serviceaccount-token", "clusterrole-aggregation"))
	upgrade := func(label string) *sandbox.Hub {
		w.hub.helm("upgrade", "--install", "edict", "../../charts/edict", "--set", w.expand("image.repository=registry.example.com/edict,selfRegistration.enabled=true,selfRegistration.labels."+label))
		hub, err := fleet.Hub.StartDeployment(t.Context(), suite.binary, w.ns, "edict", "--metrics-bind-address=0", "--health-probe-bind-address=0")
		w.must(err)
		return hub
	}
	self := ref{libAPI, "SveltosCluster", "mgmt", "mgmt"}
	hub := upgrade("old=label")
	w.hub.await(self, "/status/connectionStatus", "Healthy")
	uid := w.hub.uid(self)
	w.must(hub.Stop())
	upgrade("test=$NS")
	w.source("s", "", "k", cm("a", "1"))
	w.profile("p", "policyRefs: [{kind: ConfigMap, namespace: $NS, name: s}]").ready()
	w.hub.expect(configMap("a"), "/data/v", "1")
	w.hub.expect(self, "/metadata/uid", uid)
	w.hub.expect(self, "/metadata/labels/old", "")
}
