package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/releaseutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/apply"
	"github.com/edict/edict/internal/deploy/drift"
	"github.com/edict/edict/internal/kube"
	edictobject "github.com/edict/edict/internal/kube/object"
)

const (
	requestsInFlight = 4
	// largeObject is the size from which objects are written one at a time. A large
	// CRD costs the API server seconds, and several at once can make it time out.
	largeObject = 256 << 10
)

// target is an object to write.
type target struct {
	*object
	at address
	// old is what earlier revisions held, or nil.
	old *leftover
	// live is set by the plan for an object that exists although no good revision held it.
	live *metav1.PartialObjectMetadata
	// absent says that the plan found no such object, and foreign that it found someone else's.
	absent, foreign bool
	created         bool
}

// applyOptions say how to treat objects that exist.
type applyOptions struct {
	force, takeOwnership bool
	// settled is previous.settled.
	settled bool
	// unmarked objects do not belong to the release.
	unmarked bool
}

// each runs work on all items, a few at a time, and reports the first in order that failed.
func each[T any](items []T, work func(T) error) error {
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	failures := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			failures[i] = work(item)
			return failures[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 1 {
		return fmt.Errorf("%w (and %d more objects)", failures[0], len(failures)-1)
	}
	return failures[0]
}

// byKind finishes each run of one kind before it starts the next.
func byKind[T any](items []T, kind func(T) string, work func(T) error) error {
	for len(items) > 0 {
		n := 1
		for n < len(items) && kind(items[n]) == kind(items[0]) {
			n++
		}
		if err := each(items[:n], work); err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}

func (s *session) applyAll(ctx context.Context, targets []*target, options applyOptions) error {
	var large sync.Mutex
	return byKind(targets, func(t *target) string { return t.Kind }, func(t *target) error {
		if len(t.body) >= largeObject {
			large.Lock()
			defer large.Unlock()
		}
		err := retry.OnError(retry.DefaultBackoff, worthRepeating, func() error {
			return s.onceServed(ctx, t.at, func() error { return s.apply(ctx, t, options) })
		})
		if err != nil {
			return fmt.Errorf("apply %s: %w", t.at.identity, s.maskError(t.object, err))
		}
		return nil
	})
}

// worthRepeating is true when a controller's write collided with ours, or a busy API server gave up.
func worthRepeating(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}

// Write reads a chart's object, and gives the write that takes it to its manifest, which it changes in place.
// take says that a source has given the object up.
func Write(ctx context.Context, conn *kube.Connection, at kube.Address, manifest map[string]any, force, take bool) (apply.Write, error) {
	w, err := unread(conn, at, manifest, force)
	if err == nil {
		w.Live, err = conn.Get(ctx, at)
		w.Absent, w.Beside = w.Live == nil, !take && edictobject.Wrap(w.Live).GetAnnotations()[edictv1.OwnerAnnotation] != ""
	}
	return w, err
}

// unread is a Write before its object has been read.
func unread(conn *kube.Connection, at kube.Address, manifest map[string]any, force bool) (apply.Write, error) {
	edictobject.Wrap(manifest).SetNamespace(at.Namespace)
	w := apply.Write{Conn: conn, Address: at, From: drift.Chart, Clean: force, Subject: drift.Subject{Manifest: manifest, InRelease: true, Overwrite: force}}
	return w, edictobject.Normalise(manifest, false)
}

func (s *session) manifest(o *object, options applyOptions) (map[string]any, error) {
	manifest, err := o.decode()
	if err == nil && !options.unmarked {
		stamp(manifest, s.namespace, s.name)
	}
	return manifest, err
}

// applyNew needs no read, and leaves the spec of a large CRD as text.
func (s *session) applyNew(ctx context.Context, t *target, options applyOptions) (reply kube.Reply, _ error) {
	head, spec := t.object, json.RawMessage(nil)
	if t.large != nil {
		head, spec = &object{body: t.large.head}, t.large.spec
	}
	manifest, err := s.manifest(head, options)
	if err != nil {
		return reply, err
	}
	w, err := unread(s.conn, t.at.kube(), manifest, false)
	if err != nil {
		return reply, err
	}
	return w.SendNew(ctx, spec)
}

func (s *session) apply(ctx context.Context, t *target, options applyOptions) error {
	unchanged := options.settled && t.old != nil && bytes.Equal(t.old.body, t.body)
	if t.absent && !unchanged {
		// Any refusal, as of an object that has appeared since the plan, is met again on the way that reads it.
		if reply, err := s.applyNew(ctx, t, options); err == nil || kube.IsUnreachable(err) {
			return s.noteWrite(t, options, reply, true, err)
		}
	}
	manifest, err := s.manifest(t.object, options)
	if err != nil {
		return err
	}
	w, err := Write(ctx, s.conn, t.at.kube(), manifest, options.force, t.foreign)
	switch live := edictobject.Wrap(w.Live); {
	case err != nil:
		return err
	case w.Absent && unchanged && w.Subject.Expires():
		return nil
	case w.Absent:
	case t.absent && !options.takeOwnership && !s.owns(live):
		return errNotOurs(live)
	case unchanged && !options.force && !w.Subject.Inspect(w.Live).Drifted(""):
		// Even an apply that changes nothing costs the API server seconds for a large CRD.
		return nil
	}
	w.Brief = true
	reply, err := w.Send(ctx)
	return s.noteWrite(t, options, reply, w.Absent, err)
}

func (s *session) noteWrite(t *target, options applyOptions, reply kube.Reply, absent bool, err error) error {
	if options.unmarked {
		s.warnOf(t.object, t.at, reply)
	} else {
		s.noteWarnings(t, reply)
	}
	t.created = t.created || absent && err == nil
	return err
}

// onceServed waits for the chart's own CRD if a write finds that its kind is not served yet.
func (s *session) onceServed(ctx context.Context, at address, write func() error) error {
	err := write()
	if !kube.IsKindMissing(err) || at.awaitedCRD == "" {
		return err
	}
	if crd, readErr := s.metadataOf(ctx, crdAddress(at.awaitedCRD)); readErr != nil || crd == nil {
		return fmt.Errorf("its CRD %s is not installed yet: %w", at.awaitedCRD, err)
	}
	if err := s.await(ctx, crdAddress(at.awaitedCRD), ready); err != nil {
		return err
	}
	// The API server starts to serve a kind a moment after it calls the CRD established.
	return retry.OnError(wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 7}, kube.IsKindMissing, write)
}

func (s *session) warnOf(o *object, at address, reply kube.Reply) {
	for _, warning := range reply.Warnings {
		s.warnf("%s: %s", at.identity, s.mask(o, warning))
	}
}

func (s *session) noteWarnings(t *target, reply kube.Reply) {
	for i, warning := range reply.Warnings {
		reply.Warnings[i] = s.mask(t.object, warning)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objectWarnings[t.at.object().Key] = reply.Warnings
}

func (s *session) owns(live metav1.Object) bool {
	return live.GetAnnotations()[releaseNameAnnotation] == s.name && live.GetAnnotations()[releaseNamespaceAnnotation] == s.namespace
}

func errNotOurs(live metav1.Object) error {
	holder := "no Helm release"
	if name := live.GetAnnotations()[releaseNameAnnotation]; name != "" {
		holder = "release " + live.GetAnnotations()[releaseNamespaceAnnotation] + "/" + name
	}
	return fmt.Errorf("it exists and belongs to %s: delete it, or set takeOwnership in options.installOptions and options.upgradeOptions", holder)
}

// deleteAll deletes objects of the release in Helm's order. It looks at each once more, as hooks may
// have run for minutes since the decision, and spares one that asks to be kept or that someone else has taken.
func (s *session) deleteAll(ctx context.Context, objects []*leftover, propagation metav1.DeletionPropagation) error {
	objects = slices.Clone(objects)
	// Custom resources go first: their CRD, controller and webhook may be in this release too.
	known := func(o *leftover) bool { return slices.Contains(releaseutil.UninstallOrder, o.Kind) }
	slices.SortStableFunc(objects, func(a, b *leftover) int {
		if known(a) != known(b) {
			return -compareKinds(releaseutil.UninstallOrder, a.Kind, b.Kind)
		}
		return compareKinds(releaseutil.UninstallOrder, a.Kind, b.Kind)
	})
	return byKind(objects, func(o *leftover) string { return o.Kind }, func(o *leftover) error {
		if asksToBeKept(o.Metadata.Annotations) {
			return nil
		}
		live, err := s.metadataOf(ctx, o.at)
		if err != nil || live == nil || asksToBeKept(live.Annotations) {
			return err
		}
		if live.Annotations[edictv1.OwnerAnnotation] != "" || !s.owns(live) && live.Annotations[releaseNameAnnotation] != "" {
			return nil
		}
		return s.remove(ctx, o.at, &live.ObjectMeta, propagation)
	})
}
