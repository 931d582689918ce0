package preview

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/preview/output"
)

// noteWrite remembers what an object would become, and how that moves admission.
func (v *visitor) noteWrite(ctx context.Context, j *job, change *deploy.Change, action configv1.ReportAction) {
	id := change.ID
	if id.Local || id.GroupKind == object.ReleaseKind || id.GroupKind == object.CRDKind || id.GroupKind == object.SecretKind {
		return
	}
	before, after := change.Live, change.Next
	_, role := policyengine.Of(id.GroupKind)
	switch {
	case action == configv1.ActionDelete && role != policyengine.None:
		resource, err := v.conn.ResolveAnyVersion(ctx, id.WithVersion(change.Version))
		if err == nil {
			before, err = v.conn.Get(ctx, resource.At(id.Namespace, id.Name))
		}
		if err != nil {
			v.fail(v.locate(j.profile, v.name, remark("", "what the deletion of %s loosens is unknown: %s", id, kube.Cause(err))))
		}
	case action == configv1.ActionDelete:
	case action != configv1.ActionCreate && action != configv1.ActionUpdate:
		return
	case after == nil:
		// The API server could not be asked, as the kind or the namespace is yet to come.
		after = change.Want.Body()
		object.Wrap(after).SetNamespace(id.Namespace)
	}
	v.writes[id.Key] = after
	if role != policyengine.None {
		for _, shift := range policyengine.Shifts(before, after) {
			v.result.Shifts = append(v.result.Shifts, output.Shift{Direction: shift.Direction, Name: nameOf(id), What: shift.What, Clusters: []string{v.name}})
		}
	}
}

// findRetiring lists what stands in the way of a release of Kyverno that the plan brings.
func (v *visitor) findRetiring(ctx context.Context) {
	for key, body := range v.writes {
		if key.Kind != "Deployment" || body == nil {
			continue
		}
		// Its version is all that is asked for, which takes no other object.
		in, _ := policyengine.ReadInstallation(policyengine.Kyverno(), body, func(schema.GroupKind, string, string) (map[string]any, error) { return nil, nil })
		if in == nil || !policyengine.RefusesRetired(in.Version) {
			continue
		}
		cluster, err := installed.Open(v.conn)
		var policies []*unstructured.Unstructured
		if err == nil {
			// Deletions come last, so those of this very plan are too late for the chart.
			kept := maps.Clone(v.writes)
			maps.DeleteFunc(kept, func(_ object.Key, body map[string]any) bool { return body == nil })
			policies, err = cluster.With(kept).Policies(ctx)
		}
		if err != nil {
			v.fail(output.Finding{Clusters: []string{v.name}, Message: "what stands in the way of Kyverno " + in.Version + " is unknown: " + err.Error()})
		}
		found := output.Retiring{Cluster: v.name, Version: in.Version}
		for _, policy := range policies {
			if key := object.KeyOf(policy.Object); policyengine.Retired(key.GroupKind) {
				found.Objects = append(found.Objects, nameOf(object.ID{Key: key}))
			}
		}
		if found.Objects != nil {
			v.result.Retiring = append(v.result.Retiring, found)
		}
		return
	}
}

// findImpact judges the cluster's workloads, if that was asked for.
func (v *visitor) findImpact(ctx context.Context) {
	if v.judge == nil || len(v.writes) == 0 {
		return
	}
	found, err := v.judge.Cluster(ctx, v.name, v.conn, v.writes)
	if err != nil {
		v.fail(output.Finding{Clusters: []string{v.name}, Message: "the impact is incomplete: " + err.Error()})
	}
	for _, j := range v.jobs {
		found.Redact(j.desired.Redactor.Text)
	}
	v.result.Impact = &found
}
