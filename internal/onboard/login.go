package onboard

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
)

// A login command runs within its first request, and may wait for a person.
const requestTimeout, loginTimeout = 30 * time.Second, 3 * time.Minute

// login is a person's way into a managed cluster.
type login struct {
	client.Client
	// server has its certificate authority embedded.
	server *clientcmdapi.Cluster
	uid    types.UID
}

func logIn(ctx context.Context, kubeconfig clientcmd.ClientConfigLoader, name string) (*login, error) {
	file, err := kubeconfig.Load()
	if err != nil {
		return nil, err
	} else if file.Contexts[name] == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q", name)
	} else if file.Clusters[file.Contexts[name].Cluster] == nil {
		return nil, fmt.Errorf("context %q names the cluster %q, which the kubeconfig lacks", name, file.Contexts[name].Cluster)
	}
	// The loader lets an auth provider store the tokens that it refreshes.
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, kubeconfig).ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return nil, fmt.Errorf("context %q is not usable: %w", name, err)
	}
	if config.Timeout = requestTimeout; config.ExecProvider != nil {
		config.Timeout = loginTimeout
	}
	l := &login{server: &clientcmdapi.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, CertificateAuthorityData: config.CAData, InsecureSkipTLSVerify: config.Insecure,
		ProxyURL: file.Clusters[file.Contexts[name].Cluster].ProxyURL,
	}}
	if l.Client, err = clientFor(config); err == nil {
		l.uid, err = uidOf(ctx, l)
	}
	if errors.Is(err, context.Canceled) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("cannot use context %q: %s", name, kube.Cause(err))
	}
	return l, nil
}

func clientFor(config *rest.Config) (client.Client, error) {
	config.QPS, config.UserAgent, config.WarningHandler = -1, edictv1.FieldManager, rest.NoWarnings{}
	// Discovery would cost requests, and cannot be interrupted.
	return client.New(config, client.Options{Mapper: accountKinds()})
}

// uidOf identifies a cluster as the hub does.
func uidOf(ctx context.Context, c client.Reader) (types.UID, error) {
	var system corev1.Namespace
	err := c.Get(ctx, types.NamespacedName{Name: metav1.NamespaceSystem}, &system)
	return system.UID, err
}

// kubeconfigFor gives the hub's kubeconfig. With an address of its own, which may be out of reach from here, it is not tried.
func (l *login) kubeconfigFor(ctx context.Context, name, address, token string) ([]byte, error) {
	if address != "" {
		server := &clientcmdapi.Cluster{Server: address, CertificateAuthorityData: l.server.CertificateAuthorityData}
		// The context may lead through a proxy that has another authority than the API server.
		var root corev1.ConfigMap
		if l.Get(ctx, types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "kube-root-ca.crt"}, &root) == nil {
			server.CertificateAuthorityData = fmt.Appendf(nil, "%s\n%s", server.CertificateAuthorityData, root.Data["ca.crt"])
		}
		return kube.KubeconfigOf(name, server, token)
	}
	kubeconfig, err := kube.KubeconfigOf(name, l.server, token)
	if err != nil {
		return nil, err
	}
	config, err := kube.ParseKubeconfig(kubeconfig, false)
	if err != nil {
		return nil, err
	}
	trial, err := clientFor(config)
	if err != nil {
		return nil, err
	}
	// Authentication and RBAC read caches, which follow the writes by a moment.
	err = retry(ctx, 10*time.Second, func(ctx context.Context) error { _, err := uidOf(ctx, trial); return err })
	if err != nil {
		return nil, fmt.Errorf("the new token does not work at %s (%s); if that is a login proxy, give the API server's own address with --cluster-server", config.Host, kube.Cause(err))
	}
	return kubeconfig, nil
}

// retry gives the last failure that the deadline itself did not cause, if there is one.
func retry(ctx context.Context, patience time.Duration, try func(context.Context) error) (last error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := try(ctx); err == nil {
			return nil
		} else if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return last
		}
	}
}
