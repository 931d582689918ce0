package clusteragent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/retry"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// repairsPerMinute ends a fight with another controller over one part.
const repairsPerMinute = 10

// keeper keeps the parts of one agent on one API server, and knows them by a label.
type keeper struct {
	subscription *kube.Subscription
	label, id    string
	// namespace is set if all parts are in one. Registrations then share their watches.
	namespace string
	// kinds are in the order of deletion.
	kinds []kube.Resource

	known map[kube.Address]memo
	// prunedTo is the parts that the last prune left, if nothing else has been made since.
	prunedTo string
}

// memo lets a part that neither side has changed cost no request.
type memo struct {
	digest  string
	seen    object.Meta
	repairs int
	since   time.Time
}

// watched follows a part, and gives its metadata if the watch has that.
func (k *keeper) watched(conn *kube.Connection, address kube.Address) (object.Meta, bool) {
	scope := kube.Scope{Resource: address.Resource, Selector: k.label + "=" + k.id}
	if address.Resource == agentReports {
		// A watch with a selector passes over writes to status.
		scope.Selector = ""
	} else if k.namespace != "" {
		scope.Selector = k.label
	}
	return k.subscription.Follow(conn, scope, address.NamespacedName).Get(address.NamespacedName)
}

// keep makes or mends a part, and gives its UID.
func (k *keeper) keep(ctx context.Context, conn *kube.Connection, p part) (types.UID, error) {
	m, digest := k.known[p.address], object.Digest(object.JSON(p.content), object.JSON(p.owner))
	if now, found := k.watched(conn, p.address); found && m.digest == digest && !now.Terminating &&
		(now.Stamp == m.seen.Stamp || p.content == nil && now.UID == m.seen.UID) {
		return now.UID, nil
	}
	if m.digest == "" {
		k.prunedTo = ""
	}
	if m.digest != digest || time.Since(m.since) > time.Minute {
		m = memo{digest: digest, since: time.Now()}
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() error { return k.mend(ctx, conn, p, &m) })
	if err != nil {
		m.seen = object.Meta{}
	}
	if k.known == nil {
		k.known = map[kube.Address]memo{}
	}
	k.known[p.address] = m
	return m.seen.UID, failure("cannot keep", p.address, err)
}

func (k *keeper) mend(ctx context.Context, conn *kube.Connection, p part, m *memo) error {
	live, err := conn.Get(ctx, p.address)
	if err != nil {
		return err
	}
	if live != nil && object.Wrap(live).GetDeletionTimestamp() != nil {
		return problem.New(problem.Awaiting, "it is being deleted, and is made again once it has gone")
	}
	wanted, err := k.overlay(live, p)
	if err != nil {
		return err
	}
	same, write := object.JSON(wanted) == object.JSON(live), conn.Replace
	if live == nil {
		write = conn.Create
	} else if !same && p.address.Resource == deployments {
		// Only the server knows its defaults.
		trial, err := write(ctx, p.address, wanted, true)
		if err != nil {
			return err
		}
		wanted["spec"] = trial.Body["spec"]
		// Format 1 named the image's user, which alone is no reason to restart an agent.
		named := runtime.DeepCopyJSON(wanted)
		object.Pointer{"spec", "template", "spec", "securityContext", "runAsUser"}.Set(named, 65532)
		same = slices.Contains([]string{object.JSON(wanted), object.JSON(named)}, object.JSON(live))
	}
	if !same {
		if m.repairs >= repairsPerMinute {
			return problem.New(problem.Conflict, "something else keeps changing it; stop that, and the hub mends it within a minute")
		}
		reply, err := write(ctx, p.address, wanted, false)
		if err != nil {
			return err
		}
		live, m.repairs = reply.Body, m.repairs+1
	}
	m.seen = object.MetaOf(object.Wrap(live))
	return nil
}

// overlay replaces the fields of the part's content, and leaves the rest of a live object to others.
func (k *keeper) overlay(live map[string]any, p part) (map[string]any, error) {
	wanted, content := map[string]any{}, map[string]any{}
	if err := utiljson.Unmarshal([]byte(object.JSON(p.content)), &content); err != nil {
		return nil, err
	}
	maps.Copy(wanted, runtime.DeepCopyJSON(live))
	maps.Copy(wanted, content)
	u := object.Wrap(wanted)
	u.SetGroupVersionKind(p.address.Resource.GroupVersion().WithKind(p.address.Resource.Kind))
	u.SetNamespace(p.address.Namespace)
	u.SetName(p.address.Name)
	u.SetLabels(labels.Merge(labels.Merge(u.GetLabels(), p.labels), labels.Set{k.label: k.id}))
	if p.owner != nil {
		u.SetOwnerReferences(p.owner)
	}
	return wanted, nil
}

// prune deletes every object with the keeper's label that is not among kept.
func (k *keeper) prune(ctx context.Context, conn *kube.Connection, kept []kube.Address) error {
	goal := fmt.Sprint(kept)
	if k.prunedTo == goal {
		return nil
	}
	var errs []error
	for _, kind := range k.kinds {
		found, _, err := conn.ListMeta(ctx, kind, k.namespace, metav1.ListOptions{LabelSelector: k.label + "=" + k.id})
		if err != nil {
			return failure("cannot list", kind.At("", "objects"), err)
		}
		for name, meta := range found {
			// A copy that someone made under another name is theirs.
			if address := kind.At(name.Namespace, name.Name); isPart(address) && !meta.Terminating && !slices.Contains(kept, address) {
				_, err := conn.Delete(ctx, address, meta)
				errs = append(errs, failure("cannot delete", address, err))
			}
		}
	}
	maps.DeleteFunc(k.known, func(address kube.Address, _ memo) bool { return !slices.Contains(kept, address) })
	err := errors.Join(errs...)
	if err == nil {
		k.prunedTo = goal
	}
	return err
}

// failure words an error so that it stays the same between tries.
func failure(doing string, address kube.Address, err error) error {
	if err == nil {
		return nil
	}
	kind, name := problem.From(err).Kind, address.Name
	if kube.IsUnreachable(err) {
		kind = problem.Unreachable
	}
	if address.Namespace != "" {
		name = address.String()
	}
	return problem.New(kind, "%s %s %s: %s", doing, address.Resource.Kind, name, kube.Cause(err))
}
