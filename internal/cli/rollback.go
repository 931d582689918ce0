package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/terminal"
)

type rollbackOptions struct {
	interveneFlags
	bodies                      bodyFlags
	to                          string
	yes, dryRun, restoreSecrets bool
}

// rollbackStep is one cluster's part in the plan.
type rollbackStep struct {
	Cluster string `json:"cluster"`
	From    string `json:"from,omitempty"`
	// To is absent where the cluster is left alone.
	To      string         `json:"to,omitempty"`
	Note    string         `json:"note,omitempty"`
	Changes []history.Edit `json:"changes,omitempty"`
}

func rollbackCommand() *cobra.Command {
	var o rollbackOptions
	command := &cobra.Command{
		Use:   "rollback PROFILE --reason TEXT",
		Short: "Put a profile's previous good Revision back",
		Long: "Undo a profile's newest change, from the hub's store and with no need of Git, a source or a repository. The rollback lasts\n" +
			"until a commit changes something that it undid, or until edict resume. Exits with 3 if a cluster has not got there.",
		Example: "  edict rollback policies --reason 'blocks the checkout team'\n  edict rollback policies --to 4f2a9c1 -l env=prod --reason INC-1234 --yes",
		Args:    cobra.ExactArgs(1),
		RunE:    o.run,
	}
	o.bind(command)
	o.bodies.bind(command)
	flags := command.Flags()
	flags.StringVar(&o.to, "to", "", "the Revision, as edict history names it, or its commit")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask for confirmation")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVar(&o.restoreSecrets, "restore-secrets", false, "put back the earlier values from Secrets too")
	return command
}

func (o *rollbackOptions) run(command *cobra.Command, args []string) error {
	if !o.yes && !o.dryRun && !isTerminalInput(command.InOrStdin()) {
		return usageErrorf("there is no terminal to confirm on; pass --dry-run to see the plan, then --yes")
	}
	p, err := o.place(command.Context(), args[0], !o.dryRun)
	if err != nil {
		return err
	}
	var to *history.Change
	if command.Flags().Changed("to") {
		if to, err = history.Find(history.Changes(p.all), o.to); err != nil {
			return fmt.Errorf("--to: %w; see edict history %s", err, p.profile)
		}
	}
	steps, requests := o.plan(command.Context(), p, history.Rollback(p.chosen, to))
	if len(requests) == 0 {
		return fmt.Errorf("there is nothing to go back to: on %s, %s; see edict history %s", steps[0].Cluster, steps[0].Note, p.profile)
	} else if o.dryRun {
		return o.output.print(command, map[string][]rollbackStep{"clusters": steps}, func(out *terminal.Printer) { printRollback(out, steps) })
	}
	// Standard output is for the outcome, where that is for a program.
	out := terminal.New(command.OutOrStdout())
	if o.output.Structured() {
		out = terminal.New(command.ErrOrStderr())
	}
	if printRollback(out, steps); !o.yes {
		terminal.New(command.ErrOrStderr()).Printf("Roll %s back on %s? [y/N] ", object.ProfileTitle(p.profile), terminal.Count(len(requests), "cluster"))
		if err := awaitYes(command, "nothing was rolled back"); err != nil {
			return err
		}
	}
	return o.carryOut(command, p, edictv1.InterventionSpec{Action: edictv1.InterventionRollback, RestoreSecrets: o.restoreSecrets}, requests, edictv1.ReasonRolledBack)
}

func (o *rollbackOptions) plan(ctx context.Context, p *placed, moves []history.Move) (steps []rollbackStep, requests []request) {
	bodies := o.bodies.open(ctx, p.hubClient)
	steps = make([]rollbackStep, len(moves))
	var group errgroup.Group
	group.SetLimit(16)
	for i, move := range moves {
		step, journal := &steps[i], move.Summary.Status.Journal
		if *step = (rollbackStep{Cluster: move.Cluster.String(), From: journal.Deployed.Change, Note: move.Why}); move.To == nil {
			continue
		} else if move.Summary.Spec.ClusterProfileSpec.SyncMode == configv1.SyncModeDryRun {
			step.Note = "the profile is in DryRun, which writes nothing"
			continue
		}
		step.To, step.Note = move.To.Change, ""
		r, orders := request{Timeline: move.Timeline, target: edictv1.InterventionTarget{To: move.To.Version, From: journal.Wanted, Inputs: journal.Inputs}}, p.ordersOf(move.Timeline)
		if r.ends = orders.Names(edictv1.InterventionRollback); orders.Rollback != nil {
			r.target.From, r.target.Inputs = orders.Rollback.Target.From, orders.Rollback.Target.Inputs
		}
		requests = append(requests, r)
		group.Go(func() (err error) {
			if step.Changes, err = bodies.Rollback(ctx, move.Now.Revision, move.To.Revision, o.restoreSecrets); err != nil {
				step.Note = "what changes cannot be shown: " + err.Error()
			} else if len(step.Changes) == 0 {
				step.Note = "nothing changes; it is kept from later Revisions"
			}
			return nil
		})
	}
	_ = group.Wait()
	return steps, requests
}

// printRollback shows clusters together whose changes are to the same objects, with the diffs of the first.
func printRollback(p *terminal.Printer, steps []rollbackStep) {
	var (
		first    []rollbackStep
		clusters = map[string][]string{}
	)
	keyOf := func(s rollbackStep) string {
		parts := []string{s.From, s.To, s.Note}
		for _, change := range s.Changes {
			parts = append(parts, change.Action, change.Object)
		}
		return object.Digest(parts...)
	}
	for _, s := range steps {
		if clusters[keyOf(s)] = append(clusters[keyOf(s)], s.Cluster); len(clusters[keyOf(s)]) == 1 {
			first = append(first, s)
		}
	}
	for _, s := range first {
		names := clusters[keyOf(s)]
		if p.Printf("%s: ", terminal.Bold.Of(strings.Join(names, ", "))); s.To == "" {
			p.Printf("left alone, as %s\n\n", s.Note)
			continue
		}
		p.Printf("from Revision %s to %s\n", s.From, s.To)
		if p.Block("  ", s.Note); len(names) > 1 && len(s.Changes) > 0 {
			p.Printf("  (the diffs are those of %s)\n", s.Cluster)
		}
		printEdits(p, s.Changes)
		p.Printf("\n")
	}
}
