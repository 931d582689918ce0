package impact

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// askGator takes one constraint. The command gives only violations, so it is not known which objects match.
func askGator(ctx context.Context, units []*unit, requests []*request) (outcomes, error) {
	u := units[0]
	if len(u.with) == 0 {
		return outcomes{}, nil
	}
	documents := append(documentsOf(requests), asYAML(object.JSON(u.with[0])), asYAML(object.JSON(u.Body)))
	for _, n := range namespacesOf(requests) {
		// The command finds a namespace's labels among the objects.
		if !slices.ContainsFunc(requests, func(r *request) bool { return r.namespace == n && r.meta.Namespace == "" }) {
			documents = append(documents, asYAML(object.JSON(corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: n.ObjectMeta})))
		}
	}
	result, err := u.program.run(ctx, map[string][]string{"all.yaml": documents}, nil, "test", "--filename", "all.yaml", "--output", "json")
	if err != nil {
		return nil, err
	}
	var violations []struct {
		Message string                       `json:"msg"`
		Object  metav1.PartialObjectMetadata `json:"violatingObject"`
	}
	if json.Unmarshal(result.Stdout, &violations) != nil {
		return nil, u.program.complaint("failed", result.Stderr)
	}
	found := outcomes{}
	for _, v := range violations {
		if r := requestOf(requests, v.Object.UID); r != nil {
			found.edit(u, r, func(o *outcome) {
				if policyengine.IsEvaluationError(v.Message) {
					o.unknown = endsInError + v.Message
				} else {
					o.violated = append(o.violated, violation{message: v.Message})
				}
			})
		}
	}
	return found, nil
}
