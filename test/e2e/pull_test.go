package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision/store"
	"github.com/edict/edict/test/sandbox"
)

func TestPullRegistration(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := &managed{server: server{w, suite.fleet.Clusters[0]}, name: "edge"}
	w.edict(2, "cluster register a b --pull", "one cluster")
	w.edict(2, "cluster register a --hub-url https://hub", "need --pull")
	w.edict(2, "cluster register a --pull --hub-url http://hub", "https://host:6443")

	// One that comes from Git says what it lacks.
	w.hub.apply("{apiVersion: " + libAPI + ", kind: SveltosCluster, metadata: {namespace: $NS, name: edge, labels: {test: $NS}}, spec: {pullMode: true, kubeconfigName: old}}")
	w.hub.awaitCondition(c.ref(), libv1.ConditionCredentialsUsed, libv1.ReasonPullMode, "remove spec.kubeconfigName")
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonInvalidInput, "edict cluster register edge --namespace $NS --pull")
	register := func(flags string) string {
		manifest, _, _ := strings.Cut(w.edict(0, "cluster register edge -n $NS --pull --token-lifetime 10m "+flags, "kind: Deployment", "image: registry.example.com/edict:1"), w.ns+"/edge is registered")
		return manifest
	}
	manifest := register("--label env=edge")
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonUnreachable, "never reported")
	start := func(in server) *sandbox.Hub {
		in.apply(manifest)
		running, err := in.StartDeployment(t.Context(), suite.binary, c.home(), agent.Name)
		w.must(err)
		t.Cleanup(running.Kill)
		return running
	}
	first := start(c.server)
	w.hub.awaitCondition(c.ref(), edictv1.ConditionReady, edictv1.ReasonConnected)
	w.hub.awaitCondition(c.ref(), libv1.ConditionAgentReporting, libv1.ReasonAgentReporting)
	w.hub.expect(c.ref(), "/metadata/labels/env", "edge")
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	c.expect(configMap("a"), "/data/v", "1")
	w.edict(0, "cluster list -n $NS", "edge")

	// The token is replaced at once, lasts as long as was asked for, and opens its own mailbox and nothing else.
	own, err := kube.ConnectHub(t.Context(), c.Config)
	w.must(err)
	access, err := pull.ReadAccess(t.Context(), own, c.home())
	w.must(err)
	var renewed struct {
		Token           string
		Issued, Expires time.Time
	}
	w.eventually(func() error {
		data, _, err := store.FilesIn(own, c.home()).Read(t.Context(), "token")
		return cmp.Or(err, json.Unmarshal(data, &renewed))
	})
	if lifetime := renewed.Expires.Sub(renewed.Issued); renewed.Token == access.Token || lifetime > 11*time.Minute {
		t.Errorf("the token was not renewed for ten minutes, but for %s", lifetime)
	}
	asAgent := rest.AnonymousClientConfig(w.hub.Config)
	asAgent.BearerToken = renewed.Token
	agentClient, err := client.New(asAgent, client.Options{Scheme: w.hub.Client.Scheme()})
	w.must(err)
	mailbox, neighbour := c.mailbox(), w.register("neighbour", 1, "test=other")
	get := func(r ref) error {
		u := w.hub.stub(r)
		return agentClient.Get(t.Context(), client.ObjectKeyFromObject(u), u)
	}
	w.must(get(ref{"v1", "Secret", mailbox, "bundle"}))
	for _, r := range []ref{{"v1", "Secret", neighbour.mailbox(), "bundle"}, {"v1", "Secret", store.DefaultNamespace, "key"}, configMap("s"), c.ref(), p.summary(c), p.ref()} {
		if err := get(r); !apierrors.IsForbidden(err) {
			t.Errorf("the agent's read of %v gives %v", r, err)
		}
	}
	if err := agentClient.Delete(t.Context(), w.hub.stub(ref{"v1", "Secret", mailbox, "bundle"})); !apierrors.IsForbidden(err) {
		t.Errorf("the agent's deletion of its bundle gives %v", err)
	}

	// The hub upgrades the agent, with its patches, and undoes hand edits.
	self, image := ref{"apps/v1", "Deployment", c.home(), agent.Name}, "/spec/template/spec/containers/0/image"
	c.patch(self, "[{op: replace, path: "+image+", value: other}]")
	c.await(self, image, "registry.example.com/edict:1")
	w.hub.patch(c.ref(), "metadata: {annotations: {sveltosapplier.projectsveltos.io/config-override-ref: $NS/patches}}")
	w.hub.awaitCondition(c.ref(), libv1.ConditionAgentInstalled, edictv1.ReasonInvalidInput, "ConfigMap $NS/patches does not exist")
	w.source("patches", "", "priority", "{kind: Deployment, metadata: {name: sveltos-applier-manager}, spec: {template: {spec: {priorityClassName: high}}}}")
	c.await(self, "/spec/template/spec/priorityClassName", "high")

	// The same manifest in a second cluster gets nothing. A new one moves the registration there.
	second := server{w, suite.fleet.Clusters[1]}
	mistaken := start(second)
	w.eventually(func() error { return w.contains(mistaken.Log(), "the hub serves another cluster") })
	second.expectAbsent(configMap("a"))
	first.Kill()
	second.apply(register(""))
	second.await(configMap("a"), "/data/v", "1")
	p.ready()

	w.edict(0, "cluster remove edge -n $NS --yes", "kubectl delete namespace/"+c.home())
	w.eventually(func() error {
		if err := get(ref{"v1", "Secret", mailbox, "bundle"}); !apierrors.IsUnauthorized(err) {
			return fmt.Errorf("the token of a removed cluster gives %w", err)
		}
		return nil
	})
	second.expect(configMap("a"), "/data/v", "1")
}

