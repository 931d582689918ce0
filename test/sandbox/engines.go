package sandbox

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Engine is a policy engine that runs beside a cluster.
type Engine struct {
	// Real is false for the simulator.
	Real bool

	cluster *Cluster
	// labels are those of its webhook configurations.
	labels  client.MatchingLabels
	running cleanups
}

// Kill ends it as a crash does, with its webhooks still registered.
func (e *Engine) Kill() { e.running.run() }

// Remove ends it, and deletes its webhook configurations.
func (e *Engine) Remove(ctx context.Context) error {
	e.Kill()
	return errors.Join(
		e.cluster.Client.DeleteAllOf(ctx, &admissionv1.ValidatingWebhookConfiguration{}, e.labels),
		e.cluster.Client.DeleteAllOf(ctx, &admissionv1.MutatingWebhookConfiguration{}, e.labels))
}

func (c *Cluster) newEngine(key, value string) *Engine {
	e := &Engine{cluster: c, labels: client.MatchingLabels{key: value}}
	c.running.add(e.Kill)
	return e
}

// run starts one of a real engine's programs, and waits until ready passes.
func (e *Engine) run(ctx context.Context, binary string, env, args []string, ready func(context.Context) error) error {
	cmd := exec.Command(binary, append(args, "--kubeconfig="+e.cluster.KubeconfigPath)...)
	cmd.Env, cmd.Dir = env, e.cluster.fleet.Dir
	program, err := startProcess(cmd, e.cluster.file(filepath.Base(binary)+".log"))
	if err != nil {
		return err
	}
	e.Real = true
	e.running.add(program.kill)
	return program.waitUntil(ctx, ready)
}

// StartKyverno runs Kyverno for its chart, which must be installed in that namespace: the programs that KYVERNO_BIN and
// KYVERNO_REPORTS_BIN name, or else a simulator. It reads exceptions from exceptionNamespace, and none if that is empty.
func (c *Cluster) StartKyverno(ctx context.Context, namespace, exceptionNamespace string) (*Engine, error) {
	e, binary := c.newEngine("webhook.kyverno.io/managed-by", "kyverno"), os.Getenv("KYVERNO_BIN")
	if binary == "" {
		return e, e.simulateKyverno(ctx, exceptionNamespace)
	}
	address, err := c.fleet.ReserveAddress()
	if err != nil {
		return e, err
	}
	_, port, _ := net.SplitHostPort(address)
	env := func(controller string) []string {
		name := "kyverno-" + controller + "-controller"
		return []string{
			"KYVERNO_NAMESPACE=" + namespace, "KYVERNO_SERVICEACCOUNT_NAME=" + name, "KYVERNO_DEPLOYMENT=" + name, "KYVERNO_POD_NAME=" + name,
			"KYVERNO_ROLE_NAME=kyverno:" + controller + "-controller", "KYVERNO_SVC=kyverno-svc", "INIT_CONFIG=kyverno", "METRICS_CONFIG=kyverno-metrics", "HOME=" + c.fleet.Dir,
		}
	}
	// Even with metrics disabled, the default exporter listens on port 8000 of every interface.
	common := []string{"--disableMetrics", "--otelConfig=none", "--enablePolicyException=" + strconv.FormatBool(exceptionNamespace != ""), "--exceptionNamespace=" + exceptionNamespace}
	service, accounts := "kyverno-svc."+namespace+".svc", "system:serviceaccount:"+namespace+":kyverno-"
	args := append([]string{
		"--serverIP=" + address, "--webhookServerPort=" + port, "--caSecretName=" + service + ".kyverno-tls-ca", "--tlsSecretName=" + service + ".kyverno-tls-pair",
		"--backgroundServiceAccountName=" + accounts + "background-controller", "--reportsServiceAccountName=" + accounts + "reports-controller",
	}, common...)
	// The help ends with an exit code of its own.
	if help, _ := exec.CommandContext(ctx, binary, "--help").CombinedOutput(); bytes.Contains(help, []byte("webhookServerHost")) {
		args = append(args, "--webhookServerHost=::ffff:127.0.0.1", "--controllerRuntimeMetricsAddress=0")
	} else if interfaces, err := net.Interfaces(); err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		return e, errors.Join(errors.New("this Kyverno listens on every interface; run in a network namespace that has only loopback"), err)
	}
	err = e.run(ctx, binary, env("admission"), args, func(ctx context.Context) error {
		var configuration admissionv1.ValidatingWebhookConfiguration
		err := c.Client.Get(ctx, client.ObjectKey{Name: "kyverno-policy-validating-webhook-cfg"}, &configuration)
		if err == nil && !strings.Contains(*configuration.Webhooks[0].ClientConfig.URL, address) {
			return errors.New("its webhook is not registered yet")
		}
		return err
	})
	if reports := os.Getenv("KYVERNO_REPORTS_BIN"); reports != "" && err == nil {
		err = e.run(ctx, reports, env("reports"), common, func(ctx context.Context) error {
			return c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "kyverno-reports-controller"}, &coordinationv1.Lease{})
		})
	}
	return e, err
}

// StartGatekeeper runs the program that GATEKEEPER_BIN names, for webhook and audit. Gatekeeper's
// own manifest must have been applied, and has its webhooks pointed at the program. flags are added to its own.
func (c *Cluster) StartGatekeeper(ctx context.Context, flags ...string) (*Engine, error) {
	const namespace = "gatekeeper-system"
	e, certificates := c.newEngine("gatekeeper.sh/system", "yes"), c.file("gatekeeper")
	address, err := c.fleet.ReserveAddress()
	if err != nil {
		return e, err
	}
	host, port, _ := net.SplitHostPort(address)
	pair, err := c.ca.issueServer()
	if err != nil {
		return e, err
	}
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := errors.Join(
		os.MkdirAll(certificates, 0o700), os.MkdirAll(c.file("audit"), 0o700),
		os.WriteFile(filepath.Join(certificates, "tls.crt"), pair.certPEM, 0o600), os.WriteFile(filepath.Join(certificates, "tls.key"), pair.keyPEM, 0o600),
		// Its statuses are owned by its Pod.
		c.Apply(ctx, "{apiVersion: v1, kind: Pod, metadata: {name: gatekeeper, namespace: "+namespace+`}, spec: {containers: [{name: manager, image: example.com/gatekeeper,
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}}]}}`),
		c.Client.Get(ctx, client.ObjectKey{Name: "gatekeeper-validating-webhook-configuration"}, &configuration),
	); err != nil {
		return e, err
	}
	for i, path := range []string{"/v1/admit", "/v1/admitlabel"} {
		configuration.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://" + address + path), CABundle: c.ca.certPEM}
	}
	args := []string{
		"--host=" + host, "--port=" + port, "--cert-dir=" + certificates, "--disable-cert-rotation", "--health-addr=127.0.0.1:0",
		// Its Prometheus endpoint would listen on every interface.
		"--metrics-backend=opentelemetry", "--otlp-endpoint=127.0.0.1:1",
		"--operation=webhook", "--operation=audit", "--operation=status", "--operation=generate", "--audit-interval=2", "--api-cache-dir=" + c.file("audit"),
		"--audit-match-kind-only", "--default-wait-for-vapb-generation=1",
	}
	if err := e.run(ctx, os.Getenv("GATEKEEPER_BIN"), []string{"POD_NAME=gatekeeper", "POD_NAMESPACE=" + namespace}, append(args, flags...), func(ctx context.Context) error {
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
		if err == nil {
			err = conn.Close()
		}
		return err
	}); err != nil {
		return e, err
	}
	return e, c.Client.Update(ctx, &configuration)
}
