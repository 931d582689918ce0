package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

type clusterException struct {
	Cluster string `json:"cluster"`
	installed.Exception
}

func exceptionsCommand() *cobra.Command {
	var (
		flags  pickFlags
		output outputFlag
	)
	command := &cobra.Command{
		Use:   "exceptions",
		Short: "List the policy exceptions: what each exempts, who uses it, and when it ends",
		Long: "List Kyverno's PolicyExceptions of both API groups, read from the clusters themselves with the hub's kubeconfigs.\n\n" +
			"Exits with 3 if a cluster cannot be read, or an exception is not known to be in use.",
		Example:           "  edict exceptions\n  edict exceptions --cluster prod-1 -o wide",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		s, err := surveyClusters(command, &flags, func(ctx context.Context, c *installed.Cluster, owners installed.Owners) ([]installed.Exception, error) {
			return c.Exceptions(ctx, owners, time.Now())
		})
		if err != nil {
			return err
		}
		result := struct {
			Exceptions []clusterException `json:"exceptions"`
			Unread     []unreadCluster    `json:"unread"`
		}{[]clusterException{}, s.unread}
		for _, cluster := range s.clusters {
			for _, e := range s.found[cluster] {
				result.Exceptions = append(result.Exceptions, clusterException{cluster, e})
			}
		}
		slices.SortStableFunc(result.Exceptions, func(a, b clusterException) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
		})
		if err := output.print(command, result, func(p *terminal.Printer) {
			if printExceptions(p, result.Exceptions, output.Format == terminal.FormatWide); len(result.Exceptions) == 0 && len(s.clusters) > 0 {
				p.Printf("No exception in the %s read.\n", terminal.Count(len(s.clusters), "cluster"))
			}
			printUnread(p, s.unread)
		}); err != nil {
			return err
		} else if len(s.unread) > 0 || slices.ContainsFunc(result.Exceptions, func(e clusterException) bool { return e.Effect != installed.InUse }) {
			return errFound
		}
		return nil
	}
	flags.bind(command)
	output.bind(command, terminal.FormatWide)
	return command
}

func printExceptions(p *terminal.Printer, all []clusterException, wide bool) {
	var rows [][]terminal.Text
	for _, e := range all {
		var policies []string
		for _, policy := range e.Policies {
			if policies = append(policies, policy.Name); wide && len(policy.Rules) > 0 {
				policies[len(policies)-1] += " (" + strings.Join(policy.Rules, ", ") + ")"
			}
		}
		ends, workloads := "never", strconv.Itoa(len(e.Workloads))
		if e.Ends != nil {
			ends = e.Ends.UTC().Format(time.RFC3339)
		}
		if e.Effect == installed.UnknownEffect {
			workloads = "?"
		} else if wide && len(e.Workloads) > 0 {
			workloads += ": " + problem.Join(e.Workloads, 10)
		}
		rows = append(rows, terminal.Cells(slashed(e.Namespace, e.Name), e.Group, e.Cluster, cmp.Or(e.Profile, "none"), strings.Join(policies, ", ")+" for "+e.Scope,
			workloads, ends, strings.TrimSuffix(string(e.Effect)+": "+e.Why, ": ")))
	}
	if len(rows) > 0 {
		p.Table([]string{"EXCEPTION", "GROUP", "CLUSTER", "PROFILE", "EXEMPTS FROM", "WORKLOADS", "ENDS", "EFFECT"}, rows)
	}
}
