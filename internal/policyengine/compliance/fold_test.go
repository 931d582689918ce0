package compliance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// workloads is a cluster: the <kind>/<name> of each <resource>/<namespace>/<name>'s controller. It notes each list.
type workloads struct {
	owners map[string]string
	lists  []string
	fails  string
}

func (w *workloads) list(resource schema.GroupVersionResource, namespace string, visit func(*metav1.PartialObjectMetadata)) error {
	if w.lists = append(w.lists, resource.Resource+"/"+namespace); resource.Resource == w.fails {
		return errors.New("refused")
	}
	for object, owner := range w.owners {
		if parts := strings.Split(object, "/"); parts[0] == resource.Resource && (namespace == "" || namespace == parts[1]) {
			kind, name, _ := strings.Cut(owner, "/")
			visit(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
				Namespace: parts[1], Name: parts[2], OwnerReferences: []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}},
			}})
		}
	}
	return nil
}

func failing(kind, namespace, name, rule, message string) *Report {
	return Parse(policyReport, fmt.Appendf(nil, `{"scope": {"kind": %q, "namespace": %q, "name": %q}, "results": [{"policy": "p", "rule": %q, "result": "fail", "message": %q}]}`,
		kind, namespace, name, rule, message))
}

func TestResultsFoldIntoTheirTopOwner(t *testing.T) {
	cluster := &workloads{owners: map[string]string{
		"replicasets/a/web-1": "Deployment/web", "replicasets/a/old-1": "Deployment/old", "pods/a/run-1-x": "Job/run-1", "jobs/a/run-1": "CronJob/run",
		"pods/a/static": "Node/n", "pods/a/db-0": "StatefulSet/db", "pods/a/db-1": "StatefulSet/db",
	}}
	reports := []*Report{
		failing("Deployment", "a", "web", "autogen-r", "template"), failing("ReplicaSet", "a", "web-1", "autogen-r", "set"), failing("Pod", "a", "web-1-0", "other", "pod"),
		failing("ReplicaSet", "a", "old-1", "autogen-r", "set"), failing("Pod", "a", "run-1-x", "r", "pod"), failing("CronJob", "a", "run", "autogen-cronjob-r", "template"),
		failing("Pod", "a", "static", "r", "pod"), failing("Pod", "z", "gone", "r", "pod"),
		failing("Pod", "a", "db-0", "", "one container"), failing("Pod", "a", "db-0", "", "two containers"), failing("Pod", "a", "db-1", "", "one container"),
	}
	for i := range 55 {
		name := fmt.Sprint("web-1-", i)
		cluster.owners["pods/a/"+name], reports = "ReplicaSet/web-1", append(reports, failing("Pod", "a", name, "r", "pod"))
	}
	var owners Owners
	owners.Update(reports, cluster.list)
	summary := Sum(reports, owners, ReportLimits())
	want := "Violating\n:p: Violating {0 66 0 0 0} +0 [" + strings.Join([]string{
		"{fail CronJob a run autogen-cronjob-r template} (and 1 that it owns)", "{fail Deployment a old autogen-r set} (ReplicaSet/old-1)",
		"{fail Deployment a web other pod} (Pod/web-1-0)", "{fail Deployment a web autogen-r template} (and 56 that it owns)", "{fail Pod a static r pod}",
		"{fail StatefulSet a db  one container} (Pod/db-0 and 1 more)", "{fail StatefulSet a db  two containers} (Pod/db-0)", "{fail Pod z gone r pod}",
	}, " ") + "]"
	if got := brief(summary); got != want || summary.Policies[0].DistinctViolations() != 8 || !WellFormed(&summary) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	owners.Update(reports, cluster.list)
	if want := []string{"pods/a", "pods/z", "replicasets/a", "jobs/a"}; !slices.Equal(cluster.lists, want) {
		t.Errorf("two sums listed %v, want %v", cluster.lists, want)
	}
}

func TestOwnersThatCannotBeListedAreAskedForAgain(t *testing.T) {
	cluster := &workloads{owners: map[string]string{"pods/0/p": "Job/j"}, fails: "pods"}
	var (
		reports []*Report
		owners  Owners
	)
	for i := range fewNamespaces + 1 {
		reports = append(reports, failing("Pod", fmt.Sprint(i), "p", "r", ""))
	}
	for _, want := range []string{"[Pod] Pod [pods/]", "[] Job [pods/ jobs/0]"} {
		owners.Update(reports, cluster.list)
		summary := Sum(reports, owners, ReportLimits())
		if got := fmt.Sprint(summary.UnreadKinds, " ", summary.Policies[0].Violations[0].Kind, " ", cluster.lists); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		cluster.fails, cluster.lists = "", nil
	}
}

func TestOneNamespaceHidesNoOther(t *testing.T) {
	reports := []*Report{failing("Service", "z", "last", "r", "")}
	for i := range 510 {
		reports = append(reports, failing("Service", "a", fmt.Sprint(i), "r", ""))
	}
	for _, name := range []string{"a", "clean", "z"} {
		reports = append(reports, parse(NamespaceKind().GroupKind(), "metadata: {name: "+name+", labels: {team: "+name+"}}"))
	}
	summary := Sum(reports, Owners{}, ReportLimits())
	p := summary.Policies[0]
	if got := fmt.Sprintf("%d +%d %s %v", len(p.Violations), p.OmittedViolations, p.Violations[499].Name, summary.Namespaces); got != "500 +11 last [{a map[team:a]} {z map[team:z]}]" {
		t.Error(got)
	}
}
