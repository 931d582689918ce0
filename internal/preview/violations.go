package preview

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/policyengine/compliance/live"
	"github.com/edict/edict/internal/preview/output"
)

// findViolations reads the cluster's own reports, which unlike a ComplianceReport are not cut short.
func (v *visitor) findViolations(ctx context.Context) {
	// A preview also compares what the hub would leave alone.
	maps.DeleteFunc(v.tightenings, func(name output.Name, _ *policyengine.Tightening) bool {
		return !slices.ContainsFunc(v.result.Changes, func(c output.Change) bool { return c.Name == name && c.Action == configv1.ActionUpdate })
	})
	if len(v.tightenings) == 0 {
		return
	}
	var constraints []schema.GroupVersionKind
	for name := range v.tightenings {
		if kind := (schema.GroupVersionKind{Group: name.Group, Version: compliance.ConstraintVersion, Kind: name.Kind}); kind.Group == policyengine.ConstraintGroup && !slices.Contains(constraints, kind) {
			constraints = append(constraints, kind)
		}
	}
	sum, err := live.Sum(ctx, v.conn, constraints)
	for _, t := range v.tightenings {
		e := output.Judge(t, v.name, sum)
		if err != nil {
			e.Note = err.Error()
		}
		v.result.Enforcing = append(v.result.Enforcing, e)
	}
}
