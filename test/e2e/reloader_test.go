package e2e

import (
	"errors"
	"strings"
	"testing"
)

const restartedAt = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt"

func TestReloaderRestartsOnceForEachChange(t *testing.T) {
	w := newWorld(t)
	c, d := w.register("c", 0), deploymentRef("d")
	secret, noted := ref{"v1", "Secret", "$NS", "token"}, "/metadata/annotations/edict.dev~1reloaded"
	workload := deployment("d") + "        envFrom: [{configMapRef: {name: settings}}]\n      volumes: [{name: token, secret: {secretName: token}}]\n"
	c.apply(namespace("$NS") + "---\n{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: token}, stringData: {v: one}}")
	w.source("s", "", "k", cm("settings", "1")+workload+deployment("other"))
	p := w.profile("p", withDrift+"reloader: true\n"+refs("s"))
	p.ready()
	w.must(w.contains(c.get(d, noted), "ConfigMap/settings", "Secret/token"))
	c.expect(d, restartedAt, "")

	// restarts makes a change, and checks that it costs those writes, of which one is the restart.
	restarts := func(writes int, change func()) {
		t.Helper()
		before := c.get(d, restartedAt)
		c.proxy.Reset()
		change()
		w.eventually(func() error {
			if c.get(d, restartedAt) == before {
				return errors.New("no restart")
			}
			return nil
		})
		p.ready()
		c.idle(2)
		c.expectWrites(writes)
	}
	restarts(2, func() { w.source("s", "", "k", cm("settings", "2")+workload+deployment("other")) })
	restarts(1, func() { c.patch(secret, "stringData: {v: two}") })
	restarts(1, func() {
		killHub(t)
		c.patch(secret, "stringData: {v: three}")
		startHub(t)
	})

	// A label changes nothing that a Pod sees, and a new template restarts the workload by itself.
	last := c.get(d, restartedAt)
	c.patch(secret, "metadata: {labels: {a: b}}")
	w.source("s", "", "k", cm("settings", "3")+strings.Replace(workload, "app:1", "app:2", 1)+deployment("other"))
	c.await(d, "/spec/template/spec/containers/0/image", "app:2")
	p.ready()
	c.idle(2)
	c.expect(d, restartedAt, last)
	c.expect(deploymentRef("other"), "/metadata/generation", "1")
	w.edict(0, "drift -n $NS", "no drift")
}
