package render

import (
	"fmt"

	"sigs.k8s.io/yaml"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/patch"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/templates"
)

func (j *job) loadEdits() error {
	for i, inline := range j.Spec.Patches {
		where := inField("spec.patches[%d]", i)
		// The lines of an error are those of the text.
		where.place.Field += ".patch"
		rendered, err := j.expand(where, inline.Patch, templates.Delimiters{}, false)
		if err != nil {
			return err
		}
		if err := j.addPatch(where, libv1.Patch{Patch: rendered.value, Target: inline.Target}, rendered); err != nil {
			return err
		}
	}
	for i, from := range j.Spec.PatchesFrom {
		c, err := j.load(inField("spec.patchesFrom[%d]", i), from)
		if err == nil && c != nil {
			err = j.addPatchesFrom(c)
		}
		if err != nil {
			return err
		}
	}
	if err := j.loadExtras(); err != nil {
		return err
	}
	return j.loadExclusions()
}

func (j *job) addPatchesFrom(c *content) error {
	for _, key := range c.keys() {
		where := c.where(key)
		value, err := j.value(c, key)
		if err != nil {
			return err
		}
		fields, err := templates.DecodeMapping(value.value)
		if err != nil {
			return where.invalid(err, value)
		}
		if j.noteRepeatsOfData(where, value.value, value); len(fields) == 0 {
			continue
		}
		var p libv1.Patch
		// Strictly, since a misspelt target would widen the patch to every object.
		if err := yaml.UnmarshalStrict([]byte(object.JSON(fields)), &p); err != nil || p.Patch == "" {
			return where.problem(problem.Invalid, "expected the fields patch (text) and target (group, version, kind, namespace, name, labelSelector, annotationSelector), and no other")
		}
		if err := j.addPatch(where, p, value); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) addPatch(where location, p libv1.Patch, from text) error {
	if err := from.wellFormed(where); err != nil {
		return err
	}
	parsed, err := patch.Parse(p.Patch, (*patch.Target)(p.Target))
	if err != nil {
		return where.invalid(err, from)
	}
	if j.noteRepeatsOfData(where, p.Patch, from); from.sensitive {
		var leaves any
		if yaml.Unmarshal([]byte(p.Patch), &leaves) == nil {
			j.desired.Redactor = j.desired.Redactor.WithLeaves(leaves)
		}
	}
	e, target := &j.desired.Edits, object.JSON(p.Target)
	e.Patches = append(e.Patches, revision.Patch{Spec: p, Parsed: parsed, Where: where.String(), Place: where.place, Sensitive: from.sensitive, Generated: from.volatile()})
	e.Exact = object.Digest(e.Exact, from.value, target, fmt.Sprint(from.sensitive))
	e.Stable = object.Digest(e.Stable, from.stable, target)
	return nil
}

func (j *job) loadExclusions() error {
	e := &j.desired.Edits
	for i, spec := range j.Spec.DriftExclusions {
		where := inField("spec.driftExclusions[%d]", i)
		target, err := patch.NewSelector((*patch.Target)(spec.Target))
		if err != nil {
			return where.invalid(err, text{})
		}
		x := revision.Exclusion{Target: (*patch.Target)(spec.Target), Selector: target}
		for _, path := range spec.Paths {
			pointer, err := object.ParsePointer(path)
			if err != nil {
				return where.invalid(err, text{})
			}
			x.Paths = append(x.Paths, pointer)
		}
		e.Exclusions = append(e.Exclusions, x)
		e.ExclusionsDigest = object.Digest(e.ExclusionsDigest, object.JSON(spec))
	}
	e.Loaded = true
	return nil
}
