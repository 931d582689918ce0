package alertroute

import (
	"fmt"
	"slices"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/deploy/plan"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/problem"
)

const alertExpiring alert = "Expiring"

// expiryNotice is how long before its expiry an object is alerted.
const expiryNotice = 7 * 24 * time.Hour

// expiries gives the objects that a summary will withdraw, by their time.
func expiries(summary *configv1.ClusterSummary) map[time.Time][]string {
	found := map[time.Time][]string{}
	if summary.Status.Inventory != nil {
		for _, entry := range plan.Entries(summary.Status.Inventory) {
			if at := plan.Expiry(entry); !at.IsZero() && !slices.Contains(found[at], plan.IDOf(entry).String()) {
				found[at] = append(found[at], plan.IDOf(entry).String())
			}
		}
	}
	return found
}

// observeExpiries has one alert for each time. The subject's profile has that too, after a space.
func (v *view) observeExpiries(summary *configv1.ClusterSummary) {
	for at, objects := range expiries(summary) {
		when := at.Format(time.RFC3339)
		v.note(alertExpiring, selection.ClusterOf(summary), selection.ProfileOf(summary)+" "+when, finding{
			from: at.Add(-expiryNotice), text: fmt.Sprintf("%s will be withdrawn at %s; to keep it, change its annotation %s", problem.Join(objects, 10), when, edictv1.ExpiresAnnotation),
		})
	}
}
