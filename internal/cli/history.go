package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision/store"
	"github.com/edict/edict/internal/terminal"
)

type historyOptions struct {
	pickFlags
	output outputFlag
	bodies bodyFlags
	at     string
	limit  int
}

// bodyFlags find the hub's store.
type bodyFlags struct{ namespace string }

func (b *bodyFlags) bind(command *cobra.Command) {
	command.Flags().StringVar(&b.namespace, "revision-namespace", store.DefaultNamespace, "the namespace of the hub's stored Revisions, for diffs")
}

func (b *bodyFlags) open(ctx context.Context, hub *hubClient) history.Bodies {
	conn, err := kube.ConnectHub(ctx, hub.Config)
	if err != nil {
		return history.Bodies{Unusable: err}
	}
	return history.Bodies{Store: store.NewReader(conn, b.namespace)}
}

type profileHistory struct {
	// Revisions has the oldest first. Omitted counts the older ones, past --limit.
	Revisions     []*history.Change   `json:"revisions"`
	Omitted       int                 `json:"omitted,omitempty"`
	Interventions []*history.Decision `json:"interventions,omitempty"`
}

func historyCommand() *cobra.Command {
	var o historyOptions
	command := &cobra.Command{
		Use:   "history {PROFILE [REVISION [REVISION]] | --cluster NAME --at TIME}",
		Short: "Show a profile's Revisions, or what was in force on a cluster at some time",
		Long: "With a profile, list its Revisions and who intervened. With one Revision, show when it reached each cluster and how it ended.\n" +
			"With two, show their diff. With --at, show what was in force then, and exit with 3 if anything leaves that in doubt.",
		Example: "  edict history policies\n  edict history policies 4f2a9c1 b71e03d --cluster prod-1\n  edict history --cluster prod-1 --at 2030-01-28T14:00:00Z -o csv",
		Args:    cobra.MaximumNArgs(3),
		RunE:    o.run,
	}
	o.bind(command)
	o.output.bind(command, terminal.FormatCSV)
	o.bodies.bind(command)
	command.ValidArgsFunction = o.completeProfiles
	command.Flags().StringVar(&o.at, "at", "", "a time such as 2030-01-28T14:00:00Z, a span ago such as 3d, or now")
	command.Flags().IntVar(&o.limit, "limit", 20, "list the newest so many Revisions; 0 lists all")
	return command
}

// picks also lets a cluster pass that is no longer registered, since its history outlasts that.
func (o *historyOptions) picks(ctx context.Context, hub client.Reader) (func(*history.Timeline) bool, error) {
	names := o.names
	o.names = nil
	picked, err := o.pick(ctx, hub)
	o.names = names
	return func(t *history.Timeline) bool {
		return o.named(t.Cluster.Namespace, t.Cluster.Name) &&
			(o.selector == "" || slices.ContainsFunc(picked, func(c libv1.SveltosCluster) bool { return client.ObjectKeyFromObject(&c) == t.Cluster }))
	}, err
}

func (o *historyOptions) run(command *cobra.Command, args []string) error {
	switch {
	case command.Flags().Changed("at"):
		return o.runAt(command, args)
	case len(args) == 0:
		return usageErrorf("name a profile, or give --cluster and --at")
	case o.limit < 0:
		return usageErrorf("--limit cannot be negative")
	case o.output.Format == terminal.FormatCSV && len(args) == 3:
		return usageErrorf("a diff has no form as CSV")
	}
	ctx := command.Context()
	hub, err := o.connect(ctx, &edictv1.History{})
	if err != nil {
		return err
	}
	picks, err := o.picks(ctx, hub)
	if err != nil {
		return err
	}
	all, err := readTimelines(ctx, hub, history.Filter{Namespace: o.namespace(), Profile: args[0]})
	timelines := slices.DeleteFunc(slices.Clone(all), func(t *history.Timeline) bool { return !picks(t) })
	if err != nil || len(timelines) == 0 {
		return cmp.Or(err, fmt.Errorf("%s has never been on the chosen clusters", object.ProfileTitle(args[0])))
	}
	var named []*history.Change
	for _, text := range args[1:] {
		change, err := history.Find(history.Changes(all), text)
		if err != nil {
			return fmt.Errorf("%w; see edict history %s", err, args[0])
		}
		named = append(named, change)
	}
	if len(named) == 2 {
		return o.diff(command, hub, timelines, named[0], named[1])
	}
	result, show := profileHistory{Revisions: append([]*history.Change{}, history.Changes(timelines)...)}, printRevisions
	if len(named) == 1 {
		result.Revisions, show = slices.DeleteFunc(result.Revisions, func(c *history.Change) bool { return c.Name != named[0].Name }), printRevision
	} else if result.Interventions = history.Decisions(timelines); o.limit > 0 {
		result.Omitted = max(0, len(result.Revisions)-o.limit)
		result.Revisions = result.Revisions[result.Omitted:]
	}
	if o.output.Format == terminal.FormatCSV {
		return terminal.WriteCSV(command.OutOrStdout(), revisionRecords(result.Revisions))
	}
	return o.output.print(command, result, func(p *terminal.Printer) { show(p, result) })
}

// diff shows that of each cluster whose own differs from those before it.
func (o *historyOptions) diff(command *cobra.Command, hub *hubClient, timelines []*history.Timeline, from, to *history.Change) error {
	diffs, err := o.bodies.open(command.Context(), hub).Between(command.Context(), timelines, from, to)
	if err != nil {
		return err
	}
	return o.output.print(command, map[string][]history.ClusterDiff{"clusters": diffs}, func(p *terminal.Printer) {
		for i, d := range diffs {
			switch same := slices.IndexFunc(diffs, func(other history.ClusterDiff) bool { return slices.Equal(other.Changes, d.Changes) }); {
			case len(d.Changes) == 0:
				p.Printf("%s: no difference\n", terminal.Bold.Of(d.Cluster))
			case same < i:
				p.Printf("%s: as on %s\n", terminal.Bold.Of(d.Cluster), diffs[same].Cluster)
			default:
				p.Printf("%s:\n", terminal.Bold.Of(d.Cluster))
				printEdits(p, d.Changes)
			}
		}
	})
}
