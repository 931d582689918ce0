package revision

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// Object is one manifest, ready to apply but for its marks.
type Object struct {
	// Key is as written: its namespace is settled once the cluster says whether the kind has one.
	Key     object.Key
	Version string
	// JSON is far smaller than the decoded maps, and cannot be changed by accident.
	JSON string
	// Digest changes exactly when the object must be applied again.
	Digest string
	Origin Origin

	// Reference identifies the entry of policyRefs or kustomizationRefs that it came from.
	Reference string
	// Generated is set if it may hold a value that differs with each render, which its digest leaves out.
	Generated                                bool
	Local, Force, SkipNamespace, IgnoreDrift bool
	// Probe is the verdict that a probe expects, and empty for any other object.
	Probe string
	// Kustomized is set for an object of kustomizationRefs.
	Kustomized bool
	// Sensitive is set when the object may hold values from a Secret.
	Sensitive bool
	// Secret points at the values that come from one.
	Secret       []object.Pointer
	Tier         int32
	Subresources []string
	Excluded     []object.Pointer
}

// Feature is the list that the object came from.
func (o *Object) Feature() configv1.FeatureID { return configv1.ObjectFeature(o.Kustomized) }

// Body decodes a fresh copy.
func (o *Object) Body() map[string]any {
	var body map[string]any
	// JSON came from the encoder.
	_ = utiljson.Unmarshal([]byte(o.JSON), &body)
	return body
}

// NewObject makes an Object of a manifest that has been patched. It leaves body as it is.
func (e Edits) NewObject(body map[string]any, keepStatus bool) (*Object, error) {
	body = runtime.DeepCopyJSON(body)
	key := object.KeyOf(body)
	version, err := schema.ParseGroupVersion(object.Wrap(body).GetAPIVersion())
	switch {
	case err != nil || version.Version == "":
		return nil, fmt.Errorf("apiVersion must be a version, or group/version")
	case key.Name == "" || len(rest.IsValidPathSegmentName(key.Name))+len(rest.IsValidPathSegmentName(key.Namespace)) > 0:
		return nil, fmt.Errorf("metadata.name and metadata.namespace must be names, without / or %%")
	}
	if err := object.Normalise(body, keepStatus); err != nil {
		return nil, err
	}
	annotations := object.Wrap(body).GetAnnotations()
	o := &Object{Key: key, Version: version.Version, JSON: object.JSON(body), Excluded: e.Excluded(body), Sensitive: key.GroupKind == object.SecretKind}
	_, o.Force = annotations[configv1.ForceRecreateAnnotation]
	_, o.IgnoreDrift = annotations[configv1.DriftIgnoreAnnotation]
	o.Digest = object.Digest(o.JSON, fmt.Sprint(o.Excluded))
	if _, err := ExpiryOf(body); err != nil {
		return nil, err
	}
	o.Probe, err = ProbeOf(body)
	return o, err
}

// ProbeOf gives the verdict that a manifest expects of admission, or nothing if it is no probe.
func ProbeOf(body map[string]any) (string, error) {
	verdict, isProbe := object.Wrap(body).GetAnnotations()[edictv1.ProbeAnnotation]
	if isProbe && verdict != edictv1.ProbeDeny && verdict != edictv1.ProbeAllow {
		return "", fmt.Errorf("the annotation %s is %q; write %q or %q", edictv1.ProbeAnnotation, verdict, edictv1.ProbeDeny, edictv1.ProbeAllow)
	}
	return verdict, nil
}

// Order puts Local objects first, and then goes by stage. Objects that it finds
// equal do not depend on each other.
func Order(a, b object.ID) int {
	if a.Local != b.Local {
		if a.Local {
			return -1
		}
		return 1
	}
	return object.Stage(a.GroupKind) - object.Stage(b.GroupKind)
}

// IDs are the identities that the object may get, with and without a namespace.
func (o *Object) IDs() [2]object.ID {
	return [2]object.ID{{Key: o.Key.Scoped(true), Local: o.Local}, {Key: o.Key.Scoped(false), Local: o.Local}}
}

// Bodies finds objects by name and digest.
type Bodies map[[2]string]*Object

// Index gathers the objects of several Revisions. Of two with one digest, that of the earlier in the list counts.
func Index(revisions []*Revision) Bodies {
	bodies := Bodies{}
	for _, r := range slices.Backward(revisions) {
		for _, o := range r.Objects {
			bodies[[2]string{o.Key.Name, o.Digest}] = o
		}
	}
	return bodies
}

// Find gives nil if there is no such object.
func (b Bodies) Find(name, digest string) *Object { return b[[2]string{name, digest}] }
