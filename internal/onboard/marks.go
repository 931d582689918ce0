package onboard

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const (
	// accountLabel is on each part of an account, and holds the account's name.
	accountLabel      = "edict.dev/account"
	madeForAnnotation = edictv1.MadeForAnnotation

	// These are on the Secret, and say where its account is.
	accountAnnotation          = "edict.dev/account"
	accountNamespaceAnnotation = "edict.dev/account-namespace"
	contextAnnotation          = "edict.dev/context"
	uidAnnotation              = "edict.dev/cluster-uid"
	// serverAnnotation is empty unless the hub was given an address of its own.
	serverAnnotation = "edict.dev/server"
)

func madeFor(o metav1.Object, registration types.NamespacedName) bool {
	return o.GetAnnotations()[madeForAnnotation] == registration.String()
}
