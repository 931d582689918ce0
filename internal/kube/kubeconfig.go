package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/redact"
)

// UnsafeKubeconfigFlag is the hub's flag that allows what ParseKubeconfig refuses.
const UnsafeKubeconfigFlag = "allow-unsafe-kubeconfigs"

// Credentials are a way into a cluster.
type Credentials struct {
	Kubeconfig []byte
	// Tokens, if set, logs in for a kubeconfig that has no login. Identity changes when it does.
	Tokens   oauth2.TokenSource
	Identity string
}

// Config asks for a new token when one is about to expire, or has been refused.
func (c Credentials) Config(allowUnsafe bool) (*rest.Config, error) {
	config, err := ParseKubeconfig(c.Kubeconfig, allowUnsafe)
	if err == nil && c.Tokens != nil {
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(c.Tokens)))
	}
	return config, err
}

// KubeconfigOf makes one with a single context.
func KubeconfigOf(name string, server *clientcmdapi.Cluster, token string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// ParseKubeconfig reads a kubeconfig from a Secret. Unless allowUnsafe is set it
// refuses one that would run a command or read a file on the hub, since anyone
// who can write the Secret could then act as the hub.
func ParseKubeconfig(data []byte, allowUnsafe bool) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, fmt.Errorf("not a kubeconfig: %s", redact.Quoted(err.Error()))
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for name := range file.Contexts {
			file.CurrentContext = name
		}
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return nil, errors.New("the kubeconfig has no current context; set current-context")
	}
	if field := unsafeField(file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]); field != "" && !allowUnsafe {
		return nil, fmt.Errorf("the kubeconfig sets %s, which would run a command or read a file on the hub; "+
			"embed a token or certificate instead (kubectl config view --minify --flatten), or start the hub with --%s",
			field, UnsafeKubeconfigFlag)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig is not usable: %s", redact.Quoted(err.Error()))
	}
	if server, err := url.Parse(config.Host); err == nil && server.User != nil {
		return nil, errors.New("the kubeconfig's server URL holds a login; move it to the user entry")
	}
	return config, nil
}

func unsafeField(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) string {
	switch {
	case server != nil && server.CertificateAuthority != "":
		return "certificate-authority"
	case user == nil:
		return ""
	case user.Exec != nil:
		return "exec"
	case user.AuthProvider != nil:
		return "auth-provider"
	case user.TokenFile != "":
		return "tokenFile"
	case user.ClientCertificate != "":
		return "client-certificate"
	case user.ClientKey != "":
		return "client-key"
	}
	return ""
}

// KubeconfigSecret names the Secret that holds a cluster's kubeconfig.
func KubeconfigSecret(registration *libv1.SveltosCluster) types.NamespacedName {
	return types.NamespacedName{Namespace: registration.Namespace, Name: cmp.Or(registration.Spec.KubeconfigName, registration.Name+"-sveltos-kubeconfig")}
}

// KubeconfigKey is the key of the kubeconfig among that Secret's values.
func KubeconfigKey(registration *libv1.SveltosCluster, values map[string]string) string {
	return cmp.Or(registration.Spec.KubeconfigKeyName, defaultKey(values))
}

func defaultKey(values map[string]string) string {
	for _, key := range append([]string{"kubeconfig", "value"}, slices.Sorted(maps.Keys(values))...) {
		if _, found := values[key]; found {
			return key
		}
	}
	return "kubeconfig"
}
