package impact

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/preview/output"
)

// unit is a policy with all else that its verdicts depend on.
type unit struct {
	policyengine.Offline
	name   output.Name
	engine policyengine.Engine
	// with has a policy's exceptions, a constraint's template, or a binding's policy and then its parameters.
	with []map[string]any
	// digest stands for what tells a violation, and acting for what is then done, and where.
	digest, acting string
	// enforces is set if it can lead to a refusal, as a mutation can. present is set on that side, whose refusals are no news.
	enforces, present bool
	refuses           policyengine.Refuser
	// installation is nil for a native policy, and if the engine was not found.
	installation *policyengine.Installation
	// program is the engine's command, unless that is missing.
	program command
	missing error
}

func sameUnits(a, b []*unit) bool {
	return slices.EqualFunc(a, b, func(a, b *unit) bool { return a.digest == b.digest && a.acting == b.acting })
}

func nameOf(key object.Key) output.Name {
	return output.Name{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}

func (j *Judge) load(ctx context.Context, s *side) error {
	namespaces, err := s.List(ctx, object.NamespaceKind, "")
	if err != nil {
		return err
	}
	s.namespaces = map[string]*corev1.Namespace{}
	for _, n := range namespaces {
		s.namespaces[n.GetName()] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.GetName(), Labels: n.GetLabels(), Annotations: n.GetAnnotations()}}
	}
	all, err := s.Policies(ctx)
	for _, policy := range all {
		if _, role := policyengine.Of(object.KeyOf(policy.Object).GroupKind); role != policyengine.Policy || policy.GetDeletionTimestamp() != nil {
			continue
		}
		base, definition, err := j.surround(ctx, s, policy, all)
		if err != nil {
			return err
		}
		base.present = s.present
		add := func(units *[]*unit, part policyengine.Offline) {
			if u := base; part.Body != nil || part.Gaps != nil {
				// What cannot be evaluated still counts as changed when it does.
				u.Offline, u.digest = part, object.Digest(object.JSON(part.Body), object.JSON(u.with), u.program.path)
				if part.Gaps != nil {
					u.acting += object.Digest(object.JSON(policy.Object["spec"]))
				}
				*units = append(*units, &u)
			}
		}
		add(&s.checks, policyengine.Validation(policy.Object, definition, s.Reader(ctx)))
		base.enforces = true
		add(&s.mutations, policyengine.Mutation(policy.Object, s.Reader(ctx)))
	}
	return err
}

// surround gathers what belongs to a policy.
func (j *Judge) surround(ctx context.Context, s *side, policy *unstructured.Unstructured, all []*unstructured.Unstructured) (u unit, definition map[string]any, err error) {
	u = unit{name: nameOf(object.KeyOf(policy.Object)), enforces: policyengine.Refuses(policy.Object), refuses: policyengine.RefuserOf(policy.Object)}
	u.engine, _ = policyengine.Of(object.KeyOf(policy.Object).GroupKind)
	if engine, runs := u.engine.(policyengine.EventSource); runs {
		if u.installation, err = s.Engine(ctx, engine); err != nil {
			return u, nil, err
		}
		u.program, u.missing = j.commandsOf(engine).For(ctx, u.installation)
	}
	for _, other := range all {
		if policyengine.IsDefinition(other, policy) {
			definition = policyengine.Bare(other.Object)
			u.with = append(u.with, definition)
		} else if policyengine.Action(other.Object) == policyengine.Exempts && policyengine.ReadException(other.Object).Names(policy) &&
			(u.installation == nil || u.installation.WhyIgnored(other, time.Now()) == "") {
			exception := policyengine.Bare(other.Object)
			// It has been heeded, and an older command does not know the field.
			unstructured.RemoveNestedField(exception, "spec", "expiresAt")
			u.with = append(u.with, exception)
		}
	}
	if u.engine.Webhook() == nil && definition != nil {
		var parameters []map[string]any
		parameters, err = readParameters(ctx, s, policy.Object, definition)
		u.with = append(u.with, parameters...)
	}
	var spared policyengine.Installation
	if u.installation != nil {
		spared = policyengine.Installation{Filters: u.installation.Filters, NamespaceSelector: u.installation.NamespaceSelector, ObjectSelector: u.installation.ObjectSelector}
	}
	u.acting = object.Digest(object.JSON(policyengine.ActionsOf(policy.Object)), object.JSON(spared))
	return u, definition, err
}

func (j *Judge) commandsOf(engine policyengine.Engine) *commands {
	if engine == policyengine.Gatekeeper() {
		return j.gator
	}
	return j.kyverno
}

// concerns tells whether the unit may match a kind. Kyverno carries a rule on Pods over to their controllers.
func (u *unit) concerns(r kube.Resource) bool {
	return slices.ContainsFunc(u.Targets, func(t policyengine.Target) bool {
		if t.Everything() {
			return isWorkload(installed.KindOf(r))
		}
		return t.Matches(installed.KindOf(r), r.Resource) || u.engine == policyengine.Kyverno() && t.Matches(podKind, "pods") && isWorkload(installed.KindOf(r))
	})
}

// sees tells whether a request would reach the unit's engine, and may match.
func (u *unit) sees(r request) bool {
	var namespace metav1.Object
	if r.namespace != nil {
		namespace = r.namespace
	}
	return u.concerns(r.resource) && (u.name.Namespace == "" || u.name.Namespace == r.meta.Namespace) &&
		(u.installation == nil || !u.installation.Spares(installed.KindOf(r.resource), &r.meta, namespace))
}
