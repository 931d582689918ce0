package observe

import (
	"context"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/edict/edict/internal/deploy/apply"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// guard compares the objects whose metadata has changed with what was applied. It gives the end of the earliest back-off.
func (r *reader) guard(ctx context.Context, targets []*target) (retryAt time.Time) {
	touched := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool {
		return t.Presence == plan.Unknown || t.Presence == plan.Present && t.Meta.Stamp == t.entry.Stamp && !t.entry.Repairing && t.entry.Reported == ""
	})
	cluster.InParallel(touched, func(t *target) {
		if err := r.compare(ctx, t); err != nil {
			t.err = err
		}
	})
	now := time.Now()
	for _, t := range targets {
		var fight drift.Fight
		if t.Drift == nil {
			fight = r.Memory.Fights.Review(now, t.ID, "", nil)
		} else if r.Drift == plan.DriftRepaired {
			fight = r.Memory.Fights.Review(now, t.ID, t.Drift.Type(), t.Drift.Live)
		}
		t.Fight, t.BackOff, retryAt = fight.Problem(t.ID), fight.BackOff, problem.Earlier(retryAt, fight.Until)
	}
	return retryAt
}

// compare reads one object, and sets its Drift or its Match.
func (r *reader) compare(ctx context.Context, t *target) error {
	found := &plan.Drift{Applied: t.applied, FoundAt: time.Now()}
	if t.release != nil {
		objects, whole, err := t.release.load(ctx)
		// An object that a failed upgrade may have written is put back only if it is missing.
		if found.Applied = objects[t.ID]; found.Applied == nil || !whole && t.Presence == plan.Present {
			return err
		}
	}
	var body map[string]any
	if t.Presence == plan.Present {
		var err error
		if body, err = r.Client.Conn(t.ID).Get(ctx, t.address); body == nil {
			t.note(nil, err)
		} else {
			t.note(new(object.MetaOf(object.Wrap(body))), nil)
		}
	}
	if t.Taken = t.release == nil && (r.ChangedHands(t.entry, t.Meta) || drift.IsCharts(body)); t.Presence == plan.Unknown || t.Taken || r.superseded(t) {
		return nil
	}
	if t.release != nil {
		found.Subject = r.Client.ChartSubject(t.ID, found.Applied)
	} else {
		found.Subject = r.Client.Subject(t.ID, found.Applied, t.entry)
	}
	if (body == nil || t.Meta.Terminating) && found.Subject.Expires() {
		return nil
	} else if body == nil || t.Meta.Terminating {
		t.Drift = found
		return nil
	}
	unverified := t.entry.Fingerprint == ""
	if t.Unlabelled = unverified && t.Meta.Registration != r.Client.Registration(); t.Unlabelled {
		return nil
	}
	if found.Live = found.Subject.Inspect(body); found.Live.ScaledToZero() {
		r.judgeZero(ctx, t.ID, found)
	}
	watched := r.Drift != plan.DriftIgnored
	differs := found.Live.Drifted(t.entry.Fingerprint) || watched && len(found.Live.Extras()) > 0
	// The fingerprint may predate a write of the hub's own: one that a crash left unrecorded, or that of a chart which shares the object.
	uncertain := t.upgraded || t.release == nil && (t.entry.Pending || t.Meta.Release.Name != "" && t.Meta.Owner != "")
	if differs && (unverified || uncertain) {
		changes, err := apply.Write{Conn: r.Client.Conn(t.ID), Address: t.address, Subject: found.Subject, Clean: watched}.Predict(ctx, found.Live)
		if err != nil && uncertain && !apierrors.IsInvalid(err) {
			return err
		}
		differs = err != nil || len(changes) > 0
	}
	if differs {
		t.Drift = found
	} else {
		t.Match = found.Live
	}
	return nil
}

// superseded tells an object to which the hub itself has written something later, which must not be repaired backwards.
func (r *reader) superseded(t *target) bool {
	if t.release != nil {
		// A profile's policyRefs override a chart's object, or another release has taken it. That lasts until they have let it go.
		other := object.ReleaseKey(t.Meta.Release.Namespace, t.Meta.Release.Name)
		return r.Claims.Held(t.ID) || t.Meta.Owner != "" && r.Claims.Listed(t.ID) || other != t.release.key && r.Claims.Listed(object.ID{Key: other})
	} else if t.Presence != plan.Present {
		return false
	} else if t.leaves {
		return t.Meta.Owner != r.Client.Mark() || t.Meta.Release.Name != ""
	}
	return t.entry.Pending && t.Meta.Hash != "" && t.Meta.Hash != cluster.Hash(t.entry.Digest)
}

// judgeZero decides whose doing it is that a workload has no replicas. KEDA keeps a
// HorizontalPodAutoscaler for each workload that it may scale to zero.
func (r *reader) judgeZero(ctx context.Context, id object.ID, found *plan.Drift) {
	autoscalers := kube.Resource{GroupVersionResource: autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"), Namespaced: true}
	autoscaled := false
	// If they cannot be listed, it is safer to have the workload run.
	_ = r.Client.Conn(id).Each(ctx, autoscalers, id.Namespace, "", func(body map[string]any) bool {
		target, _, _ := unstructured.NestedStringMap(body, "spec", "scaleTargetRef")
		autoscaled = target["kind"] == id.Kind && target["name"] == id.Name
		return !autoscaled
	})
	if found.Subject.SwitchedOff = !autoscaled; autoscaled {
		found.Subject.Excluded = append(slices.Clip(found.Subject.Excluded), drift.Replicas())
	}
	found.Live = found.Subject.Inspect(found.Live.Body)
}

// Generated gives an object with the generated values that it has in the cluster, or nil if the cluster does not have that content.
func Generated(ctx context.Context, c *cluster.Client, want *revision.Object) (*revision.Object, error) {
	id := want.IDs()[0]
	at, err := c.Locate(ctx, id, want.Version, true)
	var body map[string]any
	if err == nil {
		body, err = c.Conn(id).Get(ctx, at)
	}
	if kube.IsKindMissing(err) {
		return nil, nil
	} else if body == nil || object.MetaOf(object.Wrap(body)).Hash != cluster.Hash(want.Digest) {
		return nil, err
	}
	recovered := *want
	recovered.JSON = object.JSON(drift.Subject{Manifest: want.Body()}.Inspect(body).Recovered())
	return &recovered, nil
}
