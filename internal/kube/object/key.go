package object

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Kinds whose deletion takes other objects along, and others that get special care.
var (
	NamespaceKind = schema.GroupKind{Kind: "Namespace"}
	CRDKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	SecretKind    = schema.GroupKind{Kind: "Secret"}
	ConfigMapKind = schema.GroupKind{Kind: "ConfigMap"}
	// ReleaseKind lets a Helm release have a Key.
	ReleaseKind = schema.GroupKind{Group: "helm.sh", Kind: "Release"}
)

// Key is an object's identity in a cluster. It has no version, so that a move
// to another API version is an update.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// ReleaseKey is the identity of a Helm release.
func ReleaseKey(namespace, name string) Key {
	return Key{GroupKind: ReleaseKind, Namespace: namespace, Name: name}
}

// NamespacedName drops the kind.
func (k Key) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: k.Namespace, Name: k.Name}
}

// Scoped gives the key that a manifest written with k gets in a cluster.
func (k Key) Scoped(namespaced bool) Key {
	switch {
	case !namespaced:
		k.Namespace = ""
	case k.Namespace == "":
		k.Namespace = "default"
	}
	return k
}

// HoldsOthers tells whether deleting the object deletes others with it.
func (k Key) HoldsOthers() bool {
	return k.GroupKind == NamespaceKind || k.GroupKind == CRDKind
}

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// ID is a Key on the managed cluster or, if Local, on the management cluster.
type ID struct {
	Key
	Local bool
}

func (id ID) String() string {
	if id.Local {
		return id.Key.String() + " (Local)"
	}
	return id.Key.String()
}

// StoredSecretType is the type of the Secrets in which the hub stores Revisions.
const StoredSecretType = "edict.dev/stored"

// Qualified is <kind>.<group> [<namespace>/]<name>, the form in which a history names a policy.
func (k Key) Qualified() string { return k.GroupKind.String() + " " + ProfileID(k.Namespace, k.Name) }
