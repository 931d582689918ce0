// Package deploy brings one cluster to what one profile wants. Run is the whole pipeline: it observes the
// cluster, makes a plan, and executes it. Preview is the same, up to the plan.
package deploy

import (
	"context"
	"fmt"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/observe"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// pruneGrace is the time between leaving a profile and being deleted. One commit
// arrives as several writes, and the next may put the object in another source or profile.
const pruneGrace = time.Second

// reconsiderAfter bounds how often the contents of a kept Namespace or CRD are listed again.
const reconsiderAfter = time.Minute

// Request is the input of a pass.
type Request struct {
	plan.Options
	Remote *kube.Connection
	// Wanted has been through Resolve. RenderedAt is when the reading of its inputs began.
	Wanted     *revision.Revision
	RenderedAt time.Time
	Inventory  configv1.Inventory
	Unmanaged  plan.Unmanaged
	// OpenWebhooks has those of a dead engine let requests pass.
	OpenWebhooks bool
	// Verdict is that of the last verification of this very content.
	Verdict    plan.Verdict
	State      *State
	Neighbours Neighbours
	// Line is optional.
	Line Line
	// DeleteChecks runs a feature's preDeleteChecks.
	DeleteChecks func(context.Context, configv1.FeatureID) *problem.Problem
	// Store stores the inventory before a write, and says which features are about to change.
	Store func(ctx context.Context, inventory configv1.Inventory, changing []configv1.FeatureID) error
}

// Result is the outcome of a pass.
type Result struct {
	*execute.Result
	// Client is the pass's way to the cluster, for its verification.
	Client *cluster.Client
	// ChartProbes are the probes of the releases that are in place.
	ChartProbes []*revision.Object
	// Blind tells where drift cannot be watched.
	Blind []string
}

// Run makes one pass. It fails only if the inventory could not be stored.
func (e *Engine) Run(ctx context.Context, request Request) (Result, error) {
	c, state := e.Client(request.Owner, request.Remote, request.State, request.Wanted.Redactor), request.State
	result := Result{Result: execute.NewResult(), Client: c}
	e.ledger.Begin(request.Owner.Summary)
	state.named = ""

	var chartChanged bool
	request.Inventory, chartChanged = state.actions.Collect(c, request.Inventory, request.Drift, result.Result)
	request.VerifyObjects = request.VerifyObjects || chartChanged && request.Drift == plan.DriftIgnored
	request.Inventory.Releases = e.traceReleases(c, state, request.Wanted, request.Inventory.Releases)
	request.GraceOver, request.Promised = !request.RenderedAt.Before(state.graceEnds), state.promised
	request.Reconsider = request.VerifyObjects || chartChanged || time.Since(state.reconsidered) > reconsiderAfter

	openWebhooks(ctx, c, &request, result.Result)
	content, used := e.join(ctx, c, request, result.Result)
	claims := e.claim(ctx, content, request.Neighbours)
	live := observe.Read(ctx, observe.Input{
		Content: content, Client: c, Claims: claims, Memory: &state.seen, Progress: state.actions.Progress(c, content, result.Result),
	})
	_, live.Busy = state.actions.Running()
	live.Verdict, live.DeleteChecks = request.Verdict, deleteChecks(ctx, content, request)

	p := plan.Make(content, live, claims.rest(ctx, c, live))
	claims.markSensitive(p)

	stored := e.store(ctx, request, content.Wanted, p, used)
	err := execute.Run(ctx, execute.Input{Client: c, Actions: state.actions, Fights: &state.seen.Fights, Stalls: &state.stalls, Store: request.Store, Claim: claims.forDeletion}, p, result.Result)

	closeWebhooks(ctx, c, request, result.Result)
	claims.publish(&result.Inventory, state.actions)
	if claims.tellOfTaken(result.Result); chartChanged {
		claims.tellSuccessors(&result.Inventory)
	}
	state.schedule(p, live, result.Result)
	state.warnings.renew(ctx, c, content, result.Result)
	if request.Drift != plan.DriftIgnored {
		result.Blind = observe.Follow(ctx, c, &result.Inventory)
	}
	e.Peers.Publish(request.Owner, &result.Inventory, request.Withdrawing)
	e.guardExceptions(ctx, c, request, claims, &result)
	result.ChartProbes = e.chartProbes(ctx, c, state, content, result.Result)
	if err == nil && request.othersWait() && onlyWrote(p, result) {
		rejoin(ctx, request, result)
	}
	stored(result.Result)
	return result, err
}

// deleteChecks runs the preDeleteChecks of each feature that loses a whole chart or reference. A withdrawal has passed them before it began.
func deleteChecks(ctx context.Context, content *plan.Content, request Request) map[configv1.FeatureID]*problem.Problem {
	failing := map[configv1.FeatureID]*problem.Problem{}
	run := func(feature configv1.FeatureID, drops bool) {
		if _, ran := failing[feature]; drops && !ran && !content.Withdrawing && content.GraceOver {
			failing[feature] = request.DeleteChecks(ctx, feature)
		}
	}
	for _, item := range content.Items {
		run(item.Feature(), item.Leaves && item.Entry.Leaving && item.Entry.Release == "" && content.Dropped(item.Entry))
	}
	for _, r := range content.Releases {
		run(configv1.FeatureHelm, r.Goes() && (r.Want != nil || r.Entry.Leaving))
	}
	return failing
}

// chartProbes gives the probes of the releases that are in place. They are in no record, so a new hub renders their charts once.
func (e *Engine) chartProbes(ctx context.Context, c *cluster.Client, state *State, content *plan.Content, result *execute.Result) (probes []*revision.Object) {
	known := map[string][]*revision.Object{}
	for _, r := range content.Releases {
		if r.Entry == nil || r.Entry.Probes == 0 || r.Leaves {
			continue
		}
		found, rendered := state.actions.Probes[r.Entry.Digest]
		if want, edits := content.Target(r); !rendered && want != nil && want.Digest == r.Entry.Digest && !r.Entry.Pending {
			chart, err := e.expand(ctx, c, want, edits)
			if err != nil {
				result.Problems.Add(configv1.FeatureHelm, c.ExplainRelease(r.Key, fmt.Errorf("reading its probes: %w", err)))
				continue
			}
			found, rendered = chart.Probes, true
		}
		if rendered {
			known[r.Entry.Digest], probes = found, append(probes, found...)
		}
	}
	state.actions.Probes = known
	return probes
}
