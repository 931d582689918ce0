package e2e

import (
	"fmt"
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// capiCRD is the least CRD for a kind of Cluster API. Its status is written with the rest.
func capiCRD(group, version, kind string) string {
	plural := strings.ToLower(kind) + "s"
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s},
 spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`, group, version, kind, plural)
}

// installCapi serves Clusters in one version.
func (w *world) installCapi(version string) {
	w.Helper()
	w.hub.apply(capiCRD("cluster.x-k8s.io", version, "Cluster"))
}

func (w *world) removeCapi() {
	w.Helper()
	w.hub.delete(crdRef("cluster.x-k8s.io", "Cluster"))
	w.hub.awaitAbsent(crdRef("cluster.x-k8s.io", "Cluster"))
}

// Not parallel: the Cluster CRD and a Classifier reach the whole hub.
func TestClusterAPI(t *testing.T) {
	pushOnly(t, "Cluster API gives the hub a kubeconfig")
	w := newWorld(t)
	w.source("s", templated, "a", cm("a", `{{ .Cluster.kind }} {{ .Cluster.metadata.labels.env }} {{ .InfrastructureProvider.spec.region }} {{ .KubeadmControlPlane.spec.replicas }}`))
	w.source("plain", "", "b", cm("b", "1"))
	p := w.profile("p", refs("s"))
	byRef := w.profile("ref", "clusterRefs: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, namespace: $NS, name: c}]\n"+refs("plain"))
	byRef.await(edictv1.ReasonProvisioning, "$NS/c")

	w.installCapi("v1beta2")
	defer w.removeCapi()
	w.hub.apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: $NS, name: c, labels: {test: $NS, env: dev, tier: own}}, spec: {
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: TestCluster, name: infra},
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: TestControlPlane, name: plane}}}`)
	origin, c := ref{"cluster.x-k8s.io/v1beta2", "Cluster", "$NS", "c"}, w.withKubeconfig("c", "c-kubeconfig", "value")
	w.hub.patch(origin, "status: {initialization: {controlPlaneInitialized: true}}")
	// Only a template that names a provider waits for it.
	byRef.ready()
	w.hub.expect(byRef.ref(), "/status/matchingClusters/0/kind", "Cluster")
	w.hub.expect(c.ref(), "/metadata/ownerReferences/0/uid", w.hub.uid(origin))
	p.await(edictv1.ReasonProvisioning, "does not serve TestCluster")
	w.hub.apply(capiCRD("infrastructure.cluster.x-k8s.io", "v1alpha7", "TestCluster") + capiCRD("controlplane.cluster.x-k8s.io", "v1beta2", "TestControlPlane"))
	w.hub.apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha7, kind: TestCluster, metadata: {namespace: $NS, name: infra}, spec: {region: north}}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: TestControlPlane, metadata: {namespace: $NS, name: plane}, spec: {replicas: 3}}`)
	c.await(configMap("a"), "/data/v", "Cluster dev north 3")
	c.expect(configMap("a"), "/metadata/annotations/projectsveltos.io~1clustersummary", "capi-$NS-c")
	summary := ref{configAPI, "ClusterSummary", "$NS", p.name + "-capi-c"}
	w.hub.expect(summary, "/spec/clusterType", "Capi")
	w.hub.expect(summary, "/metadata/labels/projectsveltos.io~1cluster-type", "Capi")

	w.hub.patch(origin, "spec: {paused: true}")
	p.await(edictv1.ReasonPaused)
	w.hub.patch(ref{"infrastructure.cluster.x-k8s.io/v1alpha7", "TestCluster", "$NS", "infra"}, "spec: {region: south}")
	w.hub.patch(origin, "{metadata: {labels: {env: prod}}, spec: {paused: false}}")
	c.await(configMap("a"), "/data/v", "Cluster prod south 3")
	dry := w.profile("dry", "syncMode: DryRun\n"+refs("plain"))
	dry.await(edictv1.ReasonDryRun)
	w.hub.expect(ref{configAPI, "ClusterReport", "$NS", dry.name + "--capi--c"}, "/metadata/labels/projectsveltos.io~1cluster-type", "Capi")

	// A classifier overrides the Cluster's label, and hands it back with no gap.
	trail := c.labelTrail("tier")
	trail.last = "tier=own"
	classifier := w.libObject("Classifier", "all", "classifierLabels: [{key: tier, value: classified}]")
	trail.next("tier=classified")
	w.hub.expect(ref{libAPI, "ClassifierReport", "$NS", "capi--" + classifier.name + "--c"}, "/spec/clusterType", "Capi")
	w.hub.patch(origin, "metadata: {labels: {tier: edited, seen: x}}")
	w.hub.await(c.ref(), "/metadata/labels/seen", "x")
	w.hub.delete(classifier)
	trail.next("tier=edited")
	names := w.libObject("ManagementClusterClassifier", "names", `matchResources: [{group: "", version: v1, kind: Namespace, name: $NS}]
