package promotion

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// flag ties a stage's "approved: true" to the run during which it was set.
type flag struct {
	For string `json:"for,omitempty"`
	// Applied is set if it came from a file. That brings it back after a reset, which is no new approval.
	Applied bool `json:"applied,omitempty"`
	// Gone is set once such a flag has been reset. It is not reset again, or the hub would fight a GitOps tool.
	Gone bool `json:"gone,omitempty"`
}

func manualOf(stage *configv1.Stage) *configv1.ManualTrigger {
	if stage.Trigger == nil {
		return nil
	}
	return stage.Trigger.Manual
}

// Flagged tells whether a stage has "approved: true".
func Flagged(stage configv1.Stage) bool {
	manual := manualOf(&stage)
	return manual != nil && manual.Approved != nil && *manual.Approved
}

func resets(manual *configv1.ManualTrigger) bool {
	return manual != nil && (manual.AutomaticReset == nil || *manual.AutomaticReset)
}

// flagSetters tells from the field managers whether a stage's flag comes from a file, or from a person's command alone.
func flagSetters(p *configv1.ClusterPromotion, stage string) (applied, byHand bool) {
	path := object.Pointer{"f:spec", "f:stages", "k:" + object.JSON(map[string]string{"name": stage}), "f:trigger", "f:manual", "f:approved"}
	for _, entry := range p.ManagedFields {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal([]byte(object.JSON(entry.FieldsV1)), &fields) != nil {
			continue
		}
		if _, owns := path.Get(fields); owns {
			applied = applied || entry.Operation == metav1.ManagedFieldsOperationApply ||
				slices.ContainsFunc([]string{"apply", "replace", "helm", "argo"}, func(word string) bool { return strings.Contains(entry.Manager, word) })
			byHand = byHand || entry.Manager == "kubectl-patch" || entry.Manager == "kubectl-edit"
		}
	}
	return applied, byHand && !applied
}

// follow keeps the flag in step with the stage's spec.
func (f flag) follow(p *configv1.ClusterPromotion, stage *configv1.Stage, present run) flag {
	applied, byHand := flagSetters(p, stage.Name)
	switch manual := manualOf(stage); {
	case !Flagged(*stage) && f.Applied && resets(manual) && manual.Approved == nil:
		f.Gone = true
	case !Flagged(*stage):
		f = flag{}
	case (f.For == "" || f.Gone && byHand) && present.whole():
		f = flag{For: present.ID, Applied: applied}
	default:
		f.Applied = f.For != "" && (f.Applied || applied)
	}
	return f
}

// spent tells whether to take the flag out of the spec.
func (s *stage) spent(present run) bool {
	f := s.record.Flag
	return Flagged(*s.Stage) && resets(manualOf(s.Stage)) && f.For != "" && !f.Gone && (f.For != present.ID || s.has(present) && s.record.Passed != "")
}

// approval says who has approved the run, or else what is awaited.
func (d *decision) approval(s *stage) (string, *wait) {
	for i := range d.Interventions {
		given := &d.Interventions[i]
		// Whoever may intervene only in another namespace has no say here.
		concerned := slices.ContainsFunc(s.clusters, func(c *libv1.SveltosCluster) bool { return c.Namespace == given.Namespace })
		if spec := given.Spec; concerned && spec.Action == edictv1.InterventionApprove && spec.Profile == s.name && spec.Approves == d.run.ID {
			return problem.Line(strings.TrimSuffix(fmt.Sprintf("approved by %s: %s", spec.User, spec.Reason), ": "), 300), nil
		}
	}
	if Flagged(*s.Stage) && s.record.Flag.For == d.run.ID {
		return "approved in spec.stages", nil
	}
	w := waitFor(configv1.ReasonAwaitingApproval, "waiting for approval; run: edict approve %s %s --reason TEXT", s.name, d.run.ID)
	switch {
	case !Flagged(*s.Stage):
	case s.record.Flag.For == "":
		w.message += `; "approved: true" counts once the content of every cluster can be read`
	default:
		w.message += `; "approved: true" was for earlier content, and counts again only after it has been false`
	}
	return "", w
}
