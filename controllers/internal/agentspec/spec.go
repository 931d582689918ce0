package agentspec

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/validate"
)

// Empty makes an object of a kind.
func Empty(kind agent.Kind) client.Object {
	switch kind {
	case agent.HealthCheck:
		return &libv1.HealthCheck{}
	case agent.EventSource:
		return &libv1.EventSource{}
	case agent.ManagementClusterClassifier:
		return &libv1.ManagementClusterClassifier{}
	}
	return &libv1.Classifier{}
}

// Spec gives the compiled spec of an object of one of the agent's kinds, and what is wrong with it.
func (c *Catalog) Spec(o client.Object) (agent.Spec, *problem.Problem) {
	spec := validate.AgentSpec(o)
	if spec.EventSource != nil && len(spec.EventSource.MessagingMatchCriteria) > 0 && !c.NATS {
		spec.Refusal = "spec.messagingMatchCriteria has the agent connect to an address that the cluster names; start the hub with --enable-nats-watcher to allow that"
	}
	name := specName{spec.Kind, spec.Name}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.compiled[name]; known.Ref == spec.Ref && known.Refusal == spec.Refusal && known.User == spec.User {
		spec = known
	}
	spec, invalid := validate.Compile(spec)
	c.compiled[name] = spec
	return spec, invalid
}

// Forget frees what was compiled for a deleted object.
func (c *Catalog) Forget(kind agent.Kind, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.compiled, specName{kind, name})
}
