package verify

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/internal/revision"
)

// UnknownAction stands for that of a policy which is in the inventory, and which no watch shows as it is now.
const UnknownAction = "Unknown"

// actionsOf gives the action of each policy and exception in the cluster. seen are those that were looked at.
func actionsOf(in Input, seen []*policy, bodies func() revision.Bodies) map[object.Key]string {
	actions := map[object.Key]string{}
	for _, p := range policiesOf(&in.Result.Inventory, true) {
		if p.entry.Leaving && !p.entry.Trial && !p.Local {
			actions[p.Key] = UnknownAction
		}
	}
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

// maxLinks bounds a status.
const maxLinks = 200

// linksOf leaves out an exception whose body is not at hand, as that of a chart. Whoever reads the links then knows no more than its name.
func linksOf(seen []*policy, bodies func() revision.Bodies) (links []configv1.PolicyLink) {
	for _, p := range seen {
		switch {
		case p.Local, len(links) == maxLinks:
		case p.role == policyengine.Exception && bodies().Find(p.Name, p.entry.Digest) != nil:
			links = append(links, exceptionLink(p, policyengine.ReadException(bodies().Find(p.Name, p.entry.Digest).Body())))
		case p.role == policyengine.Policy && strings.HasSuffix(p.Kind, "PolicyBinding"):
			binds := p.Binds
			if wanted := bodies().Find(p.Name, p.entry.Digest); wanted != nil {
				binds = policyengine.Read(wanted.Body()).Binds
			}
			if binds != "" && binds != p.Name {
				links = append(links, configv1.PolicyLink{Object: p.Qualified(), Policies: []edictv1.PolicyID{policyengine.IDOf(p.GroupKind, "", binds)}})
			}
		}
	}
	return links
}

func exceptionLink(p *policy, exemption policyengine.Exemption) configv1.PolicyLink {
	link := configv1.PolicyLink{Object: p.Qualified(), Scope: problem.Line(exemption.Scope, 200)}
	if p.sensitive {
		link.Scope = redact.Mask
	}
	for _, exempted := range exemption.Policies {
		link.Policies = append(link.Policies, exempted.ID(p.Namespace))
	}
	ends := exemption.ExpiresAt
	if p.entry.Expires != 0 {
		ends = problem.Earlier(ends, time.Unix(p.entry.Expires, 0))
	}
	if !ends.IsZero() {
		link.Ends = new(metav1.NewTime(ends).Rfc3339Copy())
	}
	return link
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
