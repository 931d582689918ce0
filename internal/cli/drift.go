package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/terminal"
)

type driftOptions struct {
	pickFlags
	output  outputFlag
	profile string
	since   spanFlag
	limit   int
	brief   bool
}

// spanFlag is a duration that may also be a number of days.
type spanFlag time.Duration

func (s *spanFlag) String() string { return strings.TrimPrefix(time.Duration(*s).String(), "0s") }

func (s *spanFlag) Type() string { return "duration" }

func (s *spanFlag) Set(text string) error {
	span, err := selection.Span(text)
	*s = spanFlag(span)
	return err
}

type driftHistory struct {
	// Drifts has the oldest first.
	Drifts []pastDrift `json:"drifts"`
	// Omitted counts the older ones, past --limit.
	Omitted int `json:"omitted,omitempty"`
	// Outage is set while the hub has stopped, as drift then goes unrecorded.
	Outage *overview.Outage `json:"outage,omitempty"`
}

type pastDrift struct {
	// Namespace is the cluster's.
	Namespace string `json:"namespace"`
	edictv1.Drift
	// Outcome and ClosedAt are set once drift that was not repaired at first no longer stands as recorded.
	Outcome  edictv1.DriftOutcome `json:"outcome,omitempty"`
	ClosedAt *metav1.Time         `json:"closedAt,omitempty"`
	verdict  overview.Verdict
}

func driftCommand() *cobra.Command {
	var o driftOptions
	command := &cobra.Command{
		Use:   "drift [[KIND/]NAME...]",
		Short: "Show who changed deployed objects, with diffs",
		Long: "Show the history of changes to deployed objects, with the newest last. In a diff, - is what the profile wants\n" +
			"and + is what was found. Exits with 3 if there is any, or if the hub has stopped.",
		Example:           "  edict drift --since 24h\n  edict drift clusterpolicy/no-latest-tag --cluster prod-1",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	o.bind(command)
	o.output.bind(command)
	flags := command.Flags()
	flags.StringVar(&o.profile, "profile", "", "only the objects of this profile")
	flags.Var(&o.since, "since", "only the changes of this last span, such as 90m or 7d")
	flags.IntVar(&o.limit, "limit", 20, "show the newest so many; 0 shows all")
	flags.BoolVar(&o.brief, "brief", false, "one line for each change, without its diff")
	return command
}

func (o *driftOptions) run(command *cobra.Command, objects []string) error {
	if o.limit < 0 {
		return usageErrorf("--limit cannot be negative")
	}
	hub, err := o.connect(command.Context(), &edictv1.DriftRecord{})
	if err != nil {
		return err
	}
	progress := terminal.StartProgress(command.ErrOrStderr(), "Reading the history", 0)
	history, err := o.read(command.Context(), hub, objects)
	if progress.Stop(); err != nil {
		return err
	}
	show := printDriftDiffs
	if o.brief {
		show = printDriftTable
	}
	if err := o.output.print(command, history, func(p *terminal.Printer) { show(p, history.Drifts) }); err != nil {
		return err
	}
	notes := terminal.New(command.ErrOrStderr())
	if history.Omitted > 0 {
		notes.Printf("%s not shown; --limit 0 shows all\n", terminal.Count(history.Omitted, "older change"))
	}
	if outage := history.Outage; outage != nil {
		notes.Printf("Out of date: drift since %s is not on record, as %s\n", outage.Since.Format(time.RFC3339), outage.Message)
	} else if len(history.Drifts) == 0 {
		notes.Printf("no drift is on record for this selection; only profiles with syncMode ContinuousWithDriftDetection are watched\n")
		return nil
	}
	return errFound
}

func (o *driftOptions) read(ctx context.Context, hub client.Reader, objects []string) (history driftHistory, _ error) {
	picked, err := o.pick(ctx, hub)
	if err != nil {
		return history, err
	} else if len(picked) == 0 {
		return history, errors.New(o.nonePicked())
	}
	var records edictv1.DriftRecordList
	if err := hub.List(ctx, &records, client.InNamespace(o.namespace())); err != nil {
		return history, err
	}
	history.Outage, history.Drifts = o.hubs(ctx, hub).Outage(), []pastDrift{}
	for _, d := range overview.Recorded(picked, records.Items, overview.DriftFilter{Profile: o.profile, Since: time.Duration(o.since), Objects: objects}) {
		history.Drifts = append(history.Drifts, pastDrift{d.Namespace, d.Spec, d.Status.Outcome, d.Status.ClosedAt, d.Verdict()})
	}
	if o.limit > 0 {
		history.Omitted = max(len(history.Drifts)-o.limit, 0)
	}
	history.Drifts = history.Drifts[history.Omitted:]
	return history, nil
}

func (d pastDrift) action() terminal.Text { return stateStyle(d.verdict.State).Of(d.verdict.Reason) }

func printDriftTable(p *terminal.Printer, drifts []pastDrift) {
	var rows [][]terminal.Text
	for _, d := range drifts {
		rows = append(rows, append(terminal.Cells(terminal.Age(d.DetectedAt.Time), d.Namespace+"/"+d.Cluster, d.Profile,
			d.Object.Kind, slashed(d.Object.Namespace, d.Object.Name), string(d.Type), d.Manager), d.action()))
	}
	if len(rows) > 0 {
		p.Table([]string{"AGE", "CLUSTER", "PROFILE", "KIND", "OBJECT", "DRIFT", "BY", "ACTION"}, rows)
	}
}

func printDriftDiffs(p *terminal.Printer, drifts []pastDrift) {
	for i, d := range drifts {
		if i > 0 {
			p.Printf("\n")
		}
		p.Printf("%s in %s/%s\n", terminal.Bold.Of(d.Object.Kind+" "+slashed(d.Object.Namespace, d.Object.Name)), d.Namespace, d.Cluster)
		p.Printf("  %s by %s at %s (%s ago); profile %s", d.Type, d.Manager, d.DetectedAt.UTC().Format(time.RFC3339), terminal.Age(d.DetectedAt.Time), d.Profile)
		if d.Release != "" {
			p.Printf(", release %s", d.Release)
		}
		if p.Printf("\n  %s", d.action()); d.Message != "" {
			p.Printf(": %s", d.Message)
		}
		p.Printf("\n")
		for _, change := range d.Changes {
			if change.Manager != "" {
				change.Path += " by " + change.Manager
			}
			p.Diff("    ", "@@ "+terminal.Line(change.Path)+"\n"+signedValue("- ", change.Old)+signedValue("+ ", change.New))
		}
		if d.OmittedChanges > 0 {
			p.Printf("    and %s\n", terminal.Count(d.OmittedChanges, "more field"))
		}
	}
}

// signedValue puts the sign before every line, so that no value can pass for another part of the diff.
func signedValue(sign, value string) string {
	// A value that was cut or redacted is not JSON.
	if spread := new(bytes.Buffer); len(value) > 60 && json.Indent(spread, []byte(value), "", "  ") == nil {
		value = spread.String()
	}
	var signed strings.Builder
	for line := range strings.Lines(value) {
		signed.WriteString(sign + strings.TrimSuffix(line, "\n") + "\n")
	}
	return signed.String()
}
