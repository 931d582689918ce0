package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/revision/store"
)

// Mailboxes has those of the clusters that a hub serves. It is safe for concurrent use.
type Mailboxes struct {
	Hub *kube.Connection

	mu  sync.Mutex
	all map[types.NamespacedName]*Mailbox
}

// Of does no I/O.
func (m *Mailboxes) Of(cluster *libv1.SveltosCluster) *Mailbox {
	name := types.NamespacedName{Namespace: cluster.Namespace, Name: cluster.Name}
	m.mu.Lock()
	defer m.mu.Unlock()
	if box := m.all[name]; box != nil && box.namespace == MailboxOf(cluster.UID) {
		return box
	} else if m.all == nil {
		m.all = map[types.NamespacedName]*Mailbox{}
	}
	m.all[name] = NewMailbox(m.Hub, name, cluster.UID)
	return m.all[name]
}

// Release forgets the mailbox of a cluster that is gone, or another hub's.
func (m *Mailboxes) Release(cluster types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.all, cluster)
}

// In gives those that are in use for the clusters of a namespace.
func (m *Mailboxes) In(namespace string) (boxes []*Mailbox) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, box := range m.all {
		if name.Namespace == namespace {
			boxes = append(boxes, box)
		}
	}
	return boxes
}

// Mailbox is the hub's end. It is safe for concurrent use.
type Mailbox struct {
	conn         *kube.Connection
	cluster      types.NamespacedName
	registration types.UID
	namespace    string
	files        store.Files
	pinging      sync.Mutex

	// mu is held while the bundle is read or written.
	mu     sync.Mutex
	bundle *bundle
	// version is that of the stored bundle, and empty while that is missing or damaged. stored is nil until both have been read.
	version string
	stored  map[string]bool
	reports map[string]types.UID
}

// NewMailbox does no I/O.
func NewMailbox(hub *kube.Connection, cluster types.NamespacedName, registration types.UID) *Mailbox {
	namespace := MailboxOf(registration)
	return &Mailbox{conn: hub, cluster: cluster, registration: registration, namespace: namespace, files: store.FilesIn(hub, namespace), reports: map[string]types.UID{}}
}

// Files gives the content of each file that an order names, by a name that follows from that. It is asked only for those that are not stored.
type Files map[string]func(context.Context) ([]byte, error)

// Send puts an order into the bundle. It makes no request for one that is there.
func (m *Mailbox) Send(ctx context.Context, topic string, content any, files Files) error {
	next := order{Content: json.RawMessage(object.JSON(content)), Files: slices.Sorted(maps.Keys(files))}
	return m.change(ctx, func(b *bundle) (err error) {
		for _, name := range next.Files {
			if !m.stored[name] {
				data, err := files[name](ctx)
				if err == nil {
					err = m.files.Put(ctx, filePrefix+name, data)
				}
				if err != nil {
					return err
				}
				m.stored[name] = true
			}
		}
		next.Report, err = m.reportOf(ctx, topic)
		b.Orders[topic] = next
		return err
	})
}

// Amend changes an order that has been sent, if there is one.
func Amend[T any](ctx context.Context, m *Mailbox, topic string, amend func(*T)) error {
	return m.change(ctx, func(b *bundle) error {
		var content T
		if sent, found := b.Orders[topic]; found && json.Unmarshal(sent.Content, &content) == nil {
			amend(&content)
			sent.Content = json.RawMessage(object.JSON(content))
			b.Orders[topic] = sent
		}
		return nil
	})
}

// Drop takes orders out of the bundle. The agent then stops their work, and undoes none of it.
func (m *Mailbox) Drop(ctx context.Context, topics ...string) error {
	return m.change(ctx, func(b *bundle) error {
		for _, topic := range topics {
			if _, sent := b.Orders[topic]; sent && topic != ClusterTopic {
				if _, err := m.conn.DeleteIf(ctx, m.reportAt(topic), noPrecondition, background); err != nil {
					return err
				}
			}
			delete(b.Orders, topic)
			delete(m.reports, topic)
		}
		return nil
	})
}

// Serve names the cluster whose agent is to follow the orders.
func (m *Mailbox) Serve(ctx context.Context, cluster Identity) error {
	return m.change(ctx, func(b *bundle) error { b.Cluster = cluster; return nil })
}

// Contents is what a mailbox holds.
type Contents struct {
	Cluster Identity
	Topics  []string
	Files   []string
}

// Contents reads the mailbox only the first time.
func (m *Mailbox) Contents(ctx context.Context) (Contents, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.load(ctx); err != nil {
		return Contents{}, m.explain(err)
	}
	return Contents{m.bundle.Cluster, slices.Sorted(maps.Keys(m.bundle.Orders)), slices.Sorted(maps.Keys(m.stored))}, nil
}

// Doubt has the mailbox read again before its next use, as after a sign that someone else has changed it.
func (m *Mailbox) Doubt() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored = nil
}

// Guard has subscription woken when the bundle changes, and doubts a mailbox that has lost it.
func (m *Mailbox) Guard(subscription *kube.Subscription) {
	name := types.NamespacedName{Namespace: m.namespace, Name: bundleFile}
	if _, found := subscription.Follow(m.conn, kube.Scope{Resource: kube.Secrets}, name).Get(name); !found {
		m.Doubt()
	}
}

