package reconciling

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// EnqueueAll reconciles every object of the empty list's kind on each event.
func EnqueueAll(cache client.Reader, empty client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(All(cache, empty))
}

// All maps any object to every object of the empty list's kind.
func All(cache client.Reader, empty client.ObjectList) handler.MapFunc {
	return func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		err := cache.List(ctx, list, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				o, _ := item.(client.Object)
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(o)})
				return nil
			})
		}
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "listing objects to reconcile")
		}
		return requests
	}
}

// EnqueueAfter lets events that come together cost one reconcile.
func EnqueueAfter(delay time.Duration, concerned handler.MapFunc) handler.EventHandler {
	return OnChange(func(ctx context.Context, o client.Object, queue Queue) {
		for _, request := range concerned(ctx, o) {
			queue.AddAfter(request, delay)
		}
	})
}

// OnChange calls add for an object that comes or goes, and for both states of one that changes.
func OnChange(add func(context.Context, client.Object, Queue)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue Queue) { add(ctx, e.Object, queue) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue Queue) { add(ctx, e.Object, queue) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue Queue) {
			add(ctx, e.ObjectOld, queue)
			add(ctx, e.ObjectNew, queue)
		},
	}
}

// Edited passes over the hub's own writes to status.
func Edited() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, next := e.ObjectOld, e.ObjectNew
		return old.GetGeneration() != next.GetGeneration() || old.GetUID() != next.GetUID() || len(old.GetFinalizers()) != len(next.GetFinalizers()) ||
			!maps.Equal(old.GetAnnotations(), next.GetAnnotations()) || !maps.Equal(old.GetLabels(), next.GetLabels())
	}}
}

// Sooner gives the shorter of two waits, and takes zero for never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
