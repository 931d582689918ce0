package revision

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/redact"
)

// SecretLeaves points at the scalars of unstructured data for which isSecret holds, in a fixed order.
func SecretLeaves(data any, isSecret func(text string) bool) (found []object.Pointer) {
	var walk func(object.Pointer, any)
	walk = func(at object.Pointer, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				walk(at.Child(key), value[key])
			}
		case []any:
			for i, item := range value {
				walk(at.Child(strconv.Itoa(i)), item)
			}
		default:
			if isSecret(fmt.Sprint(value)) {
				found = append(found, at)
			}
		}
	}
	walk(nil, data)
	return found
}

// WithSecretsOf gives an earlier Revision the values that Secrets have now, so that going back to it revives no password.
// Each is taken from rendered if that has it, and else from applied, which alone has the generated ones.
func (r *Revision) WithSecretsOf(rendered, applied *Revision) *Revision {
	next := *r
	next.Objects, next.Releases = slices.Clone(r.Objects), slices.Clone(r.Releases)
	for i, o := range r.Objects {
		if len(o.Secret) == 0 {
			continue
		}
		deployed, present := applied.object(o), rendered.object(o)
		if present == nil || present.Generated {
			present = deployed
		}
		if body := o.Body(); present != nil && carry(body, o.Secret, present.Body(), present.Secret) {
			if next.Objects[i] = o.with(body); deployed != nil && deployed.JSON == next.Objects[i].JSON {
				next.Objects[i] = deployed
			}
		}
	}
	patches := next.takeSecretPatches(rendered, applied)
	for i, release := range r.Releases {
		deployed, present := applied.release(release.Key()), rendered.release(release.Key())
		if present == nil || present.Generated {
			present = deployed
		}
		if !release.Sensitive || release.Absent {
			continue
		}
		if values := runtime.DeepCopyJSON(release.Values); present != nil && carry(values, release.Secret, present.Values, present.Secret) || patches != "" {
			next.Releases[i] = release.with(values, patches)
			if deployed != nil && next.releaseContent(next.Releases[i], true) == applied.releaseContent(deployed, true) {
				next.Releases[i] = deployed
			}
		}
	}
	return &next
}

// takeSecretPatches replaces the patches that hold a Secret's values. It gives the text of those that have changed.
func (r *Revision) takeSecretPatches(rendered, applied *Revision) (changed string) {
	r.Edits.Patches = slices.Clone(r.Edits.Patches)
	for i, old := range r.Edits.Patches {
		for _, present := range slices.Concat(rendered.Edits.Patches, applied.Edits.Patches) {
			if old.Sensitive && present.Sensitive && !present.Generated && present.Where == old.Where {
				if r.Edits.Patches[i] = present; present.Spec.Patch != old.Spec.Patch {
					changed += present.Spec.Patch
				}
				break
			}
		}
	}
	return changed
}

// carry copies the values that come from a Secret in both. It tells whether any differed.
func carry(into map[string]any, own []object.Pointer, from map[string]any, theirs []object.Pointer) (changed bool) {
	for _, at := range own {
		if !slices.ContainsFunc(theirs, func(other object.Pointer) bool { return slices.Equal(at, other) }) || !sameItems(at, into, from) {
			continue
		}
		old, _ := at.Get(into)
		if value, found := at.Get(from); found && object.JSON(value) != object.JSON(old) {
			at.Set(into, value)
			changed = true
		}
	}
	return changed
}

// sameItems is false where a pointer leads through list items of different names, as after a list was reordered.
func sameItems(at object.Pointer, a, b map[string]any) bool {
	for depth := 1; depth < len(at); depth++ {
		if parent, _ := at[:depth-1].Get(a); reflect.TypeOf(parent) == reflect.TypeFor[[]any]() {
			one, _ := at[:depth].Child("name").Get(a)
			if other, _ := at[:depth].Child("name").Get(b); object.JSON(one) != object.JSON(other) {
				return false
			}
		}
	}
	return true
}

func (r *Revision) object(like *Object) *Object {
	if i := slices.IndexFunc(r.Objects, func(o *Object) bool { return o.Key == like.Key && o.Local == like.Local }); i >= 0 {
		return r.Objects[i]
	}
	return nil
}

func (r *Revision) release(key object.Key) *Release {
	if i := slices.IndexFunc(r.Releases, func(release *Release) bool { return release.Key() == key && release.Problem == nil }); i >= 0 {
		return r.Releases[i]
	}
	return nil
}

// Concealing adds the Revision's own values from Secrets to a redactor. One that was read from the store has none of its own.
func (r *Revision) Concealing(redactor *redact.Redactor) *redact.Redactor {
	conceal := func(data map[string]any, values []object.Pointer) {
		for _, at := range values {
			value, _ := at.Get(data)
			redactor = redactor.WithLeaves(value)
		}
	}
	for _, o := range r.Objects {
		if len(o.Secret) > 0 {
			conceal(o.Body(), o.Secret)
		}
	}
	for _, release := range r.Releases {
		conceal(release.Values, release.Secret)
	}
	return redactor
}
