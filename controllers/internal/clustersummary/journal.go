package clustersummary

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/history"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
)

const (
	// archiveDelay lets a burst of changes cost a History one write, at a quiet time.
	archiveDelay = time.Minute
	// journalBytes is the size from which a journal is moved at once. Past maxJournalBytes, which takes a History that cannot be written, its oldest entries are lost.
	journalBytes, maxJournalBytes = 32 << 10, 256 << 10
	// comparePatience keeps a slow store from holding up a deploy.
	comparePatience = time.Second
)

func (m *memory) journal() history.Journal { return history.Journal{Journal: &m.status.Journal} }

// noteStatus brings the journal up to date with a status that is about to be stored.
func (r *reconciler) noteStatus(ctx context.Context, s *situation, m *memory) {
	inventory, journal := m.status.Inventory, m.journal()
	if inventory == nil || len(inventory.Revisions) == 0 || s.profile == nil {
		return
	}
	if name := m.engine.StoredAs(); name != "" && s.pin() == nil && m.fromGit {
		journal.Want(name, m.inputs)
	}
	// A revert writes nothing where it gives what a rollback put back, and still ends that in the history.
	if name := inventory.Revisions[0]; name != journal.Deployed.Revision || journal.Pinned && s.pin() == nil && m.fromGit && name == journal.Wanted.Revision {
		r.noteDeploy(ctx, s, m, name)
	}
	journal.Decide(time.Now(), s.orders.All, selection.Approvals(s.profile, s.summary))
	journal.Suspend(time.Now(), s.driftPolicy(time.Now()).Until)
	ready := meta.FindStatusCondition(m.status.Conditions, edictv1.ConditionReady)
	if ready == nil || ready.Reason == edictv1.ReasonProvisioning || ready.Reason == edictv1.ReasonRemoving {
		return
	}
	state, message := ready.Reason, ready.Message
	if state == edictv1.ReasonRolledBack || state == edictv1.ReasonBreakGlass || state == edictv1.ReasonAwaitingClean {
		state = edictv1.ReasonProvisioned
		if doubt := meta.FindStatusCondition(m.status.Conditions, edictv1.ConditionConfirmed); doubt != nil {
			state, message = doubt.Reason, doubt.Message
		}
	}
	if state == edictv1.ReasonProvisioned {
		message = ""
	}
	if ready.Reason == edictv1.ReasonProvisioned || state == edictv1.ReasonProvisioned && s.orders.Audit == nil {
		journal.Good = journal.Deployed
	}
	journal.Reach(time.Now(), state, message, meta.IsStatusConditionTrue(m.status.Conditions, edictv1.ConditionDriftWatched))
}

func (r *reconciler) noteDeploy(ctx context.Context, s *situation, m *memory, name string) {
	journal, why := m.journal(), ""
	version := journal.Wanted
	if pin := s.pin(); pin != nil && name == m.engine.StoredAs() {
		version, why = pin.Target.To, cmp.Or(s.orders.Audit, pin).What()
	} else if name != version.Revision {
		// It was deployed before there was a journal.
		version = edictv1.Version{Change: object.Digest(name)[:7]}
	}
	version.Revision = name
	ctx, cancel := context.WithTimeout(ctx, comparePatience)
	defer cancel()
	var objects []string
	before := &store.Stored{Revision: &revision.Revision{}}
	after, err := r.Revisions.Get(ctx, name)
	if err == nil && journal.Deployed.Revision != "" {
		before, err = r.Revisions.Get(ctx, journal.Deployed.Revision)
	}
	// Without both, the entry lacks only the names.
	if err == nil {
		for _, difference := range revision.Compare(before.Revision, after.Revision, true) {
			objects = append(objects, difference.String())
		}
	}
	journal.Deploy(time.Now(), version, objects, why)
}

// policiesOf gives what a pass has seen. standing has the exceptions that no profile owns, among all else that has drifted.
func policiesOf(proof verify.Proof, standing []object.Key) map[string]string {
	policies := make(map[string]string, len(proof.Policies))
	for key, action := range proof.Policies {
		policies[key.Qualified()] = action
	}
	for _, key := range standing {
		if _, role := policyengine.Of(key.GroupKind); role == policyengine.Exception && key.Name != "" && policies[key.Qualified()] == "" {
			policies[key.Qualified()] = history.Unmanaged
		}
	}
	return policies
}

// notePolicies takes nil while no pass has ended.
func (m *memory) notePolicies(seen map[string]string) {
	if seen == nil {
		return
	}
	policies := maps.Clone(seen)
	for name, action := range policies {
		if action == verify.UnknownAction {
			policies[name] = cmp.Or(m.policies[name], action)
		}
	}
	m.journal().Hold(time.Now(), m.policies, policies)
	m.policies = policies
}

// archive moves the journal's entries to a History, if that is due.
func (r *reconciler) archive(ctx context.Context, s *situation, m *memory) {
	entries := m.status.Journal.Entries
	if len(entries) == 0 || m.released {
		return
	} else if m.archiveAt.IsZero() || time.Now().After(m.archiveAt) && r.Load.Busy() {
		r.archiveLater(s, m)
	}
	// A restore without status must find what a rollback goes back to.
	decided := slices.ContainsFunc(entries, func(e edictv1.HistoryEntry) bool { return e.Event == edictv1.HistoryIntervention })
	if time.Now().Before(m.archiveAt) && (m.unarchived != "" || !decided && len(object.JSON(entries)) < journalBytes) {
		return
	}
	if err := r.histories.Append(ctx, history.SubjectOf(s.summary), entries); err != nil {
		for len(object.JSON(m.status.Journal.Entries)) > maxJournalBytes {
			m.status.Journal.Entries, m.status.Journal.Policies = m.status.Journal.Entries[1:], ""
		}
		m.unarchived = problem.Line(kube.Cause(err)+kube.GrantHint(err), 500)
		r.archiveLater(s, m)
		return
	}
	m.cancelArchive()
	// The stored status keeps them until it is next written, since to append them twice does no harm.
	current := essence(&m.status) == m.storedEssence
	if m.status.Journal.Entries, m.archiveAt, m.unarchived = nil, (time.Time{}), ""; current {
		m.storedEssence = essence(&m.status)
	}
}

// archiveLater asks for the pass that will archive. It has a timer of its own, so that no such pass stands in line with those that deploy.
func (r *reconciler) archiveLater(s *situation, m *memory) {
	if !m.archiveAt.IsZero() {
		m.cancelArchive()
	}
	delay, summary := wait.Jitter(archiveDelay, 0.5), s.owner.Summary
	m.archiveAt = time.Now().Add(delay)
	m.cancelArchive = r.Load.Later(delay, func() { r.wake(summary) })
}

// closeHistory is for a summary that goes. Only an outage holds it up.
func (r *reconciler) closeHistory(ctx context.Context, s *situation, m *memory) error {
	if m.status.Journal.Deployed.Revision == "" {
		return nil
	}
	if s.profile != nil && selection.Empty(m.status.Inventory) && !s.leave() {
		m.journal().Reach(time.Now(), edictv1.StateWithdrawn, "", true)
	} else {
		m.journal().Reach(time.Now(), edictv1.StateLeft, "the profile had left the cluster, and its content stayed there unmanaged", true)
	}
	if err := r.histories.Append(ctx, history.SubjectOf(s.summary), m.status.Journal.Entries); isOutage(err) || apierrors.IsConflict(err) {
		return err
	} else if err != nil {
		log.FromContext(ctx).Error(err, "the end of the history is lost")
	}
	return nil
}
