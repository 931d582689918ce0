package validate

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/lua"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/tenant"
)

// AgentSpec is what the agent evaluates for an object of one of its kinds.
func AgentSpec(o client.Object) agent.Spec {
	spec := agent.Spec{Ref: agent.Ref{Name: o.GetName(), UID: o.GetUID(), Generation: o.GetGeneration()}}
	switch o := o.(type) {
	case *libv1.HealthCheck:
		spec.Kind, spec.HealthCheck = agent.HealthCheck, new(o.Spec)
	case *libv1.Classifier:
		spec.Kind, spec.Classifier = agent.Classifier, new(o.Spec)
	case *libv1.ManagementClusterClassifier:
		spec.Kind, spec.ManagementClusterClassifier = agent.ManagementClusterClassifier, new(o.Spec)
	case *libv1.EventSource:
		spec.Kind, spec.EventSource = agent.EventSource, new(o.Spec)
	}
	if spec.Kind == agent.HealthCheck || spec.Kind == agent.EventSource {
		if spec.User = tenant.Of(o.GetLabels()).InCluster(); tenant.Check(o.GetLabels()) != nil {
			spec.Refusal = tenant.Check(o.GetLabels()).Message
		}
	}
	return spec
}

// Compile gives a spec with its scripts compiled, and what is wrong with it on any cluster.
func Compile(spec agent.Spec) (agent.Spec, *problem.Problem) {
	spec, err := spec.Compile()
	if spec.Refusal != "" {
		return spec, problem.New(problem.Invalid, "%s", spec.Refusal)
	} else if err != nil {
		return spec, compileProblem("spec", err)
	}
	return spec, nil
}

// compileProblem places a script's error at its line, and any other at field.
func compileProblem(field string, err error) *problem.Problem {
	invalid := invalidAt(field, "%v", err)
	if script := (*lua.Error)(nil); errors.As(err, &script) {
		// The agent names each script after its field.
		invalid.Place = problem.Place{Field: script.Script, Line: script.Line}
	}
	return invalid
}
