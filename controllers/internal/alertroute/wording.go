package alertroute

import (
	"fmt"
	"strings"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/notify"
	"github.com/edict/edict/internal/problem"
)

// alert is the name that receivers see.
type alert string

const (
	alertDrift        alert = "Drift"
	alertUnrepaired   alert = "DriftUnrepaired"
	alertBreakGlass   alert = "BreakGlass"
	alertBlind        alert = "DriftBlind"
	alertDeployFailed alert = "DeployFailed"
	alertUnreachable  alert = "ClusterUnreachable"
	alertHeld         alert = "WithdrawalHeld"
)

func (a alert) event() edictv1.AlertEvent {
	switch a {
	case alertDeployFailed:
		return edictv1.EventDeployFailed
	case alertDenials:
		return edictv1.EventDenials
	case alertUnreachable:
		return edictv1.EventClusterUnreachable
	case alertIntervention:
		return edictv1.EventIntervention
	case alertExpiring:
		return edictv1.EventExpiry
	case alertHeld:
		return edictv1.EventWithdrawalHeld
	}
	return edictv1.EventDrift
}

// words are a standing alert's two titles, and the line for each profile in its recovery.
type words struct{ firing, resolved, recovery string }

func (t topic) words() words {
	name := t.cluster.String()
	switch {
	case t.alert == alertIntervention:
		return words{firing: "A rollback, resume, break-glass or approval"}
	case t.alert == alertHeld:
		return words{"A withdrawal awaits approval", "A withdrawal is no longer held", "approved, or taken back"}
	case t.cluster.Name == "":
		return words{"A profile cannot be deployed to any cluster", "A profile is no longer refused", "mended or deleted"}
	case t.alert == alertUnrepaired:
		return words{"Drift is not being repaired on " + name, "Drift has ended on " + name, "nothing differs any more"}
	case t.alert == alertBreakGlass:
		return words{"Break-glass suspends repair on " + name, "Break-glass has ended on " + name, "repair is no longer suspended"}
	case t.alert == alertExpiring:
		return words{"Something expires within a week on " + name, "An expiry is no longer ahead on " + name, "withdrawn, or given another time"}
	case t.alert == alertDenials:
		return denialWords(name)
	case t.alert == alertBlind:
		return words{"Drift detection is blind on " + name, "Drift detection is no longer blind on " + name, "no watch fails any more"}
	case t.alert == alertUnreachable:
		return words{"Cluster " + name + " is unreachable", "Cluster " + name + " is reachable again", "the API server answers"}
	}
	return words{"Deployment fails on " + name, "Deployment no longer fails on " + name, "in place, or no longer deployed there"}
}

// uncovered words the end of an alert that has not recovered, but has left the route.
func (w words) uncovered() words {
	return words{w.firing, "No longer followed: " + w.firing, "the cluster is deregistered, or the route no longer covers this"}
}

func (t topic) message(state notify.State, title string) notify.Message {
	return notify.Message{
		Event: string(t.alert.event()), Alert: string(t.alert), State: state, Title: title,
		Cluster: notify.Cluster{Namespace: t.cluster.Namespace, Name: t.cluster.Name},
	}
}

func driftTitle(t topic, drifts []edictv1.Drift, dropped int) string {
	const gone = "left the history before this could be sent"
	switch {
	case dropped == 0:
		return fmt.Sprintf("Drift on %s: %s", t.cluster, countDrifts(drifts))
	case len(drifts) == 0:
		return fmt.Sprintf("Drift on %s: %s %s", t.cluster, problem.Count(dropped, "change"), gone)
	}
	return fmt.Sprintf("Drift on %s: %s; %d more %s", t.cluster, countDrifts(drifts), dropped, gone)
}

func countDrifts(drifts []edictv1.Drift) string {
	var repaired, deleted int
	for i := range drifts {
		if drifts[i].Action == edictv1.ActionRepaired {
			repaired++
		}
		if drifts[i].Type == edictv1.DriftDeleted {
			deleted++
		}
	}
	var parts []string
	add := func(n int, one, many string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %s", n, many))
		}
	}
	add(len(drifts)-deleted, "edit", "edits")
	add(deleted, "deletion", "deletions")
	outcome := fmt.Sprintf("%d not repaired", len(drifts)-repaired)
	switch repaired {
	case len(drifts):
		outcome = "repaired"
	case 0:
		outcome = "not repaired"
	}
	return strings.Join(parts, " and ") + ", " + outcome
}
