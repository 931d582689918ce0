package pull

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
)

// sendTimeout gives up on a link that hangs.
const sendTimeout = 30 * time.Second

// outbox has the last report of each topic.
type outbox struct {
	mu      sync.Mutex
	reports map[string]*posted
	due     chan struct{}
}

type posted struct {
	packed []byte
	// sentTo is the AgentReport that has it.
	sentTo types.UID
}

// Report sends one in the background, in place of any of its topic that has yet to arrive. It fails only with ErrTooLarge.
func (l *Link) Report(topic string, content any) error {
	packed, err := pack(l.Own.Health().UID, content)
	l.outbox.mu.Lock()
	defer l.outbox.mu.Unlock()
	if last := l.outbox.reports[topic]; err == nil && (last == nil || !slices.Equal(last.packed, packed)) {
		l.outbox.reports[topic] = &posted{packed: packed}
		signal(l.outbox.due)
	}
	return err
}

// Resend sends every report again, for a management cluster that may have been restored from a backup.
func (l *Link) Resend() {
	l.outbox.mu.Lock()
	defer l.outbox.mu.Unlock()
	for topic, last := range l.outbox.reports {
		l.outbox.reports[topic] = &posted{packed: last.packed}
	}
	signal(l.outbox.due)
}

func (l *Link) post(ctx context.Context) {
	repeat(ctx, l.outbox.due, func() (failure error) {
		defer func() { l.note(ctx, "reporting", failure) }()
		l.mu.Lock()
		orders, inForce := l.latest.Orders, l.inForce == l.latest
		l.mu.Unlock()
		l.outbox.mu.Lock()
		maps.DeleteFunc(l.outbox.reports, func(topic string, _ *posted) bool { return inForce && orders[topic].Report == "" })
		reports := maps.Clone(l.outbox.reports)
		l.outbox.mu.Unlock()
		// The heartbeat goes last, so that it does not vouch for reports from before an outage.
		topics := slices.DeleteFunc(slices.Sorted(maps.Keys(reports)), func(topic string) bool { return topic == ClusterTopic || !inForce })
		for _, topic := range append(topics, ClusterTopic) {
			if r, to := reports[topic], orders[topic].Report; r != nil && to != "" && r.sentTo != to {
				if err := l.send(ctx, topic, r.packed); kube.IsUnreachable(err) {
					return err
				} else if failure = cmp.Or(failure, err); err == nil {
					r.sentTo = to
				}
			}
		}
		return failure
	})
}

func (l *Link) send(ctx context.Context, topic string, packed []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	at := agentReports.At(l.access.Mailbox, reportName(topic))
	at.Subresource, at.MetadataOnly = "status", true
	_, err := l.hub.Patch(ctx, at, types.MergePatchType, map[string]edictv1.AgentReportStatus{"status": {Report: packed}}, false)
	return err
}
