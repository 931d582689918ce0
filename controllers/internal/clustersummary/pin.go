package clustersummary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/rollout"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/intervention"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
)

const (
	// resolvePatience is how long a pinned pass waits for a chart's repository. It asks only to learn whether Git has moved on.
	resolvePatience = 200 * time.Millisecond
	// pinRetry is the wait after that, or the store, gave no answer.
	pinRetry = 5 * time.Second
	// ownLifetime is how long the cache may take to show an Intervention of the hub's own.
	ownLifetime = time.Minute
)

// ordersOf gives the Interventions of a profile on a cluster. own are those that the cache may lack.
func (r *reconciler) ordersOf(ctx context.Context, subject history.Subject, own ...edictv1.Intervention) intervention.Orders {
	// The list is from the cache, and fails only as the hub stops.
	all, _ := intervention.Cached(ctx, r.client, subject.Profile)
	for _, one := range own {
		if time.Since(one.Spec.Time.Time) < ownLifetime && !slices.ContainsFunc(all, func(other edictv1.Intervention) bool { return other.Name == one.Name }) {
			all = append(all, one)
		}
	}
	return intervention.For(all, subject.Profile, subject.Cluster, time.Now())
}

// choose gives what the cluster is to have: what Git gives, unless an Intervention pins another Revision.
// It fails with errReplan if a new commit has ended a rollback.
func (r *reconciler) choose(ctx context.Context, s *situation, m *memory) (*revision.Revision, error) {
	if m.lookAgain, m.fromGit = (time.Time{}), s.pin() == nil; m.fromGit {
		wanted := r.render(ctx, s, m)
		m.inputs, m.pinned = inputsOf(s, wanted), nil
		return wanted, nil
	}
	rendered := r.renderer.Render(ctx, r.ownInput(s, m))
	brief, cancel := context.WithTimeout(ctx, resolvePatience)
	defer cancel()
	rendered = r.engine.Resolve(brief, rendered)
	pinned, err := r.pinned(ctx, s.orders, m.status.Inventory, rendered)
	if err = cmp.Or(err, r.checkOwn(ctx, s, m)); err != nil {
		pinned = revision.Unreadable(problem.From(err))
	}
	if err != nil || len(rendered.Problems(configv1.FeatureHelm)) > 0 {
		m.lookAgain = time.Now().Add(pinRetry)
	}
	m.inputs, m.pendingSources, m.pinned = inputsOf(s, rendered), rendered.Sources, pinned
	if why := r.whyEnded(ctx, s, m, rendered); why != "" {
		return nil, cmp.Or(r.intervene(ctx, s, m, edictv1.InterventionSpec{
			Action: edictv1.InterventionResume, Reason: why, Ends: s.orders.Names(edictv1.InterventionRollback), Clusters: []edictv1.InterventionTarget{{Name: s.owner.Cluster}},
		}), error(errReplan))
	}
	return pinned, nil
}

func inputsOf(s *situation, rendered *revision.Revision) history.Inputs {
	return history.Inputs{Generation: s.generation(), Shared: rendered.SharedInputs, All: rendered.Inputs, Sources: rendered.Sources}
}

func (r *reconciler) stored(ctx context.Context, name string) (*revision.Revision, error) {
	if name == "" {
		return nil, store.ErrLost
	}
	stored, err := r.Revisions.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return stored.Detached()
}

// pinned gives the Revision that some orders ask for.
func (r *reconciler) pinned(ctx context.Context, orders intervention.Orders, inventory *configv1.Inventory, rendered *revision.Revision) (*revision.Revision, error) {
	pin, inventory := orders.Pin(), cmp.Or(inventory, &configv1.Inventory{})
	found, err := r.stored(ctx, pin.Target.To.Revision)
	if errors.Is(err, store.ErrLost) {
		return nil, problem.New(problem.Failed, "Revision %s cannot be deployed, as %v; choose another with edict rollback --to, or go back to Git with edict resume", pin.Target.To.Change, err)
	} else if err != nil {
		return nil, problem.New(problem.Awaiting, "waiting to read Revision %s: %s", pin.Target.To.Change, kube.Cause(err))
	}
	applied := &revision.Revision{}
	if len(inventory.Revisions) > 0 {
		last, err := r.stored(ctx, inventory.Revisions[0])
		if err != nil && !errors.Is(err, store.ErrLost) {
			return nil, problem.New(problem.Awaiting, "waiting to read the Revision that is deployed: %s", kube.Cause(err))
		}
		applied = cmp.Or(last, applied)
	}
	wanted := new(*found)
	if !pin.Spec.RestoreSecrets {
		wanted = found.WithSecretsOf(rendered, applied)
	}
	if orders.Audit != nil {
		wanted = wanted.Audited(func(key object.Key) bool {
			return slices.ContainsFunc(inventory.Releases, func(e configv1.ReleaseEntry) bool { return plan.KeyOf(&e) == key && len(e.Policies) > 0 })
		})
	}
	wanted.Redactor, wanted.Inputs = wanted.Concealing(rendered.Redactor), pin.Name
	if commit := pin.Target.To.Commit; commit != "" {
		wanted.Sources = []configv1.SourceRevision{{Source: edictv1.InterventionKind + "/" + pin.Namespace + "/" + pin.Name, Revision: commit}}
	}
	return wanted, nil
}

