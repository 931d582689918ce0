package deploy

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/execute"
	"github.com/edict/edict/internal/deploy/verify"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// webhookRetry is the wait after webhooks could not be opened or closed.
const webhookRetry = 2 * time.Second

// openWebhooks precedes a pass's writes, which a dead engine's webhooks would refuse like any other.
func openWebhooks(ctx context.Context, c *cluster.Client, request *Request, result *execute.Result) {
	if !request.OpenWebhooks {
		return
	}
	for _, webhook := range verify.Unanswering(ctx, c, &request.Inventory) {
		// Stored first, so that a hub that dies leaves none open for good.
		request.Inventory.Opened = true
		err := request.Store(ctx, request.Inventory, nil)
		if err == nil {
			err = execute.OpenWebhooks(ctx, c, webhook.Selector)
		}
		if err != nil {
			failWebhooks(result, "opened", err)
		}
	}
}

// closeWebhooks follows the writes that put the policies back.
func closeWebhooks(ctx context.Context, c *cluster.Client, request Request, result *execute.Result) {
	switch {
	case !result.Inventory.Opened:
	case request.OpenWebhooks:
		result.Warnings = append(result.Warnings, "the webhooks of a dead engine are open until the break-glass ends, so requests pass unjudged")
	case !request.State.Busy():
		var failures []error
		for _, webhook := range policyengine.Webhooks() {
			failures = append(failures, execute.CloseWebhooks(ctx, c, webhook.Selector))
		}
		if err := errors.Join(failures...); err != nil {
			failWebhooks(result, "closed again", err)
		} else {
			result.Inventory.Opened = false
		}
	}
}

func failWebhooks(result *execute.Result, what string, err error) {
	kind := problem.Failed
	if apierrors.IsConflict(err) || kube.IsUnreachable(err) {
		kind = problem.Awaiting
	}
	result.Faults.Add(configv1.FeatureResources, problem.New(kind, "the webhooks of a dead engine cannot be %s: %s", what, kube.Cause(err)))
	result.RetryBy(time.Now().Add(webhookRetry))
}
