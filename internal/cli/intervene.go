package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/terminal"
)

// interveneFlags are what the commands share that make an Intervention.
type interveneFlags struct {
	pickFlags
	output outputFlag
	reason string
	wait   time.Duration
}

func (f *interveneFlags) bind(command *cobra.Command) {
	f.pickFlags.bind(command)
	f.output.bind(command)
	command.Flags().StringVar(&f.reason, "reason", "", "why, for the history and the alert")
	command.Flags().DurationVar(&f.wait, "wait", time.Minute, "how long to wait for the clusters; 0 does not wait")
	command.ValidArgsFunction = f.completeProfiles
}

func (c *clientFlags) completeProfiles(command *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	if hub, err := c.connect(ctx); err == nil && len(args) == 0 {
		profiles, _ := selection.ListProfiles(ctx, hub) // what cannot be listed is not offered
		for _, profile := range profiles {
			ids = append(ids, selection.ID(profile))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// placed is a profile on the chosen clusters.
type placed struct {
	*hubClient
	profile string
	// all has every cluster that the profile has been on, and chosen those that are picked and have it now.
	all, chosen []*history.Timeline
	orders      []edictv1.Intervention
}

func (p *placed) ordersOf(t *history.Timeline) intervention.Orders {
	return intervention.For(p.orders, p.profile, t.Cluster, time.Now())
}

// place checks the flags, and finds the profile's clusters.
func (f *interveneFlags) place(ctx context.Context, profile string, needsReason bool) (*placed, error) {
	if f.reason = strings.TrimSpace(f.reason); f.reason == "" && needsReason {
		return nil, usageErrorf("--reason is needed; it goes into the history and the alert")
	} else if len(f.reason) > intervention.MaxReason {
		return nil, usageErrorf("--reason has %d bytes, and the limit is %d", len(f.reason), intervention.MaxReason)
	}
	hub, err := f.connect(ctx, &edictv1.Intervention{}, &edictv1.History{})
	if err != nil {
		return nil, err
	}
	picked, err := f.pick(ctx, hub)
	if err != nil {
		return nil, err
	}
	p := &placed{hubClient: hub, profile: profile}
	if p.all, err = readTimelines(ctx, hub, history.Filter{Namespace: f.namespace(), Profile: profile}); err != nil {
		return nil, err
	}
	for _, t := range p.all {
		isPicked := slices.ContainsFunc(picked, func(c libv1.SveltosCluster) bool { return client.ObjectKeyFromObject(&c) == t.Cluster })
		if isPicked && t.Summary != nil && t.Summary.DeletionTimestamp == nil {
			p.chosen = append(p.chosen, t)
		}
	}
	for _, name := range f.names {
		if !slices.ContainsFunc(p.chosen, func(t *history.Timeline) bool { return t.Cluster.Name == name || t.Cluster.String() == name }) {
			return nil, fmt.Errorf("%s is not on the cluster %s; see edict status", object.ProfileTitle(profile), name)
		}
	}
	if len(p.chosen) == 0 {
		return nil, fmt.Errorf("%s is on none of the chosen clusters; see edict status", object.ProfileTitle(profile))
	}
	var orders edictv1.InterventionList
	err = hub.List(ctx, &orders, client.InNamespace(f.namespace()))
	p.orders = orders.Items
	return p, err
}

// readTimelines fails for a profile of which nothing is known.
func readTimelines(ctx context.Context, hub client.Reader, filter history.Filter) ([]*history.Timeline, error) {
	if name := object.ProfileName(filter.Profile); len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return nil, usageErrorf("%q is no profile's name; write NAME for a ClusterProfile, or NAMESPACE/NAME for a Profile", filter.Profile)
	}
	timelines, err := history.Read(ctx, hub, filter)
	if err == nil && len(timelines) == 0 {
		err = fmt.Errorf("%s is on no cluster, and has no history; see edict status for the names", object.ProfileTitle(filter.Profile))
	}
	return timelines, err
}

// request is an Intervention for one cluster.
type request struct {
	*history.Timeline
	target edictv1.InterventionTarget
	ends   []string
}

// outcome is where a cluster stands after an Intervention.
type outcome struct {
	Cluster      string `json:"cluster"`
	Intervention string `json:"intervention"`
	// Revision is what it has. State is its Ready reason, or Pending while the hub has not answered.
	Revision string `json:"revision,omitempty"`
	State    string `json:"state"`
	Message  string `json:"message,omitempty"`
	settled  bool
}

const statePending = "Pending"

// carryOut makes one Intervention in each namespace, waits for the hub, and prints the outcome. done has the states that need no attention.
func (f *interveneFlags) carryOut(command *cobra.Command, p *placed, spec edictv1.InterventionSpec, requests []request, done ...string) (err error) {
	ctx := command.Context()
	if spec.User, err = intervention.User(ctx, p); err != nil {
		return err
	}
	spec.Profile, spec.Reason, spec.Time = p.profile, f.reason, metav1.NowMicro()
	specs, outcomes := map[string]*edictv1.InterventionSpec{}, make([]*outcome, len(requests))
	for _, r := range requests {
		own := cmp.Or(specs[r.Cluster.Namespace], new(spec))
		r.target.Name, specs[r.Cluster.Namespace] = r.Cluster.Name, own
		own.Clusters, own.Ends = append(own.Clusters, r.target), slices.Compact(slices.Sorted(slices.Values(append(own.Ends, r.ends...))))
	}
	made := map[string]*edictv1.Intervention{}
	for namespace, own := range specs {
		made[namespace] = intervention.New(namespace, *own)
	}
	if err := createAll(ctx, p, slices.Collect(maps.Values(made))); err != nil {
		return err
	}
	for i, r := range requests {
		outcomes[i] = &outcome{Cluster: r.Cluster.String(), Intervention: made[r.Cluster.Namespace].Name, State: statePending}
	}
	if f.wait > 0 {
		progress := terminal.StartProgress(command.ErrOrStderr(), "Waiting for the clusters", 0)
		f.await(ctx, p, outcomes)
		progress.Stop()
	}
	if err := f.output.print(command, map[string][]*outcome{"clusters": outcomes}, func(out *terminal.Printer) { printOutcomes(out, outcomes, done) }); err != nil {
		return err
	}
	if f.wait > 0 && slices.ContainsFunc(outcomes, func(o *outcome) bool { return !slices.Contains(done, o.State) }) {
		return errFound
	}
	return nil
}

// createAll tries all as dry runs first if there are several, so that a missing right in one namespace changes none.
func createAll(ctx context.Context, hub client.Client, all []*edictv1.Intervention) error {
	rounds := [][]client.CreateOption{{client.DryRunAll}, nil}
	for _, options := range rounds[max(0, len(rounds)-len(all)):] {
		for _, one := range all {
			if err := hub.Create(ctx, one.DeepCopy(), options...); err != nil {
				return fmt.Errorf("making the Intervention in the namespace %s: %w", one.Namespace, err)
			}
		}
	}
	return nil
}

// await follows the summaries until each has noted its Intervention and come to rest. The Intervention stands whatever happens here.
func (f *interveneFlags) await(ctx context.Context, p *placed, outcomes []*outcome) {
	ctx, cancel := context.WithTimeout(ctx, f.wait)
	defer cancel()
	waiting := func() bool { return slices.ContainsFunc(outcomes, func(o *outcome) bool { return !o.settled }) }
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		var summaries configv1.ClusterSummaryList
		options := &client.ListOptions{Namespace: f.namespace(), LabelSelector: labels.SelectorFromSet(selection.ProfileLabel(p.profile))}
		if p.List(ctx, &summaries, options) != nil {
			return false, nil
		}
		for i := range summaries.Items {
			noteOutcome(outcomes, &summaries.Items[i], false)
		}
		for _, o := range outcomes {
			if !slices.ContainsFunc(summaries.Items, func(s configv1.ClusterSummary) bool { return selection.ClusterOf(&s).String() == o.Cluster }) {
				o.State, o.Message, o.settled = edictv1.StateWithdrawn, "", true
			}
		}
		options.Raw = &metav1.ListOptions{ResourceVersion: summaries.ResourceVersion}
		// Without the right to watch, this polls.
		if events, err := p.Watch(ctx, &summaries, options); err == nil {
			defer events.Stop()
			for open := true; open && waiting(); {
				var event watch.Event
				event, open = <-events.ResultChan()
				if summary, ok := event.Object.(*configv1.ClusterSummary); ok {
					noteOutcome(outcomes, summary, event.Type == watch.Deleted)
				}
			}
		}
		return !waiting(), nil
	})
}

