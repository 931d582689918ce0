package policyengine

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	templateGroup   = "templates.gatekeeper.sh"
	constraintGroup = "constraints.gatekeeper.sh"

	// AuditPoint is the enforcement point that a scoped constraint needs to be audited.
	AuditPoint = "audit.gatekeeper.sh"
	// At nativePoint Gatekeeper leaves a constraint to the API server, and at webhookPoint it judges itself.
	nativePoint, webhookPoint = "vap.k8s.io", "validation.gatekeeper.sh"
)

type gatekeeper struct{}

func (gatekeeper) String() string { return "Gatekeeper" }

func (gatekeeper) Role(kind schema.GroupKind) Role {
	if kind.Group == templateGroup || kind.Group == constraintGroup {
		return Policy
	}
	return None
}

func (gatekeeper) Webhook() *Webhook {
	return &Webhook{Word: "gatekeeper.sh", Selector: "gatekeeper.sh/system=yes"}
}

func (gatekeeper) Tests(kind schema.GroupKind) []Test {
	if kind.Group == templateGroup {
		return []Test{{Body: `{"spec": {"targets": [{"target": "edict-test", "rego": "("}]}}`}}
	}
	return []Test{{Body: `{"spec": {"match": {"labelSelector": {"matchLabels": {"edict test": ""}}}}}`}}
}

// ConstraintActions is the part of a constraint's spec that says where it acts.
type ConstraintActions struct {
	Action string `json:"enforcementAction"`
	Scoped []struct {
		Points []struct {
			Name string `json:"name"`
		} `json:"enforcementPoints"`
	} `json:"scopedEnforcementActions"`
}

// Reaches tells whether the constraint acts at an enforcement point.
func (a ConstraintActions) Reaches(point string) bool {
	for _, scoped := range a.Scoped {
		for _, listed := range scoped.Points {
			if listed.Name == point || listed.Name == "*" {
				return true
			}
		}
	}
	return a.Action != "scoped"
}

type gatekeeperPolicy struct {
	Spec   ConstraintActions `json:"spec"`
	Status struct {
		ByPod   []podStatus `json:"byPod"`
		Created bool        `json:"created"`
	} `json:"status"`
}

type podStatus struct {
	ID                 string `json:"id"`
	ObservedGeneration int64  `json:"observedGeneration"`
	Enforced           bool   `json:"enforced"`
	Errors             []struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"errors"`
	Points []struct {
		Name    string `json:"enforcementPoint"`
		State   string `json:"state"`
		Message string `json:"message"`
	} `json:"enforcementPointsStatus"`
}

// read needs every Pod to agree, as any of them may answer an admission request.
func (gatekeeper) read(policy *unstructured.Unstructured) Readiness {
	var p gatekeeperPolicy
	if runtime.DefaultUnstructuredConverter.FromUnstructured(policy.Object, &p) != nil {
		return Readiness{}
	}
	var (
		template   = policy.GroupVersionKind().Group == templateGroup
		nativeOnly = p.Spec.Reaches(nativePoint) && !p.Spec.Reaches(webhookPoint)
		current    = len(p.Status.ByPod) > 0
		generated  bool
		note       string
	)
	for _, pod := range p.Status.ByPod {
		if pod.ObservedGeneration != policy.GetGeneration() {
			current = false
			continue
		}
		for _, failure := range pod.Errors {
			if nativeOnly || !strings.Contains(failure.Message, "ValidatingAdmissionPolicy") && !strings.Contains(failure.Message, "VAP") {
				return Readiness{State: NotReady, Reason: pod.ID + ": " + cmp.Or(failure.Message, failure.Code)}
			}
			note = "Gatekeeper cannot generate its native policy, and enforces it through its webhook"
		}
		if !template && !pod.Enforced {
			return Readiness{State: NotReady, Reason: pod.ID + " does not enforce it"}
		}
		for _, point := range pod.Points {
			if point.Name == nativePoint && point.State == "error" && nativeOnly {
				return Readiness{State: NotReady, Reason: pod.ID + ": its native binding cannot be generated: " + point.Message}
			}
			generated = generated || point.Name == nativePoint && point.State == "generated"
		}
	}
	if !current || template && !p.Status.Created && note == "" || nativeOnly && !generated {
		return Readiness{}
	}
	return Readiness{State: Ready, Reason: note}
}

var (
	violation = regexp.MustCompile(`(?m)^\[(\S+)\] (.*)`)
	regoError = regexp.MustCompile(`^unable to match constraints|\beval_[a-z_]+_error\b`)
)

func (gatekeeper) refusal(text string) (r Refusal) {
	for _, found := range violation.FindAllStringSubmatch(text, -1) {
		r.add(found[1], IsEvaluationError(found[2]))
	}
	return r
}

// IsEvaluationError tells a constraint that failed from one that was violated, by the message.
func IsEvaluationError(message string) bool {
	return regoError.MatchString(message) || celError.MatchString(message)
}
