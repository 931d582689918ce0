package reconciling

import (
	"context"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	typedevents "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// eventsInFlight keeps the Events that have waited from all arriving at once.
const eventsInFlight = 4

// Recorder gives a recorder whose Events wait while the hub is busy. They keep the time at which they were raised.
func (l *Load) Recorder(ctx context.Context, hub cluster.Cluster) (events.EventRecorder, error) {
	client, err := typedevents.NewForConfigAndClient(hub.GetConfig(), hub.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	broadcaster := events.NewBroadcaster(l.sink(&events.EventSinkImpl{Interface: client}))
	return broadcaster.NewRecorder(hub.GetScheme(), edictv1.FieldManager), broadcaster.StartRecordingToSinkWithContext(ctx)
}

type waitingSink struct {
	events.EventSink
	load  *Load
	slots chan struct{}
}

func (l *Load) sink(next events.EventSink) events.EventSink {
	return waitingSink{next, l, make(chan struct{}, eventsInFlight)}
}

// Create may block, as the broadcaster has a goroutine for each Event.
func (s waitingSink) Create(ctx context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	for s.load.Busy() {
		select {
		case <-time.After(lull):
		case <-ctx.Done():
			// With an error, a hub that stops would log a line for each Event that it drops.
			return event, nil
		}
	}
	return s.EventSink.Create(ctx, event)
}
