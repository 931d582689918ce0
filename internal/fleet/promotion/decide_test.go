package promotion

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
)

// fleet stands in for the API server and the clusters. A cluster's env is the first letter of its name.
type fleet struct {
	*testing.T
	Input
	outcome Outcome
	// gives is what the sources render for each cluster, and runs what each has deployed.
	gives, runs Contents
	// stuck clusters do not look at their profile, and failing ones fail with that reason.
	stuck   map[string]bool
	failing map[string]string
}

func newFleet(t *testing.T, trigger string) *fleet {
	f := &fleet{T: t, gives: Contents{"f/s1": "1", "f/p1": "1"}, runs: Contents{}, stuck: map[string]bool{}, failing: map[string]string{}}
	f.Promotion, f.Now = &configv1.ClusterPromotion{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	f.Profiles, f.Summaries = map[string]*configv1.ClusterProfile{}, map[string]map[string]*configv1.ClusterSummary{}
	f.Render = func(*configv1.Spec) Contents { return maps.Clone(f.gives) }
	f.stages(stageText("staging", "s", trigger), stageText("prod", "p", ""))
	return f
}

func stageText(name, env, trigger string) string {
	return "{name: " + name + ", clusterSelector: {matchLabels: {env: " + env + "}}, trigger: " + cmp.Or(trigger, "null") + "}"
}

func (f *fleet) stages(stages ...string) {
	f.Promotion.Spec.Stages = nil
	if err := yaml.UnmarshalStrict([]byte("["+strings.Join(stages, ", ")+"]"), &f.Promotion.Spec.Stages); err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) clusters(include func(*libv1.SveltosCluster) bool) (found []*libv1.SveltosCluster) {
	for _, id := range slices.Sorted(maps.Keys(f.gives)) {
		c := &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "f", Name: id[2:], Labels: map[string]string{"env": id[2:3]}}}
		if c.Status.Ready = true; include(c) {
			found = append(found, c)
		}
	}
	return found
}

func (f *fleet) edit(content string) {
	for id := range f.gives {
		f.gives[id] = content
	}
}

// settle lets the promotion and the clusters take turns, and fails if the promotion goes on writing.
func (f *fleet) settle() {
	f.Helper()
	for range 12 {
		f.Clusters = nil
		for _, s := range f.Promotion.Spec.Stages {
			selector := labels.SelectorFromSet(s.ClusterSelector.MatchLabels)
			f.Clusters = append(f.Clusters, f.clusters(func(c *libv1.SveltosCluster) bool { return selector.Matches(labels.Set(c.Labels)) }))
		}
		f.outcome = Decide(f.Input)
		f.Promotion.Status = f.outcome.Status
		for _, profile := range f.outcome.Write {
			profile.Generation++
			f.Profiles[profile.Name] = profile
		}
		for _, profile := range f.outcome.Delete {
			delete(f.Profiles, profile.Name)
			delete(f.Summaries, profile.Name)
		}
		for _, i := range f.outcome.Reset {
			f.Promotion.Spec.Stages[i].Trigger.Manual.Approved = nil
		}
		f.deploy()
	}
	if len(f.outcome.Write)+len(f.outcome.Delete)+len(f.outcome.Reset)+len(f.outcome.Events) > 0 {
		f.Fatalf("it does not come to rest: %+v", f.outcome)
	}
}

func (f *fleet) deploy() {
	for name, profile := range f.Profiles {
		targets, _ := selection.Of(profile)
		summaries := map[string]*configv1.ClusterSummary{}
		for _, c := range f.clusters(targets.Include) {
			id, reason := selection.ID(c), edictv1.ReasonProvisioned
			if held := Gate(profile, id, f.gives[id]); held != nil && !f.stuck[id] {
				reason = edictv1.ReasonQueued
			} else if !f.stuck[id] {
				f.runs[id], reason = f.gives[id], cmp.Or(f.failing[id], reason)
			}
			summary := &configv1.ClusterSummary{Spec: configv1.ClusterSummarySpec{ProfileGeneration: profile.Generation}}
			summary.Status.WasReady, summary.Status.Conditions = []string{f.runs[id]}, []metav1.Condition{{Type: edictv1.ConditionReady, Reason: reason}}
			if summaries[id] = summary; reason == edictv1.ReasonProvisioned {
				summary.Status.Conditions[0].Status = metav1.ConditionTrue
			} else if reason == edictv1.ReasonRolledBack {
				summary.Status.Conditions = append(summary.Status.Conditions, metav1.Condition{Type: edictv1.ConditionRolledBack, Status: metav1.ConditionTrue})
			}
		}
		f.Summaries[name] = summaries
	}
}

