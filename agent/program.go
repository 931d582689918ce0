package agent

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edict/edict/agent/internal/match"
	"github.com/edict/edict/agent/internal/messaging"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/lua"
)

// program is a compiled spec. Agents share it.
type program struct {
	err       error
	selectors []*match.Selector
	// listed are kinds that are read when needed, and not watched.
	listed []schema.GroupVersionKind
	// script reads all selected objects. It may be nil.
	script *lua.Script
	bounds []bound
	// messages is set if the spec selects CloudEvents. The last selector is then that of the settings for NATS.
	messages messaging.Criteria
	// ties are a classifier's inputs and label keys. Classifiers with one in common settle together.
	ties []string
}

func compile(spec Spec) *program {
	p := &program{}
	if err := p.compile(spec); err != nil {
		return &program{err: err}
	}
	return p
}

func (p *program) compile(spec Spec) error {
	switch {
	case spec.Refusal != "":
		return errors.New(spec.Refusal)
	case spec.Kind == HealthCheck && spec.HealthCheck != nil:
		return p.compileAll(spec, "spec.resourceSelectors", match.Use{}, "spec.evaluateHealth", spec.HealthCheck.EvaluateHealth, true)
	case spec.Kind == EventSource && spec.EventSource != nil:
		use := match.Use{Bodies: spec.EventSource.CollectResources, SkipTerminating: true}
		if err := p.compileAll(spec, "spec.resourceSelectors", use, "spec.aggregatedSelection", spec.EventSource.AggregatedSelection, false); err != nil {
			return err
		}
		return p.compileMessaging(spec.EventSource.MessagingMatchCriteria)
	case spec.Kind == Compliance && spec.Compliance != nil:
		p.compileCompliance(spec.Compliance)
		return nil
	case spec.Kind == Classifier && spec.Classifier != nil:
		return p.compileClassifier(spec)
	case spec.Kind == ManagementClusterClassifier && spec.ManagementClusterClassifier != nil:
		own := spec.ManagementClusterClassifier
		if err := p.compileAll(spec, "spec.matchResources", match.Use{}, "spec.classificationLua", own.ClassificationLua, true); err != nil {
			return err
		}
		return p.tie(own.ClassifierLabels)
	}
	return fmt.Errorf("this agent cannot evaluate a %s; upgrade it", spec.Kind)
}

func (p *program) compileClassifier(spec Spec) (err error) {
	if p.bounds, err = compileBounds(spec.Classifier.KubernetesVersionConstraints); err != nil {
		return err
	}
	if constraint := spec.Classifier.DeployedResourceConstraint; constraint != nil {
		const field = "spec.deployedResourceConstraint."
		err := p.compileAll(spec, field+"resourceSelectors", match.Use{}, field+"aggregatedClassification", constraint.AggregatedClassification, false)
		if err != nil {
			return err
		}
	}
	return p.tie(spec.Classifier.ClassifierLabels)
}

func (p *program) compileAll(spec Spec, selectorsField string, use match.Use, scriptField, script string, scriptRequired bool) (err error) {
	if strings.TrimSpace(script) != "" {
		if p.script, err = lua.Compile(scriptField, script); err != nil {
			return err
		}
		use.Bodies, use.Script = true, script
	} else if scriptRequired {
		return fmt.Errorf("%s is empty; write a Lua script that defines the function evaluate", scriptField)
	}
	for i, selector := range spec.Selectors() {
		compiled, err := match.Compile(fmt.Sprintf("%s[%d]", selectorsField, i), selector, use)
		if err != nil {
			return err
		}
		p.selectors = append(p.selectors, compiled)
	}
	return nil
}

// tie also checks the labels, since one that the API server refuses would hold up all others of its cluster.
func (p *program) tie(labels []libv1.ClassifierLabel) error {
	for i, label := range labels {
		field := fmt.Sprintf("spec.classifierLabels[%d]", i)
		if faults := validation.IsQualifiedName(label.Key); faults != nil {
			return fmt.Errorf("%s.key: %q is not a label key: %s", field, label.Key, faults[0])
		}
		if faults := validation.IsValidLabelValue(label.Value); faults != nil {
			return fmt.Errorf("%s.value: %q is not a label value: %s", field, label.Value, faults[0])
		}
		if label.Key == libv1.KubernetesVersionLabel || label.Key == libv1.ClusterTypeLabel {
			return fmt.Errorf("%s.key: the hub sets %s itself; use another key", field, label.Key)
		}
		p.ties = append(p.ties, "label "+label.Key)
	}
	for _, selector := range p.selectors {
		p.ties = append(p.ties, "kind "+selector.Filter.Kind.GroupKind().String())
	}
	if len(p.bounds) > 0 {
		p.ties = append(p.ties, "version")
	}
	return nil
}
