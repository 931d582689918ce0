package impact

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine"
)

// runSize bounds the objects of one run of a command, and so its memory.
const runSize = 2000

const endsInError = "it ends in an error, which admission may take for a refusal: "

// outcome is what one policy says of one object. The zero value is that of an object which it does not match.
type outcome struct {
	matched bool
	// violated has the rules that the object fails.
	violated []violation
	// unknown says why some rule gave no verdict.
	unknown string
}

type violation struct{ rule, message string }

// question is one policy and one request.
type question struct {
	*unit
	*request
	outcome
	key string
}

// run is some policies and the requests that one evaluation gives them.
type run struct {
	units     []*unit
	requests  []*request
	questions []*question
}

// outcomes has those of a run, by unit and request.
type outcomes map[*unit]map[*request]outcome

func (o outcomes) edit(u *unit, r *request, change func(*outcome)) {
	if o[u] == nil {
		o[u] = map[*request]outcome{}
	}
	one := o[u][r]
	one.matched = true
	change(&one)
	o[u][r] = one
}

// answer gives each question its outcome. Of questions that a policy cannot tell apart, one is put to the engine.
func (j *Judge) answer(ctx context.Context, questions []*question) {
	var open []*question
	keys, taken := newKeys(), map[string]bool{}
	for _, q := range questions {
		q.key = keys.of(q)
		if _, known := j.known.Load(q.key); !known && !taken[q.key] && q.missing == nil {
			taken[q.key], open = true, append(open, q)
		}
	}
	var all sync.WaitGroup
	for _, r := range runsOf(open) {
		all.Go(func() {
			if j.runs.Acquire(ctx, 1) != nil {
				return
			}
			defer j.runs.Release(1)
			found := evaluate(ctx, r.units, r.requests)
			for _, q := range r.questions {
				j.known.Store(q.key, found[q.unit][q.request])
			}
		})
	}
	all.Wait()
	for _, q := range questions {
		if found, known := j.known.Load(q.key); known {
			q.outcome = found.(outcome)
		} else {
			q.unknown = cmp.Or(q.missing, ctx.Err()).Error()
		}
	}
}

// runsOf has the legacy policies share runs, as most of their time is the command's start. A custom kind can end a run, so it has its own.
func runsOf(questions []*question) (runs []*run) {
	type key struct {
		unit *unit
		kind kube.Resource
	}
	groups, order := map[key]map[*request][]*question{}, map[key][]*request{}
	for _, q := range questions {
		var k key
		if q.name.Group != policyengine.LegacyGroup {
			k.unit = q.unit
		}
		if !scheme.Scheme.IsGroupRegistered(q.resource.Group) {
			k.kind = q.resource
		}
		if groups[k] == nil {
			groups[k] = map[*request][]*question{}
		}
		if groups[k][q.request] = append(groups[k][q.request], q); len(groups[k][q.request]) == 1 {
			order[k] = append(order[k], q.request)
		}
	}
	for k, requests := range order {
		for part := range slices.Chunk(requests, runSize) {
			r := &run{requests: part}
			for _, request := range part {
				for _, q := range groups[k][request] {
					if r.questions = append(r.questions, q); !slices.Contains(r.units, q.unit) {
						r.units = append(r.units, q.unit)
					}
				}
			}
			runs = append(runs, r)
		}
	}
	return runs
}

// evaluate never fails: what a failure keeps from being judged is unknown.
func evaluate(ctx context.Context, units []*unit, requests []*request) outcomes {
	judge := judgeNatively
	switch units[0].engine {
	case policyengine.Kyverno():
		judge = askKyverno
	case policyengine.Gatekeeper():
		judge = askGator
	}
	found, err := judge(ctx, units, requests)
	if err == nil {
		return found
	}
	found = outcomes{}
	for _, u := range units {
		if len(units) > 1 {
			// One policy must not spoil the others.
			found[u] = evaluate(ctx, []*unit{u}, requests)[u]
			continue
		}
		for _, r := range requests {
			found.edit(u, r, func(o *outcome) { o.unknown = err.Error() })
		}
	}
	return found
}
