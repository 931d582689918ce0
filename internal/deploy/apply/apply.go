// Package apply is the one way in which an object is written: from a source or a chart, on
// install, upgrade and repair, for real or as a dry run. That way is a forced server-side apply.
package apply

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// ConflictTries bounds the retries of a write that raced with another.
const ConflictTries = 5

// Write is one object on its way to a cluster.
type Write struct {
	Conn    *kube.Connection
	Address kube.Address
	Subject drift.Subject
	// Live is the whole object, if it was read. Absent says that there is none.
	Live   map[string]any
	Absent bool
	DryRun bool
	// From, if set, has Edict first take over the fields of Live that an earlier deployer wrote.
	From drift.Predecessor
	// Beside is for an object that is both a chart's and a source's, where neither may remove the other's fields.
	Beside bool
	// Clean removes the fields that others added, with a second write if there are any.
	Clean bool
	// Recreate allows a deletion where the update is refused.
	Recreate        bool
	CreateNamespace bool
	Subresources    []string
	// Brief is for a caller that does not read the reply's body, which for a CRD is large.
	Brief bool

	// schemas are read only after a refusal.
	schemas schemas
}

// Send applies the object. If the reply has a body the main write landed, even when there is an error.
func (w Write) Send(ctx context.Context) (kube.Reply, error) { return w.send(ctx) }

func (w *Write) send(ctx context.Context) (kube.Reply, error) {
	takeover, err := w.takeOver(ctx)
	if err != nil {
		return kube.Reply{}, err
	}
	reply, err := w.apply(ctx)
	if IsNamespaceMissing(err) && w.CreateNamespace && !w.DryRun {
		if err = w.Conn.CreateNamespace(ctx, w.Address.Namespace); err == nil {
			reply, err = w.apply(ctx)
		}
	}
	if isOfRemovedVersion(err) {
		reply, err = w.moveManagers(ctx)
	}
	if isMalformed(err) || apierrors.IsInvalid(err) {
		reply, err = w.adapt(ctx, err)
	}
	if IsImmutable(err) && w.Recreate && !w.Absent && !object.KeyOf(w.Subject.Manifest).HoldsOthers() {
		reply, err = w.recreate(ctx, err)
	}
	if err == nil && w.DryRun && takeover != nil && w.Beside && !w.Subject.InRelease {
		reply, err = w.Conn.Patch(ctx, w.Address, types.MergePatchType, w.Subject.Prepared(w.Live), true)
	} else if err == nil && w.DryRun && takeover != nil && !w.Beside {
		reply, err = w.predictTakeover(ctx, takeover, reply)
	}
	if err == nil {
		reply, err = w.applySubresources(ctx, reply)
	}
	if err == nil && w.Clean {
		return w.removeExtras(ctx, reply)
	}
	return reply, err
}

// SendNew applies an object only if there is none, which needs no read. The reply holds metadata alone.
// No object has the resourceVersion 1, and an API server ignores that field in an apply that creates.
// spec, if set, takes the place of the manifest's.
func (w Write) SendNew(ctx context.Context, spec json.RawMessage) (kube.Reply, error) {
	manifest := w.Subject.Prepared(nil)
	if spec != nil {
		manifest["spec"] = spec
	}
	object.Wrap(manifest).SetResourceVersion("1")
	w.Address.MetadataOnly = true
	return w.Conn.Apply(ctx, w.Address, manifest, w.DryRun)
}

// Predict gives how a live object differs from what the write would leave, as far as that can be told.
func (w Write) Predict(ctx context.Context, live *drift.Live) ([]drift.Change, error) {
	w.Live, w.DryRun = live.Body, true
	reply, err := w.send(ctx)
	if err != nil {
		return live.ApparentChanges(), err
	}
	if w.schemas.root != nil {
		// What a plain create stored means the same as its normalised form.
		body := runtime.DeepCopyJSON(live.Body)
		(&normaliser{schemas: w.schemas}).object(body)
		live = live.Inspect(body)
	}
	return live.Changes(reply.Body), nil
}

