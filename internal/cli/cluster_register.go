package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/onboard"
	"github.com/edict/edict/internal/terminal"
)

const (
	defaultClusterNamespace = "fleet"
	// clustersAtOnce bounds the managed clusters that a command talks to side by side.
	clustersAtOnce = 8
)

type registerOptions struct {
	loginFlags
	output outputFlag
	// common is what all requests share.
	common onboard.Request
	wait   time.Duration
	pull   pullFlags
}

type registerResult struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Context   string `json:"context"`
	// Result is Connected, Registered, NotConnected, DryRun or Failed.
	Result  string `json:"result"`
	Message string `json:"message,omitempty"`
	onboard.Registered
}

func clusterRegisterCommand() *cobra.Command {
	var o registerOptions
	command := &cobra.Command{
		Use:   "register [NAME=]CONTEXT...",
		Short: "Register the clusters of kubeconfig contexts",
		Long: "Register the clusters of kubeconfig contexts.\n\n" +
			"Your login, exec plugins included, is used once to make a ServiceAccount in each cluster. The hub gets only\n" +
			"that account's token, and renews it. Run the command again to replace a token that has expired.\n\n" +
			"With --pull, the one argument names a cluster that the hub cannot reach. The command prints the YAML of an\n" +
			"agent that fetches the cluster's content, and the hub gets no credentials for it.",
		Example: "  edict cluster register prod-1 prod-2 --label env=prod\n" +
			"  edict cluster register shop=arn:aws:eks:eu-west-1:111122223333:cluster/main --context management\n" +
			"  edict cluster register edge-1 --pull --label env=edge | kubectl --context edge-1 apply -f -",
		ValidArgsFunction: o.completeLogins,
		RunE:              o.run,
	}
	o.bind(command)
	o.output.bind(command)
	flags := command.Flags()
	flags.Lookup("namespace").Usage = "namespace of the registrations, which is created if need be (default: " + defaultClusterNamespace + ")"
	flags.StringToStringVar(&o.common.Labels, "label", nil, "labels that profiles select by, such as env=prod,region=eu")
	flags.StringVar(&o.common.Server, "cluster-server", "", "URL at which the hub reaches the cluster (default: the context's)")
	flags.StringVar(&o.common.ClusterRole, "cluster-role", "", "ClusterRole for the hub's account, or for the agent of --pull (default: "+onboard.DefaultRole+")")
	flags.StringVar(&o.common.AccountNamespace, "account-namespace", "", "namespace in the cluster for the hub's account, which is created if need be (default: kube-system)")
	flags.DurationVar(&o.common.TokenLifetime, "token-lifetime", 0, "how long a token lasts, and so how long the hub may be down, or the link of --pull be cut (default: 72h)")
	flags.BoolVar(&o.common.Replace, "replace", false, "replace credentials that were made otherwise, or for another cluster")
	flags.BoolVar(&o.common.DryRun, "dry-run", false, "log in and show what would be made, but write nothing")
	flags.DurationVar(&o.wait, "wait", 30*time.Second, "how long to wait for the hub to connect; 0 does not wait")
	o.pull.bind(command)
	return command
}

func (o *registerOptions) check(args []string) error {
	switch err := o.pull.check(args); {
	case err != nil:
		return err
	case len(args) == 0:
		return usageErrorf("name one or more contexts, as kubectl config get-contexts lists them")
	case o.common.Server != "" && len(args) > 1:
		return usageErrorf("--cluster-server is the address of one cluster, and there are %d contexts", len(args))
	case o.common.Server != "" && !isServerURL(o.common.Server):
		return usageErrorf("--cluster-server must be like https://host:6443, without a login")
	case o.common.TokenLifetime != 0 && (o.common.TokenLifetime < 10*time.Minute || o.common.TokenLifetime > 8760*time.Hour):
		return usageErrorf("--token-lifetime is %s; use 10m to 8760h", o.common.TokenLifetime)
	case o.common.AccountNamespace != "" && validation.IsDNS1123Label(o.common.AccountNamespace) != nil:
		return usageErrorf("--account-namespace %q is not a namespace's name", o.common.AccountNamespace)
	case o.wait < 0:
		return usageErrorf("--wait is negative")
	case o.namespace() != "" && validation.IsDNS1123Label(o.namespace()) != nil:
		return usageErrorf("--namespace %q is not a namespace's name", o.namespace())
	case o.common.Labels[libv1.ClusterTypeLabel] != "":
		return usageErrorf("--label: %s is the hub's to set", libv1.ClusterTypeLabel)
	}
	if faults := metav1validation.ValidateLabels(o.common.Labels, field.NewPath("--label")); len(faults) > 0 {
		return usageError{faults[0]}
	}
	return nil
}

// requests checks every argument before any cluster is touched.
func (o *registerOptions) requests(args []string, file *clientcmdapi.Config) (requests []onboard.Request, _ error) {
	taken := map[string]string{}
	for _, arg := range args {
		request := o.common
		request.Kubeconfig, request.Context = o.logins(), arg
		request.Name = types.NamespacedName{Namespace: o.namespace(), Name: onboard.NameFor(arg)}
		if request.Name.Namespace == "" {
			request.Name.Namespace = defaultClusterNamespace
		}
		if name, context, found := strings.Cut(arg, "="); found && file.Contexts[arg] == nil {
			request.Name.Name, request.Context = name, context
		}
		if err := requireContext(file, request.Context); err != nil {
			return nil, err
		}
		switch name := request.Name.Name; {
		case !isClusterName(name):
			return nil, usageErrorf("%q cannot name a cluster; write NAME=%s, with up to 63 lower-case letters, digits and dashes", name, request.Context)
		case taken[name] != "":
			return nil, usageErrorf("contexts %q and %q would both be named %s; write NAME=CONTEXT", taken[name], request.Context, name)
		}
		taken[request.Name.Name] = request.Context
		requests = append(requests, request)
	}
	return requests, nil
}

