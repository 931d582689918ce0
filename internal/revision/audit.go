package revision

import (
	"slices"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// Audited gives the Revision with every policy switched to Audit, and without the deny probes, which would then fail.
// hasPolicies tells the releases that need an upgrade for that.
func (r *Revision) Audited(hasPolicies func(object.Key) bool) *Revision {
	if r.Edits.Audit {
		return r
	}
	next := *r
	next.Objects, next.Releases, next.Edits.Audit = slices.Clone(r.Objects), slices.Clone(r.Releases), true
	next.Probes = slices.DeleteFunc(slices.Clone(r.Probes), func(o *Object) bool { return o.Probe == edictv1.ProbeDeny })
	for i, o := range r.Objects {
		if _, role := policyengine.Of(o.Key.GroupKind); role != policyengine.Policy || o.Local {
			continue
		}
		if body := o.Body(); audit(body) {
			next.Objects[i] = o.with(body)
		}
	}
	for i, release := range r.Releases {
		if !release.Absent && hasPolicies(release.Key()) {
			next.Releases[i] = release.with(release.Values, policyengine.Audits)
		}
	}
	return &next
}

// with gives an object that has another body, and so another digest.
func (o *Object) with(body map[string]any) *Object {
	next := *o
	next.JSON, next.Generated = object.JSON(body), false
	next.Digest = object.Digest(o.Digest, next.JSON)
	return &next
}

// with is as for an Object. edits stands for what else has changed.
func (r *Release) with(values map[string]any, edits string) *Release {
	next := *r
	next.Values, next.Generated, next.Digest = values, false, object.Digest(r.Digest, object.JSON(values), edits)
	next.Inputs = next.Digest
	return &next
}
