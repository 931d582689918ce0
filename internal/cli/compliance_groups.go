package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/terminal"
)

// labelGroup is the violations of the namespaces that share a label's value, in all clusters.
type labelGroup struct {
	Value      string             `json:"value"`
	Violations []groupedViolation `json:"violations"`
}

type groupedViolation struct {
	ClusterNamespace string `json:"clusterNamespace"`
	Cluster          string `json:"cluster"`
	Source           string `json:"source,omitempty"`
	Policy           string `json:"policy"`
	edictv1.Violation
	cluster int
}

// groupByLabel has the groups without a value last.
func groupByLabel(clusters []overview.Audit, key string) []*labelGroup {
	groups := map[string]*labelGroup{}
	for i, c := range clusters {
		for _, policy := range c.Policies {
			for _, v := range policy.Violations {
				value := compliance.LabelOf(c.Namespaces, v, key)
				if groups[value] == nil {
					groups[value] = &labelGroup{Value: value}
				}
				groups[value].Violations = append(groups[value].Violations, groupedViolation{c.Namespace, c.Name, policy.Source, policy.Name, v, i})
			}
		}
	}
	return append([]*labelGroup{}, slices.SortedFunc(maps.Values(groups), func(a, b *labelGroup) int { return overview.CompareGroups(a.Value, b.Value) })...)
}

func (v complianceView) groups(key string, groups []*labelGroup) {
	policies, titles := v.rows(), map[policyKey]string{}
	for _, policy := range policies {
		titles[policy.policyKey] = policy.title
	}
	for _, group := range groups {
		var rows [][]terminal.Text
		for _, found := range group.Violations {
			rows = append(rows, slices.Insert(v.violationRow(found.cluster, found.Violation), 4, terminal.Plain.Of(titles[policyKey{found.Source, found.Policy}])))
		}
		v.Printf("\n%s: %s\n", terminal.Bold.Of(key+"="+group.Value), terminal.Count(len(rows), "violation"))
		v.Table([]string{"CLUSTER", "RESULT", "NAMESPACE", "WORKLOAD", "POLICY", "RULE", "MESSAGE"}, rows)
	}
	for _, policy := range policies {
		if omitted := v.omitted(policy); omitted != nil {
			v.Printf("\n%s, in no group:\n", terminal.Bold.Of(policy.title))
			for _, line := range omitted {
				v.Printf("%s\n", line)
			}
		}
	}
}

func checkByLabel(command *cobra.Command, key string) error {
	if command.Flags().Changed("by-label") && validation.IsQualifiedName(key) != nil {
		return usageErrorf("--by-label is %q; give the key of a namespace label, such as team or example.com/owner", key)
	}
	return nil
}
