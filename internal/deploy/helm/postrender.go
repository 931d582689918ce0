package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime"
)

// rendered is a chart's output, sorted and patched.
type rendered struct {
	manifest, notes string
	objects         []*object
	hooks           []*release.Hook
	hookObjects     []*object
}

// document is an object with the text that stands for it in the record.
type document struct {
	*object
	source, text string
}

// assemble sorts the rendered files into notes, hooks and the manifest.
func (s *session) assemble(ctx context.Context, r *Release, chartName string, files map[string]string, subNotes bool) (*rendered, error) {
	out := &rendered{}
	var notes []string
	var documents []document
	for _, source := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(source, "NOTES.txt") {
			if subNotes || source == path.Join(chartName, "templates", "NOTES.txt") {
				notes = append(notes, files[source])
			}
			continue
		}
		for _, text := range splitDocuments(files[source]) {
			found, hook, err := s.finish(ctx, r, source, text)
			if err != nil {
				return nil, inputError(ctx, source, err)
			}
			if hook == nil {
				documents = append(documents, found...)
				continue
			}
			out.hooks = append(out.hooks, hook)
			for _, d := range found {
				out.hookObjects = append(out.hookObjects, d.object)
			}
		}
	}
	slices.SortStableFunc(documents, func(a, b document) int { return compareKinds(releaseutil.InstallOrder, a.Kind, b.Kind) })
	slices.SortStableFunc(out.hooks, func(a, b *release.Hook) int { return compareKinds(releaseutil.InstallOrder, a.Kind, b.Kind) })
	var manifest []string
	for _, d := range documents {
		manifest = append(manifest, "---\n# Source: ", d.source, "\n", d.text, "\n")
		out.objects = append(out.objects, d.object)
	}
	out.manifest, out.notes = strings.Join(manifest, ""), strings.Join(notes, "\n")
	return out, nil
}

func inputError(ctx context.Context, source string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return permanentf("%s: %w", source, err)
}

// finish parses and patches one rendered document, which may be a List, a hook or both.
func (s *session) finish(ctx context.Context, r *Release, source, text string) ([]document, *release.Hook, error) {
	parsed, err := s.charts.parseDocument(ctx, text)
	if err != nil || parsed == nil {
		return nil, nil, withhold(s.sensitive, documentLine, err)
	}
	_, isHook := parsed.Metadata.Annotations[release.HookAnnotation]
	items, err := parsed.flatten()
	if err != nil {
		return nil, nil, withhold(s.sensitive, documentLine, err)
	}
	var documents []document
	var texts []string
	for _, item := range items {
		patched, err := r.patch(item, isHook)
		if err != nil {
			return nil, nil, err
		}
		if patched == nil {
			continue
		}
		d := document{object: patched, source: source, text: text}
		if patched != parsed {
			d.text = documentText(patched.body)
		}
		documents, texts = append(documents, d), append(texts, d.text)
	}
	if !isHook || len(documents) == 0 {
		return documents, nil, nil
	}
	// A patch may change a hook's events, weight or delete policy.
	if len(items) == 1 && items[0] == parsed && documents[0].Metadata.Annotations[release.HookAnnotation] != "" {
		text = texts[0]
	}
	hooks, _, err := releaseutil.SortManifests(map[string]string{source: text}, nil, releaseutil.InstallOrder)
	if err != nil || len(hooks) == 0 {
		return nil, nil, withhold(s.sensitive, documentLine, err) // Helm drops a hook for an event that it does not know
	}
	hooks[0].Manifest = strings.Join(texts, "\n---\n")
	return documents, hooks[0], nil
}

// patch gives o itself if PostRender changes nothing, and nil if it drops the object.
func (r *Release) patch(o *object, hook bool) (*object, error) {
	if err := o.validate(hook); err != nil {
		return nil, err
	}
	if r.PostRender == nil || (hook && r.Options.PostRenderStrategy == "nohooks") {
		return o, nil
	}
	if o.large != nil && r.OnlyMetadata {
		head := *o
		head.body, head.large = o.large.head, nil
		patched, err := r.patch(&head, hook)
		if patched == &head {
			return o, nil
		} else if patched == nil || err != nil {
			return nil, err
		}
		return o.large.withHead(patched), nil
	}
	before, err := o.decode()
	if err != nil {
		return nil, err
	}
	// Only a small object is worth a copy to learn whether its text can stay.
	content := before
	if len(o.body) < largeDocument {
		content = runtime.DeepCopyJSON(before)
	} else {
		before = nil
	}
	if content, err = r.PostRender(content, hook); err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	if content == nil {
		return nil, nil
	}
	if reflect.DeepEqual(before, content) {
		return o, nil
	}
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	patched, err := newObject(body)
	if err != nil {
		return nil, fmt.Errorf("%s after patches: %w", o, err)
	}
	return patched, patched.validate(hook)
}

// crdsOf gives the patched contents of the crds directories of a chart and its enabled subcharts.
func (c *Charts) crdsOf(ctx context.Context, r *Release, loaded *chart.Chart) (crds []*object, err error) {
	for _, file := range loaded.CRDObjects() {
		objects, err := c.parseManifest(ctx, string(file.File.Data))
		if err != nil {
			return nil, inputError(ctx, file.Filename, err)
		}
		for _, o := range objects {
			if o, err = r.patch(o, false); err != nil {
				return nil, inputError(ctx, file.Filename, err)
			}
			if o != nil {
				crds = append(crds, o)
			}
		}
	}
	return crds, nil
}
