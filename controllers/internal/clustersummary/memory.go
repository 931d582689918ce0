package clustersummary

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/driftrecord"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/deploy/reload"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/render"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/tenant"
)

// memory is what the reconciles of one ClusterSummary share.
type memory struct {
	uid types.UID
	// status is the truth: the cache lags behind the hub's own writes, and a stale inventory would repeat them.
	status configv1.ClusterSummaryStatus
	// storedEssence is that of the last write, and told has its conditions and features.
	storedEssence string
	told          told
	// serial is that of the stored status, and attempted the highest that this hub has sent.
	serial, attempted int64
	// version is a resourceVersion at which the summary had that status, or empty.
	version string
	// replaced is set when someone else has dropped or replaced the stored status.
	replaced atomic.Bool
	// recall is set when the last pass went by a backup's content.
	recall bool
	// profile is the one that the summary was first served for. released is set once the hub lets the summary go, and abandoned if a person asked for that.
	profile             types.UID
	released, abandoned bool
	doubted             []doubt

	engine   *deploy.State
	memo     render.Memo
	probes   verify.Memory
	losses   losses
	versions versionCheck
	reloads  reload.Memory
	// inputs are those of the last render, and fromGit says that no Intervention has set it aside.
	inputs  history.Inputs
	fromGit bool
	// pendingSources are those of a render that was. lookAgain is when a pin needs another pass, and vouched is its Revision once that is known to be the summary's own.
	pendingSources []configv1.SourceRevision
	lookAgain      time.Time
	vouched        string
	pinned         *revision.Revision
	// intervened has the hub's own last Interventions.
	intervened []edictv1.Intervention
	// policies are those that the journal last noted. unarchived is why its entries could not be moved.
	policies   map[string]string
	unarchived string
	// archiveAt is when they are next moved, or zero. cancelArchive stops the timer for that.
	archiveAt     time.Time
	cancelArchive func()
	// verdict is that on the content which verified stands for.
	verdict  plan.Verdict
	verified string

	// unrecorded holds drifts whose DriftRecord could not be written yet.
	unrecorded []edictv1.Drift
	// open is nil until the first pass.
	open *driftrecord.Open
	// refusal is why the last DriftRecord was refused, if it was, and unclosed why one could not be closed.
	refusal, unclosed string
	retrigger         string
	nextResync        time.Time
	trouble           map[configv1.FeatureID]trouble
	// verify is set by other summaries too.
	verify atomic.Bool
	// counted names the summary's series.
	counted claims.Owner
	// foreign is set while another shard has the summary, and outdated once another hub may have written it.
	foreign  bool
	outdated atomic.Bool
	// delegated is what the hub remembers of the passes of a cluster in pull mode.
	delegated delegated
}

func newMemory(summary *configv1.ClusterSummary, engine *deploy.Engine) *memory {
	return &memory{
		uid: summary.UID, status: *summary.Status.DeepCopy(), engine: engine.NewState(client.ObjectKeyFromObject(summary)),
		retrigger: summary.Annotations[configv1.RetriggerAnnotation], trouble: map[configv1.FeatureID]trouble{},
	}
}

func (m *memory) clearWatches() {
	if m.engine.Subscription.Clear(); m.delegated.local != nil {
		m.delegated.local.clearWatches()
	}
}

// takeBackLeaving undoes what a pass concluded from a backup's content, before the hub knew that it was one.
func (m *memory) takeBackLeaving() {
	if inventory := m.status.Inventory; m.recall && inventory != nil {
		for i := range inventory.Objects {
			inventory.Objects[i].Leaving = false
		}
		for i := range inventory.Releases {
			inventory.Releases[i].Leaving = false
		}
	}
	m.recall = false
}

func (m *memory) warnings() (warnings []string) {
	if m.refusal != "" {
		warnings = append(warnings, "DriftRecords are being lost, and their alerts with them, as the management cluster refuses them: "+m.refusal)
	}
	if m.unarchived != "" {
		warnings = append(warnings, "the history cannot be written, and its oldest entries will be lost: "+m.unarchived)
	}
	if m.unclosed != "" {
		warnings = append(warnings, "the DriftRecords of drift that has ended cannot be closed: "+m.unclosed)
	}
	return warnings
}