func noteOutcome(outcomes []*outcome, summary *configv1.ClusterSummary, gone bool) {
	ready := meta.FindStatusCondition(summary.Status.Conditions, edictv1.ConditionReady)
	for _, o := range outcomes {
		switch {
		case o.Cluster != selection.ClusterOf(summary).String():
		case gone:
			o.State, o.Message, o.settled = edictv1.StateWithdrawn, "", true
		case ready != nil && slices.Contains(summary.Status.Journal.Noted, o.Intervention):
			o.Revision, o.State, o.Message = summary.Status.Journal.Deployed.Change, ready.Reason, ready.Message
			// An approval may be noted a moment before it takes effect.
			approving := strings.HasPrefix(o.Intervention, "approve") && ready.Reason == edictv1.ReasonWithdrawalHeld && summary.Spec.Retention != nil
			o.settled = ready.Reason != edictv1.ReasonProvisioning && ready.Reason != edictv1.ReasonRemoving && !approving
		}
	}
}

func printOutcomes(p *terminal.Printer, outcomes []*outcome, done []string) {
	var rows [][]terminal.Text
	for _, o := range outcomes {
		state, message := terminal.Yellow.Of(o.State), o.Message
		if slices.Contains(done, o.State) {
			state, message = terminal.Plain.Of(o.State), ""
		} else if o.State == statePending {
			message = "the request is stored, and the hub has not answered yet; see edict status"
		}
		rows = append(rows, append(terminal.Cells(o.Cluster, o.Revision), state, terminal.Plain.Of(message)))
	}
	p.Table([]string{"CLUSTER", "REVISION", "STATE"}, rows)
}
