package watch

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// Key names an object within its kind.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return strings.TrimPrefix(k.Namespace+"/"+k.Name, "/") }

// Compare orders keys by namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Object is one version of an object. It is shared and never changes.
type Object struct {
	Key
	// Body is JSON without managedFields, a fraction of the decoded size. It is nil if no feed asks for it.
	Body []byte
	// managedFields and Results are set if a feed asks for them.
	managedFields []metav1.ManagedFieldsEntry
	Results       *compliance.Report
}

// Decode gives a copy of the body, as that filter asks for it.
func (o *Object) Decode(filter Filter) (map[string]any, error) {
	var content map[string]any
	if err := utiljson.Unmarshal(o.Body, &content); err != nil {
		return nil, fmt.Errorf("decoding %s: %w", o.Key, err)
	} else if filter.ManagedFields {
		object.Wrap(content).SetManagedFields(o.managedFields)
	}
	return content, nil
}

// Filter is the part of a selector that metadata decides.
type Filter struct {
	Kind schema.GroupVersionKind
	// Namespace does not apply to cluster-scoped kinds.
	Namespace, Name string
	Labels          labels.Selector
	SkipTerminating bool
	// Bodies asks for whole objects, and for their every change.
	Bodies bool
	// ManagedFields, with Bodies, asks for those too.
	ManagedFields bool
	// Results, with Bodies, asks for what compliance needs of an object in place of its body.
	Results bool
	// AgentParts admits what the hub installs for agents. Selectors never see that: installing
	// an agent must change no verdict, and it would otherwise report on its own reports.
	AgentParts bool
}

func (f Filter) admits(m *metadata) bool {
	return (f.Namespace == "" || m.Namespace == "" || f.Namespace == m.Namespace) &&
		(f.Name == "" || f.Name == m.Name) &&
		(!f.SkipTerminating || !m.Terminating) &&
		f.Labels.Matches(m.Labels) && (f.AgentParts || !f.isAgentPart(m))
}

var agentName = regexp.MustCompile("^" + edictv1.AgentPrefix + "[0-9a-f]{16}$")

func (f Filter) isAgentPart(m *metadata) bool {
	switch f.Kind.Kind {
	case "Namespace", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "AgentReport":
		if agentName.MatchString(m.Name) {
			return true
		}
	}
	return agentName.MatchString(m.Namespace)
}

// Changes is what a feed has gathered since it was last taken.
type Changes struct {
	// Objects holds nil for an object that is gone.
	Objects map[Key]*Object
	// Err says why the cluster's state is unknown.
	Err error
	// Served is set if the last list that ended well found the kind.
	Served bool
}

// Feed gathers changes to the objects that pass a filter. Once it is followed,
// call its methods only inside Set.Freeze.
type Feed struct {
	filter   Filter
	versions map[Key]string
	changes  Changes
	synced   bool
	dirty    bool
	empty    bool
}

// NewFeed makes a feed that has yet to be followed.
func NewFeed(filter Filter) *Feed { return &Feed{filter: filter, versions: map[Key]string{}} }

// EmptyFeed makes a feed that is known to have no objects, and gets no watch.
func EmptyFeed() *Feed { return &Feed{synced: true, empty: true} }

// Synced tells whether a list has ended, well or badly.
func (f *Feed) Synced() bool { return f.synced }

// Dirty tells whether there is something to take.
func (f *Feed) Dirty() bool { return f.dirty }

// Take hands over the changes.
func (f *Feed) Take() Changes {
	taken := f.changes
	f.changes.Objects, f.dirty = nil, false
	return taken
}

func (f *Feed) put(seen *sighting) {
	if !f.filter.admits(&seen.metadata) {
		f.drop(seen.object.Key)
		return
	}
	version := ""
	if f.filter.Bodies {
		version = seen.ResourceVersion
	}
	if old, known := f.versions[seen.object.Key]; !known || old != version {
		f.versions[seen.object.Key] = version
		f.record(seen.object.Key, seen.object)
	}
}

func (f *Feed) drop(key Key) {
	if _, known := f.versions[key]; known {
		delete(f.versions, key)
		f.record(key, nil)
	}
}

func (f *Feed) record(key Key, object *Object) {
	if f.changes.Objects == nil {
		f.changes.Objects = map[Key]*Object{}
	}
	f.changes.Objects[key], f.dirty = object, true
}

// replace records only what differs from the last list.
func (f *Feed) replace(listed map[types.NamespacedName]*sighting, served bool) {
	f.dirty, f.changes.Served = f.dirty || f.changes.Served != served, served
	for key := range f.versions {
		if listed[types.NamespacedName(key)] == nil {
			f.drop(key)
		}
	}
	for _, seen := range listed {
		f.put(seen)
	}
	f.settle(nil)
}

func (f *Feed) settle(err error) {
	f.dirty = f.dirty || fmt.Sprint(err) != fmt.Sprint(f.changes.Err)
	f.changes.Err, f.synced = err, true
}