// nextPass is the time until the first of some deadlines, the back-off of a problem or the full check.
func (m *memory) nextPass(wanted *revision.Revision, problems plan.Problems, deadlines ...time.Time) time.Duration {
	delay := until(m.nextResync)
	for _, deadline := range deadlines {
		delay = reconciling.Sooner(delay, until(deadline))
	}
	for _, feature := range configv1.Features() {
		if len(problems[feature]) == 0 {
			delete(m.trouble, feature)
			continue
		}
		delay = reconciling.Sooner(delay, m.retryDelay(feature, problems[feature], wanted.Hash(feature)))
	}
	return delay
}

// trouble dates a feature's present problem, from which its back-off follows.
type trouble struct {
	kind  problem.Kind
	hash  string
	since time.Time
}

// restoreLedger enters every stored inventory before any pass runs, so that the
// first summary to be reconciled cannot take what a later one holds.
func (r *reconciler) restoreLedger(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.restored {
		return nil
	}
	var list configv1.ClusterSummaryList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	saved, err := r.Revisions.Summaries(ctx)
	if err != nil {
		return fmt.Errorf("reading the saved ClusterSummaries: %w", err)
	}
	for _, summary := range saved {
		r.replacements.Store(client.ObjectKeyFromObject(summary), summary)
	}
	for i := range list.Items {
		r.engine.Hold(ownerOf(&list.Items[i]), list.Items[i].Status.Inventory)
	}
	for _, summary := range saved {
		if err := r.finishReplacing(ctx, client.ObjectKeyFromObject(summary)); err != nil {
			return err
		}
	}
	r.restored, r.takeovers = true, takeoversOf(list.Items)
	return nil
}

func ownerOf(summary *configv1.ClusterSummary) claims.Owner {
	return claims.Owner{
		Summary: client.ObjectKeyFromObject(summary), Profile: selection.ProfileOf(summary),
		Cluster: summary.Spec.ClusterName, ClusterType: summary.Spec.ClusterType, Tier: summary.Spec.ClusterProfileSpec.Tier, Tenant: tenant.Of(summary.Labels),
	}
}

func (r *reconciler) recall(name types.NamespacedName) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.memories[name]
}

func (r *reconciler) remember(summary *configv1.ClusterSummary) *memory {
	name := client.ObjectKeyFromObject(summary)
	if m := r.recall(name); m != nil && m.uid == summary.UID {
		return m
	} else if m != nil {
		r.forget(name)
	}
	m := newMemory(summary, r.engine)
	m.storedEssence, m.serial, m.attempted, m.counted = essence(&summary.Status), summary.Status.Serial, summary.Status.Serial, ownerOf(summary)
	m.told = toldIn(&summary.Status)
	if saved := r.replacement(name); saved != nil && m.status.Inventory == nil {
		m.status.Inventory, m.status.Journal = saved.Status.Inventory.DeepCopy(), *saved.Status.Journal.DeepCopy()
	}
	translate(&m.status, &summary.Spec.ClusterProfileSpec)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memories[name] = m
	return m
}

func (r *reconciler) forget(name types.NamespacedName) {
	r.noteVanished(name, r.recall(name))
	r.dropMemory(name)
	r.engine.Hold(claims.Owner{Summary: name}, nil)
	r.board.Drop(name)
}

// dropMemory leaves the summary its claims, and its place in a rollout.
func (r *reconciler) dropMemory(name types.NamespacedName) {
	if m := r.recall(name); m != nil {
		m.clearWatches()
		r.counters.dropSeries(m.counted)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, name)
}

// retryDelay is the back-off for a feature's problems, or zero.
func (m *memory) retryDelay(feature configv1.FeatureID, problems problem.List, hash string) time.Duration {
	t := m.trouble[feature]
	if t.kind != problems.Worst() || t.hash != hash {
		t = trouble{kind: problems.Worst(), hash: hash, since: time.Now()}
		m.trouble[feature] = t
	}
	var delay time.Duration
	for _, p := range problems {
		delay = reconciling.Sooner(delay, problem.RetryDelay(p.Kind, time.Since(t.since)))
	}
	return delay
}

func until(at time.Time) time.Duration {
	if at.IsZero() {
		return 0
	}
	return max(time.Until(at), time.Millisecond)
}
