package sveltoscluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
)

// selfName is both the namespace and the name under which other programs look for the management cluster.
const selfName = "mgmt"

// SetupSelf has the leader register the management cluster when it starts. The chart cannot, since the CRD comes with the same release.
func SetupSelf(mgr manager.Manager, secret string, labels map[string]string) error {
	if secret == "" {
		return nil
	}
	self := object.Wrap(map[string]any{"spec": map[string]any{"kubeconfigName": secret}})
	self.SetGroupVersionKind(libv1.GroupVersion.WithKind(libv1.SveltosClusterKind))
	self.SetNamespace(selfName)
	self.SetName(selfName)
	self.SetLabels(labels)
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		// It ends only with the hub. A failure here is no reason to stop serving the other clusters.
		_ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, func(ctx context.Context) (bool, error) {
			// A manager of its own, so that a label which is no longer asked for goes, and those of classifiers stay.
			err := mgr.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(self), client.FieldOwner(edictv1.FieldManager+"-self"), client.ForceOwnership)
			if err != nil {
				mgr.GetLogger().Error(err, "cannot register the management cluster as mgmt/mgmt")
			}
			return err == nil, nil
		})
		return nil
	}))
}
