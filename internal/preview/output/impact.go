package output

import (
	"cmp"
	"slices"
)

// Outcome is what admission does with a workload, under one policy.
type Outcome string

// The outcomes.
const (
	Allowed  Outcome = "Allowed"
	Reported Outcome = "Reported"
	Refused  Outcome = "Refused"
	Unknown  Outcome = "Unknown"
)

// Impact is what a plan would do to the live workloads.
type Impact struct {
	// Judged counts the workloads on which some policy that matters gave a verdict.
	Judged int `json:"judged"`
	// Verdicts are those that change.
	Verdicts   []Verdict   `json:"verdicts"`
	Agreements []Agreement `json:"agreements,omitempty"`
	Unjudged   []Unjudged  `json:"unjudged"`
	// GroupBy is how the text and markdown forms group the verdicts: ByCluster, ByNamespace, or else the key of a label.
	GroupBy string `json:"-"`
}

// The groupings that are no label. No label's key has a space.
const ByCluster, ByNamespace = "by cluster", "by namespace"

// Verdict is one workload, the top owner of what was judged, under one policy.
type Verdict struct {
	Cluster  string  `json:"cluster"`
	Workload Name    `json:"workload"`
	Policy   string  `json:"policy"`
	Before   Outcome `json:"before"`
	After    Outcome `json:"after"`
	// Via is the part of the workload that violates the policy, unless that is the workload itself.
	Via     string `json:"via,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message,omitempty"`
	// Label is the value, on its namespace, of the label that was asked for.
	Label string `json:"label,omitempty"`
}

// Agreement compares a legacy policy with its CEL successor, on one cluster's objects.
type Agreement struct {
	Cluster string       `json:"cluster"`
	Old     string       `json:"old"`
	New     string       `json:"new"`
	Agree   int          `json:"agree"`
	Differ  []Difference `json:"differ,omitempty"`
	Unknown int          `json:"unknown,omitempty"`
}

// Difference is an object that violates only one of the two.
type Difference struct {
	Workload    Name   `json:"workload"`
	Via         string `json:"via,omitempty"`
	ViolatesNew bool   `json:"violatesNew"`
	Message     string `json:"message,omitempty"`
}

// Unjudged is something of which the impact is unknown.
type Unjudged struct {
	// Policy is empty if nothing in those clusters was judged.
	Policy   string   `json:"policy,omitempty"`
	Clusters []string `json:"clusters"`
	Reason   string   `json:"reason"`
	// Workloads is empty if it concerns any.
	Workloads []Placed `json:"workloads,omitempty"`
	// Enforces is set if a refusal may hide behind it.
	Enforces bool `json:"enforces"`
}

// Placed is an object in a cluster.
type Placed struct {
	Cluster string `json:"cluster"`
	Name
}

// Add takes in the impact on another cluster.
func (i *Impact) Add(other Impact) {
	i.Judged += other.Judged
	i.Verdicts, i.Agreements = append(i.Verdicts, other.Verdicts...), append(i.Agreements, other.Agreements...)
	for _, one := range other.Unjudged {
		if same := slices.IndexFunc(i.Unjudged, func(u Unjudged) bool { return u.Policy == one.Policy && u.Reason == one.Reason }); same < 0 {
			i.Unjudged = append(i.Unjudged, one)
		} else {
			u := &i.Unjudged[same]
			u.Clusters, u.Workloads, u.Enforces = union(u.Clusters, one.Clusters), append(u.Workloads, one.Workloads...), u.Enforces || one.Enforces
			slices.SortFunc(u.Workloads, func(a, b Placed) int {
				return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.String(), b.String()))
			})
			u.Workloads = slices.Compact(u.Workloads)
		}
	}
}

// Redact passes every text that a policy or a workload may have given through hide.
func (i *Impact) Redact(hide func(string) string) {
	for n := range i.Verdicts {
		i.Verdicts[n].Message = hide(i.Verdicts[n].Message)
	}
	for n := range i.Unjudged {
		i.Unjudged[n].Reason = hide(i.Unjudged[n].Reason)
	}
	for _, a := range i.Agreements {
		for n := range a.Differ {
			a.Differ[n].Message = hide(a.Differ[n].Message)
		}
	}
}

func (i *Impact) sort() {
	i.Verdicts, i.Unjudged = append([]Verdict{}, i.Verdicts...), append([]Unjudged{}, i.Unjudged...)
	slices.SortFunc(i.Verdicts, func(a, b Verdict) int {
		return cmp.Or(first(a.After == Refused, b.After == Refused), first(a.After == Reported, b.After == Reported), cmp.Compare(a.Before, b.Before),
			cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Workload.Namespace, b.Workload.Namespace), cmp.Compare(a.Workload.String(), b.Workload.String()), cmp.Compare(a.Policy, b.Policy))
	})
	slices.SortFunc(i.Agreements, func(a, b Agreement) int {
		return cmp.Or(cmp.Compare(a.Old, b.Old), cmp.Compare(a.New, b.New), cmp.Compare(a.Cluster, b.Cluster))
	})
	slices.SortFunc(i.Unjudged, func(a, b Unjudged) int {
		return cmp.Or(cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Reason, b.Reason))
	})
}

// Refusals counts the workloads that some policy would begin to refuse.
func (i *Impact) Refusals() int {
	return countWorkloads(slices.DeleteFunc(slices.Clone(i.Verdicts), func(v Verdict) bool { return v.After != Refused }))
}

// MayHideRefusals tells whether something was not judged that can refuse a request.
func (i *Impact) MayHideRefusals() bool {
	return slices.ContainsFunc(i.Unjudged, func(u Unjudged) bool { return u.Enforces })
}

func countWorkloads(verdicts []Verdict) int {
	workloads := map[Placed]bool{}
	for _, v := range verdicts {
		workloads[Placed{v.Cluster, v.Workload}] = true
	}
	return len(workloads)
}
