package store

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/download/signature"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/patch"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
)

// A stored Revision is text. Its first line is "base" and the name of another, or "whole". Each further
// line is the JSON of one part, with an object's body after a tab, or the number of the base's line that it equals.
// The types here are that format, and hold content only: no time, line number or commit.

type line struct{ head, body string }

type part struct {
	Edits   *storedEdits   `json:"edits,omitempty"`
	Object  *storedObject  `json:"object,omitempty"`
	Release *storedRelease `json:"release,omitempty"`
	// Unknown names a feature that could not be wholly rendered.
	Unknown configv1.FeatureID `json:"unknown,omitempty"`
}

type storedObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Digest     string `json:"digest"`
	// Source is the kind, namespace and name of the source, then the directory of a build, then the key.
	Source        [5]string        `json:"source"`
	Reference     string           `json:"reference,omitempty"`
	Tier          int32            `json:"tier,omitempty"`
	Probe         string           `json:"probe,omitempty"`
	Subresources  []string         `json:"subresources,omitempty"`
	Excluded      []object.Pointer `json:"excluded,omitempty"`
	Secret        []object.Pointer `json:"secret,omitempty"`
	Local         bool             `json:"local,omitempty"`
	Force         bool             `json:"force,omitempty"`
	SkipNamespace bool             `json:"skipNamespace,omitempty"`
	IgnoreDrift   bool             `json:"ignoreDrift,omitempty"`
	Kustomized    bool             `json:"kustomized,omitempty"`
	Sensitive     bool             `json:"sensitive,omitempty"`
	Generated     bool             `json:"generated,omitempty"`
}

// storedRelease has no credentials: the stored chart needs none.
type storedRelease struct {
	Namespace  string               `json:"namespace"`
	Name       string               `json:"name"`
	Digest     string               `json:"digest"`
	Absent     bool                 `json:"absent,omitempty"`
	Repository string               `json:"repository,omitempty"`
	Chart      string               `json:"chart,omitempty"`
	Version    string               `json:"version,omitempty"`
	Archive    string               `json:"archive,omitempty"`
	Values     map[string]any       `json:"values,omitempty"`
	Secret     []object.Pointer     `json:"secret,omitempty"`
	Options    configv1.HelmOptions `json:"options,omitzero"`
	Sensitive  bool                 `json:"sensitive,omitempty"`
	Generated  bool                 `json:"generated,omitempty"`
	// These public keys and identities check a chart that has to be downloaded again.
	Signer  signature.Signer `json:"signer,omitzero"`
	Keyring []byte           `json:"keyring,omitempty"`
}

type storedEdits struct {
	Patches          []storedPatch                `json:"patches,omitempty"`
	Exclusions       []storedExclusion            `json:"exclusions,omitempty"`
	Extras           map[string]map[string]string `json:"extras,omitempty"`
	ExclusionsDigest string                       `json:"exclusionsDigest,omitempty"`
	Audit            bool                         `json:"audit,omitempty"`
	Held             []revision.Held              `json:"held,omitempty"`
}

