// Package denials folds the refusals that policy engines tell of, finds the profile and Revision
// behind each, and tells when they rise after a change. It also builds the view that `edict denials` shows.
package denials

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// The reasons of a BlindSpot. The last three are the view's own.
const (
	NativePolicies  = "NativePolicies"
	EventsOff       = "EventsOff"
	SettingsUnknown = "SettingsUnknown"
	EngineDown      = "EngineDown"
	Unreadable      = "Unreadable"
	ClusterDown     = "ClusterDown"
	NotYetRead      = "NotYetRead"
	Incomplete      = "Incomplete"
	HubStopped      = "HubStopped"
)

// Deploy is a Revision of a profile, and when it began to reach a cluster.
type Deploy struct {
	edictv1.Version
	At time.Time
}

// DeployOf gives what a summary has deployed now. It is zero if that is not on record.
func DeployOf(summary *configv1.ClusterSummary) Deploy {
	if journal := summary.Status.Journal; journal.DeployedAt != nil {
		return Deploy{journal.Deployed, journal.DeployedAt.Time}
	}
	return Deploy{}
}

// Owner is the profile that has a policy.
type Owner struct {
	Profile string
	// Sensitive is set if a Secret may have shaped the policy, and Pending while a write of it is under way.
	Sensitive, Pending bool
}

// Deployed is what the profiles of one cluster have there.
type Deployed struct {
	// Engines are those that have policies, by name.
	Engines map[string]policyengine.EventSource
	Owners  map[edictv1.ObjectName]Owner
	// Deploys is by profile.
	Deploys map[string]Deploy
	// Probes tells for each, by its kind, namespace and name in words, whether it has to be denied.
	Probes map[string]bool
	// sensitive has the objects that may hold values from a Secret. It has no kinds, since a Pod has its values from its workload.
	sensitive           map[types.NamespacedName]bool
	native, notEnforced map[string]bool
}

// Survey reads the ClusterSummaries of one cluster.
func Survey(summaries []configv1.ClusterSummary) Deployed {
	d := Deployed{
		Engines: map[string]policyengine.EventSource{}, Owners: map[edictv1.ObjectName]Owner{}, Deploys: map[string]Deploy{}, Probes: map[string]bool{},
		sensitive: map[types.NamespacedName]bool{}, native: map[string]bool{}, notEnforced: map[string]bool{},
	}
	for i := range summaries {
		status, profile := &summaries[i].Status, selection.ProfileOf(&summaries[i])
		if status.Inventory == nil {
			continue
		}
		d.Deploys[profile] = DeployOf(&summaries[i])
		for _, probe := range status.Probes {
			d.Probes[probe.Object] = d.Probes[probe.Object] || probe.Expect == edictv1.ProbeDeny
		}
		if ready := meta.FindStatusCondition(status.Conditions, edictv1.ConditionReady); ready != nil && ready.Reason == edictv1.ReasonNotEnforced {
			d.notEnforced[profile] = true
		}
		for _, entry := range status.Inventory.Objects {
			d.add(entry, Owner{profile, entry.Sensitive, entry.Pending}, !entry.Pending || entry.Digest != "")
		}
		for _, release := range status.Inventory.Releases {
			for _, entry := range slices.Concat(release.Policies, release.Objects) {
				d.add(entry, Owner{profile, release.MayBeSensitive(), release.Pending}, true)
			}
		}
	}
	return d
}

