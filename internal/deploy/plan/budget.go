package plan

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// Budget is how many objects one change may delete from a cluster without approval. The zero value is the default.
type Budget struct {
	// Off lets all pass.
	Off bool
	// Most, if set, takes the place of the default rule.
	Most *int
}

// smallestShrink is the number of objects from which the default budget counts.
const smallestShrink = 5

// holdOverBudget holds all that a change would delete, if that is too much. Dropping a reference or a chart is no accident.
func (f facts) holdOverBudget(p *Plan) {
	var (
		counted             []*Step
		ofSources, ofCharts int
	)
	for _, s := range p.Objects {
		if !s.Leaving() || s.Action != Delete || s.Seen.Meta.Terminating || s.Stays() || f.Dropped(s.Entry) || f.expired(s.Entry) {
			continue
		}
		if counted = append(counted, s); s.Feature == configv1.FeatureHelm {
			ofCharts++
		} else {
			ofSources++
		}
	}
	if why := f.excess(p, ofSources, ofCharts); why != nil && !f.approved && !f.Withdrawing {
		for _, s := range counted {
			// A Namespace or CRD still waits for its turn to be looked into.
			if s.Hold == 0 || s.Hold == Order {
				s.Hold, s.Cause = OverBudget, why
			}
		}
	}
}

// excess counts a chart only if it shrinks, or a large one would hide the loss of every policy beside it.
func (f facts) excess(p *Plan, ofSources, ofCharts int) *problem.Problem {
	if most := f.PruneBudget.Most; f.PruneBudget.Off || most != nil && ofSources+ofCharts <= *most {
		return nil
	} else if most != nil {
		return problem.New(problem.Held, "the annotation %s allows %d", edictv1.PruneBudgetAnnotation, *most)
	}
	before, after := f.sizeBefore(), 0
	for _, item := range f.Items {
		if item.Want != nil {
			after++
		}
	}
	tooMuch := func(deleted int) *problem.Problem {
		if shrink := min(deleted, before-after); shrink < smallestShrink || 2*shrink <= before {
			return nil
		}
		return problem.New(problem.Held, "the profile would shrink from %d objects to %d", before, after)
	}
	if why := tooMuch(ofSources); why != nil {
		return why
	}
	for _, s := range p.Releases {
		if entry := s.Release.Entry; entry != nil {
			before, after = before+entry.SizeBefore, after+entry.SizeAfter
		}
	}
	return tooMuch(ofSources + ofCharts)
}

func (f facts) sizeBefore() int {
	size := 0
	for i := range f.Inventory.Objects {
		if entry := &f.Inventory.Objects[i]; entry.Kept == "" && entry.Feature() != configv1.FeatureHelm {
			size++
		}
	}
	return cmp.Or(f.Inventory.SizeBefore, size)
}

// noteSizes keeps the sizes from before a change until its deletions have ended, since they span several passes.
func (f facts) noteSizes(p *Plan, inPlace bool) {
	if slices.ContainsFunc(p.Objects, func(s *Step) bool { return s.Leaving() && !s.Stays() }) {
		p.Header.SizeBefore = f.sizeBefore()
		return
	}
	p.Header.SizeBefore = 0
	for _, s := range p.Releases {
		if entry := s.Release.Entry; entry != nil {
			entry.SizeBefore, entry.SizeAfter = 0, 0
		}
	}
	if inPlace && !slices.ContainsFunc(p.Releases, (*Step).Leaving) {
		p.Header.Inputs = f.inputs()
	}
}

func (c *Content) inputs() string {
	return object.Digest(c.Generation)[:8] + object.Digest(c.Wanted.Inputs)[:8]
}

// approval is the same on all clusters for an edit of the profile or its sources, so that one approval serves. If neither
// has changed the cause is the cluster's own, such as a label, and an approval that was left in Git must not fit it.
func (c *Content) approval() string {
	inputs, before := c.inputs(), c.Inventory.Inputs
	if inputs == before || c.Withdrawing && strings.HasPrefix(before, inputs[:8]) {
		return object.Digest(inputs, c.Owner.Mark(), c.Digest)[:10]
	}
	return object.Digest(inputs)[:10]
}
