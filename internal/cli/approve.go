package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

func approveCommand() *cobra.Command {
	var o interveneFlags
	command := &cobra.Command{
		Use:     "approve PROFILE ID --reason TEXT",
		Short:   "Let a held deletion, a promotion or a change to Enforce go ahead",
		Long:    "Approve what the status of a profile or a promotion names by its identifier, and record who did so and why.",
		Example: "  edict approve policies 3f9c0a71be --reason 'these policies are retired'",
		Args:    cobra.ExactArgs(2),
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		p, err := o.place(command.Context(), args[0], true)
		if err != nil {
			return err
		}
		var (
			requests   []request
			promotions configv1.ClusterPromotionList
		)
		if p.chosen[0].Summary.Labels[configv1.PromotionLabel] != "" {
			if err := p.List(command.Context(), &promotions); err != nil {
				return err
			}
		}
		promoted := slices.ContainsFunc(promotions.Items, func(one configv1.ClusterPromotion) bool {
			return strings.HasPrefix(p.profile, one.Name+"-") && mentions(object.JSON(one.Status), args[1])
		})
		for _, t := range p.chosen {
			if promoted || mentions(object.JSON(t.Summary.Status.Conditions)+object.JSON(t.Summary.Status.Awaited), args[1]) {
				requests = append(requests, request{Timeline: t})
			}
		}
		if len(requests) == 0 {
			return fmt.Errorf("nothing of %s waits for the approval %q; edict status shows what does", object.ProfileTitle(p.profile), args[1])
		}
		return o.carryOut(command, p, edictv1.InterventionSpec{Action: edictv1.InterventionApprove, Approves: args[1]}, requests, atRest()...)
	}
	o.bind(command)
	return command
}

// mentions only guards against a slip of the hand. The hub decides what an identifier approves.
func mentions(status, id string) bool {
	return len(id) == len("3f9c0a71be") && strings.Contains(status, id)
}
