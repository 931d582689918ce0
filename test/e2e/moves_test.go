package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

const releaseName = "/metadata/annotations/meta.helm.sh~1release-name"

// inBothModes runs a test without and with drift detection, and fails it if anything was recorded as drift.
func inBothModes(t *testing.T, test func(w *world, c *managed, mode string)) {
	t.Helper()
	for name, mode := range map[string]string{"continuous": "", "drift": withDrift} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			test(w, w.register("c", 0), mode)
			w.expectNoDrift()
		})
	}
}

func (w *world) expectNoDrift() {
	w.Helper()
	if records := w.drifts(); len(records) > 0 {
		w.Errorf("the hub's own change was recorded as drift: %s", object.JSON(records))
	}
}

// readyOn waits for the ClusterSummary, which unlike the profile is never Ready during a write.
func (p profile) readyOn(m *managed) {
	p.w.Helper()
	p.w.hub.awaitCondition(p.summary(m), edictv1.ConditionReady, edictv1.ReasonProvisioned)
}

func (p profile) awaitWarning(m *managed, parts ...string) {
	p.w.Helper()
	p.w.eventually(func() error {
		warnings, err := p.w.hub.field(p.summary(m), "/status/warnings")
		return errors.Join(err, p.w.contains(warnings, parts...))
	})
}

func namespaceRef(name string) ref { return ref{"v1", "Namespace", "", name} }

func TestAnObjectLeavesAChartForASource(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(w *world, c *managed, mode string) {
		repository := w.charts()
		w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("a", "chart")+"  old: x\n", cm("b", "1"), crd(policyGroup, "Rule"))))
		w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("b", "2"))))
		w.source("policies", "", "r", rule("r", "Enforce"))
		w.source("moved", "", "a", cm("a", "source"), "crd", crd(policyGroup, "Rule"))
		p := w.profile("p", mode+refs("policies")+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
		p.ready()
		unchanged := c.sameUIDs(configMap("a"), crdRef(policyGroup, "Rule"), ruleRef("r"))

		p.set(mode + refs("policies", "moved") + "helmCharts:\n" + chart(repository.URL, "app", "2.0.0", ""))
		p.ready()
		unchanged()
		c.expect(configMap("a"), "/data", `{"v":"source"}`)
		c.expect(configMap("a"), releaseName, "")
		c.expect(configMap("b"), "/data/v", "2")

		// Dropping the whole chart is a move too, and so is installing it again.
		p.set(mode + refs("policies") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", ""))
		p.ready()
		c.expect(configMap("a"), "/data", `{"old":"x","v":"chart"}`)
		p.set(mode + refs("policies", "moved"))
		p.ready()
		c.expectAbsent(configMap("b"))
		c.expect(configMap("a"), "/data", `{"v":"source"}`)
		p.set(mode + refs("policies") + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", ""))
		p.ready()
		c.expect(configMap("a"), ownerName, "")
		unchanged()

		p.remove()
		c.expectAbsent(configMap("a"))
		c.awaitAbsent(crdRef(policyGroup, "Rule"))
	})
}

// A place is a profile's source or one of its charts, as "p-source" or "p-first". The cluster's labels
// a and b say in which place each of two groups of objects is, so that one write moves them.
type places struct {
	*managed
	profiles map[string]profile
}

// movable is a ConfigMap, a CRD and a Namespace, each with a label that only this place gives it.
func movable(group, place string) string {
	manifests := cm("moved-"+group, place) + crd("moved-"+group+".$NS.example.com", "Thing") + namespace("moved-"+group+"-$NS")
	return strings.ReplaceAll(manifests, "metadata: {", "metadata: {labels: {in-"+place+": here}, ")
}

func movableRefs(group string) []ref {
	return []ref{configMap("moved-" + group), crdRef("moved-"+group+".$NS.example.com", "Thing"), namespaceRef("moved-" + group + "-$NS")}
}

// newPlaces makes the profiles p and q with those places that the steps name, in the order of their names.
func newPlaces(c *managed, specs map[string]string, steps []string) places {
	w, repository := c.w, c.w.charts()
	used := strings.Fields(strings.Join(steps, " "))
	slices.Sort(used)
	sources, charts := map[string]string{}, map[string]string{}
	for _, place := range slices.Compact(used) {
		owner, kind, _ := strings.Cut(place, "-")
		content, values := cm(place, "1"), ""
		for _, group := range []string{"a", "b"} {
			here := fmt.Sprintf(`eq (index .Cluster.metadata.labels %q) %q`, group, place)
			if kind != "source" {
				values, here = values+fmt.Sprintf("%s: {{ %s }}\n", group, here), ".Values."+group
			}
			content += "{{ if " + here + " }}\n" + movable(group, place) + "{{ end }}\n"
		}
		if kind == "source" {
			w.source(place, templated, "all", content)
			sources[owner] = refs(place)
			continue
		}
		w.must(repository.PublishFiles(place, "1.0.0", w.templates(content)))
		charts[owner] += chart(repository.URL, place, "1.0.0", fmt.Sprintf("values: %q", values))
	}
	all := places{c, map[string]profile{}}
	for owner, spec := range specs {
		if charts[owner] != "" {
			spec += "helmCharts:\n" + charts[owner]
		}
		all.profiles[owner] = w.profile(owner, spec+sources[owner])
	}
	return all
}

