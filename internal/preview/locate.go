package preview

import (
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/checkout"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// remark is something that a preview says of a field of a profile, or of the whole if field is empty.
func remark(field, format string, args ...any) *problem.Problem {
	return problem.New(problem.None, format, args...).At(problem.Place{Field: field})
}

// locate gives a problem of a profile the file and line that it is about. cluster may be empty.
func (r *previewer) locate(profile *configv1.ClusterProfile, cluster string, cause *problem.Problem) output.Finding {
	f := at(r.placeOf(profile, cause.Place), cause.Message)
	if f.Profile = object.ProfileTitle(selection.ID(profile)); cluster != "" {
		f.Clusters = []string{cluster}
	}
	return f
}

// placeOf prefers the source's own file to the field that names the source.
func (r *previewer) placeOf(profile *configv1.ClusterProfile, place problem.Place) checkout.Place {
	if o, path := r.sourceAt(place); o != nil {
		return o.Within(place.Line, path...)
	}
	if file := r.fileAt(place); file != "" {
		return checkout.Place{File: file, Line: place.Line}
	}
	written := r.written(profile)
	if written != nil && isPromotion(written.Key()) {
		place = promotionPlace(written, profile, place)
	}
	switch {
	case written == nil:
		return checkout.Place{}
	case place.Kind != "":
		// The line is the source's.
		return written.At(place.Path()...)
	}
	return written.Within(place.Line, place.Path()...)
}

// sourceAt finds the ConfigMap or Secret of the files that has a place's key, and the path of that key.
func (r *previewer) sourceAt(place problem.Place) (*checkout.Object, object.Pointer) {
	o := r.Files.Find(object.Key{GroupKind: schema.GroupKind{Kind: place.Kind}, Namespace: place.Namespace, Name: place.Name})
	if o == nil {
		return nil, nil
	}
	for _, field := range []string{"stringData", "data", "binaryData"} {
		path := object.Pointer{field, place.Key}
		if _, found := path.Get(o.Body); found {
			return o, path
		}
	}
	return nil, nil
}

// fileAt gives the file of a place in a Flux source for which a folder stands in, or else nothing.
func (r *previewer) fileAt(place problem.Place) string {
	isFlux := !slices.Contains([]string{object.ConfigMapKind.Kind, object.SecretKind.Kind, revision.RemoteKind}, place.Kind)
	if folder := r.Folders[place.Namespace+"/"+place.Name]; folder != "" && isFlux && place.Key != "" {
		return filepath.Join(folder, place.Key)
	}
	return ""
}
