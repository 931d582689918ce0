package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/onboard"
	"github.com/edict/edict/internal/terminal"
)

// pullFlags are those of `edict cluster register` that only --pull takes.
type pullFlags struct {
	enabled bool
	request onboard.PullRequest
	caFile  string
}

func (p *pullFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&p.enabled, "pull", false, "register NAME, which the hub cannot reach, and print the YAML to apply in it")
	flags.StringVar(&p.request.HubURL, "hub-url", "", "with --pull: https URL at which the cluster reaches the management cluster (default: the chart's agent.hubURL, else your kubeconfig's)")
	flags.StringVar(&p.caFile, "hub-ca-file", "", "with --pull: PEM certificates that vouch for that URL (default: your kubeconfig's)")
	flags.StringVar(&p.request.Image, "agent-image", "", "with --pull: image of the agent (default: the chart's)")
	flags.StringVar(&p.request.Shard, "shard", "", "with --pull: the shard that is to serve the cluster")
	for _, other := range []string{"cluster-server", "cluster-kubeconfig", "account-namespace", "replace", "dry-run", "wait", "output"} {
		command.MarkFlagsMutuallyExclusive("pull", other)
	}
}

func (p *pullFlags) check(args []string) error {
	switch {
	case !p.enabled && (p.caFile != "" || p.request.HubURL+p.request.Image+p.request.Shard != ""):
		return usageErrorf("--hub-url, --hub-ca-file, --agent-image and --shard need --pull")
	case !p.enabled:
		return nil
	case len(args) != 1:
		return usageErrorf("--pull prints the YAML for one cluster; give its name")
	case !isClusterName(args[0]):
		return usageErrorf("%q cannot name a cluster; use up to 63 lower-case letters, digits and dashes", args[0])
	case p.request.HubURL != "" && !isServerURL(p.request.HubURL):
		return usageErrorf("--hub-url must be like https://host:6443, without a login")
	case strings.ContainsFunc(p.request.Image, unicode.IsSpace):
		return usageErrorf("--agent-image is %q; an image's name has no spaces", p.request.Image)
	case p.request.Shard != "" && validation.IsDNS1123Label(p.request.Shard) != nil:
		return usageErrorf("--shard %q cannot be a shard's key; use lower-case letters, digits and dashes", p.request.Shard)
	}
	return nil
}

// isClusterName allows for the name's use as a label's value.
func isClusterName(name string) bool {
	return validation.IsDNS1123Subdomain(name) == nil && len(name) <= validation.LabelValueMaxLength
}

func isServerURL(text string) bool {
	server, err := url.Parse(text)
	return err == nil && server.Scheme == "https" && server.Host != "" && server.User == nil
}

func (o *registerOptions) runPull(command *cobra.Command, name string) error {
	ctx, request := command.Context(), o.pull.request
	hub, err := o.connect(ctx)
	if err != nil {
		return err
	}
	request.Name = types.NamespacedName{Namespace: cmp.Or(o.namespace(), defaultClusterNamespace), Name: name}
	request.Labels, request.ClusterRole, request.TokenLifetime, request.OwnURL = o.common.Labels, o.common.ClusterRole, o.common.TokenLifetime, hub.Config.Host
	if request.HubCA, err = kube.Authority(hub.Config, o.pull.caFile); err != nil {
		return fmt.Errorf("--hub-ca-file: %w", err)
	}
	objects, err := onboard.RegisterPull(ctx, hub, request)
	if err != nil {
		return fmt.Errorf("cannot register %s: %w", request.Name, err)
	}
	for _, o := range objects {
		kind, err := hub.GroupVersionKindFor(o)
		if err != nil {
			return err
		}
		o.GetObjectKind().SetGroupVersionKind(kind)
		body, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		if err != nil {
			return err
		}
		delete(body, "status")
		text, err := yaml.Marshal(body)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(command.OutOrStdout(), "---\n%s", text); err != nil {
			return err
		}
	}
	terminal.New(command.ErrOrStderr()).Printf("%s is registered in pull mode. Apply the YAML in that cluster; it holds a token, so keep it out of Git.\n", request.Name.String())
	return nil
}
