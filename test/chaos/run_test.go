package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/api"
	"github.com/edict/edict/test/chartrepo"
	"github.com/edict/edict/test/receiver"
	"github.com/edict/edict/test/sandbox"
)

const (
	// patience bounds each wait. It is below the hub's slow timers, so that they cannot hide a missed event.
	patience = 3 * time.Minute
	clock    = "15:04:05.000"
	// handManager is the field manager of the edits by hand.
	handManager = "kubectl-edit"
)

// run is a fleet, its model, and what has been done to both. Only the test's goroutine uses it.
type run struct {
	*testing.T
	random   *rand.Rand
	model    *model
	editions int
	// promoted is the edition of the promotion's source.
	promoted int
	// extra is the present name of the profile that is replaced now and then.
	extra string
	// broken is the source, if any, that the management cluster does not hold as the model does.
	broken string
	// moves counts the moves in each direction, and moved has this round's objects.
	moves map[string]int
	moved map[key]bool
	// changesAtRest is the count of changes when the round began.
	changesAtRest int

	fleet    *sandbox.Fleet
	clusters []*cluster
	binary   string
	hubLink  *link
	replicas []*replica
	charts   *chartrepo.Server
	receiver *receiver.HTTP

	journal []string
	tally   struct{ changes, uids, movedUIDs, alerts, approvals int }
}

// cluster is a managed cluster, and what is promised of it in this round.
type cluster struct {
	*sandbox.Cluster
	link    *link
	account string
	down    bool
	// live is what the last inspection found.
	live map[key]*unstructured.Unstructured

	// atStart is what was wanted when the round began, and uids has those wanted ever since.
	atStart    map[key]want
	uids       map[key]types.UID
	redeployed map[key]bool
	// edited dates this round's hand edits.
	edited     map[key]time.Time
	everEdited map[key]bool
	// writable, unless it is nil, has the only objects that the hub may write to.
	writable []key
}

func start(t *testing.T, seed uint64) *run {
	r := &run{T: t, random: rand.New(rand.NewPCG(seed, 0)), extra: "extra-0", moves: map[string]int{}}
	r.charts, r.receiver = chartrepo.Start(chartrepo.Options{}), receiver.NewHTTP()
	t.Cleanup(r.charts.Close)
	t.Cleanup(r.receiver.Close)
	var err error
	r.binary, err = sandbox.BuildEdict(t.Context(), t.TempDir())
	r.must(err)
	r.fleet, err = sandbox.Start(t.Context(), sandbox.Options{Clusters: 2})
	r.must(err)
	t.Cleanup(r.fleet.Stop)
	t.Cleanup(r.keepEvidence)
	r.must(api.AddToScheme(r.fleet.Hub.Client.Scheme()))
	r.must(r.fleet.InstallCRDs(t.Context(), r.binary))
	r.must(r.fleet.Hub.Apply(t.Context(), "{apiVersion: v1, kind: Namespace, metadata: {name: projectsveltos}}"))
	r.hubLink = r.newLink(r.fleet.Hub)
	r.revive()

	r.model = newModel([]string{r.fleet.Clusters[0].Name, r.fleet.Clusters[1].Name})
	for _, server := range r.fleet.Clusters {
		c := &cluster{Cluster: server, link: r.newLink(server), everEdited: map[key]bool{}}
		r.clusters = append(r.clusters, c)
		r.register(c)
	}
	for _, version := range []int{1, 2} {
		r.must(r.charts.PublishFiles("app", fmt.Sprintf("%d.0.0", version), chartFiles(version)))
	}
	r.must(r.fleet.Hub.Apply(t.Context(), routeManifest(r.receiver.URL)))
	for name := range r.model.sources {
		r.writeSource(name, "create")
	}
	for name := range r.model.profiles {
		r.writeProfile(name)
	}
	r.startPromotion()
	// A route is told of no drift from before it was first seen.
	r.await("the AlertRoute", func() bool { return r.field(key{"AlertRoute", "chaos"}, "status", "notifications") != "" })
	return r
}

