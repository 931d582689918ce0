package impact

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/cel-go/cel"
	celtypes "github.com/google/cel-go/common/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// evaluator is a native policy, compiled by the API server's own packages. The plugin that joins those
// is left out, since it would bring gRPC and tracing into the hub's memory too.
type evaluator struct {
	spec                  admissionv1.ValidatingAdmissionPolicySpec
	conditions            matchconditions.Matcher
	validations, messages plugincel.ConditionEvaluator
}

type expression struct {
	name, text string
	gives      []*cel.Type
}

func (e expression) GetName() string          { return e.name }
func (e expression) GetExpression() string    { return e.text }
func (e expression) ReturnTypes() []*cel.Type { return e.gives }

func compile(policy *admissionv1.ValidatingAdmissionPolicy) (*evaluator, error) {
	compiler, err := plugincel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		return nil, err
	}
	spec := policy.Spec
	declared := plugincel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil}
	for _, v := range spec.Variables {
		compiler.CompileAndStoreVariable(expression{v.Name, v.Expression, []*cel.Type{cel.AnyType, cel.DynType}}, declared, environment.StoredExpressions)
	}
	var conditions, validations, messages []plugincel.ExpressionAccessor
	for i := range spec.MatchConditions {
		conditions = append(conditions, (*matchconditions.MatchCondition)(&spec.MatchConditions[i]))
	}
	for _, v := range spec.Validations {
		validations = append(validations, expression{text: v.Expression, gives: []*cel.Type{cel.BoolType}})
		messages = append(messages, expression{text: cmp.Or(v.MessageExpression, "''"), gives: []*cel.Type{cel.StringType}})
	}
	all := func(expressions []plugincel.ExpressionAccessor) plugincel.ConditionEvaluator {
		return compiler.CompileCondition(expressions, declared, environment.StoredExpressions)
	}
	return &evaluator{spec, matchconditions.NewMatcher(all(conditions), spec.FailurePolicy, "policy", "validate", policy.Name), all(validations), all(messages)}, nil
}

// firstViolation gives the message of the first validation that is false, and the first error of any.
func (e *evaluator) firstViolation(ctx context.Context, attributes *admission.VersionedAttributes, parameters runtime.Object, namespace *corev1.Namespace) (message string, failure error) {
	if match := e.conditions.Match(ctx, attributes, parameters, nil); match.Error != nil || !match.Matches {
		return "", match.Error
	}
	request := plugincel.CreateAdmissionRequest(attributes.Attributes, metav1.GroupVersionResource(attributes.GetResource()), metav1.GroupVersionKind(attributes.VersionedKind))
	evaluate := func(expressions plugincel.ConditionEvaluator) ([]plugincel.EvaluationResult, error) {
		results, _, err := expressions.ForInput(ctx, attributes, request, plugincel.OptionalVariableBindings{VersionedParams: parameters}, plugincel.CreateNamespaceObject(namespace), celconfig.RuntimeCELCostBudget)
		return results, err
	}
	results, failure := evaluate(e.validations)
	for i, result := range results {
		if failure = cmp.Or(failure, result.Error); result.Error != nil || result.EvalResult == celtypes.True || message != "" {
			continue
		}
		if worded, err := evaluate(e.messages); err == nil && worded[i].Error == nil {
			message, _ = worded[i].EvalResult.Value().(string)
		}
		message = cmp.Or(strings.TrimSpace(message), e.spec.Validations[i].Message, "failed expression: "+e.spec.Validations[i].Expression)
	}
	return message, failure
}
