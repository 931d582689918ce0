package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DenialReport has what admission has lately refused on one cluster, from its engines' Events. The hub
// keeps one for each cluster to which a profile has deployed policies, with the cluster's namespace and name.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=denials
// +kubebuilder:printcolumn:name="Last",type=date,JSONPath=".status.denials[0].last"
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=".status.denials[0].policy.name"
// +kubebuilder:printcolumn:name="Workload",type=string,JSONPath=".status.denials[0].workload.name"
// +kubebuilder:printcolumn:name="Blind",type=string,JSONPath=".status.blind[0].reason"
type DenialReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status DenialStatus `json:"status,omitempty"`
}

// DenialStatus is bounded in size. It is also what the hub remembers across a restart.
type DenialStatus struct {
	// Denials has the latest first.
	Denials []Denial `json:"denials,omitempty"`
	// Omitted counts the denials that did not fit, and OmittedUntil is the time of the latest.
	Omitted      int64             `json:"omitted,omitempty"`
	OmittedUntil *metav1.MicroTime `json:"omittedUntil,omitempty"`
	// Blind has each reason why a refusal may be missing.
	Blind []BlindSpot `json:"blind,omitempty"`
	// Engines are those whose Events the hub watches.
	Engines []WatchedEngine `json:"engines,omitempty"`
	// Rises are the changes after which denials have risen, while that lasts.
	Rises []DenialRise `json:"rises,omitempty"`
	// Tallies are the counts by which a rise is told.
	Tallies []DenialTally `json:"tallies,omitempty"`
	// Hours has the counts of the last two days.
	Hours []DenialHour `json:"hours,omitempty"`
}

// DenialHour counts the requests that one policy refused in one hour.
type DenialHour struct {
	Start  metav1.Time `json:"start"`
	Policy ObjectName  `json:"policy"`
	Count  int64       `json:"count"`
}

// Denial is the requests for one workload that one policy has refused, under one Revision.
type Denial struct {
	Policy ObjectName `json:"policy"`
	// Workload is the latest object. Stem is set if there were others, whose generated names all begin with it.
	Workload ObjectName `json:"workload"`
	Stem     string     `json:"stem,omitempty"`
	// Message is the engine's, for the latest request.
	Message string           `json:"message,omitempty"`
	Count   int64            `json:"count"`
	First   metav1.MicroTime `json:"first"`
	Last    metav1.MicroTime `json:"last"`
	// Profile is absent for a policy that none has deployed.
	Profile string `json:"profile,omitempty"`
	// Version is what that profile had deployed at the time. It is absent if the hub does not know.
	Version `json:",inline"`
}

// ObjectName names an object as an engine's Event does.
type ObjectName struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (o ObjectName) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// BlindSpot is one reason why refusals may go unseen.
type BlindSpot struct {
	// Reason is NativePolicies, EventsOff, SettingsUnknown, EngineDown, Unreadable or ClusterDown.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// WatchedEngine is how far one engine's Events have been read.
type WatchedEngine struct {
	Name string `json:"name"`
	// ListedAt is when the present watch began. Events that had expired by then may never have been seen.
	ListedAt *metav1.Time `json:"listedAt,omitempty"`
	// Through and ThroughTime are the resourceVersion and the time of the last Event that needs no more counting.
	Through     string            `json:"through,omitempty"`
	ThroughTime *metav1.MicroTime `json:"throughTime,omitempty"`
}

// DenialRise is a change after which a profile's policies refuse more than before.
type DenialRise struct {
	Profile    string `json:"profile"`
	Version    `json:",inline"`
	DeployedAt metav1.MicroTime `json:"deployedAt"`
	// Count is of the requests that were refused since then, and Before of those in the hour before.
	Count  int64 `json:"count"`
	Before int64 `json:"before"`
	// Policy, Workload and Last are those of the latest.
	Policy   ObjectName       `json:"policy"`
	Workload ObjectName       `json:"workload"`
	Last     metav1.MicroTime `json:"last"`
}

// DenialTally counts the requests that a profile's policies refused in five minutes, under one deploy.
type DenialTally struct {
	Profile    string            `json:"profile"`
	DeployedAt *metav1.MicroTime `json:"deployedAt,omitempty"`
	Start      metav1.Time       `json:"start"`
	Count      int64             `json:"count"`
	// Risen is set if they belong to a rise, and so are not what is usual.
	Risen bool `json:"risen,omitempty"`
}

// DenialReportList is a list of DenialReports.
// +kubebuilder:object:root=true
type DenialReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DenialReport `json:"items"`
}
