package v1alpha1

// FieldManager is the name under which Edict writes to every cluster.
const FieldManager = "edict"

// HeartbeatManager is the field manager of the hubs' heartbeats, by which an audit policy can tell them from other writes.
const HeartbeatManager = "edict-heartbeat"

// HubLease is the name of the Lease that a hub with leader election holds.
const HubLease = "edict-hub"

// Annotations that users set.
const (
	// DelimitersAnnotation on a source picks its template delimiters, such as "<< >>".
	DelimitersAnnotation = "edict.dev/delimiters"
	// AbandonAnnotation, set to "true" on a profile or ClusterSummary, gives up a withdrawal that cannot finish.
	AbandonAnnotation = "edict.dev/abandon"
	// DriftAnnotation on a profile is DriftRepair (the default) or DriftReport.
	DriftAnnotation = "edict.dev/drift"
	// BreakGlassAnnotation on a profile or ClusterSummary suspends repair until an RFC 3339 time.
	BreakGlassAnnotation = "edict.dev/break-glass-until"
	// ProbeAnnotation on a manifest makes it a probe, which is never stored. It is ProbeDeny or ProbeAllow.
	ProbeAnnotation = "edict.dev/probe"
	// ProbeMessageAnnotation on a probe is text that its denial must hold.
	ProbeMessageAnnotation = "edict.dev/probe-message"
	// RolloutOrderAnnotation on a profile lists the waves of its rollouts, as label selectors with ";" between them.
	RolloutOrderAnnotation = "edict.dev/rollout-order"
	// WithdrawalBudgetAnnotation on a profile is how many clusters it may leave without approval, or "off".
	WithdrawalBudgetAnnotation = "edict.dev/withdrawal-budget"
	// UnmanagedAnnotation on a profile says what is done about an exception that no profile owns: "report", "remove" or "ignore".
	UnmanagedAnnotation = "edict.dev/unmanaged"
	// OnFailureAnnotation, set to OnFailureRollback on a profile, rolls a cluster back whose deploy, check or probe fails.
	OnFailureAnnotation = "edict.dev/on-failure"
	// EnforceWhenCleanAnnotation on a profile is how long a cluster's reports must show no violation before a policy goes from Audit to Enforce there.
	EnforceWhenCleanAnnotation = "edict.dev/enforce-when-clean"
	// ExpiresAnnotation on a manifest is the date or RFC 3339 time at which it is withdrawn.
	ExpiresAnnotation = "edict.dev/expires"
	// ReloadedAnnotation is on a workload of a profile with reloader, and has digests of what it was last started with.
	ReloadedAnnotation = "edict.dev/reloaded"
	// ActionsBeforeAnnotation is on a policy that a break-glass has switched to Audit, and holds its earlier actions.
	ActionsBeforeAnnotation = "edict.dev/actions-before"
	// PruneBudgetAnnotation on a profile is how many objects one change may delete from a cluster without approval, or "off".
	PruneBudgetAnnotation = "edict.dev/prune-budget"
	// ApproveWithdrawalAnnotation lets the held deletions with that identifier go ahead. It takes several, with commas between.
	ApproveWithdrawalAnnotation = "edict.dev/approve-withdrawal"
)

// Values of DriftAnnotation.
const (
	DriftRepair = "repair"
	DriftReport = "report"
)

// Values of OnFailureAnnotation.
const (
	OnFailureRollback = "rollback"
	OnFailureStay     = "stay"
)

// Values of ProbeAnnotation.
const (
	ProbeDeny  = "deny"
	ProbeAllow = "allow"
)

// Marks that the hub sets.
const (
	// RegistrationLabel on a deployed object is a digest of its SveltosCluster's namespace and name. Watches filter by it.
	RegistrationLabel = "edict.dev/registration"
	// OwnerAnnotation on a deployed object is the <namespace>/<name> of its ClusterSummary.
	OwnerAnnotation = "edict.dev/owner"
	// AdoptedAnnotation marks an object that existed before a profile took it. Its value is a
	// JSON list of pointers to the fields that it had beyond its manifest.
	AdoptedAnnotation = "edict.dev/adopted"
	// RepairedAnnotation dates a repair of which the management cluster could not be told beforehand.
	RepairedAnnotation = "edict.dev/repaired-at"
	// OpenedAnnotation on a webhook configuration names the webhooks that a break-glass has opened.
	OpenedAnnotation = "edict.dev/opened"
	// SensitiveAnnotation on a generated ConfigMap has its values withheld as a Secret's are.
	SensitiveAnnotation = "edict.dev/sensitive"
	// CheckLabel marks the Job of a jobCheck. Its value is the list that the check is in.
	CheckLabel = "edict.dev/check"
	// ShardHolderAnnotation on a SveltosCluster is the shard that has taken it over. It is absent for the main hub.
	ShardHolderAnnotation = "edict.dev/shard-holder"
	// MirroredAnnotation on a ClusterSummary lists the annotations that came from its profile.
	MirroredAnnotation = "edict.dev/mirrored-annotations"
)

// Condition types.
const (
	// ConditionReady is true when everything is in place.
	ConditionReady = "Ready"
	// ConditionReconciling is present while work goes on, retries included.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while only a change of input can help.
	ConditionStalled = "Stalled"
	// ConditionPreviewed is present in DryRun, and true once the ClusterReports are complete.
	ConditionPreviewed = "Previewed"
	// ConditionDriftWatched is present with drift detection, and false while some kind cannot be watched.
	ConditionDriftWatched = "DriftWatched"
	// ConditionBreakGlass is present while an Intervention or BreakGlassAnnotation suspends repair.
	ConditionBreakGlass = "BreakGlass"
	// ConditionRolledBack is present while a rollback keeps a cluster from what Git gives.
	ConditionRolledBack = "RolledBack"
	// ConditionConfirmed is present, and false, while there is no evidence that a policy is in force.
	ConditionConfirmed = "Confirmed"
	// ConditionWithdrawalHeld is present while a withdrawal or another deletion awaits approval.
	ConditionWithdrawalHeld = "WithdrawalHeld"
)

// Condition reasons.
const (
	ReasonProvisioned    = "Provisioned"
	ReasonProvisioning   = "Provisioning"
	ReasonNotEnforced    = "NotEnforced"
	ReasonBlocksTooMuch  = "BlocksTooMuch"
	ReasonUnconfirmed    = "Unconfirmed"
	ReasonQueued         = "Queued"
	ReasonGaveUp         = "GaveUp"
	ReasonWithdrawalHeld = "WithdrawalHeld"
	ReasonRemoving       = "Removing"
	ReasonFailed         = "Failed"
	ReasonInvalidInput   = "InvalidInput"
	ReasonConflict       = "Conflict"
	ReasonUnsupported    = "Unsupported"
	ReasonUnreachable    = "Unreachable"
	ReasonConnected      = "Connected"
	ReasonPaused         = "Paused"
	ReasonDryRun         = "DryRun"
	ReasonNoClusters     = "NoClusters"
	ReasonDrifted        = "Drifted"
	ReasonWatching       = "Watching"
	ReasonBlind          = "Blind"
	ReasonRolledBack     = "RolledBack"
	ReasonBreakGlass     = "BreakGlass"
	ReasonAwaitingClean  = "AwaitingClean"
	ReasonCollected      = "Collected"
	ReasonCollecting     = "Collecting"
	ReasonScheduled      = "Scheduled"
	ReasonIncomplete     = "Incomplete"
	ReasonSuspended      = "Suspended"
)
