package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/policyengine/compliance"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// Effect is whether an exception does anything.
type Effect string

// The effects.
const (
	InUse Effect = "InUse"
	// Unused is for one that Kyverno reads, and that the reports of its policies never name.
	Unused Effect = "Unused"
	// NoEffect is for one that Kyverno does not read, or that names nothing which exists.
	NoEffect      Effect = "NoEffect"
	UnknownEffect Effect = "Unknown"
)

// Exception is one PolicyException in one cluster.
type Exception struct {
	Group     string `json:"group"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Profile   string `json:"profile,omitempty"`
	policyengine.Exemption
	Effect Effect `json:"effect"`
	Why    string `json:"why,omitempty"`
	// Workloads are the top owners of the objects for which the reports name it.
	Workloads []string `json:"workloads"`
	// Ends is the time of edict.dev/expires, if a profile has deployed it, or else of spec.expiresAt.
	Ends *metav1.Time `json:"ends,omitempty"`
}

// Exceptions lists those of both groups.
func (c *Cluster) Exceptions(ctx context.Context, owners Owners, now time.Time) (found []Exception, _ error) {
	all, err := c.Policies(ctx)
	exceptions := slices.DeleteFunc(slices.Clone(all), func(o *unstructured.Unstructured) bool { return policyengine.Action(o.Object) != policyengine.Exempts })
	if err != nil || len(exceptions) == 0 {
		return nil, err
	}
	in, err := c.Engine(ctx, policyengine.Kyverno())
	if err != nil {
		return nil, err
	}
	uses, unread := c.readUses(ctx)
	for _, o := range exceptions {
		key := object.KeyOf(o.Object)
		e := Exception{Group: key.Group, Namespace: key.Namespace, Name: key.Name, Profile: owners[key], Exemption: policyengine.ReadException(o.Object), Workloads: []string{}}
		if ends, _ := revision.ExpiryOf(o.Object); !ends.IsZero() && e.Profile != "" {
			e.Ends = &metav1.Time{Time: ends}
		} else if !e.ExpiresAt.IsZero() {
			e.Ends = &metav1.Time{Time: e.ExpiresAt}
		}
		covered := slices.DeleteFunc(slices.Clone(all), func(policy *unstructured.Unstructured) bool {
			return !slices.ContainsFunc(e.Policies, func(one policyengine.Exempted) bool { return one.Covers(policy) })
		})
		switch {
		case in != nil && in.WhyIgnored(o, now) != "":
			e.Effect, e.Why = NoEffect, in.WhyIgnored(o, now)
		case len(covered) == 0:
			e.Effect, e.Why = NoEffect, "the cluster has no such policy or rule"
		case in == nil:
			e.Effect, e.Why = UnknownEffect, "no Deployment of Kyverno was found, so it is unknown whether exceptions are turned on"
		case unread != nil:
			e.Effect, e.Why = UnknownEffect, unread.Error()
		default:
			uses.judge(&e, covered)
		}
		found = append(found, e)
	}
	return found, nil
}

// uses has, by the source and name of each policy that has results, the workloads that each exception spares.
type uses map[[2]string]map[string][]string

func (u uses) judge(e *Exception, policies []*unstructured.Unstructured) {
	var unreported []string
	for _, policy := range policies {
		source, name := policyengine.ReportedAs(policy)
		spared := u[[2]string{source, name}]
		if e.Workloads = append(e.Workloads, spared[e.Name]...); spared == nil || !policyengine.ScansExisting(policy.Object) {
			unreported = append(unreported, name)
		}
	}
	slices.Sort(e.Workloads)
	switch e.Workloads = slices.Compact(e.Workloads); {
	case len(e.Workloads) > 0:
		e.Effect = InUse
	case unreported != nil:
		e.Effect, e.Why = UnknownEffect, "no report covers the existing objects for "+problem.Join(unreported, 3)
	default:
		e.Effect, e.Why = Unused, "no report names it"
	}
}

type report struct {
	Scope   *corev1.ObjectReference `json:"scope"`
	Results []struct {
		Source     string                   `json:"source"`
		Policy     string                   `json:"policy"`
		Properties map[string]string        `json:"properties"`
		Resources  []corev1.ObjectReference `json:"resources"`
	} `json:"results"`
}

func (c *Cluster) readUses(ctx context.Context) (uses, error) {
	type use struct {
		spared    map[string][]string
		exception string
		object    corev1.ObjectReference
	}
	var (
		all   []use
		found = uses{}
	)
	for _, kind := range compliance.ReportKinds() {
		if err := c.Each(ctx, kind.GroupKind(), "", func(body map[string]any) {
			var r report
			// A report that cannot be read covers nothing.
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(body, &r)
			for _, result := range r.Results {
				policy := [2]string{result.Source, result.Policy}
				if found[policy] == nil {
					found[policy] = map[string][]string{}
				}
				if r.Scope != nil {
					result.Resources = []corev1.ObjectReference{*r.Scope}
				}
				for name := range strings.FieldsFuncSeq(result.Properties["exceptions"]+","+result.Properties["exception"], func(r rune) bool { return r == ',' }) {
					for _, o := range result.Resources {
						all = append(all, use{found[policy], name, o})
					}
				}
			}
		}); err != nil {
			return nil, err
		}
	}
	owners := map[string]string{}
	name := func(kind, namespace, name string) string {
		return kind + " " + strings.TrimPrefix(namespace+"/"+name, "/")
	}
	for _, kind := range compliance.OwnedKinds() {
		if resource, served := c.Resource(kind.GroupKind()); served && len(all) > 0 {
			if err := c.conn.EachMeta(ctx, resource, "", "", func(o *metav1.PartialObjectMetadata) {
				if owner := metav1.GetControllerOfNoCopy(o); owner != nil && owner.Kind != "Node" {
					owners[name(kind.Kind, o.Namespace, o.Name)] = name(owner.Kind, o.Namespace, owner.Name)
				}
			}); err != nil {
				return nil, fmt.Errorf("cannot list %s: %s", kind.Kind, kube.Cause(err))
			}
		}
	}
	for _, u := range all {
		top := name(u.object.Kind, u.object.Namespace, u.object.Name)
		for range compliance.OwnedKinds() {
			top = cmp.Or(owners[top], top)
		}
		u.spared[u.exception] = append(u.spared[u.exception], top)
	}
	return found, nil
}
