package agent

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// Kind is the kind of object that a spec comes from.
type Kind string

// The kinds.
const (
	HealthCheck                 Kind = "HealthCheck"
	Classifier                  Kind = "Classifier"
	EventSource                 Kind = "EventSource"
	ManagementClusterClassifier Kind = "ManagementClusterClassifier"
	// Compliance comes from no object.
	Compliance Kind = "Compliance"
)

// Ref names one generation of one object on the hub.
type Ref struct {
	Kind       Kind      `json:"kind"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

// Spec is one thing to evaluate. The field of its Kind is set, and is not changed afterwards.
type Spec struct {
	Ref
	HealthCheck                 *libv1.HealthCheckSpec                 `json:"healthCheck,omitempty"`
	Classifier                  *libv1.ClassifierSpec                  `json:"classifier,omitempty"`
	EventSource                 *libv1.EventSourceSpec                 `json:"eventSource,omitempty"`
	ManagementClusterClassifier *libv1.ManagementClusterClassifierSpec `json:"managementClusterClassifier,omitempty"`
	Compliance                  *ComplianceSpec                        `json:"compliance,omitempty"`
	// User, if set, is a tenant who must be allowed to list all that the spec reads.
	User string `json:"user,omitempty"`
	// Refusal is the hub's reason not to evaluate the spec. It becomes the verdict's error.
	Refusal string `json:"refusal,omitempty"`
	// Absent indexes the Selectors whose kind or namespace the hub knows not to exist.
	// They select nothing and are not watched, since no right to do so can be granted yet.
	Absent []int `json:"absent,omitempty"`

	compiled *program
}

// CollectsSecrets tells whether the spec's verdict may hold the values of Secrets.
func (s Spec) CollectsSecrets() bool {
	return s.EventSource != nil && s.EventSource.CollectResources && slices.ContainsFunc(s.Selectors(), func(selector libv1.ResourceSelector) bool {
		return selector.Group == "" && strings.EqualFold(selector.Kind, "Secret")
	})
}

// Selectors gives the selectors that the spec lists and watches.
func (s Spec) Selectors() []libv1.ResourceSelector {
	switch {
	case s.HealthCheck != nil:
		return s.HealthCheck.ResourceSelectors
	case s.EventSource != nil:
		return s.EventSource.ResourceSelectors
	case s.ManagementClusterClassifier != nil:
		return s.ManagementClusterClassifier.MatchResources
	case s.Classifier != nil && s.Classifier.DeployedResourceConstraint != nil:
		return s.Classifier.DeployedResourceConstraint.ResourceSelectors
	}
	return nil
}

// Compile tells what is wrong with the spec on any cluster. Its result carries
// the compiled scripts, so that many agents can share them; Run compiles any other spec itself.
func (s Spec) Compile() (Spec, error) {
	if s.compiled == nil {
		s.compiled = compile(s)
	}
	return s, s.compiled.err
}

// Verdict is the outcome of a spec: an error, or the result that suits its Kind.
// As JSON it takes at most MaxVerdictBytes.
type Verdict struct {
	Ref
	// Error means that the result is unknown.
	Error string `json:"error,omitempty"`

	// Unserved indexes the Selectors whose kind the cluster is not known to serve. They selected nothing.
	Unserved []int `json:"unserved,omitempty"`
	// Match is a Classifier's result.
	Match bool `json:"match,omitempty"`
	// Health is a HealthCheck's result, with those that are not healthy first. Omitted counts the rest, which did not fit.
	Health  []libv1.ResourceStatus `json:"health,omitempty"`
	Omitted int32                  `json:"omitted,omitempty"`
	// Matching is an EventSource's objects, or a ManagementClusterClassifier's clusters.
	Matching []corev1.ObjectReference `json:"matching,omitempty"`
	// Resources is the objects of Matching, with collectResources.
	Resources []json.RawMessage `json:"resources,omitempty"`
	// CloudEvents has an EventSource's last event of each source and subject.
	CloudEvents []json.RawMessage `json:"cloudEvents,omitempty"`
	// Compliance is the sum of a Compliance spec's reports.
	Compliance *edictv1.ComplianceSummary `json:"compliance,omitempty"`
}

// MaxVerdictBytes keeps a report, which holds objects in base64, within 1 MiB.
const MaxVerdictBytes = 750 << 10

// resultBytes is the part of a verdict that is left beside its Ref.
const resultBytes = MaxVerdictBytes - 1<<10
