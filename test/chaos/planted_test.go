package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// plantViolations shows that each check can fail. It breaks one promise at a time, while the hubs are away.
func (r *run) plantViolations() {
	for _, p := range r.replicas {
		p.Kill()
	}
	r.skipStage()
	c, victim, stray := r.clusters[0], key{configMap, "steady-1"}, key{configMap, "stray"}
	var record key
	for k, o := range c.live {
		if o.GetLabels()["name"] == "steady" && o.GetLabels()["status"] == "deployed" {
			record = k
		}
	}
	summary := summaryName("base", c)
	apply := func(k key, content content) { r.must(c.Apply(r.Context(), objectManifest(k, content))) }

	for _, violation := range []struct {
		check
		subject string
		plant   func()
	}{
		{mismarked, victim.name, func() {
			r.patch(c.Cluster, victim, `{"metadata": {"annotations": {"meta.helm.sh/release-name": "steady"}}}`)
		}},
		{differs, victim.name, func() { r.patch(c.Cluster, victim, `{"data": {"added": "by hand"}}`) }},
		{recreated, victim.name, func() {
			r.remove(c.Cluster, victim)
			again := c.live[victim].DeepCopy()
			again.SetResourceVersion("")
			r.must(c.Client.Create(r.Context(), again))
		}},
		{orphan, stray.name, func() { apply(stray, content{}) }},
		{stuckFinalizer, stray.name, func() {
			r.patch(c.Cluster, stray, `{"metadata": {"finalizers": ["example.com/held"]}}`)
			r.remove(c.Cluster, stray)
		}},
		{stuckFinalizer, "ClusterProfile " + r.extra, func() { r.remove(r.fleet.Hub, key{"ClusterProfile", r.extra}) }},
		{notReady, "ClusterProfile team", func() { r.patch(r.fleet.Hub, key{"ClusterProfile", "team"}, `{"spec": {"continueOnError": true}}`) }},
		{stuckRelease, "steady", func() { r.patch(c.Cluster, record, `{"metadata": {"labels": {"status": "pending-upgrade"}}}`) }},
		{unstored, summary, func() { r.swapRevision(r.revisionsOf(summary)) }},
		{wrongWrite, victim.name, func() {
			r.allowWrites(c, stray)
			config, err := clientcmd.RESTConfigFromKubeConfig(c.link.Kubeconfig())
			r.must(err)
			asHub, err := client.New(config, client.Options{})
			r.must(err)
			r.must(asHub.Patch(r.Context(), stub(victim), mergePatch("{}")))
		}},
		{unalerted, victim.name, func() { c.edited[victim] = time.Now() }},
		{falseAlert, stray.name, func() {
			alert := fmt.Sprintf(`{"drifts": [{"cluster": %q, "object": {"kind": %q, "name": %q}}]}`, c.Name, stray.kind, stray.name)
			reply, err := http.Post(r.receiver.URL, "application/json", strings.NewReader(alert))
			r.must(err)
			r.must(reply.Body.Close())
		}},
	} {
		caught := func() bool {
			return slices.ContainsFunc(r.inspect(), func(f finding) bool { return f.is(finding{violation.check, violation.subject}) })
		}
		before := caught()
		violation.plant()
		if after := caught(); before || !after {
			r.Fatalf("the check %q of %s: failed before the violation: %t; after it: %t", violation.check, violation.subject, before, after)
		}
	}

	r.patch(c.Cluster, stray, `{"metadata": {"finalizers": null}}`)
	r.patch(c.Cluster, record, `{"metadata": {"labels": {"status": "deployed"}}}`)
	c.everEdited[stray], c.everEdited[victim] = true, true
	c.uids, c.edited, c.writable = map[key]types.UID{}, nil, nil
	r.freeLease()
}
