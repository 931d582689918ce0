package pull

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
	"github.com/edict/edict/internal/revision/store"
)

const (
	// AccessSecret is in the agent's namespace, and has its Access under AccessKey.
	AccessSecret, AccessKey = "hub", "access"
	// tokenFile has the last token. It is apart from AccessSecret, which a GitOps tool may put back.
	tokenFile = "token"
	// renewals is how often a token is replaced within its lifetime, so that nearly all of that is left when a link is cut.
	renewals = 24
)

// Access is the way from a cluster to its mailbox.
type Access struct {
	Registration types.NamespacedName `json:"registration"`
	Mailbox      string               `json:"mailbox"`
	Server       string               `json:"server"`
	CA           string               `json:"ca,omitempty"`
	// Token is the first. It was issued at Registered, and it and its successors last for Lifetime.
	Token      string        `json:"token"`
	Registered time.Time     `json:"registered"`
	Lifetime   time.Duration `json:"lifetime"`
}

// ReadAccess reads the agent's Secret.
func ReadAccess(ctx context.Context, own *kube.Connection, home string) (access Access, _ error) {
	secret, err := own.Get(ctx, kube.Secrets.At(home, AccessSecret))
	if err == nil && (json.Unmarshal([]byte(source.Values(secret)[AccessKey]), &access) != nil || access.Lifetime <= 0) {
		err = fmt.Errorf("the Secret %s/%s is missing or damaged; apply what edict cluster register --pull prints", home, AccessSecret)
	}
	return access, err
}

// renewed is the content of tokenFile.
type renewed struct {
	Token           string
	Issued, Expires time.Time
	// Registered tells which Access it follows from.
	Registered time.Time
}

func (l *Link) connect(ctx context.Context) (*kube.Connection, error) {
	var last renewed
	if data, _, err := l.copies.Read(ctx, tokenFile); err != nil && !errors.Is(err, store.ErrLost) {
		return nil, err
	} else if json.Unmarshal(data, &last) != nil || !last.Registered.Equal(l.access.Registered) {
		// The first token has passed through a terminal or a file, so it is replaced at once.
		last = renewed{Token: l.access.Token, Registered: l.access.Registered}
	}
	l.renewed = last
	l.token.Store(&last.Token)
	return kube.ConnectUnprobed(ctx, &rest.Config{Host: l.access.Server, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(l.access.CA)}}, &l.token)
}

// renew asks the management cluster itself, so a hub that is stopped locks no agent out.
func (l *Link) renew(ctx context.Context) {
	due := make(chan struct{}, 1)
	signal(due)
	repeat(ctx, due, func() error {
		last := l.renewed
		if left := time.Until(last.Issued.Add(last.Expires.Sub(last.Issued) / renewals)); left > 0 && last.Issued.Before(time.Now()) {
			time.AfterFunc(left, func() { signal(due) })
			return nil
		}
		next, err := renewed{Issued: time.Now(), Registered: last.Registered}, error(nil)
		next.Token, next.Expires, err = l.hub.RequestToken(ctx, types.NamespacedName{Namespace: l.access.Mailbox, Name: Account}, l.access.Lifetime)
		if err == nil {
			// A clock that is ahead of the hub's must not cause a renewal in each round.
			next.Expires = next.Issued.Add(max(next.Expires.Sub(next.Issued), 10*time.Minute))
			_, err = l.copies.Replace(ctx, tokenFile, "", []byte(object.JSON(next)))
		}
		if l.note(ctx, "renewing the token", err); err == nil {
			l.renewed = next
			l.token.Store(&next.Token)
			signal(due)
		}
		return err
	})
}

func (l *Link) explain(err error) string {
	if apierrors.IsUnauthorized(err) {
		return "the management cluster refuses the token, which has expired or was revoked; apply what this prints: " + RegisterCommand(l.access.Registration)
	}
	return kube.Cause(err)
}