// register gives the hub the token of a new account.
func (r *run) register(c *cluster) {
	c.account = fmt.Sprint("hub-", r.edition())
	r.note("%s: register as %s", c.Name, c.account)
	r.retry(func() error { return c.Apply(r.Context(), accountManifest(c.account)) })
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: c.account}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	r.retry(func() error { return c.Client.SubResource("token").Create(r.Context(), account, token) })
	config, err := clientcmd.Load(c.link.Kubeconfig())
	r.must(err)
	config.AuthInfos[c.Name].Token = token.Status.Token
	kubeconfig, err := clientcmd.Write(*config)
	r.must(err)
	r.retry(func() error {
		return r.fleet.Register(r.Context(), namespace, c.Name, kubeconfig, r.model.labels[c.Name])
	})
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *run) note(format string, args ...any) {
	r.journal = append(r.journal, time.Now().Format(clock)+" "+fmt.Sprintf(format, args...))
}

// retry is for the run's own requests, which may meet a connection that a restart broke.
func (r *run) retry(try func() error) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	r.must(sandbox.Eventually(ctx, try))
}

func (r *run) await(what string, done func() bool) {
	r.Helper()
	r.retry(func() error {
		if r.revive(); !done() {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	})
}

// keepEvidence saves the journal and the hubs' logs of a run that failed.
func (r *run) keepEvidence() {
	if !r.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "edict-chaos-")
	r.must(err)
	r.must(os.WriteFile(filepath.Join(dir, "journal"), []byte(strings.Join(r.journal, "\n")+"\n"), 0o600))
	for _, p := range r.replicas {
		r.must(os.WriteFile(filepath.Join(dir, filepath.Base(p.LogPath())), []byte(p.Log()), 0o600))
	}
	r.Logf("the journal and the hubs' logs are in %s. The journal ends:\n%s", dir, strings.Join(r.journal[max(0, len(r.journal)-60):], "\n"))
}

// stub names an object of any kind that the run touches.
func stub(k key) *unstructured.Unstructured {
	place := map[string]struct{ apiVersion, namespace string }{
		configMap: {"v1", namespace}, "Secret": {"v1", namespace}, deployment: {"apps/v1", namespace}, "Job": {"batch/v1", namespace},
		rule: {ruleAPI, ""}, definition: {"apiextensions.k8s.io/v1", ""},
		"ServiceAccount": {"v1", metav1.NamespaceDefault}, "ClusterRoleBinding": {"rbac.authorization.k8s.io/v1", ""},
		"ClusterProfile": {configAPI, ""}, "SveltosCluster": {"lib.projectsveltos.io/v1beta1", namespace},
		"AlertRoute": {"edict.dev/v1alpha1", ""}, "Lease": {"coordination.k8s.io/v1", "projectsveltos"},
	}[k.kind]
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(place.apiVersion)
	o.SetKind(k.kind)
	o.SetNamespace(place.namespace)
	o.SetName(k.name)
	return o
}

func (r *run) listKind(c *sandbox.Cluster, kind string) ([]unstructured.Unstructured, error) {
	example := stub(key{kind: kind})
	list := &unstructured.UnstructuredList{Object: example.Object}
	err := c.Client.List(r.Context(), list, client.InNamespace(example.GetNamespace()))
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return list.Items, client.IgnoreNotFound(err)
}

// field prints a field of an object on the management cluster. It is empty if it cannot be read.
func (r *run) field(k key, path ...string) string {
	o := stub(k)
	_ = r.fleet.Hub.Client.Get(r.Context(), client.ObjectKeyFromObject(o), o)
	if value, found, _ := unstructured.NestedFieldNoCopy(o.Object, path...); found {
		return fmt.Sprint(value)
	}
	return ""
}

// patch and remove accept an object that has gone.
func (r *run) patch(c *sandbox.Cluster, k key, patch string) {
	r.Helper()
	r.retry(func() error {
		return client.IgnoreNotFound(c.Client.Patch(r.Context(), stub(k), mergePatch(patch), client.FieldOwner(handManager)))
	})
}

func (r *run) remove(c *sandbox.Cluster, k key) {
	r.Helper()
	r.retry(func() error {
		return client.IgnoreNotFound(c.Client.Delete(r.Context(), stub(k), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
}