func TestPullWithTheLinkCut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("of-chart", "1"))))
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	p := w.profile("p", withDrift+refs("s")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	p.ready()

	c.agent.link.Refuse()
	repository.Close()
	w.hub.awaitCondition(c.ref(), libv1.ConditionAgentReporting, libv1.ReasonAgentSilent)
	p.await(edictv1.ReasonUnreachable, "fallen silent")
	w.hub.expect(p.summary(c), "/status/featureSummaries/0/status", "Failed")
	w.source("s", "", "a", cm("a", "2"))
	c.patch(configMap("a"), "data: {v: by-hand}")
	c.await(configMap("a"), "/data/v", "1")

	// An agent that starts with the link cut has all that it needs.
	c.agent.Kill()
	c.delete(configMap("b"))
	c.patch(configMap("of-chart"), "data: {v: by-hand}")
	c.startPullAgent()
	c.await(configMap("b"), "/data/v", "1")
	c.await(configMap("of-chart"), "/data/v", "1")

	c.agent.link.Heal()
	c.await(configMap("a"), "/data/v", "2")
	c.awaitAbsent(configMap("b"))
	p.ready()
	w.eventually(func() error {
		var records edictv1.DriftRecordList
		w.must(w.hub.Client.List(t.Context(), &records, client.InNamespace(w.ns)))
		var names []string
		for _, record := range records.Items {
			names = append(names, record.Spec.Object.Name+" "+string(record.Spec.Action))
		}
		if slices.Sort(names); !slices.Equal(names, []string{"a Repaired", "b Repaired", "of-chart Repaired"}) {
			return fmt.Errorf("the records are of %q", names)
		}
		return nil
	})
}

// Not parallel: it stops the hub.
func TestPullDeletesNothingUnknown(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0)
	w.secretSource("unsent", "", "password", "kept-in-the-hub")
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	p := w.profile("p", withDrift+refs("s")+"templateResourceRefs: [{identifier: x, resource: {apiVersion: v1, kind: Secret, namespace: $NS, name: unsent}}]")
	p.ready()
	hub, err := kube.ConnectHub(t.Context(), w.hub.Config)
	w.must(err)
	files, bundle := store.FilesIn(hub, c.mailbox()), ref{"v1", "Secret", c.mailbox(), "bundle"}
	names, err := files.List(t.Context(), "")
	for _, name := range names {
		if data, _ := files.Get(t.Context(), name); strings.Contains(string(data), "kept-in-the-hub") {
			t.Errorf("%s holds a Secret's value that the cluster does not get", name)
		}
	}
	if w.must(err); len(names) != 2 {
		t.Errorf("the mailbox holds %q, and should have the bundle and one content", names)
	}

	// A bundle that is missing is not an empty one.
	killHubAlone(t)
	w.hub.delete(bundle)
	w.eventually(func() error { return w.contains(c.agent.Log(), "reading the bundle: it is missing") })
	c.patch(configMap("a"), "data: {v: by-hand}")
	c.await(configMap("a"), "/data/v", "1")
	c.proxy.Reset()
	startHub(t)
	w.hub.await(bundle, "/type", object.StoredSecretType)
	c.idle(2)
	p.ready()
	c.expectWrites(0)

	// An agent that has lost its inventory takes the hub's copy, and so still prunes.
	c.agent.Kill()
	own, err := kube.ConnectHub(t.Context(), c.Config)
	w.must(err)
	names, err = store.FilesIn(own, c.home()).List(t.Context(), "")
	for _, name := range names {
		c.delete(ref{"v1", "Secret", c.home(), name})
	}
	w.must(err)
	w.source("s", "", "a", cm("a", "1"))
	c.startPullAgent()
	c.awaitAbsent(configMap("b"))
	p.ready()
}

// Not parallel: it starts the hub of a shard.
func TestPullClusterMovesToAShard(t *testing.T) {
	w := newWorld(t)
	c := w.register("c", 0)
	w.source("s", "", "a", cm("a", "1"), "b", cm("b", "1"))
	p := w.profile("p", refs("s"))
	p.ready()
	blue, err := runDeployment("blue")
	w.must(err)
	t.Cleanup(blue.Kill)
	c.proxy.Reset()
	w.hub.patch(c.ref(), "metadata: {annotations: {"+libv1.ShardAnnotation+": blue}}")
	w.hub.await(c.ref(), "/metadata/annotations/edict.dev~1shard-holder", "blue")
	w.source("s", "", "a", cm("a", "2"))
	c.awaitAbsent(configMap("b"))
	p.ready()
	c.expectWrites(2)
	w.must(w.contains(blue.Log(), p.summary(c).name))
}

// One test for each thing that has to work alike in both modes. `make test-pull` runs all the others that way too.
func TestPullModeWorksAlike(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"charts": TestChartAndItsPoliciesInOneProfile, "modes": TestEveryChangeOfModeWritesNothing, "dry-run": TestDryRunOnAnEmptyCluster,
		"drift": TestContinuousLeavesHandEditsUntilTheNextChange, "probes": TestOnlyAProfilesOwnPolicyProvesIt,
		"rollback": TestARollbackCoversChartsAndKeepsPresentSecrets, "deleting": TestBrokenInputDeletesNothing,
	} {
		t.Run(name, test)
	}
}
