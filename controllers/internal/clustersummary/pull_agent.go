package clustersummary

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
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/claims"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/pull"
	"github.com/edict/edict/internal/revision/store"
)

const (
	// agentWorkers is how many profiles an agent works on at once.
	agentWorkers = 32
	// recordPrefix names the files in which an agent keeps its inventories.
	recordPrefix = "summary-"
)

// AgentOptions are the hub's own flags of those names.
type AgentOptions struct{ ResyncPeriod, EnforcementInterval time.Duration }

// agent makes the passes of a cluster in pull mode, inside it. It keeps its own inventories, and goes on while the hub is away.
type agent struct {
	link      *pull.Link
	files     store.Files
	revisions *store.Store
	engine    *deploy.Engine
	queue     workqueue.TypedRateLimitingInterface[types.NamespacedName]
	options   func() AgentOptions

	mu       sync.Mutex
	health   kube.Health
	settings AgentOptions
	// orders is nil until there is a bundle. texts has them as they came.
	orders map[string]*order
	texts  map[string]json.RawMessage
	duties map[string]*duty
	// answered is closed, and made anew, when orders change.
	answered chan struct{}
}

// ServeInCluster follows the link's orders for ClusterSummaries until ctx ends. It fails only if it cannot read its inventories.
func ServeInCluster(ctx context.Context, link *pull.Link, options func() AgentOptions) error {
	a := &agent{
		link: link, files: store.FilesIn(link.Own, link.Home), revisions: store.New(link.Own, link.Home), options: options, duties: map[string]*duty{}, answered: make(chan struct{}),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, 30*time.Second)),
	}
	defer a.queue.ShutDown()
	a.engine = deploy.New(ctx, link.Own, a.revisions, a.queue.Add)
	// Every inventory is in the ledger before any pass runs.
	names, err := a.files.List(ctx, recordPrefix)
	for i := 0; err == nil && i < len(names); i++ {
		err = a.restore(ctx, names[i])
	}
	if err != nil {
		return fmt.Errorf("reading the inventories: %w", err)
	}
	link.OnChange(a.takeOrders)
	a.takeOrders()
	var work sync.WaitGroup
	for range agentWorkers {
		work.Go(func() {
			for a.serveNext(ctx) {
			}
		})
	}
	wait.UntilWithContext(ctx, a.collect, collectInterval)
	a.queue.ShutDown()
	work.Wait()
	return nil
}

func (a *agent) restore(ctx context.Context, file string) error {
	var kept record
	data, _, err := a.files.Read(ctx, file)
	if errors.Is(err, store.ErrLost) || err == nil && (json.Unmarshal(data, &kept) != nil || kept.Report.Status == nil) {
		// The hub has a copy.
		return a.files.Delete(ctx, file)
	} else if err == nil {
		a.begin(kept)
	}
	return err
}

// begin takes up the work on a summary.
func (a *agent) begin(from record) *duty {
	d := &duty{agent: a, record: from}
	d.memory = newMemory(&configv1.ClusterSummary{ObjectMeta: metav1.ObjectMeta{Namespace: from.Owner.Summary.Namespace, Name: from.Owner.Summary.Name, UID: from.Report.UID}, Status: *from.Report.Status}, a.engine)
	d.memory.retrigger, d.kept = from.Retrigger, from.essence()
	a.engine.Hold(from.Owner, from.Report.Status.Inventory)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.duties[from.Owner.Summary.Name] = d
	return d
}

// takeOrders starts a pass for each order that asks for one.
func (a *agent) takeOrders() {
	a.mu.Lock()
	defer a.mu.Unlock()
	texts, health, settings := a.link.Orders(topicPrefix), a.link.Own.Health(), a.options()
	if texts == nil {
		return
	}
	orders := map[string]*order{}
	for topic, text := range texts {
		name := strings.TrimPrefix(topic, topicPrefix)
		before, next := a.orders[name], &order{}
		if slices.Equal(text, a.texts[topic]) {
			next = before
		} else if json.Unmarshal(text, next) != nil || next.Task.Summary == nil || next.Task.Profile == nil {
			// Unknown is not gone.
			next = cmp.Or(before, &order{Resting: true})
		}
		d := a.duties[name]
		if orders[name] = next; health != a.health || settings != a.settings || next != before && (d == nil || next.startsPass(before) || d.awaits(next)) {
			a.queue.Add(a.summary(name))
		} else if d != nil && next != before {
			go d.forget(next.Heard)
		}
	}
	for name := range a.duties {
		if orders[name] == nil {
			a.queue.Add(a.summary(name))
		}
	}
	close(a.answered)
	a.orders, a.texts, a.health, a.settings, a.answered = orders, texts, health, settings, make(chan struct{})
}

func (o *order) startsPass(before *order) bool {
	return before == nil || o.Resting != before.Resting || o.Withheld != before.Withheld || object.JSON(o.Task) != object.JSON(before.Task) ||
		o.Seed != nil && before.Seed == nil || len(o.Undecided) < len(before.Undecided)
}

func (a *agent) summary(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: a.link.Registration().Namespace, Name: name}
}

func (a *agent) find(name string) (*order, *duty) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.orders[name], a.duties[name]
}

func (a *agent) serveNext(ctx context.Context) bool {
	name, ended := a.queue.Get()
	if ended {
		return false
	}
	defer a.queue.Done(name)
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("name", name.Name))
	switch again, err := a.serve(ctx, name.Name); {
	case ctx.Err() != nil:
	case err != nil:
		log.FromContext(ctx).Error(err, "the pass has failed")
		a.queue.AddRateLimited(name)
	case again > 0:
		a.queue.AddAfter(name, again)
		fallthrough
	default:
		a.queue.Forget(name)
	}
	return true
}

// serve gives the time until the next pass, or zero.
func (a *agent) serve(ctx context.Context, name string) (time.Duration, error) {
	o, d := a.find(name)
	if !a.link.Own.Health().Usable() || a.link.Orders(topicPrefix) == nil {
		return 0, nil
	}
	if d != nil && (o == nil || o.Task.Summary != nil && o.Task.Summary.UID != d.memory.uid) {
		if err := a.end(ctx, d); err != nil {
			return 0, err
		}
		d = nil
	}
	switch {
	case o == nil || o.Task.Summary == nil:
		return 0, nil
	case d == nil && o.Seed == nil:
		return 0, a.link.Report(topicPrefix+name, agentReport{UID: o.Task.Summary.UID})
	case d == nil:
		d = a.begin(record{
			Owner: o.Task.situation().owner, Retrigger: o.Task.Summary.Annotations[configv1.RetriggerAnnotation], Report: agentReport{UID: o.Task.Summary.UID, Status: o.Seed},
		})
		d.kept = ""
	}
	return d.pass(ctx, o)
}

// end leaves what a summary has deployed as it is.
func (a *agent) end(ctx context.Context, d *duty) error {
	if err := a.files.Delete(ctx, d.file()); err != nil {
		return err
	}
	d.memory.clearWatches()
	a.engine.Hold(claims.Owner{Summary: d.Owner.Summary}, nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.duties, d.Owner.Summary.Name)
	return nil
}

// collect keeps the agent's store small.
func (a *agent) collect(ctx context.Context) {
	var roots []string
	a.mu.Lock()
	duties := slices.Collect(maps.Values(a.duties))
	a.mu.Unlock()
	for _, d := range duties {
		roots = append(roots, d.roots()...)
	}
	if err := a.revisions.Collect(ctx, roots, time.Now()); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "collecting stored Revisions")
	}
}
