package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

type complianceOptions struct {
	pickFlags
	output          outputFlag
	workloads, live bool
	byLabel         string
}

// auditedCluster is a cluster with its results.
type auditedCluster struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	edictv1.ComplianceStatus
	// exempt is set if its annotation turns compliance off.
	exempt bool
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
	var clusters []auditedCluster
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
	if err := narrowToPolicies(clusters, policies); err != nil {
		return err
	}
	if err := o.print(command, clusters, o.workloads || o.byLabel != "" || len(policies) > 0); err != nil {
		return err
	}
	if slices.ContainsFunc(clusters, func(c auditedCluster) bool { return c.State != edictv1.Compliant && !c.exempt }) {
		return errFound
	}
	return nil
}

func (o *complianceOptions) print(command *cobra.Command, clusters []auditedCluster, workloads bool) error {
	switch {
	case o.output.Format == terminal.FormatCSV && workloads:
		return terminal.WriteCSV(command.OutOrStdout(), violationRecords(clusters, o.byLabel))
	case o.output.Format == terminal.FormatCSV:
		return terminal.WriteCSV(command.OutOrStdout(), policyRecords(clusters))
	}
	result := struct {
		Clusters []auditedCluster `json:"clusters"`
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

func unaudited(c *libv1.SveltosCluster, state edictv1.ComplianceState, message string) auditedCluster {
	audited := auditedCluster{Namespace: c.Namespace, Name: c.Name, exempt: c.Annotations[edictv1.ComplianceAnnotation] == "false"}
	audited.State, audited.Message = state, message
	return audited
}

func (o *complianceOptions) stored(ctx context.Context, hub client.Reader, picked []libv1.SveltosCluster) ([]auditedCluster, error) {
	var reports edictv1.ComplianceReportList
	options := []client.ListOption{client.InNamespace(o.namespace())}
	if len(picked) == 1 {
		options = []client.ListOption{client.InNamespace(picked[0].Namespace), client.MatchingFields{"metadata.name": picked[0].Name}}
	}
	if err := hub.List(ctx, &reports, options...); err != nil {
		return nil, err
	}
	hubs := o.hubs(ctx, hub)
	clusters := make([]auditedCluster, len(picked))
	for i := range picked {
		clusters[i] = unaudited(&picked[i], edictv1.ComplianceNoData, "the hub has not reported on it yet; is edict hub running?")
		for _, report := range reports.Items {
			// A namesake's results are not this cluster's.
			if slices.ContainsFunc(report.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == picked[i].UID }) {
				clusters[i].ComplianceStatus = report.Status
			}
		}
		if hubs.Stopped() && clusters[i].State != edictv1.ComplianceNoData {
			clusters[i].State, clusters[i].Message, clusters[i].ChangedAt = edictv1.ComplianceStale, hubs.Silence.Message, metav1.NewTime(hubs.Silence.Since)
		}
	}
	return clusters, nil
}

// isPolicy also takes a name without its namespace, or without a constraint's kind.
func isPolicy(name, wanted string) bool { return name == wanted || strings.HasSuffix(name, "/"+wanted) }

func policyNames(clusters []auditedCluster) []string {
	names := map[string]bool{}
	for _, c := range clusters {
		for _, policy := range c.Policies {
			names[policy.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// narrowToPolicies makes each cluster's state and totals those of the wanted policies alone.
func narrowToPolicies(clusters []auditedCluster, wanted []string) error {
	if len(wanted) == 0 {
		return nil
	}
	known := policyNames(clusters)
	for _, policy := range wanted {
		if len(known) > 0 && !slices.ContainsFunc(known, func(name string) bool { return isPolicy(name, policy) }) {
			return fmt.Errorf("these clusters report no policy %q; they report: %s", policy, problem.Join(known, 12))
		}
	}
	for i := range clusters {
		if c := &clusters[i]; len(c.Policies) > 0 {
			c.narrow(wanted)
		}
	}
	return nil
}

func (c *auditedCluster) narrow(wanted []string) {
	c.Policies = slices.DeleteFunc(c.Policies, func(p edictv1.PolicyCompliance) bool {
		return !slices.ContainsFunc(wanted, func(policy string) bool { return isPolicy(p.Name, policy) })
	})
	missing := slices.DeleteFunc(slices.Clone(wanted), func(policy string) bool {
		return slices.ContainsFunc(c.Policies, func(p edictv1.PolicyCompliance) bool { return isPolicy(p.Name, policy) })
	})
	seen, sum := map[edictv1.ComplianceState]bool{edictv1.ComplianceNoData: len(missing) > 0}, edictv1.ResultCounts{}
	for _, p := range c.Policies {
		seen[p.State] = true
		sum = edictv1.ResultCounts{Pass: sum.Pass + p.Pass, Fail: sum.Fail + p.Fail, Warn: sum.Warn + p.Warn, Error: sum.Error + p.Error, Skip: sum.Skip + p.Skip}
	}
	if c.Totals = &sum; len(c.Policies) == 0 {
		c.Totals = nil
	}
	if len(missing) == 0 {
		c.OmittedPolicies = 0
	} else if c.Message == "" {
		c.Message = "no results for " + strings.Join(missing, ", ")
	}
	switch {
	case c.State == edictv1.ComplianceStale:
	case seen[edictv1.Violating]:
		c.State = edictv1.Violating
	case seen[edictv1.ComplianceIncomplete], seen[edictv1.Compliant] && seen[edictv1.ComplianceNoData]:
		c.State = edictv1.ComplianceIncomplete
	case seen[edictv1.Compliant]:
		c.State = edictv1.Compliant
	default:
		c.State = edictv1.ComplianceNoData
	}
}

func (o *complianceOptions) completePolicies(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	var clusters []auditedCluster
	if hub, err := o.connect(ctx); err == nil {
		picked, _ := o.pick(ctx, hub) // a failure has nothing to offer
		clusters, _ = o.stored(ctx, hub, picked)
	}
	// A cluster chooses these names, and a shell would read them.
	return slices.DeleteFunc(policyNames(clusters), regexp.MustCompile(`[^\w./-]`).MatchString), cobra.ShellCompDirectiveNoFileComp
}
