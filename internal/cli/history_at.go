package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/terminal"
)

// inForce is the answer for one time.
type inForce struct {
	At       time.Time               `json:"at"`
	Clusters []history.ClusterMoment `json:"clusters"`
}

func (o *historyOptions) runAt(command *cobra.Command, args []string) error {
	at, err := history.ParseTime(o.at, time.Now())
	if errors.Is(err, history.ErrFuture) {
		return fmt.Errorf("--at: %w", err)
	} else if err != nil {
		return usageErrorf("--at: %w", err)
	} else if len(args) > 1 || len(o.names) == 0 && o.selector == "" {
		return usageErrorf("--at takes --cluster or -l, and at most a profile")
	}
	hub, err := o.connect(command.Context(), &edictv1.History{})
	if err != nil {
		return err
	}
	result, err := o.readAt(command.Context(), hub, append(args, "")[0], at)
	switch {
	case err != nil:
	case o.output.Format == terminal.FormatCSV:
		err = terminal.WriteCSV(command.OutOrStdout(), result.records())
	default:
		err = o.output.print(command, result, result.print)
	}
	if err == nil && slices.ContainsFunc(result.Clusters, func(c history.ClusterMoment) bool { return !c.Certain }) {
		return errFound
	}
	return err
}

func (o *historyOptions) readAt(ctx context.Context, hub client.Reader, profile string, at time.Time) (result inForce, _ error) {
	picks, err := o.picks(ctx, hub)
	if err != nil {
		return result, err
	}
	filter := history.Filter{Namespace: o.namespace(), Profile: profile}
	if len(o.names) == 1 {
		filter.Cluster = object.ProfileName(o.names[0]).Name
	}
	all, err := history.Read(ctx, hub, filter)
	if err != nil {
		return result, err
	}
	byCluster := map[string][]*history.Timeline{}
	for _, t := range all {
		if picks(t) && len(t.Entries) > 0 {
			byCluster[t.Cluster.String()] = append(byCluster[t.Cluster.String()], t)
		}
	}
	for _, name := range o.names {
		if !slices.ContainsFunc(all, func(t *history.Timeline) bool {
			return len(t.Entries) > 0 && (t.Cluster.Name == name || t.Cluster.String() == name)
		}) {
			return result, fmt.Errorf("there is no history of a cluster %q%s; see edict cluster list", name, o.where())
		}
	}
	if result.At = at.UTC(); len(byCluster) == 0 {
		return result, errors.New("none of the chosen clusters has a history")
	}
	silence := o.hubs(ctx, hub).Silence
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		stops, err := history.ReadHubs(ctx, hub, byCluster[name][0].Cluster.Namespace)
		if err != nil {
			return result, err
		}
		moment, err := history.InForce(byCluster[name], at, history.StillStopped(stops, silence.Since))
		if err != nil {
			return result, err
		}
		result.Clusters = append(result.Clusters, moment)
	}
	return result, nil
}

func (f inForce) print(p *terminal.Printer) {
	for _, c := range f.Clusters {
		verdict := terminal.Green.Of("nothing leaves this in doubt")
		if !c.Certain {
			verdict = terminal.Yellow.Of("in doubt")
		}
		if p.Printf("%s at %s: %s\n", terminal.Bold.Of(c.Cluster), timeOf(f.At), verdict); len(c.Profiles) == 0 {
			p.Printf("  no profile had anything there\n")
		}
		for _, m := range c.Profiles {
			if p.Printf("\n%s", terminal.Bold.Of(object.ProfileTitle(m.Profile))); m.Revision != "" {
				p.Printf(": Revision %s since %s", m.Revision, timeOf(m.Since))
			}
			if m.Commit != "" {
				p.Printf(", commit %s", m.Commit)
			}
			if m.Collected {
				p.Printf(" (content collected)")
			}
			p.Printf("\n")
			for _, doubt := range m.Doubts {
				p.Printf("  %s %s\n", terminal.Yellow.Of("in doubt:"), doubt)
			}
			var rows [][]terminal.Text
			for _, policy := range slices.Concat(m.Policies, m.Exceptions) {
				rows = append(rows, terminal.Cells("  "+policy.Action, policy.Kind, slashed(policy.Namespace, policy.Name)))
			}
			p.Table(nil, rows)
		}
	}
}

// records has a row for each policy and exception, and one for a profile that had neither.
func (f inForce) records() [][]string {
	records := [][]string{{"time", "cluster", "profile", "revision", "commit", "state", "group", "kind", "namespace", "name", "action", "doubts"}}
	for _, c := range f.Clusters {
		for _, m := range c.Profiles {
			policies := slices.Concat(m.Policies, m.Exceptions)
			if len(policies) == 0 {
				policies = []history.Policy{{}}
			}
			for _, p := range policies {
				records = append(records, []string{
					timeOf(f.At), c.Cluster, m.Profile, m.Revision, m.Commit, m.State, p.Group, p.Kind, p.Namespace, p.Name, p.Action, strings.Join(m.Doubts, " | "),
				})
			}
		}
	}
	return records
}