// put moves a to the step's first place, and b to its second if it has one.
func (all places) put(step string) {
	at := append(strings.Fields(step), "nowhere")
	all.w.hub.patch(all.ref(), fmt.Sprintf("metadata: {labels: {a: %s, b: %s}}", at[0], at[1]))
}

// awaitAt waits until a group is its place's alone, in the cluster and in every inventory.
func (all places) awaitAt(group, place string) {
	w := all.w
	w.Helper()
	owner, kind, _ := strings.Cut(place, "-")
	profileName, release, manager := "", place, "Helm"
	if kind == "source" {
		profileName, release, manager = all.profiles[owner].name, "", ""
	}
	w.eventually(func() error {
		var faults []error
		for _, r := range movableRefs(group) {
			labels, err := all.field(r, "/metadata/labels")
			if strings.Count(labels, `"in-`) != 1 || !strings.Contains(labels, `"in-`+place) {
				faults = append(faults, fmt.Errorf("%s is to be in %s, and has the labels %s", r.name, place, labels))
			}
			faults = append(faults, err, all.check(r, ownerName, profileName), all.check(r, releaseName, release),
				all.check(r, "/metadata/labels/app.kubernetes.io~1managed-by", manager))
		}
		for _, p := range all.profiles {
			var summary configv1.ClusterSummary
			faults = append(faults, w.hub.Client.Get(w.Context(), client.ObjectKey{Namespace: w.ns, Name: p.summary(all.managed).name}, &summary))
			inventory := object.JSON(summary.Status.Inventory)
			if lists := strings.Contains(inventory, "moved-"+group); lists != (p == all.profiles[owner]) || strings.Contains(inventory, `"leaving"`) {
				faults = append(faults, fmt.Errorf("%s is to be in %s, and %s has the status %s", group, place, p.name, object.JSON(summary.Status)))
			}
		}
		return errors.Join(faults...)
	})
}

// walk takes the steps, with a user's own object in each CRD and Namespace.
func walk(c *managed, specs map[string]string, steps ...string) {
	places{managed: c}.put(steps[0])
	all := newPlaces(c, specs, steps)
	var unchanged []func()
	for i, step := range steps {
		all.put(step)
		for n, place := range strings.Fields(step) {
			group := "ab"[n : n+1]
			if all.awaitAt(group, place); i > 0 {
				continue
			}
			thing := ref{"moved-" + group + ".$NS.example.com/v1", "Thing", "", "mine"}
			c.w.eventually(func() error {
				return c.Apply(c.w.Context(), c.w.expand("{apiVersion: "+thing.apiVersion+", kind: Thing, metadata: {name: mine}}"))
			})
			unchanged = append(unchanged, c.sameUIDs(append(movableRefs(group), thing)...))
		}
		for _, p := range all.profiles {
			p.readyOn(c)
		}
		for _, check := range unchanged {
			check()
		}
	}
}

func TestObjectsMoveWithinAProfile(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(_ *world, c *managed, mode string) {
		walk(c, map[string]string{"p": mode}, "p-first", "p-second", "p-first", "p-source", "p-second")
	})
}

func TestObjectsMoveBetweenProfiles(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(_ *world, c *managed, mode string) {
		walk(c, map[string]string{"p": mode, "q": mode}, "p-chart", "q-chart", "p-source", "q-source", "p-chart")
	})
}

func TestPlacesSwapObjects(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(_ *world, c *managed, mode string) {
		walk(c, map[string]string{"p": mode, "q": mode},
			"p-first p-second", "p-second p-first", "p-second q-chart", "q-chart p-second", "q-chart p-source", "p-source q-chart")
	})
}

