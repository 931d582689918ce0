package promotion

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/tenant"
)

// Input is all that a decision goes by. None of it is changed.
type Input struct {
	// Promotion is valid. It needs its managedFields if a stage is Flagged.
	Promotion *configv1.ClusterPromotion
	// Profiles are those that it owns, by name.
	Profiles map[string]*configv1.ClusterProfile
	// Summaries are theirs, by profile and then by cluster.
	Summaries map[string]map[string]*configv1.ClusterSummary
	// Clusters are those of each stage, in the order of both.
	Clusters      [][]*libv1.SveltosCluster
	Interventions []edictv1.Intervention
	// Render gives what a spec comes to on all those clusters, from one reading of its sources.
	Render func(*configv1.Spec) Contents
	Now    time.Time
}

// Outcome is what to do, in the order of its fields. A failed write must stop the rest, as it shows that the input was stale.
type Outcome struct {
	// Write has the profiles to update, and without a resourceVersion those to create.
	Write, Delete []*configv1.ClusterProfile
	// Reset has the indexes of the stages that lose "approved: true".
	Reset  []int
	Status configv1.ClusterPromotionStatus
	Events []string
	// Wake is when a delay ends or a window opens, or zero.
	Wake time.Time
}

type decision struct {
	Input
	Outcome
	stages  []*stage
	present Contents
	run     run
}

// stage is one with its profile, which is nil before the stage is first entered.
type stage struct {
	*configv1.Stage
	index    int
	name     string
	stored   *configv1.ClusterProfile
	clusters []*libv1.SveltosCluster
	// spec and record are what the profile is to have, and verifies is set while it needs its verification profile.
	spec     *configv1.Spec
	record   record
	verifies bool
}

func (s *stage) has(r run) bool { return s.record.ID == r.ID }

func (s *stage) leaving() bool { return s.stored != nil && s.stored.DeletionTimestamp != nil }

func digestOf(spec *configv1.Spec) string { return short(object.Digest(object.JSON(spec))) }

// Decide takes the present content as far as it may go.
func Decide(in Input) Outcome {
	d := begin(in)
	var (
		current *stage
		waiting *wait
	)
	for _, s := range d.stages {
		if waiting == nil && !s.has(d.run) && !s.leaving() {
			s.record = record{run: d.run, Entered: d.Now, Flag: s.record.Flag, Options: s.record.Options}
			d.tell("stage %s is entered with content %s", s.Name, d.run.ID)
		}
		checking := s.record.Checks > 0
		s.record.Checks, s.record.Orphaned, s.record.Flag = 0, false, s.record.Flag.follow(d.Promotion, s.Stage, d.run)
		if s.has(d.run) {
			s.record.run, s.spec = d.run, &d.Promotion.Spec.ProfileSpec
		} else {
			d.admitJoiners(s)
		}
		if waiting == nil {
			current, waiting = s, d.advance(s, checking)
		}
		if s.spent(d.run) {
			d.Reset = append(d.Reset, s.index)
		}
	}
	d.writeProfiles()
	d.describe(current, waiting)
	return d.Outcome
}

// begin reads the stages' records, and finds the run that the present content belongs to.
func begin(in Input) *decision {
	p := in.Promotion
	d := &decision{Input: in, present: in.Render(&p.Spec.ProfileSpec)}
	d.Now = d.Now.UTC()
	for i := range p.Spec.Stages {
		s := &stage{Stage: &p.Spec.Stages[i], index: i, name: Profile(p, &p.Spec.Stages[i]).Name, clusters: in.Clusters[i], spec: &p.Spec.ProfileSpec}
		d.stages = append(d.stages, s)
		if s.stored = in.Profiles[s.name]; s.stored == nil {
			continue
		}
		var found bool
		if s.record, found = recordOf(s.stored); found {
			s.spec = contentSpec(s.stored, s.record.Checks)
			continue
		}
		// Nothing has held this profile back, so it has its present content already.
		s.spec = contentSpec(s.stored, leftChecks(p, s.Stage, s.stored))
		s.record = record{run: d.start("", s.spec), Entered: d.Now}
	}
	// The first stage has the newest run. Another's matters when a change is taken back, or the first stage is new.
	var runs []run
	for _, s := range d.stages {
		runs = append(runs, s.record.run)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Profiles)) {
		r, _ := recordOf(in.Profiles[name])
		runs = append(runs, r.run)
	}
	spec := digestOf(&p.Spec.ProfileSpec)
	for _, r := range runs {
		if next, same := r.follow(spec, d.present); same {
			d.run = next
			return d
		}
	}
	d.run = d.start(runs[0].ID, &p.Spec.ProfileSpec)
	return d
}

// start leaves out the clusters that have never answered. They join later.
func (d *decision) start(earlier string, spec *configv1.Spec) run {
	present := maps.Clone(d.Render(spec))
	for _, c := range slices.Concat(d.Clusters...) {
		if !c.Status.Ready {
			delete(present, selection.ID(c))
		}
	}
	return newRun(earlier, digestOf(spec), present)
}

