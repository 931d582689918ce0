package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/onboard"
	"github.com/edict/edict/internal/terminal"
)

type removeOptions struct {
	loginFlags
	onboard.RemoveOptions
	output                      outputFlag
	yes, dryRun, withdrawEvents bool
}

type removeResult struct {
	*onboard.Removal
	// Result is Removed, AccountLeft, DryRun or Failed.
	Result  string `json:"result"`
	Message string `json:"message,omitempty"`
}

func clusterRemoveCommand() *cobra.Command {
	var o removeOptions
	command := &cobra.Command{
		Use:   "remove [NAMESPACE/]NAME...",
		Short: "Stop managing clusters, and leave their policies in place",
		Long: "Stop managing clusters. Nothing that profiles have deployed there is deleted.\n\n" +
			"The SveltosCluster is deleted. So are the Secret and the ServiceAccount, if edict cluster register made them.",
		Example:           "  edict cluster remove prod-1 --dry-run\n  edict cluster remove prod-1",
		ValidArgsFunction: o.completeClusters,
		RunE:              o.run,
	}
	o.bind(command)
	o.output.bind(command)
	flags := command.Flags()
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask for confirmation")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would be deleted and what would stay")
	flags.BoolVar(&o.KeepAccount, "keep-account", false, "leave the hub's ServiceAccount, and do not contact the cluster")
	flags.StringVar(&o.Context, "cluster-context", "", "context that deletes the ServiceAccount (default: the one that made it)")
	flags.BoolVar(&o.withdrawEvents, "withdraw-events", false, "go ahead though other clusters lose what this one's events have deployed")
	command.MarkFlagsMutuallyExclusive("keep-account", "cluster-context")
	_ = command.RegisterFlagCompletionFunc("cluster-context", o.completeLogins) // the flag was just made
	return command
}

func (o *removeOptions) run(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return usageErrorf("name one or more clusters, as edict cluster list shows them")
	case o.Context != "" && len(args) > 1:
		return usageErrorf("--cluster-context leads to one cluster, and %d are named", len(args))
	case !o.yes && !o.dryRun && !isTerminalInput(command.InOrStdin()):
		return usageErrorf("there is no terminal to confirm on; pass --dry-run to see what would be deleted, then --yes")
	}
	if o.Context != "" {
		file, err := o.contexts()
		if err != nil {
			return err
		} else if err := requireContext(file, o.Context); err != nil {
			return err
		}
	}
	ctx := command.Context()
	hub, err := o.connect(ctx, &configv1.ClusterProfile{})
	if err != nil {
		return err
	}
	results, err := o.plan(ctx, hub, args)
	if err != nil {
		return err
	}
	if !o.dryRun {
		if err := o.confirm(command, hub, results); err != nil {
			return err
		}
		o.remove(ctx, hub, results, command.ErrOrStderr())
	}
	some := func(result string) bool {
		return slices.ContainsFunc(results, func(r removeResult) bool { return r.Result == result })
	}
	switch err := o.output.print(command, map[string][]removeResult{"clusters": results}, func(p *terminal.Printer) { printRemoved(p, results) }); {
	case err != nil:
		return err
	case some("Failed"):
		return errors.New("not every cluster was removed")
	case some("AccountLeft"):
		return errFound
	}
	return nil
}

// plan fails as a whole, so that one mistyped name removes nothing.
func (o *removeOptions) plan(ctx context.Context, hub *hubClient, names []string) (results []removeResult, _ error) {
	picked, err := (&pickFlags{clientFlags: o.clientFlags, names: names}).pick(ctx, hub)
	if err != nil {
		return nil, err
	}
	namespaces := map[string]string{}
	for i, c := range picked {
		if other, seen := namespaces[c.Name]; seen && slices.Contains(names, c.Name) {
			return nil, fmt.Errorf("%[1]s could be %[2]s/%[1]s or %[3]s/%[1]s; write the one that you mean", c.Name, other, c.Namespace)
		}
		namespaces[c.Name] = c.Namespace
		removal, err := onboard.PlanRemoval(ctx, hub, &picked[i], o.RemoveOptions)
		if err != nil {
			return nil, err
		}
		results = append(results, removeResult{Removal: removal, Result: "DryRun"})
	}
	return results, nil
}

func (o *removeOptions) confirm(command *cobra.Command, hub *hubClient, planned []removeResult) error {
	p := terminal.New(command.ErrOrStderr())
	if !o.withdrawEvents && slices.ContainsFunc(planned, func(r removeResult) bool { return len(r.Withdraws) > 0 }) {
		printRemoved(p, planned)
		return errors.New("nothing was removed, as other clusters would lose what these events have deployed; pass --withdraw-events to accept that")
	} else if o.yes {
		return nil
	}
	printRemoved(p, planned)
	p.Printf("Remove %s from the hub at %s? [y/N] ", terminal.Count(len(planned), "cluster"), hub.Config.Host)
	return awaitYes(command, "nothing was removed")
}

// remove takes one cluster at a time, and has no spinner, since a login command may ask a question.
func (o *removeOptions) remove(ctx context.Context, hub *hubClient, results []removeResult, stderr io.Writer) {
	for i := range results {
		r := &results[i]
		if err := r.Deregister(ctx, hub); err != nil {
			r.Result, r.Message = "Failed", err.Error()
			continue
		}
		if r.Result = "Removed"; r.Account != "" {
			terminal.New(stderr).Printf("Logging in to %s\n", r.Context)
		}
		if err := r.Revoke(ctx, o.logins()); err != nil {
			r.Result, r.Message = "AccountLeft", err.Error()
		}
	}
}

func printRemoved(p *terminal.Printer, results []removeResult) {
	for _, r := range results {
		p.Printf("%s: %s\n", terminal.Bold.Of(r.Namespace+"/"+r.Name), map[string]terminal.Text{
			"Removed": terminal.Green.Of("removed"), "AccountLeft": terminal.Yellow.Of("removed"), "DryRun": terminal.Plain.Of("would be removed"), "Failed": terminal.Red.Of("failed"),
		}[r.Result])
		if p.Block("  ", r.Message); r.Result == "Failed" {
			continue
		}
		deletes := terminal.Red.Of("delete  ")
		p.Printf("  %s SveltosCluster %s/%s, with its reports and drift history\n", deletes, r.Namespace, r.Name)
		if r.Secret != "" {
			p.Printf("  %s Secret %s/%s\n", deletes, r.Namespace, r.Secret)
		}
		if r.Account != "" && r.Result != "AccountLeft" {
			p.Printf("  %s ServiceAccount %s/%s with its Role and bindings, in context %s\n", deletes, r.AccountNamespace, r.Account, r.Context)
		}
		for _, profile := range r.Withdraws {
			p.Printf("  %s %s\n", terminal.Red.Of("withdraw"), profile)
		}
		for _, kept := range r.Keeps {
			p.Printf("  keep     %s\n", kept)
		}
	}
}
