package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/edict/edict/internal/preview/impact"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/terminal"
)

// impactFlags are those of `edict plan --impact`.
type impactFlags struct {
	impact.Options
	asked, byNamespace, failOnRefusal, allowUnjudged bool
}

func (f *impactFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.asked, "impact", false, "judge the live workloads by the policies before and after, and list the verdicts that change")
	flags.BoolVar(&f.byNamespace, "by-namespace", false, "with --impact, group the workloads by namespace instead of by cluster")
	flags.StringVar(&f.Label, "by-label", "", "with --impact, group the workloads by this `label` of their namespaces, such as team")
	flags.BoolVar(&f.failOnRefusal, "fail-on-refusal", false, "with --impact, exit with 1 if a workload would be refused, or an enforcing policy could not be judged")
	flags.BoolVar(&f.allowUnjudged, "allow-unjudged", false, "with --fail-on-refusal, fail only for a refusal that is known")
	flags.StringArrayVar(&f.Kyverno, "kyverno-command", nil, "with --impact, the `path` of Kyverno's command; repeat it for clusters of several versions")
	flags.StringArrayVar(&f.Gator, "gator-command", nil, "with --impact, the `path` of Gatekeeper's command; may be repeated too")
	command.MarkFlagsMutuallyExclusive("by-namespace", "by-label")
}

// options is nil without --impact.
func (f *impactFlags) options(command *cobra.Command) (*impact.Options, error) {
	for _, name := range []string{"by-namespace", "by-label", "fail-on-refusal", "allow-unjudged", "kyverno-command", "gator-command"} {
		if command.Flags().Changed(name) && !f.asked {
			return nil, usageErrorf("--%s needs --impact", name)
		}
	}
	if f.allowUnjudged && !f.failOnRefusal {
		return nil, usageErrorf("--allow-unjudged needs --fail-on-refusal")
	} else if !f.asked {
		return nil, nil
	}
	return &f.Options, checkByLabel(command, f.Label)
}

func (f *impactFlags) group(found *output.Impact) {
	if f.byNamespace {
		found.GroupBy = output.ByNamespace
	} else if f.Label != "" {
		found.GroupBy = f.Label
	}
}

// check gives the error that fails a CI job.
func (f *impactFlags) check(found *output.Impact) error {
	switch {
	case !f.failOnRefusal:
	case found.Refusals() > 0:
		return errors.New(terminal.Count(found.Refusals(), "workload") + " would be refused")
	case found.MayHideRefusals() && !f.allowUnjudged:
		return errors.New("an enforcing policy could not be judged in full; if you have checked it otherwise, pass --allow-unjudged")
	}
	return nil
}
