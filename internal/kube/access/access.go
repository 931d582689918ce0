// Package access finds the credentials for a registered cluster: a kubeconfig, an account of the management cluster, or the process's cloud identity.
package access

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/problem"
)

// HostsFlag is the hub's flag that lets more hosts have its cloud token.
const HostsFlag = "workload-identity-hosts"

// Finder is what that takes.
type Finder struct {
	// Secret gives nil for one that is absent.
	Secret func(context.Context, types.NamespacedName) (map[string]any, error)
	// Hub reaches the management cluster.
	Hub *rest.Config
	// Hosts are patterns, as for HostsFlag.
	Hosts []string
}

// Found is a cluster's credentials, and where they were read.
type Found struct {
	kube.Credentials
	// Secret is empty unless it holds a kubeconfig, under Key.
	Secret       types.NamespacedName
	Key, Version string
}

// Explain names the place of a fault in the kubeconfig.
func (f Found) Explain(err error) error {
	if f.Key == "" {
		return err
	}
	return fmt.Errorf("Secret %s, key %s: %w", f.Secret, f.Key, err) //nolint:staticcheck // it starts with a kind
}

// Find gives a problem of the kind Invalid for what a person has to mend.
func (f Finder) Find(ctx context.Context, cluster *libv1.SveltosCluster) (found Found, err error) {
	if fault := Validate(cluster); fault != nil {
		return found, fault
	} else if cluster.Spec.PullMode {
		return found, problem.New(problem.Invalid, "it is in pull mode, so the management cluster has no way into it")
	} else if cluster.Spec.WorkloadIdentity != nil {
		found.Credentials, err = f.ofIdentity(ctx, cluster)
		return found, err
	}
	name := kube.KubeconfigSecret(cluster)
	body, err := f.read(ctx, name)
	values := source.Values(body)
	key := kube.KubeconfigKey(cluster, values)
	switch kubeconfig, has := values[key]; {
	case err != nil:
	case body == nil:
		err = problem.New(problem.Invalid, "the kubeconfig Secret %s does not exist; create it, or set spec.kubeconfigName", name)
	case body["type"] == string(corev1.SecretTypeServiceAccountToken):
		found.Kubeconfig, err = f.ofAccount(name, values[corev1.ServiceAccountTokenKey])
	case !has:
		err = problem.New(problem.Invalid, "Secret %s has no key %q; add it, or set spec.kubeconfigKeyName", name, key)
	default:
		found = Found{kube.Credentials{Kubeconfig: []byte(kubeconfig)}, name, key, object.Wrap(body).GetResourceVersion()}
	}
	return found, err
}

// Config is for one visit. It refuses an unsafe kubeconfig unless that is allowed.
func (f Finder) Config(ctx context.Context, cluster *libv1.SveltosCluster, allowUnsafe bool) (*rest.Config, error) {
	found, err := f.Find(ctx, cluster)
	if err != nil {
		return nil, err
	}
	config, err := found.Config(allowUnsafe)
	if err != nil {
		return nil, problem.New(problem.Invalid, "%v", found.Explain(err))
	}
	return config, nil
}

func (f Finder) read(ctx context.Context, name types.NamespacedName) (map[string]any, error) {
	body, err := f.Secret(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	return body, nil
}

// ofAccount reaches the management cluster itself, with no rights but that account's.
func (f Finder) ofAccount(name types.NamespacedName, token string) ([]byte, error) {
	hub := rest.CopyConfig(f.Hub)
	if token == "" {
		return nil, problem.New(problem.Invalid, "Kubernetes has put no token into Secret %s yet; see that its ServiceAccount exists", name)
	} else if err := rest.LoadTLSFiles(hub); err != nil {
		return nil, err
	}
	return kube.KubeconfigOf(name.Name, &clientcmdapi.Cluster{Server: hub.Host, TLSServerName: hub.ServerName, CertificateAuthorityData: hub.CAData, InsecureSkipTLSVerify: hub.Insecure}, token)
}

func (f Finder) ofIdentity(ctx context.Context, cluster *libv1.SveltosCluster) (credentials kube.Credentials, err error) {
	identity := *cluster.Spec.WorkloadIdentity.DeepCopy()
	// Validate has parsed it.
	endpoint, _ := url.Parse(identity.Endpoint)
	// Whoever runs the endpoint gets a token that opens the cloud account's other clusters too.
	if !slices.ContainsFunc(append([]string{"127.0.0.1", providers()[identity.Provider].hosts}, f.Hosts...), func(pattern string) bool {
		matches, _ := path.Match(pattern, strings.ToLower(endpoint.Hostname()))
		return matches
	}) {
		return credentials, problem.New(problem.Invalid, "spec.workloadIdentity.endpoint: %s is not a host of %s, and would get the hub's cloud token; if it is yours, start the hub with --%s=%[1]s",
			endpoint.Hostname(), identity.Provider, HostsFlag)
	}
	server := &clientcmdapi.Cluster{Server: identity.Endpoint}
	if identity.CASecretRef != nil {
		name := types.NamespacedName{Namespace: cluster.Namespace, Name: identity.CASecretRef.Name}
		body, err := f.read(ctx, name)
		if server.CertificateAuthorityData = []byte(source.Values(body)["ca.crt"]); err != nil {
			return credentials, err
		} else if len(server.CertificateAuthorityData) == 0 {
			return credentials, problem.New(problem.Invalid, "spec.workloadIdentity.caSecretRef: there is no Secret %s with the key ca.crt; create it", name)
		}
	}
	credentials.Tokens, credentials.Identity = cloudTokens{identity}, object.JSON(identity)
	credentials.Kubeconfig, err = kube.KubeconfigOf(cluster.Name, server, "")
	return credentials, err
}

// Validate says what is wrong with a cluster's workloadIdentity, if it has one.
func Validate(cluster *libv1.SveltosCluster) *problem.Problem {
	identity := cluster.Spec.WorkloadIdentity
	if identity == nil {
		return nil
	}
	invalid := func(format string, args ...any) *problem.Problem {
		return problem.New(problem.Invalid, "spec.workloadIdentity"+format, args...).At(problem.Place{Field: "spec.workloadIdentity"})
	}
	for name, set := range map[string]bool{"AWS": identity.AWS != nil, "GCP": identity.GCP != nil, "Azure": identity.Azure != nil} {
		if set != (name == identity.Provider) {
			return invalid(" has the provider %s, so it needs the field %s, and not those of the others", identity.Provider, strings.ToLower(identity.Provider))
		}
	}
	if endpoint, err := url.Parse(identity.Endpoint); err != nil || endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil {
		return invalid(".endpoint must be like https://host, without a login")
	} else if cluster.Spec.KubeconfigName != "" || cluster.Spec.TokenRequestRenewalOption != nil {
		return invalid(" takes the place of kubeconfigName and tokenRequestRenewalOption; remove those")
	}
	return nil
}

// Accepted gives the Hosts for a command: any, once the hub itself has been connected by this very spec.
func Accepted(cluster *libv1.SveltosCluster) []string {
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, edictv1.ConditionReady); ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == cluster.Generation {
		return []string{"*"}
	}
	return nil
}