func TestASourceComesBeforeAnotherProfilesChartLetsGo(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(w *world, c *managed, mode string) {
		repository := w.charts()
		w.must(repository.PublishFiles("app", "1.0.0", w.templates(movable("a", "q-chart"))))
		q := w.profile("q", mode+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
		q.ready()
		unchanged := c.sameUIDs(movableRefs("a")...)
		w.source("s", "", "a", movable("a", "p-source"))
		p := w.profile("p", mode+refs("s"))
		p.ready()
		q.remove()
		places{c, map[string]profile{"p": p}}.awaitAt("a", "p-source")
		unchanged()

		// They were never anybody else's, so they go with their last profile.
		p.remove()
		for _, r := range movableRefs("a") {
			c.awaitAbsent(r)
		}
	})
}

// The source did not adopt the objects, so only their marks tell that the chart has been there.
func TestAChartComesAndGoesBesideASource(t *testing.T) {
	t.Parallel()
	for _, owner := range []string{"p", "q"} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(w *world, c *managed, mode string) {
				repository := w.charts()
				w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("b", "1"), movable("a", "chart"))))
				w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("b", "2"))))
				w.source("s", "", "a", movable("a", "p-source"))
				specs := map[string]string{"p": mode + refs("s"), "q": mode}
				all := places{c, map[string]profile{"p": w.profile("p", specs["p"])}}
				all.profiles["p"].ready()
				unchanged := c.sameUIDs(movableRefs("a")...)
				if owner == "q" {
					all.profiles["q"] = w.profile("q", specs["q"])
				}
				const options = "options: {installOptions: {takeOwnership: true}, upgradeOptions: {takeOwnership: true}}"
				for _, afterwards := range []string{"helmCharts:\n" + chart(repository.URL, "app", "2.0.0", options), ""} {
					all.profiles[owner].set(specs[owner] + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", options))
					all.profiles[owner].ready()
					c.expect(configMap("moved-a"), releaseName, "app")
					all.profiles[owner].set(specs[owner] + afterwards)
					all.awaitAt("a", "p-source")
				}
				unchanged()
			})
		})
	}
}

// Nothing tells the source that the chart has gone, so its next write has to find that out. A release that has only lost its records has not gone.
func TestASourcesWriteRemovesTheFieldsOfAChartThatHasGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("a", "chart")+"  own: x\n")))
	q := w.profile("q", "syncMode: OneTime\nhelmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
	q.ready()
	w.source("s", "", "a", cm("a", "1"))
	p := w.profile("p", refs("s"))
	p.ready()

	c.delete(releaseRecord("app", 1))
	w.source("s", "", "a", cm("a", "2"))
	c.await(configMap("a"), "/data", `{"own":"x","v":"2"}`)

	p.set("syncMode: OneTime\n" + refs("s"))
	w.hub.await(p.summary(c), "/status/oneTimeDone", "true")
	q.remove()
	c.expect(configMap("a"), releaseName, "app")
	w.source("s", "", "a", cm("a", "3"))
	p.set(refs("s"))
	c.await(configMap("a"), "/data", `{"v":"3"}`)
	c.expect(configMap("a"), releaseName, "")
}

// The dependent deploys nothing until its prerequisite is Ready, so neither may wait for the other to take over.
func TestObjectsMoveToADependentAndBack(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(_ *world, c *managed, mode string) {
		walk(c, map[string]string{"p": mode, "q": mode + "dependsOn: [$NS-p]\n"},
			"p-source", "q-source", "p-source", "q-chart", "p-chart", "q-chart", "p-source")
	})
}

// The upgrade has been allowed to take the object by the time that the source comes back for it.
func TestASourceComesBackForAnObjectThatAChartIsTaking(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(w *world, c *managed, mode string) {
		repository := w.charts()
		w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("b", "1"))))
		w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("a", "chart"), cm("b", "2"))))
		w.source("s", "", "a", cm("a", "source"), "c", cm("c", "1"))
		p, q := w.profile("p", mode+refs("s")), w.profile("q", mode+"helmCharts:\n"+chart(repository.URL, "app", "1.0.0", ""))
		p.ready()
		q.ready()
		unchanged := c.sameUIDs(configMap("a"))

		var begun atomic.Bool
		held, resume := context.WithCancel(w.Context())
		c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets") {
				begun.Store(true)
				<-held.Done()
			}
			return false
		})
		q.set(mode + "helmCharts:\n" + chart(repository.URL, "app", "2.0.0", ""))
		q.await(edictv1.ReasonFailed, "belongs to no Helm release")
		w.source("s", "", "c", cm("c", "2"))
		w.eventually(func() error { return w.contains(strconv.FormatBool(begun.Load()), "true") })
		w.source("s", "", "a", cm("a", "source"), "c", cm("c", "3"))
		c.await(configMap("c"), "/data/v", "3")
		p.readyOn(c)
		resume()

		c.await(configMap("b"), "/data/v", "2")
		q.ready()
		c.await(configMap("a"), "/data/v", "source")
		c.expect(configMap("a"), ownerName, p.name)
		p.readyOn(c)
		q.set(mode + "helmCharts:\n" + chart(repository.URL, "app", "1.0.0", ""))
		c.await(configMap("a"), releaseName, "")
		unchanged()
	})
}

