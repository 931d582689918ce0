package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/terminal"
)

// atRest are the states in which a cluster has simply done as it was told.
func atRest() []string {
	return []string{edictv1.ReasonProvisioned, edictv1.ReasonUnconfirmed, edictv1.ReasonQueued, edictv1.ReasonAwaitingClean, edictv1.ReasonRolledBack, edictv1.ReasonBreakGlass, edictv1.StateWithdrawn}
}

func resumeCommand() *cobra.Command {
	var o interveneFlags
	command := &cobra.Command{
		Use:     "resume PROFILE",
		Short:   "End a rollback or a break-glass",
		Long:    "End a profile's rollbacks and break-glasses, so that its clusters get what Git gives again, in their turn.",
		Example: "  edict resume policies --reason 'the workload is mended'",
		Args:    cobra.ExactArgs(1),
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		p, err := o.place(command.Context(), args[0], false)
		if err != nil {
			return err
		}
		var requests []request
		for _, t := range p.chosen {
			if until, err := time.Parse(time.RFC3339, t.Summary.Annotations[edictv1.BreakGlassAnnotation]); err == nil && time.Now().Before(until) {
				terminal.New(command.ErrOrStderr()).Printf("%s: the annotation %s also suspends repair; remove it from the profile or its ClusterSummary\n", t.Cluster, edictv1.BreakGlassAnnotation)
			}
			if ends := p.ordersOf(t).Names(edictv1.InterventionRollback, edictv1.InterventionBreakGlass); len(ends) > 0 {
				requests = append(requests, request{Timeline: t, ends: ends})
			}
		}
		if len(requests) == 0 {
			return fmt.Errorf("%s has no rollback or break-glass to end on the chosen clusters", object.ProfileTitle(p.profile))
		}
		return o.carryOut(command, p, edictv1.InterventionSpec{Action: edictv1.InterventionResume}, requests, atRest()...)
	}
	o.bind(command)
	return command
}
