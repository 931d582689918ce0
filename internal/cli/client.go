package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/edict/edict/api"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/terminal"
)

const (
	// contactTimeout bounds the first request, unless --request-timeout is set.
	contactTimeout = 30 * time.Second
	// completionTimeout keeps a shell from hanging on a cluster that is down.
	completionTimeout = 3 * time.Second
)

// clientFlags are kubectl's connection flags, but for --cluster, which here names a managed cluster.
type clientFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (c *clientFlags) bind(command *cobra.Command) {
	command.Flags().StringVar(&c.kubeconfig, "kubeconfig", "", "path of the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.ClusterName.LongName = ""
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.CurrentContext.Description = "kubeconfig context of the management cluster"
	names.ContextOverrideFlags.Namespace.Description = "only the clusters in this namespace (default: all)"
	clientcmd.BindOverrideFlags(&c.overrides, command.Flags(), names)
	_ = command.RegisterFlagCompletionFunc("context", c.completeContexts) // the flag was just made
}

// namespace is the value of -n. A fleet spans namespaces, so the context's own does not count.
func (c *clientFlags) namespace() string { return c.overrides.Context.Namespace }

func (c *clientFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

// config finds the cluster as kubectl does.
func (c *clientFlags) config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; pass --kubeconfig, or set KUBECONFIG")
	}
	return config, err
}

// hubClient is the user's way to the management cluster. Its scheme has Edict's kinds and the core ones.
type hubClient struct {
	client.WithWatch
	// Config serves cluster.ConnectHub, and caches.
	Config *rest.Config
}

// connect reaches the management cluster, and checks that it serves SveltosClusters and the kinds of needed.
func (c *clientFlags) connect(ctx context.Context, needed ...client.Object) (*hubClient, error) {
	// The libraries would log what the command reports anyway.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, edictv1.FieldManager, rest.NoWarnings{}
	scheme := runtime.NewScheme()
	if err := errors.Join(api.AddToScheme(scheme), clientscheme.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	if err := requireKinds(ctx, config, scheme, append(needed, &libv1.SveltosCluster{})); err != nil {
		return nil, err
	}
	typed, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	return &hubClient{WithWatch: typed, Config: config}, err
}

func requireKinds(ctx context.Context, config *rest.Config, scheme *runtime.Scheme, needed []client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(config.Timeout, contactTimeout))
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("the kubeconfig is not usable: %w", err)
	}
	served, missing := map[string]*metav1.APIResourceList{}, map[string]bool{}
	for _, object := range needed {
		kind, err := apiutil.GVKForObject(object, scheme)
		if err != nil {
			return err
		}
		path := "/apis/" + kind.GroupVersion().String()
		if served[path] == nil {
			served[path] = &metav1.APIResourceList{}
			if err := server.RESTClient().Get().AbsPath(path).Do(ctx).Into(served[path]); errors.Is(err, context.Canceled) {
				return err
			} else if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("cannot reach the management cluster at %s: %s", config.Host, kube.Cause(err))
			}
		}
		if !slices.ContainsFunc(served[path].APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }) {
			missing[kind.Kind] = true
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the cluster at %s does not serve %s; pick the management cluster with --context, or run: edict crds | kubectl apply --server-side -f -",
			config.Host, strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return nil
}

func (c *clientFlags) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	file, _ := c.loader().RawConfig() // a broken file has nothing to offer
	return slices.Sorted(maps.Keys(file.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeClusters offers the names of registered clusters.
func (c *clientFlags) completeClusters(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	var clusters libv1.SveltosClusterList
	if hub, err := c.connect(ctx); err != nil || hub.List(ctx, &clusters, client.InNamespace(c.namespace())) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, registered := range clusters.Items {
		names = append(names, registered.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// outputFlag is -o.
type outputFlag struct {
	terminal.Format
	allowed []string
}

// bind offers text, which is the default, JSON, YAML and the command's own formats.
func (o *outputFlag) bind(command *cobra.Command, own ...terminal.Format) {
	o.Format = terminal.FormatText
	for _, format := range append([]terminal.Format{terminal.FormatText, terminal.FormatJSON, terminal.FormatYAML}, own...) {
		o.allowed = append(o.allowed, string(format))
	}
	command.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.allowed, ", "))
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag was just made
}

func (o *outputFlag) String() string { return string(o.Format) }

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) Set(value string) error {
	if !slices.Contains(o.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(o.allowed, ", "))
	}
	o.Format = terminal.Format(value)
	return nil
}

// print writes value as JSON or YAML, and leaves any other format to text.
func (o *outputFlag) print(command *cobra.Command, value any, text func(*terminal.Printer)) error {
	if o.Structured() {
		return terminal.Encode(command.OutOrStdout(), o.Format, value)
	}
	printer := terminal.New(command.OutOrStdout())
	text(printer)
	return printer.Err()
}
