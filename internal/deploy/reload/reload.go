// Package reload restarts a deployed workload when a ConfigMap or Secret that it uses changes. What the workload was last
// restarted for is noted on it, in the same write, so each change gives one restart whenever the hub stops.
package reload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/cluster"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

const (
	// manager keeps these fields apart from the manifest's, whose next apply would remove them.
	manager     = edictv1.FieldManager + "-reloader"
	restartedAt = "kubectl.kubernetes.io/restartedAt"
	// templateKey is that of the Pod template's own digest among the others.
	templateKey = "template"
	retryAfter  = 30 * time.Second
)

// Memory spares a pass the requests for workloads of which nothing has changed. The zero value is ready for use.
type Memory struct {
	known map[object.ID]workload
	// wrote lasts from a write of the profile's until the workloads have been looked at.
	wrote bool
}

type workload struct {
	uses []kube.Address
	// seen is what the watches showed of it and of those, when it was last read.
	seen string
}

// Run follows a pass. While a Helm action is busy it only watches, as that may be about to restart the workload itself.
func (m *Memory) Run(ctx context.Context, c *cluster.Client, inventory *configv1.Inventory, wrote, busy bool) (warnings []string, retryAt time.Time) {
	conn, known := c.Remote, map[object.ID]workload{}
	m.wrote = m.wrote || wrote
	for _, entry := range plan.Entries(inventory) {
		id := plan.IDOf(entry)
		if id.Local || entry.Leaving || id.Group != appsv1.GroupName || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, id.Kind) {
			continue
		}
		at, err := c.Locate(ctx, id, entry.Version, false)
		w := m.known[id]
		// The first read tells what to follow. A second one follows the watches, so that no change slips between.
		for round := 0; err == nil && round < 2; round++ {
			// Where a watch fails, the next try takes its place.
			seen, unwatched := watched(ctx, c, id, at, w.uses)
			if !busy && (m.wrote && round == 0 || seen != w.seen || unwatched != nil) {
				w.seen, err = seen, w.check(ctx, conn, at, m.wrote)
			}
			err = cmp.Or(err, unwatched)
		}
		if known[id] = w; err != nil {
			known[id], retryAt = workload{uses: w.uses}, problem.Earlier(retryAt, time.Now().Add(retryAfter))
			warnings = append(warnings, fmt.Sprintf("reloader: %s may lack a restart: %s", id, problem.Line(kube.Cause(err), 300)))
		}
	}
	m.known, m.wrote = known, m.wrote && (busy || warnings != nil)
	return warnings, retryAt
}

// watched has the next pass start when any of them changes, and words their present versions. It fails if a watch does.
func watched(ctx context.Context, c *cluster.Client, id object.ID, at kube.Address, uses []kube.Address) (string, error) {
	informer := c.Follow(id, at)
	err := informer.Wait(ctx)
	meta, _ := informer.Get(at.NamespacedName)
	versions := []string{"seen", meta.Stamp}
	for _, used := range uses {
		informer := c.Subscription.Follow(c.Remote, kube.Scope{Resource: used.Resource}, used.NamespacedName)
		err = cmp.Or(err, informer.Wait(ctx))
		meta, _ := informer.Get(used.NamespacedName)
		versions = append(versions, meta.ResourceVersion)
	}
	return strings.Join(versions, " "), err
}

// check restarts the workload if that is due. wrote says that a new template has come together with what it uses.
func (w *workload) check(ctx context.Context, conn *kube.Connection, at kube.Address, wrote bool) error {
	body, err := conn.Get(ctx, at)
	if body == nil {
		return err
	}
	// The three kinds have their template in one place.
	var live appsv1.Deployment
	if err := json.Unmarshal([]byte(object.JSON(body)), &live); err != nil {
		return err
	}
	template, last := live.Spec.Template, live.Spec.Template.Annotations[restartedAt]
	delete(template.Annotations, restartedAt)
	before, now := map[string]string{}, map[string]string{templateKey: object.Digest(object.JSON(template))[:12]}
	// One that cannot be read is made afresh.
	_ = json.Unmarshal([]byte(live.Annotations[edictv1.ReloadedAnnotation]), &before)
	changed := false
	w.uses = usesOf(at.Namespace, &template.Spec)
	for _, used := range w.uses {
		key := used.Resource.Kind + "/" + used.Name
		// A tenant may mount what it may not read.
		content, err := conn.As("").Get(ctx, used)
		if err != nil {
			return err
		}
		// One that is absent has not changed yet, and no Pod could start without it.
		if now[key] = cmp.Or(before[key], "absent"); content != nil {
			now[key] = digestOf(content)
		}
		changed = changed || before[key] != "" && before[key] != now[key]
	}
	if maps.Equal(before, now) || len(before)+len(w.uses) == 0 {
		return nil
	} else if changed && (!wrote || before[templateKey] == now[templateKey]) {
		last = time.Now().UTC().Format(time.RFC3339Nano)
	}
	patch := map[string]any{"apiVersion": live.APIVersion, "kind": live.Kind, "metadata": map[string]any{
		"name": live.Name, "uid": live.UID, "annotations": map[string]any{edictv1.ReloadedAnnotation: object.JSON(now)},
	}}
	if last != "" {
		object.Pointer{"spec", "template", "metadata", "annotations", restartedAt}.Set(patch, last)
	}
	_, err = conn.ApplyAs(ctx, manager, at, patch, false)
	return err
}

// digestOf salts a Secret's with its UID, since more people may read the workload.
func digestOf(content map[string]any) string {
	var salt types.UID
	if content["kind"] == object.SecretKind.Kind {
		salt = object.Wrap(content).GetUID()
	}
	return object.Digest(string(salt), object.JSON(content["data"]), object.JSON(content["binaryData"]))[:12]
}
