package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/terminal"
)

// fleetPolicy is one kind and name, in all clusters that have it.
type fleetPolicy struct {
	Group      string `json:"group"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Engine     string `json:"engine"`
	Deprecated bool   `json:"deprecated,omitempty"`
	// Differs has "presence", "action" and "rules", as far as the clusters differ in them.
	Differs  []string                `json:"differs,omitempty"`
	Clusters map[string]placedPolicy `json:"clusters"`
}

type placedPolicy struct {
	Action  string `json:"action"`
	Profile string `json:"profile,omitempty"`
	Rules   string `json:"rules"`
}

func policiesCommand() *cobra.Command {
	var (
		flags      pickFlags
		output     outputFlag
		deprecated bool
	)
	command := &cobra.Command{
		Use:   "policies",
		Short: "List every policy in the fleet, its action by cluster, and where clusters differ",
		Long: "List the policies of Kyverno, Gatekeeper and the API server, read from the clusters themselves with the hub's kubeconfigs.\n\n" +
			"Exits with 3 if a cluster cannot be read, or if --deprecated finds anything.",
		Example:           "  edict policies -l env=prod\n  edict policies --deprecated",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		s, err := surveyClusters(command, &flags, func(ctx context.Context, c *installed.Cluster, owners installed.Owners) ([]installed.Policy, error) {
			all, err := c.Survey(ctx, owners)
			return slices.DeleteFunc(all, func(p installed.Policy) bool {
				return deprecated && !p.Retired || !deprecated && p.Action == policyengine.Exempts
			}), err
		})
		if err != nil {
			return err
		}
		result := struct {
			Policies []*fleetPolicy  `json:"policies"`
			Unread   []unreadCluster `json:"unread"`
		}{joinPolicies(s), s.unread}
		if err := output.print(command, result, func(p *terminal.Printer) {
			printPolicies(p, s, result.Policies, deprecated, output.Format == terminal.FormatWide)
		}); err != nil {
			return err
		} else if len(s.unread) > 0 || deprecated && len(result.Policies) > 0 {
			return errFound
		}
		return nil
	}
	flags.bind(command)
	output.bind(command, terminal.FormatWide)
	command.Flags().BoolVar(&deprecated, "deprecated", false, "only what stands in the way of Kyverno 1.20: its kyverno.io policies and exceptions")
	return command
}

func joinPolicies(s *survey[installed.Policy]) []*fleetPolicy {
	joined := map[object.Key]*fleetPolicy{}
	for cluster, policies := range s.found {
		for _, p := range policies {
			if joined[p.Key()] == nil {
				joined[p.Key()] = &fleetPolicy{Group: p.Group, Kind: p.Kind, Namespace: p.Namespace, Name: p.Name, Engine: p.Engine, Deprecated: p.Retired, Clusters: map[string]placedPolicy{}}
			}
			joined[p.Key()].Clusters[cluster] = placedPolicy{p.Action, p.Profile, p.Rules}
		}
	}
	for _, p := range joined {
		actions, rules := map[string]bool{}, map[string]bool{}
		for _, placed := range p.Clusters {
			actions[placed.Action], rules[placed.Rules] = true, true
		}
		for i, differs := range []bool{len(p.Clusters) < len(s.clusters), len(actions) > 1, len(rules) > 1} {
			if differs {
				p.Differs = append(p.Differs, []string{"presence", "action", "rules"}[i])
			}
		}
	}
	return append([]*fleetPolicy{}, slices.SortedFunc(maps.Values(joined), func(a, b *fleetPolicy) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
	})...)
}

func printPolicies(p *terminal.Printer, s *survey[installed.Policy], policies []*fleetPolicy, deprecated, wide bool) {
	header := []string{"POLICY", "ENGINE", "KIND", "PROFILE", "ACTION", "RULES"}
	if wide {
		header = slices.Concat(header[:4], s.clusters)
	}
	var rows [][]terminal.Text
	for _, policy := range policies {
		present := slices.DeleteFunc(slices.Clone(s.clusters), func(c string) bool { return policy.Clusters[c].Action == "" })
		action := func(c string) string { return cmp.Or(policy.Clusters[c].Action, "absent") }
		row := []string{slashed(policy.Namespace, policy.Name), policy.Engine, policy.Kind, byValue(present, func(c string) string { return cmp.Or(policy.Clusters[c].Profile, "none") })}
		switch {
		case wide:
			for _, c := range s.clusters {
				row = append(row, strings.TrimSpace(action(c)+" "+policy.Clusters[c].Rules))
			}
		case slices.Contains(policy.Differs, "rules"):
			row = append(row, byValue(s.clusters, action), byValue(present, func(c string) string { return policy.Clusters[c].Rules }))
		default:
			row = append(row, byValue(s.clusters, action), "alike")
		}
		rows = append(rows, terminal.Cells(row...))
	}
	switch clusters := terminal.Count(len(s.clusters), "cluster"); {
	case len(rows) > 0:
		if p.Table(header, rows); deprecated {
			p.Printf("\nKyverno 1.20 refuses to create or change these, and its chart fails while any exists. Move them to policies.kyverno.io.\n")
		}
	case len(s.clusters) == 0:
	case deprecated:
		p.Printf("Nothing stands in the way of Kyverno 1.20 in the %s read.\n", clusters)
	default:
		p.Printf("No policy in the %s read.\n", clusters)
	}
	printUnread(p, s.unread)
}