func (w *Write) apply(ctx context.Context) (kube.Reply, error) {
	at := w.Address
	if at.MetadataOnly = w.Brief && !w.Clean; w.Beside && w.Subject.InRelease {
		return w.Conn.ApplyAs(ctx, drift.ChartManager, at, w.Subject.Inspect(w.Live).Yielding(), w.DryRun)
	}
	return w.Conn.Apply(ctx, at, w.Subject.Prepared(w.Live), w.DryRun)
}

// takeOver changes the object's managedFields, so that the apply removes what the manifest no longer has.
// It gives nil if they need no change.
func (w *Write) takeOver(ctx context.Context) (*drift.Takeover, error) {
	for try := 1; w.From != nil && w.Live != nil; try++ {
		takeover, err := w.Subject.Inspect(w.Live).Takeover(w.From, w.Beside)
		if takeover == nil || w.DryRun {
			return takeover, err
		}
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": object.Wrap(w.Live).GetResourceVersion(), "managedFields": takeover.Managers}}
		reply, err := w.Conn.Patch(ctx, w.Address, types.MergePatchType, patch, false)
		if err == nil {
			w.Live = reply.Body
			return takeover, nil
		} else if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) || try == ConflictTries {
			return nil, err
		}
		if w.Live, err = w.Conn.Get(ctx, w.Address); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// predictTakeover removes what a dry run cannot, and has the API server fill its defaults in again.
func (w *Write) predictTakeover(ctx context.Context, takeover *drift.Takeover, reply kube.Reply) (kube.Reply, error) {
	pruned, err := w.Conn.Replace(ctx, w.Address, takeover.Prune(reply.Body, w.Subject.Prepared(w.Live)), true)
	// The conflict means that the object has changed meanwhile, which starts another preview.
	if apierrors.IsConflict(err) {
		pruned.Body, err = takeover.Prune(reply.Body, w.Subject.Prepared(w.Live)), nil
	}
	return kube.Reply{Body: pruned.Body, Warnings: reply.Warnings}, err
}

func (w *Write) applySubresources(ctx context.Context, reply kube.Reply) (kube.Reply, error) {
	for _, subresource := range w.Subresources {
		if w.DryRun && w.Absent {
			break
		}
		part := *w
		part.Address.Subresource = subresource
		sub, err := part.apply(ctx)
		// One source may hold kinds with the subresource and kinds without.
		if apierrors.IsNotFound(err) || kube.IsKindMissing(err) {
			reply.Warnings = append(reply.Warnings, "it has no subresource "+subresource)
		} else if err != nil {
			return reply, err
		} else if !w.DryRun && sub.Body["kind"] == reply.Body["kind"] {
			reply.Body = sub.Body
		}
	}
	return reply, nil
}

func (w *Write) removeExtras(ctx context.Context, reply kube.Reply) (kube.Reply, error) {
	for try := 1; ; try++ {
		live := w.Subject.Inspect(reply.Body)
		extras := live.Extras()
		if len(extras) == 0 {
			return reply, nil
		}
		cleaned, err := w.Conn.Replace(ctx, w.Address, live.Cleaned(extras), w.DryRun)
		if apierrors.IsInvalid(err) && (live.Untracked() || w.Subject.Overwrite) {
			// These cannot tell an added field from an immutable one that the cluster filled in.
			cleaned, err = w.Conn.Replace(ctx, w.Address, live.Cleaned(drift.Removable(extras, invalidFields(err))), w.DryRun)
		}
		if err == nil {
			reply.Body = cleaned.Body
		}
		if !apierrors.IsConflict(err) || try == ConflictTries {
			return reply, err
		}
		// Applied again and not just read, or an edit made in between would become the baseline.
		w.Live = reply.Body
		again, err := w.apply(ctx)
		if err != nil {
			return reply, err
		}
		reply.Body = again.Body
	}
}
