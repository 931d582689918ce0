package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision/store"
)

// The pauses after a failure. The longest is short, so that a link that is back is soon in use.
const shortestPause, longestPause = 50 * time.Millisecond, 2 * time.Second

// Link is the agent's end. Its orders come from a copy in the agent's own namespace, so they hold while the hub is away. It is safe for concurrent use.
type Link struct {
	// Home is the agent's namespace, and Own the connection to its cluster.
	Home string
	Own  *kube.Connection

	access       Access
	token        atomic.Pointer[string]
	renewed      renewed
	hub          *kube.Connection
	copies, mail store.Files
	outbox       outbox

	mu sync.Mutex
	// latest is the hub's last bundle. The orders of inForce are followed: it is the last that was for this cluster and in this format.
	latest, inForce *bundle
	troubles        map[string]string
	listeners       []func()
	// copied has the files in Home. It belongs to the goroutine that receives.
	copied map[string]bool
}

// Open reads the copy of the bundle, and does not yet talk to the hub. own must have answered a probe.
func Open(ctx context.Context, own *kube.Connection, home string, access Access) (l *Link, err error) {
	l = &Link{
		Home: home, Own: own, access: access, copies: store.FilesIn(own, home), troubles: map[string]string{}, copied: map[string]bool{},
		latest: &bundle{}, outbox: outbox{reports: map[string]*posted{}, due: make(chan struct{}, 1)},
	}
	if l.hub, err = l.connect(ctx); err != nil {
		return nil, err
	}
	l.mail = store.FilesIn(l.hub, access.Mailbox)
	names, err := l.copies.List(ctx, filePrefix)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		l.copied[name[len(filePrefix):]] = true
	}
	var kept bundle
	if data, _, err := l.copies.Read(ctx, bundleFile); err != nil && !errors.Is(err, store.ErrLost) {
		return nil, err
	} else if json.Unmarshal(data, &kept) == nil && l.follows(&kept) {
		l.latest, l.inForce = &kept, &kept
	}
	return l, nil
}

// Run receives, reports and renews the token until ctx ends.
func (l *Link) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { l.post(ctx) })
	work.Go(func() { l.renew(ctx) })
	work.Go(func() { l.answerPings(ctx) })
	changed := make(chan struct{}, 1)
	work.Go(func() {
		l.hub.WatchOne(ctx, kube.Secrets.At(l.access.Mailbox, bundleFile), func(err error) {
			if l.note(ctx, "watching the bundle", err); err == nil {
				signal(changed)
			}
		})
	})
	repeat(ctx, changed, func() error {
		err := l.receive(ctx)
		l.note(ctx, "reading the bundle", err)
		return err
	})
	work.Wait()
}

func signal(due chan struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

// repeat runs work each time that it is due, and again after each failure.
func repeat(ctx context.Context, due <-chan struct{}, work func() error) {
	var retry <-chan time.Time
	for pause := shortestPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-retry:
		}
		if retry = nil; work() == nil {
			pause = shortestPause
		} else {
			retry, pause = time.After(pause), min(2*pause, longestPause)
		}
	}
}

func (l *Link) follows(b *bundle) bool {
	return b.Format == format && b.Mailbox == l.access.Mailbox && b.Cluster.UID == l.Own.Health().UID
}

// receive puts a bundle in force only once it, and all that it names, has been copied. One that is missing is unknown, and changes nothing.
func (l *Link) receive(ctx context.Context) error {
	data, _, err := l.mail.Read(ctx, bundleFile)
	next := &bundle{}
	if err != nil {
		return err
	} else if err := json.Unmarshal(data, next); err != nil {
		return err
	}
	follows := l.follows(next)
	if follows {
		err = l.copy(ctx, next, data)
	}
	l.mu.Lock()
	before := l.inForce
	if l.latest = next; follows && err == nil {
		l.inForce = next
	} else if next.Cluster.UID != "" && next.Cluster.UID != l.Own.Health().UID {
		// The registration has moved to another cluster.
		l.inForce = &bundle{}
	}
	l.mu.Unlock()
	l.Wake()
	if signal(l.outbox.due); !follows || err != nil || before == nil {
		return err
	}
	// A pass may still be reading the files of the bundle before.
	unused := before.unnamed(l.copied)
	for _, name := range next.unnamed(l.copied) {
		if slices.Contains(unused, name) && l.copies.Delete(ctx, filePrefix+name) == nil {
			delete(l.copied, name)
		}
	}
	return nil
}

