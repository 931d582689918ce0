package denialreport

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/denials"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

const (
	// patience is how long a stored report stands while a watch has neither opened nor failed.
	patience = 20 * time.Second
	// maxWaiting bounds the Events that have arrived and are not folded yet.
	maxWaiting = 10000
)

// feed is the state of one watch.
type feed struct {
	mu sync.Mutex
	// listedAt is zero until it is open. A list that only follows an expired watch leaves it, as nothing was missed.
	listedAt time.Time
	err      error
}

// state gives neither a time nor an error for a watch that is still starting.
func (f *feed) state(began time.Time) (time.Time, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listedAt.IsZero() && f.err == nil && time.Since(began) > patience {
		return f.listedAt, context.DeadlineExceeded
	}
	return f.listedAt, f.err
}

type lister[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follow runs a watch whose Replace and Change hold the feed's lock.
func follow[L runtime.Object, O metav1.Object, T any](ctx context.Context, f *feed, from lister[L], wake func(), l kube.ListWatch[O, T]) {
	locked := func(change func()) {
		f.mu.Lock()
		defer f.mu.Unlock()
		change()
	}
	replace, change := l.Replace, l.Change
	l.Page = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return from.List(ctx, options)
	}
	l.Watch, l.Patience = from.Watch, kube.ThrottlePatience
	l.Replace = func(items map[types.NamespacedName]T) {
		locked(func() { f.listedAt, f.err = cmp.Or(f.listedAt, time.Now()), nil; replace(items) })
		wake()
	}
	l.Change = func(name types.NamespacedName, kept T, present bool) { locked(func() { change(name, kept, present) }) }
	l.Fail = func(err error) kube.Backoff {
		locked(func() { f.listedAt, f.err = time.Time{}, err })
		if wake(); apierrors.IsNotFound(err) {
			return kube.Backoff{Shortest: time.Hour, Longest: time.Hour}
		}
		return kube.Backoff{Shortest: time.Second, Longest: 5 * time.Minute}
	}
	go l.Run(ctx, "")
}

// texts is a watch that keeps a line of text for each object that matters.
type texts struct {
	feed
	items map[types.NamespacedName]string
}

func followTexts[L runtime.Object, O metav1.Object](ctx context.Context, from lister[L], selector string, wake func(), reduce func(O) (string, bool)) *texts {
	t := &texts{}
	follow(ctx, &t.feed, from, wake, kube.ListWatch[O, string]{
		Labels: selector, Reduce: reduce,
		Replace: func(items map[types.NamespacedName]string) { t.items = items },
		Change: func(name types.NamespacedName, text string, present bool) {
			if before, was := t.items[name]; was != present || before != text {
				wake()
			}
			if t.items[name] = text; !present {
				delete(t.items, name)
			}
		},
	})
	return t
}

func (t *texts) sorted() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Compact(slices.Sorted(maps.Values(t.items)))
}

// event is an Event that tells of a refusal.
type event struct {
	policyengine.Denial
	version uint64
	// counted is what its Count was when it was last seen, or zero.
	counted int64
	arrived time.Time
	// listed is set if it may be far older than its arrival.
	listed bool
}

// engineWatch follows one engine's Events and settings.
type engineWatch struct {
	name     string
	began    time.Time
	stop     context.CancelFunc
	settings *texts

	events  feed
	waiting []event
	// counts has the last Count of each Event that its engine may update, and lost those past maxWaiting.
	counts map[types.NamespacedName]int64
	lost   int64

	// position is how far the Events have been judged. It belongs to the reconcile.
	position position
}

func watchEngine(ctx context.Context, conn *kube.Connection, engine policyengine.EventSource, from position, wake func()) *engineWatch {
	w := &engineWatch{name: engine.String(), began: time.Now(), position: from}
	ctx, w.stop = context.WithCancel(ctx)
	fields, labels := engine.Selectors()
	// The connection was made from the same configuration, so these cannot fail.
	core, _ := coreclient.NewForConfigAndClient(conn.Config, conn.HTTP)
	apps, _ := appsclient.NewForConfigAndClient(conn.Config, conn.HTTP)
	w.settings = followTexts(ctx, apps.Deployments(""), labels, wake, func(d *appsv1.Deployment) (string, bool) { return engine.Silenced(d) })
	follow(ctx, &w.events, core.Events(""), wake, kube.ListWatch[*corev1.Event, event]{
		Fields: fields,
		Reduce: func(e *corev1.Event) (event, bool) {
			d, refused := engine.ReadEvent(e)
			d.Message = problem.Line(d.Message, denials.MessageBytes)
			version, _ := strconv.ParseUint(e.ResourceVersion, 10, 64)
			return event{Denial: d, version: version, arrived: time.Now()}, refused
		},
		Replace: w.replace,
		Change: func(name types.NamespacedName, e event, present bool) {
			if w.change(name, e, present); present {
				wake()
			}
		},
	})
	return w
}

