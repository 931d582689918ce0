package impact

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/preview/output"
)

// mutate passes requests through Kyverno's mutations: those that are fresh or, if all is set, every one.
func (j *Judge) mutate(ctx context.Context, s *side, all bool, r *report) {
	units := slices.DeleteFunc(slices.Clone(s.mutations), func(u *unit) bool { return u.Body == nil })
	var requests []*request
	for i := range s.requests {
		if one := &s.requests[i]; (all || one.fresh) && slices.ContainsFunc(units, func(u *unit) bool { return u.sees(*one) }) {
			requests = append(requests, one)
		}
	}
	for part := range slices.Chunk(requests, runSize) {
		found, err := j.runMutations(ctx, units, part)
		for _, u := range units {
			var workloads []output.Name
			reason := ""
			for _, one := range part {
				if why := found[u][one].unknown; err != nil || why != "" {
					workloads, reason = append(workloads, one.workload), why
				}
			}
			if err != nil {
				reason = err.Error()
			}
			if workloads != nil {
				r.unjudged(u, "its changes to a request are unknown, as "+reason, workloads)
			}
		}
	}
}

func (j *Judge) runMutations(ctx context.Context, units []*unit, requests []*request) (outcomes, error) {
	if units[0].missing != nil {
		return nil, units[0].missing
	} else if err := j.runs.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer j.runs.Release(1)
	const folder = "mutated"
	return runKyverno(ctx, units, requests, func(dir string) error { return readMutated(filepath.Join(dir, folder), requests) }, "--output", folder)
}

// readMutated takes each object as the last policy left it.
func readMutated(dir string, requests []*request) error {
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 1); ; {
			var body json.RawMessage
			if err := documents.Decode(&body); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return fmt.Errorf("the command's output cannot be read: %w", err)
			}
			o := object.Wrap(decode(string(body)))
			if r := requestOf(requests, o.GetUID()); r != nil {
				o.SetUID(uidMark)
				r.body = object.JSON(o.Object)
			}
		}
	}
	return err
}
