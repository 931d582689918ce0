package preview

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/preview/output"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// visitor is the look at one cluster.
type visitor struct {
	*planner
	*member
	conn   *kube.Connection
	result output.Plan
	// takers are the profiles that would create or adopt each object.
	takers map[output.Name]*job

	updates     updates
	tightenings map[output.Name]*policyengine.Tightening
	// writes has what each object would become, with nil for a deletion.
	writes map[object.Key]map[string]any
}

// preview connects only to a cluster in which something may change.
func (p *planner) preview(ctx context.Context, m *member) *output.Plan {
	v := &visitor{planner: p, member: m, takers: map[output.Name]*job{}, tightenings: map[output.Name]*policyengine.Tightening{}, writes: map[object.Key]map[string]any{}}
	connect := sync.OnceValue(func() (err error) {
		if v.conn, err = p.connect(ctx, m.cluster); err != nil {
			p.fail(output.Finding{Clusters: []string{m.name}, Message: "what would change is unknown: " + err.Error()})
		}
		return err
	})
	for _, j := range m.jobs {
		if !j.concerned {
			continue
		}
		for _, warning := range slices.Concat(driftPolicy(j.profile).Warnings, j.desired.Warnings, j.desired.Unmatched(nil)) {
			p.warn(p.locate(j.profile, m.name, warning))
		}
		for _, feature := range configv1.Features() {
			for _, cause := range j.desired.Problems(feature) {
				p.fail(p.locate(j.profile, m.name, cause))
			}
		}
		changes := len(v.result.Changes)
		switch {
		case j.restsWholly(), !j.wanted && selection.Empty(j.inventory()):
		case j.idle:
			p.warn(p.locate(j.profile, m.name, remark("spec.syncMode", "nothing would change, as %s", j.whyIdle())))
		case connect() == nil:
			v.previewJob(ctx, j)
		}
		changes = len(v.result.Changes) - changes
		if pause := j.pause(m); pause != "" && changes > 0 {
			p.warn(p.locate(j.profile, m.name, remark("", "the changes wait, as %s", pause)))
		}
		if j.wanted && !j.idle {
			v.compareProbes(ctx, j, changes > 0)
		}
	}
	v.findGenerated(ctx)
	v.foldDefinitions()
	v.findViolations(ctx)
	v.findRetiring(ctx)
	v.findImpact(ctx)
	return &v.result
}

func (j *job) whyIdle() string {
	switch {
	case j.spec.SyncMode == configv1.SyncModeDryRun:
		return "spec.syncMode is DryRun"
	case j.wanted:
		return "spec.syncMode is OneTime, and it has been deployed"
	}
	return "its withdrawal is abandoned"
}

func (j *job) pause(m *member) string {
	_, annotated := j.profile.Annotations[configv1.PausedAnnotation]
	switch {
	case m.cluster.Spec.Paused:
		return "the cluster is paused"
	case annotated || selection.Paused(j.profile):
		return "the profile is paused"
	}
	return ""
}

func (v *visitor) previewJob(ctx context.Context, j *job) {
	request := deploy.Request{
		Options: j.options(), Remote: v.conn, State: v.engine.NewState(j.owner.Summary), Neighbours: neighbours{v.member},
		Wanted: v.engine.Resolve(ctx, j.desired), Inventory: configv1.Inventory{ClusterUID: v.conn.Health().UID},
	}
	defer request.State.Subscription.Clear()
	// An inventory says nothing of another cluster at the same address.
	if inventory := j.inventory(); inventory != nil && inventory.ClusterUID == request.Inventory.ClusterUID {
		request.Inventory = *inventory
	}
	preview := v.engine.Preview(ctx, request)
	for _, cause := range preview.Problems {
		v.fail(v.locate(j.profile, v.name, cause))
	}
	for _, warning := range slices.Concat(preview.Warnings, preview.Held) {
		v.warn(v.locate(j.profile, v.name, warning))
	}
	for _, o := range preview.ChartProbes {
		v.listProbe(j, o, "to be run with its chart")
	}
	for i := range preview.Changes {
		// Behind a source that is broken, the hub deploys none of the objects.
		if c := &preview.Changes[i]; c.Feature == configv1.FeatureHelm || j.spec.ContinueOnError || len(j.desired.ObjectProblems)+len(j.desired.KustomizeProblems) == 0 {
			v.add(ctx, j, c)
		}
	}
}

func nameOf(id object.ID) output.Name {
	return output.Name{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Local: id.Local}
}

func idOf(n output.Name) object.ID {
	return object.ID{Key: object.Key{GroupKind: schema.GroupKind{Group: n.Group, Kind: n.Kind}, Namespace: n.Namespace, Name: n.Name}, Local: n.Local}
}

