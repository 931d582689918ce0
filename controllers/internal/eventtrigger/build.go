package eventtrigger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/controllers/internal/report"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/tenant"
	"github.com/edict/edict/internal/validate"
	"github.com/edict/edict/templates"
)

// workshop is what the builds of one pass share.
type workshop struct {
	trigger   *triggerv1.EventTrigger
	templates *templates.Engine
	// namespace is the hub's, where copies go.
	namespace string
	// read gives a ConfigMap or Secret of the hub, or nil if it is surely absent.
	read func(ctx context.Context, kind string, name types.NamespacedName) (map[string]any, error)
}

// bundle is everything that one event should have on the hub.
type bundle struct {
	profile *product
	copies  []*product
}

// build is the making of one bundle. It writes nothing.
type build struct {
	workshop
	event
	bundle
	ctx context.Context
	// shaped says that event data reaches every reference, by a patch or a template resource.
	shaped bool
}

func (w workshop) build(ctx context.Context, e event) (bundle, error) {
	w.templates = w.templates.Within(ctx)
	b := &build{workshop: w, event: e, ctx: ctx}
	err := b.run()
	if err == nil {
		return b.bundle, nil
	}
	var redactor *redact.Redactor
	for _, secret := range e.secrets() {
		redactor = redactor.With(slices.Collect(maps.Values(source.Values(secret)))...)
	}
	failure := problem.From(err)
	failure.Message = redactor.Text(failure.Message)
	return bundle{}, failure
}

func (b *build) run() (err error) {
	// Fields pass by their JSON names, so one that both kinds gain cannot be forgotten.
	spec := &configv1.Spec{}
	if err := json.Unmarshal([]byte(object.JSON(b.trigger.Spec)), spec); err != nil {
		return err
	}
	name := b.defaultName()
	if format := b.trigger.Spec.ProfileNameFormat; format != "" {
		if name, err = b.objectName("spec.profileNameFormat", format); err != nil {
			return err
		}
	}
	for _, step := range []func(*configv1.Spec) error{
		b.destination, b.generators, b.templateResources, b.patches, b.policies, b.kustomizations, b.charts,
	} {
		if err := step(spec); err != nil {
			return err
		}
	}
	b.profile = b.product(configv1.ClusterProfileKind, types.NamespacedName{Name: name}, b.trigger)
	b.profile.spec = spec
	return nil
}

// product starts an object that inherits the labels and annotations of another.
func (b *build) product(kind string, name types.NamespacedName, parent metav1.Object) *product {
	cluster := b.clusterType.Reference(b.ClusterNamespace, b.ClusterName)
	p := &product{
		identity: b.identity, kind: kind, name: name, labels: tenant.Of(b.trigger.Labels).Label(inherited(parent.GetLabels())), annotations: inherited(parent.GetAnnotations()),
		marks: map[string]string{
			triggerv1.TriggerLabel: b.Trigger, triggerv1.EventSourceLabel: b.source, triggerv1.EventReportLabel: report.Name(b.source, cluster).Name,
			triggerv1.ClusterNamespaceLabel: b.ClusterNamespace, triggerv1.ClusterNameLabel: b.ClusterName,
			triggerv1.ClusterTypeLabel: string(libv1.TypeOf(cluster)),
		},
	}
	if b.isCloudEvent() {
		maps.Copy(p.marks, cloudLabels(b.data.CloudEvents[0]))
	} else if b.data.Single {
		p.marks[triggerv1.ResourceNamespaceLabel], p.marks[triggerv1.ResourceNameLabel] = b.data.Matching[0].Namespace, b.data.Matching[0].Name
	}
	return p
}

// render gives the text with fixed stand-ins for whatever varies, unless fresh is set.
func (b *build) render(where, text string, delimiters templates.Delimiters, secret, fresh bool) (templates.EventResult, error) {
	result, err := b.templates.RenderEvent(templates.EventRequest{Text: text, Delimiters: delimiters, Event: b.data, Pinned: !fresh})
	return result, b.invalid(where, err, secret)
}

