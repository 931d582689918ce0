package eventtrigger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/readiness"
)

// finding is one thing that keeps a trigger from being Ready.
type finding struct{ subject, reason, message string }

// severity ranks a reason that it does not know, which a profile gave, with Provisioning.
func severity(reason string) int {
	ranks := []string{
		edictv1.ReasonNoClusters, edictv1.ReasonDryRun, edictv1.ReasonRemoving, edictv1.ReasonProvisioning, edictv1.ReasonPaused,
		edictv1.ReasonBreakGlass, edictv1.ReasonRolledBack, edictv1.ReasonDrifted,
		edictv1.ReasonUnreachable, edictv1.ReasonFailed, edictv1.ReasonNotEnforced, edictv1.ReasonBlocksTooMuch,
		triggerv1.ReasonTooManyObjects, edictv1.ReasonConflict, edictv1.ReasonInvalidInput, edictv1.ReasonUnsupported,
	}
	if !slices.Contains(ranks, reason) {
		reason = edictv1.ReasonProvisioning
	}
	return slices.Index(ranks, reason)
}

// describe gives the worst reason, and words the worst findings with those that say the same in one group.
func describe(findings []finding) (reason, message string) {
	findings = slices.SortedFunc(slices.Values(findings), func(a, b finding) int {
		return cmp.Or(severity(b.reason)-severity(a.reason), cmp.Compare(a.subject, b.subject), cmp.Compare(a.message, b.message))
	})
	alike := map[string]int{}
	findings = slices.DeleteFunc(findings, func(f finding) bool { alike[f.message]++; return alike[f.message] > 1 })
	lines := make([]string, len(findings))
	for i, f := range findings {
		if lines[i] = problem.Line(f.subject, 400); alike[f.message] > 1 {
			lines[i] += fmt.Sprintf(" and %d more", alike[f.message]-1)
		}
		lines[i] += ": " + problem.Line(f.message, 1500)
	}
	return findings[0].reason, problem.Join(lines, 3)
}

// survey is all that a trigger's status depends on.
type survey struct {
	trigger  *triggerv1.EventTrigger
	unusable *problem.Problem
	// selected holds the type of each source cluster.
	selected map[pair]libv1.ClusterType
	outcomes map[pair]outcome
	held     map[identity]holdings
}

func (s survey) status() triggerv1.EventTriggerStatus {
	trigger := s.trigger
	status := triggerv1.EventTriggerStatus{ObservedGeneration: trigger.Generation, Conditions: slices.Clone(trigger.Status.Conditions)}
	findings := s.judgeProfiles(&status)
	for _, p := range slices.SortedFunc(maps.Keys(s.outcomes), func(a, b pair) int { return cmp.Compare(a.cluster().String(), b.cluster().String()) }) {
		findings = append(findings, s.outcomes[p].findings...)
		info := s.clusterInfo(p)
		if status.ClusterInfo = append(status.ClusterInfo, info); s.selected[p] != "" {
			status.MatchingClusters = append(status.MatchingClusters, info.Cluster)
		}
	}
	reason, message := edictv1.ReasonProvisioned, fmt.Sprintf("%s profiles are in place; source clusters: %d", status.ReadyProfiles, len(s.selected))
	switch key := pause(trigger); {
	case key != "":
		reason, message = edictv1.ReasonPaused, "the EventTrigger has the annotation "+key
	case s.unusable != nil:
		status.MatchingClusters, status.ClusterInfo = trigger.Status.MatchingClusters, nil
		reason, message = readiness.Reason(s.unusable.Kind), s.unusable.Message
	case len(findings) > 0:
		reason, message = describe(findings)
	case trigger.DeletionTimestamp != nil:
		reason, message = edictv1.ReasonRemoving, "deleting the generated ConfigMaps and Secrets"
	case len(s.selected) == 0:
		reason, message = edictv1.ReasonNoClusters, "no cluster matches spec.sourceClusterSelector or is picked by spec.clusterSetRefs"
	}
	readiness.Conditions{List: &status.Conditions, Generation: trigger.Generation}.SetReady(reason == edictv1.ReasonProvisioned, reason, message)
	return status
}

func (s survey) judgeProfiles(status *triggerv1.EventTriggerStatus) (findings []finding) {
	awaited := map[string]int64{}
	for _, o := range s.outcomes {
		maps.Copy(awaited, o.generations)
	}
	note := func(profile, reason, message string) {
		findings = append(findings, finding{configv1.ClusterProfileKind + " " + profile, reason, message})
	}
	ready, destinations := 0, map[corev1.ObjectReference]bool{}
	for id, h := range s.held {
		for _, profile := range h.profiles {
			generation, wanted := awaited[profile.Name]
			delete(awaited, profile.Name)
			// The last pass may be from before its cluster stopped matching.
			wanted = wanted && s.selected[id.pair] != ""
			for _, cluster := range profile.Status.MatchingClusters {
				destinations[cluster] = true
			}
			// Without a finding, a profile that the pass did not serve is on its way out.
			leaving := profile.DeletionTimestamp != nil || !wanted && len(s.outcomes[id.pair].findings) == 0 && s.unusable == nil && pause(s.trigger) == ""
			switch reason, message := readinessOf(profile); {
			case leaving && (reason == "" || reason == edictv1.ReasonProvisioned || reason == edictv1.ReasonNoClusters):
				note(profile.Name, edictv1.ReasonRemoving, "withdrawing")
			case reason == "" || profile.Generation < generation:
				note(profile.Name, edictv1.ReasonProvisioning, "deploying")
			case reason == edictv1.ReasonProvisioned:
				ready++
			default:
				note(profile.Name, reason, message)
			}
		}
	}
	for name := range awaited {
		note(name, edictv1.ReasonProvisioning, "deploying")
	}
	status.ReadyProfiles = fmt.Sprintf("%d/%d", ready, ready+len(findings))
	status.DestinationMatchingClusterRefs = slices.SortedFunc(maps.Keys(destinations), func(a, b corev1.ObjectReference) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return findings
}

func (s survey) clusterInfo(p pair) libv1.ClusterInfo {
	info := libv1.ClusterInfo{
		Cluster: s.selected[p].Reference(p.ClusterNamespace, p.ClusterName),
		Hash:    []byte(object.Digest(string(s.trigger.UID), fmt.Sprint(s.trigger.Generation))), Status: edictv1.ReasonProvisioned,
	}
	if s.selected[p] == "" {
		info.Status = edictv1.ReasonRemoving
	}
	if findings := s.outcomes[p].findings; len(findings) > 0 {
		reason, message := describe(findings)
		if info.Status = edictv1.ReasonProvisioning; severity(reason) >= severity(edictv1.ReasonUnreachable) {
			// A large fleet's status must stay within what etcd stores.
			info.Status, info.FailureMessage = edictv1.ReasonFailed, problem.Cut(message, 500)
		}
	}
	return info
}
