package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/terminal"
)

// longestBreakGlass keeps a slip of the unit from switching enforcement off for good.
const longestBreakGlass = 7 * 24 * time.Hour

type breakGlassOptions struct {
	interveneFlags
	span  spanFlag
	audit bool
}

func breakGlassCommand() *cobra.Command {
	var o breakGlassOptions
	command := &cobra.Command{
		Use:   "break-glass PROFILE --cluster NAME --for SPAN --reason TEXT",
		Short: "Suspend the repair of drift for a while",
		Long: "Suspend the repair of a profile's drift on some clusters, so that an edit by hand stays. It asks no question, and ends by itself.\n" +
			"Drift is still recorded meanwhile.",
		Example: "  edict break-glass policies --cluster prod-1 --for 30m --reason INC-1234\n  edict break-glass policies -l env=prod --for 1h --audit --reason 'Kyverno is down'",
		Args:    cobra.ExactArgs(1),
		RunE:    o.run,
	}
	o.bind(command)
	command.Flags().Var(&o.span, "for", "how long it lasts, such as 30m; at most 7d")
	command.Flags().BoolVar(&o.audit, "audit", false, "also switch the policies to Audit, and open the webhooks of an engine that is dead")
	return command
}

func (o *breakGlassOptions) run(command *cobra.Command, args []string) error {
	span := time.Duration(o.span)
	if span < time.Second || span > longestBreakGlass {
		return usageErrorf("--for needs a span from 1s to 7d, such as 30m")
	} else if len(o.names) == 0 && o.selector == "" {
		return usageErrorf("choose the clusters, with --cluster or -l")
	}
	p, err := o.place(command.Context(), args[0], true)
	if err != nil {
		return err
	}
	var requests []request
	for _, t := range p.chosen {
		orders := p.ordersOf(t)
		r := request{Timeline: t, ends: orders.Names(edictv1.InterventionBreakGlass)}
		switch mode := t.Summary.Spec.ClusterProfileSpec.SyncMode; {
		case mode == configv1.SyncModeDryRun, !o.audit && mode != configv1.SyncModeContinuousWithDriftDetection:
			return fmt.Errorf("%s has syncMode %s, which repairs nothing, so an edit by hand stays as it is", object.ProfileTitle(p.profile), mode)
		case !o.audit:
		case orders.Pin() != nil:
			r.target.To = orders.Pin().Target.To
		case t.Summary.Status.Journal.Deployed.Revision == "":
			return fmt.Errorf("%s has no stored Revision on %s to switch to Audit", object.ProfileTitle(p.profile), t.Cluster)
		default:
			r.target.To = t.Summary.Status.Journal.Deployed
		}
		requests = append(requests, r)
	}
	until := time.Now().Add(span).Truncate(time.Second).Add(time.Second)
	terminal.New(command.ErrOrStderr()).Printf("It ends at %s, or with: edict resume %s\n", until.UTC().Format(time.RFC3339), p.profile)
	spec := edictv1.InterventionSpec{Action: edictv1.InterventionBreakGlass, Until: new(metav1.NewTime(until)), Audit: o.audit}
	return o.carryOut(command, p, spec, requests, append(atRest(), edictv1.ReasonDrifted)...)
}