func (w *engineWatch) replace(items map[types.NamespacedName]event) {
	counts, from := map[types.NamespacedName]int64{}, len(w.waiting)
	for name, e := range items {
		e.listed, e.counted, counts[name] = true, w.counts[name], e.Count
		w.waiting = append(w.waiting, e)
	}
	w.counts = counts
	slices.SortFunc(w.waiting[from:], func(a, b event) int { return cmp.Compare(a.version, b.version) })
}

func (w *engineWatch) change(name types.NamespacedName, e event, present bool) {
	switch e.counted, w.counts[name] = w.counts[name], e.Count; {
	case !present:
		delete(w.counts, name)
	case len(w.waiting) < maxWaiting:
		w.waiting = append(w.waiting, e)
	default:
		w.lost += max(e.Count-e.counted, 0)
	}
}

// take gives the Events before the first that has to wait, and tells whether there is such a one.
func (w *engineWatch) take(waits func(event) bool) (taken []event, lost int64, more bool) {
	w.events.mu.Lock()
	defer w.events.mu.Unlock()
	n := slices.IndexFunc(w.waiting, waits)
	if more = n >= 0; !more {
		n = len(w.waiting)
	}
	taken, lost = w.waiting[:n], w.lost
	w.waiting, w.lost = slices.Clone(w.waiting[n:]), 0
	return taken, lost, more
}

// blind is not known while a watch is starting.
func (w *engineWatch) blind() (spots []edictv1.BlindSpot, known bool) {
	add := func(reason, format string, args ...any) {
		spots = append(spots, edictv1.BlindSpot{Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	eventsAt, eventsErr := w.events.state(w.began)
	if eventsErr != nil {
		add(denials.Unreadable, "%s's Events cannot be read: %s", w.name, cause(eventsErr, "events"))
	}
	settingsAt, settingsErr := w.settings.state(w.began)
	switch settings := w.settings.sorted(); {
	case settingsErr != nil:
		add(denials.SettingsUnknown, "whether %s writes Events is unknown: %s", w.name, cause(settingsErr, "deployments"))
	case len(settings) == 0:
		add(denials.SettingsUnknown, "whether %s writes Events is unknown, as no Deployment has the labels of its admission controller", w.name)
	case settings[len(settings)-1] != "":
		add(denials.EventsOff, "%s %s", w.name, settings[len(settings)-1])
	}
	return spots, (eventsErr != nil || !eventsAt.IsZero()) && (settingsErr != nil || !settingsAt.IsZero())
}

func cause(err error, resource string) string {
	if apierrors.IsForbidden(err) {
		return "the cluster's kubeconfig may not read " + resource + "; grant it list and watch in all namespaces"
	}
	return problem.Line(kube.Cause(err), 300)
}

// bindingWatch follows the policies that engines have left to the API server.
type bindingWatch struct {
	began    time.Time
	stop     context.CancelFunc
	policies *texts
}

func watchBindings(ctx context.Context, conn *kube.Connection, wake func()) *bindingWatch {
	w := &bindingWatch{began: time.Now()}
	ctx, w.stop = context.WithCancel(ctx)
	admission, _ := admissionclient.NewForConfigAndClient(conn.Config, conn.HTTP) // as in watchEngine
	w.policies = followTexts(ctx, admission.ValidatingAdmissionPolicyBindings(), "", wake, func(b *admissionv1.ValidatingAdmissionPolicyBinding) (string, bool) {
		policy, left := policyengine.LeftToAPIServer(b)
		return policy.String(), left
	})
	return w
}

func (w *bindingWatch) blind() (spots []edictv1.BlindSpot, known bool) {
	at, err := w.policies.state(w.began)
	switch policies := w.policies.sorted(); {
	case apierrors.IsNotFound(err):
		// Kubernetes before 1.30 has none.
	case err != nil:
		spots = append(spots, edictv1.BlindSpot{Reason: denials.SettingsUnknown, Message: "whether an engine leaves policies to the API server is unknown: " + cause(err, "validatingadmissionpolicybindings")})
	case len(policies) > 0:
		spots = append(spots, edictv1.BlindSpot{
			Reason: denials.NativePolicies, Message: problem.Line("their engine leaves these to the API server, which writes no Event when it refuses: "+problem.Join(policies, 5), 1000),
		})
	}
	return spots, err != nil || !at.IsZero()
}
