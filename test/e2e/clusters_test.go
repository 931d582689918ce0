package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

func (m *managed) setKubeconfig(kubeconfig []byte) {
	m.w.Helper()
	m.w.hub.patch(m.secret(), "data: {kubeconfig: "+object.JSON(kubeconfig)+"}")
}

func (m *managed) secret() ref { return ref{"v1", "Secret", m.w.ns, m.name + "-sveltos-kubeconfig"} }

func TestClusterOutage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.hub.expect(c.ref(), "/status/ready", "true")
	w.must(w.contains(w.hub.get(c.ref(), "/status/version"), w.hub.get(c.ref(), "/metadata/labels/projectsveltos.io~1k8s-version"), "v1."))
	w.source("s", "", "a", cm("a", "1")+cm("b", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()

	c.proxy.Refuse()
	p.await(edictv1.ReasonUnreachable, "$NS/c: Unreachable, last verified at 20")
	w.hub.await(c.ref(), "/status/connectionStatus", "Down")
	w.hub.expect(c.ref(), "/status/ready", "true")
	w.hub.expect(p.summary(c), "/status/featureSummaries/0/status", "Failed")
	w.source("s", "", "a", cm("a", "2")+cm("b", "1"))
	c.delete(configMap("b"))
	c.proxy.Heal()
	p.ready()
	c.expect(configMap("a"), "/data/v", "2")
	c.expect(configMap("b"), "/data/v", "1")

	c.proxy.Refuse()
	w.hub.delete(p.ref())
	p.await(edictv1.ReasonUnreachable, edictv1.AbandonAnnotation)
	p.patch("metadata: {annotations: {edict.dev/abandon: 'true'}}")
	w.hub.awaitAbsent(p.ref())
	c.expect(configMap("a"), "/data/v", "2")
}

func TestHangingClustersHoldUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	healthy, hanging := w.register("healthy", 0), w.register("hanging", 1)
	for i := range 40 {
		w.must(suite.fleet.Register(t.Context(), w.ns, fmt.Sprintf("hanging-%d", i), hanging.proxy.Kubeconfig(), map[string]string{"test": w.ns}))
	}
	w.source("s", templated, "a", cm("{{ .Cluster.metadata.name }}", "1"))
	p := w.profile("p", refs("s"))
	p.await(edictv1.ReasonProvisioned, "42 of 42")

	hanging.proxy.Hang()
	w.source("s", templated, "a", cm("{{ .Cluster.metadata.name }}", "2"))
	healthy.await(configMap("healthy"), "/data/v", "2")
	// The others have not even been given up on yet.
	w.hub.expect(hanging.ref(), "/status/connectionStatus", "Healthy")
	hanging.proxy.Heal()
	hanging.await(configMap("hanging-39"), "/data/v", "2")
}

func TestDeregistrationLeavesEverything(t *testing.T) {
	pushOnly(t, "it is about a kubeconfig")
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", "syncMode: OneTime\n"+refs("s"))
	p.ready()

	c.proxy.Refuse()
	w.hub.delete(c.secret())
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonInvalidInput, "$NS/c-sveltos-kubeconfig does not exist")
	w.hub.delete(c.ref())
	namesake := w.register("c", 1)
	namesake.await(configMap("a"), "/data/v", "1")
	p.remove()
	namesake.expectAbsent(configMap("a"))
	c.expect(configMap("a"), "/data/v", "1")
}

func TestRepointedKubeconfigPrunesNothingThere(t *testing.T) {
	pushOnly(t, "it is about a kubeconfig")
	t.Parallel()
	w := newWorld(t)
	c, other := w.register("c", 0), w.register("other", 1, "test=none")
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	// Even an object with the very same mark is not this inventory's.
	other.apply(namespace("$NS") + cm("a", "theirs"))
	other.patch(configMap("a"), "metadata: {annotations: {edict.dev/owner: $NS/"+p.name+"-sveltos-c}}")

	c.proxy.Refuse()
	p.await(edictv1.ReasonUnreachable)
	w.source("s", "", "b", cm("b", "1"))
	c.setKubeconfig(other.proxy.Kubeconfig())
	p.ready()
	other.expect(configMap("b"), "/data/v", "1")
	other.expect(configMap("a"), "/data/v", "theirs")
	w.awaitEvent("ClusterReplaced")
}

// Not parallel: it restarts the hub with a flag.
func TestUnsafeKubeconfigNeedsTheFlag(t *testing.T) {
	pushOnly(t, "it is about a kubeconfig")
	w := newWorld(t)
	c := w.register("c", 0)
	file, err := clientcmd.Load(c.proxy.Kubeconfig())
	w.must(err)
	current := file.Contexts[file.CurrentContext]
	user, ran := file.AuthInfos[current.AuthInfo], filepath.Join(t.TempDir(), "ran")
	write := func() {
		kubeconfig, err := clientcmd.Write(*file)
		w.must(err)
		c.setKubeconfig(kubeconfig)
	}

	user.Exec = &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: "touch", Args: []string{ran}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	write()
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonInvalidInput, "sets exec", "--allow-unsafe-kubeconfigs")
	if _, err := os.Stat(ran); err == nil {
		t.Fatal("the kubeconfig's command ran")
	}

	server := file.Clusters[current.Cluster]
	user.Exec, server.CertificateAuthority = nil, filepath.Join(t.TempDir(), "ca.crt")
	w.must(os.WriteFile(server.CertificateAuthority, server.CertificateAuthorityData, 0o600))
	server.CertificateAuthorityData = nil
	write()
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonInvalidInput, "sets certificate-authority")
	killHub(t)
	startHub(t, "--allow-unsafe-kubeconfigs")
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonConnected)
}

func TestPauses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "start"))
	p := w.profile("p", withDrift+"clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: $NS, name: c}]\n"+refs("s"))
	p.ready()

	annotation := "metadata: {annotations: {cluster.x-k8s.io/paused: %s}}"
	for i, pause := range []struct {
		on      ref
		set     string
		cleared string
	}{
		{c.ref(), "spec: {paused: true}", "spec: {paused: false}"},
		{p.ref(), fmt.Sprintf(annotation, "''"), fmt.Sprintf(annotation, "null")},
		{p.summary(c), fmt.Sprintf(annotation, "'false'"), fmt.Sprintf(annotation, "null")},
	} {
		w.hub.patch(pause.on, pause.set)
		p.await(edictv1.ReasonPaused)
		w.hub.expect(p.summary(c), "/status/reconciliationSuspended", "true")
		c.proxy.Reset()
		w.source("s", "", "a", cm("a", fmt.Sprint(i)))
		c.delete(configMap("a"))
		c.idle(2)
		c.expectWrites(0)
		w.hub.patch(pause.on, pause.cleared)
		c.await(configMap("a"), "/data/v", fmt.Sprint(i))
		p.ready()
	}

	// A paused profile is not even deleted, while its summaries keep running.
	p.patch("metadata: {annotations: {profile.projectsveltos.io/paused: 'true'}}")
	p.await(edictv1.ReasonPaused)
	w.hub.delete(p.ref())
	w.source("s", "", "a", cm("a", "running"))
	c.await(configMap("a"), "/data/v", "running")
	p.patch("metadata: {annotations: null}")
	w.hub.awaitAbsent(p.ref())
	c.expectAbsent(configMap("a"))
}
