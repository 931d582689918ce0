package clustersummary

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

const (
	// answerPatience is how long a pass waits for the hub, and so the longest that a lost link delays a repair, once.
	answerPatience = 5 * time.Second
	// answerLifetime is how long after its question a later pass may still delete by an answer.
	answerLifetime = 20 * time.Second
)

// agentNeighbours tells an agent's engine about the other profiles, from the bundle and from the hub's answers.
type agentNeighbours struct {
	*duty
	withOwn bool
}

func (d *duty) neighbours(_ *situation, _ *memory, withOwn bool) deploy.Neighbours {
	return agentNeighbours{d, withOwn}
}

func (n agentNeighbours) Departing(_ context.Context, summary types.NamespacedName) bool {
	o, _ := n.find(summary.Name)
	return o == nil || o.Task.Profile != nil && !o.Task.Wanted && o.Task.Profile.Spec.SyncMode != configv1.SyncModeDryRun
}

func (n agentNeighbours) Undecided(_ context.Context, mark string) (string, bool) {
	own, _ := n.find(n.task.Summary.Name)
	for name, profile := range cmp.Or(own, &order{}).Undecided {
		if (claims.Owner{Summary: n.summary(name)}).Marks(mark) {
			return profile, true
		}
	}
	return "", false
}

// Wanted asks the hub, which renders every profile only then. A bundle would not do: the edit that has taken
// an object out of this profile may have put it into one whose order has yet to come.
func (n agentNeighbours) Wanted(ctx context.Context) (map[string]*revision.Revision, error) {
	unanswered := problem.New(problem.Awaiting, "waiting for the hub to say whether another profile wants it")
	n.asked = true
	o, _ := n.find(n.task.Summary.Name)
	q, late := n.question.Load(), n.awaits(o)
	if n.overdue.Load() && !late {
		return nil, unanswered
	}
	if n.overdue.Store(false); !late || q.Goal != n.task.Goal || q.WithOwn != n.withOwn || time.Since(q.askedAt) > answerLifetime {
		q = &question{ID: rand.Text(), Goal: n.task.Goal, WithOwn: n.withOwn, askedAt: time.Now()}
		if err := n.ask(q); err != nil {
			return nil, err
		}
	}
	for deadline := time.After(answerPatience); ; {
		n.agent.mu.Lock()
		o, changed := n.orders[n.task.Summary.Name], n.answered
		n.agent.mu.Unlock()
		if o != nil && o.Answer != nil && o.Answer.To == q.ID {
			// The hub keeps the files for as long as the question stands.
			wanted, err := n.read(ctx, o.Answer)
			return wanted, cmp.Or(err, n.ask(nil))
		}
		select {
		case <-changed:
		case <-deadline:
			n.overdue.Store(true)
			return nil, unanswered
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (d *duty) ask(q *question) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Report.Question = q
	d.question.Store(q)
	return d.send()
}

// awaits tells whether an order answers a question that a pass has given up on.
func (d *duty) awaits(o *order) bool {
	q := d.question.Load()
	return d.overdue.Load() && q != nil && o != nil && o.Answer != nil && o.Answer.To == q.ID
}

func (n agentNeighbours) read(ctx context.Context, given *answer) (map[string]*revision.Revision, error) {
	if given.Problem != nil {
		return nil, given.Problem
	}
	wanted := map[string]*revision.Revision{}
	for profile, name := range given.Contents {
		content, err := n.engine.Import(ctx, name, n.link.File)
		if err != nil {
			return nil, problem.New(problem.Awaiting, "waiting to learn whether %s wants it: %s", object.ProfileTitle(profile), kube.Cause(err))
		}
		wanted[profile] = content
	}
	return wanted, nil
}
