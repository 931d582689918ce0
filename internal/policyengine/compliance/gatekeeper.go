package compliance

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/internal/policyengine"
)

type constraint struct {
	Metadata struct {
		Name          string      `json:"name"`
		Generation    int64       `json:"generation"`
		Created       metav1.Time `json:"creationTimestamp"`
		ManagedFields []struct {
			Time   metav1.Time `json:"time"`
			Fields struct {
				Spec *struct{} `json:"f:spec"`
			} `json:"fieldsV1"`
		} `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		policyengine.ConstraintActions
		Match struct {
			Kinds []struct {
				Kinds []string `json:"kinds"`
			} `json:"kinds"`
		} `json:"match"`
	} `json:"spec"`
	Status struct {
		AuditTimestamp  string `json:"auditTimestamp"`
		TotalViolations int64  `json:"totalViolations"`
		Violations      []struct {
			subject
			Message string `json:"message"`
		} `json:"violations"`
		ByPod []struct {
			Operations         []string `json:"operations"`
			ObservedGeneration int64    `json:"observedGeneration"`
			Enforced           bool     `json:"enforced"`
		} `json:"byPod"`
	} `json:"status"`
}

func (r *Report) readConstraint(kind string, body []byte) error {
	var c constraint
	err := json.Unmarshal(body, &c)
	if r.identity = (identity{name: c.Metadata.Name}); err != nil {
		return err
	}
	of, result := policyOf(policyengine.GatekeeperSource, kind+"/"+c.Metadata.Name), tally{outcome: audited}
	started, _ := time.Parse(time.RFC3339, c.Status.AuditTimestamp) // what is no time is no audit
	r.definition = &definition{policy: of, kinds: c.kinds(), unscanned: c.unaudited(started), countsNoPasses: true}
	// Gatekeeper cuts its own list, at 20 by default.
	total := max(c.Status.TotalViolations, int64(len(c.Status.Violations)))
	if total > 0 {
		result.outcome = failed
	} else if r.definition.unscanned != "" {
		result.outcome = unaudited
	}
	if result.outcome != unaudited {
		result.oldest = seconds(started.Unix())
	}
	r.count(of, "", max(total, 1), result)
	for _, violation := range c.Status.Violations {
		r.list(of, failed, violation.subject, reason{message: violation.Message})
	}
	return nil
}

// unaudited says why the audit that began at started proves nothing. When an audit ends, Gatekeeper
// stamps the time of its start on every constraint that then exists, whether it judged by it or not.
func (c *constraint) unaudited(started time.Time) string {
	written := c.Metadata.Created.Time
	for _, entry := range c.Metadata.ManagedFields {
		if entry.Fields.Spec != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	switch {
	case !c.Spec.Reaches(policyengine.AuditPoint):
		return "it is not audited, as its scopedEnforcementActions lack " + policyengine.AuditPoint
	case !started.After(written):
		return "it has not been audited since it was last written"
	}
	for _, pod := range c.Status.ByPod {
		if slices.Contains(pod.Operations, "audit") && (pod.ObservedGeneration != c.Metadata.Generation || !pod.Enforced) {
			return "it is not audited, as Gatekeeper's audit has not loaded it"
		}
	}
	return ""
}

// kinds follows Gatekeeper in taking an empty list for all.
func (c *constraint) kinds() (kinds []string) {
	for _, entry := range c.Spec.Match.Kinds {
		if len(entry.Kinds) == 0 {
			return []string{anyKind}
		}
		for _, kind := range entry.Kinds {
			kinds = append(kinds, nameOf(kind))
		}
	}
	if kinds == nil {
		return []string{anyKind}
	}
	return kinds
}
