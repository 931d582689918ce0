package pull

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/internal/kube"
)

const (
	pingTopic = "ping"
	// pingTimeout bounds the agent's own request, so that it answers before the hub gives up.
	pingTimeout = 5 * time.Second
)

// ping is an order, and its report. A later one answers an earlier one too.
type ping struct {
	Sent    time.Time
	Problem string
}

// Ping fails unless the agent answers before ctx ends, and reaches its API server. Heartbeats take a minute to tell the same.
func (m *Mailbox) Ping(ctx context.Context) error {
	var inbox Inbox[ping]
	arrived := make(chan struct{}, 1)
	subscription := kube.NewSubscription(func() { signal(arrived) })
	defer subscription.Clear()
	// One at a time, so that the order never goes back in time.
	m.pinging.Lock()
	sent := time.Now()
	err := m.Send(ctx, pingTopic, ping{Sent: sent}, nil)
	m.pinging.Unlock()
	for err == nil {
		if err = inbox.Receive(ctx, m, subscription, pingTopic); err == nil && inbox.Report != nil && !inbox.Report.Sent.Before(sent) {
			if inbox.Report.Problem != "" {
				return errors.New(inbox.Report.Problem)
			}
			return nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return errors.New("its agent did not answer")
		}
	}
	return err
}

func (l *Link) answerPings(ctx context.Context) {
	Serve(ctx, l, pingTopic, func(asked *ping, _ func()) time.Duration {
		if asked == nil {
			return 0
		}
		brief, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		answer := ping{Sent: asked.Sent}
		if _, err := l.Own.GetMeta(brief, kube.Namespaces.At("", metav1.NamespaceSystem)); kube.IsUnreachable(err) {
			answer.Problem = kube.Cause(err)
		}
		_ = l.Report(pingTopic, answer) // it is small
		return 0
	})
}
