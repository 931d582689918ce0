package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/preview"
	"github.com/edict/edict/internal/terminal"
)

func planCommand() *cobra.Command {
	var (
		connection  clientFlags
		files       checkoutFlags
		output      outputFlag
		options     preview.PlanOptions
		prune, full bool
		selector    string
		judging     impactFlags
	)
	command := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show what applying the files would change in the fleet, writing nothing",
		Long: "Show what applying the files to the management cluster would change in the fleet. Nothing is written: each cluster is asked through server-side dry runs.\n" +
			"The exit code is 0 for no changes, 3 for changes, and 1 if the plan is incomplete or the hub would meet an error.",
		Example: `  edict plan -f fleet/
  edict plan -f fleet/ --prune -o markdown > plan.md
  edict plan -f fleet/ --impact --by-label team --fail-on-refusal
  edict plan -f fleet/ --source flux-system/policies=.`,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if selector != "" && !prune {
				return usageErrorf("--selector needs --prune")
			} else if prune {
				if options.Prune, err = labels.Parse(selector); err != nil {
					return usageErrorf("--selector: %v", err)
				}
			}
			if options.Impact, err = judging.options(command); err != nil {
				return err
			}
			hub, err := connection.connect(command.Context())
			if err != nil {
				return err
			}
			// As for kubectl apply. The kubeconfig has just been read.
			namespace, _, _ := connection.loader().Namespace()
			var progress *terminal.Progress
			if options.Options, progress, err = files.load(command, namespace); err != nil {
				return err
			}
			options.Config, options.Namespace = hub.Config, connection.namespace()
			plan, err := preview.Plan(command.Context(), options)
			if progress.Stop(); err != nil {
				return err
			}
			judging.group(plan.Impact)
			if plan.Full = full; output.Format == terminal.FormatMarkdown {
				_, err = io.WriteString(command.OutOrStdout(), plan.Markdown())
			} else {
				err = output.print(command, plan, plan.Print)
			}
			if output.Format != terminal.FormatText {
				plan.PrintFindings(terminal.New(command.ErrOrStderr()))
			}
			switch {
			case err != nil:
				return err
			case len(plan.Errors) > 0:
				return errors.New(terminal.Count(len(plan.Errors), "error"))
			case judging.check(plan.Impact) != nil:
				return judging.check(plan.Impact)
			case !plan.Empty():
				return errFound
			}
			return nil
		},
	}
	connection.bind(command)
	files.bind(command)
	judging.bind(command)
	output.bind(command, terminal.FormatMarkdown)
	flags := command.Flags()
	flags.BoolVar(&full, "full", false, "show the whole diff of each CRD, beside its versions and fields")
	flags.BoolVar(&prune, "prune", false, "take the profiles that the files lack for deleted")
	flags.StringVarP(&selector, "selector", "l", "", "with --prune, only the profiles with these labels")
	flags.BoolVar(&options.AllowUnsafeKubeconfigs, kube.UnsafeKubeconfigFlag, false, "accept cluster kubeconfigs that run commands or read files on this machine")
	_ = command.RegisterFlagCompletionFunc("cluster", connection.completeClusters) // the flag was just made
	return command
}
