package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/terminal"
)

// redrawPause gathers a burst of changes into one view.
const redrawPause = 250 * time.Millisecond

type statusOptions struct {
	client   clientFlags
	output   outputFlag
	clusters []string
	selector string
	watch    bool
}

func statusCommand() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use:   "status [PROFILE...]",
		Short: "Show profiles by clusters, and why any is not green",
		Long: "Show profiles by clusters, with the reason for whatever is not green. Name a Profile as NAMESPACE/NAME.\n\n" +
			"Exit codes: 0 all is Ready, 3 something is not or nothing is deployed, 1 failure, 2 wrong usage.",
		Example: `  edict status
  edict status kyverno -l env=prod --watch
  edict status -o json | jq .findings`,
		ValidArgsFunction: o.completeProfiles,
		RunE:              o.run,
	}
	o.client.bind(command)
	o.output.bind(command, terminal.FormatWide)
	command.Flags().StringSliceVar(&o.clusters, "cluster", nil, "only these clusters, each as NAME or NAMESPACE/NAME")
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "only the clusters with these labels, such as env=prod")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "show every change, until Ctrl-C")
	_ = command.RegisterFlagCompletionFunc("cluster", o.client.completeClusters) // the flag was just made
	return command
}

// load reads the management cluster once.
func (c *clientFlags) load(command *cobra.Command, depth overview.Depth) (*overview.Cache, *hubClient, error) {
	defer terminal.StartProgress(command.ErrOrStderr(), "reading the management cluster", 0).Stop()
	hub, err := c.connect(command.Context(), &configv1.ClusterSummary{})
	if err != nil {
		return nil, nil, err
	}
	cache, err := overview.Load(command.Context(), hub.Config, c.namespace(), depth)
	return cache, hub, err
}

func (o *statusOptions) run(command *cobra.Command, profiles []string) error {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return usageErrorf("--selector: %v", err)
	}
	scope := overview.Scope{Profiles: profiles}
	if len(o.clusters) > 0 || !selector.Empty() {
		scope.Clusters = func(id string, set labels.Set) bool {
			return selector.Matches(set) && (len(o.clusters) == 0 || slices.ContainsFunc(o.clusters, func(name string) bool { return isCalled(id, name) }))
		}
	}
	cache, _, err := o.client.load(command, overview.StatesOnly)
	if err != nil {
		return err
	}
	snapshot, _ := cache.Snapshot()
	if err := o.checkNames(snapshot, profiles); err != nil {
		return err
	}
	text := statusText{wide: o.output.Format == terminal.FormatWide, narrowed: scope.Clusters != nil || len(profiles) > 0 || o.client.namespace() != ""}
	if o.watch {
		return o.follow(command, cache, scope, text)
	}
	text.Fleet = overview.Build(snapshot, scope)
	if err := o.output.print(command, text.Fleet, text.print); err != nil || text.Green {
		return err
	}
	return errFound
}

func isCalled(id, name string) bool { return id == name || strings.HasSuffix(id, "/"+name) }

// checkNames keeps a mistyped name from passing as a smaller, greener fleet.
func (o *statusOptions) checkNames(snapshot overview.Snapshot, profiles []string) error {
	all := overview.Build(snapshot, overview.Scope{})
	for _, name := range o.clusters {
		if !slices.ContainsFunc(all.Clusters, func(c *overview.Cluster) bool { return isCalled(c.ID, name) }) {
			return fmt.Errorf("no cluster is registered as %q; leave out --cluster to see them all", name)
		}
	}
	for _, id := range profiles {
		if len(overview.Build(snapshot, overview.Scope{Profiles: []string{id}}).Profiles) == 0 {
			return fmt.Errorf("there is no profile %q; name a Profile as NAMESPACE/NAME, or none to see them all", id)
		}
	}
	return nil
}

// follow redraws a terminal. Elsewhere it appends each view that differs from the last.
func (o *statusOptions) follow(command *cobra.Command, cache *overview.Cache, scope overview.Scope, text statusText) error {
	ctx, screen := command.Context(), terminal.New(command.OutOrStdout())
	go cache.Follow(ctx)
	var last string
	for ctx.Err() == nil {
		snapshot, changed := cache.Snapshot()
		text.Fleet = overview.Build(snapshot, scope)
		var view strings.Builder
		if !o.output.Structured() {
			text.print(terminal.New(&view))
		} else if err := terminal.Encode(&view, terminal.FormatJSON, text.Fleet); err != nil {
			return err
		}
		if view.String() != last {
			if o.output.Format == terminal.FormatYAML {
				screen.Printf("---\n")
			} else if !o.output.Structured() {
				if screen.Clear(); last != "" && !screen.Interactive() {
					screen.Printf("\n")
				}
				screen.Printf("%s\n", terminal.Faint.Of("Changed at "+time.Now().Format(time.TimeOnly)))
			}
			if err := o.output.print(command, text.Fleet, text.print); err != nil {
				return err
			}
			last = view.String()
		}
		select {
		case <-changed:
			time.Sleep(redrawPause)
		case <-ctx.Done():
		}
	}
	return nil
}

func (o *statusOptions) completeProfiles(command *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	if hub, err := o.client.connect(ctx); err == nil {
		if cache, err := overview.Load(ctx, hub.Config, o.client.namespace(), overview.StatesOnly); err == nil {
			snapshot, _ := cache.Snapshot()
			for _, profile := range overview.Build(snapshot, overview.Scope{}).Profiles {
				ids = append(ids, profile.ID)
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
