package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/kube/object"
)

// change makes a few of the edits that a user makes, to the model and the fleet alike.
func (r *run) change() {
	changes := []func(){
		r.editObject, r.toggleObject, r.moveObject, r.moveObject, r.moveObject, r.moveObject, r.switchSide, r.switchSide,
		r.toggleExtra, r.changeZone, r.editChart, r.replaceProfile,
	}
	for range 2 {
		pick(r, changes)()
	}
	r.editPromoted()
	r.editByHand()
}

func pick[T any](r *run, items []T) T { return items[r.random.IntN(len(items))] }

func (r *run) edition() int { r.editions++; return r.editions }

func other(value, a, b string) string {
	if value == a {
		return b
	}
	return a
}

// pulse gives the hub something to write to every cluster.
func (r *run) pulse() {
	r.model.sources["base"][key{configMap, "pulse"}] = r.edition()
	r.writeSource("base", "pulse")
}

func (r *run) editObject() {
	source := pick(r, []string{"base", "team", "blue", "green", "extra"})
	k := pick(r, slices.DeleteFunc(sortedKeys(r.model.sources[source]), func(k key) bool {
		return k == ruleCRD || k == marker(source) || strings.HasPrefix(k.name, "steady-")
	}))
	r.model.sources[source][k] = r.edition()
	r.writeSource(source, "edit "+k.String())
}

func (r *run) toggleObject() {
	source := pick(r, []string{"base", "team", "extra"})
	k, objects := key{pick(r, []string{configMap, rule}), "optional-" + source}, r.model.sources[source]
	if _, present := objects[k]; present {
		delete(objects, k)
		r.writeSource(source, "remove "+k.String())
		return
	}
	objects[k] = r.edition()
	r.writeSource(source, "add "+k.String())
}

func (r *run) switchSide() {
	c := pick(r, r.clusters)
	r.label(c, "side", other(r.model.labels[c.Name]["side"], "blue", "green"))
}

func (r *run) toggleExtra() {
	c := pick(r, r.clusters)
	r.label(c, "extra", other(r.model.labels[c.Name]["extra"], "in", "out"))
}

func (r *run) changeZone() { r.label(pick(r, r.clusters), "zone", fmt.Sprint("z", r.edition())) }

func (r *run) editChart() { r.upgrade(pick(r, []string{"team", "blue", "green", r.extra})) }

func (r *run) upgrade(name string) {
	c := pick(r, r.model.profiles[name].charts)
	c.version, c.edition = 1+r.random.IntN(2), r.edition()
	r.writeProfile(name)
}

// replaceProfile renames a profile, with or without a time in which there is none.
func (r *run) replaceProfile() {
	old := r.extra
	r.extra = fmt.Sprint("extra-", r.edition())
	p := r.model.profiles[old]
	steps := []func(){func() { r.model.profiles[r.extra] = p; r.writeProfile(r.extra) }, func() { r.deleteProfile(old) }}
	if r.random.IntN(2) == 0 {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		step()
	}
}

func (r *run) writeSource(name, what string) {
	if r.changed("source %s: %s", name, what); name == r.broken {
		return
	}
	r.retry(func() error { return r.fleet.Hub.Apply(r.Context(), r.model.sourceManifest(name)) })
}

func (r *run) writeProfile(name string) {
	p := r.model.profiles[name]
	var charts []chart
	for _, c := range p.charts {
		charts = append(charts, *c)
	}
	r.changed("profile %s: charts %v", name, charts)
	r.retry(func() error { return r.fleet.Hub.Apply(r.Context(), p.manifest(name, r.charts.URL)) })
}

func (r *run) deleteProfile(name string) {
	delete(r.model.profiles, name)
	r.changed("profile %s: delete", name)
	r.remove(r.fleet.Hub, key{"ClusterProfile", name})
}

func (r *run) label(c *cluster, label, value string) {
	r.model.labels[c.Name][label] = value
	r.changed("%s: label %s=%s", c.Name, label, value)
	r.patch(r.fleet.Hub, key{"SveltosCluster", c.Name}, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, label, value))
}

// changed follows each change to the model, and ends the promises that it voids.
func (r *run) changed(format string, args ...any) {
	r.note(format, args...)
	r.tally.changes++
	for _, c := range r.clusters {
		wanted := r.model.wanted(c.Name)
		for k, before := range c.atStart {
			now, stillWanted := wanted[k]
			if now.inputs != before.inputs {
				c.redeployed[k] = true
			}
			// Kubernetes keeps no order between an edit of a profile and one of a label,
			// so the hub may rightly pass through a chart version that the model did not.
			if !stillWanted || before.fleeting && c.redeployed[k] {
				delete(c.uids, k)
			}
		}
	}
}

// editByHand changes, adds to or deletes a guarded object, each at most once in a round.
func (r *run) editByHand() {
	c := pick(r, r.clusters)
	k := pick(r, slices.DeleteFunc(sortedKeys(c.atStart), func(k key) bool { return !c.atStart[k].guarded }))
	way := r.random.IntN(3)
	if _, edited := c.edited[k]; edited || c.down {
		return
	}
	if way == 0 {
		r.deleteByHand(c, k)
		return
	}
	c.edited[k], c.everEdited[k] = time.Now(), true
	field := []string{"v", "added"}[way-1]
	patch := object.JSON(map[string]content{fieldOf(k.kind): {field: "by hand"}})
	if k.kind == deployment {
		patch = `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "by-hand"}]}}}}`
	}
	r.note("%s: patch %s by hand: %s", c.Name, k, patch)
	r.patch(c.Cluster, k, patch)
}

func (r *run) deleteByHand(c *cluster, k key) {
	r.note("%s: delete %s by hand", c.Name, k)
	c.edited[k], c.everEdited[k] = time.Now(), true
	delete(c.uids, k)
	r.remove(c.Cluster, k)
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
