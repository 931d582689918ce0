package render

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/capi"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// loadCapiCluster makes .Cluster the Cluster of Cluster API, if the cluster has one.
func (j *job) loadCapiCluster() error {
	if j.Cluster.Type() != libv1.ClusterTypeCapi {
		return nil
	}
	shared, err := j.readCapi(capi.ClusterKind, j.Cluster.Name)
	if err != nil {
		return err
	}
	if capi.Paused(shared) {
		// The edit that pauses it may change more, and reaches a render before it reaches the SveltosCluster.
		return problem.New(problem.Awaiting, "its Cluster is paused")
	}
	j.context.Cluster = capi.ForTemplates(shared, j.Cluster)
	return nil
}

// loadProviders reads only what a template names, so that other templates neither wait for a provider's object nor follow it.
func (j *job) loadProviders(template string) (err error) {
	if j.Cluster.Type() != libv1.ClusterTypeCapi {
		return nil
	}
	// A file saved as UTF-16 has a zero beside each letter.
	template = strings.ReplaceAll(template, "\x00", "")
	for _, provider := range []struct {
		word, field string
		into        *map[string]any
	}{
		{"InfrastructureProvider", capi.InfrastructureRef, &j.context.InfrastructureProvider},
		{"KubeadmControlPlane", capi.ControlPlaneRef, &j.context.KubeadmControlPlane},
	} {
		if kind, name := capi.Ref(j.context.Cluster, provider.field); name != "" && *provider.into == nil && strings.Contains(template, provider.word) {
			if *provider.into, err = j.readCapi(kind, name); err != nil {
				return fmt.Errorf(".%s: %w", provider.word, err)
			}
		}
	}
	return nil
}

func (j *job) readCapi(kind schema.GroupVersionKind, name string) (map[string]any, error) {
	key := object.Key{GroupKind: kind.GroupKind(), Namespace: j.Cluster.Namespace, Name: name}
	if kind = capi.RecordOf(j.Cluster).Served(kind); kind.Version == "" {
		return nil, problem.New(problem.AwaitingKind, "the management cluster does not serve %s; install its provider", key.GroupKind)
	}
	// Anyone who can write a Cluster chooses its references, and a template must not get a Secret that way.
	if kind.Group == "" {
		return nil, problem.New(problem.Invalid, "%s is not a provider's object; correct the Cluster's reference", key)
	}
	body, err := j.Read(j.ctx, kind, types.NamespacedName{Namespace: key.Namespace, Name: name})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", key, err)
	} else if body == nil {
		return nil, problem.New(problem.Awaiting, "%s does not exist on the management cluster", key)
	}
	return object.WithMetadata(body, object.ManagedFields, nil), nil
}

// ReadsForAll tells the two objects that every render for a cluster reads. They are no profile's choice, so a tenant needs no right to them.
func (r *Renderer) ReadsForAll(cluster *libv1.SveltosCluster, kind schema.GroupKind, name types.NamespacedName) bool {
	return kind == object.ConfigMapKind && name == r.LuaMethods ||
		kind == capi.ClusterKind.GroupKind() && name == types.NamespacedName{Namespace: cluster.Namespace, Name: cluster.Name}
}
