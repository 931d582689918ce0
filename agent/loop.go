package agent

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/edict/edict/agent/internal/watch"
)

// loop decides which jobs run when. It evaluates nothing itself, so no script holds it up.
type loop struct {
	client  rest.Interface
	watches *watch.Set
	work    sync.WaitGroup

	changed  latest[struct{}]
	finished chan []*job
	verdicts latest[[]Verdict]

	jobs      []*job
	published []Verdict
	version   serverVersion
	// polled is nil unless the agent asks for the version itself.
	polled      chan serverVersion
	stopPolling context.CancelFunc
}

func newLoop(client rest.Interface) *loop {
	l := &loop{client: client, finished: make(chan []*job)}
	l.watches = watch.NewSet(client, func() { l.changed.set(struct{}{}) })
	return l
}

func (l *loop) run(ctx context.Context, inputs <-chan Input) {
	defer l.watches.Wait()
	defer l.work.Wait()
	for {
		now := time.Now()
		l.watches.Freeze(func() { l.schedule(ctx, now) })
		select {
		case input := <-inputs:
			l.accept(ctx, input.Specs)
			l.followVersion(ctx, input.Version)
			l.publish()
		case round := <-l.finished:
			for _, j := range round {
				j.end(time.Now())
			}
			l.publish()
		case l.version = <-l.polled:
		case <-l.changed.next():
		case <-l.alarm(now):
		case <-ctx.Done():
			return
		}
	}
}

// accept keeps the job of each spec that has not changed.
func (l *loop) accept(ctx context.Context, specs []Spec) {
	old := make(map[Ref]*job, len(l.jobs))
	for _, j := range l.jobs {
		old[j.spec.Ref] = j
	}
	l.jobs = make([]*job, len(specs))
	var feeds []*watch.Feed
	for i, spec := range specs {
		j := old[spec.Ref]
		if j != nil && j.spec.Refusal == spec.Refusal && j.spec.User == spec.User && slices.Equal(j.spec.Absent, spec.Absent) {
			delete(old, spec.Ref)
		} else {
			j = newJob(ctx, spec)
			j.client, j.inbox.changed = l.client, func() { l.changed.set(struct{}{}) }
		}
		l.jobs[i], feeds = j, append(feeds, j.feeds...)
	}
	for _, j := range old {
		j.cancel()
	}
	l.watches.Follow(ctx, feeds)
}

func (l *loop) followVersion(ctx context.Context, given string) {
	poll := given == "" && slices.ContainsFunc(l.jobs, (*job).needsVersion)
	if poll && l.polled != nil {
		return
	}
	if l.polled != nil {
		l.stopPolling()
	}
	l.version, l.polled = serverVersion{text: given}, nil
	if poll {
		polled := make(chan serverVersion)
		ctx, l.stopPolling = context.WithCancel(ctx)
		l.polled = polled
		l.work.Go(func() { pollVersion(ctx, l.client, polled) })
	}
}

// schedule starts a round for each cohort that has something to do. The feeds
// are frozen, so all jobs of a round see the same moment.
func (l *loop) schedule(ctx context.Context, now time.Time) {
	for _, cohort := range cohorts(l.jobs) {
		if slices.ContainsFunc(cohort, func(j *job) bool { return !j.ready(l.version, now) }) {
			continue
		}
		round := slices.DeleteFunc(cohort, func(j *job) bool { return !j.begin(l.version, now) })
		if len(round) == 0 {
			continue
		}
		l.work.Go(func() {
			var runs sync.WaitGroup
			for _, j := range round {
				runs.Go(j.run)
			}
			if runs.Wait(); ctx.Err() != nil {
				// A script that was cut short has no verdict.
				return
			}
			select {
			case l.finished <- round:
			case <-ctx.Done():
			}
		})
	}
}

// cohorts groups the jobs that are tied to each other, directly or through a third.
func cohorts(jobs []*job) [][]*job {
	leaders := make([]int, len(jobs))
	leaderOf := func(i int) int {
		for leaders[i] != i {
			i = leaders[i]
		}
		return i
	}
	first := map[string]int{}
	for i, j := range jobs {
		if leaders[i] = i; !j.restUntil.IsZero() {
			continue
		}
		for _, tie := range j.spec.compiled.ties {
			if other, tied := first[tie]; tied {
				leaders[leaderOf(i)] = leaderOf(other)
			} else {
				first[tie] = i
			}
		}
	}
	groups := make([][]*job, len(jobs))
	for i, j := range jobs {
		groups[leaderOf(i)] = append(groups[leaderOf(i)], j)
	}
	return slices.DeleteFunc(groups, func(group []*job) bool { return group == nil })
}

// alarm rings at the next time that a job waits for. It is nil if there is none.
func (l *loop) alarm(now time.Time) <-chan time.Time {
	var next time.Time
	for _, j := range l.jobs {
		for _, at := range []time.Time{j.dueAt, j.restUntil} {
			if at.After(now) && (next.IsZero() || at.Before(next)) {
				next = at
			}
		}
	}
	if next.IsZero() {
		return nil
	}
	return time.After(time.Until(next))
}

func (l *loop) publish() {
	var verdicts []Verdict
	for _, j := range l.jobs {
		if j.verdict != nil {
			verdicts = append(verdicts, *j.verdict)
		}
	}
	if !reflect.DeepEqual(verdicts, l.published) {
		l.published = verdicts
		l.verdicts.set(verdicts)
	}
}
