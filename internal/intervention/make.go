package intervention

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// MaxReason is the longest reason, in bytes.
const MaxReason = 1024

// User asks the API server for the name by which it knows the caller.
func User(ctx context.Context, c client.Client) (string, error) {
	review := &unstructured.Unstructured{}
	review.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"))
	if err := c.Create(ctx, review); err != nil {
		return "", fmt.Errorf("asking the management cluster who you are: %w", err)
	}
	name, _, err := unstructured.NestedString(review.Object, "status", "userInfo", "username")
	return name, err
}

// New names an Intervention after its content and its time, so that a create that is repeated makes no second one.
func New(namespace string, spec edictv1.InterventionSpec) *edictv1.Intervention {
	name := strings.Join([]string{strings.ToLower(string(spec.Action)), strconv.FormatInt(spec.Time.UnixMicro(), 36), object.Digest(object.JSON(spec))[:5]}, "-")
	return &edictv1.Intervention{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
}

// Who words the maker of an Intervention.
func Who(one *edictv1.Intervention) string {
	switch user := problem.Line(one.Spec.User, 200); {
	case one.Status.SeenAt != nil && !one.Status.Authenticated:
		return user + " (unverified)"
	case one.Spec.Automatic:
		return "the hub (" + user + ")"
	default:
		return user
	}
}

// What words what an order asks for.
func (o *Order) What() string {
	switch spec := &o.Spec; {
	case spec.Action == edictv1.InterventionRollback:
		return "rolled back to Revision " + o.Target.To.Change
	case spec.Action == edictv1.InterventionApprove:
		return "approved " + spec.Approves
	case spec.Action == edictv1.InterventionResume:
		return "resumed"
	case spec.Audit:
		return "policies switched to Audit until " + spec.Until.UTC().Format(time.RFC3339)
	}
	return "repair suspended until " + o.Spec.Until.UTC().Format(time.RFC3339)
}

// String says what, who and why.
func (o *Order) String() string {
	text := o.What() + " by " + Who(o.Intervention)
	if o.Spec.Reason != "" {
		text += ": " + problem.Line(o.Spec.Reason, MaxReason)
	}
	return text
}
