package eventtrigger

import (
	"context"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	triggerv1 "github.com/edict/edict/api/trigger/v1beta1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/templates"
)

const cloudPrefix = "CloudEvent "

func cloudObject(event map[string]any) string {
	return cloudPrefix + object.JSON([]any{event["source"], event["subject"]})
}

func (i identity) isCloudEvent() bool { return strings.HasPrefix(i.Object, cloudPrefix) }

// cloudLabels name a CloudEvent as Sveltos does, which does not tell "a/b" from "a-b".
func cloudLabels(event map[string]any) map[string]string {
	name := func(field string) string {
		text, _ := event[field].(string)
		return strings.ReplaceAll(text, "/", "-")
	}
	return map[string]string{triggerv1.CloudEventSourceLabel: name("source"), triggerv1.CloudEventSubjectLabel: name("subject")}
}

func cloudEventsOf(stored *libv1.EventReport) []map[string]any {
	events := []map[string]any{}
	for _, text := range stored.Spec.CloudEvents {
		var event map[string]any
		if utiljson.Unmarshal(text, &event) == nil {
			events = append(events, event)
		}
	}
	return events
}

// splitCloudEvents gives an event for each that asks for a profile, and notes those that end one.
func (p *pass) splitCloudEvents(ctx context.Context, all event) (events []event) {
	seen := map[identity]bool{}
	for i, cloudEvent := range slices.Backward(all.data.CloudEvents) {
		one := all
		one.data = templates.Event{Cluster: all.data.Cluster, CloudEvents: all.data.CloudEvents[i : i+1], Single: true}
		if one.Object = cloudObject(cloudEvent); seen[one.identity] {
			continue
		}
		seen[one.identity] = true
		b := &build{workshop: workshop{trigger: p.trigger, templates: p.templates.Within(ctx)}, event: one}
		result, err := b.steady("spec.cloudEventAction", p.trigger.Spec.CloudEventAction)
		switch action := strings.TrimSpace(result.Text); {
		case err != nil:
			p.fail(one.identity, err, false)
		case action == "Delete":
			p.ended = append(p.ended, one.identity, one.alias())
		case action == "Create" || p.trigger.Spec.CloudEventAction == "":
			events = append(events, one)
		default:
			p.fail(one.identity, problem.New(problem.Invalid, "spec.cloudEventAction gives %.50q; make it give Create or Delete", action), false)
		}
	}
	return events
}

// lasts tells what stays though no report has its event: a message is sent once, and only a Delete takes it back.
func (p *pass) lasts(id identity) bool {
	if p.messaging && p.trigger.Spec.OneForEvent {
		return id.isCloudEvent() && !slices.Contains(p.ended, id)
	}
	return p.messaging && id.Object == ""
}

// keep leaves such profiles as they are.
func (p *pass) keep(ctx context.Context, id identity) {
	p.hold(ctx, id)
	for _, profile := range p.held[id].profiles {
		p.generations[profile.Name] = profile.Generation
	}
}
