package sveltoscluster

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/readiness"
)

// checker runs one cluster's checks in a goroutine of its own, at the pace of the probes.
type checker struct {
	conn     *kube.Connection
	settings string
	stop     context.CancelFunc
	outcome  atomic.Pointer[outcome]
}

// outcome is zero for checks that pass.
type outcome struct {
	Reason, Message string
	// Failures counts failed rounds in a row, up to the threshold. Checks that could not be run have none.
	Failures int
}

// checkOrder is the checks that apply to a cluster now.
type checkOrder struct {
	Field       string
	Checks      []libv1.ClusterCheck
	Threshold   int
	UntilPassed bool
}

func checksOf(registration *libv1.SveltosCluster) checkOrder {
	if registration.Status.Ready {
		return checkOrder{"spec.livenessChecks", registration.Spec.LivenessChecks, threshold(registration), false}
	}
	return checkOrder{"spec.readinessChecks", registration.Spec.ReadinessChecks, threshold(registration), true}
}

func (o checkOrder) digest() string { return object.Digest(object.JSON(o)) }

// checking has one cluster's checker, if one runs.
type checking struct{ checker *checker }

// check keeps the checks running on conn, which is nil during an outage. It gives nil until they have an outcome.
func (m *checking) check(lifetime context.Context, order checkOrder, conn *kube.Connection, interval time.Duration, changed func()) *outcome {
	if c := m.checker; c != nil && c.conn == conn && c.settings == order.digest() {
		return c.outcome.Load()
	}
	m.stop()
	if conn == nil || len(order.Checks) == 0 {
		return &outcome{}
	}
	ctx, stop := context.WithCancel(lifetime)
	c := &checker{conn: conn, settings: order.digest(), stop: stop}
	m.checker = c
	checks, err := agent.CompileChecks(order.Field, order.Checks)
	if err == nil {
		err = checks.Watch(ctx, agent.Cluster{Config: conn.Config, HTTP: conn.HTTP})
	}
	if err != nil {
		c.outcome.Store(&outcome{Reason: edictv1.ReasonInvalidInput, Message: err.Error()})
	} else {
		go c.run(ctx, checks, interval, order.Threshold, order.UntilPassed, changed)
	}
	return c.outcome.Load()
}

func threshold(registration *libv1.SveltosCluster) int {
	return max(registration.Spec.ConsecutiveFailureThreshold, 1)
}

func (m *checking) stop() {
	if m.checker != nil {
		m.checker.stop()
		m.checker = nil
	}
}

func (c *checker) run(ctx context.Context, checks *agent.Checks, interval time.Duration, threshold int, untilPassed bool, changed func()) {
	defer c.stop()
	for last := (outcome{}); ; {
		started := time.Now()
		failure, err := checks.Evaluate(ctx)
		var now outcome
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			now = outcome{Reason: edictv1.ReasonFailed, Message: err.Error()}
		case failure != "":
			now = outcome{Reason: libv1.ReasonCheckFailed, Message: failure, Failures: min(last.Failures+1, threshold)}
		}
		if before := c.outcome.Swap(&now); before == nil || *before != now {
			changed()
		}
		if last = now; untilPassed && now == (outcome{}) {
			return
		}
		select {
		// A script that runs into its limits gets no more than its share of the CPU.
		case <-time.After(max(interval, 2*time.Since(started))):
		case <-ctx.Done():
			return
		}
	}
}

// show describes a cluster that answers, and whose checks do not pass. Only a pass ends Down, and only failures start it.
func (o *outcome) show(registration *libv1.SveltosCluster, status *libv1.SveltosClusterStatus, conditions readiness.Conditions) {
	status.FailureMessage, status.LastSeenTime = o.Message, nil
	switch limit := threshold(registration); {
	case !status.Ready:
		status.ConnectionStatus, status.ConnectionFailures = libv1.ConnectionHealthy, 0
	case o.Failures >= limit, status.ConnectionStatus == libv1.ConnectionDown:
		status.ConnectionStatus, status.ConnectionFailures = libv1.ConnectionDown, limit
	default:
		status.ConnectionStatus, status.ConnectionFailures = cmp.Or(status.ConnectionStatus, libv1.ConnectionHealthy), o.Failures
	}
	conditions.SetReady(false, o.Reason, o.Message)
}
