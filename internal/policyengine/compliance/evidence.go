package compliance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/policyengine"
)

const (
	podKind, anyKind = "Pod", "*"
	// maxKinds bounds the list of a policy that judges everything.
	maxKinds = 30
)

// podControllers are the kinds whose templates people write.
func podControllers() []string {
	return []string{"CronJob", "DaemonSet", "Deployment", "Job", "StatefulSet"}
}

// scan is what results say of the objects that existed before their policy. Of two that differ, the greater counts.
type scan uint8

const (
	scanUnknown scan = iota
	scansAll
	scansNothing
)

// definition is what a policy itself says of what its engine looks at.
type definition struct {
	policy unique.Handle[policy]
	// kinds is empty for a policy that no stored object can violate.
	kinds []string
	// unscanned says why existing objects are not looked at, if so.
	unscanned string
	// standIn may be the policy under whose name the engine scans for this one.
	standIn unique.Handle[policy]
	// optedOut is set for a policy that is meant to be absent from reports.
	optedOut bool
	// countsNoPasses is set where the results do not show which kinds were judged.
	countsNoPasses bool
}

// whyUnscanned takes the policy's own word before that of its results, which may be of an earlier version.
func (a *account) whyUnscanned() (why string, known bool) {
	if d := a.definition; d != nil {
		return d.unscanned, len(d.kinds) > 0
	} else if a.scan == scansNothing {
		return "its results come from admission alone", true
	}
	return "", a.scan == scansAll
}

// describeEvidence says what was looked at, and when.
func (a *account) describeEvidence(into *edictv1.PolicyCompliance, step time.Duration) {
	if why, known := a.whyUnscanned(); known {
		into.Scanned, into.ScanMessage = new(why == ""), why
	}
	if a.oldest > 0 {
		into.OldestResultAt = &metav1.Time{Time: time.Unix(int64(a.oldest), 0).Truncate(step).UTC()}
	}
	delete(a.kinds, "")
	seen := slices.Sorted(maps.Keys(a.kinds))
	covered := seen
	if d := a.definition; d != nil {
		if covered = union(seen, d.kinds); d.countsNoPasses && a.counts[unaudited] == 0 {
			seen = covered
		}
	}
	into.Kinds = seen[:min(len(seen), maxKinds)]
	missing := slices.DeleteFunc(podControllers(), func(kind string) bool { return slices.Contains(covered, kind) })
	// By results alone, a kind that is missing beside others is more likely one that the cluster has none of.
	if slices.Contains(covered, podKind) && !slices.Contains(covered, anyKind) && len(missing) > 0 && (a.definition != nil || len(missing) == len(podControllers())) {
		into.UnjudgedTemplates = missing
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Lacking gives the summary as it stands without some PolicyKinds. A policy that could not be read may never have been scanned.
func Lacking(summary edictv1.ComplianceSummary, unread []string) edictv1.ComplianceSummary {
	if len(unread) == 0 {
		return summary
	}
	summary = *summary.DeepCopy()
	if summary.UnreadKinds = union(summary.UnreadKinds, unread); summary.State == edictv1.Compliant {
		summary.State = edictv1.ComplianceIncomplete
	}
	for _, kind := range PolicyKinds() {
		for i, p := range summary.Policies {
			if slices.Contains(unread, kind.Kind) && p.Source == policyengine.SourceOf(kind.GroupKind()) && p.Scanned == nil && p.State == edictv1.Compliant {
				summary.Policies[i].State = edictv1.ComplianceIncomplete
			}
		}
	}
	return summary
}

// Remark words what a reader must know of a summary as a whole, if anything.
func Remark(summary *edictv1.ComplianceSummary) string {
	switch {
	case len(summary.UnreadKinds) > 0 && !summary.WithEvidence:
		return "the installed agent does not read policies, so what was scanned is unknown; give the hub an --agent-image of its own version"
	case len(summary.UnreadKinds) > 0:
		return "objects of the kinds " + strings.Join(summary.UnreadKinds, ", ") + " cannot be listed, so what was scanned, or who owns a Pod, may be unknown; grant the cluster's kubeconfig list and watch"
	case summary.State == edictv1.ComplianceNoData:
		return "no policy engine has reported a result yet"
	}
	return ""
}

// Caveats words what a policy's results leave out.
func Caveats(p edictv1.PolicyCompliance) (caveats []string) {
	if p.Scanned != nil && !*p.Scanned {
		caveats = append(caveats, "existing objects were not scanned: "+p.ScanMessage)
	}
	if len(p.UnjudgedTemplates) > 0 {
		caveats = append(caveats, "it judges Pods; the templates of "+strings.Join(p.UnjudgedTemplates, "s, ")+"s were not judged, so a workload with no Pod now may violate it")
	}
	return caveats
}

// Evidence is what one policy's results rest on, in several clusters.
type Evidence struct {
	Kinds []string
	// Oldest is zero if no result has a time.
	Oldest time.Time

	clusters, scanned, unscanned int
}

// Add takes in one cluster.
func (e *Evidence) Add(p *edictv1.PolicyCompliance) {
	e.Kinds = union(e.Kinds, p.Kinds)
	if at := p.OldestResultAt; at != nil && (e.Oldest.IsZero() || at.Time.Before(e.Oldest)) {
		e.Oldest = at.Time
	}
	switch e.clusters++; {
	case p.Scanned == nil:
	case *p.Scanned:
		e.scanned++
	default:
		e.unscanned++
	}
}

// Scan words whether existing objects were scanned.
func (e Evidence) Scan() string {
	switch {
	case e.scanned+e.unscanned == 0:
		return "not known"
	case e.scanned == 0:
		return "not scanned"
	case e.scanned < e.clusters:
		return fmt.Sprintf("scanned in %d of %d clusters", e.scanned, e.clusters)
	}
	return "scanned"
}
