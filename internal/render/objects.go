package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/templates"
)

func (j *job) renderObjects() {
	d := j.desired
	for i, ref := range j.Spec.PolicyRefs {
		where := inField("spec.policyRefs[%d]", i)
		var address string
		if ref.RemoteURL != nil {
			address = ref.RemoteURL.URL
		}
		j.beginReference(configv1.FeatureResources, ref.SourceRef, address)
		c, err := j.loadManifests(where, ref)
		if err != nil {
			d.ObjectProblems = append(d.ObjectProblems, j.problem(err))
		} else if c != nil {
			j.renderSource(c, ref.SourceRef)
		}
	}
	for i := range j.Spec.KustomizationRefs {
		if j.used.exceeded() != nil {
			break
		}
		if err := j.renderKustomization(inField("spec.kustomizationRefs[%d]", i), &j.Spec.KustomizationRefs[i]); err != nil {
			d.KustomizeProblems.Add(j.problem(err))
		}
	}
	if excess := j.used.exceeded(); excess != nil {
		if len(j.Spec.PolicyRefs) > 0 {
			d.ObjectProblems.Add(excess.At(problem.Place{Field: "spec.policyRefs"}))
		}
		if len(j.Spec.KustomizationRefs) > 0 {
			d.KustomizeProblems.Add(excess.At(problem.Place{Field: "spec.kustomizationRefs"}))
		}
		d.Objects = nil
	}
	separateProbes(d)
	slices.SortStableFunc(d.Objects, func(a, b *revision.Object) int {
		return revision.Order(object.ID{Key: a.Key, Local: a.Local}, object.ID{Key: b.Key, Local: b.Local})
	})
}

func (j *job) renderSource(c *content, ref configv1.SourceRef) {
	d := j.desired
	for _, key := range c.keys() {
		if j.used.exceeded() != nil {
			return
		}
		var objects []*revision.Object
		began, waited := time.Now(), j.waited()
		value, err := j.manifests(c, key)
		if err == nil {
			objects, err = j.renderText(c.field, c.at(key), value, decoding{keepStatus: slices.Contains(c.subresources(), "status")})
		}
		j.used.time += time.Since(began) - (j.waited() - waited)
		if err != nil && isProse(key) {
			j.warn(c.where(key), "%s is not a manifest and was passed over", c.at(key))
		} else if err != nil {
			d.ObjectProblems = append(d.ObjectProblems, j.problem(err).OrAt(c.where(key).place))
		}
		j.add(objects, c, ref)
	}
}

