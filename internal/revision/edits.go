package revision

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/patch"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
)

// Edits are a profile's patches, extra metadata and drift exclusions, which reach every object that it deploys.
type Edits struct {
	Patches    []Patch
	Exclusions []Exclusion
	// Extras holds extraLabels and extraAnnotations, by their field of metadata.
	Extras map[string]map[string]string
	// Exact is a digest of the patches and extras. Stable is the same without their generated values.
	Exact, Stable string
	// ExclusionsDigest changes with the drift exclusions.
	ExclusionsDigest string
	// Loaded is false if the patches or exclusions could not all be read.
	Loaded bool
	// Audit switches each policy to Audit, for the time of a break-glass.
	Audit bool
	// Held are the policies that wait for clean reports.
	Held []Held

	scope patch.Scope
}

// Patch is one rendered patch.
type Patch struct {
	Spec   libv1.Patch
	Parsed *patch.Patch `json:"-"`
	// Where names it in errors.
	Where string
	Place problem.Place
	// Generated is set if its text holds a value that differs with each render.
	Sensitive, Generated bool
}

// Exclusion is one entry of driftExclusions.
type Exclusion struct {
	Target   *patch.Target
	Selector *patch.Selector `json:"-"`
	Paths    []object.Pointer
}

// Patched is an object after the patches.
type Patched struct {
	// Body is nil if a patch deleted the object.
	Body                 map[string]any
	Sensitive, Generated bool
	// Matches are the patches that picked the object, and the exclusions that pick the result.
	Matches Matches
}

// In gives the edits for the objects of a release. A target's namespace then also matches the release's, for an
// object that leaves its namespace to Helm. isNamespaced is asked only then, and says true of a kind that it does not know.
func (e Edits) In(namespace string, isNamespaced func(schema.GroupVersionKind) bool) Edits {
	e.scope = patch.Scope{Namespace: namespace, IsNamespaced: isNamespaced}
	return e
}

// HasPatches tells whether there is any patch or extra.
func (e Edits) HasPatches() bool { return len(e.Patches)+len(e.Extras)+len(e.Held) > 0 || e.Audit }

// Patch applies the patches in order, and then the extras.
func (e Edits) Patch(body map[string]any) (Patched, error) {
	result := Patched{Body: body}
	earlierTargets := 0
	for _, p := range e.Patches {
		next, matched, err := p.Parsed.Apply(result.Body, e.scope)
		if err != nil {
			message := err.Error()
			if p.Sensitive {
				message = redact.Withheld
			}
			return result, problem.New(problem.Invalid, "%s, applied to %s: %s", p.Where, object.KeyOf(body), message).At(p.Place)
		}
		for _, target := range matched {
			result.Matches.Patches = append(result.Matches.Patches, earlierTargets+target)
			result.Sensitive, result.Generated = result.Sensitive || p.Sensitive, result.Generated || p.Generated
		}
		earlierTargets += len(p.Parsed.Targets())
		if result.Body = next; next == nil {
			return result, nil
		}
	}
	if result.Body = e.keepActions(e.stamp(result.Body)); result.Body == nil {
		return result, nil
	} else if e.Audit {
		if verdict, _ := ProbeOf(result.Body); verdict == edictv1.ProbeDeny {
			return Patched{Matches: result.Matches}, nil
		}
		result.Body = runtime.DeepCopyJSON(result.Body)
		audit(result.Body)
	}
	result.Matches.Exclusions = e.ExclusionsOf(result.Body)
	return result, nil
}

// ExclusionsOf gives the positions of the drift exclusions that pick an object.
func (e Edits) ExclusionsOf(body map[string]any) (positions []int) {
	for i, x := range e.Exclusions {
		if x.Selector.Matches(body, e.scope) {
			positions = append(positions, i)
		}
	}
	return positions
}

// Excluded gives the drift exclusions that concern an object.
func (e Edits) Excluded(body map[string]any) []object.Pointer {
	var paths []object.Pointer
	for _, i := range e.ExclusionsOf(body) {
		paths = append(paths, e.Exclusions[i].Paths...)
	}
	return paths
}

// Sensitive tells whether a patch may hold a Secret's values.
func (e Edits) Sensitive() bool {
	return slices.ContainsFunc(e.Patches, func(p Patch) bool { return p.Sensitive })
}

// stamp gives an object with the extras, and leaves body as it is.
func (e Edits) stamp(body map[string]any) map[string]any {
	metadata, found := body["metadata"].(map[string]any)
	if !found || len(e.Extras) == 0 {
		return body
	}
	body, metadata = maps.Clone(body), maps.Clone(metadata)
	body["metadata"] = metadata
	for name, extras := range e.Extras {
		entries := map[string]any{}
		own, _ := metadata[name].(map[string]any)
		maps.Copy(entries, own)
		for key, value := range extras {
			entries[key] = value
		}
		metadata[name] = entries
	}
	return body
}
