package policyengine

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Installation is how Kyverno or Gatekeeper runs in one cluster.
type Installation struct {
	// Version is its image's tag, and empty if that is no version.
	Version string
	// ExceptionsOn and ExceptionNamespace are Kyverno's flags.
	ExceptionsOn       bool
	ExceptionNamespace string
	// Filters are the objects that it never judges, each with wildcards.
	Filters []Filter
	// The selectors are those of its webhook.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	ObjectSelector    *metav1.LabelSelector `json:"objectSelector"`
}

// Filter picks objects by kind, namespace and name.
type Filter struct {
	Target
	Namespace, Name string
}

// Reader gives an object of a cluster, or nil.
type Reader func(kind schema.GroupKind, namespace, name string) (map[string]any, error)

// ReadInstallation takes one of the Deployments that the engine's selector picks. It gives nil for another program's.
func ReadInstallation(engine EventSource, deployment map[string]any, read Reader) (*Installation, error) {
	d := decode[appsv1.Deployment](deployment)
	containers := d.Spec.Template.Spec.Containers
	if engine == (gatekeeper{}) && len(containers) > 0 {
		return readGatekeeper(containers[0], d.Namespace, read)
	} else if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "kyverno" }); i >= 0 {
		return readKyverno(containers[i], d.Namespace, read)
	}
	return nil, nil
}

var (
	imageTag       = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)[^/]*$`)
	resourceFilter = regexp.MustCompile(`\[([^\[\],]*),([^\[\],]*),([^\[\],]*)\]`)
)

func versionOf(c corev1.Container) string {
	if found := imageTag.FindStringSubmatch(c.Image); found != nil {
		return found[1]
	}
	return ""
}

func readKyverno(c corev1.Container, namespace string, read Reader) (*Installation, error) {
	name := "kyverno"
	if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "INIT_CONFIG" }); i >= 0 {
		name = c.Env[i].Value
	}
	config, err := read(schema.GroupKind{Kind: "ConfigMap"}, namespace, name)
	data, _, _ := unstructured.NestedStringMap(config, "data")
	in := &Installation{Version: versionOf(c)}
	// Kyverno goes without the selectors too, if it cannot read them.
	_ = json.Unmarshal([]byte(data["webhooks"]), in)
	for _, found := range resourceFilter.FindAllStringSubmatch(data["resourceFilters"], -1) {
		if target := parseKindSelector(found[1]); target.Subresource == "" || target.Subresource == anything {
			in.Filters = append(in.Filters, Filter{target, found[2], found[3]})
		}
	}
	value, given := flagOf(c, "enablePolicyException")
	on, notATruthValue := strconv.ParseBool(value)
	in.ExceptionsOn = given && (on || notATruthValue != nil)
	in.ExceptionNamespace, _ = flagOf(c, "exceptionNamespace")
	return in, err
}

func readGatekeeper(c corev1.Container, namespace string, read Reader) (*Installation, error) {
	in := &Installation{Version: versionOf(c)}
	webhooks, err := read(schema.GroupKind{Group: nativeGroup, Kind: "ValidatingWebhookConfiguration"}, "", "gatekeeper-validating-webhook-configuration")
	for _, webhook := range decode[admissionv1.ValidatingWebhookConfiguration](webhooks).Webhooks {
		if webhook.Name == webhookPoint {
			in.NamespaceSelector, in.ObjectSelector = webhook.NamespaceSelector, webhook.ObjectSelector
		}
	}
	config, other := read(schema.GroupKind{Group: "config.gatekeeper.sh", Kind: "Config"}, namespace, "config")
	spec, _ := config["spec"].(map[string]any)
	for _, match := range tables(spec["match"]) {
		if processes := decode[[]string](match["processes"]); slices.Contains(processes, anything) || slices.Contains(processes, "webhook") {
			for _, excluded := range decode[[]string](match["excludedNamespaces"]) {
				in.Filters = append(in.Filters, Filter{Target{Group: anything, Kind: anything}, excluded, anything})
			}
		}
	}
	return in, errors.Join(err, other)
}

// Spares tells whether the engine never sees an object. namespace is nil for one that has none, and a Namespace is its own.
func (in *Installation) Spares(kind schema.GroupKind, o, namespace metav1.Object) bool {
	name := ""
	if namespace != nil {
		name = namespace.GetName()
	}
	return namespace != nil && !selects(in.NamespaceSelector, namespace) || !selects(in.ObjectSelector, o) || slices.ContainsFunc(in.Filters, func(f Filter) bool {
		return f.Matches(kind, "") && matches(f.Namespace, name) && matches(f.Name, o.GetName())
	})
}

// WhyIgnored says why Kyverno does not read an exception, or nothing if it does.
func (in *Installation) WhyIgnored(exception *unstructured.Unstructured, now time.Time) string {
	switch ends := ReadException(exception.Object).ExpiresAt; {
	case !in.ExceptionsOn:
		return whyOff
	case in.ExceptionNamespace == "" && kindOf(exception.Object).Group == legacyGroup:
		return whyNoNamespace
	case in.ExceptionNamespace != "" && in.ExceptionNamespace != anything && in.ExceptionNamespace != exception.GetNamespace():
		return whyElsewhere
	case !ends.IsZero() && !now.Before(ends):
		return "it has expired"
	}
	return ""
}

// Minor gives the first two numbers of a version, by which releases of an engine differ in what they can do.
func Minor(version string) (minor [2]int) {
	_, _ = fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &minor[0], &minor[1])
	return minor
}

// Retired tells the kinds of Kyverno's that its release 1.20 refuses.
func Retired(kind schema.GroupKind) bool {
	return kind.Group == legacyGroup && slices.Contains([]string{"ClusterPolicy", "Policy", "ClusterCleanupPolicy", "CleanupPolicy", exceptionKind}, kind.Kind)
}

// RefusesRetired tells whether a version of Kyverno does.
func RefusesRetired(version string) bool {
	minor := Minor(version)
	return slices.Compare(minor[:], []int{1, 20}) >= 0
}

// Kyverno gives that engine.
func Kyverno() EventSource { return kyverno{} }

// Gatekeeper gives that engine.
func Gatekeeper() EventSource { return gatekeeper{} }
