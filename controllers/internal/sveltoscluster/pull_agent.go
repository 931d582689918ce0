package sveltoscluster

import (
	"cmp"
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/edict/edict/agent"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/pull"
)

var deployments = kube.Resource{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Kind: "Deployment", Namespaced: true}

// SettingsOf gives those of the hub's last order.
func SettingsOf(link *pull.Link) Settings {
	order := struct{ Settings }{Settings{Heartbeat: 15 * time.Second, ProbeInterval: 10 * time.Second, ResyncPeriod: 10 * time.Minute, EnforcementInterval: time.Minute}}
	// Without an order, those stand.
	_ = json.Unmarshal(link.Orders(pull.ClusterTopic)[pull.ClusterTopic], &order)
	return order.Settings
}

// ServeInCluster sends the heartbeats of a cluster in pull mode, runs its checks, and keeps its agent's Deployment, until ctx ends.
func ServeInCluster(ctx context.Context, link *pull.Link) {
	var (
		checks  checking
		nonce   string
		upgrade = upgrader{link: link}
	)
	pull.Serve(ctx, link, pull.ClusterTopic, func(order *clusterOrder, wake func()) time.Duration {
		if order == nil {
			checks.stop()
			return 0
		} else if link.Displaced() {
			log.FromContext(ctx).Info("the hub serves another cluster under this name; to have it serve this one, apply what this prints: " + pull.RegisterCommand(link.Registration()))
			return time.Minute
		}
		if order.Nonce != nonce {
			nonce = order.Nonce
			link.Resend()
		}
		health, conn := link.Own.Health(), link.Own
		b := beat{Nonce: nonce, Time: time.Now(), Cluster: link.Identity(), Version: health.Version, Checked: order.Checks.digest()}
		if health.Down {
			b.Down, b.LastSeen, conn = health.Problem, health.LastSeen, nil
		}
		b.Outcome = checks.check(ctx, order.Checks, conn, order.ProbeInterval, wake)
		b.Trouble = cmp.Or(link.Trouble(), upgrade.keep(ctx, order.Deployment, conn, wake))
		// A heartbeat is small.
		_ = link.Report(pull.ClusterTopic, b)
		return order.Heartbeat
	})
}

// upgrader keeps the agent's own Deployment as the hub wants it.
type upgrader struct {
	link *pull.Link
	// doubted is set when it may have been edited. kept is the digest of the order that it was last found to follow.
	doubted  atomic.Bool
	watching bool
	kept     string
}

// keep says why it could not, if so.
func (u *upgrader) keep(ctx context.Context, wanted *appsv1.Deployment, conn *kube.Connection, wake func()) string {
	if wanted == nil || conn == nil {
		return ""
	}
	at, digest := deployments.At(u.link.Home, agent.Name), object.Digest(object.JSON(wanted))
	if !u.watching {
		u.watching = true
		go conn.WatchOne(ctx, at, func(error) { u.doubted.Store(true); wake() })
	}
	if !u.doubted.Swap(false) && u.kept == digest {
		return ""
	}
	// A server that hangs must not hold the heartbeat up.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := replaceSpec(ctx, conn, at, wanted); err != nil && !apierrors.IsConflict(err) {
		u.kept = ""
		return "cannot upgrade the agent: " + kube.Cause(err)
	}
	u.kept = digest
	return ""
}

// replaceSpec leaves a Deployment that is gone alone, since that is how a person removes the agent.
func replaceSpec(ctx context.Context, conn *kube.Connection, at kube.Address, wanted *appsv1.Deployment) error {
	live, err := conn.Get(ctx, at)
	if live == nil {
		return err
	}
	next := runtime.DeepCopyJSON(live)
	next["spec"] = wanted.Spec
	// Only the server knows its defaults.
	trial, err := conn.Replace(ctx, at, next, true)
	if err == nil && object.JSON(trial.Body["spec"]) != object.JSON(live["spec"]) {
		_, err = conn.Replace(ctx, at, next, false)
	}
	return err
}
