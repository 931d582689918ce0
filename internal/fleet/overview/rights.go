package overview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

const (
	// rightsLifetime is how long the API server's answer is used, and so how long a right that was taken away lasts.
	rightsLifetime = 30 * time.Second
	// Past maxAnswers the oldest are asked for again.
	maxAnswers, reviewsAtOnce = 200_000, 16
)

// Viewer is a person as the API server's authorizers know them.
type Viewer struct {
	Name   string
	Groups []string
}

// Rights shows each viewer their part of one Cache, by asking the API server what they may read.
type Rights struct {
	cache   *Cache
	answers *expiring.LRUExpireCache
}

// Rights needs the right to create SubjectAccessReviews.
func (c *Cache) Rights() *Rights { return &Rights{c, expiring.NewLRUExpireCache(maxAnswers)} }

// May tells whether the viewer could make a request.
func (r *Rights) May(ctx context.Context, v Viewer, request authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: v.Name, Groups: v.Groups, ResourceAttributes: &request}}
	key := object.Digest(object.JSON(review.Spec))
	if allowed, known := r.answers.Get(key); known {
		return allowed.(bool), nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := r.cache.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("cannot ask the management cluster for a viewer's rights: %w", err)
	}
	r.answers.Add(key, review.Status.Allowed, rightsLifetime)
	return review.Status.Allowed, nil
}

// reach is where a viewer may list one kind.
type reach struct {
	All        bool
	Namespaces []string
}

func (r reach) has(namespace string) bool { return r.All || slices.Contains(r.Namespaces, namespace) }

// reachOf asks for each namespace only if the viewer lacks the right in all.
func (r *Rights) reachOf(ctx context.Context, v Viewer, k kind, namespaces []string) (found reach, err error) {
	resource, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
	may := func(namespace string) (bool, error) {
		return r.May(ctx, v, authorizationv1.ResourceAttributes{Verb: "list", Group: k.Group, Version: k.Version, Resource: resource.Resource, Namespace: namespace})
	}
	if found.All, err = may(""); found.All || err != nil || k.clusterScoped {
		return found, err
	}
	var reviews errgroup.Group
	reviews.SetLimit(reviewsAtOnce)
	allowed := make([]bool, len(namespaces))
	for i, namespace := range namespaces {
		reviews.Go(func() (err error) { allowed[i], err = may(namespace); return err })
	}
	err = reviews.Wait()
	for i, namespace := range namespaces {
		if allowed[i] {
			found.Namespaces = append(found.Namespaces, namespace)
		}
	}
	return found, err
}

// Snapshot holds only what the viewer may list. The digest changes with their rights.
func (r *Rights) Snapshot(ctx context.Context, v Viewer) (_ Snapshot, digest string, err error) {
	snapshot, _ := r.cache.Snapshot()
	present := map[string]bool{}
	for _, o := range snapshot.Objects {
		present[o.GetNamespace()] = true
	}
	delete(present, "")
	namespaces, reaches := slices.Sorted(maps.Keys(present)), map[string]reach{}
	// Nothing of a namespace can be told truly without its clusters and their summaries, which come first.
	const essential = 2
	kinds, everywhere := r.cache.depth.kinds(), true
	for i, k := range kinds {
		found, err := r.reachOf(ctx, v, k, namespaces)
		if reaches[k.Kind] = found; err != nil {
			return Snapshot{}, "", err
		} else if i < essential && !found.All {
			namespaces, everywhere = found.Namespaces, false
		}
	}
	snapshot.Gaps = slices.Clone(snapshot.Gaps)
	for _, k := range kinds[essential:] {
		found := reaches[k.Kind]
		if lacking := slices.DeleteFunc(slices.Clone(namespaces), found.has); k.clusterScoped && !found.All {
			snapshot.Gaps = append(snapshot.Gaps, Gap{Kind: k.Kind, Message: k.Kind + "s are not visible to you"})
		} else if len(lacking) > 0 {
			resource, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
			snapshot.Gaps = append(snapshot.Gaps, Gap{k.Kind, fmt.Sprintf("you may not list %s in %s", resource.Resource, problem.Join(lacking, 5)), lacking})
		}
	}
	snapshot.Objects = slices.DeleteFunc(snapshot.Objects, func(o client.Object) bool {
		kind, err := r.cache.client.GroupVersionKindFor(o)
		_, inView := slices.BinarySearch(namespaces, o.GetNamespace())
		return err != nil || !reaches[kind.Kind].has(o.GetNamespace()) || o.GetNamespace() != "" && !inView
	})
	switch {
	case everywhere:
	case len(namespaces) == 0:
		snapshot.Partial = "you may see no cluster; ask for the right to list sveltosclusters and clustersummaries in a namespace"
	default:
		snapshot.Partial = "you see only the clusters in " + problem.Join(namespaces, 5)
	}
	return snapshot, object.Digest(v.Name, object.JSON(reaches))[:10], nil
}
