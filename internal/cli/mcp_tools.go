package cli

import (
	"strconv"
)

func (s *toolServer) addTools() {
	addTool[statusInput](s, "status", "Profiles by clusters, and why any is not green.")
	addTool[historyInput](s, "history", "A profile's Revisions and who intervened; one Revision's way through the clusters; the diff of two; or, with at, what was in force on clusters at some time.")
	addTool[denialsInput](s, "denials", "What admission has refused, which Revision brought the policy, and where a refusal would not be seen.")
	addTool[driftInput](s, "drift", "Who changed deployed objects by hand, what they changed, and whether it was put back.")
	addTool[complianceInput](s, "compliance", "What the policy engines have found, by policy and cluster, down to the violating workloads.")
	addTool[policiesInput](s, "policies", "Every policy in the clusters, its action in each, and where clusters differ.")
	addTool[planInput](s, "plan", "What applying local files to the management cluster would change in the fleet, by server-side dry runs.")
}

type pickInput struct {
	Clusters []string `json:"clusters,omitempty" jsonschema:"only these clusters, each as NAME or NAMESPACE/NAME"`
	Selector string   `json:"selector,omitempty" jsonschema:"only the clusters with these labels, such as env=prod"`
}

func (in pickInput) with(words ...string) commandLine {
	l := commandLine{words: words}
	l.flag("cluster", in.Clusters...)
	l.flag("selector", in.Selector)
	return l
}

func limitOf(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}

type statusInput struct {
	pickInput
	Profiles []string `json:"profiles,omitempty" jsonschema:"only these profiles; a Profile is NAMESPACE/NAME"`
}

func (in statusInput) line() commandLine { return in.with(in.Profiles...) }

type historyInput struct {
	pickInput
	Profile   string   `json:"profile,omitempty" jsonschema:"needed unless at is given"`
	Revisions []string `json:"revisions,omitempty" jsonschema:"one Revision to follow, or two to compare"`
	At        string   `json:"at,omitempty" jsonschema:"a time such as 2030-01-28T14:00:00Z, a span ago such as 3d, or now; needs clusters or selector"`
	Limit     *int     `json:"limit,omitempty" jsonschema:"the newest so many Revisions; 20 by default, and 0 for all"`
}

func (in historyInput) line() commandLine {
	l := in.with()
	if in.Profile != "" {
		l.words = append([]string{in.Profile}, in.Revisions...)
	}
	l.flag("at", in.At)
	l.flag("limit", limitOf(in.Limit))
	return l
}

type denialsInput struct {
	pickInput
	Since string `json:"since,omitempty" jsonschema:"a span such as 90m or 1d; 15m by default"`
}

func (in denialsInput) line() commandLine {
	l := in.with()
	l.flag("since", in.Since)
	return l
}

type driftInput struct {
	pickInput
	Objects []string `json:"objects,omitempty" jsonschema:"only these objects, each as NAME or KIND/NAME"`
	Profile string   `json:"profile,omitempty" jsonschema:"only the objects of this profile"`
	Since   string   `json:"since,omitempty" jsonschema:"a span such as 90m or 7d"`
	Limit   *int     `json:"limit,omitempty" jsonschema:"the newest so many; 20 by default, and 0 for all"`
}

func (in driftInput) line() commandLine {
	l := in.with(in.Objects...)
	l.flag("profile", in.Profile)
	l.flag("since", in.Since)
	l.flag("limit", limitOf(in.Limit))
	return l
}

type complianceInput struct {
	pickInput
	Policies []string `json:"policies,omitempty" jsonschema:"only these policies"`
	ByLabel  string   `json:"byLabel,omitempty" jsonschema:"also group the violations by this label of their namespaces, such as team"`
}

func (in complianceInput) line() commandLine {
	l := in.with(in.Policies...)
	l.flag("by-label", in.ByLabel)
	return l
}

type policiesInput struct {
	pickInput
	Deprecated bool `json:"deprecated,omitempty" jsonschema:"only what stands in the way of Kyverno 1.20"`
}

func (in policiesInput) line() commandLine {
	l := in.with()
	l.flag("deprecated", strconv.FormatBool(in.Deprecated))
	return l
}

type planInput struct {
	Paths    []string `json:"paths" jsonschema:"files, folders or kustomizations on this machine"`
	Sources  []string `json:"sources,omitempty" jsonschema:"folders that stand in for Flux sources, each as NAMESPACE/NAME=FOLDER"`
	Clusters []string `json:"clusters,omitempty" jsonschema:"only these clusters, each as NAME or NAMESPACE/NAME"`
	Prune    bool     `json:"prune,omitempty" jsonschema:"take the profiles that the files lack for deleted"`
	Impact   bool     `json:"impact,omitempty" jsonschema:"also judge the live workloads by the policies before and after"`
}

func (in planInput) line() (l commandLine) {
	l.flag("filename", in.Paths...)
	l.flag("source", in.Sources...)
	l.flag("cluster", in.Clusters...)
	l.flag("prune", strconv.FormatBool(in.Prune))
	l.flag("impact", strconv.FormatBool(in.Impact))
	return l
}
