package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ComplianceAnnotation on a SveltosCluster, "true" or "false", overrides the hub's flag --compliance.
const ComplianceAnnotation = "edict.dev/compliance"

// ComplianceState sums up a cluster's or a policy's results in one word.
// +kubebuilder:validation:Enum=Compliant;Violating;Incomplete;NoData;Stale
type ComplianceState string

// The states.
const (
	// Compliant means that something was checked, and all of it passed.
	Compliant ComplianceState = "Compliant"
	// Violating means that some result is fail or warn.
	Violating ComplianceState = "Violating"
	// ComplianceIncomplete means that nothing violates, but a check ended in an error, has yet to run, or never looks at existing objects.
	ComplianceIncomplete ComplianceState = "Incomplete"
	// ComplianceNoData means that nothing was checked.
	ComplianceNoData ComplianceState = "NoData"
	// ComplianceStale means that the cluster's results cannot be read now. Those shown are the last known.
	ComplianceStale ComplianceState = "Stale"
)

// CheckResult is an outcome other than pass and skip.
// +kubebuilder:validation:Enum=fail;warn;error
type CheckResult string

// The results, as policy reports name them.
const (
	ResultFail  CheckResult = "fail"
	ResultWarn  CheckResult = "warn"
	ResultError CheckResult = "error"
)

// ComplianceReport sums up what the policy engines of one cluster have found. The
// hub keeps one for each cluster, with the cluster's namespace and name.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=compliance
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".status.state"
// +kubebuilder:printcolumn:name="Pass",type=integer,JSONPath=".status.totals.pass"
// +kubebuilder:printcolumn:name="Fail",type=integer,JSONPath=".status.totals.fail"
// +kubebuilder:printcolumn:name="Warn",type=integer,JSONPath=".status.totals.warn"
// +kubebuilder:printcolumn:name="Error",type=integer,JSONPath=".status.totals.error"
// +kubebuilder:printcolumn:name="Changed",type=date,JSONPath=".status.changedAt"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=".status.message"
type ComplianceReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status ComplianceStatus `json:"status,omitempty"`
	// Trend has a point for each of the last 90 days on which the counts changed, with the oldest first.
	Trend []TrendPoint `json:"trend,omitempty"`
}

// TrendPoint is the last change to a cluster's violations on one day, in UTC.
type TrendPoint struct {
	Time metav1.Time `json:"time"`
	// Unknown is set if there were no current results from then on.
	Unknown    bool  `json:"unknown,omitempty"`
	Violations int64 `json:"violations,omitempty"`
	// Changed has the count of each policy, by <source> <name>, that differs from the points before. It is -1 for one that has no results.
	Changed map[string]int64 `json:"changed,omitempty"`
}

// PolicyID names a policy as its results do.
type PolicyID struct {
	Source string `json:"source,omitempty"`
	Name   string `json:"name"`
}

func (id PolicyID) String() string { return id.Source + " " + id.Name }

// ComplianceStatus is a cluster's summary, and how far it can be trusted.
type ComplianceStatus struct {
	ComplianceSummary `json:",inline"`
	// Message says why the state is NoData or Stale, or which kinds could not be read.
	Message string `json:"message,omitempty"`
	// ChangedAt is when the state or the results last changed. While Stale, it is when that began.
	ChangedAt metav1.Time `json:"changedAt"`
}

// ComplianceSummary is bounded in size. Its counts are exact even where its lists are cut.
type ComplianceSummary struct {
	// State is the cluster's. If it is Stale, so is every policy, whatever its own state says.
	State ComplianceState `json:"state"`
	// Totals includes the omitted policies. It is absent if there is no policy.
	Totals *ResultCounts `json:"totals,omitempty"`
	// Policies has those with the most violations first.
	Policies        []PolicyCompliance `json:"policies,omitempty"`
	OmittedPolicies int64              `json:"omittedPolicies,omitempty"`
	// WithEvidence is absent from the sum of an older agent, which neither folds nor says what was looked at.
	WithEvidence bool `json:"withEvidence,omitempty"`
	// Namespaces has the labels of those that hold a listed violation.
	Namespaces []NamespaceLabels `json:"namespaces,omitempty"`
	// UnreadKinds are the kinds of policy and of workload that the sum needed, and could not list.
	UnreadKinds []string `json:"unreadKinds,omitempty"`
}

