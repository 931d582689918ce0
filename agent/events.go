package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/edict/edict/internal/redact"
)

func (j *job) selectEvents() (Verdict, error) {
	var verdict Verdict
	seen := map[corev1.ObjectReference]bool{}
	add := func(ref corev1.ObjectReference, body []byte) {
		if seen[ref] {
			return
		}
		seen[ref], verdict.Matching = true, append(verdict.Matching, ref)
		if j.spec.EventSource.CollectResources {
			verdict.Resources = append(verdict.Resources, body)
		}
	}
	if j.spec.compiled.script == nil {
		for _, selection := range j.selected() {
			apiVersion, kind := selection.Filter.Kind.ToAPIVersionAndKind()
			for _, object := range selection.Objects() {
				add(corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: object.Namespace, Name: object.Name}, object.Body)
			}
		}
	} else if err := j.aggregate(add); err != nil {
		return Verdict{}, err
	}
	var err error
	if verdict.CloudEvents, err = j.cloudEvents(); err != nil {
		return Verdict{}, err
	}
	return verdict, checkSize(verdict, "narrow the selectors, or turn collectResources off")
}

func (j *job) aggregate(add func(corev1.ObjectReference, []byte)) error {
	var result struct {
		Resources []map[string]any `json:"resources"`
	}
	public, err := j.runScript(j.objects(), &result)
	if err != nil {
		return err
	}
	for i, content := range result.Resources {
		ref := refTo(content)
		if ref.Kind == "" || ref.Name == "" {
			return fmt.Errorf("spec.aggregatedSelection: result.resources[%d] has no kind or no metadata.name; return whole objects", i+1)
		}
		// The hub takes all but a Secret's values for public.
		reported := map[string]any{"": []any{ref.APIVersion, ref.Kind, ref.Namespace, ref.Name}}
		if j.spec.EventSource.CollectResources {
			reported = redact.Blank(content)
		}
		if _, derived := public.Object(reported); derived {
			return fmt.Errorf("spec.aggregatedSelection: result.resources[%d] may hold a Secret's values in the clear; return them in the data of a Secret", i+1)
		}
		body, err := json.Marshal(content)
		if err != nil {
			return err
		}
		add(ref, body)
	}
	return nil
}

func refTo(content map[string]any) corev1.ObjectReference {
	o := unstructured.Unstructured{Object: content}
	return corev1.ObjectReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func compareRefs(a, b corev1.ObjectReference) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// checkSize leaves the size out of its error, which would otherwise change with every object.
func checkSize(verdict Verdict, advice string) error {
	size := sizeOf(verdict.Matching)
	for _, body := range slices.Concat(verdict.Resources, verdict.CloudEvents) {
		size += len(body) + len("---")
	}
	if size > resultBytes {
		return fmt.Errorf("the result is larger than %d KiB; %s", MaxVerdictBytes>>10, advice)
	}
	return nil
}

// sizeOf is the length of an API type's JSON.
func sizeOf(value any) int {
	text, _ := json.Marshal(value)
	return len(text)
}
