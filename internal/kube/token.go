package kube

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ServiceAccounts is that resource.
var ServiceAccounts = Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}, Kind: "ServiceAccount", Namespaced: true}

// Login is what a kubeconfig says of its user. Nothing in it has been verified.
type Login struct {
	// Account is the ServiceAccount of its token, or else its context's namespace and user.
	Account types.NamespacedName
	// Issued and Expires are zero unless its token tells.
	Issued, Expires time.Time

	// issuer is set for a ServiceAccount's token.
	issuer string
}

// LoginOf reads a kubeconfig that ParseKubeconfig has accepted.
func LoginOf(kubeconfig []byte) (login Login) {
	file, current := currentContext(kubeconfig)
	if current == nil {
		return login
	}
	login.Account = types.NamespacedName{Namespace: cmp.Or(current.Namespace, "default"), Name: current.AuthInfo}
	var claims struct {
		Issuer  string `json:"iss"`
		Subject string `json:"sub"`
		Issued  int64  `json:"iat"`
		Expires int64  `json:"exp"`
	}
	if user := file.AuthInfos[current.AuthInfo]; user != nil && strings.Count(user.Token, ".") == 2 {
		// Any other token has no claims.
		payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(user.Token, ".")[1])
		_ = json.Unmarshal(payload, &claims)
	}
	if account, found := strings.CutPrefix(claims.Subject, "system:serviceaccount:"); found {
		login.Account.Namespace, login.Account.Name, _ = strings.Cut(account, ":")
		login.issuer = claims.Issuer
	}
	if claims.Issued > 0 && claims.Expires > claims.Issued {
		login.Issued, login.Expires = time.Unix(claims.Issued, 0), time.Unix(claims.Expires, 0)
	}
	return login
}

func currentContext(kubeconfig []byte) (*clientcmdapi.Config, *clientcmdapi.Context) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, nil
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for _, only := range file.Contexts {
			return file, only
		}
	}
	return file, file.Contexts[file.CurrentContext]
}

// withToken makes a token the only credential of the kubeconfig's user.
func withToken(kubeconfig []byte, token string) ([]byte, error) {
	file, current := currentContext(kubeconfig)
	if current == nil {
		return nil, errors.New("the kubeconfig has no current context")
	}
	file.AuthInfos[current.AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	return clientcmd.Write(*file)
}

// apartFromToken is the same for two kubeconfigs that differ only in their token, unless those name different ServiceAccounts.
func apartFromToken(kubeconfig []byte) string {
	login := LoginOf(kubeconfig)
	file, current := currentContext(kubeconfig)
	if current == nil || file.AuthInfos[current.AuthInfo] == nil || file.AuthInfos[current.AuthInfo].Token == "" {
		return string(kubeconfig)
	}
	file.AuthInfos[current.AuthInfo].Token = login.issuer + " " + login.Account.String()
	rest, err := clientcmd.Write(*file)
	if err != nil {
		return string(kubeconfig)
	}
	return string(rest)
}

// RenewToken gives the kubeconfig with a new token of the account. That token has
// been seen to reach the same cluster, and to be allowed to ask for its own successor.
func (p *Pool) RenewToken(ctx context.Context, c *Connection, kubeconfig []byte, account types.NamespacedName, lifetime time.Duration) ([]byte, error) {
	token, _, err := c.RequestToken(ctx, account, lifetime)
	if err != nil {
		return nil, errors.New(Cause(err))
	}
	renewed, err := withToken(kubeconfig, token)
	if err != nil {
		return nil, err
	}
	config, err := ParseKubeconfig(renewed, p.allowUnsafe)
	if err != nil {
		return nil, err
	}
	trial, err := connect(ctx, config, p.slotsOf(config.Host))
	if err != nil {
		return nil, err
	}
	defer trial.close()
	if found, err := trial.probe(ctx, true); err != nil {
		return nil, fmt.Errorf("the new token does not work: %s", Cause(err))
	} else if found.uid != c.Health().UID {
		return nil, errors.New("the new token and the present credentials differ in whether they may read the namespace kube-system; grant that to both")
	}
	if _, _, err := trial.RequestToken(ctx, account, lifetime); err != nil {
		return nil, fmt.Errorf("the new token could not be renewed in its turn: %s", Cause(err))
	}
	return renewed, nil
}

// RequestToken gives a new token of an account, and when that expires.
func (c *Connection) RequestToken(ctx context.Context, account types.NamespacedName, lifetime time.Duration) (token string, expires time.Time, _ error) {
	address := Address{Resource: ServiceAccounts, NamespacedName: account, Subresource: "token"}
	reply, err := c.write(ctx, address, c.named(http.MethodPost, address), "application/json", map[string]any{
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": map[string]any{"expirationSeconds": int64(lifetime.Seconds())},
	}, false)
	if err != nil {
		return "", expires, err
	}
	token, _, _ = unstructured.NestedString(reply.Body, "status", "token")
	stamp, _, _ := unstructured.NestedString(reply.Body, "status", "expirationTimestamp")
	if expires, err = time.Parse(time.RFC3339, stamp); token == "" || err != nil {
		return "", expires, errors.New("the cluster's answer holds no token")
	}
	return token, expires, nil
}

// bearer lets a connection take a renewed token, so that a renewal ends no watch and no Helm action.
type bearer struct {
	next http.RoundTripper
	// renewed is nil while the connection's first credentials hold.
	renewed *atomic.Pointer[string]
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if token := b.renewed.Load(); token != nil {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+*token)
	}
	return b.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go close idle connections.
func (b bearer) WrappedRoundTripper() http.RoundTripper { return b.next }
