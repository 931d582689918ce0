package intervention

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func TestOrdersAndWhatIsSpent(t *testing.T) {
	now := time.Now()
	one := func(name string, action edictv1.InterventionAction, clusters string, ends ...string) edictv1.Intervention {
		made := edictv1.Intervention{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: name}, Spec: edictv1.InterventionSpec{Action: action, Profile: "p", Ends: ends}}
		for cluster := range strings.FieldsSeq(clusters) {
			made.Spec.Clusters = append(made.Spec.Clusters, edictv1.InterventionTarget{Name: cluster})
		}
		if action == edictv1.InterventionBreakGlass {
			made.Spec.Until, made.Spec.Audit = new(metav1.NewTime(now.Add(time.Hour))), true
		}
		return made
	}
	all := []edictv1.Intervention{
		one("resume", edictv1.InterventionResume, "a", "first"), one("first", edictv1.InterventionRollback, "a b"), one("glass", edictv1.InterventionBreakGlass, "b c"),
	}
	for _, test := range []struct {
		cluster string
		after   time.Duration
		want    string
	}{{"a", 0, ""}, {"b", 0, "first"}, {"c", 0, "glass"}, {"c", 2 * time.Hour, ""}, {"d", 0, ""}} {
		var got string
		if pin := For(all, "p", types.NamespacedName{Namespace: "n", Name: test.cluster}, now.Add(test.after)).Pin(); pin != nil {
			got = pin.Name
		}
		if got != test.want {
			t.Errorf("%+v: pinned by %q", test, got)
		}
	}
	if For(all, "p", types.NamespacedName{Namespace: "other", Name: "b"}, now).Pin() != nil {
		t.Error("an Intervention reaches into another namespace")
	}
	for i, want := range []bool{false, false, true} {
		if Spent(&all[i], all, now.Add(2*time.Hour)) != want {
			t.Errorf("%s: spent is not %t", all[i].Name, want)
		}
	}
	if !Spent(&all[0], all[:1], now) {
		t.Error("a resume outlasts what it has ended")
	}
}
