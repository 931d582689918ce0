package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/onboard"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/test/sandbox"
)

// pulls tells whether a test's clusters are in pull mode: in the whole suite by `make test-pull`, and always under TestPull….
func pulls(t *testing.T) bool {
	return os.Getenv("EDICT_TEST_PULL") != "" || strings.HasPrefix(t.Name(), "TestPull")
}

// pushOnly skips a test of what only a hub with its own connection does.
func pushOnly(t *testing.T, why string) {
	t.Helper()
	if pulls(t) {
		t.Skip("not in pull mode, as " + why)
	}
}

// pullAgent is that of a managed cluster. It reaches its cluster through that one's proxy, and the management cluster through link.
type pullAgent struct {
	*sandbox.Hub
	link *sandbox.Proxy
}

// pullAgents has the *managed of each test that runs.
var pullAgents sync.Map

func eachPullAgent(visit func(*managed)) {
	for m := range pullAgents.Range {
		visit(m.(*managed))
	}
}

func (m *managed) home() string {
	return pull.HomeOf(types.NamespacedName{Namespace: m.w.ns, Name: m.name})
}

func (m *managed) mailbox() string { return pull.MailboxOf(types.UID(m.w.hub.uid(m.ref()))) }

func (m *managed) registerPull(labels map[string]string) {
	w := m.w
	w.Helper()
	m.agent.link, _ = w.hubProxy()
	objects, err := onboard.RegisterPull(w.Context(), w.hub.Client, onboard.PullRequest{
		Name: types.NamespacedName{Namespace: w.ns, Name: m.name}, Labels: labels, HubURL: m.agent.link.Config.Host, HubCA: string(m.agent.link.Config.CAData),
	})
	w.must(err)
	for _, o := range objects {
		if err := m.Client.Create(w.Context(), o.DeepCopyObject().(client.Object)); apierrors.IsAlreadyExists(err) && o.GetName() == pull.AccessSecret {
			w.must(m.Client.Update(w.Context(), o))
		} else {
			w.must(client.IgnoreAlreadyExists(err))
		}
	}
	// What an agent keeps for itself is no work on the cluster's content.
	m.proxy.Overlook("/namespaces/" + m.home() + "/")
	m.startPullAgent()
}

func (m *managed) startPullAgent() {
	w := m.w
	w.Helper()
	kubeconfig := filepath.Join(w.TempDir(), "kubeconfig")
	w.must(os.WriteFile(kubeconfig, m.proxy.Kubeconfig(), 0o600))
	running, err := suite.fleet.StartCommand(exec.Command(suite.binary, "agent", "--pull", "--namespace="+m.home(), "--kubeconfig="+kubeconfig, "--probe-interval=500ms"))
	w.must(err)
	m.agent.Hub = running
	pullAgents.Store(m, nil)
	w.Cleanup(func() {
		pullAgents.Delete(m)
		running.Kill()
		log := running.Log()
		if _, rest, found := strings.Cut(log, "\ngoroutine "); found || strings.Contains(log, "DATA RACE") {
			w.Errorf("the agent has crashed: %.300s\n%.4000s", log[max(0, len(log)-len(rest)-300):], rest)
		} else if w.Failed() {
			w.Logf("the log of the agent of %s:\n%s", m.name, log[max(0, len(log)-3000):])
		}
	})
}
