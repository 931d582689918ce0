package v1beta1

const (
	// InstantiateAnnotation has a source rendered with event data into a copy. Presence alone counts.
	InstantiateAnnotation = "projectsveltos.io/instantiate"
	// TrustAnnotation, set to "true" on an EventTrigger, lets event data choose freely among
	// the hub's objects and repositories, and shape what is deployed to the hub.
	TrustAnnotation = "edict.dev/trust-event-data"
	// GeneratedAnnotation on a profile, ConfigMap or Secret says, as JSON, for which event it was made.
	GeneratedAnnotation = "edict.dev/generated"
	// Finalizer keeps an EventTrigger until what it made has gone.
	Finalizer = "eventtrigger.finalizer.projectsveltos.io"
	// ReasonTooManyObjects is the reason of the Ready condition while a cluster is past the limit.
	ReasonTooManyObjects = "TooManyObjects"
)

// Labels on generated profiles and copies.
const (
	labelPrefix            = "eventtrigger.lib.projectsveltos.io/"
	TriggerLabel           = labelPrefix + "eventtriggername"
	EventSourceLabel       = labelPrefix + "eventsourcename"
	EventReportLabel       = labelPrefix + "eventreportname"
	ClusterNamespaceLabel  = labelPrefix + "clusterNamespace"
	ClusterNameLabel       = labelPrefix + "clustername"
	ClusterTypeLabel       = labelPrefix + "clustertype"
	ResourceNamespaceLabel = labelPrefix + "resourcenamespace"
	ResourceNameLabel      = labelPrefix + "resourcename"
	RefNamespaceLabel      = labelPrefix + "refnamespace"
	RefNameLabel           = labelPrefix + "refname"
	CloudEventSourceLabel  = labelPrefix + "cesource"
	CloudEventSubjectLabel = labelPrefix + "cesubject"
	FromGeneratorLabel     = labelPrefix + "fromgenerator"
)