type storedPatch struct {
	libv1.Patch
	Where     string `json:"where"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

type storedExclusion struct {
	Target *libv1.Target    `json:"target,omitempty"`
	Paths  []object.Pointer `json:"paths"`
}

func encode(r *revision.Revision, chartName func(*revision.Release) string) (lines []line, charts []string) {
	add := func(p part, body string) { lines = append(lines, line{object.JSON(p), body}) }
	for _, feature := range configv1.Features() {
		if len(r.Problems(feature)) > 0 {
			add(part{Unknown: feature}, "")
		}
	}
	if r.Edits.Loaded {
		edits := &storedEdits{Extras: r.Edits.Extras, ExclusionsDigest: r.Edits.ExclusionsDigest, Audit: r.Edits.Audit, Held: r.Edits.Held}
		for _, p := range r.Edits.Patches {
			edits.Patches = append(edits.Patches, storedPatch{p.Spec, p.Where, p.Sensitive})
		}
		for _, x := range r.Edits.Exclusions {
			edits.Exclusions = append(edits.Exclusions, storedExclusion{(*libv1.Target)(x.Target), x.Paths})
		}
		add(part{Edits: edits}, "")
	}
	for _, o := range slices.Concat(r.Objects, r.Probes) {
		add(part{Object: &storedObject{
			APIVersion: o.Key.WithVersion(o.Version).GroupVersion().String(), Kind: o.Key.Kind, Namespace: o.Key.Namespace, Name: o.Key.Name,
			Digest: o.Digest, Source: [5]string{o.Origin.Kind, o.Origin.Namespace, o.Origin.Name, o.Origin.Build, o.Origin.Key},
			Reference: o.Reference, Tier: o.Tier, Probe: o.Probe, Subresources: o.Subresources, Excluded: o.Excluded, Secret: o.Secret,
			Local: o.Local, Force: o.Force, SkipNamespace: o.SkipNamespace, IgnoreDrift: o.IgnoreDrift,
			Kustomized: o.Kustomized, Sensitive: o.Sensitive, Generated: o.Generated,
		}}, o.JSON)
	}
	for _, release := range r.Releases {
		if release.Problem != nil {
			continue
		}
		stored := &storedRelease{
			Namespace: release.Namespace, Name: release.Name, Digest: release.Digest, Absent: release.Absent, Chart: release.Chart.ChartName,
			Version: release.Version, Values: release.Values, Options: release.Options, Sensitive: release.Sensitive, Generated: release.Generated, Secret: release.Secret,
			Signer: release.Chart.Proof.Signer, Keyring: []byte(release.Chart.Proof.Keyring),
		}
		if address, err := url.Parse(release.Chart.RepositoryURL); err == nil && !release.Absent {
			address.User = nil
			stored.Repository, stored.Archive = address.String(), cmp.Or(release.Archive, chartName(release))
			charts = append(charts, stored.Archive)
		}
		add(part{Release: stored}, "")
	}
	return lines, charts
}

func decode(lines []line) (r *revision.Revision, charts []string, err error) {
	r = &revision.Revision{}
	unknown := problem.New(problem.Invalid, "it could not be rendered when this Revision was stored")
	for _, l := range lines {
		var p part
		if err := utiljson.Unmarshal([]byte(l.head), &p); err != nil {
			return nil, nil, err
		}
		switch release := p.Release; {
		case p.Object != nil && p.Object.Probe != "":
			r.Probes = append(r.Probes, p.Object.decode(l.body))
		case p.Object != nil:
			if r.Objects = append(r.Objects, p.Object.decode(l.body)); !slices.Contains(r.References, p.Object.Reference) {
				r.References = append(r.References, p.Object.Reference)
			}
		case p.Edits != nil:
			if r.Edits, err = p.Edits.decode(); err != nil {
				return nil, nil, err
			}
		case release != nil:
			r.Releases = append(r.Releases, &revision.Release{
				Namespace: release.Namespace, Name: release.Name, Inputs: release.Digest, Digest: release.Digest, Absent: release.Absent, Version: release.Version, Archive: release.Archive,
				Chart:  helm.Source{RepositoryURL: release.Repository, ChartName: release.Chart, Version: release.Version, Proof: helm.Proof{Signer: release.Signer, Keyring: string(release.Keyring)}},
				Values: release.Values, Options: release.Options, Sensitive: release.Sensitive, Generated: release.Generated, Secret: release.Secret,
			})
			if release.Archive != "" {
				charts = append(charts, release.Archive)
			}
		case p.Unknown == configv1.FeatureResources:
			r.ObjectProblems.Add(unknown)
		case p.Unknown == configv1.FeatureKustomize:
			r.KustomizeProblems.Add(unknown)
		default:
			r.Releases = append(r.Releases, &revision.Release{Problem: unknown})
		}
	}
	return r, charts, nil
}

func (o *storedObject) decode(body string) *revision.Object {
	kind := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
	return &revision.Object{
		Key: object.Key{GroupKind: kind.GroupKind(), Namespace: o.Namespace, Name: o.Name}, Version: kind.Version, JSON: body, Digest: o.Digest,
		Origin:    revision.Origin{Kind: o.Source[0], Namespace: o.Source[1], Name: o.Source[2], Build: o.Source[3], Key: o.Source[4]},
		Reference: o.Reference, Tier: o.Tier, Probe: o.Probe, Subresources: o.Subresources, Excluded: o.Excluded, Secret: o.Secret,
		Local: o.Local, Force: o.Force, SkipNamespace: o.SkipNamespace, IgnoreDrift: o.IgnoreDrift,
		Kustomized: o.Kustomized, Sensitive: o.Sensitive, Generated: o.Generated,
	}
}

func (e *storedEdits) decode() (revision.Edits, error) {
	edits := revision.Edits{Extras: e.Extras, ExclusionsDigest: e.ExclusionsDigest, Loaded: true, Audit: e.Audit, Held: e.Held}
	for _, p := range e.Patches {
		parsed, err := patch.Parse(p.Patch.Patch, (*patch.Target)(p.Target))
		if err != nil {
			return edits, errors.New("a patch cannot be read")
		}
		edits.Patches = append(edits.Patches, revision.Patch{Spec: p.Patch, Parsed: parsed, Where: p.Where, Sensitive: p.Sensitive})
	}
	for _, x := range e.Exclusions {
		selector, err := patch.NewSelector((*patch.Target)(x.Target))
		if err != nil {
			return edits, err
		}
		edits.Exclusions = append(edits.Exclusions, revision.Exclusion{Target: (*patch.Target)(x.Target), Selector: selector, Paths: x.Paths})
	}
	return edits, nil
}

func nameOf(key []byte, lines []line) string {
	parts := make([]string, 0, 2*len(lines))
	for _, l := range lines {
		parts = append(parts, l.head, l.body)
	}
	return "revision-" + sign(key, parts...)
}

// format writes lines whole if base is nil.
func format(lines []line, base *Stored) []byte {
	text, numbers := []byte("whole\n"), map[line]int{}
	if base != nil {
		text = []byte("base " + base.Name + "\n")
		for i, l := range base.lines {
			numbers[l] = i
		}
	}
	for _, l := range lines {
		if number, shared := numbers[l]; shared {
			text = strconv.AppendInt(text, int64(number), 10)
		} else {
			text = append(append(append(text, l.head...), '\t'), l.body...)
		}
		text = append(text, '\n')
	}
	return text
}

func parse(text string, baseOf func(name string) ([]line, error)) (lines []line, err error) {
	first, text, _ := strings.Cut(text, "\n")
	var base []line
	if name, isDelta := strings.CutPrefix(first, "base "); isDelta {
		if base, err = baseOf(name); err != nil {
			return nil, err
		}
	}
	for row := range strings.Lines(text) {
		if head, body, whole := strings.Cut(strings.TrimSuffix(row, "\n"), "\t"); whole {
			lines = append(lines, line{head, body})
		} else if number, err := strconv.Atoi(head); err == nil && number >= 0 && number < len(base) {
			lines = append(lines, base[number])
		} else {
			return nil, ErrLost
		}
	}
	return lines, nil
}
