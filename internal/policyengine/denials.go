package policyengine

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// EventSource is an engine that tells of its refusals in Events. It does so for dry runs too, and the Event does not say which it was.
type EventSource interface {
	Engine
	// Selectors give a field selector for those Events, and a label selector for the Deployment that serves its webhook.
	Selectors() (events, deployments string)
	// ReadEvent passes over an Event that tells of no refusal.
	ReadEvent(*corev1.Event) (Denial, bool)
	// Silenced says which setting keeps a Deployment from writing them, if any. ours is false for another program's.
	Silenced(*appsv1.Deployment) (why string, ours bool)
}

// Denial is what one Event says.
type Denial struct {
	Policy, Workload edictv1.ObjectName
	// PolicyVersion is set if the Event may be wrong, so that OnlyAudits has to be asked of the policy.
	PolicyVersion schema.GroupVersion
	Message       string
	// Count is above one for an Event that stands for all repeats from First to Last.
	Count       int64
	First, Last time.Time
}

// testPrefix begins the name of each object that a Test creates.
const testPrefix = "edict-test-"

func (kyverno) Selectors() (events, deployments string) {
	return "reason=PolicyViolation,reportingComponent=kyverno-admission", "app.kubernetes.io/component=admission-controller"
}

// kyvernoNote follows the workload's name. The CEL kinds have no rule.
var kyvernoNote = regexp.MustCompile(`(?s): (?:\[(.*?)\] )?(fail|error) \(blocked\)(?:; (.*))?$`)

// ReadEvent takes the Events about the policy. Those about the workload, and those of scans, are never refusals.
func (kyverno) ReadEvent(e *corev1.Event) (Denial, bool) {
	if e.Action != "Resource Blocked" || e.Related == nil || e.Related.Kind == exceptionKind && strings.HasPrefix(e.Related.Name, testPrefix) {
		return Denial{}, false
	}
	name := func(r *corev1.ObjectReference) edictv1.ObjectName {
		return edictv1.ObjectName{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
	}
	at := cmp.Or(e.EventTime.Time, e.CreationTimestamp.Time)
	d := Denial{Policy: name(&e.InvolvedObject), Workload: name(e.Related), Message: e.Message, Count: 1, First: at, Last: at}
	d.PolicyVersion = e.InvolvedObject.GroupVersionKind().GroupVersion()
	if found := kyvernoNote.FindStringSubmatch(e.Message); found != nil {
		if d.Message = cmp.Or(found[3], "it gives no message"); found[2] == "error" {
			d.Message = "the policy cannot be evaluated: " + d.Message
			// An error in a legacy policy blocks by its failurePolicy, whatever its action.
			if d.PolicyVersion.Group == legacyGroup {
				d.PolicyVersion = schema.GroupVersion{}
			}
		}
		if found[1] != "" && !strings.Contains(d.Message, found[1]) {
			d.Message = found[1] + ": " + d.Message
		}
	}
	return d, true
}

// OnlyAudits tells that a Kyverno policy cannot have refused anything at that time. Kyverno marks the failure of such a policy
// as blocked whenever it is judged together with one that may refuse, and for the CEL kinds even if the request is allowed.
func OnlyAudits(body map[string]any, at time.Time) bool {
	policy := &unstructured.Unstructured{Object: body}
	for _, write := range policy.GetManagedFields() {
		// It may have refused before that write. The time is cut to seconds.
		if write.Subresource == "" && write.Time != nil && write.Time.After(at) {
			return false
		}
	}
	switch policy.GroupVersionKind().Group {
	case celGroup:
		actions, _, _ := unstructured.NestedStringSlice(body, "spec", "validationActions")
		return len(actions) > 0 && !slices.Contains(actions, string(admissionv1.Deny))
	case legacyGroup:
		// The action may stand in the spec, in a rule, or in an override of either.
		spec, _ := json.Marshal(body["spec"])
		return !strings.Contains(strings.ToLower(string(spec)), `action":"enforce"`)
	}
	return false
}

func (kyverno) Silenced(d *appsv1.Deployment) (why string, ours bool) {
	containers := d.Spec.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "kyverno" })
	if i < 0 {
		return "", false
	}
	if omitted, _ := flagOf(containers[i], "omitEvents"); slices.Contains(strings.Split(omitted, ","), "PolicyViolation") {
		return "omits PolicyViolation Events; take that out of features.omitEvents.eventTypes in its chart", true
	} else if queue, _ := flagOf(containers[i], "maxQueuedEvents"); queue == "0" {
		return "drops every Event, as it runs with --maxQueuedEvents=0; remove that flag", true
	}
	return "", true
}

