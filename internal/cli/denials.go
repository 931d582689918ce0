package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/terminal"
)

const (
	// rereadInterval is how soon --watch notices what changes no report: a stopped hub, a new cluster, or a row that has left the span.
	rereadInterval = 10 * time.Second
	// rereadPause bounds how often a busy fleet is read.
	rereadPause = time.Second
)

type denialsOptions struct {
	pickFlags
	output outputFlag
	since  spanFlag
	watch  bool
}

func denialsCommand() *cobra.Command {
	o := denialsOptions{since: spanFlag(15 * time.Minute)}
	command := &cobra.Command{
		Use:   "denials",
		Short: "Show what admission is refusing, and which Revision brought the policy",
		Long: "Show what Kyverno and Gatekeeper have refused, with the latest last, and where a refusal would not be seen.\n\n" +
			"Exit codes: 0 nothing was refused, 3 something was or may have been, 1 failure, 2 wrong usage.",
		Example:           "  edict denials\n  edict denials --since 2h -l env=prod -o wide\n  edict denials --watch",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	o.bind(command)
	o.output.bind(command, terminal.FormatWide)
	command.Flags().Var(&o.since, "since", "only what was last refused within this span, such as 90m or 1d")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "show every change, until Ctrl-C")
	return command
}

func (o *denialsOptions) run(command *cobra.Command, _ []string) error {
	if o.since <= 0 {
		return usageErrorf("--since must be above zero, such as 15m")
	}
	hub, err := o.connect(command.Context(), &edictv1.DenialReport{})
	if err != nil {
		return err
	}
	progress := terminal.StartProgress(command.ErrOrStderr(), "Reading the denials", 0)
	view, err := o.read(command.Context(), hub)
	if progress.Stop(); err != nil {
		return err
	} else if o.watch {
		return o.follow(command, hub, view)
	}
	if err := o.output.print(command, view, func(p *terminal.Printer) { o.print(p, view) }); err != nil || view.Clear() {
		return err
	}
	return errFound
}

func (o *denialsOptions) read(ctx context.Context, hub client.Reader) (*denials.View, error) {
	picked, err := o.pick(ctx, hub)
	if err != nil {
		return nil, err
	} else if len(picked) == 0 {
		return nil, errors.New(o.nonePicked())
	}
	silence := o.hubs(ctx, hub).Silence
	return denials.Stored{Clusters: picked, Silence: silence.Message, SilentSince: silence.Since}.Read(ctx, hub, o.namespace(), time.Duration(o.since))
}

// follow redraws a terminal. Elsewhere it appends each view that differs from the last.
func (o *denialsOptions) follow(command *cobra.Command, hub *hubClient, view *denials.View) error {
	ctx, screen, last := command.Context(), terminal.New(command.OutOrStdout()), ""
	for ctx.Err() == nil {
		var encoded strings.Builder
		if err := terminal.Encode(&encoded, terminal.FormatJSON, view); err != nil {
			return err
		}
		// On a terminal the ages have to move on.
		if redraw := screen.Interactive() && !o.output.Structured(); redraw || encoded.String() != last {
			if o.output.Format == terminal.FormatYAML {
				screen.Printf("---\n")
			} else if !o.output.Structured() {
				if screen.Clear(); last != "" && !redraw {
					screen.Printf("\n")
				}
				screen.Printf("%s\n", terminal.Faint.Of("Read at "+time.Now().Format(time.TimeOnly)))
			}
			if err := o.output.print(command, view, func(p *terminal.Printer) { o.print(p, view) }); err != nil {
				return err
			}
			last = encoded.String()
		}
		o.awaitChange(ctx, hub, view.ResourceVersion)
		attempt, cancel := context.WithTimeout(ctx, contactTimeout)
		next, err := o.read(attempt, hub)
		if cancel(); err != nil {
			next = view.Unread(kube.Cause(err))
		}
		view = next
	}
	return nil
}

// awaitChange returns once a report is newer than that version, or after rereadInterval. A watch that fails leaves only the latter.
func (o *denialsOptions) awaitChange(ctx context.Context, hub *hubClient, version string) {
	ctx, cancel := context.WithTimeout(ctx, rereadInterval)
	defer cancel()
	pause := time.After(rereadPause)
	changes, err := hub.Watch(ctx, &edictv1.DenialReportList{}, &client.ListOptions{Namespace: o.namespace(), Raw: &metav1.ListOptions{ResourceVersion: version}})
	if err != nil {
		<-ctx.Done()
		return
	}
	defer changes.Stop()
	<-changes.ResultChan()
	select {
	case <-pause:
	case <-ctx.Done():
	}
}

func (o *denialsOptions) print(p *terminal.Printer, v *denials.View) {
	span := duration.HumanDuration(time.Duration(o.since))
	switch {
	case len(v.Denials) > 0:
		o.printTable(p, v.Denials)
	case v.Clear():
		p.Printf("%s\n", terminal.Green.Of(fmt.Sprintf("No denials in the last %s on %s.", span, terminal.Count(len(v.Watched), "cluster"))))
	default:
		p.Printf("%s\n", terminal.Yellow.Of("Unknown: none is on record for the last "+span+", but a refusal may have gone unseen."))
	}
	if v.Older > 0 {
		p.Printf("%s not shown; --since 24h shows all.\n", terminal.Count(v.Older, "older row"))
	}
	if len(v.Blind)+len(v.Unwatched) > 0 {
		p.Printf("\n")
	}
	for _, spot := range v.Blind {
		p.Printf("%s on %s: %s\n", terminal.Yellow.Of("Blind"), o.some(spot.Clusters), spot.Message)
	}
	if len(v.Unwatched) > 0 {
		p.Printf("Not watched, as no profile has deployed a policy there: %s\n", o.some(v.Unwatched))
	}
}

func (o *denialsOptions) some(clusters []string) string {
	const most = 6
	if len(clusters) > most && o.output.Format != terminal.FormatWide {
		return fmt.Sprintf("%s and %d more", strings.Join(clusters[:most], ", "), len(clusters)-most)
	}
	return strings.Join(clusters, ", ")
}

func (o *denialsOptions) printTable(p *terminal.Printer, all []denials.ClusterDenial) {
	header, when, wide := []string{"CLUSTER", "POLICY", "WORKLOAD", "COUNT", "FIRST", "LAST", "PROFILE", "REVISION"}, terminal.Age, o.output.Format == terminal.FormatWide
	if wide {
		header, when = append(header, "COMMIT"), func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	}
	var rows [][]terminal.Text
	for _, d := range all {
		policy := slashed(d.Policy.Namespace, d.Policy.Name)
		if wide {
			policy = d.Policy.String()
		}
		if d.Stem != "" {
			d.Workload.Name = d.Stem + "*"
		}
		row := []string{d.Cluster, policy, d.Workload.String(), strconv.FormatInt(d.Count, 10), when(d.First.Time), when(d.Last.Time), cmp.Or(d.Profile, "-"), cmp.Or(d.Change, "-")}
		if wide {
			row = append(row, cmp.Or(d.Commit, "-"))
		}
		rows = append(rows, terminal.Cells(append(row, d.Message)...))
	}
	p.Table(append(header, "MESSAGE"), rows)
}
