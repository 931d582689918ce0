package messaging

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// startTimeout bounds a connection, and the reading of what a stream already holds.
	startTimeout          = time.Minute
	firstRetry, lastRetry = 100 * time.Millisecond, 10 * time.Second
)

// Listener keeps its subscriptions up. Use and Events must not be called at once.
type Listener struct {
	ctx      context.Context
	criteria Criteria
	changed  func()
	stop     context.CancelFunc

	mu     sync.Mutex
	events []event
	// failure is set while events may be missed, or a stream's earlier ones are still being read.
	failure error
}

// NewListener calls changed, which must not block, whenever Events would give something else.
func NewListener(ctx context.Context, criteria Criteria, changed func()) *Listener {
	return &Listener{ctx: ctx, criteria: criteria, changed: changed, stop: func() {}}
}

// Use takes new settings, and waits for the outcome of the first try. Empty ones only end the old subscriptions.
func (l *Listener) Use(text string) {
	l.stop()
	var ctx context.Context
	ctx, l.stop = context.WithCancel(l.ctx)
	servers, err := serversOf(text)
	if err != nil {
		l.update(ctx, func() { l.failure = err })
		return
	}
	l.update(ctx, func() { l.failure = errors.New("connecting") })
	tried := make(chan struct{})
	markTried := sync.OnceFunc(func() { close(tried) })
	go func() {
		defer markTried()
		for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, lastRetry) {
			err := l.listen(ctx, servers, func() {
				l.update(ctx, func() { l.failure, pause = nil, firstRetry })
				markTried()
			})
			l.update(ctx, func() { l.failure = err })
			markTried()
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	}()
	<-tried
}

// Events gives the oldest first.
func (l *Listener) Events() (bodies []json.RawMessage, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		bodies = append(bodies, e.body)
	}
	return bodies, l.failure
}

// update heeds nothing of settings that have been replaced.
func (l *Listener) update(ctx context.Context, change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() == nil {
		change()
		l.changed()
	}
}

// listen returns once any connection ends.
func (l *Listener) listen(ctx context.Context, servers []server, ready func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	hear := func(subject string, message []byte, stored time.Time) {
		if e, matches := l.criteria.read(subject, message); matches {
			e.stored = stored
			l.update(ctx, func() { l.events = with(l.events, e) })
		}
	}
	for _, s := range servers {
		options, err := s.options()
		if err != nil {
			return err
		}
		conn, err := nats.Connect(s.URL, append(options,
			nats.ClosedHandler(func(*nats.Conn) { fail(errors.New("the connection to NATS has ended")) }),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { fail(err) }))...)
		if _, quotes := errors.AsType[*url.Error](err); quotes {
			return errors.New("its url cannot be read")
		} else if err != nil {
			return fmt.Errorf("cannot connect to NATS: %w", err)
		}
		defer conn.Close()
		if err := subscribe(ctx, conn, s, hear); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	ready()
	<-ctx.Done()
	return context.Cause(ctx)
}

// subscribe reads each stream from its start, so that the hub keeps no position, and misses nothing while it is down.
func subscribe(ctx context.Context, conn *nats.Conn, s server, hear func(string, []byte, time.Time)) error {
	for _, subject := range s.Subjects {
		if _, err := conn.Subscribe(subject, func(m *nats.Msg) { hear(m.Subject, m.Data, time.Time{}) }); err != nil {
			return fmt.Errorf("the subject %.100q: %w", subject, err)
		}
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	streams, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for _, stream := range s.Streams {
		consumer, err := streams.OrderedConsumer(starting, stream.Name, jetstream.OrderedConsumerConfig{FilterSubjects: stream.Subjects})
		if err != nil {
			return fmt.Errorf("the stream %.100q: %w", stream.Name, err)
		}
		current := make(chan struct{})
		markCurrent := sync.OnceFunc(func() { close(current) })
		if consumer.CachedInfo().NumPending == 0 {
			markCurrent()
		}
		consuming, err := consumer.Consume(func(m jetstream.Msg) {
			if at, err := m.Metadata(); err == nil {
				if hear(m.Subject(), m.Data(), at.Timestamp); at.NumPending == 0 {
					markCurrent()
				}
			}
		})
		if err != nil {
			return fmt.Errorf("the stream %.100q: %w", stream.Name, err)
		}
		context.AfterFunc(ctx, consuming.Stop)
		select {
		case <-current:
		case <-starting.Done():
			return fmt.Errorf("the stream %.100q could not be read within %s; let it keep fewer messages", stream.Name, startTimeout)
		}
	}
	return conn.FlushWithContext(starting)
}
