package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/problem"
)

// PackVerdicts gives the value of VerdictsKey: a line of JSON for each verdict, compressed. They
// travel in one object so that they change together. The largest become errors until all fit.
func PackVerdicts(verdicts []Verdict) ([]byte, error) {
	lines := make([][]byte, len(verdicts))
	for i, verdict := range verdicts {
		var err error
		if lines[i], err = json.Marshal(verdict); err != nil {
			return nil, err
		}
	}
	tooLarge := fmt.Sprintf("the cluster's results together take more than %d MiB, or %d KiB compressed, and this is among the largest; "+
		"narrow the selectors, or turn collectResources off", maxUnpackedBytes>>20, maxPackedBytes>>10)
	for range len(lines) + 1 {
		if packed, fits := pack(bytes.Join(lines, []byte("\n"))); fits {
			return packed, nil
		}
		largest := 0
		for i, line := range lines {
			if len(line) > len(lines[largest]) {
				largest = i
			}
		}
		lines[largest], _ = json.Marshal(Verdict{Ref: verdicts[largest].Ref, Error: tooLarge})
	}
	return nil, errors.New("there are too many specs for one report")
}

// UnpackVerdicts reads what a cluster sent, which is untrusted. It gives one verdict at most for
// each of specs, and an error in place of a result that no agent would have made.
func UnpackVerdicts(packed []byte, specs []Spec) (verdicts []Verdict, err error) {
	text, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	awaited := make(map[Ref]bool, len(specs))
	for _, spec := range specs {
		awaited[spec.Ref] = true
	}
	for line := range bytes.Lines(text) {
		var verdict Verdict
		if len(line) > MaxVerdictBytes+len("\n") || json.Unmarshal(line, &verdict.Ref) != nil || verdict.Kind == "" {
			return nil, fmt.Errorf("it holds a line that is not a verdict of at most %d KiB", MaxVerdictBytes>>10)
		}
		ref := verdict.Ref
		if !awaited[ref] {
			continue
		}
		delete(awaited, ref)
		if json.Unmarshal(line, &verdict) != nil || !verdict.wellFormed() {
			verdict = Verdict{Ref: ref, Error: "the agent sent a malformed result"}
		} else if verdict.Error != "" {
			verdict = Verdict{Ref: ref, Error: problem.Line(verdict.Error, maxMessage+len("…"))}
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

func (v Verdict) wellFormed() bool {
	return v.Omitted >= 0 && (len(v.Resources) == 0 || len(v.Resources) == len(v.Matching)) &&
		!slices.ContainsFunc(v.Health, func(s libv1.ResourceStatus) bool { return severity(s.HealthStatus) < 0 }) &&
		!slices.ContainsFunc(v.Matching, func(r corev1.ObjectReference) bool { return r.Kind == "" || r.Name == "" }) &&
		!slices.ContainsFunc(slices.Concat(v.Resources, v.CloudEvents), func(body json.RawMessage) bool { return !bytes.HasPrefix(body, []byte("{")) }) &&
		(v.Compliance == nil || compliance.WellFormed(v.Compliance)) &&
		sizeOf(v) <= MaxVerdictBytes
}

// WithoutSecrets refuses what would put the values of Secrets into an AgentReport, which more people may read.
func WithoutSecrets(specs []Spec) []Spec {
	specs = slices.Clone(specs)
	for i, spec := range specs {
		if spec.CollectsSecrets() {
			specs[i].Refusal = "an agent that sends its reports would store the Secrets in the clear; have the hub collect this cluster's reports, or turn collectResources off"
		}
	}
	return specs
}
