package observe

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/revision"
)

const (
	// listFrom is the number of objects from which one list beats reading each.
	listFrom = 4
	// listLimit bounds a list of other people's objects.
	listLimit = 500
)

// target is an object to look at, with what is found.
type target struct {
	ID      object.ID
	version string
	// entry is nil for what the inventory does not list. want, applied and attempted are as for an item.
	entry                    *configv1.ObjectEntry
	want, applied, attempted *revision.Object
	// release is set for an object of a chart that is guarded.
	release *manifest
	// upgraded is set if the hub's own Helm action may have written it since its fingerprint was taken.
	upgraded bool
	// guessed is as for an item. moves is set if it may change hands or go, and leaves if it is no longer wanted.
	guessed, moves, leaves bool

	plan.Seen
	address kube.Address
	// err is why its presence is unknown, or its kind missing.
	err error
}

func (t *target) unobserved() bool { return t.Presence == plan.Unknown && t.err == nil }

func (t *target) note(meta *object.Meta, err error) {
	t.Meta, t.err = object.Meta{}, err
	switch {
	case kube.IsKindMissing(err):
		t.Presence = plan.KindMissing
	case err != nil:
		t.Presence = plan.Unknown
	case meta == nil:
		t.Presence = plan.Absent
	default:
		t.Presence, t.Meta = plan.Present, *meta
	}
}

// reader serves one Read.
type reader struct {
	Input
	locate locate
	// manifests are those that this reading has used, and so the next remembers.
	manifests map[object.Key]*manifest
}

func newReader(in Input) *reader {
	return &reader{Input: in, locate: locator(in.Client), manifests: map[object.Key]*manifest{}}
}

func (r *reader) watches() bool { return r.Drift != plan.DriftIgnored && !r.Preview }

type locate func(ctx context.Context, id object.ID, version string, exact bool) (kube.Address, error)

// locator finds addresses with one try for each kind.
func locator(c *cluster.Client) locate {
	type key struct {
		kind         schema.GroupVersionKind
		local, exact bool
	}
	type answer struct {
		resource kube.Resource
		err      error
	}
	answers := map[key]answer{}
	return func(ctx context.Context, id object.ID, version string, exact bool) (kube.Address, error) {
		k := key{id.WithVersion(version), id.Local, exact}
		a, known := answers[k]
		if !known {
			at, err := c.Locate(ctx, id, version, exact)
			a = answer{at.Resource, err}
			answers[k] = a
		}
		return a.resource.At(id.Namespace, id.Name), a.err
	}
}

// list is the objects that one request can show.
type list struct {
	conn      *kube.Connection
	resource  kube.Resource
	namespace string
}

// look finds out whether each target exists, and its metadata. What Edict deployed is
// looked up in a watch or one cheap list; absence is always confirmed by a consistent read.
func (r *reader) look(ctx context.Context, targets []*target) {
	own := map[list][]*target{}
	for _, t := range targets {
		var err error
		switch t.address, err = r.locate(ctx, t.ID, t.version, t.want != nil); {
		case err != nil:
			t.note(nil, err)
		case t.guessed, t.address.Resource.Namespaced != (t.ID.Namespace != ""):
			// Its identity does not fit: the kind has only just come, or was replaced by one of the other scope.
			t.note(nil, &kube.KindError{Kind: t.ID.WithVersion(t.version)})
		case t.entry != nil:
			key := list{conn: r.Client.Conn(t.ID), resource: t.address.Resource}
			if own[key] = append(own[key], t); r.watches() && len(own[key]) == 1 {
				// All watches start before any is waited for.
				r.Client.Follow(t.ID, t.address)
			}
		}
	}
	for key, group := range own {
		r.lookAtOwn(ctx, key, group)
	}
	others := map[list][]*target{}
	for _, t := range targets {
		if t.unobserved() {
			key := list{r.Client.Conn(t.ID), t.address.Resource, t.ID.Namespace}
			others[key] = append(others[key], t)
		}
	}
	for key, group := range others {
		if len(group) >= listFrom {
			lookByList(ctx, key, group)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !t.unobserved() })
	cluster.InParallel(rest, func(t *target) { t.note(r.Client.Conn(t.ID).GetMeta(ctx, t.address)) })
}

func (r *reader) lookAtOwn(ctx context.Context, key list, group []*target) {
	options := metav1.ListOptions{LabelSelector: r.Client.Watched(key.resource).Selector}
	fromWatch := r.watches() && !r.VerifyObjects
	if r.Drift == plan.DriftIgnored {
		// A stale answer is safe: the ledger guards ownership, and a deletion names the version that it saw.
		options.ResourceVersion = "0"
		// Policies are watched in every mode, for their readiness.
		engine, _ := policyengine.Of(group[0].ID.GroupKind)
		fromWatch = engine != nil && !r.Preview && !r.Withdrawing
	}
	if fromWatch {
		var informer *kube.Informer
		for _, t := range group {
			informer = r.Client.Follow(t.ID, t.address)
		}
		if informer.Wait(ctx) == nil {
			for _, t := range group {
				if meta, found := informer.Get(t.address.NamespacedName); found {
					t.note(&meta, nil)
				}
			}
			return
		}
	}
	if len(group) < listFrom {
		return
	}
	if !slices.ContainsFunc(group, func(t *target) bool { return t.ID.Namespace != group[0].ID.Namespace }) {
		// To match a label, an API server goes through every object in the list's scope.
		key.namespace = group[0].ID.Namespace
	}
	// Each object is read on its own if this fails.
	items, _, _ := key.conn.ListMeta(ctx, key.resource, key.namespace, options)
	for _, t := range group {
		if meta, found := items[t.address.NamespacedName]; found {
			t.note(&meta, nil)
		}
	}
}

func lookByList(ctx context.Context, key list, group []*target) {
	items, position, err := key.conn.ListMeta(ctx, key.resource, key.namespace, metav1.ListOptions{Limit: listLimit})
	for _, t := range group {
		switch meta, found := items[t.address.NamespacedName]; {
		case found:
			t.note(&meta, nil)
		case kube.IsKindMissing(err), kube.IsUnreachable(err), err == nil && position.Continue == "":
			t.note(nil, err)
		}
	}
}