func (o *registerOptions) run(command *cobra.Command, args []string) error {
	if err := o.check(args); err != nil {
		return err
	} else if o.pull.enabled {
		return o.runPull(command, args[0])
	}
	file, err := o.contexts()
	if err != nil {
		return err
	}
	requests, err := o.requests(args, file)
	if err != nil {
		return err
	}
	ctx := command.Context()
	hub, err := o.connect(ctx)
	if err != nil {
		return err
	}
	// A login command may ask a question, and must then have the terminal to itself.
	prompts := isTerminalInput(command.InOrStdin()) && slices.ContainsFunc(requests, func(r onboard.Request) bool {
		user := file.AuthInfos[file.Contexts[r.Context].AuthInfo]
		return user != nil && user.Exec != nil
	})
	results := o.register(ctx, hub, requests, prompts, command.ErrOrStderr())
	o.await(ctx, hub, results, command.ErrOrStderr())
	counts := map[string]int{}
	for _, result := range results {
		counts[result.Result]++
	}
	switch err := o.output.print(command, map[string][]registerResult{"clusters": results}, func(p *terminal.Printer) { printRegistered(p, results) }); {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case counts["Failed"] > 0:
		return fmt.Errorf("could not register %d of %s", counts["Failed"], terminal.Count(len(results), "cluster"))
	case counts["NotConnected"] > 0:
		return errFound
	}
	return nil
}

func (o *registerOptions) register(ctx context.Context, hub *hubClient, requests []onboard.Request, prompts bool, stderr io.Writer) []registerResult {
	var group errgroup.Group
	spinner := stderr
	if group.SetLimit(clustersAtOnce); prompts {
		group.SetLimit(1)
		spinner = io.Discard
	}
	progress := terminal.StartProgress(spinner, "Registering", len(requests))
	defer progress.Stop()
	results := make([]registerResult, len(requests))
	for i, request := range requests {
		group.Go(func() error {
			defer progress.Step()
			if request.HubAddress = hub.Config.Host; prompts {
				terminal.New(stderr).Printf("Logging in to %s\n", request.Context)
			}
			done, err := onboard.Register(ctx, hub, request)
			results[i] = registerResult{Namespace: request.Name.Namespace, Name: request.Name.Name, Context: request.Context, Result: "Registered", Registered: done}
			if err != nil {
				results[i].Result, results[i].Message = "Failed", err.Error()
			} else if request.DryRun {
				results[i].Result = "DryRun"
			}
			return nil
		})
	}
	_ = group.Wait() // the results hold the failures
	return results
}

func (o *registerOptions) await(ctx context.Context, hub *hubClient, results []registerResult, stderr io.Writer) {
	progress := terminal.StartProgress(stderr, "Waiting for the hub to connect", len(results))
	defer progress.Stop()
	var group errgroup.Group
	for i := range results {
		group.Go(func() error {
			defer progress.Step()
			if r := &results[i]; r.Result == "Registered" && o.wait > 0 {
				r.Result = "Connected"
				if err := onboard.AwaitHub(ctx, hub, types.NamespacedName{Namespace: r.Namespace, Name: r.Name}, o.wait); err != nil {
					r.Result, r.Message = "NotConnected", err.Error()
				}
			}
			return nil
		})
	}
	_ = group.Wait() // as above
}

func printRegistered(p *terminal.Printer, results []registerResult) {
	for _, r := range results {
		verb := "registered"
		if r.Existed {
			verb = "updated"
		}
		p.Printf("%s: %s\n", terminal.Bold.Of(r.Namespace+"/"+r.Name), map[string]terminal.Text{
			"Connected":    terminal.Green.Of(verb + ", and the hub is connected"),
			"Registered":   terminal.Plain.Of(verb),
			"NotConnected": terminal.Yellow.Of(verb + ", but the hub is not connected"),
			"DryRun":       terminal.Plain.Of("would be " + verb + " (dry run)"),
			"Failed":       terminal.Red.Of("failed"),
		}[r.Result])
		if p.Block("  ", r.Message); r.Result == "Failed" {
			continue
		}
		p.Printf("  %s, as ServiceAccount %s/%s with ClusterRole %s\n", r.Server, r.AccountNamespace, r.Account, r.ClusterRole)
		if r.TokenExpires != nil {
			// A cluster may grant less than was asked for.
			if p.Printf("  the cluster grants tokens for %s, and so long may the hub be down\n", time.Until(r.TokenExpires.Time).Round(10*time.Minute)); r.Result != "Connected" {
				p.Printf("  the token expires at %s, unless the hub connects and renews it\n", r.TokenExpires.UTC().Format(time.RFC3339))
			}
		}
		for _, note := range r.Notes {
			p.Printf("  %s %s\n", terminal.Yellow.Of("note:"), note)
		}
	}
}
