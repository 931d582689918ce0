package onboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
)

// Removal is all that removing one cluster deletes, and what it leaves.
type Removal struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Secret and Account are empty if they stay.
	Secret           string `json:"secret,omitempty"`
	Account          string `json:"account,omitempty"`
	AccountNamespace string `json:"accountNamespace,omitempty"`
	// Context is the login that revokes Account.
	Context string `json:"context,omitempty"`
	// Withdraws lists the profiles made from this cluster's events, with the other clusters that will lose them.
	Withdraws []string `json:"withdraws,omitempty"`
	Keeps     []string `json:"keeps,omitempty"`

	registration *libv1.SveltosCluster
	secret       *corev1.Secret
}

// RemoveOptions say what becomes of the account.
type RemoveOptions struct {
	KeepAccount bool
	// Context replaces the one that the cluster was registered from.
	Context string
}

// PlanRemoval writes nothing.
func PlanRemoval(ctx context.Context, hub client.Reader, registration *libv1.SveltosCluster, options RemoveOptions) (*Removal, error) {
	r := &Removal{Namespace: registration.Namespace, Name: registration.Name, registration: registration}
	if registration.Type() == libv1.ClusterTypeCapi {
		return nil, fmt.Errorf("%s/%s comes from Cluster API, and the hub would register it again; to leave Clusters out, use the hub's --capi-onboard-annotation", r.Namespace, r.Name)
	}
	r.Keeps = []string{"all that profiles have deployed, which is no longer updated or repaired"}
	if agent := registration.Status.Agent; agent != nil {
		r.Keeps = append(r.Keeps, "the agent, until you delete its namespace "+agent.Namespace)
	}
	if registration.Spec.PullMode {
		home := pull.HomeOf(client.ObjectKeyFromObject(registration))
		r.Keeps = append(r.Keeps, fmt.Sprintf("the agent, whose token the hub revokes; if its link is cut, it repairs drift until you run in the cluster: kubectl delete namespace/%[1]s clusterrolebinding/%[1]s", home))
	} else if err := r.planCredentials(ctx, hub, options); err != nil {
		return nil, err
	}
	return r, r.planEvents(ctx, hub)
}

func (r *Removal) planCredentials(ctx context.Context, hub client.Reader, options RemoveOptions) error {
	name, secret := kube.KubeconfigSecret(r.registration), &corev1.Secret{}
	if err := hub.Get(ctx, name, secret); err != nil {
		return client.IgnoreNotFound(err)
	} else if !madeFor(secret, client.ObjectKeyFromObject(r.registration)) {
		r.Keeps = append(r.Keeps, fmt.Sprintf("Secret %s and its credentials, which edict cluster register did not make", name))
		return nil
	}
	var neighbours libv1.SveltosClusterList
	if err := hub.List(ctx, &neighbours, client.InNamespace(r.Namespace)); err != nil {
		return err
	}
	for _, other := range neighbours.Items {
		if other.Name != r.Name && kube.KubeconfigSecret(&other) == name {
			r.Keeps = append(r.Keeps, fmt.Sprintf("Secret %s and its account, which %s uses too", name, other.Name))
			return nil
		}
	}
	a := accountOf(secret.Annotations, client.ObjectKeyFromObject(r.registration))
	if r.secret, r.Secret = secret, secret.Name; options.KeepAccount {
		r.Keeps = append(r.Keeps, "ServiceAccount "+a.namespace+"/"+a.name+" and its rights")
	} else {
		r.AccountNamespace, r.Account, r.Context = a.namespace, a.name, cmp.Or(options.Context, secret.Annotations[contextAnnotation])
	}
	return nil
}

// planEvents finds the one way in which a removal reaches other clusters.
func (r *Removal) planEvents(ctx context.Context, hub client.Reader) error {
	var profiles configv1.ClusterProfileList
	if err := hub.List(ctx, &profiles); err != nil {
		return fmt.Errorf("cannot tell whether other clusters depend on this one's events: %w", err)
	}
	for _, profile := range profiles.Items {
		var source struct{ Trigger, ClusterNamespace, ClusterName string }
		if json.Unmarshal([]byte(profile.Annotations[triggerv1.GeneratedAnnotation]), &source) != nil || source.ClusterNamespace != r.Namespace || source.ClusterName != r.Name {
			continue
		}
		var others []string
		for _, ref := range slices.DeleteFunc(profile.Status.MatchingClusters, r.registration.Is) {
			others = append(others, ref.Namespace+"/"+ref.Name)
		}
		if len(others) > 0 {
			r.Withdraws = append(r.Withdraws, fmt.Sprintf("ClusterProfile %s of EventTrigger %s, from %s", profile.Name, source.Trigger, problem.Join(others, 5)))
		}
	}
	return nil
}

// Deregister deletes the SveltosCluster and then the Secret, if they are still the ones that were planned for.
func (r *Removal) Deregister(ctx context.Context, hub client.Client) error {
	if err := deleteExactly(ctx, hub, r.registration); err != nil || r.secret == nil {
		return err
	}
	if err := deleteExactly(ctx, hub, r.secret); err != nil {
		return fmt.Errorf("the SveltosCluster is gone, but Secret %s and its account are left: %w", r.Secret, err)
	}
	return nil
}

// Revoke deletes the account, if there is one to delete. A context that leads to another cluster deletes nothing.
func (r *Removal) Revoke(ctx context.Context, kubeconfig clientcmd.ClientConfigLoader) error {
	if r.Account == "" {
		return nil
	}
	a := account{r.AccountNamespace, r.Account, client.ObjectKeyFromObject(r.registration)}
	l, err := logIn(ctx, kubeconfig, r.Context)
	if err == nil && string(l.uid) != r.secret.Annotations[uidAnnotation] {
		err = fmt.Errorf("context %q leads to another cluster", r.Context)
	} else if err == nil {
		err = a.revoke(ctx, l)
	}
	if err != nil {
		return fmt.Errorf("its account is left: %w; if the cluster still exists, run there: %s", err, a.revokeByHand())
	}
	return nil
}
