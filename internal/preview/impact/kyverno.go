package impact

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
)

// kyvernoInput gives the files and arguments of `kyverno apply`.
func kyvernoInput(units []*unit, requests []*request) (files map[string][]string, args []string) {
	type selector struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	}
	values := struct {
		metav1.TypeMeta
		Selectors  []selector          `json:"namespaceSelector,omitempty"`
		Namespaces []*corev1.Namespace `json:"namespaces,omitempty"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: "cli.kyverno.io/v1alpha1", Kind: "Values"}}
	for _, n := range namespacesOf(requests) {
		values.Selectors = append(values.Selectors, selector{n.Name, n.Labels})
	}
	// Only the CEL kinds read whole namespaces, and a command from before them refuses the field.
	if slices.ContainsFunc(units, inGroup(policyengine.CELGroup)) {
		values.Namespaces = namespacesOf(requests)
	}
	files = map[string][]string{"objects.yaml": documentsOf(requests), "values.yaml": {asYAML(object.JSON(values))}}
	args = []string{"apply", "--resource", "objects.yaml", "--values-file", "values.yaml"}
	for i, u := range units {
		// One that does not load takes its whole file along.
		name := fmt.Sprintf("policy-%d.yaml", i)
		files[name], args = []string{asYAML(object.JSON(u.Body))}, append(args, name)
		for _, exception := range u.with {
			if text := asYAML(object.JSON(exception)); !slices.Contains(files["exceptions.yaml"], text) {
				files["exceptions.yaml"] = append(files["exceptions.yaml"], text)
			}
		}
	}
	if files["exceptions.yaml"] != nil {
		args = append(args, "--exception", "exceptions.yaml")
	}
	return files, args
}

type kyvernoReport struct {
	Results []struct {
		Source, Policy, Rule, Result, Message string
		Resources                             []corev1.ObjectReference
	}
}

func askKyverno(ctx context.Context, units []*unit, requests []*request) (outcomes, error) {
	return runKyverno(ctx, units, requests, nil)
}

// runKyverno reads the report. collect is as for a command, and extra are more arguments.
func runKyverno(ctx context.Context, units []*unit, requests []*request, collect func(string) error, extra ...string) (outcomes, error) {
	program := units[0].program
	files, args := kyvernoInput(units, requests)
	result, err := program.run(ctx, files, collect, slices.Concat(args, extra, []string{"--policy-report", "--output-format", "json"})...)
	if err != nil {
		return nil, err
	} else if len(bytes.TrimSpace(result.Stderr)) > 0 && !bytes.Contains(result.Stdout, []byte(`"results":`)) {
		return nil, program.complaint("failed", result.Stderr)
	}
	found := outcomes{}
	for line := range bytes.Lines(result.Stdout) {
		var report kyvernoReport
		// The reports stand among lines of prose.
		if start := bytes.Index(line, []byte(`{"kind":"`)); start < 0 || json.Unmarshal(line[start:], &report) != nil {
			continue
		}
		for _, one := range report.Results {
			i := slices.IndexFunc(units, func(u *unit) bool {
				source, name := policyengine.ReportedAs(object.Wrap(u.Body))
				return name == one.Policy && (source == one.Source || len(units) == 1)
			})
			if i < 0 || len(one.Resources) == 0 || requestOf(requests, one.Resources[0].UID) == nil {
				continue
			}
			found.edit(units[i], requestOf(requests, one.Resources[0].UID), func(o *outcome) {
				switch one.Result {
				case "fail", "warn":
					o.violated = append(o.violated, violation{one.Rule, one.Message})
				case "error":
					o.unknown = endsInError + one.Message
				}
			})
		}
	}
	for _, u := range units {
		if len(found[u]) > 0 {
			continue
		} else if err := checkLoaded(ctx, u, requests[:1]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

var loaded = regexp.MustCompile(`(?s)Applying [1-9]\d* policy rule\(s\) to [1-9].*error: 0,`)

// checkLoaded tells a policy that matches nothing from one that the command has dropped, as neither has a result.
func checkLoaded(ctx context.Context, u *unit, requests []*request) error {
	files, args := kyvernoInput([]*unit{u}, requests)
	result, err := u.program.run(ctx, files, nil, append(args, "-v", "3")...)
	if err == nil && !loaded.Match(result.Stdout) {
		return u.program.complaint("does not accept it", result.Stderr)
	}
	return err
}
