package installed

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// Policy is one policy in one cluster.
type Policy struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Engine    string `json:"engine"`
	// Action is one of those that policyengine names.
	Action string `json:"action"`
	// Profile is empty if none has deployed it.
	Profile string `json:"profile,omitempty"`
	// Rules is a digest of all but its actions.
	Rules string `json:"rules"`
	// Retired is set for a kind that Kyverno 1.20 refuses.
	Retired bool `json:"deprecated,omitempty"`
}

// Key is its identity.
func (p Policy) Key() object.Key {
	return object.Key{GroupKind: schema.GroupKind{Group: p.Group, Kind: p.Kind}, Namespace: p.Namespace, Name: p.Name}
}

// Owners names the profile that has deployed each object.
type Owners map[object.Key]string

// Survey lists the policies and exceptions. It leaves out the native ones that an engine has generated from one of its own.
func (c *Cluster) Survey(ctx context.Context, owners Owners) (found []Policy, _ error) {
	all, err := c.Policies(ctx)
	for _, o := range all {
		if !slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return policyengine.InGroup(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group)
		}) {
			found = append(found, describe(o, owners))
		}
	}
	return found, err
}

func describe(o *unstructured.Unstructured, owners Owners) Policy {
	key := object.KeyOf(o.Object)
	p := Policy{
		Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Profile: owners[key], Retired: policyengine.Retired(key.GroupKind),
		Engine: policyengine.Kyverno().String(), Action: cmp.Or(policyengine.Action(o.Object), "CleanUp"), Rules: object.Digest(object.JSON(policyengine.WithoutActions(o.Object)))[:8],
	}
	if engine, _ := policyengine.Of(key.GroupKind); engine != nil && engine.Webhook() == nil {
		p.Engine = "Native"
	} else if engine != nil {
		p.Engine = engine.String()
	}
	return p
}
