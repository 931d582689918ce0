// Package live sums up a cluster's results by reading them once, with no list cut short.
package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// ConstraintKinds gives all that the cluster serves.
func ConstraintKinds(ctx context.Context, conn *kube.Connection) (kinds []schema.GroupVersionKind, _ error) {
	var served metav1.APIResourceList
	group := schema.GroupVersion{Group: policyengine.ConstraintGroup, Version: compliance.ConstraintVersion}
	err := conn.Read(ctx, &served, kube.APIRoot(group)...)
	for _, resource := range served.APIResources {
		if !strings.Contains(resource.Name, "/") {
			kinds = append(kinds, group.WithKind(resource.Kind))
		}
	}
	return kinds, err
}

// Sum reads the reports, and these kinds of constraint. As the hub does, it gets by without the right to read anything else.
func Sum(ctx context.Context, conn *kube.Connection, constraints []schema.GroupVersionKind) (edictv1.ComplianceSummary, error) {
	var (
		reports []*compliance.Report
		unread  []string
		owners  compliance.Owners
		served  bool
	)
	results := slices.Concat(compliance.ReportKinds(), constraints)
	for i, kind := range slices.Concat(results, compliance.PolicyKinds(), []schema.GroupVersionKind{compliance.NamespaceKind()}) {
		optional := i >= len(results)
		if optional && !served {
			break
		}
		resource, err := conn.ResolveAnyVersion(ctx, kind)
		if err == nil {
			served, err = true, conn.Each(ctx, resource, "", "", func(body map[string]any) bool {
				reports = append(reports, compliance.ParseObject(kind.GroupKind(), body))
				return true
			})
		}
		switch {
		case err == nil, kube.IsKindMissing(err):
		case !optional || !apierrors.IsForbidden(err):
			return edictv1.ComplianceSummary{}, fmt.Errorf("cannot list %s: %s", kind.GroupKind(), kube.Cause(err))
		case kind != compliance.NamespaceKind():
			unread = append(unread, kind.Kind)
		}
	}
	owners.Update(reports, func(resource schema.GroupVersionResource, namespace string, visit func(*metav1.PartialObjectMetadata)) error {
		return conn.EachMeta(ctx, kube.Resource{GroupVersionResource: resource}, namespace, "", visit)
	})
	return compliance.Lacking(compliance.Sum(reports, owners, compliance.Limits{}), unread), nil
}