// load keeps the bundle that it remembers in place of one that is lost.
func (m *Mailbox) load(ctx context.Context) error {
	if m.stored != nil {
		return nil
	}
	// It is made last, so the hub has its rights once that is there.
	if last, err := m.conn.GetMeta(ctx, m.reportAt(ClusterTopic)); last == nil {
		return cmp.Or(err, ErrNoMailbox)
	}
	names, err := m.files.List(ctx, filePrefix)
	if err != nil {
		return err
	}
	var found bundle
	data, version, err := m.files.Read(ctx, bundleFile)
	if err != nil && !errors.Is(err, store.ErrLost) {
		return err
	} else if m.version = ""; err == nil && json.Unmarshal(data, &found) == nil && found.Orders != nil {
		m.bundle, m.version = &found, version
	}
	if m.bundle = cmp.Or(m.bundle, &bundle{Format: format, Orders: map[string]order{}}); m.bundle.Format != format {
		// Those orders could be misread, and are all sent again.
		m.bundle.Format, m.bundle.Orders = format, map[string]order{}
	}
	m.stored = map[string]bool{}
	for _, name := range names {
		m.stored[name[len(filePrefix):]] = true
	}
	return nil
}

// change writes the bundle after the files that it names, and then deletes those that it no longer names.
func (m *Mailbox) change(ctx context.Context, edit func(*bundle) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.load(ctx); err != nil {
		return m.explain(err)
	}
	next := *m.bundle
	next.Mailbox, next.Orders = m.namespace, maps.Clone(next.Orders)
	if err := edit(&next); err != nil {
		return m.explain(err)
	} else if (m.version != "" || len(next.Orders) == 0) && next.Cluster == m.bundle.Cluster && maps.EqualFunc(next.Orders, m.bundle.Orders, order.equal) {
		return nil
	}
	next.Version++
	version, err := m.files.Replace(ctx, bundleFile, m.version, []byte(object.JSON(next)))
	if err != nil {
		// The write may have landed, or another hub's.
		m.stored = nil
		return m.explain(err)
	}
	m.bundle, m.version = &next, version
	for _, name := range next.unnamed(m.stored) {
		// One that stays is tried again with the next change.
		if m.files.Delete(ctx, filePrefix+name) == nil {
			delete(m.stored, name)
		}
	}
	return nil
}

func (o order) equal(other order) bool {
	return o.Report == other.Report && slices.Equal(o.Content, other.Content) && slices.Equal(o.Files, other.Files)
}

// unnamed gives those of some files that no order names.
func (b *bundle) unnamed(files map[string]bool) []string {
	rest := maps.Clone(files)
	for _, o := range b.Orders {
		for _, name := range o.Files {
			delete(rest, name)
		}
	}
	return slices.Collect(maps.Keys(rest))
}

// ErrNoMailbox is for a SveltosCluster in pull mode that the command has not registered.
var ErrNoMailbox = errors.New("it has no mailbox that the hub may write to")

func (m *Mailbox) explain(err error) error {
	if errors.Is(err, ErrNoMailbox) {
		return fmt.Errorf("%w; run %s", err, RegisterCommand(m.cluster))
	} else if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("%w (%s); run %s", ErrNoMailbox, kube.Cause(err), RegisterCommand(m.cluster))
	}
	return fmt.Errorf("the bundle in the namespace %s: %w", m.namespace, err)
}

// RegisterCommand is what prints a new manifest for a cluster's agent.
func RegisterCommand(cluster types.NamespacedName) string {
	return fmt.Sprintf("edict cluster register %s --namespace %s --pull", cluster.Name, cluster.Namespace)
}

func (m *Mailbox) reportAt(topic string) kube.Address {
	return agentReports.At(m.namespace, reportName(topic))
}

// reportOf makes a topic's AgentReport if need be.
func (m *Mailbox) reportOf(ctx context.Context, topic string) (types.UID, error) {
	if m.reports[topic] != "" {
		return m.reports[topic], nil
	}
	body, err := runtime.DefaultUnstructuredConverter.ToUnstructured(NewReport(m.cluster, m.registration, topic))
	if err != nil {
		return "", err
	}
	reply, err := m.conn.Create(ctx, m.reportAt(topic), body, false)
	if apierrors.IsAlreadyExists(err) {
		reply.Body, err = m.conn.Get(ctx, m.reportAt(topic))
	}
	m.reports[topic] = object.Wrap(reply.Body).GetUID()
	return m.reports[topic], err
}

// Inbox is the last report of one topic. The zero value is ready.
type Inbox[T any] struct {
	// Report is untrusted. It is nil while the cluster that is served has sent none that can be read.
	Report *T

	version, cluster string
	last             *T
}

// Receive brings an inbox up to date, and has subscription woken by the next report. Only ClusterTopic hears from any cluster, in any format.
func (in *Inbox[T]) Receive(ctx context.Context, m *Mailbox, subscription *kube.Subscription, topic string) error {
	at := m.reportAt(topic)
	informer := subscription.Follow(m.conn, kube.Scope{Resource: agentReports}, at.NamespacedName)
	// A watch that fails costs only reads.
	_ = informer.Wait(ctx)
	if meta, found := informer.Get(at.NamespacedName); !found || meta.ResourceVersion != in.version {
		var stored edictv1.AgentReport
		if err := m.conn.Read(ctx, &stored, append(kube.APIRoot(edictv1.GroupVersion), "namespaces", at.Namespace, agentReports.Resource, at.Name)...); err != nil {
			return m.explain(err)
		}
		m.mu.Lock()
		m.reports[topic] = stored.UID
		m.mu.Unlock()
		*in = Inbox[T]{version: stored.ResourceVersion}
		r, err := unpack(stored.Status.Report)
		if content := new(T); err == nil && (r.Format == format || topic == ClusterTopic) && json.Unmarshal(r.Content, content) == nil {
			in.last, in.cluster = content, r.Cluster
		}
	}
	contents, err := m.Contents(ctx)
	if in.Report = nil; topic == ClusterTopic || in.cluster == contents.Cluster.UID {
		in.Report = in.last
	}
	return err
}
