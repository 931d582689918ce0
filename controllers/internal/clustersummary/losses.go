package clustersummary

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/observe"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// losses is what a summary without drift detection remembers of its last look at the cluster's marks.
type losses struct {
	// conn and returns tell whether the cluster has been away since.
	conn    *kube.Connection
	returns int
	due     time.Time
	found   *problem.Problem
}

// rest notes that the cluster is known to have all.
func (l *losses) rest(conn *kube.Connection, pause time.Duration) {
	*l = losses{conn: conn, returns: conn.Health().Returns, due: time.Now().Add(wait.Jitter(pause, 0.1))}
}

// checkLosses notices a cluster that was restored from a backup, where no watch would. It looks when
// the hub starts, when the cluster has been away, and at the pace of the full check.
func (r runner) checkLosses(ctx context.Context, s *situation, m *memory, c *cluster.Client, wanted []*revision.Object, wrote bool) *problem.Problem {
	l, mode := &m.losses, s.spec().SyncMode
	if mode == configv1.SyncModeContinuousWithDriftDetection || !s.wanted {
		*l = losses{}
		return nil
	}
	if l.conn == c.Remote && l.returns == c.Remote.Health().Returns && time.Now().Before(l.due) && (l.found == nil || !wrote) {
		return l.found
	}
	if l.conn == c.Remote && l.found == nil {
		// Behind a proxy, another cluster can take the address with no sign.
		c.Remote.Reidentify()
	}
	before := l.found
	l.rest(c.Remote, r.resyncPeriod)
	loss, err := observe.Marks(ctx, c, m.status.Inventory, wanted)
	switch {
	case len(loss.Older) > 0 && mode == configv1.SyncModeContinuous:
		l.found = problem.New(problem.Drifted, "the cluster has gone back to an earlier deploy, as after a restore from a backup: %s", listKeys(loss.Older))
		if m.verify.Store(true); before == nil || before.Kind == problem.Awaiting {
			l.found.Kind = problem.InProgress
			r.warn(ctx, s, m, clusterRestored, l.found.Message+"; deploying again")
			r.wake(s.owner.Summary)
		}
	// What a OneTime profile has deployed is people's to delete, but hardly all of it.
	case len(loss.Absent) > 0 && (mode == configv1.SyncModeContinuous || len(loss.Absent) == loss.Checked):
		l.found = problem.New(problem.Drifted, "the cluster lacks %s, by a deletion or a restore from a backup, and syncMode %s does not put that back; annotate the ClusterSummary with %s to deploy again",
			listKeys(loss.Absent), mode, configv1.RetriggerAnnotation)
	case err != nil:
		l.found = problem.New(problem.Awaiting, "it is unknown whether the cluster still has what was deployed: %s", problem.Line(kube.Cause(err), 300))
		l.due = time.Now().Add(min(r.enforcementInterval, 5*time.Second))
		return l.found
	default:
		return nil
	}
	l.due = time.Now().Add(r.enforcementInterval)
	return l.found
}

func listKeys(keys []object.Key) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.String()
	}
	return problem.Join(names, 3)
}