// NamespaceLabels is a namespace of a managed cluster.
type NamespaceLabels struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// ResultCounts counts results: one for each rule and object. Gatekeeper reports only failures.
type ResultCounts struct {
	Pass  int64 `json:"pass"`
	Fail  int64 `json:"fail"`
	Warn  int64 `json:"warn"`
	Error int64 `json:"error"`
	Skip  int64 `json:"skip"`
}

// Violations counts the results fail and warn.
func (c ResultCounts) Violations() int64 { return c.Fail + c.Warn }

// PolicyCompliance is one policy's results in one cluster.
type PolicyCompliance struct {
	// Source is the engine as its reports name it, such as kyverno, or else gatekeeper.
	Source string `json:"source,omitempty"`
	// Name is as the reports give it. That of a Gatekeeper constraint is <kind>/<name>.
	Name string `json:"name"`
	// Severity is the highest of its results: critical, high, medium, low or info.
	Severity     string          `json:"severity,omitempty"`
	State        ComplianceState `json:"state"`
	ResultCounts `json:",inline"`
	// Folded counts the results fail and warn that repeat another of the same workload, as those of a Deployment's Pods do.
	Folded int64 `json:"folded,omitempty"`
	// Violations has the results that are fail, warn or error, in that order, and then by namespace, kind and name.
	// If it is cut, each namespace keeps its first ones.
	Violations []Violation `json:"violations,omitempty"`
	// OmittedViolations counts the results that no entry stands for.
	OmittedViolations int64 `json:"omittedViolations,omitempty"`

	// Kinds are those that have results, or that a constraint matches. "*" stands for all.
	Kinds []string `json:"kinds,omitempty"`
	// UnjudgedTemplates are the kinds whose Pod templates a policy on Pods is not known to judge.
	UnjudgedTemplates []string `json:"unjudgedTemplates,omitempty"`
	// Scanned tells whether the engine looks at objects that already exist. It is absent if that is not known.
	Scanned *bool `json:"scanned,omitempty"`
	// ScanMessage says why it does not.
	ScanMessage string `json:"scanMessage,omitempty"`
	// OldestResultAt is the engine's time for the oldest result, rounded down to ten minutes.
	OldestResultAt *metav1.Time `json:"oldestResultAt,omitempty"`
}

// ID names the policy.
func (p PolicyCompliance) ID() PolicyID { return PolicyID{p.Source, p.Name} }

// DistinctViolations counts the results fail and warn, with each workload once for each rule.
func (p PolicyCompliance) DistinctViolations() int64 { return p.ResultCounts.Violations() - p.Folded }

// Violation is one workload that does not pass one rule: the top owner of the objects that the results name. A result need not name an object.
type Violation struct {
	Result    CheckResult `json:"result"`
	Kind      string      `json:"kind,omitempty"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name,omitempty"`
	Rule      string      `json:"rule,omitempty"`
	// Message is withheld for a Secret, as it may quote a value.
	Message string `json:"message,omitempty"`
	// Count is the number of results that it stands for, if that is more than one.
	Count int64 `json:"count,omitempty"`
	// Via is the <kind>/<name> that the rule and message are about, if the owner has no such result itself.
	Via string `json:"via,omitempty"`
}

// Results is the number of results that the violation stands for.
func (v Violation) Results() int64 { return max(v.Count, 1) }

// ComplianceReportList is a list of ComplianceReports.
// +kubebuilder:object:root=true
type ComplianceReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ComplianceReport `json:"items"`
}
