package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/test/chartrepo"
	"github.com/edict/edict/test/sandbox"
)

const (
	hubNamespace = "projectsveltos"
	hubUser      = "system:serviceaccount:" + hubNamespace + ":edict"
	// ungranted is in the name of every kind that a test expects the hub to be refused.
	ungranted = "ungranted"
)

// chartValues add no right but what a user would have to.
const chartValues = `
image: {repository: registry.example.com/edict, tag: "1"}
shards: [blue]
tenants: {enabled: true}
logFormat: text
agent: {hubURL: %q}
# Tests opt in to compliance, or one test's Gatekeeper kinds would add to the requests and rights that another counts.
extraArgs: [--compliance=false, --probe-interval=500ms, --enforcement-interval=1s, --agent-heartbeat=1s, --agent-token-renewal=2s]
rbac:
  techsupport: true
  extraRules:
  # For Local objects, templateResourceRefs and ManagementClusterClassifiers.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, update, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: ["*"], resources: [rules], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
grafanaDashboard: {enabled: true}
`

// installation is charts/edict as a Helm release in the management cluster.
type installation struct {
	repository *chartrepo.Server
	client     *helm.Client
	release    helm.Release
}

func prepareChart(ctx context.Context) (*installation, error) {
	hub, i := suite.fleet.Hub, &installation{repository: chartrepo.Start(chartrepo.Options{})}
	published, err := i.repository.PublishFrom(ctx, "../../charts/edict", "")
	if err != nil {
		return nil, err
	}
	conn, err := kube.ConnectHub(context.WithoutCancel(ctx), hub.Config)
	if err != nil {
		return nil, err
	}
	i.client = helm.NewCharts().NewClient(conn)
	i.release = helm.Release{
		Namespace: hubNamespace, Name: "edict", Version: published.Version, Mark: helm.Mark{Owner: "suite", Digest: "1"},
		Source: helm.Source{RepositoryURL: i.repository.URL, ChartName: published.Name, Version: published.Version},
	}
	return i, errors.Join(
		yaml.Unmarshal(fmt.Appendf(nil, chartValues, hub.Config.Host), &i.release.Values),
		hub.Apply(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: "+hubNamespace+", labels: {pod-security.kubernetes.io/enforce: restricted}}}\n"+
			capiCRD("monitoring.coreos.com", "v1", "ServiceMonitor")+capiCRD("monitoring.coreos.com", "v1", "PrometheusRule")),
	)
}

func (i *installation) install(ctx context.Context) error {
	change, err := i.client.Prepare(ctx, i.release)
	if err == nil {
		_, err = i.client.Sync(ctx, change, nil)
	}
	if err != nil {
		return fmt.Errorf("installing the chart: %w", err)
	}
	// Tests use the kinds at once.
	return sandbox.Eventually(ctx, func() error {
		for kind := range suite.fleet.Hub.Client.Scheme().AllKnownTypes() {
			if ours := kind.Group == "edict.dev" || strings.HasSuffix(kind.Group, ".projectsveltos.io"); ours &&
				suite.fleet.Hub.Client.Scheme().Recognizes(kind.GroupVersion().WithKind(kind.Kind+"List")) {
				if _, err := suite.fleet.Hub.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// hubPod is a hub that runs as one of the chart's Deployments says, but listens on loopback.
type hubPod struct {
	*sandbox.Hub
	metrics, health string
}

func shardSuffix(shard string) string { return strings.TrimSuffix("-"+shard, "-") }

// runDeployment starts the leader of a shard, or the main hub. It need not wait for the Lease of one that was killed.
func runDeployment(shard string, args ...string) (*hubPod, error) {
	if err := dropLease(shard); err != nil {
		return nil, err
	}
	return runReplica(shard, args...)
}

func runReplica(shard string, args ...string) (pod *hubPod, err error) {
	pod = &hubPod{}
	for _, address := range []*string{&pod.metrics, &pod.health} {
		if *address, err = suite.fleet.ReserveAddress(); err != nil {
			return nil, err
		}
	}
	pod.Hub, err = suite.fleet.Hub.StartDeployment(context.Background(), suite.binary, hubNamespace, "edict"+shardSuffix(shard),
		append([]string{"--metrics-bind-address=" + pod.metrics, "--health-probe-bind-address=" + pod.health}, args...)...)
	return pod, err
}

func dropLease(shard string) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "edict-hub" + shardSuffix(shard)}}
	return client.IgnoreNotFound(suite.fleet.Hub.Client.Delete(context.Background(), lease))
}

// unexpectedRefusals also asks the API server, as the hub gets by without some of what it is refused.
func unexpectedRefusals() error {
	events, err := suite.fleet.Hub.NewAuditEvents()
	if err != nil {
		return err
	}
	var refused []string
	for _, event := range events {
		// A mailbox's binding comes into force a moment after it is made. A right that it lacks fails the tests of pull mode.
		if path, _, _ := strings.Cut(event.RequestURI, "?"); event.ResponseStatus.Code == http.StatusForbidden && !strings.Contains(path, edictv1.MailboxPrefix) {
			refused = append(refused, event.Verb+" "+path)
		}
	}
	for line := range strings.Lines(hubLog()) {
		// Managed clusters know the hub by other names, and tests have them refuse it.
		if strings.Contains(line, "forbidden") && strings.Contains(line, hubUser) && !strings.Contains(line, edictv1.MailboxPrefix) {
			refused = append(refused, strings.TrimSpace(line))
		}
	}
	slices.Sort(refused)
	if refused = slices.DeleteFunc(slices.Compact(refused), func(text string) bool { return strings.Contains(text, ungranted) }); len(refused) > 0 {
		return fmt.Errorf("the hub lacks a right; add it to charts/edict/templates/rbac.yaml, or to chartValues if it is the user's to give:\n%.6000s",
			strings.Join(refused, "\n"))
	}
	return nil
}