// add words a step of the hub's plan, if it changes anything.
func (v *visitor) add(ctx context.Context, j *job, change *deploy.Change) {
	name, release := nameOf(change.ID), ""
	if change.In.Name != "" {
		release = change.In.NamespacedName().String()
	}
	c := output.Change{
		Action: change.Outcome(), Profile: object.ProfileTitle(j.owner.Profile), Name: name, Release: release, Clusters: []string{v.name},
		Note: change.Note(), Diff: change.Diff, Held: change.Hold.Lasts(),
	}
	switch {
	case change.Problem != nil:
		_, place := j.originOf(name)
		v.fail(v.locate(j.profile, v.name, change.Problem.OrAt(place)))
		v.warn(v.locate(j.profile, v.name, remark("", "until its errors are corrected, the hub may hold back its other changes, deletions included")))
		return
	case c.Action == configv1.ActionInstall:
		c.Note = "version " + change.Version
	case c.Action == configv1.ActionDelete:
		c.TakesAlong = takenAlong(v.name, change.Seen.Contents)
	case c.Action == configv1.ActionUpdate && change.Next != nil:
		v.updates.note(change.Live, change.Next)
		if t := policyengine.Tightens(change.Live, change.Next); t != nil {
			v.tightenings[output.Tightened(t)] = t
			if span, _ := selection.EnforceWhenClean(j.profile); span > 0 {
				c.Note = strings.TrimSpace(c.Note + "\nit stays in Audit until the reports have been clean for " + span.String())
			}
		}
	case c.Action != configv1.ActionNone:
	case change.Action == plan.Adopt:
		c.Action, c.Note = output.Adopt, "it exists already, as it is wanted"
	case change.Stays():
		c.Action = output.Leave
	default:
		return
	}
	// No claim stands in the way of two profiles that both come for something new.
	if slices.Contains([]configv1.ReportAction{configv1.ActionCreate, configv1.ActionInstall, output.Adopt}, c.Action) && (release == "" || c.IsRelease()) {
		if first := v.takers[name]; first != nil && first != j {
			origin, place := j.originOf(name)
			v.fail(v.locate(j.profile, v.name, conflict(idOf(name), origin, first.owner.Profile).At(place)))
			return
		}
		v.takers[name] = j
	}
	// A chart's CRDs would fill the plan.
	if c.Action == configv1.ActionInstall || c.Action == configv1.ActionCreate && (release == "" || change.ID.GroupKind != object.CRDKind) {
		c.Diff = j.contentOf(name, change.Want)
	}
	v.result.Changes = append(v.result.Changes, c)
	v.noteWrite(ctx, j, change, c.Action)
}

// find gives what is wanted under a name, which is an object or a release.
func (j *job) find(name output.Name) (found *revision.Object, release int) {
	id := idOf(name)
	for _, o := range j.desired.Objects {
		if o.Local == id.Local && (o.Key.Scoped(true) == id.Key || o.Key.Scoped(false) == id.Key) && (found == nil || o.Tier < found.Tier) {
			found = o
		}
	}
	return found, slices.IndexFunc(j.desired.Releases, func(r *revision.Release) bool { return r.Key() == id.Key })
}

// originOf gives nothing for an object of a chart.
func (j *job) originOf(name output.Name) (words string, place problem.Place) {
	o, release := j.find(name)
	if o != nil {
		return o.Origin.String(), o.Origin.Place()
	} else if release >= 0 {
		place.Field = j.desired.Releases[release].Field
	}
	return place.Field, place
}

// contentOf is a new object, or a new release's values, as a diff from nothing.
func (j *job) contentOf(name output.Name, o *revision.Object) string {
	var content map[string]any
	if _, i := j.find(name); o != nil {
		body := o.Body()
		// A chart's object has this mark already, which would keep clusters from sharing the change.
		object.Label(edictv1.RegistrationLabel).Remove(body)
		if len(object.Wrap(body).GetLabels()) == 0 {
			object.Wrap(body).SetLabels(nil)
		}
		content = concealObject(body, o.Sensitive, j.desired.Redactor)
	} else if i >= 0 {
		content = conceal(j.desired.Releases[i].Values, j.desired.Releases[i].Sensitive, j.desired.Redactor)
	}
	if len(content) == 0 {
		return ""
	}
	// It came from a decoder.
	text, _ := yaml.Marshal(content)
	return "+" + strings.ReplaceAll(strings.TrimSuffix(j.desired.Redactor.Text(string(text)), "\n"), "\n", "\n+") + "\n"
}

// takenAlong lists what goes with a CRD or Namespace and is not the plan's own deletion. The rule allows that only of what controllers derived.
func takenAlong(cluster string, contents *plan.Contents) []output.Contents {
	if contents == nil {
		return nil
	}
	var names []output.Name
	for id, meta := range contents.Objects {
		if meta.Derived {
			names = append(names, nameOf(id))
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.SortFunc(names, func(a, b output.Name) int { return cmp.Compare(a.String(), b.String()) })
	return []output.Contents{{Cluster: cluster, Objects: names}}
}
