package eventtrigger

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/templates"
)

// Whoever can write an object in a managed cluster writes event data. It may
// complete what the trigger's author began, and choose nothing by itself.

func (b *build) trusted() bool { return b.trigger.Annotations[triggerv1.TrustAnnotation] == "true" }

func distrust(where, deed string) error {
	return problem.New(problem.Invalid, `%s: event data may not %s; if everyone who can write the selected objects is trusted, annotate the EventTrigger with %s: "true"`,
		where, deed, triggerv1.TrustAnnotation)
}

// target is what a reference names.
type target struct {
	types.NamespacedName
	// deferred says that the author left part of the name to the profile's own pass.
	deferred bool
	// own is set if the event itself generates the object.
	own *product
}

// reference renders, in place, a reference to an object of the hub.
func (b *build) reference(where, kind string, namespace, name *string) (t target, err error) {
	var space, base templates.EventResult
	if space, err = b.field(where+".namespace", namespace); err != nil {
		return t, err
	}
	if base, err = b.field(where+".name", name); err != nil {
		return t, err
	}
	*namespace, *name = strings.TrimSpace(*namespace), strings.TrimSpace(*name)
	t.Namespace, t.Name, t.deferred = cmp.Or(*namespace, b.ClusterNamespace), *name, space.HasActions() || base.HasActions()
	t.own = b.copy(kind, t.NamespacedName)
	// The profile renders some references twice, which escaping would not survive.
	braces := space.ValuesContain("{}") || base.ValuesContain("{}")
	switch {
	case braces, !t.deferred && (t.Name == "" || len(rest.IsValidPathSegmentName(t.Name))+len(rest.IsValidPathSegmentName(t.Namespace)) > 0):
		err = b.invalid(where, fmt.Errorf("%.300q in namespace %.300q cannot be an object's name; correct the reference", base.Text, cmp.Or(space.Text, t.Namespace)), false)
	case t.own != nil, b.trusted():
	case space.FromEvent:
		err = distrust(where, "choose the namespace of an object on the hub")
	case base.FromEvent && (t.deferred || strings.TrimSpace(base.Prefix()) == ""):
		err = distrust(where, "choose the whole name of an object on the hub, so start the name with fixed text")
	case base.FromEvent && t.Namespace == b.namespace:
		err = distrust(where, "name an object in the hub's own namespace other than one generated for the same event")
	}
	return t, err
}

// fixedOrigin matches the start of a URL that leaves no choice of host, or of Flux source.
var fixedOrigin = regexp.MustCompile(`(?i)^\s*((https?|oci)://[^/]+/|\w+://[^/]+/[^/]+/)`)

// repository renders a chart's URL, to which the hub sends requests and credentials.
func (b *build) repository(where string, url *string) error {
	result, err := b.pathField(where, url)
	if err == nil && result.FromEvent && !b.trusted() && (!fixedOrigin.MatchString(result.Prefix()) || result.ValuesContain("%")) {
		err = distrust(where, "choose a repository, only complete its path")
	}
	return err
}

// path renders a directory inside an artifact, if it asks for event data.
func (b *build) path(where string, path *string) error {
	if !b.templates.ReadsEvent(*path) {
		return nil
	}
	_, err := b.pathField(where, path)
	return err
}

// pathField is field for a text in which only the author may climb to a parent.
func (b *build) pathField(where string, text *string) (templates.EventResult, error) {
	authored := climbs(*text)
	result, err := b.field(where, text)
	if err == nil && result.FromEvent && climbs(result.Text) > authored && !b.trusted() {
		err = distrust(where, "add .. to a path")
	}
	return result, err
}

func climbs(path string) (count int) {
	for segment := range strings.SplitSeq(path, "/") {
		if strings.TrimSpace(segment) == ".." {
			count++
		}
	}
	return count
}

const addStructure = "change the YAML around it, so pass the value through quote or toJson"

// wellFormed keeps event data from adding to a copy that the profile reads as YAML, or may.
func (b *build) wellFormed(own *product, isYAML bool) error {
	if own == nil || b.trusted() {
		return nil
	}
	for _, find := range own.addedStructure {
		if where := find(isYAML); where != "" {
			return distrust(where, addStructure)
		}
	}
	return nil
}

// local keeps event data from choosing which of the hub's objects a manifest overwrites.
func (b *build) local(where string, ref configv1.SourceRef, fromEvent bool) error {
	if ref.DeploymentType == configv1.DeploymentTypeLocal && (fromEvent || b.shaped) && !b.trusted() {
		return distrust(where, "shape objects that are deployed to the hub")
	}
	return nil
}
