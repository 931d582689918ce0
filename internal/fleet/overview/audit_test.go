package overview

import (
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

func TestNamedPoliciesDecideTheState(t *testing.T) {
	for _, c := range []struct {
		wanted       string
		before, want edictv1.ComplianceState
	}{
		{"clean", edictv1.Violating, edictv1.Compliant},
		{"clean broken", edictv1.Violating, edictv1.Violating},
		{"clean absent", edictv1.Violating, edictv1.ComplianceIncomplete},
		{"absent", edictv1.Violating, edictv1.ComplianceNoData},
		{"clean", edictv1.ComplianceStale, edictv1.ComplianceStale},
	} {
		var audited Audit
		audited.State, audited.Policies = c.before, []edictv1.PolicyCompliance{{Name: "Kind/broken", State: edictv1.Violating}, {Name: "clean", State: edictv1.Compliant}}
		if audited.narrow(strings.Fields(c.wanted)); audited.State != c.want {
			t.Errorf("%+v: the state is %s", c, audited.State)
		}
	}
}

func TestAReportCountsOnlyWhileItIsCurrent(t *testing.T) {
	for name, c := range map[string]struct {
		owner, connection string
		outage            *Outage
		want              edictv1.ComplianceState
	}{
		"current":             {"now", "Provisioned", nil, edictv1.Compliant},
		"of a namesake":       {"before", "Provisioned", nil, edictv1.ComplianceNoData},
		"of a lost cluster":   {"now", "Unreachable", nil, edictv1.ComplianceStale},
		"the hub has stopped": {"now", "Provisioned", &Outage{Message: "stopped"}, edictv1.ComplianceStale},
	} {
		snapshot := snapshotOf(t, "cluster {metadata: {namespace: f, name: a, uid: now}, status: {"+readyAs(c.connection)+"}}",
			"compliance {metadata: {namespace: f, name: a, ownerReferences: [{uid: "+c.owner+"}]}, status: {state: Compliant, totals: {pass: 1}}}")
		snapshot.Outage = c.outage
		audit := Audits([]libv1.SveltosCluster{*snapshot.Objects[0].(*libv1.SveltosCluster)}, []edictv1.ComplianceReport{*snapshot.Objects[1].(*edictv1.ComplianceReport)}, c.outage)[0]
		if shown := Build(snapshot, Scope{}).Clusters[0].Compliance.State; audit.State != c.want || shown != c.want || audit.Fails() != (c.want != edictv1.Compliant) {
			t.Errorf("%s: the command has %s and the dashboard %s, want %s", name, audit.State, shown, c.want)
		}
	}
}
