package agent

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/edict/edict/agent/internal/match"
	"github.com/edict/edict/agent/internal/messaging"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

// The Secret in a cluster that says how to reach NATS. Its key has its name.
const natsNamespace, natsSecret = "projectsveltos", "sveltos-nats"

// inbox is a job's subscription to NATS.
type inbox struct {
	dirty   atomic.Bool
	changed func()

	settings string
	listener *messaging.Listener
}

func (p *program) compileMessaging(criteria []libv1.MessagingMatchCriteria) (err error) {
	if p.messages, err = messaging.Compile(criteria); len(criteria) == 0 || err != nil {
		return err
	}
	settings, err := match.Compile("", libv1.ResourceSelector{Version: "v1", Kind: "Secret", Namespace: natsNamespace, Name: natsSecret}, match.Use{Bodies: true})
	p.selectors = append(p.selectors, settings)
	return err
}

// selected gives the selections that the user has written, without that of the settings for NATS.
func (j *job) selected() []*match.Selection {
	if j.spec.compiled.messages != nil {
		return j.selections[:len(j.selections)-1]
	}
	return j.selections
}

// cloudEvents follows the settings, and gives what has been heard.
func (j *job) cloudEvents() ([]json.RawMessage, error) {
	if j.spec.compiled.messages == nil {
		return nil, nil
	}
	var secret corev1.Secret
	for _, found := range j.selections[len(j.selections)-1].Objects() {
		// The API server has encoded it.
		_ = json.Unmarshal(found.Body, &secret)
	}
	in, settings := &j.inbox, string(secret.Data[natsSecret])
	if in.listener == nil {
		in.listener = messaging.NewListener(j.ctx, j.spec.compiled.messages, func() { in.dirty.Store(true); in.changed() })
	}
	if settings != in.settings {
		in.settings = settings
		in.listener.Use(settings)
	}
	if settings == "" {
		return nil, fmt.Errorf("spec.messagingMatchCriteria: the cluster has no Secret %s/%s with the key %[2]s; create it", natsNamespace, natsSecret)
	}
	events, err := in.listener.Events()
	if err != nil {
		return nil, fmt.Errorf("spec.messagingMatchCriteria: Secret %s/%s: %w", natsNamespace, natsSecret, err)
	}
	return events, nil
}

// CloudEventsAfter gives the verdict's CloudEvents, after those of an earlier report that they do not replace.
// An agent that starts has heard nothing, and plain NATS repeats nothing.
func (v Verdict) CloudEventsAfter(earlier [][]byte) []json.RawMessage {
	if len(earlier) == 0 {
		return v.CloudEvents
	}
	room := resultBytes - sizeOf(v.Matching)
	for _, body := range v.Resources {
		room -= len(body)
	}
	return messaging.Resume(earlier, v.CloudEvents, room)
}
