package clustersummary

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

var summaryResource = kube.Resource{GroupVersionResource: configv1.GroupVersion.WithResource("clustersummaries"), Kind: configv1.ClusterSummaryKind, Namespaced: true}

// errReplan ends a pass that went by a status which is no longer the stored one.
var errReplan = apierrors.NewConflict(summaryResource.GroupResource(), "", errors.New("its status was replaced"))

// store writes the status if it has changed in a way that matters.
func (r *reconciler) store(ctx context.Context, s *situation, m *memory) error {
	r.noteStatus(ctx, s, m)
	status := m.status
	status.Inventory = execute.NoteRepairs(status.Inventory, m.unrecorded)
	content := essence(&status)
	if !m.replaced.Swap(false) && content == m.storedEssence {
		r.engine.Stored(s.owner)
		return nil
	}
	// If the reply is lost, nobody knows what is stored, and the next try must write.
	m.storedEssence, m.attempted = "", m.attempted+1
	status.Serial = m.attempted
	err := r.write(ctx, s.summary, m, &status)
	if apierrors.IsInvalid(err) && m.serial > 0 {
		if err = r.reconsider(ctx, s, m, err); err == nil {
			err = r.write(ctx, s.summary, m, &status)
		}
	}
	if err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	r.engine.Stored(s.owner)
	r.tellChanges(ctx, s.summary, m.told, &status)
	m.storedEssence, m.serial = content, status.Serial
	m.told = toldIn(&status)
	if status.Inventory == nil || s.deleting() {
		return nil
	}
	return r.dropReplacement(ctx, s.owner.Summary)
}

// write fails unless the stored status is the one with the memory's serial. Zero stands for any.
// An update costs the API server a fifth less than a patch, but it is refused if anything in the summary has changed.
func (r *reconciler) write(ctx context.Context, summary *configv1.ClusterSummary, m *memory, status *configv1.ClusterSummaryStatus) (err error) {
	var tests []reconciling.Test
	if m.serial > 0 {
		tests = append(tests, reconciling.Test{Path: "/status/serial", Value: m.serial})
		if summary.Status.Serial == m.serial {
			// The cache has seen the last write, and perhaps a later edit of the spec.
			m.version = summary.ResourceVersion
		}
	}
	// The profile's reconciler may still be writing to a new summary.
	if m.version != "" && summary.Status.Serial > 0 {
		if m.version, err = r.update(ctx, summary, m.version, status); !isRefusal(err) {
			return err
		}
	}
	m.version, err = reconciling.WriteStatus(ctx, r.client, summary, status, tests...)
	return err
}

// update gives the new resourceVersion. The API server takes only the status from it, so it needs no spec.
func (r *reconciler) update(ctx context.Context, summary *configv1.ClusterSummary, version string, status *configv1.ClusterSummaryStatus) (string, error) {
	at := summaryResource.At(summary.Namespace, summary.Name)
	at.Subresource, at.MetadataOnly = "status", true
	reply, err := r.Hub.Replace(ctx, at, map[string]any{
		"apiVersion": configv1.GroupVersion.String(), "kind": summaryResource.Kind, "status": status,
		"metadata": metav1.ObjectMeta{Name: summary.Name, UID: summary.UID, ResourceVersion: version},
	}, false)
	return object.Wrap(reply.Body).GetResourceVersion(), err
}

// isRefusal tells a write that has surely not landed.
func isRefusal(err error) bool {
	var answer *apierrors.StatusError
	return errors.As(err, &answer) && answer.ErrStatus.Code < http.StatusInternalServerError
}

// reconsider finds out why the stored status is not this hub's last. It gives nil if the write can simply be repeated.
func (r *reconciler) reconsider(ctx context.Context, s *situation, m *memory, refusal error) error {
	live := &configv1.ClusterSummary{}
	if err := r.live.Get(ctx, s.owner.Summary, live); err != nil || live.UID != s.summary.UID || live.Status.Serial == m.serial {
		return cmp.Or(err, refusal)
	}
	known := m.serial
	switch m.serial = live.Status.Serial; {
	case m.serial >= m.attempted:
		// Another hub has been at work, and this one's memory is the older.
		m.outdated.Store(true)
		return errReplan
	case m.serial == 0, m.serial > known:
		// The status was dropped, or a write of this hub's landed without a reply.
		return nil
	}
	// A backup has replaced it, and has probably brought older content too. What the hub remembers is the truth.
	for _, f := range live.Status.FeatureSummaries {
		if !slices.ContainsFunc(m.told.FeatureSummaries, func(last configv1.FeatureSummary) bool { return bytes.Equal(last.Hash, f.Hash) }) {
			m.status.Restored = append(m.status.Restored, string(f.FeatureID)+"/"+hex.EncodeToString(f.Hash))
		}
	}
	m.status.FeatureSummaries, m.recall = slices.Clone(m.told.FeatureSummaries), true
	return errReplan
}

// essence leaves out what is worth no write of its own: stamps only save reads, and a failure that repeats is no news.
func essence(status *configv1.ClusterSummaryStatus) string {
	status = status.DeepCopy()
	status.Serial, status.Journal.Inputs = 0, ""
	for i := range status.FeatureSummaries {
		status.FeatureSummaries[i].ConsecutiveFailures = 0
	}
	if inventory := status.Inventory; inventory != nil {
		inventory.Inputs = ""
		lists := []configv1.ObjectEntries{inventory.Objects}
		for _, release := range inventory.Releases {
			lists = append(lists, release.Objects)
		}
		for _, entries := range lists {
			for i := range entries {
				entries[i].Stamp = ""
			}
		}
	}
	return object.Digest(object.JSON(status))
}

// told is the part of a status of which Events and the log tell.
type told struct {
	Conditions       []metav1.Condition
	FeatureSummaries []configv1.FeatureSummary
}

func toldIn(status *configv1.ClusterSummaryStatus) told {
	return told{slices.Clone(status.Conditions), slices.Clone(status.FeatureSummaries)}
}

// tellChanges logs and raises Events, on change only.
func (r *reconciler) tellChanges(ctx context.Context, summary *configv1.ClusterSummary, before told, status *configv1.ClusterSummaryStatus) {
	for _, f := range status.FeatureSummaries {
		if slices.ContainsFunc(before.FeatureSummaries, func(old configv1.FeatureSummary) bool {
			return old.FeatureID == f.FeatureID && old.Status == f.Status && old.FailureMessage == f.FailureMessage
		}) {
			continue
		}
		switch {
		case f.Status == configv1.FeatureProvisioned:
			r.routine.Eventf(summary, nil, corev1.EventTypeNormal, "Sveltos", "Reconcile", "feature %s is deployed", f.FeatureID)
		case f.FailureReason == edictv1.ReasonConflict:
			r.event(summary, corev1.EventTypeWarning, f.FailureReason, f.FailureMessage)
		case f.Status == configv1.FeatureFailed, f.Status == configv1.FeatureFailedNonRetriable:
			r.event(summary, corev1.EventTypeWarning, string(f.Status), f.FailureMessage)
		}
	}
	was, is := meta.FindStatusCondition(before.Conditions, edictv1.ConditionReady), meta.FindStatusCondition(status.Conditions, edictv1.ConditionReady)
	if is != nil && (was == nil || was.Reason != is.Reason || was.Message != is.Message) {
		log.FromContext(ctx).Info(is.Reason, "message", is.Message)
	}
}

func (r *reconciler) event(regarding runtime.Object, kind, reason, message string) {
	r.events.Eventf(regarding, nil, kind, reason, "Reconcile", "%s", problem.Line(message, maxEventBytes))
}
