package history

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/internal/revision/store"
)

// Edit is a difference between two Revisions, in words that hold no secret.
type Edit struct {
	// Action is create, update or delete.
	Action string `json:"action"`
	Object string `json:"object"`
	Diff   string `json:"diff,omitempty"`
}

// Bodies compares stored Revisions.
type Bodies struct {
	Store *store.Store
	// Unusable is why there is no Store.
	Unusable error
}

func (b Bodies) both(ctx context.Context, names ...string) (found [2]*revision.Revision, _ error) {
	for i, name := range names {
		if b.Unusable != nil {
			return found, b.Unusable
		}
		stored, err := b.Store.Get(ctx, name)
		if apierrors.IsForbidden(err) {
			return found, errors.New("that takes the right to get the Secrets of the hub's store")
		} else if errors.Is(err, store.ErrLost) {
			return found, errors.New("a Revision's content has been collected, or --revision-namespace is not the hub's")
		} else if err != nil {
			return found, err
		}
		found[i] = stored.Revision
	}
	return found, nil
}

// Diff gives what differs between two.
func (b Bodies) Diff(ctx context.Context, from, to string) ([]Edit, error) {
	return b.Rollback(ctx, from, to, true)
}

// ClusterDiff is the difference between two changes on one cluster.
type ClusterDiff struct {
	Cluster string `json:"cluster"`
	Changes []Edit `json:"changes"`
}

// Between compares two changes on each cluster that had the profile at the time of both.
func (b Bodies) Between(ctx context.Context, timelines []*Timeline, from, to *Change) (diffs []ClusterDiff, _ error) {
	for _, t := range timelines {
		if old, next := from.On(t), to.On(t); old != nil && next != nil {
			edits, err := b.Diff(ctx, old.Revision, next.Revision)
			if err != nil {
				return nil, fmt.Errorf("the diff for %s cannot be shown: %w", t.Cluster, err)
			}
			diffs = append(diffs, ClusterDiff{t.Cluster.String(), append([]Edit{}, edits...)})
		}
	}
	if diffs == nil {
		return nil, fmt.Errorf("none of the chosen clusters had the profile at the time of both %s and %s", from.Name, to.Name)
	}
	return diffs, nil
}

// Rollback gives what going back changes.
func (b Bodies) Rollback(ctx context.Context, from, to string, restoreSecrets bool) (edits []Edit, _ error) {
	found, err := b.both(ctx, from, to)
	if err != nil {
		return nil, err
	}
	old, next := found[0], found[1]
	if !restoreSecrets {
		next = next.WithSecretsOf(old, old)
	}
	redactor := next.Concealing(old.Concealing(nil))
	for _, d := range revision.Compare(old, next, true) {
		edit := Edit{Action: "update", Object: d.ID.String()}
		before, wasSensitive := shown(d.Old, old)
		after, sensitive := shown(d.New, next)
		switch {
		case d.New == nil:
			edit.Action = "delete"
		case d.Old == nil:
			edit.Action = "create"
		}
		if d.New != nil {
			// The first two lines would call them live and desired.
			diff := strings.SplitAfterN(drift.DiffValues(before, after, sensitive || wasSensitive, redactor), "\n", 3)
			edit.Diff = diff[len(diff)-1]
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// shown gives a part as data, and whether its values must be withheld.
func shown(part *revision.Part, of *revision.Revision) (_ map[string]any, sensitive bool) {
	switch {
	case part == nil:
		return nil, false
	case part.Object != nil:
		return part.Object.Body(), part.Object.Sensitive
	}
	r := part.Release
	data := map[string]any{"chart": r.Chart.ChartName, "version": r.Version, "values": r.Values}
	for i, p := range of.Edits.Patches {
		data["patch "+strconv.Itoa(i+1)] = p.Spec.Patch
	}
	return data, r.Sensitive
}
