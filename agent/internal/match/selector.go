package match

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edict/edict/agent/internal/watch"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/criteria"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/lua"
)

// Use is what a selector's objects are wanted for.
type Use struct {
	// Bodies keeps the selected objects, and not only their names.
	Bodies          bool
	SkipTerminating bool
	// Script is the text of the script that gets them, if any.
	Script string
}

// Selector is a compiled ResourceSelector. It is safe for concurrent use.
type Selector struct {
	Filter watch.Filter

	keepBodies  bool
	script      *lua.Script
	rules       criteria.Rules
	evaluations atomic.Int64
}

// Compile checks a selector. Errors start with field, its place in the spec.
func Compile(field string, spec libv1.ResourceSelector, use Use) (*Selector, error) {
	if err := checkNames(spec); err != nil {
		return nil, fmt.Errorf("%s.%w", field, err)
	}
	wanted, err := labelSelector(spec)
	if err != nil {
		return nil, fmt.Errorf("%s.%w", field, err)
	}
	s := &Selector{keepBodies: use.Bodies}
	if strings.TrimSpace(spec.Evaluate) != "" {
		if s.script, err = lua.Compile(field+".evaluate", spec.Evaluate); err != nil {
			return nil, err
		}
	}
	if s.rules, err = criteria.CompileRules(field+".evaluateCEL", spec.EvaluateCEL); err != nil {
		return nil, err
	}
	s.Filter = watch.Filter{
		Kind:      schema.GroupVersionKind{Group: spec.Group, Version: spec.Version, Kind: spec.Kind},
		Namespace: spec.Namespace, Name: spec.Name, Labels: wanted,
		SkipTerminating: use.SkipTerminating, Bodies: use.Bodies || s.scripted(),
		ManagedFields: strings.Contains(use.Script+object.JSON(spec), object.ManagedFields),
	}
	return s, nil
}

// checkNames guards the parts of a request's path.
func checkNames(spec libv1.ResourceSelector) error {
	switch {
	case spec.Group != "" && validation.IsDNS1123Subdomain(spec.Group) != nil:
		return fmt.Errorf(`group: %q is not an API group; write it as in "apps", or "" for the core API`, spec.Group)
	case validation.IsDNS1123Label(spec.Version) != nil:
		return fmt.Errorf(`version: %q is not an API version; write it as in "v1", without the group`, spec.Version)
	case spec.Kind == "":
		return errors.New("kind is empty; name one, such as Deployment")
	case spec.Namespace != "" && validation.IsDNS1123Label(spec.Namespace) != nil:
		return fmt.Errorf("namespace: %q is not the name of a namespace; leave it out for all of them", spec.Namespace)
	}
	return nil
}

func labelSelector(spec libv1.ResourceSelector) (labels.Selector, error) {
	wanted := labels.Everything()
	if spec.Selector != nil {
		var err error
		if wanted, err = metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
			return nil, fmt.Errorf("selector: %w", err)
		}
	}
	return criteria.WithFilters(wanted, spec.LabelFilters)
}

// Evaluations counts the objects that the selector's Lua and CEL have been run on.
func (s *Selector) Evaluations() int64 { return s.evaluations.Load() }

func (s *Selector) scripted() bool { return s.script != nil || len(s.rules) > 0 }

func (s *Selector) matches(ctx context.Context, object *watch.Object) (bool, error) {
	if !s.scripted() {
		return true, nil
	}
	s.evaluations.Add(1)
	content, err := object.Decode(s.Filter)
	if err != nil {
		return false, err
	}
	return s.Accepts(ctx, content)
}

// Accepts needs both the rules and the script to agree. It leaves the Filter to the caller.
func (s *Selector) Accepts(ctx context.Context, content map[string]any) (_ bool, err error) {
	var result struct {
		Matching bool `json:"matching"`
	}
	result.Matching, err = s.rules.AnyHolds(ctx, content)
	if err == nil && result.Matching && s.script != nil {
		result.Matching = false
		err = s.script.EvaluateInto(ctx, lua.Input{Global: "obj", Value: content}, &result)
	}
	if err != nil {
		return false, fmt.Errorf("%w (on %s %s)", Conceal(err, Secrets(content)), s.Filter.Kind.Kind, watch.Key(object.KeyOf(content).NamespacedName()))
	}
	return result.Matching, nil
}
