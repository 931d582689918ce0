package dashboard

import (
	"cmp"
	"slices"

	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/policyengine/compliance"
)

const rowsPerPage, policiesPerPage = 50, 30

// matrix is the rows and columns of the fleet's table.
type matrix struct {
	Clusters []*overview.Cluster
	Profiles []*overview.Profile
}

// Matrix has the worst of each first.
func (p *page) Matrix() (m matrix) {
	m.Clusters, m.Profiles = p.WorstFirst()
	return m
}

// Heat is one sheet of the heat map's rows.
func (p *page) Heat() sheet[*overview.Policy] { return paginate(p, p.Policies(), policiesPerPage) }

// HeatColumns has the clusters with the most violations first.
func (p *page) HeatColumns() []*overview.Cluster {
	return slices.SortedStableFunc(slices.Values(p.Clusters), func(a, b *overview.Cluster) int {
		return cmp.Compare(compliance.Distinct(b.Compliance.ComplianceSummary), compliance.Distinct(a.Compliance.ComplianceSummary))
	})
}

// policyRow is a policy in the list of all.
type policyRow struct {
	*overview.Policy
	Actions []overview.ActionCount
}

// PolicyRows has first those whose profile needs attention somewhere.
func (p *page) PolicyRows() sheet[policyRow] {
	var failing, rest []policyRow
	for _, policy := range p.AllPolicies() {
		if row := (policyRow{policy, policy.Actions(p.Clusters)}); len(row.Actions) > 0 && row.Actions[0].State.NeedsAttention() {
			failing = append(failing, row)
		} else {
			rest = append(rest, row)
		}
	}
	return paginate(p, append(failing, rest...), rowsPerPage)
}

// Drifted are the drifts that stand.
func (p *page) Drifted() []overview.Drift {
	return slices.DeleteFunc(p.Drifts(), func(d overview.Drift) bool { return !d.Open() })
}

// driftPage shares one pager between its two lists, with those that stand first.
type driftPage struct {
	sheet[overview.Drift]
	Now, Past []overview.Drift
	Standing  int
}

func (p *page) driftOf(fleet *overview.Fleet) (d driftPage) {
	var now, past []overview.Drift
	for _, drift := range fleet.Drifts() {
		switch only := p.Param("object"); {
		case only != "" && only != drift.Object():
		case drift.Open():
			now = append(now, drift)
		default:
			past = append(past, drift)
		}
	}
	d.sheet, d.Standing = paginate(p, append(now, past...), rowsPerPage), len(now)
	split := min(len(d.Items), max(0, len(now)-d.First+1))
	d.Now, d.Past = d.Items[:split], d.Items[split:]
	return d
}

// DriftPage is that of all clusters in view.
func (p *page) DriftPage() driftPage { return p.driftOf(p.Fleet) }

// EventSheet is of one kind and one profile, if the address names them.
func (p *page) EventSheet() sheet[*overview.Event] {
	kind, profile := overview.EventKind(p.Param("kind")), p.Param("profile")
	return paginate(p, slices.DeleteFunc(p.Events(), func(e *overview.Event) bool {
		return kind != "" && e.Kind != kind || profile != "" && e.Profile != profile
	}), rowsPerPage)
}