func (gatekeeper) Selectors() (events, deployments string) {
	return "reason=FailedAdmission,source=gatekeeper-webhook", "gatekeeper.sh/operation=webhook"
}

var gatekeeperNote = regexp.MustCompile(`(?s)denied request, (?:Resource Namespace: (\S*), )?Constraint: (\S+), Message: (.*)`)

// ReadEvent needs no annotation, since an Event that combines similar ones has none.
func (gatekeeper) ReadEvent(e *corev1.Event) (Denial, bool) {
	found, about := gatekeeperNote.FindStringSubmatch(e.Message), e.InvolvedObject
	if found == nil || e.Reason != "FailedAdmission" {
		return Denial{}, false
	}
	d := Denial{
		Policy: edictv1.ObjectName{Kind: e.Annotations["constraint_kind"], Name: found[2]}, Workload: edictv1.ObjectName{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name},
		Message: found[3], Count: max(int64(e.Count), 1), First: cmp.Or(e.FirstTimestamp.Time, e.CreationTimestamp.Time), Last: cmp.Or(e.LastTimestamp.Time, e.CreationTimestamp.Time),
	}
	// By default the Event is in Gatekeeper's namespace, and its made-up UID has the workload's and the constraint's kind, namespace and name.
	if parts := strings.Split(string(about.UID), "/"); len(parts) == 6 {
		d.Workload.Namespace, d.Policy.Kind = found[1], parts[3]
	} else if namespace, annotated := e.Annotations["resource_namespace"]; annotated {
		d.Workload.Namespace = namespace
	}
	// A request for a Namespace gives its own name as its namespace.
	if d.Workload.Kind == "Namespace" {
		d.Workload.Namespace = ""
	}
	d.Policy.Kind = cmp.Or(d.Policy.Kind, AnyConstraint)
	return d, true
}

// AnyConstraint is the kind of a constraint whose Event does not give one.
const AnyConstraint = "Constraint"

// EventNames gives the names by which Events may speak of a policy.
func EventNames(kind schema.GroupKind, namespace, name string) []edictv1.ObjectName {
	names := []edictv1.ObjectName{{Kind: kind.Kind, Namespace: namespace, Name: name}}
	if kind.Group == constraintGroup {
		names = append(names, edictv1.ObjectName{Kind: AnyConstraint, Name: name})
	}
	return names
}

func (gatekeeper) Silenced(d *appsv1.Deployment) (why string, ours bool) {
	for _, c := range d.Spec.Template.Spec.Containers {
		value, given := flagOf(c, "emit-admission-events")
		// A value that is no truth value is the next argument.
		if on, err := strconv.ParseBool(value); given && (on || err != nil) {
			return "", true
		}
	}
	return "runs without --emit-admission-events; set emitAdmissionEvents in its chart", true
}

// flagOf finds a flag's last value, as Go's flag package does.
func flagOf(c corev1.Container, name string) (value string, given bool) {
	args := slices.Concat(c.Command, c.Args, []string{""})
	for i, arg := range args {
		if flag, rest, joined := strings.Cut(arg, "="); flag == "-"+name || flag == "--"+name {
			if value, given = rest, true; !joined {
				value = args[i+1]
			}
		}
	}
	return value, given
}

// RefusesSilently tells the kinds by which the API server itself refuses requests, of which no Event tells.
func RefusesSilently(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Group: nativeGroup, Kind: "ValidatingAdmissionPolicyBinding"}
}

// LeftToAPIServer finds the policy for which an engine has generated a binding that denies. The API server then refuses before the engine is asked.
func LeftToAPIServer(binding *admissionv1.ValidatingAdmissionPolicyBinding) (edictv1.ObjectName, bool) {
	for _, owner := range binding.OwnerReferences {
		if InGroup(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group) && slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
			return edictv1.ObjectName{Kind: owner.Kind, Name: owner.Name}, true
		}
	}
	return edictv1.ObjectName{}, false
}
