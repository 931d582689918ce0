package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/terminal"
)

type complianceOptions struct {
	pickFlags
	output          outputFlag
	workloads, live bool
	byLabel         string
}

func complianceCommand() *cobra.Command {
	var o complianceOptions
	command := &cobra.Command{
		Use:   "compliance [POLICY...]",
		Short: "Show policies by clusters, down to the violating workloads",
		Long: "Show what the clusters' policy engines have found. Name policies, or pass --workloads, to list the violations.\n\n" +
			"Exits with 3 unless every cluster is Compliant: a cluster without data does not pass.",
		Example:           "  edict compliance\n  edict compliance no-latest-tag -l env=prod\n  edict compliance --by-label team\n  edict compliance --workloads --live -o csv > violations.csv",
		ValidArgsFunction: o.completePolicies,
		RunE:              o.run,
	}
	o.bind(command)
	o.output.bind(command, terminal.FormatWide, terminal.FormatCSV)
	command.Flags().BoolVar(&o.workloads, "workloads", false, "list the violating workloads of every policy")
	command.Flags().StringVar(&o.byLabel, "by-label", "", "list the violating workloads by this `label` of their namespaces, such as team")
	command.Flags().BoolVar(&o.live, "live", false, "read every result from the clusters themselves, with the hub's kubeconfigs")
	return command
}

func (o *complianceOptions) run(command *cobra.Command, policies []string) error {
	ctx := command.Context()
	if err := checkByLabel(command, o.byLabel); err != nil {
		return err
	}
	hub, err := o.connect(ctx, &edictv1.ComplianceReport{})
	if err != nil {
		return err
	}
	picked, err := o.pick(ctx, hub)
	if err != nil {
		return err
	} else if len(picked) == 0 {
		return errors.New(o.nonePicked())
	}
	var clusters []overview.Audit
	progress := terminal.StartProgress(command.ErrOrStderr(), "Reading the reports", 0)
	if o.live {
		progress.Set("Reading the clusters' reports", len(picked))
		clusters, err = auditLive(ctx, hub, picked, progress.Step)
	} else {
		clusters, err = o.stored(ctx, hub, picked)
	}
	if progress.Stop(); err != nil {
		return err
	}
	if err := overview.Narrow(clusters, policies); err != nil {
		return err
	}
	if err := o.print(command, clusters, o.workloads || o.byLabel != "" || len(policies) > 0); err != nil {
		return err
	}
	if slices.ContainsFunc(clusters, overview.Audit.Fails) {
		return errFound
	}
	return nil
}

func (o *complianceOptions) print(command *cobra.Command, clusters []overview.Audit, workloads bool) error {
	switch {
	case o.output.Format == terminal.FormatCSV && workloads:
		return terminal.WriteCSV(command.OutOrStdout(), violationRecords(clusters, o.byLabel))
	case o.output.Format == terminal.FormatCSV:
		return terminal.WriteCSV(command.OutOrStdout(), policyRecords(clusters))
	}
	result := struct {
		Clusters []overview.Audit `json:"clusters"`
		Groups   []*labelGroup    `json:"groups,omitzero"`
	}{Clusters: clusters}
	if o.byLabel != "" {
		result.Groups = groupByLabel(clusters, o.byLabel)
	}
	return o.output.print(command, result, func(p *terminal.Printer) {
		view := complianceView{Printer: p, clusters: clusters, wide: o.output.Format == terminal.FormatWide, live: o.live}
		switch view.totals(); {
		case o.byLabel != "":
			view.groups(o.byLabel, result.Groups)
		case workloads:
			view.violations()
		default:
			view.policies()
		}
		view.evidence()
	})
}

func (o *complianceOptions) stored(ctx context.Context, hub client.Reader, picked []libv1.SveltosCluster) ([]overview.Audit, error) {
	var reports edictv1.ComplianceReportList
	options := []client.ListOption{client.InNamespace(o.namespace())}
	if len(picked) == 1 {
		options = []client.ListOption{client.InNamespace(picked[0].Namespace), client.MatchingFields{"metadata.name": picked[0].Name}}
	}
	if err := hub.List(ctx, &reports, options...); err != nil {
		return nil, err
	}
	return overview.Audits(picked, reports.Items, o.hubs(ctx, hub).Outage()), nil
}

func (o *complianceOptions) completePolicies(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	var clusters []overview.Audit
	if hub, err := o.connect(ctx); err == nil {
		picked, _ := o.pick(ctx, hub) // a failure has nothing to offer
		clusters, _ = o.stored(ctx, hub, picked)
	}
	// A cluster chooses these names, and a shell would read them.
	return slices.DeleteFunc(overview.PolicyNames(clusters), regexp.MustCompile(`[^\w./-]`).MatchString), cobra.ShellCompDirectiveNoFileComp
}
