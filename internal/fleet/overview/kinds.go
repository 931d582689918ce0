package overview

import (
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/api"
	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// Depth is how much a Cache holds.
type Depth int

// The depths.
const (
	// StatesOnly is clusters, profiles and their summaries.
	StatesOnly Depth = iota
	// WithReports adds all that the dashboard shows.
	WithReports
)

// Kinds that may be Gaps.
const (
	PreviewKind    = "ClusterReport"
	DriftKind      = "DriftRecord"
	ComplianceKind = "ComplianceReport"
	DenialKind     = "DenialReport"
	HistoryKind    = "History"
)

type kind struct {
	schema.GroupVersionKind
	empty                   client.ObjectList
	clusterScoped, optional bool
}

func (k kind) newList() client.ObjectList {
	list, _ := k.empty.DeepCopyObject().(client.ObjectList)
	return list
}

func (d Depth) kinds() []kind {
	config, edict := configv1.GroupVersion, edictv1.GroupVersion
	kinds := []kind{
		{GroupVersionKind: libv1.GroupVersion.WithKind(libv1.SveltosClusterKind), empty: &libv1.SveltosClusterList{}},
		{GroupVersionKind: config.WithKind(configv1.ClusterSummaryKind), empty: &configv1.ClusterSummaryList{}},
		{GroupVersionKind: config.WithKind(configv1.ClusterProfileKind), empty: &configv1.ClusterProfileList{}, clusterScoped: true},
		{GroupVersionKind: config.WithKind(configv1.ProfileKind), empty: &configv1.ProfileList{}},
	}
	if d == StatesOnly {
		return kinds
	}
	return append(kinds,
		kind{GroupVersionKind: config.WithKind(PreviewKind), empty: &configv1.ClusterReportList{}, optional: true},
		kind{GroupVersionKind: edict.WithKind(DriftKind), empty: &edictv1.DriftRecordList{}, optional: true},
		kind{GroupVersionKind: edict.WithKind(ComplianceKind), empty: &edictv1.ComplianceReportList{}, optional: true},
		kind{GroupVersionKind: edict.WithKind(DenialKind), empty: &edictv1.DenialReportList{}, optional: true},
		kind{GroupVersionKind: edict.WithKind(HistoryKind), empty: &edictv1.HistoryList{}, optional: true},
		kind{GroupVersionKind: config.WithKind(configv1.ClusterPromotionKind), empty: &configv1.ClusterPromotionList{}, optional: true, clusterScoped: true},
	)
}

// newClient needs no discovery, which takes no deadline and would hang on a server that does not answer.
func newClient(config *rest.Config, kinds []kind) (client.WithWatch, error) {
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	if err := errors.Join(api.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"), meta.RESTScopeRoot)
	for _, k := range kinds {
		if k.clusterScoped {
			mapper.Add(k.GroupVersionKind, meta.RESTScopeRoot)
		} else {
			mapper.Add(k.GroupVersionKind, meta.RESTScopeNamespace)
		}
	}
	config.QPS = -1
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
}

// slim drops the bulk that no view reads. A cluster's managed fields say who set its labels.
func (d Depth) slim(o client.Object) client.Object {
	if _, isCluster := o.(*libv1.SveltosCluster); !isCluster {
		o.SetManagedFields(nil)
	}
	if summary, isSummary := o.(*configv1.ClusterSummary); isSummary {
		summary.Spec.ClusterProfileSpec = configv1.Spec{SyncMode: summary.Spec.ClusterProfileSpec.SyncMode}
		if inventory := summary.Status.Inventory; inventory != nil && d == StatesOnly {
			inventory.Objects = nil
			for i := range inventory.Releases {
				inventory.Releases[i].Objects, inventory.Releases[i].Policies = nil, nil
			}
		}
	}
	return o
}
