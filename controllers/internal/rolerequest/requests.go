package rolerequest

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/reconciling"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
	"github.com/edict/edict/internal/validate"
)

// requests keeps each RoleRequest's list of clusters, its conditions and its finalizer.
type requests struct{ client client.Client }

func nameOf(info libv1.ClusterInfo) types.NamespacedName {
	return types.NamespacedName{Namespace: info.Cluster.Namespace, Name: info.Cluster.Name}
}

func indexOf(request *libv1.RoleRequest, cluster types.NamespacedName) int {
	return slices.IndexFunc(request.Status.ClusterInfo, func(info libv1.ClusterInfo) bool { return nameOf(info) == cluster })
}

func hashOf(request *libv1.RoleRequest) []byte {
	return []byte(object.Digest(object.JSON(request.Spec)))
}

func isPending(info libv1.ClusterInfo) bool {
	return info.Status == edictv1.ReasonProvisioning || info.Status == edictv1.ReasonRemoving
}

// isUnusable is false for one that is being deleted, which wants nothing whatever it says.
func isUnusable(request *libv1.RoleRequest) bool {
	return request.DeletionTimestamp == nil && validate.RoleRequest(request) != nil
}

func (r requests) Reconcile(ctx context.Context, name reconcile.Request) (reconcile.Result, error) {
	var (
		request libv1.RoleRequest
		fleet   libv1.SveltosClusterList
	)
	err := cmp.Or(r.client.Get(ctx, name.NamespacedName, &request), r.client.List(ctx, &fleet, client.UnsafeDisableDeepCopy))
	if err == nil {
		needed := request.DeletionTimestamp == nil || len(request.Status.ClusterInfo) > 0 && request.Annotations[edictv1.AbandonAnnotation] != "true"
		if !needed {
			return retry(reconciling.SetFinalizer(ctx, r.client, &request, libv1.RoleRequestFinalizer, false))
		} else if request.DeletionTimestamp == nil {
			err = reconciling.SetFinalizer(ctx, r.client, &request, libv1.RoleRequestFinalizer, true)
		}
	}
	if status := statusOf(&request, fleet.Items); err == nil && !equality.Semantic.DeepEqual(status, request.Status) {
		_, err = reconciling.WriteStatus(ctx, r.client, &request, status, reconciling.Test{Path: "/metadata/resourceVersion", Value: request.ResourceVersion})
	}
	return retry(err)
}

func retry(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func statusOf(request *libv1.RoleRequest, fleet []libv1.SveltosCluster) libv1.RoleRequestStatus {
	status := *request.Status.DeepCopy()
	status.ObservedGeneration = request.Generation
	conditions := readiness.Conditions{List: &status.Conditions, Generation: request.Generation}
	if isUnusable(request) {
		conditions.SetReady(false, edictv1.ReasonInvalidInput, validate.RoleRequest(request).Message+"; what it has granted stays")
		return status
	} else if isPaused(request) {
		conditions.SetReady(false, edictv1.ReasonPaused, "it has the annotation "+configv1.PausedAnnotation)
		return status
	}
	status.MatchingClusters, status.ClusterInfo = nil, nil
	slices.SortFunc(fleet, func(a, b libv1.SveltosCluster) int { return cmp.Compare(selection.ID(&a), selection.ID(&b)) })
	notes := map[string][]string{}
	for i := range fleet {
		cluster := &fleet[i]
		info, at := libv1.ClusterInfo{Cluster: cluster.Reference(), Hash: hashOf(request), Status: edictv1.ReasonRemoving}, indexOf(request, client.ObjectKeyFromObject(cluster))
		if matches(request, cluster) {
			info.Status, status.MatchingClusters = edictv1.ReasonProvisioning, append(status.MatchingClusters, info.Cluster)
		} else if at < 0 {
			continue
		}
		if at >= 0 {
			// An outcome counts for its spec, and for as long as the cluster goes on matching, or not.
			if old := request.Status.ClusterInfo[at]; bytes.Equal(old.Hash, info.Hash) && !isPending(old) && (old.Status == edictv1.ReasonFailed || info.Status == edictv1.ReasonProvisioning) {
				info = old
			}
		}
		status.ClusterInfo = append(status.ClusterInfo, info)
		notes[info.Status] = append(notes[info.Status], strings.TrimSuffix(selection.ID(cluster)+": "+info.FailureMessage, ": "))
	}
	for _, reason := range []string{edictv1.ReasonFailed, edictv1.ReasonRemoving, edictv1.ReasonProvisioning} {
		if notes[reason] != nil {
			conditions.SetReady(false, reason, problem.Join(notes[reason], 3))
			return status
		}
	}
	if status.MatchingClusters == nil {
		conditions.SetReady(false, edictv1.ReasonNoClusters, "no cluster matches spec.clusterSelector")
	} else {
		conditions.SetReady(true, edictv1.ReasonProvisioned, "granted in "+problem.Count(len(status.MatchingClusters), "cluster"))
	}
	return status
}
