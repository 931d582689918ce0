package watch

import (
	"encoding/json"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// rawObject stays JSON apart from its metadata, since a decoded page would take many times the memory.
type rawObject struct {
	metav1.PartialObjectMetadata
	parts map[string]json.RawMessage
}

func (o *rawObject) UnmarshalJSON(raw []byte) error {
	if err := json.Unmarshal(raw, &o.parts); err != nil {
		return err
	}
	return json.Unmarshal(o.parts["metadata"], &o.ObjectMeta)
}

// text cannot fail, as every part has been decoded once.
func (o *rawObject) text() []byte {
	text, _ := json.Marshal(o.parts)
	return text
}

type rawList struct {
	metav1.List `json:",inline"`
	Items       []rawObject `json:"items"`
}

// eventDecoder reads a watch of rawObjects.
type eventDecoder struct {
	body   io.Closer
	events *json.Decoder
}

func (d eventDecoder) Close() { _ = d.body.Close() }

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object rawObject       `json:"object"`
	}
	if err := d.events.Decode(&event); err != nil || event.Type != watch.Error {
		return event.Type, &event.Object, err
	}
	status := &metav1.Status{}
	return event.Type, status, json.Unmarshal(event.Object.text(), status)
}

// sighting is an object on its way to the feeds.
type sighting struct {
	metadata
	object *Object
}

type metadata struct {
	Key
	ResourceVersion string
	Terminating     bool
	Labels          labels.Set
}

// sight keeps as much of an object as the feeds that admit it ask for.
func (w *watcher) sight(o *rawObject) (_ *sighting, admitted bool) {
	key := Key{Namespace: o.Namespace, Name: o.Name}
	seen := &sighting{metadata{key, o.ResourceVersion, o.DeletionTimestamp != nil, o.Labels}, &Object{Key: key}}
	// The hub's store holds the content of all profiles, so no selector may see it.
	if w.scope.kind.GroupKind() == object.SecretKind && string(o.parts["type"]) == `"`+object.StoredSecretType+`"` {
		return seen, false
	}
	for _, f := range w.filters {
		if !f.admits(&seen.metadata) {
			continue
		}
		if f.ManagedFields {
			seen.object.managedFields = o.ManagedFields
		}
		if admitted = true; f.Results && seen.object.Results == nil {
			seen.object.Results = compliance.Parse(w.scope.kind.GroupKind(), o.text())
		} else if f.Bodies && !f.Results && seen.object.Body == nil {
			seen.object.Body = w.body(o)
		}
	}
	return seen, admitted
}

// body drops managedFields, and adds the two fields that the items of a list lack.
func (w *watcher) body(o *rawObject) []byte {
	var meta map[string]json.RawMessage
	// None of this can fail, as the metadata has been decoded once.
	_ = json.Unmarshal(o.parts["metadata"], &meta)
	delete(meta, "managedFields")
	o.parts["metadata"], _ = json.Marshal(meta)
	o.parts["apiVersion"], _ = json.Marshal(w.scope.kind.GroupVersion().String())
	o.parts["kind"], _ = json.Marshal(w.scope.kind.Kind)
	return o.text()
}
