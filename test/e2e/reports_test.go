package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const libAPI = "lib.projectsveltos.io/v1beta1"

// libObject applies a cluster-scoped object named $NS-<name>, and deletes it when the test has ended.
func (w *world) libObject(kind, name, spec string) ref {
	w.Helper()
	r := ref{libAPI, kind, "", "$NS-" + name}
	w.hub.apply(fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec:\n%s", libAPI, kind, r.name, indent(spec)))
	w.deleteAfterwards(r)
	return r
}

func (w *world) deleteAfterwards(r ref) {
	w.Cleanup(func() { w.must(client.IgnoreNotFound(w.hub.Client.Delete(context.Background(), w.hub.stub(r)))) })
}

// reportOf names the report of a Classifier or HealthCheck on this cluster.
func (m *managed) reportOf(spec ref) ref {
	return ref{libAPI, spec.kind + "Report", "$NS", "sveltos--" + spec.name + "--" + m.name}
}

// gradeConfigMaps is a HealthCheck that takes each ConfigMap's value as its grade.
const gradeConfigMaps = `
resourceSelectors: [{group: "", version: v1, kind: ConfigMap, namespace: $NS}]
evaluateHealth: |
  function evaluate()
    local graded = {}
    for _, map in ipairs(resources) do
      table.insert(graded, {resource = map, status = map.data.grade, message = "it says " .. map.data.grade})
    end
    return {resources = graded}
  end`

func (m *managed) grade(name, grade string) {
	m.w.Helper()
	m.apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: %s}, data: {grade: %s}}`, name, grade))
}

func TestReportsFollowTheirSpecAndCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	one, other := w.register("one", 0, "watched=$NS"), w.register("other", 1)
	one.grade("app", "Degraded")
	check := w.libObject("HealthCheck", "maps", gradeConfigMaps)
	w.hub.awaitCondition(check, "Ready", "NoClusters")
	w.libObject("ClusterHealthCheck", "fleet", `
clusterSelector: {matchLabels: {watched: $NS}}
livenessChecks: [{name: maps, type: HealthCheck, livenessSourceRef: {name: $NS-maps}}]
notifications: []`)
	report := one.reportOf(check)
	w.hub.await(report, "/spec/resourceStatuses/0/healthStatus", "Degraded")
	w.hub.expect(report, "/metadata/labels", `{"healthcheckreport.projectsveltos.io/cluster-name":"one",`+
		`"healthcheckreport.projectsveltos.io/cluster-type":"sveltos","projectsveltos.io/healthcheck-name":"$NS-maps"}`)
	w.hub.awaitCondition(check, "Ready", "Evaluated", "1 of 1")
	w.hub.expectAbsent(other.reportOf(check))

	w.hub.delete(report)
	w.hub.await(report, "/spec/resourceStatuses/0/healthStatus", "Degraded")

	w.hub.patch(check, `spec: {evaluateHealth: "function evaluate()\n  return missing.field\nend"}`)
	w.hub.awaitCondition(check, "Ready", "Failed", "cluster $NS/one: spec.evaluateHealth: line 2")
	w.hub.expect(report, "/spec/evaluation/generation", "2")
	w.hub.expect(report, "/spec/evaluation/resultGeneration", "1")
	w.hub.expect(report, "/spec/resourceStatuses/0/healthStatus", "Degraded")
	w.hub.patch(check, `spec: {evaluateHealth: "function evaluate()\n  return {{\nend"}`)
	w.hub.awaitCondition(check, "Stalled", "InvalidInput", "spec.evaluateHealth: line 3")

	other.label("watched", "$NS")
	w.hub.await(other.reportOf(check), "/spec/evaluation/generation", "3")
	w.hub.delete(other.ref())
	w.hub.awaitAbsent(other.reportOf(check))
	w.hub.delete(check)
	w.hub.awaitAbsent(report)
}

func TestEventSourceSaysWhyItIsNotServed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source := w.libObject("EventSource", "nats", "messagingMatchCriteria: [{subject: orders}]")
	w.hub.awaitCondition(source, "Stalled", "InvalidInput", "spec.messagingMatchCriteria")
	w.hub.patch(source, "{metadata: {labels: {projectsveltos.io/serviceaccount-name: tenant}}, spec: {messagingMatchCriteria: null}}")
	w.hub.awaitCondition(source, "Stalled", "InvalidInput", "projectsveltos.io/serviceaccount-name")
	w.hub.patch(source, "metadata: {labels: null}")
	w.hub.awaitCondition(source, "Ready", "NoClusters")
}

// remember gives a check that none of the objects has been written since.
func (s server) remember(refs ...ref) func() {
	s.w.Helper()
	versions := map[ref]string{}
	for _, r := range refs {
		versions[r] = s.get(r, "/metadata/resourceVersion")
	}
	return func() {
		s.w.Helper()
		for r, version := range versions {
			s.expect(r, "/metadata/resourceVersion", version)
		}
	}
}

// awaitWatch waits for a watch of a path with that ending, since the proxy's last Reset.
func (m *managed) awaitWatch(ending string) {
	m.w.Helper()
	m.w.eventually(func() error {
		for _, request := range m.proxy.Requests() {
			if request.IsWatch() && strings.HasSuffix(request.Path, ending) {
				return nil
			}
		}
		return fmt.Errorf("no watch of %s", ending)
	})
}
