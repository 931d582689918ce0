package chaos

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const (
	// staged names the promotion, its source, and the namespace that it deploys to, which the model knows nothing of.
	staged = "staged"

	unpromoted check = "reached a later stage first"
)

// startPromotion makes one whose stages are the two clusters.
func (r *run) startPromotion() {
	for i, c := range r.clusters {
		r.label(c, "stage", fmt.Sprint("s", i))
	}
	r.editPromoted()
	r.must(r.fleet.Hub.Apply(r.Context(), fmt.Sprintf(`
apiVersion: %s
kind: ClusterPromotion
metadata: {name: %[2]s}
spec:
  profileSpec: {policyRefs: [{kind: ConfigMap, name: %[2]s}]}
  stages:
  - {name: first, clusterSelector: {matchLabels: {stage: s0}}, trigger: {auto: {delay: 200ms}}}
  - {name: second, clusterSelector: {matchLabels: {stage: s1}}}
`, configAPI, staged)))
}

// stagedManifest is an object that is never pruned, so a cluster shows every edition that it has ever had.
func stagedManifest(edition int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: edition-%d, namespace: %s, annotations: {helm.sh/resource-policy: keep}}}", edition, staged)
}

func (r *run) editPromoted() {
	r.promoted++
	r.note("source %s: edition %d", staged, r.promoted)
	r.retry(func() error {
		return r.fleet.Hub.Apply(r.Context(), templateManifest(staged, map[string]string{"edition.yaml": stagedManifest(r.promoted)}))
	})
}

// checkPromotion reads the later stage first, so that an edition which is promoted meanwhile is no finding.
func (r *run) checkPromotion(found *findings) {
	var later []string
	for _, c := range slices.Backward(r.clusters) {
		var list corev1.ConfigMapList
		if err := c.Client.List(r.Context(), &list, client.InNamespace(staged)); err != nil {
			found.add(unreadable, "%s: %v", c.Name, err)
			return
		}
		var editions []string
		for _, o := range list.Items {
			editions = append(editions, o.Name)
		}
		if last := fmt.Sprint("edition-", r.promoted); !slices.Contains(editions, last) {
			found.add(differs, "%s lacks %s of the promotion", c.Name, last)
		}
		for _, edition := range later {
			if !slices.Contains(editions, edition) {
				found.add(unpromoted, "%s, which %s has never had", edition, c.Name)
			}
		}
		later = editions
	}
	var p configv1.ClusterPromotion
	if err := r.fleet.Hub.Client.Get(r.Context(), client.ObjectKey{Name: staged}, &p); err != nil {
		found.add(unreadable, "the promotion: %v", err)
	} else if !meta.IsStatusConditionTrue(p.Status.Conditions, edictv1.ConditionReady) {
		found.add(notReady, "ClusterPromotion %s: %v", staged, meta.FindStatusCondition(p.Status.Conditions, edictv1.ConditionReady))
	}
}

// skipStage plants an edition that the first stage has never had, and takes it away when the check has seen it.
func (r *run) skipStage() {
	last := r.clusters[len(r.clusters)-1]
	r.must(last.Apply(r.Context(), stagedManifest(0)))
	if !slices.ContainsFunc(r.inspect(), func(f finding) bool { return f.is(finding{unpromoted, "edition-0"}) }) {
		r.Fatalf("the check %q did not fail", unpromoted)
	}
	planted := &corev1.ConfigMap{}
	planted.Namespace, planted.Name = staged, "edition-0"
	r.must(last.Client.Delete(r.Context(), planted))
}
