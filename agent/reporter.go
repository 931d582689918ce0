package agent

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
)

// sendTimeout gives up on a server that hangs.
const sendTimeout = 30 * time.Second

// reporter writes all verdicts when they change, and again as its heartbeat.
// A heartbeat therefore never vouches for a report that failed to arrive.
type reporter struct {
	own       rest.Interface
	namespace string
	// orders holds nil while they cannot be read. The agent is then silent.
	orders   latest[*Orders]
	verdicts latest[[]Verdict]

	hub    rest.Interface
	access HubAccess
}

func (r *reporter) run(ctx context.Context) {
	const shortest = 50 * time.Millisecond
	var (
		orders   *Orders
		verdicts []Verdict
		packed   []byte
		due      <-chan time.Time
		err      error
	)
	state := &stateLog{doing: "reporting"}
	for pause := shortest; ; {
		select {
		case orders = <-r.orders.next():
		case verdicts = <-r.verdicts.next():
			if packed = nil; err != nil {
				continue
			}
		case <-due:
		case <-ctx.Done():
			return
		}
		if err = nil; orders == nil {
			continue
		}
		if packed == nil {
			packed, err = PackVerdicts(verdicts)
		}
		if err == nil {
			err = r.send(ctx, orders.Hub, packed)
		}
		if ctx.Err() != nil {
			return
		}
		if state.note(ctx, err); err == nil {
			due, pause = time.After(orders.Heartbeat.Duration), shortest
		} else {
			due, pause = time.After(pause), min(2*pause, orders.Heartbeat.Duration)
		}
	}
}

func (r *reporter) send(ctx context.Context, access *HubAccess, packed []byte) error {
	now := metav1.NowMicro()
	client, path := r.own, []string{"/api/v1/namespaces", r.namespace, "secrets", ReportSecret}
	patch, err := json.Marshal(map[string]map[string][]byte{"data": {VerdictsKey: packed, RenewTimeKey: []byte(now.Format(metav1.RFC3339Micro))}})
	if access != nil {
		if client, err = r.connect(*access); err != nil {
			return err
		}
		path = []string{"/apis", edictv1.GroupVersion.String(), "namespaces", access.Namespace, "agentreports", access.Name, "status"}
		patch, err = json.Marshal(map[string]edictv1.AgentReportStatus{"status": {Verdicts: packed, RenewTime: &now}})
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err = client.Patch(types.MergePatchType).AbsPath(path...).Param("fieldManager", edictv1.FieldManager+"-agent").
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").Body(patch).MaxRetries(0).Do(ctx).Error()
	if err != nil {
		return errors.New(kube.Cause(err))
	}
	return nil
}

func (r *reporter) connect(access HubAccess) (rest.Interface, error) {
	if r.hub == nil || access != r.access {
		config := &rest.Config{Host: access.Server, BearerToken: access.Token.Value, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(access.CA)}}
		hub, err := Cluster{Config: config}.client()
		if err != nil {
			return nil, err
		}
		r.hub, r.access = hub, access
	}
	return r.hub, nil
}
