// Package debugging has the hub's log level follow the DebuggingConfiguration.
package debugging

import (
	"context"
	"log/slog"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// The levels are logr's 1 and 2. From 6 on, client-go would log requests, and from 8 the Secrets in them.
const debug, verbose slog.Level = -1, -2

// Setup adds the reconciler to the manager.
func Setup(mgr manager.Manager, level *slog.LevelVar) error {
	return builder.ControllerManagedBy(mgr).For(&libv1.DebuggingConfiguration{}).Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		var wanted libv1.DebuggingConfiguration
		if err := mgr.GetClient().Get(ctx, client.ObjectKey{Name: libv1.DebuggingConfigurationName}, &wanted); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
		next := slog.LevelInfo
		for _, component := range wanted.Spec.Configuration {
			next = min(next, map[string]slog.Level{"LogLevelDebug": debug, "LogLevelVerbose": verbose}[component.LogLevel])
		}
		if next != level.Level() {
			level.Set(next)
			log.FromContext(ctx).Info("the log level has changed", "verbosity", -int(next))
		}
		return reconcile.Result{}, nil
	}))
}
