// Package agentpatch applies users' lasting changes to the Deployment of an agent in a cluster.
package agentpatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/patch"
	"github.com/edict/edict/internal/problem"
)

// The annotations by which a SveltosCluster names a ConfigMap of patches: for an installed agent, and for that of pull mode.
const (
	AgentAnnotation   = "sveltosagent.projectsveltos.io/config-override-ref"
	ApplierAnnotation = "sveltosapplier.projectsveltos.io/config-override-ref"
)

// name is what a patch may call the Deployment and its container.
type name struct{ namespace, deployment, container string }

// sveltosNames let patches that were written for Sveltos's agents match.
var sveltosNames = []name{{"projectsveltos", "sveltos-agent-manager", "manager"}, {"projectsveltos", "sveltos-applier-manager", "manager"}}

// Patches finds those of each cluster.
type Patches struct {
	Sources *source.Store
	// Shared, if it has a name, is a ConfigMap for all clusters. A cluster's own comes after it.
	Shared types.NamespacedName
}

// Apply gives the patched Deployment, and has subscription woken when a patch changes.
func (p Patches) Apply(ctx context.Context, subscription *kube.Subscription, cluster *libv1.SveltosCluster, annotation string, d *appsv1.Deployment) (_ *appsv1.Deployment, err error) {
	if p.Shared.Name != "" {
		if d, err = p.applyAll(ctx, subscription, p.Shared, "--agent-patches", d); err != nil {
			return nil, err
		}
	}
	ref := cluster.Annotations[annotation]
	if ref == "" {
		return d, nil
	}
	own, err := cache.ParseObjectName(ref)
	if err != nil {
		return nil, problem.New(problem.Invalid, "the annotation %s is %q; write <namespace>/<name> of a ConfigMap", annotation, problem.Cut(ref, 100))
	}
	return p.applyAll(ctx, subscription, types.NamespacedName{Namespace: cmp.Or(own.Namespace, cluster.Namespace), Name: own.Name}, "the annotation "+annotation, d)
}

func (p Patches) applyAll(ctx context.Context, subscription *kube.Subscription, name types.NamespacedName, namedBy string, d *appsv1.Deployment) (*appsv1.Deployment, error) {
	body, err := p.Sources.Get(ctx, subscription, object.ConfigMapKind.WithVersion("v1"), name)
	if err != nil {
		return nil, problem.New(problem.Failed, "cannot read ConfigMap %s: %s", name, kube.Cause(err))
	} else if body == nil {
		return nil, problem.New(problem.Invalid, "ConfigMap %s does not exist; create it, or correct %s", name, namedBy)
	}
	texts := source.Values(body)
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if d, err = apply(texts[key], d); err != nil {
			return nil, problem.New(problem.Invalid, "ConfigMap %s, key %s: %v", name, key, err)
		}
	}
	return d, nil
}

// apply takes a bare patch, or one with a target as in a profile's patches.
func apply(text string, d *appsv1.Deployment) (*appsv1.Deployment, error) {
	written := libv1.Patch{Patch: text}
	var wrapped libv1.Patch
	if yaml.Unmarshal([]byte(text), &wrapped) == nil && wrapped.Patch != "" {
		written = wrapped
	}
	parsed, err := patch.Parse(written.Patch, (*patch.Target)(written.Target))
	if err != nil && written.Target == nil {
		// There is only one object that it can mean.
		parsed, err = patch.Parse(written.Patch, &patch.Target{Kind: d.Kind})
	}
	if err != nil {
		return nil, err
	}
	own := name{d.Namespace, d.Name, d.Spec.Template.Spec.Containers[0].Name}
	for _, as := range append([]name{own}, sveltosNames...) {
		body, err := runtime.DefaultUnstructuredConverter.ToUnstructured(renamed(d.DeepCopy(), own, as))
		if err != nil {
			return nil, err
		}
		patched, matched, err := parsed.Apply(body, patch.Scope{})
		if err != nil {
			return nil, err
		} else if len(matched) == 0 && len(parsed.Targets()) > 0 {
			continue
		}
		next := &appsv1.Deployment{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(patched, next, true); err != nil {
			return nil, err
		}
		return next, check(d, renamed(next, as, own))
	}
	return nil, fmt.Errorf("it does not match the Deployment %s", d.Name)
}

func renamed(d *appsv1.Deployment, from, to name) *appsv1.Deployment {
	d.Namespace, d.Name = to.namespace, to.deployment
	containers := d.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == from.container }); i >= 0 {
		containers[i].Name = to.container
		containers[0], containers[i] = containers[i], containers[0]
	}
	return d
}

// check refuses what would leave the cluster without an agent.
func check(before, after *appsv1.Deployment) error {
	was, containers := before.Spec.Template.Spec.Containers[0], after.Spec.Template.Spec.Containers
	switch {
	case len(containers) == 0 || containers[0].Name != was.Name || !slices.Equal(containers[0].Args, was.Args) || containers[0].Command != nil:
		return fmt.Errorf("it changes what the container %s runs; leave its name, command and args alone", was.Name)
	case containers[0].Image != was.Image && strings.Contains(path.Base(containers[0].Image), "sveltos"):
		return errors.New("it sets an image of Sveltos's; name one of Edict's, or leave the image to the hub's --agent-image")
	case slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Image == "" }):
		return fmt.Errorf("it adds a container without an image; the agent's own is named %s", was.Name)
	case !equality.Semantic.DeepEqual(before.Spec.Replicas, after.Spec.Replicas), !equality.Semantic.DeepEqual(before.Spec.Selector, after.Spec.Selector):
		return errors.New("it changes spec.replicas or spec.selector; leave both alone")
	}
	return nil
}
