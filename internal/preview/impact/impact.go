// Package impact judges a cluster's live workloads by its policies as they are and as they would be, and gives the verdicts that change.
package impact

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine/installed"
	"github.com/edict/edict/internal/preview/output"
)

// Options name the engines' commands. Of several, each cluster gets the one of its own version.
type Options struct {
	Kyverno, Gator []string
	// Label is the namespace label by which verdicts are grouped, if any.
	Label string
}

// Judge serves all clusters of one plan. It is safe for concurrent use.
type Judge struct {
	label          string
	kyverno, gator *commands
	// clusters and runs bound the work in flight, and with it the memory.
	clusters, runs *semaphore.Weighted
	// known has each outcome by the digest of its policy and of what that can read of the object.
	known sync.Map
}

// New makes one. It runs no command before one is needed.
func New(options Options) *Judge {
	cores := int64(runtime.GOMAXPROCS(0))
	return &Judge{
		label: options.Label, clusters: semaphore.NewWeighted(cores), runs: semaphore.NewWeighted(cores),
		kyverno: newCommands("kyverno", "version", options.Kyverno), gator: newCommands("gator", "--version", options.Gator),
	}
}

// side is a cluster as it is, or as it would be.
type side struct {
	*installed.Cluster
	present    bool
	namespaces map[string]*corev1.Namespace
	// checks judge a request, after the mutations have changed it.
	checks, mutations []*unit
	// requests has one for each subject.
	requests []request
}

// Cluster takes the objects that the plan would write, with nil for those that it would delete. The result is whole even with an error, which is that of a command that is missing.
func (j *Judge) Cluster(ctx context.Context, name string, conn *kube.Connection, changes map[object.Key]map[string]any) (output.Impact, error) {
	r := &report{cluster: name, label: j.label, judged: map[output.Name]bool{}}
	err := j.clusters.Acquire(ctx, 1)
	if err == nil {
		defer j.clusters.Release(1)
		err = j.judge(ctx, conn, changes, r)
	}
	if err != nil {
		r.Unjudged = append(r.Unjudged, output.Unjudged{Clusters: []string{name}, Reason: err.Error(), Enforces: true})
	}
	return r.Impact, cmp.Or(err, r.missing)
}

func (j *Judge) judge(ctx context.Context, conn *kube.Connection, changes map[object.Key]map[string]any, r *report) error {
	cluster, err := installed.Open(conn)
	if err != nil {
		return err
	}
	before, after := &side{Cluster: cluster, present: true}, &side{Cluster: cluster.With(changes)}
	if err := cmp.Or(j.load(ctx, before), j.load(ctx, after)); err != nil {
		return err
	}
	families, mutated := familiesOf(before.checks, after.checks), !sameUnits(before.mutations, after.mutations)
	// An unchanged policy matters only for a request that changes.
	if !mutated && maps.EqualFunc(before.namespaces, after.namespaces, sameNamespace) {
		families = slices.DeleteFunc(families, func(f family) bool { return !f.changed() })
	}
	for _, f := range familiesOf(before.mutations, after.mutations) {
		for _, u := range f.decisive() {
			if f.changed() && len(families) > 0 {
				r.noteGaps(u)
			}
		}
	}
	var wanted []*unit
	for _, f := range families {
		wanted = slices.Concat(wanted, f.before, f.after)
	}
	// A live Pod bears the present mutations, so others can only be tried on its template.
	subjects, unread := readSubjects(ctx, cluster, wanted, mutated)
	for _, s := range []*side{before, after} {
		s.requests = requestsOf(subjects, s.namespaces)
		if s == after && !mutated {
			for i := range s.requests {
				s.requests[i].body = before.requests[i].body
			}
		} else {
			j.mutate(ctx, s, mutated, r)
		}
	}
	differs := func(i int) bool {
		a, b := before.requests[i], after.requests[i]
		return a.body != b.body || !sameNamespace(a.namespace, b.namespace)
	}
	var asked [2][]*question
	for i := range families {
		families[i].ask(before, after, differs, &asked)
	}
	// A policy whose action alone changes is evaluated once, as the second round finds its outcomes known.
	j.answer(ctx, asked[0])
	j.answer(ctx, asked[1])
	for _, f := range families {
		for _, u := range f.decisive() {
			if f.changed() || mutated && u.enforces || len(f.asked) > 0 {
				r.noteDoubts(u, unread, cluster.Unserved)
			}
		}
		r.compare(f, subjects, after.namespaces)
	}
	r.Judged = len(r.judged)
	return ctx.Err()
}

func sameNamespace(a, b *corev1.Namespace) bool {
	return a == nil || b == nil || maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}
