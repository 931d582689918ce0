package compliance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The objects in this file have the form that the real engines give them in TestRealKyvernoReports and TestRealGatekeeperAudit.

// expectSum gives the Deployment web a ReplicaSet with two Pods, and checks each policy's evidence, counts and list.
func expectSum(t *testing.T, reports []*Report, want ...string) {
	t.Helper()
	var owners Owners
	cluster := workloads{owners: map[string]string{"pods/shop/web-1-a": "ReplicaSet/web-1", "pods/shop/web-1-b": "ReplicaSet/web-1", "replicasets/shop/web-1": "Deployment/web"}}
	owners.Update(reports, cluster.list)
	summary := Sum(reports, owners, ReportLimits())
	got := strings.Split(evidenceOf(summary), "; ")[1:]
	for i, p := range summary.Policies {
		got[i] = fmt.Sprintf("%s %s: %d pass, %d fail", p.Source, got[i], p.Pass, p.Fail)
		for _, v := range p.Violations {
			got[i] += ", " + v.Kind + "/" + v.Name + Origin(v)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatRealKyvernoReports(t *testing.T) {
	for _, release := range []struct {
		version, controllers, cronJob, properties string
		cel                                       bool
	}{
		{"1.13", "DaemonSet, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet", "CronJob", "", false},
		{"1.19", "apps/v1/DaemonSet, apps/v1/Deployment, batch/v1/Job, apps/v1/ReplicaSet, v1/ReplicationController, apps/v1/StatefulSet", "batch/v1/CronJob",
			"properties: {process: background scan}", true},
	} {
		t.Run(release.version, func(t *testing.T) {
			rule := func(name, kinds string) string {
				return fmt.Sprintf("{name: %s, match: {any: [{resources: {kinds: [%s]}}], resources: {}}, validate: {allowExistingViolations: true, pattern: {}}}", name, kinds)
			}
			policy := func(name string, background bool, autogen string) *Report {
				return parse(clusterPolicy, fmt.Sprintf(`{metadata: {name: %s}, spec: {admission: true, background: %t, rules: [%s]},
  status: {autogen: {%s}, validatingadmissionpolicy: {generated: false, message: ''}}}`, name, background, rule("r", "Pod"), autogen))
			}
			// Each object has one report. The results of a CEL policy name no rule.
			report := func(kind, name, rule, cel string) *Report {
				result := func(source, policy, outcome, more string) string {
					return fmt.Sprintf("{source: %s, policy: %s, result: %s, scored: true, timestamp: {seconds: 1900000000, nanos: 0}, %s %s},", source, policy, outcome, more, release.properties)
				}
				results := result("kyverno", "pinned", "fail", "rule: "+rule+",")
				if kind == podKind {
					results += result("kyverno", "pods", "pass", "rule: r,")
				}
				if release.cel {
					results += result("KyvernoValidatingPolicy", "pinned", cel, "")
				}
				return parse(policyReport, fmt.Sprintf("{metadata: {namespace: shop, name: uid-of-%[2]s}, scope: {kind: %[1]s, namespace: shop, name: %[2]s}, results: [%[3]s], summary: {pass: %[4]d, fail: %[5]d}}",
					kind, name, results, strings.Count(results, "result: pass"), strings.Count(results, "result: fail")))
			}
			derived := "rules: [" + rule("autogen-r", release.controllers) + ", " + rule("autogen-cronjob-r", release.cronJob) + "]"
			reports := []*Report{
				policy("pinned", true, derived), policy("old", false, derived), policy("pods", true, ""),
				report("Pod", "web-1-a", "r", "pass"), report("Pod", "web-1-b", "r", "pass"), report("ReplicaSet", "web-1", "autogen-r", "pass"),
				report("Deployment", "web", "autogen-r", "pass"), report("CronJob", "nightly", "autogen-cronjob-r", "fail"),
			}
			want := []string{
				"kyverno pinned Violating [CronJob Deployment Pod ReplicaSet] scanned: 0 pass, 5 fail, CronJob/nightly, Deployment/web (and 3 that it owns)",
				"kyverno old Incomplete [] not scanned spec.background is false: 0 pass, 0 fail",
				"kyverno pods Compliant [Pod] scanned without [CronJob DaemonSet Deployment Job StatefulSet]: 2 pass, 0 fail",
			}
			if release.cel {
				reports = append(reports, parse(validatingPolicy, `{metadata: {name: pinned}, spec: {matchConstraints: {resourceRules: [{operations: [CREATE, UPDATE], resources: [pods]}]}},
  status: {generated: false, autogen: {configs: {cronjobs: {targets: [{group: batch, kind: CronJob, resource: cronjobs, version: v1}]},
    defaults: {targets: [{kind: DaemonSet}, {kind: Deployment}, {kind: ReplicaSet}, {kind: StatefulSet}, {kind: Job}]}}}}}`))
				want = slices.Insert(want, 1, "KyvernoValidatingPolicy pinned Violating [CronJob Deployment Pod ReplicaSet] scanned: 4 pass, 1 fail, CronJob/nightly")
			}
			expectSum(t, reports, want...)
		})
	}
}

// Gatekeeper 3.23 stamps every constraint and counts no violation of it, whether it has audited by it or not.
func TestWhatRealGatekeeperAudits(t *testing.T) {
	constraint := func(name, kinds, action string, violators ...string) *Report {
		var violations string
		for _, violator := range violators {
			kind, name, _ := strings.Cut(violator, "/")
			violations += fmt.Sprintf("{enforcementAction: dryrun, version: v1, kind: %s, namespace: shop, name: %s, message: Rename it.},", kind, name)
		}
		return parse(labelsKind, fmt.Sprintf(`
metadata:
  name: %s
  generation: 1
  creationTimestamp: "2030-01-01T12:00:00Z"
  managedFields:
  - {manager: edict, time: "2030-01-01T12:00:00Z", fieldsV1: {'f:metadata': {}, 'f:spec': {}}}
  - {manager: gatekeeper, subresource: status, time: "2030-01-01T12:00:13Z", fieldsV1: {'f:status': {}}}
spec: {match: {kinds: [{apiGroups: ['*'], kinds: [%s]}]}, enforcementAction: %s}
status:
  auditTimestamp: "2030-01-01T12:00:12Z"
  byPod: [{id: gatekeeper, enforced: true, observedGeneration: 1, operations: [audit, generate, status, webhook]}]
  totalViolations: %d
  violations: [%s]`, name, kinds, action, len(violators), violations))
	}
	expectSum(t, []*Report{
		constraint("all", "Pod, ReplicaSet, Deployment, CronJob", "dryrun", "CronJob/nightly", "ReplicaSet/web-1", "Deployment/web", "Pod/web-1-b", "Pod/web-1-a"),
		constraint("pods", "Pod", "dryrun"),
		constraint("scoped", "Deployment", "scoped, scopedEnforcementActions: [{action: warn, enforcementPoints: [{name: validation.gatekeeper.sh}]}]"),
	},
		"gatekeeper Labels/all Violating [CronJob Deployment Pod ReplicaSet] scanned without [DaemonSet Job StatefulSet]: 0 pass, 5 fail, CronJob/nightly, Deployment/web (and 3 that it owns)",
		"gatekeeper Labels/pods Compliant [Pod] scanned without [CronJob DaemonSet Deployment Job StatefulSet]: 0 pass, 0 fail",
		"gatekeeper Labels/scoped NoData [] not scanned it is not audited, as its scopedEnforcementActions lack audit.gatekeeper.sh: 0 pass, 0 fail")
}
