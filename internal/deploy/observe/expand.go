package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Expand renders a release's chart against the cluster, since charts read its version, its objects and the earlier release.
func Expand(ctx context.Context, c *cluster.Client, want *revision.Release, edits revision.Edits) (*plan.Chart, error) {
	chart, expiries := &plan.Chart{}, map[object.Key]time.Time{}
	request := Request(c, want)
	request.Patched, request.PostRender = edits.HasPatches(), postRender(ctx, c, want, c.ChartEdits(ctx, edits, want.Namespace), chart, expiries)
	request.OnlyMetadata = !edits.HasPatches() && len(edits.Exclusions) == 0
	change, err := c.Helm.Prepare(ctx, request)
	rendered := change
	if err == nil && change.Action == configv1.ActionNone {
		// Nothing was rendered, and the probes are in no record.
		request.Mark.Digest, request.Patched = "", true
		rendered, err = c.Helm.Prepare(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	chart.Change, chart.Found, chart.Downgrade, chart.Sensitive = change, change.Found, change.Downgrade, rendered.Sensitive()
	chart.AppVersion = change.AppVersion
	for _, probe := range chart.Probes {
		probe.Sensitive = probe.Sensitive || chart.Sensitive
	}
	chart.Objects, chart.Former, chart.Foreign = entriesOf(change.Objects), entriesOf(change.Former), entriesOf(change.Foreign)
	for i := range chart.Objects {
		key := plan.IDOf(&chart.Objects[i]).Key
		key.Namespace = cmp.Or(key.Namespace, want.Namespace)
		plan.NoteExpiry(&chart.Objects[i], expiries[key])
	}
	return chart, nil
}

// Request is a release as Helm takes it, without the patches.
func Request(c *cluster.Client, want *revision.Release) helm.Release {
	return helm.Release{
		Namespace: want.Namespace, Name: want.Name, Source: want.Chart, Version: want.Version, Values: want.Values, Options: want.Options, Sensitive: want.Sensitive,
		Mark: helm.Mark{Owner: c.ReleaseMark(), Digest: want.Digest, Registration: c.Registration()},
	}
}

func entriesOf(objects []helm.Object) (entries []configv1.ObjectEntry) {
	for _, o := range objects {
		entries = append(entries, *plan.NewEntry(object.ID{Key: o.Key}, o.Version))
	}
	return plan.Without(entries, nil)
}

// postRender patches and marks each object of a chart, and gathers its probes and matches into chart. It leaves out what has expired.
func postRender(ctx context.Context, c *cluster.Client, want *revision.Release, edits revision.Edits, chart *plan.Chart, expiries map[object.Key]time.Time) func(map[string]any, bool) (map[string]any, error) {
	return func(body map[string]any, hook bool) (map[string]any, error) {
		patched, err := edits.Patch(body)
		if chart.Matches = chart.Matches.With(patched.Matches); err != nil || patched.Body == nil {
			return nil, err
		}
		body = patched.Body
		key := object.KeyOf(body)
		expiry, unreadable := revision.ExpiryOf(body)
		if verdict, err := revision.ProbeOf(body); cmp.Or(err, unreadable) != nil {
			return nil, problem.New(problem.Invalid, "%s: %v", key, cmp.Or(err, unreadable))
		} else if revision.Passed(expiry, time.Now()) {
			return nil, nil
		} else if verdict != "" {
			return nil, addProbe(chart, want, body)
		} else if hook {
			return body, nil
		}
		key.Namespace = cmp.Or(key.Namespace, want.Namespace)
		expiries[key] = expiry
		// In every mode, so that a change of mode causes no upgrade.
		object.Label(edictv1.RegistrationLabel).Set(body, c.Registration())
		if excluded := edits.Excluded(body); len(excluded) > 0 {
			live, err := readChartObject(ctx, c, body, want.Namespace)
			if err != nil {
				return nil, fmt.Errorf("reading %s for its driftExclusions: %w", object.KeyOf(body), err)
			} else if live != nil {
				drift.CarryExcluded(body, live, excluded)
			}
		}
		return body, nil
	}
}

func addProbe(chart *plan.Chart, want *revision.Release, body map[string]any) error {
	probe, err := revision.Edits{}.NewObject(body, false)
	if err != nil || len(chart.Probes) > revision.MaxProbes {
		return problem.New(problem.Invalid, "the probe %s: %v", object.KeyOf(body), cmp.Or(err, fmt.Errorf("a chart can hold %d", revision.MaxProbes)))
	}
	// Whether the kind has a namespace is settled when the cluster is asked.
	probe.Key.Namespace = cmp.Or(probe.Key.Namespace, want.Namespace)
	if !slices.ContainsFunc(chart.Probes, func(other *revision.Object) bool { return other.Digest == probe.Digest }) {
		chart.Probes = append(chart.Probes, probe)
	}
	return nil
}

func readChartObject(ctx context.Context, c *cluster.Client, body map[string]any, namespace string) (map[string]any, error) {
	resource, err := c.Remote.Resolve(ctx, object.Wrap(body).GroupVersionKind())
	if kube.IsKindMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	key := object.KeyOf(body)
	return c.Remote.Get(ctx, resource.At(cmp.Or(key.Namespace, namespace), key.Name))
}