// expect settles, and takes what the clusters run in the order of their names.
func (f *fleet) expect(reason, runs string) {
	f.Helper()
	f.settle()
	var got []string
	for _, id := range slices.Sorted(maps.Keys(f.gives)) {
		got = append(got, id[2:]+"="+f.runs[id])
	}
	if ready := meta.FindStatusCondition(f.Promotion.Status.Conditions, edictv1.ConditionReady); ready.Reason != reason || strings.Join(got, " ") != runs {
		f.Fatalf("%s with %v, want %s with %s; it says: %s", ready.Reason, got, reason, runs, ready.Message)
	}
}

func (f *fleet) approve(namespace string) {
	f.Interventions = append(f.Interventions, edictv1.Intervention{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
		Spec:       edictv1.InterventionSpec{Action: edictv1.InterventionApprove, Profile: "x-staging", Approves: f.Promotion.Status.Content},
	})
}

func (f *fleet) flag(value bool, manager string, operation metav1.ManagedFieldsOperationType) {
	f.Promotion.Spec.Stages[0].Trigger.Manual.Approved = &value
	f.Promotion.ManagedFields = nil
	text := `[{manager: ` + manager + `, operation: ` + string(operation) + `, fieldsV1: {"f:spec": {"f:stages": {'k:{"name":"staging"}': {"f:trigger": {"f:manual": {"f:approved": {}}}}}}}}]`
	if err := yaml.Unmarshal([]byte(text), &f.Promotion.ManagedFields); err != nil {
		f.Fatal(err)
	}
}

const (
	done     = edictv1.ReasonProvisioned
	approval = configv1.ReasonAwaitingApproval
)

// Each case begins with content 1 in both stages, and an approval between them.
func TestAfterAPromotion(t *testing.T) {
	for name, steps := range map[string]func(*fleet){
		"an approval is for one content": func(f *fleet) {
			f.edit("2")
			f.expect(approval, "p1=1 s1=2")
			f.approve("f")
			f.edit("3")
			f.expect(approval, "p1=1 s1=3")
		},
		"an old approval does not count when its content comes back": func(f *fleet) {
			f.edit("2")
			f.settle()
			f.approve("f")
			f.expect(done, "p1=2 s1=2")
			f.edit("1")
			f.expect(approval, "p1=2 s1=1")
		},
		"an approval from another namespace": func(f *fleet) {
			f.edit("2")
			f.settle()
			f.approve("other")
			f.expect(approval, "p1=1 s1=2")
		},
		"Ready with older content": func(f *fleet) {
			f.stages(stageText("staging", "s", ""), stageText("prod", "p", ""))
			f.stuck["f/s1"] = true
			f.edit("2")
			f.expect(edictv1.ReasonProvisioning, "p1=1 s1=1")
		},
		"any other reason holds the stage": func(f *fleet) {
			f.edit("2")
			f.settle()
			f.approve("f")
			for _, reason := range []string{edictv1.ReasonUnconfirmed, edictv1.ReasonRolledBack, edictv1.ReasonUnreachable} {
				f.failing["f/s1"] = reason
				f.deploy()
				f.expect(reason, "p1=1 s1=2")
			}
		},
		"a rollback in a stage that has passed": func(f *fleet) {
			f.gives["f/q1"] = "1"
			f.stages(stageText("staging", "s", ""), stageText("next", "q", "{auto: {delay: 1h}}"), stageText("prod", "p", ""))
			f.edit("2")
			f.expect(configv1.ReasonDelayed, "p1=1 q1=2 s1=2")
			f.failing["f/s1"], f.Now = edictv1.ReasonRolledBack, f.Now.Add(time.Hour)
			f.deploy()
			f.expect(edictv1.ReasonRolledBack, "p1=1 q1=2 s1=2")
			clear(f.failing)
			f.expect(done, "p1=2 q1=2 s1=2")
		},
		"an edit for the later stage alone": func(f *fleet) {
			f.gives["f/p1"] = "2"
			f.expect(approval, "p1=1 s1=1")
			f.approve("f")
			f.expect(done, "p1=2 s1=1")
		},
		"the fix of a later stage's broken content": func(f *fleet) {
			f.gives["f/s1"], f.gives["f/p1"] = "2", ""
			f.settle()
			f.approve("f")
			f.settle()
			f.gives["f/p1"] = "2"
			f.expect(approval, "p1=1 s1=2")
		},
		"a source that is unreadable for a time": func(f *fleet) {
			f.edit("2")
			f.settle()
			f.approve("f")
			f.edit("")
			f.deploy()
			f.expect(edictv1.ReasonQueued, "p1=1 s1=2")
			f.edit("2")
			f.expect(done, "p1=2 s1=2")
		},
		"a change that is taken back": func(f *fleet) {
			f.edit("2")
			f.settle()
			f.edit("1")
			f.expect(done, "p1=1 s1=1")
		},
		"a cluster joins": func(f *fleet) {
			f.gives["f/p2"] = "own"
			f.expect(done, "p1=1 p2=own s1=1")
		},
		"a cluster joins along with an edit": func(f *fleet) {
			f.gives["f/p2"], f.gives["f/s1"] = "2", "2"
			f.expect(approval, "p1=1 p2= s1=2")
		},
		"every cluster is replaced": func(f *fleet) {
			f.gives = Contents{"f/s2": "2", "f/p2": "2"}
			f.expect(approval, "p2= s2=2")
		},
		"a garbled record lets nothing through": func(f *fleet) {
			f.edit("2")
			f.Profiles["x-prod"].Annotations[configv1.PromotedAnnotation] = "{"
			f.expect(approval, "p1=1 s1=2")
		},
		"profiles that Sveltos has left": func(f *fleet) {
			for _, profile := range f.Profiles {
				profile.Annotations, profile.OwnerReferences = nil, []metav1.OwnerReference{{Kind: configv1.ClusterPromotionKind}}
			}
			f.Interventions = nil
			if f.expect(done, "p1=1 s1=1"); len(f.Profiles["x-prod"].OwnerReferences) > 0 {
				f.Error("the owner reference is still there")
			}
		},
		"both stages are renamed": func(f *fleet) {
			f.stages(stageText("qa", "s", ""), stageText("live", "p", ""))
			if f.expect(done, "p1=1 s1=1"); !slices.Equal(slices.Sorted(maps.Keys(f.Profiles)), []string{"x-live", "x-qa"}) {
				f.Errorf("the profiles are %v", slices.Sorted(maps.Keys(f.Profiles)))
			}
		},
		"a stage that is not reached takes a cluster": func(f *fleet) {
			f.gives["f/q1"] = "1"
			f.edit("2")
			f.stages(stageText("staging", "s", "{manual: {}}"), stageText("next", "p", ""), stageText("prod", "q", ""))
			if f.expect(approval, "p1=1 q1= s1=2"); f.Summaries["x-next"]["f/p1"] == nil {
				f.Error("no profile wants the cluster")
			}
		},
		"a flag by hand works each time": func(f *fleet) {
			for _, content := range []string{"2", "3"} {
				f.edit(content)
				f.settle()
				f.flag(true, "kubectl-patch", metav1.ManagedFieldsOperationUpdate)
				if f.expect(done, "p1="+content+" s1="+content); Flagged(f.Promotion.Spec.Stages[0]) {
					f.Error("it was not reset")
				}
			}
		},
		"a flag from a file works again after false": func(f *fleet) {
			apply := func(value bool) { f.flag(value, "kustomize-controller", metav1.ManagedFieldsOperationApply) }
			f.edit("2")
			apply(true)
			f.expect(done, "p1=2 s1=2")
			f.edit("3")
			apply(true)
			if f.expect(approval, "p1=2 s1=3"); !Flagged(f.Promotion.Spec.Stages[0]) {
				f.Error("the hub fights the tool")
			}
			apply(false)
			f.settle()
			apply(true)
			f.expect(done, "p1=3 s1=3")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "{manual: {}}")
			f.expect(approval, "p1= s1=1")
			f.approve("f")
			f.expect(done, "p1=1 s1=1")
			steps(f)
		})
	}
}

