package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// checkRights fails unless a tenant may list all that its spec selects. To select less in silence would read as objects that have gone.
func (j *job) checkRights() error {
	if j.spec.User == "" {
		return nil
	}
	for _, selection := range j.selections {
		filter := selection.Filter
		var served metav1.APIResourceList
		text, err := j.client.Get().AbsPath(kube.APIRoot(filter.Kind.GroupVersion())...).Timeout(reviewTimeout).DoRaw(j.ctx)
		if apierrors.IsNotFound(err) {
			continue
		} else if err = cmp.Or(err, json.Unmarshal(text, &served)); err != nil {
			return fmt.Errorf("cannot tell what the tenant may read: %s", kube.Cause(err))
		}
		for _, resource := range served.APIResources {
			if !strings.EqualFold(resource.Kind, filter.Kind.Kind) || strings.Contains(resource.Name, "/") {
				continue
			}
			asked := authorizationv1.ResourceAttributes{Verb: "list", Group: filter.Kind.Group, Resource: resource.Name, Name: filter.Name}
			if resource.Namespaced {
				asked.Namespace = filter.Namespace
			}
			if err := j.review(&asked); err != nil {
				return err
			}
		}
	}
	return nil
}

const reviewTimeout = 10 * time.Second

func (j *job) review(asked *authorizationv1.ResourceAttributes) error {
	review := authorizationv1.SubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authorizationv1.SchemeGroupVersion.String(), Kind: "SubjectAccessReview"},
		Spec:     authorizationv1.SubjectAccessReviewSpec{User: j.spec.User, Groups: []string{"system:authenticated", "system:serviceaccounts"}, ResourceAttributes: asked},
	}
	text, err := j.client.Post().AbsPath("apis", review.APIVersion, "subjectaccessreviews").Body([]byte(object.JSON(review))).Timeout(reviewTimeout).DoRaw(j.ctx)
	if err = cmp.Or(err, json.Unmarshal(text, &review)); err != nil {
		return fmt.Errorf("cannot tell what the tenant may read: %s", kube.Cause(err))
	} else if !review.Status.Allowed {
		return fmt.Errorf("the tenant %s may not list %s in %s; grant that by a RoleRequest, or give the selector one of its namespaces",
			j.spec.User, asked.Resource, cmp.Or(asked.Namespace, "the whole cluster"))
	}
	return nil
}