// refuseApplies fails each apply of those ConfigMaps, and counts them.
func (m *managed) refuseApplies(names ...string) *atomic.Int32 {
	var refused atomic.Int32
	m.proxy.Intercept(failWhere(http.StatusInternalServerError, func(r *http.Request) bool {
		_, name, _ := strings.Cut(r.URL.Path, "/configmaps/")
		return slices.Contains(names, name) && strings.Contains(r.Header.Get("Content-Type"), "apply-patch") && refused.Add(1) > 0
	}))
	return &refused
}

// The source still lists the objects, since a refused write kept it from letting go. Taking one back needs two requests, and the second fails.
func TestASourceComesBackForAnObjectThatAChartHasTaken(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(w *world, c *managed, mode string) {
		repository := w.charts()
		w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("b", "1"))))
		w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("b", "1"), movable("a", "q-chart"))))
		at := func(version string) string { return mode + "helmCharts:\n" + chart(repository.URL, "app", version, "") }
		w.source("s", "", "a", movable("a", "p-source"), "c", cm("c", "1"))
		p, q := w.profile("p", mode+refs("s")), w.profile("q", at("1.0.0"))
		p.ready()
		q.ready()
		unchanged := c.sameUIDs(movableRefs("a")...)

		c.refuseApplies("c")
		w.source("s", "", "c", cm("c", "2"))
		p.await(edictv1.ReasonFailed, "injected fault")
		q.set(at("2.0.0"))
		c.await(configMap("moved-a"), "/data/v", "q-chart")
		q.ready()

		refused := c.refuseApplies("moved-a")
		w.source("s", "", "a", movable("a", "p-source"), "c", cm("c", "2"))
		w.eventually(func() error { return w.contains(strconv.FormatBool(refused.Load() > 1), "true") })
		c.proxy.Intercept(nil)
		c.await(configMap("moved-a"), "/data/v", "p-source")
		p.readyOn(c)
		w.expectNoDrift()

		q.set(at("1.0.0"))
		places{c, map[string]profile{"p": p, "q": q}}.awaitAt("a", "p-source")
		unchanged()
	})
}

// Both profiles still list the object, and have it from one source, so only the owner's marks differ.
func TestAProfileComesBackForAnObjectThatAnotherHasTaken(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(w *world, c *managed, mode string) {
		w.source("moving", "", "a", cm("a", "1"))
		w.source("b", "", "b", cm("b", "1"))
		w.source("c", "", "c", cm("c", "1"))
		p := w.profile("p", mode+refs("moving"))
		p.ready()
		unchanged := c.sameUIDs(configMap("a"))

		c.refuseApplies("b", "c")
		p.set(mode + refs("b"))
		p.await(edictv1.ReasonFailed, "injected fault")
		q := w.profile("q", mode+refs("moving"))
		q.ready()
		q.set(mode + refs("c"))
		q.await(edictv1.ReasonFailed, "injected fault")
		c.expect(configMap("a"), ownerName, q.name)
		p.set(mode + refs("moving", "b"))
		c.await(configMap("a"), ownerName, p.name)

		c.proxy.Intercept(nil)
		p.ready()
		q.ready()
		unchanged()
	})
}

// Neither profile may forget a release that the successor has only begun to render.
func TestAReleaseComesBackBeforeItsSuccessorHasWrittenIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("a", "1"), cm("dropped", "1"))))
	w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("a", "2"))))
	w.must(repository.PublishFiles("app", "3.0.0", w.templates(`{{ $_ := lookup "v1" "ConfigMap" .Release.Namespace "slow" }}`+"\n"+cm("a", "3"))))
	at := func(version string) string { return "helmCharts:\n" + chart(repository.URL, "app", version, "") }
	first := w.profile("first", at("1.0.0"))
	first.ready()
	successor := w.profile("successor", at("3.0.0"))
	successor.await(edictv1.ReasonConflict)

	var rendering atomic.Bool
	c.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/configmaps/slow") && !rendering.Swap(true) {
			<-r.Context().Done()
		}
		return false
	})
	first.set("")
	w.eventually(func() error { return w.contains(strconv.FormatBool(rendering.Load()), "true") })
	first.set(at("2.0.0"))
	first.await(edictv1.ReasonConflict)
	successor.set("")

	c.await(configMap("a"), "/data/v", "2")
	c.awaitAbsent(configMap("dropped"))
	first.ready()
}