func TestAWaitEndsAtAKnownTime(t *testing.T) {
	for _, c := range []struct {
		trigger, reason string
		lasts           time.Duration
	}{
		{"{auto: {delay: 90m}}", configv1.ReasonDelayed, 90 * time.Minute},
		{"{manual: {delay: 1h, approved: true}}", configv1.ReasonDelayed, time.Hour},
		{"{auto: {promotionWindow: {from: 0 20 * * *, to: 0 22 * * *}}}", configv1.ReasonWindowClosed, 8 * time.Hour},
	} {
		t.Run(c.trigger, func(t *testing.T) {
			f := newFleet(t, c.trigger)
			ends := f.Now.Add(c.lasts)
			f.expect(c.reason, "p1= s1=1")
			f.Now = ends.Add(-time.Second)
			if f.expect(c.reason, "p1= s1=1"); !f.outcome.Wake.Equal(ends) {
				t.Fatalf("it wakes at %s, want %s", f.outcome.Wake, ends)
			}
			f.Now = ends
			f.expect(done, "p1=1 s1=1")
		})
	}
}

func TestValidate(t *testing.T) {
	for text, want := range map[string]string{
		"spec: {stages: [{name: a}]}":   "",
		"spec: {stages: [{name: A b}]}": "spec.stages[0].name",
		"spec: {stages: [{name: a, clusterSelector: {matchExpressions: [{key: k, operator: Is}]}}]}": "spec.stages[0].clusterSelector",
		"spec: {profileSpec: {setRefs: [s]}}":                                                        "choose the clusters in spec.stages",
		"metadata: {annotations: {edict.dev/prune-budget: lots}}":                                    "edict.dev/prune-budget",
	} {
		p := &configv1.ClusterPromotion{ObjectMeta: metav1.ObjectMeta{Name: "x"}}
		if err := yaml.UnmarshalStrict([]byte(text), p); err != nil {
			t.Fatal(err)
		}
		if got := Validate(p).Message(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