// checkOwn refuses a Revision that this profile has never had on this cluster. Whoever may make an
// Intervention in one namespace could otherwise have another's content, and its Secrets, deployed there.
func (r *reconciler) checkOwn(ctx context.Context, s *situation, m *memory) error {
	to := s.pin().Target.To
	if m.vouched == to.Revision || slices.Contains(history.Roots(&m.status), to.Revision) {
		m.vouched = to.Revision
		return nil
	}
	timelines, err := history.Read(ctx, r.live, history.Filter{Namespace: s.cluster.Namespace, Profile: s.owner.Profile, Cluster: s.cluster.Name})
	if err != nil {
		return problem.New(problem.Awaiting, "waiting to read the history: %s", kube.Cause(err))
	}
	for _, t := range timelines {
		if slices.ContainsFunc(t.Stays(), func(stay *history.Stay) bool { return stay.Revision == to.Revision }) {
			m.vouched = to.Revision
			return nil
		}
	}
	return problem.New(problem.Failed, "the Intervention %s names a Revision that is not in this cluster's history of the profile; end it with edict resume", s.pin().Name)
}

// whyEnded is empty unless Git has moved on from what a rollback has undone.
func (r *reconciler) whyEnded(ctx context.Context, s *situation, m *memory, rendered *revision.Revision) string {
	order := s.orders.Rollback
	if order == nil || s.unusable != nil || len(rendered.Unknown())+len(rendered.Doubts) > 0 || m.inputs.Digest() == order.Target.Inputs {
		return ""
	}
	undone, err := r.stored(ctx, order.Target.From.Revision)
	restored, other := r.stored(ctx, order.Target.To.Revision)
	switch secrets := order.Spec.RestoreSecrets; {
	case other != nil:
	case err == nil && revision.Revises(rendered.Holding(undone.Edits.Held, nil), undone, restored, secrets):
		return "a new commit has changed what the rollback undid"
	case err != nil && len(revision.Compare(restored, rendered, secrets)) == 0:
		return "Git gives what the rollback put back"
	}
	return ""
}

// rollBackOnFailure follows a pass whose status is stored. Content that has been Ready here fails for some other reason than itself.
func (r *reconciler) rollBackOnFailure(ctx context.Context, s *situation, m *memory, wanted *revision.Revision, problems problem.List) error {
	// An annotation that cannot be read has already stopped the profile.
	asked, _ := selection.RollsBack(s.profile)
	journal := m.status.Journal
	failures := slices.DeleteFunc(slices.Clone(problems), func(p *problem.Problem) bool { return p.Kind < problem.Failed || p.Kind == problem.Conflict })
	if !asked || len(failures) == 0 || s.pin() != nil || !s.targeted || len(wanted.Unknown()) > 0 ||
		journal.Good.Revision == "" || journal.Good.Revision == journal.Deployed.Revision || journal.Deployed.Revision != journal.Wanted.Revision {
		return nil
	}
	return cmp.Or(r.intervene(ctx, s, m, edictv1.InterventionSpec{
		Action: edictv1.InterventionRollback, Reason: problem.Line("Revision "+journal.Wanted.Change+" failed: "+failures.Message(), 1000),
		Clusters: []edictv1.InterventionTarget{{Name: s.owner.Cluster, To: journal.Good, From: journal.Wanted, Inputs: journal.Inputs}},
	}), error(errReplan))
}

// intervene makes an Intervention of the hub's own. It is stored before it has any effect, so no restart or restore undoes it.
func (r *reconciler) intervene(ctx context.Context, s *situation, m *memory, spec edictv1.InterventionSpec) (err error) {
	if spec.User, err = intervention.User(ctx, r.client); err != nil {
		return err
	}
	spec.Profile, spec.Automatic, spec.Time = s.owner.Profile, true, metav1.NowMicro()
	one := intervention.New(s.cluster.Namespace, spec)
	if err := r.client.Create(ctx, one); err != nil {
		return fmt.Errorf("storing an Intervention: %w%s", err, kube.GrantHint(err))
	}
	m.intervened = append(m.intervened[max(0, len(m.intervened)-3):], *one)
	return nil
}

// showPin follows showReady. While the cluster is kept from what Git gives, it is not Ready.
func (e editor) showPin() {
	pin := e.pin()
	if e.conditions().Remove(edictv1.ConditionRolledBack); pin == nil {
		return
	}
	reason, message := edictv1.ReasonBreakGlass, pin.String()+"; changes wait until it ends"
	if e.orders.Rollback != nil {
		reason, message = edictv1.ReasonRolledBack, fmt.Sprintf("%s; the cluster differs from Git until a commit changes what was undone, or you run: edict resume %s", pin, e.owner.Profile)
		e.conditions().Set(edictv1.ConditionRolledBack, true, reason, message)
	}
	switch ready := meta.FindStatusCondition(e.Conditions, edictv1.ConditionReady); {
	case ready.Reason == edictv1.ReasonProvisioned, ready.Reason == edictv1.ReasonUnconfirmed:
		e.setReady(reason, message)
	case ready.Reason == edictv1.ReasonNotEnforced && e.Inventory != nil && e.Inventory.Opened:
		e.setReady(ready.Reason, "the dead engine's webhooks are open, so requests pass unjudged; "+pin.What()+"; "+ready.Message)
	default:
		e.setReady(ready.Reason, ready.Message+"; "+pin.What())
	}
}

// standPinned keeps a rollout from taking a change further that has been rolled back here. A break-glass is only passed over.
func (p *pace) standPinned(status editor) {
	if p == nil {
		return
	} else if status.orders.Rollback == nil {
		p.stand(rollout.Away, status.Rollout)
		return
	}
	// Whatever comes next has to wait for its turn again.
	status.Rollout, p.absence = &configv1.RolloutStatus{}, rolledBack
	p.stand(rollout.Failing, status.Rollout)
}
