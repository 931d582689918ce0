package clusteragent

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/edict/edict/agent"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/agentstatus"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// listener follows the object to which an agent reports. It believes only a report
// that it has seen arrive: one that was there already may be a dead agent's.
type listener struct {
	address kube.Address
	// conn is the connection through which the object has been read, if it has.
	conn           *kube.Connection
	version, beat  string
	since, heardAt time.Time
	verdicts       []agent.Verdict
	fault          error
}

// listen gives the agent's verdicts, and the time until it counts as silent.
func (s *site) listen(ctx context.Context, t Target) ([]agent.Verdict, time.Duration) {
	l, keeper, conn, address, section := &s.listener, s.inCluster, t.Conn, kube.Secrets.At(s.namespace, agent.ReportSecret), "data"
	if s.status.Agent.ReportMode == libv1.SendReports {
		keeper, conn, address, section = s.onHub, s.fleet.hub, s.inbox(), "status"
	}
	if l.address != address {
		*l = listener{address: address, since: time.Now()}
	}
	if l.conn != conn {
		l.conn, l.verdicts = nil, nil
	}
	if conn != nil {
		if meta, found := keeper.watched(conn, address); !found || l.conn == nil || meta.ResourceVersion != l.version {
			l.read(ctx, conn, section, t.Specs)
		}
	}

	left := time.Until(l.since.Add(agentstatus.MissedHeartbeats * s.fleet.options.Heartbeat))
	status := &s.status
	switch {
	case left <= 0:
		if l.verdicts = nil; !l.heardAt.IsZero() {
			status.LastReport = l.heardAt
		}
		status.Reporting = agentstatus.Condition{Reason: libv1.ReasonAgentSilent, Message: s.silence()}
		// The watch may be blind.
		left = s.fleet.options.Heartbeat
	case !l.heardAt.IsZero():
		if !status.Reporting.True || l.heardAt.Sub(status.LastReport) > agentstatus.LastReportInterval {
			status.LastReport = l.heardAt
		}
		status.Reporting = agentstatus.Condition{True: true, Reason: libv1.ReasonAgentReporting, Message: "the agent's heartbeats arrive"}
	case status.Reporting == agentstatus.Condition{}:
		status.Reporting = agentstatus.Condition{Reason: libv1.ReasonAgentStarting, Message: "waiting for the agent's first report"}
	}
	if status.Reporting.Reason != libv1.ReasonAgentSilent {
		return l.verdicts, left
	}
	return silent(t.Specs), left
}

func (l *listener) read(ctx context.Context, conn *kube.Connection, section string, specs []agent.Spec) {
	body, err := conn.Get(ctx, l.address)
	if err != nil {
		l.fault = failure("cannot read", l.address, err)
		return
	}
	beat, _, _ := unstructured.NestedString(body, section, agent.RenewTimeKey)
	arrived := l.conn != nil && beat != "" && beat != l.beat
	l.conn, l.beat, l.version = conn, beat, object.Wrap(body).GetResourceVersion()
	if !arrived {
		return
	}
	encoded, _, _ := unstructured.NestedString(body, section, agent.VerdictsKey)
	// Bad base64 fails as bad gzip.
	packed, _ := base64.StdEncoding.DecodeString(encoded)
	l.verdicts, err = agent.UnpackVerdicts(packed, specs)
	if l.fault = failure("cannot use the report in", l.address, err); err == nil {
		l.heardAt = time.Now()
		l.since = l.heardAt
	}
}

func (s *site) silence() string {
	message := "the agent has not reported"
	if last := s.status.LastReport; !last.IsZero() {
		message += " since " + last.UTC().Format(time.RFC3339)
	}
	message += ", so the last results stay; "
	if s.listener.fault != nil {
		return message + s.listener.fault.Error()
	}
	return message + fmt.Sprintf("in the cluster, see: kubectl --namespace %s logs deployment/%s", s.namespace, agent.Name)
}

// silent stands for the verdicts of an agent that does not report. A failed evaluation keeps its last result: labels and policies stay, and nothing shows green.
func silent(specs []agent.Spec) []agent.Verdict {
	unknown := make([]agent.Verdict, len(specs))
	for i, spec := range specs {
		unknown[i] = agent.Verdict{Ref: spec.Ref, Error: "the agent is silent; see the SveltosCluster's conditions"}
	}
	return unknown
}
