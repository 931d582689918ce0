package compliancereport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
)

// kyvernoCRD shows that Kyverno is there, whose reports an aggregated API may serve in place of CRDs.
const kyvernoCRD = "clusterpolicies.kyverno.io"

var (
	apiServices = kube.Resource{
		GroupVersionResource: schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}, Kind: "APIService",
	}
	errPending = errors.New("the first list has not ended")
)

// finder finds the kinds of report and constraint that one cluster serves. An agent that
// is told only of those never polls for the others, and is granted no right to them.
type finder struct {
	subscription *kube.Subscription
	// defined holds what each CRD was found to define, so that one which has not changed costs no request.
	defined map[string]definition
	// tried is the same for the kinds that add to the results.
	tried map[schema.GroupVersionKind]trial
}

func newFinder(wake func()) finder {
	return finder{subscription: kube.NewSubscription(wake), defined: map[string]definition{}, tried: map[schema.GroupVersionKind]trial{}}
}

type definition struct {
	uid     types.UID
	version string
	// kind is zero unless the CRD is served.
	kind metav1.GroupVersionKind
}

func resourceOf(kind schema.GroupVersionKind) string {
	return compliance.ResourceOf(kind).GroupResource().String()
}

// find gives errPending rather than wait for a first list, unless it is patient.
func (f *finder) find(ctx context.Context, conn *kube.Connection, patient bool) (kinds []metav1.GroupVersionKind, _ error) {
	preferred := map[string]string{}
	for _, kind := range compliance.ReportKinds() {
		preferred[resourceOf(kind)] = kind.Version
	}
	crds, err := f.follow(ctx, conn, kube.CRDs, patient, func(name string) bool {
		return name == kyvernoCRD || preferred[name] != "" || strings.HasSuffix(name, "."+policyengine.ConstraintGroup)
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.defined, func(name string, _ definition) bool { return crds[types.NamespacedName{Name: name}].UID == "" })
	groups := map[string]bool{}
	for name, meta := range crds {
		_, group, _ := strings.Cut(name.Name, ".")
		if groups[group] = true; name.Name == kyvernoCRD || meta.Terminating {
			continue
		}
		known := f.defined[name.Name]
		if known.uid != meta.UID || known.version != meta.ResourceVersion {
			known = definition{uid: meta.UID, version: meta.ResourceVersion}
			if known.kind, err = readCRD(ctx, conn, name.Name, cmp.Or(preferred[name.Name], compliance.ConstraintVersion)); err != nil {
				return nil, err
			}
			f.defined[name.Name] = known
		}
		if known.kind.Kind != "" {
			kinds = append(kinds, known.kind)
		}
	}
	if groups["kyverno.io"] && !groups[compliance.PolicyReportGroup] && !groups[compliance.OpenReportsGroup] {
		services, err := f.follow(ctx, conn, apiServices, patient, func(string) bool { return true })
		if err != nil {
			return nil, err
		}
		for _, kind := range compliance.ReportKinds() {
			if _, served := services[types.NamespacedName{Name: kind.Version + "." + kind.Group}]; served {
				kinds = append(kinds, metav1.GroupVersionKind(kind))
			}
		}
	}
	slices.SortFunc(kinds, func(a, b metav1.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	return kinds, nil
}

func (f *finder) follow(ctx context.Context, conn *kube.Connection, resource kube.Resource, patient bool, passes func(string) bool) (map[types.NamespacedName]object.Meta, error) {
	informer := f.subscription.Follow(conn, kube.Scope{Resource: resource}, types.NamespacedName{})
	if patient {
		_ = informer.Wait(ctx) // Select tells
	}
	selected, err := informer.Select(func(name types.NamespacedName) bool { return passes(name.Name) })
	if refusal := informer.Blind(); refusal != nil {
		return nil, fmt.Errorf("cannot watch %ss: %s", resource.Kind, kube.Cause(refusal))
	} else if err != nil {
		return nil, errPending
	}
	return selected, nil
}

func readCRD(ctx context.Context, conn *kube.Connection, name, preferred string) (kind metav1.GroupVersionKind, _ error) {
	crd, err := conn.ReadCRD(ctx, name)
	if err != nil {
		return kind, fmt.Errorf("cannot read the CRD %s: %s", name, kube.Cause(err))
	}
	version := ""
	for _, v := range crd.Spec.Versions {
		if v.Served && version != preferred {
			version = v.Name
		}
	}
	if version == "" || !apimeta.IsStatusConditionTrue(crd.Status.Conditions, "Established") {
		return kind, nil
	}
	// A right that the hub lacks cannot be granted to an agent, and trying would hold up the agent's other rights.
	resource := kube.Resource{GroupVersionResource: schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}}
	if _, _, err := conn.ListMeta(ctx, resource, "", metav1.ListOptions{Limit: 1}); apierrors.IsForbidden(err) {
		return kind, fmt.Errorf("the cluster's kubeconfig may not read %s; grant it list and watch", name)
	}
	return metav1.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind}, nil
}
