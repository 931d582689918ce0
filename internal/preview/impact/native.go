package impact

import (
	"cmp"
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/authentication/user"
	listersv1 "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/edict/edict/internal/kube/object"
)

// nativePolicy is a ValidatingAdmissionPolicy with one of its bindings.
type nativePolicy struct {
	policy  admissionv1.ValidatingAdmissionPolicy
	binding admissionv1.ValidatingAdmissionPolicyBinding
}

func readNative(binding, policy map[string]any) (n nativePolicy, _ error) {
	err := errors.Join(runtime.DefaultUnstructuredConverter.FromUnstructured(policy, &n.policy), runtime.DefaultUnstructuredConverter.FromUnstructured(binding, &n.binding))
	return n, err
}

// readParameters gives the objects that a binding may take for its parameters, in any namespace.
func readParameters(ctx context.Context, s *side, binding, policy map[string]any) (parameters []map[string]any, _ error) {
	n, err := readNative(binding, policy)
	kind, ref := n.policy.Spec.ParamKind, n.binding.Spec.ParamRef
	if err != nil || kind == nil || ref == nil || kind.Kind == object.SecretKind.Kind {
		return nil, err
	}
	selector := labels.Everything()
	if ref.Selector != nil {
		if selector, err = metav1.LabelSelectorAsSelector(ref.Selector); err != nil {
			return nil, err
		}
	}
	err = s.Pick(ctx, schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).GroupKind(), ref.Namespace, ref.Name, selector.String(), func(o *unstructured.Unstructured) {
		body := o.DeepCopy()
		// These change without a change of its meaning.
		body.SetManagedFields(nil)
		body.SetResourceVersion("")
		parameters = append(parameters, body.Object)
	})
	return parameters, err
}

// judgeNatively takes one binding, and has the API server's own code match and evaluate its policy.
func judgeNatively(ctx context.Context, units []*unit, requests []*request) (outcomes, error) {
	u, found := units[0], outcomes{}
	n, err := readNative(u.Body, u.with[0])
	if err != nil {
		return nil, err
	} else if kind := n.policy.Spec.ParamKind; kind != nil && kind.Kind == object.SecretKind.Kind {
		return nil, errors.New("its parameters are Secrets, which are never given to a policy that is not merged yet")
	}
	validator, err := compile(&n.policy)
	namespaces := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil)
	for _, namespace := range namespacesOf(requests) {
		err = cmp.Or(err, namespaces.Add(namespace))
	}
	if err != nil {
		return nil, err
	}
	matcher := matching.NewMatcher(listersv1.NewNamespaceLister(namespaces), nil)
	for _, r := range requests {
		if r.namespace == nil && r.meta.Namespace != "" {
			// Its namespace is being deleted.
			continue
		}
		o := object.Wrap(decode(r.body))
		attributes := admission.NewAttributesRecord(o, nil, o.GroupVersionKind(), r.namespaceName(), r.meta.Name, r.resource.GroupVersionResource, "", admission.Create, &metav1.CreateOptions{}, false, &user.DefaultInfo{})
		matches := true
		for _, resources := range []*admissionv1.MatchResources{n.policy.Spec.MatchConstraints, n.binding.Spec.MatchResources} {
			if resources != nil && matches {
				if matches, _, _, err = matcher.Matches(attributes, nil, criteria{anyVersion(*resources)}); err != nil {
					return nil, err
				}
			}
		}
		if matches {
			found.edit(u, r, func(into *outcome) { n.validate(ctx, validator, attributes, r, u.with[1:], into) })
		}
	}
	return found, nil
}

func (n nativePolicy) validate(ctx context.Context, validator *evaluator, attributes admission.Attributes, r *request, candidates []map[string]any, into *outcome) {
	parameters := []runtime.Object{nil}
	if ref := n.binding.Spec.ParamRef; ref != nil && n.policy.Spec.ParamKind != nil {
		parameters = nil
		for _, body := range candidates {
			if o := object.Wrap(body); ref.Namespace != "" || o.GetNamespace() == "" || o.GetNamespace() == r.meta.Namespace {
				parameters = append(parameters, o)
			}
		}
		if parameters == nil && ptr.Deref(ref.ParameterNotFoundAction, "") == admissionv1.DenyAction && ptr.Deref(n.policy.Spec.FailurePolicy, "") != admissionv1.Ignore {
			into.violated = append(into.violated, violation{message: "the binding finds no parameters, and its parameterNotFoundAction is Deny"})
		}
	}
	versioned := &admission.VersionedAttributes{Attributes: attributes, VersionedKind: attributes.GetKind()}
	versioned.VersionedObject.Set(attributes.GetObject())
	namespace := r.namespace
	if r.meta.Namespace == "" {
		namespace = nil
	}
	for _, one := range parameters {
		// This is the code that admission runs, so an error that it takes for a denial is one.
		message, err := validator.firstViolation(ctx, versioned, one, namespace)
		if err != nil && ptr.Deref(n.policy.Spec.FailurePolicy, "") != admissionv1.Ignore {
			message = cmp.Or(message, err.Error())
		}
		if message != "" {
			into.violated = append(into.violated, violation{message: message})
		}
	}
}

// anyVersion has the rules match an object in the one version in which it was listed. The API server would convert it.
func anyVersion(resources admissionv1.MatchResources) admissionv1.MatchResources {
	resources = *resources.DeepCopy()
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{resources.ResourceRules, resources.ExcludeResourceRules} {
		for i := range rules {
			rules[i].APIVersions = []string{"*"}
		}
	}
	resources.MatchPolicy = new(admissionv1.Exact)
	return resources
}

// criteria is what the API server's matcher asks of a policy or a binding.
type criteria struct{ resources admissionv1.MatchResources }

func (c criteria) GetMatchResources() admissionv1.MatchResources { return c.resources }

func (c criteria) GetParsedNamespaceSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(c.resources.NamespaceSelector, &metav1.LabelSelector{}))
}

func (c criteria) GetParsedObjectSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(c.resources.ObjectSelector, &metav1.LabelSelector{}))
}