// Brief gives summaries with no more than Survey reads, in a fixed order.
func Brief(summaries []configv1.ClusterSummary) (brief []configv1.ClusterSummary) {
	entries := func(all []configv1.ObjectEntry, sensitive bool) (kept configv1.ObjectEntries) {
		for _, e := range all {
			if _, role := policyengine.Of(schema.GroupKind{Group: e.Group, Kind: e.Kind}); !e.Local && (role == policyengine.Policy || sensitive || e.Sensitive) {
				kept = append(kept, configv1.ObjectEntry{
					Group: e.Group, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Digest: e.Digest[:min(len(e.Digest), 1)], Sensitive: e.Sensitive, Pending: e.Pending, Leaving: e.Leaving,
				})
			}
		}
		return kept
	}
	for i := range summaries {
		from := &summaries[i].Status
		if from.Inventory == nil {
			continue
		}
		one := configv1.ClusterSummary{ObjectMeta: metav1.ObjectMeta{Namespace: summaries[i].Namespace, Name: summaries[i].Name, OwnerReferences: summaries[i].OwnerReferences, Labels: summaries[i].Labels}}
		one.Status.Journal.Deployed, one.Status.Journal.DeployedAt = from.Journal.Deployed, from.Journal.DeployedAt
		for _, probe := range from.Probes {
			one.Status.Probes = append(one.Status.Probes, configv1.ProbeResult{Object: probe.Object, Expect: probe.Expect})
		}
		if ready := meta.FindStatusCondition(from.Conditions, edictv1.ConditionReady); ready != nil && ready.Reason == edictv1.ReasonNotEnforced {
			one.Status.Conditions = []metav1.Condition{{Type: ready.Type, Reason: ready.Reason}}
		}
		one.Status.Inventory = &configv1.Inventory{Objects: entries(from.Inventory.Objects, false)}
		for _, release := range from.Inventory.Releases {
			sensitive := release.MayBeSensitive()
			one.Status.Inventory.Releases = append(one.Status.Inventory.Releases, configv1.ReleaseEntry{
				Pending: release.Pending, Sensitive: sensitive, Traced: true, Objects: entries(slices.Concat(release.Policies, release.Objects), sensitive),
			})
		}
		brief = append(brief, one)
	}
	slices.SortFunc(brief, func(a, b configv1.ClusterSummary) int { return strings.Compare(a.Name, b.Name) })
	return brief
}

// add takes an entry. One that is not written yet starts no watch, which would compete with its deploy.
func (d Deployed) add(entry configv1.ObjectEntry, owner Owner, written bool) {
	if entry.Local {
		return
	} else if owner.Sensitive {
		d.sensitive[types.NamespacedName{Namespace: entry.Namespace, Name: entry.Name}] = true
	}
	kind := schema.GroupKind{Group: entry.Group, Kind: entry.Kind}
	engine, role := policyengine.Of(kind)
	if role != policyengine.Policy {
		return
	}
	for _, name := range policyengine.EventNames(kind, entry.Namespace, entry.Name) {
		// During a hand-over, two profiles list it.
		if _, taken := d.Owners[name]; !taken || !entry.Leaving {
			d.Owners[name] = owner
		}
	}
	if source, tells := engine.(policyengine.EventSource); tells && written {
		d.Engines[source.String()] = source
	} else if policyengine.RefusesSilently(kind) && written {
		d.native[owner.Profile] = true
	}
}

// Any tells whether there is a policy that could refuse.
func (d Deployed) Any() bool { return len(d.Engines)+len(d.native) > 0 }

// IsSensitive tells whether an engine's words about a workload may quote a Secret.
func (d Deployed) IsSensitive(workload edictv1.ObjectName) bool {
	named := func(name string) bool {
		return d.sensitive[types.NamespacedName{Namespace: workload.Namespace, Name: name}]
	}
	return workload.Kind == "Secret" || named(workload.Name) || named(strings.TrimSuffix(stemOf(workload), "-"))
}

// Blind gives the blind spots that follow from the summaries alone.
func (d Deployed) Blind() (spots []edictv1.BlindSpot) {
	names := func(profiles map[string]bool) string { return problem.Join(slices.Sorted(maps.Keys(profiles)), 5) }
	if len(d.native) > 0 {
		spots = append(spots, edictv1.BlindSpot{Reason: NativePolicies, Message: "the API server writes no Event when a ValidatingAdmissionPolicy refuses; these profiles have one: " + names(d.native)})
	}
	if len(d.notEnforced) > 0 && len(d.Engines) > 0 {
		spots = append(spots, edictv1.BlindSpot{Reason: EngineDown, Message: "an engine may be down, and its webhooks can then refuse without an Event; edict status says why these are NotEnforced: " + names(d.notEnforced)})
	}
	return spots
}
