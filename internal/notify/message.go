package notify

import (
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// State tells whether a message opens an alert, closes one, or stands alone.
type State string

// The states.
const (
	// Firing lasts until a Resolved message with the same Alert, Cluster and profiles.
	Firing   State = "Firing"
	Resolved State = "Resolved"
	// Notice tells of something that happened, and gets no recovery.
	Notice State = "Notice"
)

// Message is what a receiver is told. Its strings may come from anyone: each
// service gets them as plain text, cut to its limits.
type Message struct {
	// ID must be the same on each retry, and differ between messages. Use object.Digest.
	ID string `json:"id"`
	// Event is the class that a route selects, such as Drift.
	Event string `json:"event"`
	// Alert is Alertmanager's alertname and the Event's reason, such as BreakGlass.
	Alert   string  `json:"alert"`
	State   State   `json:"state"`
	Cluster Cluster `json:"cluster,omitzero"`
	// Title is one line that can stand alone.
	Title string `json:"title"`
	// Time is when it began, or for Resolved when it ended. It defaults to now.
	Time    time.Time       `json:"time"`
	Details []Detail        `json:"details,omitempty"`
	Drifts  []edictv1.Drift `json:"drifts,omitempty"`
	// Dropped counts further drifts, whose records are gone. The title says so too.
	Dropped int `json:"-"`
	// File is for the receivers of OpenDelivery.
	File *File `json:"-"`
}

// Cluster names a SveltosCluster.
type Cluster struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Detail is one line under the title.
type Detail struct {
	// Profile is optional. Alertmanager gets one alert for each profile in a message.
	Profile string `json:"profile,omitempty"`
	Text    string `json:"text"`
}
