package dashboard

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/history"
)

// ByRights shows each viewer what they could read themselves. For a diff, that is the Secrets of the store's namespace.
func ByRights(rights *overview.Rights, bodies history.Bodies, storeNamespace string) func(context.Context, overview.Viewer) (View, error) {
	return func(ctx context.Context, viewer overview.Viewer) (view View, err error) {
		if view.Snapshot, view.Rights, err = rights.Snapshot(ctx, viewer); err != nil {
			return View{}, err
		}
		mayCompare, err := rights.May(ctx, viewer, authorizationv1.ResourceAttributes{Verb: "get", Version: "v1", Resource: "secrets", Namespace: storeNamespace})
		if view.Viewer, view.Bodies = viewer.Name, (history.Bodies{Unusable: fmt.Errorf("that takes the right to get the Secrets of the namespace %s", storeNamespace)}); mayCompare {
			view.Bodies, view.Rights = bodies, view.Rights+"d"
		}
		return view, err
	}
}
