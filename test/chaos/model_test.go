package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The kinds that the profiles deploy.
const (
	configMap  = "ConfigMap"
	rule       = "Rule"
	deployment = "Deployment"
	definition = "CustomResourceDefinition"
)

type key struct{ kind, name string }

func (k key) String() string { return k.kind + " " + k.name }

var ruleCRD = key{definition, "rules.chaos.kyverno.io"}

// content is a ConfigMap's data, a Rule's spec, or a Deployment's image.
type content map[string]string

// model is what the user has asked for. It shares no code with the hub, and never reads its status.
type model struct {
	// labels are by cluster.
	labels map[string]map[string]string
	// sources give each object's edition, by the name of the ConfigMap.
	sources  map[string]map[key]int
	profiles map[string]*profile
}

type profile struct {
	// label and value select the clusters.
	label, value string
	guarded      bool
	sources      []string
	charts       []*chart
}

type chart struct {
	release          string
	version, edition int
	// carried gives the editions of the objects that its values add to it.
	carried map[key]int
}

// marks name the profile of a source's object, or the release of a chart's.
type marks struct{ profile, release string }

// want is one object that a cluster should hold.
type want struct {
	content content
	marks   marks
	// inputs changes whenever a deploy may write to the object.
	inputs  string
	guarded bool
	// fleeting is set for an object that only one version of a chart has.
	fleeting bool
}

func newModel(clusters []string) *model {
	editions := func(keys ...key) map[key]int {
		objects := map[key]int{}
		for _, k := range keys {
			objects[k] = 0
		}
		return objects
	}
	app := func(release string, version int, carried ...key) *chart {
		return &chart{release: release, version: version, carried: editions(carried...)}
	}
	shared := []key{{configMap, "shared"}, {rule, "shared"}}
	m := &model{
		labels: map[string]map[string]string{},
		sources: map[string]map[key]int{
			"base": editions(ruleCRD, key{configMap, "pulse"}, key{configMap, "zoned"},
				key{configMap, "steady-1"}, key{configMap, "steady-2"}, key{rule, "steady-1"}, key{rule, "steady-2"}),
			"team":  editions(key{rule, "mover-1"}, key{rule, "zoned"}, key{rule, "steady-3"}, key{configMap, "steady-3"}),
			"annex": editions(key{rule, "mover-2"}, key{configMap, "steady-4"}),
			"blue":  editions(append(shared, key{rule, "blue"})...),
			"green": editions(append(shared, key{rule, "green"})...),
			"extra": editions(key{configMap, "extra"}, key{rule, "extra"}),
		},
		profiles: map[string]*profile{
			"base":    {"fleet", "chaos", true, []string{"base"}, []*chart{app("steady", 1, key{configMap, "mover-1"})}},
			"team":    {"fleet", "chaos", true, []string{"team", "annex"}, []*chart{app("busy", 1, key{configMap, "mover-2"}), app("spare", 2)}},
			"blue":    {"side", "blue", true, []string{"blue"}, []*chart{app("side", 1)}},
			"green":   {"side", "green", true, []string{"green"}, []*chart{app("side", 2)}},
			"extra-0": {"extra", "in", false, []string{"extra"}, []*chart{app("extra", 1)}},
		},
	}
	for name, objects := range m.sources {
		objects[marker(name)] = 0
	}
	for i, name := range clusters {
		m.labels[name] = map[string]string{"fleet": "chaos", "side": []string{"blue", "green"}[i%2], "extra": "in", "zone": "z0", "round": "r0"}
	}
	return m
}

// marker is the object that shows how far the hub has read a source, and a cluster's labels.
func marker(source string) key { return key{configMap, "round-" + source} }

// labelOf names the cluster label that an object's template shows, if any.
func labelOf(k key) string {
	switch {
	case k.name == "zoned":
		return "zone"
	case strings.HasPrefix(k.name, "round-"):
		return "round"
	}
	return ""
}

// contentOf is an object of a source, given the values of labels.
func contentOf(source string, k key, edition int, label func(string) string) content {
	if k == ruleCRD {
		return nil
	}
	c := content{"v": fmt.Sprintf("%s-%d", source, edition)}
	if name := labelOf(k); name != "" {
		c[name] = label(name)
	}
	return c
}

func (m *model) profilesOn(cluster string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.profiles)), func(name string) bool {
		return m.labels[cluster][m.profiles[name].label] != m.profiles[name].value
	})
}

func (m *model) releasesOn(cluster string) (releases []string) {
	for _, name := range m.profilesOn(cluster) {
		for _, c := range m.profiles[name].charts {
			releases = append(releases, c.release)
		}
	}
	return releases
}

// wanted is a cluster's rendered state. Two places name one object only half way through a move.
func (m *model) wanted(cluster string) map[key]want {
	objects := map[key]want{}
	for _, name := range m.profilesOn(cluster) {
		p := m.profiles[name]
		for _, source := range p.sources {
			for k, edition := range m.sources[source] {
				c := contentOf(source, k, edition, func(label string) string { return m.labels[cluster][label] })
				objects[k] = want{content: c, marks: marks{profile: name}, inputs: fmt.Sprint(name, c), guarded: p.guarded && k != ruleCRD}
			}
		}
		for _, app := range p.charts {
			add := func(k key, c content, fleeting bool) {
				objects[k] = want{content: c, marks: marks{release: app.release}, inputs: fmt.Sprint(name, *app), guarded: p.guarded, fleeting: fleeting}
			}
			add(key{deployment, app.release}, content{"image": "app:" + p.valueOf(app)}, false)
			add(key{configMap, app.release + "-values"}, content{"v": p.valueOf(app)}, false)
			add(key{configMap, fmt.Sprintf("%s-only-%d", app.release, app.version)}, content{"v": "fixed"}, true)
			for k := range app.carried {
				add(k, app.contentOf(k), false)
			}
		}
	}
	return objects
}

// valueOf differs between two profiles that have a release of the same name.
func (p *profile) valueOf(c *chart) string { return fmt.Sprintf("%s-%d", p.sources[0], c.edition) }

func (c *chart) contentOf(k key) content {
	return content{"v": fmt.Sprintf("%s-%d", c.release, c.carried[k])}
}

func sortedKeys[V any](objects map[key]V) []key {
	return slices.SortedFunc(maps.Keys(objects), func(a, b key) int { return strings.Compare(a.String(), b.String()) })
}