func (c *content) subresources() []string {
	return strings.FieldsFunc(c.annotations[configv1.SubresourcesAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
}

// add gives objects the options of their reference, and makes them part of the result.
func (j *job) add(objects []*revision.Object, c *content, ref configv1.SourceRef) {
	origin, subresources := c.origin.String(), c.subresources()
	for _, o := range objects {
		o.Local, o.SkipNamespace = ref.DeploymentType == configv1.DeploymentTypeLocal, ref.SkipNamespaceCreation
		o.Reference = j.desired.References[len(j.desired.References)-1]
		o.Force, o.Tier = o.Force || ref.Force, cmp.Or(ref.Tier, configv1.DefaultTier)
		if !o.Kustomized {
			o.Subresources = subresources
		}
		// The source is among the marks, so a renamed source is an update.
		o.Digest = object.Digest(o.Digest, origin, strconv.Itoa(int(o.Tier)), strings.Join(o.Subresources, ","))
		j.desired.Objects = append(j.desired.Objects, o)
		j.used.add(o)
	}
}

// isProse spots what `kubectl create configmap --from-file=<folder>` picks up beside the manifests.
func isProse(key string) bool {
	key = strings.ToLower(key)
	return key == "readme" || key == "readme.txt" || key == "license" || strings.HasSuffix(key, ".md")
}

// decoding is what a reference changes in its manifests.
type decoding struct {
	keepStatus bool
	// namespace, if set, replaces that of each object.
	namespace string
}

func (j *job) renderText(field location, origin revision.Origin, value text, how decoding) ([]*revision.Object, error) {
	where := field.in(origin)
	if err := value.wellFormed(where); err != nil {
		return nil, err
	}
	documents, err := templates.Split(value.value)
	if err != nil {
		return nil, where.invalid(err, value)
	}
	var objects []*revision.Object
	// Aliases and patches can make a text's objects far larger than it is.
	used := j.used
	for _, document := range documents {
		if used.exceeded() != nil {
			break
		}
		found, err := j.decode(where, document, value, how)
		if err != nil {
			return nil, err
		}
		j.desired.Matches = j.desired.Matches.With(found.matches)
		j.noteRepeats(where, found.repeats, document.Line, value)
		for _, o := range found.objects {
			line := document.Line + o.Origin.Line
			o.Origin, o.Sensitive = origin, o.Sensitive || value.sensitive
			o.Origin.Line, o.Origin.Rendered = line, value.rendered
			if j.Spec.SyncMode == configv1.SyncModeOneTime && !o.Expires().IsZero() {
				return nil, problem.New(problem.Unsupported, "%s: %s has the annotation %s, and syncMode OneTime never looks again; choose another mode", o.Origin, o.Key, edictv1.ExpiresAnnotation).At(o.Origin.Place())
			}
			if value.volatile() {
				o.Generated = true
				o.Digest = object.Digest(value.stable, strconv.Itoa(len(objects)), j.desired.Edits.Stable, fmt.Sprint(o.Excluded))
			}
			objects = append(objects, &o)
			used.add(&o)
		}
	}
	return objects, nil
}

// decoded is what one document gives.
type decoded struct {
	objects []revision.Object
	matches revision.Matches
	// repeats have their lines counted from the document's.
	repeats []templates.Repeat
}

// decode parses and patches one document. The cache spares the 99 documents
// that an edit left alone, and serves every cluster that gets the same text.
func (j *job) decode(where location, document templates.Document, from text, how decoding) (decoded, error) {
	edits := j.desired.Edits
	key := object.Digest(document.Text, edits.Exact, edits.ExclusionsDigest, strconv.FormatBool(how.keepStatus), how.namespace)
	found, cached := j.documents.Get(key)
	if cached {
		return found, nil
	}
	manifests, err := templates.Decode(document)
	if err != nil {
		invalid := where.invalid(err, from)
		if !from.rendered && strings.Contains(document.Text, "{{") {
			advice := "annotate its source with " + configv1.TemplateAnnotation
			if where.place.Kind == revision.RemoteKind {
				advice = "set remoteURL.template"
			}
			invalid.Message += "; if this is a template, " + advice
		}
		return decoded{}, invalid
	}
	bytes := 0
	for _, m := range manifests {
		for _, repeat := range m.Repeats {
			repeat.Line -= document.Line
			found.repeats = append(found.repeats, repeat)
		}
		if how.namespace != "" {
			object.Wrap(m.Object).SetNamespace(how.namespace)
		}
		patched, err := edits.Patch(m.Object)
		if err != nil {
			return decoded{}, err
		}
		if found.matches = found.matches.With(patched.Matches); patched.Body == nil {
			continue
		}
		o, err := edits.NewObject(patched.Body, how.keepStatus)
		if err != nil {
			return decoded{}, where.invalid(&templates.Error{Line: m.Line, Message: err.Error()}, from)
		}
		o.Origin.Line, o.Sensitive = m.Line-document.Line, o.Sensitive || patched.Sensitive
		if patched.Generated {
			o.Generated = true
			o.Digest = object.Digest(object.JSON(m.Object), edits.Stable, fmt.Sprint(o.Excluded))
		}
		found.objects, bytes = append(found.objects, *o), bytes+len(o.JSON)+512
	}
	j.documents.Put(key, found, bytes)
	return found, nil
}

// beginReference names a reference as it is written, so that one which the profile drops can be told from one that gives less.
func (j *job) beginReference(feature configv1.FeatureID, ref configv1.SourceRef, address string) {
	id := object.Digest(string(feature), ref.Kind, ref.Namespace, ref.Name, ref.Path, address)[:6]
	j.desired.References = append(j.desired.References, id)
}
