package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/test/sandbox"
)

// check names a promise.
type check string

const (
	differs        check = "differs from its rendered state"
	recreated      check = "changed its UID"
	mismarked      check = "bears the wrong marks"
	orphan         check = "orphan"
	stuckFinalizer check = "stuck finalizer"
	stuckRelease   check = "stuck release"
	unalerted      check = "drift without an alert"
	falseAlert     check = "alert without drift"
	notReady       check = "not Ready"
	wrongWrite     check = "wrong write"
	unstored       check = "Revision not stored"
	unreadable     check = "cannot be read"
)

// final tells whether waiting cannot mend a finding.
func (c check) final() bool {
	return c == recreated || c == falseAlert || c == wrongWrite || c == unpromoted
}

type finding struct {
	check
	text string
}

// is tells whether f is of the other's check, and mentions its text.
func (f finding) is(other finding) bool {
	return f.check == other.check && strings.Contains(f.text, other.text)
}

type findings []finding

func (f *findings) add(c check, format string, args ...any) {
	*f = append(*f, finding{c, fmt.Sprintf(format, args...)})
}

func (f findings) String() string {
	var lines []string
	for _, one := range f {
		lines = append(lines, fmt.Sprintf("%s: %s", one.check, one.text))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// inspect makes every check once.
func (r *run) inspect() (found findings) {
	for _, c := range r.clusters {
		live, err := r.list(c.Cluster, configMap, rule, deployment, definition, "Job", "Secret")
		if err != nil {
			found.add(unreadable, "%s: %v", c.Name, err)
			continue
		}
		c.live = live
		found.compare(c, r.model.wanted(c.Name))
		found.checkReleases(c, r.model.releasesOn(c.Name))
		found.checkWrites(c)
	}
	r.checkAlerts(&found)
	r.checkHub(&found)
	r.checkPromotion(&found)
	return found
}

// list reads every object of the kinds. A kind that is not served has none.
func (r *run) list(c *sandbox.Cluster, kinds ...string) (map[key]*unstructured.Unstructured, error) {
	live := map[key]*unstructured.Unstructured{}
	for _, kind := range kinds {
		items, err := r.listKind(c, kind)
		if err != nil {
			return nil, err
		}
		for i := range items {
			live[key{kind, items[i].GetName()}] = &items[i]
		}
	}
	return live, nil
}

func fieldOf(kind string) string {
	if kind == configMap {
		return "data"
	}
	return "spec"
}

func liveContent(o *unstructured.Unstructured) content {
	switch o.GetKind() {
	case definition:
		return nil
	case deployment:
		containers, _, _ := unstructured.NestedSlice(o.Object, "spec", "template", "spec", "containers")
		return content{"image": fmt.Sprint(containers[0].(map[string]any)["image"])}
	}
	c, _, _ := unstructured.NestedStringMap(o.Object, fieldOf(o.GetKind()))
	return c
}

func liveMarks(o *unstructured.Unstructured) marks {
	return marks{profile: o.GetAnnotations()[configv1.OwnerNameAnnotation], release: o.GetAnnotations()["meta.helm.sh/release-name"]}
}

func (f *findings) compare(c *cluster, wanted map[key]want) {
	for k, w := range wanted {
		if c.live[k] == nil {
			f.add(differs, "%s lacks %s", c.Name, k)
		} else if got := liveContent(c.live[k]); !maps.Equal(got, w.content) {
			f.add(differs, "%s: %s holds %v, want %v", c.Name, k, got, w.content)
		} else if got := liveMarks(c.live[k]); got != w.marks {
			f.add(mismarked, "%s: %s has %+v, want %+v", c.Name, k, got, w.marks)
		}
	}
	for k, o := range c.live {
		if _, isWanted := wanted[k]; !isWanted && o.GetLabels()["owner"] != "helm" {
			f.add(orphan, "%s: %s", c.Name, k)
		}
		if uid, promised := c.uids[k]; promised && uid != o.GetUID() {
			f.add(recreated, "%s: %s", c.Name, k)
		}
		if o.GetDeletionTimestamp() != nil {
			f.add(stuckFinalizer, "%s: %s has %v", c.Name, k, o.GetFinalizers())
		}
	}
}

func (f *findings) checkWrites(c *cluster) {
	if c.writable == nil {
		return
	}
	for _, write := range c.link.Writes() {
		if !slices.ContainsFunc(c.writable, func(k key) bool { return strings.HasSuffix(write.Path, strings.ToLower(k.kind)+"s/"+k.name) }) {
			f.add(wrongWrite, "%s: %s %s", c.Name, write.Method, write.Path)
		}
	}
}

// checkReleases wants the newest revision of each release deployed, and no other.
func (f *findings) checkReleases(c *cluster, wanted []string) {
	statuses := map[string]map[int]string{}
	for _, o := range c.live {
		if labels := o.GetLabels(); labels["owner"] == "helm" {
			if statuses[labels["name"]] == nil {
				statuses[labels["name"]] = map[int]string{}
			}
			revision, _ := strconv.Atoi(labels["version"])
			statuses[labels["name"]][revision] = labels["status"]
		}
	}
	for _, release := range wanted {
		if statuses[release] == nil {
			f.add(differs, "%s lacks release %s", c.Name, release)
		}
	}
	for release, revisions := range statuses {
		if !slices.Contains(wanted, release) {
			f.add(orphan, "%s: release %s, with revisions %v", c.Name, release, revisions)
		}
		newest := slices.Max(slices.Collect(maps.Keys(revisions)))
		for revision, status := range revisions {
			if (status == "deployed") != (revision == newest) || status != "deployed" && status != "superseded" && status != "failed" {
				f.add(stuckRelease, "%s: revision %d of %s is %s; the newest is %d", c.Name, revision, release, status, newest)
			}
		}
	}
}

// checkAlerts excuses a hand edit only if a deploy may have overwritten it, which is no repair.
func (r *run) checkAlerts(found *findings) {
	var drifts []edictv1.Drift
	for _, request := range r.receiver.Accepted() {
		var payload struct{ Drifts []edictv1.Drift }
		r.must(json.Unmarshal(request.Body, &payload))
		drifts = append(drifts, payload.Drifts...)
	}
	for _, c := range r.clusters {
		alerted := map[key]time.Time{}
		for _, d := range drifts {
			k := key{d.Object.Kind, d.Object.Name}
			byHand := len(d.Changes) == 0 || d.Manager == handManager || strings.Contains(object.JSON(d.Changes), "hand")
			if d.Cluster == c.Name && (!c.everEdited[k] || !byHand) {
				found.add(falseAlert, "%s: %s: %+v", c.Name, k, d)
			} else if d.Cluster == c.Name && d.DetectedAt.After(alerted[k]) {
				alerted[k] = d.DetectedAt.Time
			}
		}
		for k, at := range c.edited {
			if !c.redeployed[k] && alerted[k].Before(at) {
				found.add(unalerted, "%s: %s, edited at %s", c.Name, k, at.Format(clock))
			}
		}
	}
}

func summaryName(profile string, c *cluster) string { return profile + "-sveltos-" + c.Name }

// checkHub wants exactly the model's profiles and summaries, at rest.
func (r *run) checkHub(found *findings) {
	var (
		profiles  configv1.ClusterProfileList
		summaries configv1.ClusterSummaryList
	)
	for _, err := range []error{r.fleet.Hub.Client.List(r.Context(), &profiles), r.fleet.Hub.Client.List(r.Context(), &summaries)} {
		if err != nil {
			found.add(unreadable, "the management cluster: %v", err)
			return
		}
	}
	wanted, placed := map[string]bool{}, map[string]bool{}
	for _, c := range r.clusters {
		for _, name := range r.model.profilesOn(c.Name) {
			wanted[summaryName(name, c)], placed[name] = true, true
		}
	}
	for _, s := range summaries.Items {
		ready := meta.FindStatusCondition(s.Status.Conditions, edictv1.ConditionReady)
		if s.DeletionTimestamp != nil {
			found.add(stuckFinalizer, "ClusterSummary %s: %v", s.Name, ready)
		} else if s.Labels[configv1.PromotionLabel] == staged {
			continue
		} else if !wanted[s.Name] {
			found.add(orphan, "ClusterSummary %s", s.Name)
		} else if err := r.checkStored(s.Status.Inventory); err != nil {
			found.add(unstored, "ClusterSummary %s: %v", s.Name, err)
		}
	}
	for _, p := range profiles.Items {
		ready := meta.FindStatusCondition(p.Status.Conditions, edictv1.ConditionReady)
		if p.DeletionTimestamp != nil {
			found.add(stuckFinalizer, "ClusterProfile %s has %v", p.Name, p.Finalizers)
		} else if ready == nil || ready.ObservedGeneration != p.Generation || placed[p.Name] && ready.Reason != edictv1.ReasonProvisioned {
			found.add(notReady, "ClusterProfile %s: %v", p.Name, ready)
		}
	}
}