// invalid words a template's error. It gives only the line if a Secret is involved.
func (b *build) invalid(where string, err error, secret bool) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	located, ofTemplate := errors.AsType[*templates.Error](err)
	if secret = secret || len(b.secrets()) > 0; secret && ofTemplate {
		message = (&templates.Error{Line: located.Line, Message: redact.Withheld}).Error()
	} else if secret {
		message = redact.Quoted(message)
	}
	if ofTemplate && located.Line > 0 {
		return problem.New(problem.Invalid, "%s, %s", where, message)
	}
	return problem.New(problem.Invalid, "%s: %s", where, message)
}

// steady renders a text that must come out the same each time. It ends up in a name or in the profile, which anyone may read.
func (b *build) steady(where, text string) (templates.EventResult, error) {
	result, err := b.render(where, text, templates.Delimiters{}, false, false)
	if err == nil && result.Volatile {
		err = problem.New(problem.Invalid, "%s would change on every render; leave out now, randAlphaNum and the like", where)
	}
	if err == nil && result.FromEvent && len(b.secrets()) > 0 {
		if blank, failure := b.blanked().render(where, text, templates.Delimiters{}, false, false); failure != nil || blank.Text != result.Text {
			err = inTheClear(where, "only Helm values, a secretGenerator and sources with the annotation "+triggerv1.InstantiateAnnotation+", as in valuesFrom, may use them")
		}
	}
	return result, err
}

// field renders in place a field that the profile will take for a template again.
func (b *build) field(where string, text *string) (templates.EventResult, error) {
	result, err := b.steady(where, *text)
	if err == nil {
		*text, err = result.Escape()
		err = b.invalid(where, err, false)
	}
	return result, err
}

// objectName renders the name of something that the trigger makes.
func (b *build) objectName(where, format string) (string, error) {
	result, err := b.steady(where, format)
	name := strings.TrimSpace(result.Text)
	if err == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		err = b.invalid(where, fmt.Errorf("%q is not a valid name; use at most 253 lowercase letters, digits, dots and dashes", problem.Cut(name, 300)), false)
	}
	return name, err
}

func (b *build) destination(spec *configv1.Spec) error {
	cluster := libv1.ClusterTypeSveltos.Reference(b.ClusterNamespace, b.ClusterName)
	if selector := b.trigger.Spec.DestinationClusterSelector; len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
		spec.ClusterSelector = *selector.DeepCopy()
		return nil
	}
	if given := b.trigger.Spec.DestinationCluster; validate.NamesDestination(&b.trigger.Spec) {
		if given.Kind != "" {
			cluster.APIVersion = ""
		}
		cluster.Name = ""
		for _, f := range []struct {
			name, text string
			into       *string
		}{
			{"apiVersion", given.APIVersion, &cluster.APIVersion}, {"kind", given.Kind, &cluster.Kind},
			{"namespace", given.Namespace, &cluster.Namespace}, {"name", given.Name, &cluster.Name},
		} {
			where := "spec.destinationCluster." + f.name
			result, err := b.steady(where, f.text)
			if err != nil {
				return err
			}
			*f.into = cmp.Or(strings.TrimSpace(result.Text), *f.into)
			if f.name == "namespace" && result.FromEvent && cluster.Namespace != b.ClusterNamespace && !b.trusted() {
				return distrust(where, "choose a namespace other than the source cluster's")
			}
		}
		if len(validation.IsDNS1123Subdomain(cluster.Name))+len(validation.IsDNS1123Label(cluster.Namespace)) > 0 {
			return b.invalid("spec.destinationCluster", fmt.Errorf("%.300q in namespace %.300q cannot be a cluster's name; correct it", cluster.Name, cluster.Namespace), false)
		}
	}
	spec.ClusterRefs = []corev1.ObjectReference{cluster}
	return nil
}
