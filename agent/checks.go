package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edict/edict/agent/internal/match"
	"github.com/edict/edict/agent/internal/watch"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/lua"
	"github.com/edict/edict/internal/problem"
)

// Checks are the readiness or liveness checks of a SveltosCluster. They are not safe for concurrent use.
type Checks struct {
	titles  []string
	jobs    []*job
	feeds   []*watch.Feed
	watches *watch.Set
	changed latest[struct{}]
}

// CompileChecks gives errors that start with field, the checks' place in the spec.
func CompileChecks(field string, specs []libv1.ClusterCheck) (*Checks, error) {
	c := &Checks{}
	for i, spec := range specs {
		title := fmt.Sprintf("%s[%d] (%s)", field, i, spec.Name)
		if strings.TrimSpace(spec.Condition) == "" {
			return nil, fmt.Errorf("%s: condition is empty; write a Lua script that defines the function evaluate", title)
		}
		script, err := lua.Compile(title+".condition", spec.Condition)
		if err != nil {
			return nil, err
		}
		p := &program{script: script}
		for n, selector := range spec.ResourceSelectors {
			compiled, err := match.Compile(fmt.Sprintf("%s.resourceSelectors[%d]", title, n), selector, match.Use{Bodies: true, Script: spec.Condition})
			if err != nil {
				return nil, err
			}
			p.selectors = append(p.selectors, compiled)
		}
		j := newJob(context.Background(), Spec{compiled: p})
		c.titles, c.jobs, c.feeds = append(c.titles, title), append(c.jobs, j), append(c.feeds, j.feeds...)
	}
	return c, nil
}

// Watch follows the selected objects until ctx ends, so that an evaluation sends no request. Call it once.
func (c *Checks) Watch(ctx context.Context, cluster Cluster) error {
	client, err := cluster.client()
	if err != nil {
		return err
	}
	c.watches = watch.NewSet(client, func() { c.changed.set(struct{}{}) })
	c.watches.Follow(ctx, c.feeds)
	return nil
}

// Evaluate waits for the first lists, and words the first check that does not pass.
// If none fails, an error means that the outcome of some check is unknown.
func (c *Checks) Evaluate(ctx context.Context) (failure string, unknown error) {
	for !c.take() {
		select {
		case <-c.changed.next():
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	for i, j := range c.jobs {
		var result struct {
			Pass    bool   `json:"pass"`
			Message string `json:"message"`
		}
		j.ctx = ctx
		var err error
		for _, selection := range j.selections {
			err = cmp.Or(err, selection.Update(ctx))
		}
		if err != nil {
			unknown = cmp.Or(unknown, err)
		} else if public, err := j.runScript(j.objects(), &result); err != nil {
			unknown = cmp.Or(unknown, err)
		} else if !result.Pass {
			return problem.Line(strings.TrimSuffix(c.titles[i]+" fails: "+public.Text(result.Message), ": "), maxMessage), nil
		}
	}
	if unknown != nil {
		return "", errors.New(problem.Line(unknown.Error(), maxMessage))
	}
	return "", nil
}

// take passes the changes on to the selections, once every feed has had its first list.
func (c *Checks) take() (synced bool) {
	c.watches.Freeze(func() {
		if synced = !slices.ContainsFunc(c.feeds, func(feed *watch.Feed) bool { return !feed.Synced() }); !synced {
			return
		}
		for _, j := range c.jobs {
			for i, selection := range j.selections {
				selection.Note(j.feeds[i].Take())
				selection.Retry()
			}
		}
	})
	return synced
}