classifierLabels: [{key: named, value: x}]
classificationLua: "function evaluate() return {{kind = 'Cluster', namespace = '$NS', name = 'c'}} end"`)
	w.hub.await(c.ref(), "/metadata/labels/named", "x")
	w.hub.await(names, "/status/matchingClusters", "1")

	w.source("answer", instantiated, "k", answer("{{ .Cluster.spec.infrastructureRef.name }}"))
	c.label("source", "$NS")
	c.request("r", "1")
	tr := w.trigger("oneForEvent: true\n" + refs("answer"))
	c.await(configMap("for-r"), "/data/v", "infra")
	w.hub.await(tr.ref, "/status/matchingClusters/0/kind", "Cluster")
	tr.remove()

	configuration := ref{configAPI, "ClusterConfiguration", "$NS", "capi--c"}
	w.hub.await(configuration, "/metadata/labels/projectsveltos.io~1cluster-type", "Capi")
	w.hub.patch(origin, "metadata: {labels: {test: null}}")
	c.awaitAbsent(configMap("a"))
	w.hub.delete(origin)
	w.hub.awaitAbsent(c.ref())
	w.hub.awaitAbsent(ref{configAPI, "ClusterSummary", "$NS", byRef.name + "-capi-c"})
	c.expect(configMap("b"), "/data/v", "1")
}

// Not parallel: it restarts the hub with a flag.
func TestClusterAPIOnboardingAndNamesakes(t *testing.T) {
	pushOnly(t, "Cluster API gives the hub a kubeconfig")
	w := newWorld(t)
	w.installCapi("v1beta1")
	defer w.removeCapi()
	create := func(name, annotations string) (origin, mirror ref) {
		w.hub.apply(`{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {namespace: $NS, name: ` + name + `, labels: {from: capi}, annotations: {` + annotations + `}},
  status: {conditions: [{type: ControlPlaneInitialized, status: "True"}]}}`)
		return ref{"cluster.x-k8s.io/v1beta1", "Cluster", "$NS", name}, ref{libAPI, "SveltosCluster", "$NS", name}
	}
	byHand := w.register("taken", 0)
	version := w.hub.get(byHand.ref(), "/metadata/resourceVersion")
	taken, _ := create("taken", "example.com/onboard: ''")
	w.awaitEvent("NameTaken")
	w.source("s", "", "a", cm("a", "1"))
	w.profile("p", "clusterRefs: [{kind: Cluster, namespace: $NS, name: taken}]\n"+refs("s")).await(edictv1.ReasonConflict, "made by hand")
	w.hub.delete(taken)
	_, plain := create("plain", "")
	_, marked := create("marked", "example.com/onboard: ''")
	doomed, doomedMirror := create("doomed", "example.com/onboard: ''")
	for _, mirror := range []ref{plain, marked, doomedMirror} {
		w.hub.await(mirror, "/metadata/labels/from", "capi")
	}
	uid := w.hub.uid(marked)

	killHub(t)
	w.hub.delete(doomed)
	startHub(t, "--capi-onboard-annotation=example.com/onboard")
	w.hub.awaitAbsent(plain)
	w.hub.awaitAbsent(doomedMirror)
	w.hub.patch(marked, "metadata: {labels: {from: null}}")
	w.hub.await(marked, "/metadata/labels/from", "capi")
	w.hub.expect(marked, "/metadata/uid", uid)
	w.hub.expect(byHand.ref(), "/metadata/resourceVersion", version)
	byHand.expectWrites(0)
}
