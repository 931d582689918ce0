package clustersummary

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/driftrecord"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// maxEventBytes is just under the API server's limit for an Event's note.
const maxEventBytes = 1000

// maxUnrecorded bounds the drifts of one summary that wait for the management cluster.
const maxUnrecorded = 5000

// recordRetry is the wait after the management cluster has failed to store a DriftRecord.
const recordRetry = time.Second

// recordDrifts also closes the records of all that is not standing.
func (r *reconciler) recordDrifts(ctx context.Context, s *situation, m *memory, standing []object.Key) time.Time {
	if retryAt := r.createRecords(ctx, s, m); !retryAt.IsZero() {
		return retryAt
	}
	return r.closeRecords(ctx, m, standing)
}

// createRecords turns each drift into a DriftRecord, an Event and a metric. One that meets an outage is kept for the next
// try, whose time it gives. One that is refused, by a quota or by admission, is given up: nothing may wait for it.
func (r *reconciler) createRecords(ctx context.Context, s *situation, m *memory) (retryAt time.Time) {
	if m.open == nil {
		// The list is from the cache, and fails only as the hub stops.
		if m.open, _ = driftrecord.LoadOpen(ctx, r.client, selection.ClusterOf(s.summary), s.owner.Profile); m.open == nil {
			return time.Now().Add(recordRetry)
		}
	}
	drifts, records, errs := m.unrecorded, make([]*edictv1.DriftRecord, len(m.unrecorded)), make([]error, len(m.unrecorded))
	var group errgroup.Group
	group.SetLimit(8)
	for i, drift := range drifts {
		records[i] = newRecord(s, m.open.Credit(drift))
		group.Go(func() error { errs[i] = r.recordDrift(ctx, s, records[i]); return nil })
	}
	_ = group.Wait()
	m.unrecorded = nil
	for i, err := range errs {
		switch {
		case err == nil:
			m.refusal = ""
			m.open.Add(records[i])
		case isOutage(err) || ctx.Err() != nil:
			m.unrecorded, retryAt = append(m.unrecorded, drifts[i]), time.Now().Add(recordRetry)
		default:
			m.refusal = problem.Line(err.Error(), 500)
		}
	}
	if lost := len(m.unrecorded) - maxUnrecorded; lost > 0 {
		m.unrecorded, m.refusal = m.unrecorded[lost:], problem.Line(errors.Join(errs...).Error(), 500)
	}
	return retryAt
}

// closeRecords gives the time of the next try, if one is needed.
func (r *reconciler) closeRecords(ctx context.Context, m *memory, standing []object.Key) (retryAt time.Time) {
	err := m.open.Close(ctx, r.client, standing)
	switch m.unclosed = ""; {
	case err == nil:
		return retryAt
	case isOutage(err):
		return time.Now().Add(recordRetry)
	}
	m.unclosed = problem.Line(kube.Cause(err), 500)
	return time.Now().Add(time.Minute)
}

func newRecord(s *situation, drift edictv1.Drift) *edictv1.DriftRecord {
	labels := selection.Labels(drift.Profile, drift.Cluster, s.owner.ClusterType)
	// The name sorts by time, and is the same on a retry.
	name := strings.Join([]string{
		strings.ToLower(labels[configv1.ClusterNameLabel]), strconv.FormatInt(drift.DetectedAt.UnixMicro(), 36), object.Digest(object.JSON(drift))[:5],
	}, "-")
	return &edictv1.DriftRecord{Spec: drift, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.cluster.Namespace, Name: name, Labels: labels,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: libv1.GroupVersion.String(), Kind: libv1.SveltosClusterKind, Name: s.cluster.Name, UID: s.cluster.UID}},
	}}
}

func (r *reconciler) recordDrift(ctx context.Context, s *situation, record *edictv1.DriftRecord) error {
	drift := record.Spec
	err := client.IgnoreAlreadyExists(r.client.Create(ctx, record))
	if isOutage(err) {
		return err
	}
	message := describeDrift(drift)
	log.FromContext(ctx).Info("Drift", "message", message)
	r.events.Eventf(s.summary, record, corev1.EventTypeWarning, "Drift"+string(drift.Action), "Repair", "%s", message)
	r.counters.driftsOf(s.owner, drift.Action).Inc()
	return err
}

func describeDrift(d edictv1.Drift) string {
	key := object.Key{Namespace: d.Object.Namespace, Name: d.Object.Name}
	key.Kind = d.Object.Kind
	parts := []string{fmt.Sprintf("%s was %s by %s (%s)", key, strings.ToLower(string(d.Type)), d.Manager, d.Action)}
	if d.Message != "" {
		parts = append(parts, d.Message)
	}
	for _, c := range d.Changes {
		if c.Manager != "" {
			c.Path += " (by " + c.Manager + ")"
		}
		switch {
		case c.Old == "":
			parts = append(parts, fmt.Sprintf("%s added: %s", c.Path, c.New))
		case c.New == "":
			parts = append(parts, fmt.Sprintf("%s removed: %s", c.Path, c.Old))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s -> %s", c.Path, c.Old, c.New))
		}
	}
	return problem.Line(strings.Join(parts, "; "), maxEventBytes)
}
