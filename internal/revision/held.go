package revision

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// Held is a policy that keeps its present actions for now.
type Held struct {
	Key object.Key `json:"key"`
	// Release is set for a chart's.
	Release object.Key           `json:"release,omitzero"`
	Actions policyengine.Actions `json:"actions"`
}

// is allows for a manifest that leaves its namespace out, or gives one to a kind that has none.
func (h Held) is(key object.Key) bool {
	return h.Key.GroupKind == key.GroupKind && h.Key.Name == key.Name && (h.Key.Namespace == key.Namespace || h.Key.Namespace == "" || key.Namespace == "")
}

// Holding gives the Revision in which those policies do not enforce more than they do now. Deny probes might then fail, and are left out.
// kept are objects that it would drop, and that stay meanwhile.
func (r *Revision) Holding(held []Held, kept []*Object) *Revision {
	if len(held) == 0 {
		return r
	}
	next := *r
	next.hashes, next.Edits.Held = r.Hashes(), held
	next.Objects, next.Releases = slices.Concat(r.Objects, kept), slices.Clone(r.Releases)
	next.Probes = slices.DeleteFunc(slices.Clone(r.Probes), func(o *Object) bool { return o.Probe == edictv1.ProbeDeny })
	for i, o := range r.Objects {
		if at := slices.IndexFunc(held, func(h Held) bool { return h.is(o.Key) }); at >= 0 && !o.Local {
			body := o.Body()
			held[at].Actions.Set(body)
			next.Objects[i] = o.with(body)
		}
	}
	for i, release := range r.Releases {
		if own := slices.DeleteFunc(slices.Clone(held), func(h Held) bool { return h.Release != release.Key() }); len(own) > 0 {
			next.Releases[i] = release.with(release.Values, object.JSON(own))
		}
	}
	return &next
}

// keepActions is Holding for the object of a chart. It gives nil for a deny probe.
func (e Edits) keepActions(body map[string]any) map[string]any {
	for _, h := range e.Held {
		if verdict, _ := ProbeOf(body); verdict == edictv1.ProbeDeny && h.Release.Name != "" {
			return nil
		} else if h.is(object.KeyOf(body)) {
			body = runtime.DeepCopyJSON(body)
			h.Actions.Set(body)
		}
	}
	return body
}

// audit switches a policy to Audit for a break-glass, and notes on it what it did before.
func audit(body map[string]any) bool {
	before := object.JSON(policyengine.ActionsOf(body))
	switched := policyengine.Audit(body)
	if switched {
		object.Annotation(edictv1.ActionsBeforeAnnotation).Set(body, before)
	}
	return switched
}

// WithoutBreakGlass gives a live policy the actions that it has apart from a break-glass, in place.
func WithoutBreakGlass(live map[string]any) {
	var before policyengine.Actions
	if utiljson.Unmarshal([]byte(object.Wrap(live).GetAnnotations()[edictv1.ActionsBeforeAnnotation]), &before) == nil {
		before.Set(live)
	}
}
