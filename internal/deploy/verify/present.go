package verify

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/revision"
)

// UnknownAction stands for that of a policy which is in the inventory, and which no watch shows as it is now.
const UnknownAction = "Unknown"

// actionsOf gives the action of each policy and exception in the cluster. seen are those that were looked at.
func actionsOf(in Input, seen []*policy) map[object.Key]string {
	actions := map[object.Key]string{}
	for _, p := range policiesOf(&in.Result.Inventory, true) {
		if p.entry.Leaving && !p.entry.Trial && !p.Local {
			actions[p.Key] = UnknownAction
		}
	}
	bodies := sync.OnceValue(func() revision.Bodies {
		return revision.Index([]*revision.Revision{cmp.Or(in.Wanted, &revision.Revision{})})
	})
	for _, p := range seen {
		switch {
		case p.missing, p.Local:
		case p.role == policyengine.Exception:
			actions[p.Key] = policyengine.Exempts
		case p.found:
			actions[p.Key] = p.action
		case bodies().Find(p.Name, p.entry.Digest) != nil:
			// The watch has yet to show the hub's own write.
			actions[p.Key] = policyengine.Action(bodies().Find(p.Name, p.entry.Digest).Body())
		default:
			actions[p.Key] = UnknownAction
		}
	}
	return actions
}

// Unanswering gives the webhooks of the engines for which an inventory has policies, and which the API server calls in vain.
func Unanswering(ctx context.Context, c *cluster.Client, inventory *configv1.Inventory) (dead []*policyengine.Webhook) {
	tested := map[policyengine.Engine]bool{}
	for _, p := range policiesOf(inventory, false) {
		if tested[p.engine] || p.engine.Webhook() == nil || p.role != policyengine.Policy || p.Local {
			continue
		}
		at, err := c.Locate(ctx, p.ID, p.entry.Version, false)
		if err == nil {
			_, err = send(ctx, c.Remote.ReadOnly(), at, p.engine.Tests(p.GroupKind)[0])
		}
		tested[p.engine] = !apierrors.IsNotFound(err) && !kube.IsKindMissing(err)
		if _, silent := policyengine.Unanswered(fmt.Sprint(err)); silent == p.engine {
			dead = append(dead, p.engine.Webhook())
		}
	}
	return dead
}
