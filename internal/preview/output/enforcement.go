package output

import (
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// Tightened names the object that changes.
func Tightened(t *policyengine.Tightening) Name {
	kind := t.Policy.GroupVersionKind()
	return Name{Group: kind.Group, Kind: kind.Kind, Namespace: t.Policy.GetNamespace(), Name: t.Policy.GetName()}
}

// Judge gives what one cluster's reports say of it.
func Judge(t *policyengine.Tightening, cluster string, sum edictv1.ComplianceSummary) Enforcement {
	return Enforcement{Policy: Tightened(t), Cluster: cluster, Forecast: compliance.Foresee(t, sum)}
}