// admitJoiners gives the new clusters of a stage that is behind what was promoted to it, if the sources still give that.
func (d *decision) admitJoiners(s *stage) {
	joined := func(c *libv1.SveltosCluster) bool {
		_, known := s.record.Contents[selection.ID(c)]
		return !known && c.Status.Ready
	}
	if s.record.ID != "" && slices.ContainsFunc(s.clusters, joined) {
		s.record.run, _ = s.record.follow(digestOf(s.spec), d.Render(s.spec))
	}
}

// specOf is that of the stage's profile. Its selector is always the present one, since a
// cluster that moves between stages would otherwise be in none, or in two, for a time.
func specOf(s *stage) configv1.Spec {
	spec := *s.spec
	spec.ClusterSelector = s.ClusterSelector
	spec.ValidateHealths = slices.Concat(spec.ValidateHealths, stepsOf(s.Stage).PostDelayHealthChecks[:s.record.Checks])
	return spec
}

// writeProfiles lists the stages first, so that a cluster has its new profile before it loses its old one.
func (d *decision) writeProfiles() {
	wanted := map[string]bool{}
	for _, s := range d.stages {
		// One that takes a cluster from another stage is made early, and held, so that nothing is withdrawn there.
		if wanted[s.name] = true; s.stored != nil || s.has(d.run) || d.takesOver(s) {
			d.writeStage(s)
		}
		if s.verifies {
			verification := verificationProfile(d.Promotion, s.Stage)
			wanted[verification.Name] = true
			d.write(verification, nil)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Profiles)) {
		if profile := d.Profiles[name]; !wanted[name] && profile.DeletionTimestamp == nil {
			d.retire(profile)
		}
	}
}

func (d *decision) takesOver(s *stage) bool {
	return slices.ContainsFunc(d.stages, func(other *stage) bool {
		return slices.ContainsFunc(s.clusters, func(c *libv1.SveltosCluster) bool {
			return d.Summaries[other.name][selection.ID(c)] != nil && !slices.Contains(other.clusters, c)
		})
	})
}

func (d *decision) writeStage(s *stage) {
	profile, dropped := Profile(d.Promotion, s.Stage), s.record.Options
	s.record.Options = slices.DeleteFunc(options(), func(key string) bool { return !metav1.HasAnnotation(profile.ObjectMeta, key) })
	profile.Spec, profile.Annotations[configv1.PromotedAnnotation] = specOf(s), object.JSON(s.record)
	d.write(profile, dropped)
}

// write keeps the labels and annotations that others have put on a profile.
func (d *decision) write(profile *configv1.ClusterProfile, dropped []string) {
	stored := d.Profiles[profile.Name]
	if stored == nil {
		d.Write = append(d.Write, profile)
		return
	}
	next := disowned(stored)
	maps.DeleteFunc(next.Annotations, func(key, _ string) bool { return slices.Contains(dropped, key) })
	for key, value := range profile.Annotations {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
	next.Spec = profile.Spec
	tenant.Of(profile.Labels).Label(next.Labels)
	d.update(next)
}

// disowned is a copy without Sveltos's owner reference, for which the garbage collector would delete the profile.
func disowned(profile *configv1.ClusterProfile) *configv1.ClusterProfile {
	next := profile.DeepCopy()
	next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == configv1.ClusterPromotionKind })
	return next
}

func (d *decision) update(next *configv1.ClusterProfile) {
	if next.DeletionTimestamp == nil && !equality.Semantic.DeepEqual(next, d.Profiles[next.Name]) {
		d.Write = append(d.Write, next.DeepCopy())
	}
}

// retire deletes a profile that no stage has. It stays on the clusters whose new stage the content has yet to reach.
func (d *decision) retire(profile *configv1.ClusterProfile) {
	had, unusable := selection.Of(profile)
	next := disowned(profile)
	next.Spec.ClusterSelector, next.Spec.ClusterRefs = metav1.LabelSelector{}, nil
	for _, s := range d.stages {
		for _, c := range s.clusters {
			if !s.has(d.run) && !IsVerification(profile) && (d.Summaries[profile.Name][selection.ID(c)] != nil || unusable == nil && had.Include(c)) {
				next.Spec.ClusterRefs = append(next.Spec.ClusterRefs, c.Type().Reference(c.Namespace, c.Name))
			}
		}
	}
	if next.Spec.ClusterRefs == nil {
		d.Delete = append(d.Delete, profile)
	} else {
		d.update(next)
	}
}

// Preserve is for a deleted promotion whose profiles stay. One that has the present content becomes an ordinary profile.
// Any other keeps its record, or the deletion would promote what never passed.
func Preserve(in Input) Outcome {
	d := begin(in)
	for _, name := range slices.Sorted(maps.Keys(d.Profiles)) {
		next := disowned(d.Profiles[name])
		r, found := recordOf(next)
		switch {
		case IsVerification(next):
			d.Delete = append(d.Delete, d.Profiles[name])
			continue
		case found && r.ID == d.run.ID && len(d.present) > 0 && !slices.Contains(slices.Collect(maps.Values(d.present)), ""):
			next.Spec.ValidateHealths = contentSpec(next, r.Checks).ValidateHealths
			delete(next.Annotations, configv1.PromotedAnnotation)
		case found:
			r.Orphaned = true
			next.Annotations[configv1.PromotedAnnotation] = object.JSON(r)
		}
		d.update(next)
	}
	return d.Outcome
}
