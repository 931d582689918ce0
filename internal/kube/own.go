package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// ConnectUnprobed connects without any I/O, for credentials that may read next to nothing. A token that is set replaces those of config.
func ConnectUnprobed(ctx context.Context, config *rest.Config, token *atomic.Pointer[string]) (*Connection, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearer{next, token} })
	return connect(ctx, config, make(chan struct{}, requestsInFlight))
}

// Monitor starts to probe an agent's own cluster as a Pool would, until the connection closes. It calls changed after each change of health.
func (c *Connection) Monitor(interval time.Duration, changed func()) {
	const threshold = 3
	c.monitorHealth(interval, threshold, changed)
}

// WatchOne follows one object until ctx ends, with no more than the right to list and watch that. It calls seen with nil when it may have changed.
func (c *Connection) WatchOne(ctx context.Context, at Address, seen func(error)) {
	partial := c.metadata.Resource(at.Resource.GroupVersionResource).Namespace(at.Namespace)
	ListWatch[metav1.Object, struct{}]{
		Fields: fields.OneTermEqualSelector("metadata.name", at.Name).String(), Page: asPage(partial.List), Watch: partial.Watch, Patience: ThrottlePatience,
		Reduce:  func(metav1.Object) (struct{}, bool) { return struct{}{}, true },
		Replace: func(map[types.NamespacedName]struct{}) { seen(nil) },
		Change:  func(types.NamespacedName, struct{}, bool) { seen(nil) },
		Fail: func(err error) Backoff {
			seen(err)
			return Backoff{100 * time.Millisecond, 10 * time.Second}
		},
	}.Run(ctx, "")
}

// Authority gives the certificates by which an agent is to know the management cluster: those in file, or else config's. None means the image's own.
func Authority(config *rest.Config, file string) (string, error) {
	if file == "" && (len(config.CAData) > 0 || config.CAFile == "") {
		return string(config.CAData), nil
	}
	file = cmp.Or(file, config.CAFile)
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	certificates, err := cert.ParseCertsPEM(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err != nil {
		return "", fmt.Errorf("%s holds no certificate that can be read; save it as PEM, in ASCII or UTF-8", file)
	}
	// Only the certificates go to the clusters, though the file may hold their key too.
	text, err = cert.EncodeCertificates(certificates...)
	return string(text), err
}