func (l *Link) copy(ctx context.Context, b *bundle, text []byte) error {
	for _, o := range b.Orders {
		for _, name := range o.Files {
			if l.copied[name] {
				continue
			}
			data, err := l.mail.Get(ctx, filePrefix+name)
			if err == nil {
				err = l.copies.Put(ctx, filePrefix+name, data)
			}
			if err != nil {
				return fmt.Errorf("the file %s: %w", name, err)
			}
			l.copied[name] = true
		}
	}
	_, err := l.copies.Replace(ctx, bundleFile, "", text)
	return err
}

// OnChange has listener called when the orders, or the cluster's health, may have changed. It must not block.
func (l *Link) OnChange(listener func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, listener)
}

// Wake calls the listeners.
func (l *Link) Wake() {
	l.mu.Lock()
	listeners := l.listeners
	l.mu.Unlock()
	for _, listener := range listeners {
		listener()
	}
}

// Orders gives those whose topics have a prefix. They are nil while no bundle has ever been in force.
func (l *Link) Orders(prefix string) map[string]json.RawMessage {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := l.inForce
	if prefix == ClusterTopic {
		from = l.latest
	}
	if from == nil {
		return nil
	}
	orders := map[string]json.RawMessage{}
	for topic, o := range from.Orders {
		if strings.HasPrefix(topic, prefix) {
			orders[topic] = o.Content
		}
	}
	return orders
}

// File gives one that an order names. A copy that someone has deleted is read from the hub.
func (l *Link) File(ctx context.Context, name string) ([]byte, error) {
	data, err := l.copies.Get(ctx, filePrefix+name)
	if errors.Is(err, store.ErrLost) {
		return l.mail.Get(ctx, filePrefix+name)
	}
	return data, err
}

// Identity is this cluster's.
func (l *Link) Identity() Identity {
	return Identity{l.Own.Health().UID, l.access.Registered.UnixNano()}
}

// Displaced tells whether the hub serves another cluster, whose manifest is no older than this one's.
func (l *Link) Displaced() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	served, own := l.latest.Cluster, l.Identity()
	return served.UID != own.UID && served.Registered >= own.Registered
}

// Registration is the SveltosCluster that the agent serves.
func (l *Link) Registration() types.NamespacedName { return l.access.Registration }

// Trouble says what keeps the link from working, if anything does.
func (l *Link) Trouble() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	troubles := slices.Sorted(maps.Values(l.troubles))
	if l.latest.Format != format && l.latest.Format != 0 {
		troubles = append(troubles, fmt.Sprintf("the hub's bundle has format %d, and the agent reads format %d; give the hub an --agent-image of its own version", l.latest.Format, format))
	}
	return problem.Join(troubles, 3)
}

// note logs the outcome of a repeated step when it changes.
func (l *Link) note(ctx context.Context, doing string, err error) {
	var trouble string
	if ctx.Err() != nil {
		return
	} else if err != nil {
		trouble = doing + ": " + l.explain(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.troubles[doing] != trouble {
		log.FromContext(ctx).Info(cmp.Or(trouble, doing+" works again"))
	}
	if l.troubles[doing] = trouble; err == nil {
		delete(l.troubles, doing)
	}
}

// Serve calls step with a topic's order, which is nil while there is none: at first, when that or the cluster's
// health changes, when step's wake is called, and after the time that step gives, unless that is zero.
func Serve[T any](ctx context.Context, l *Link, topic string, step func(order *T, wake func()) time.Duration) {
	var (
		changed, woken = make(chan struct{}, 1), make(chan struct{}, 1)
		text           json.RawMessage
		health         kube.Health
		order          *T
		due            <-chan time.Time
	)
	l.OnChange(func() { signal(changed) })
	for signal(woken); ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			if slices.Equal(text, l.Orders(topic)[topic]) && health == l.Own.Health() {
				continue
			}
		case <-woken:
		case <-due:
		}
		if health = l.Own.Health(); !slices.Equal(text, l.Orders(topic)[topic]) {
			if text, order = l.Orders(topic)[topic], nil; text != nil {
				order = new(T)
				l.note(ctx, "reading the order "+topic, json.Unmarshal(text, order))
			}
		}
		due = nil
		if again := step(order, func() { signal(woken) }); again > 0 {
			due = time.After(again)
		}
	}
}
