package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	edictobject "github.com/edict/edict/internal/kube/object"
)

// kinds is what the cluster serves, and will serve once the chart's CRDs are in.
// Each action that needs it reads it once, so it is never stale.
type kinds struct {
	served       map[schema.GroupVersionKind]mapping
	anyVersion   map[schema.GroupKind]mapping
	apiVersions  map[string]bool
	failedGroups map[string]error
	// version is read only for a render.
	version chartutil.KubeVersion
}

func newKinds() *kinds {
	return &kinds{
		served: map[schema.GroupVersionKind]mapping{}, anyVersion: map[schema.GroupKind]mapping{},
		apiVersions: map[string]bool{}, failedGroups: map[string]error{},
	}
}

type mapping struct {
	resource   schema.GroupVersionResource
	namespaced bool
	// awaitedCRD names the chart's CRD for a kind that the cluster does not serve yet.
	awaitedCRD string
}

func (s *session) discover(ctx context.Context) error {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(s.conn.Config, s.boundTo(ctx))
	if err != nil {
		return err
	}
	k := newKinds()
	groups, lists, err := client.ServerGroupsAndResources()
	var partial *discovery.ErrGroupDiscoveryFailed
	if errors.As(err, &partial) {
		for version, cause := range partial.Groups {
			k.failedGroups[version.Group] = cause
		}
	} else if err != nil {
		return fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			k.apiVersions[version.GroupVersion] = true
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			k.apiVersions[list.GroupVersion+"/"+resource.Kind] = true
			if gvk := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind); !strings.Contains(resource.Name, "/") {
				k.add(gvk, mapping{resource: gvk.GroupVersion().WithResource(resource.Name), namespaced: resource.Namespaced})
			}
		}
	}
	s.kinds = k
	return nil
}

func (k *kinds) add(gvk schema.GroupVersionKind, m mapping) {
	if _, known := k.served[gvk]; known {
		return
	}
	k.served[gvk] = m
	k.apiVersions[gvk.GroupVersion().String()] = true
	k.apiVersions[gvk.GroupVersion().String()+"/"+gvk.Kind] = true
	if _, known := k.anyVersion[gvk.GroupKind()]; !known {
		k.anyVersion[gvk.GroupKind()] = m
	}
}

// expect adds the kinds that the CRDs among objects define.
func (k *kinds) expect(objects []*object) {
	for _, o := range objects {
		var crd edictobject.CRD
		// The API server says what is wrong with a malformed CRD when it is created.
		if o.large != nil {
			crd = o.large.served
		} else if !o.isCRD() || kjson.Unmarshal(o.body, &crd) != nil {
			continue
		}
		for _, version := range crd.Spec.Versions {
			if gv := (schema.GroupVersion{Group: crd.Spec.Group, Version: version.Name}); version.Served {
				k.add(gv.WithKind(crd.Spec.Names.Kind), mapping{gv.WithResource(crd.Spec.Names.Plural), crd.Spec.Scope == "Namespaced", o.Metadata.Name})
			}
		}
	}
}

// exact fails with a meta.NoKindMatchError if the cluster is known not to serve gvk.
func (k *kinds) exact(gvk schema.GroupVersionKind) (mapping, error) {
	if m, ok := k.served[gvk]; ok {
		return m, nil
	}
	if cause := k.failedGroups[gvk.Group]; cause != nil {
		return mapping{}, fmt.Errorf("the API group %s does not answer: %w", gvk.Group, cause)
	}
	return mapping{}, fmt.Errorf("%w: install its CRD first", &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}})
}

func (s *session) readVersion(ctx context.Context) error {
	var info version.Info
	if err := s.conn.Read(ctx, &info, "/version"); err != nil {
		return fmt.Errorf("read the cluster's version: %w", err)
	}
	s.kinds.version = chartutil.KubeVersion{Version: info.GitVersion, Major: info.Major, Minor: info.Minor}
	return nil
}

// capabilities gives .Capabilities for templates.
func (k *kinds) capabilities() *chartutil.Capabilities {
	return &chartutil.Capabilities{APIVersions: slices.Sorted(maps.Keys(k.apiVersions)), KubeVersion: k.version, HelmVersion: chartutil.DefaultCapabilities.HelmVersion}
}
