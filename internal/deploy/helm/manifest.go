package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	decoding "github.com/edict/edict/templates"
)

// Helm's marks on the objects of a release.
const (
	managedByLabel             = "app.kubernetes.io/managed-by"
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
	resourcePolicyAnnotation   = "helm.sh/resource-policy"
)

// largeDocument is the size from which YAML is too slow to parse once for each cluster, or to write at all.
const largeDocument = 32 << 10

// object is one object of a chart. Its body stays JSON, at a tenth of the memory of a map.
type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name         string            `json:"name"`
		GenerateName string            `json:"generateName"`
		Namespace    string            `json:"namespace"`
		Labels       map[string]string `json:"labels"`
		Annotations  map[string]string `json:"annotations"`
	} `json:"metadata"`
	body []byte
	// large is set for a large CRD that was parsed from YAML.
	large *largeCRD
}

func newObject(body []byte) (*object, error) {
	o := &object{body: body}
	return o, kjson.Unmarshal(body, o)
}

func (o *object) String() string {
	if o.Metadata.Namespace == "" {
		return o.Kind + " " + o.Metadata.Name
	}
	return o.Kind + " " + o.Metadata.Namespace + "/" + o.Metadata.Name
}

func (o *object) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
}

func (o *object) is(group, kind string) bool { return o.Kind == kind && o.gvk().Group == group }

func (o *object) isCRD() bool { return o.is("apiextensions.k8s.io", "CustomResourceDefinition") }

func (o *object) decode() (content map[string]any, err error) {
	err = kjson.Unmarshal(o.body, &content)
	return content, err
}

func (o *object) validate(hook bool) error {
	switch {
	case o.APIVersion == "" || o.Kind == "":
		return errors.New("an object has no apiVersion or no kind")
	case o.Metadata.Name == "" && (!hook || o.Metadata.GenerateName == ""):
		return fmt.Errorf("a %s has no metadata.name", o.Kind)
	}
	return nil
}

// flatten gives the items of a List, and any other object as it is.
func (o *object) flatten() ([]*object, error) {
	if !strings.HasSuffix(o.Kind, "List") {
		return []*object{o}, nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(o.body, &fields); err != nil {
		return nil, err
	}
	if fields["items"] == nil && o.Kind != "List" {
		return []*object{o}, nil
	}
	var items []json.RawMessage
	if err := json.Unmarshal(fields["items"], &items); err != nil && fields["items"] != nil {
		return nil, err
	}
	var objects []*object
	for _, body := range items {
		item, err := newObject(body)
		if err != nil {
			return nil, err
		}
		nested, err := item.flatten()
		if err != nil {
			return nil, err
		}
		objects = append(objects, nested...)
	}
	return objects, nil
}

// stamp adds the marks by which Helm knows the objects of a release.
func stamp(content map[string]any, namespace, name string) {
	table := func(parent map[string]any, key string) map[string]any {
		child, _ := parent[key].(map[string]any)
		if child == nil {
			child = map[string]any{}
			parent[key] = child
		}
		return child
	}
	metadata := table(content, "metadata")
	table(metadata, "labels")[managedByLabel] = "Helm"
	table(metadata, "annotations")[releaseNameAnnotation] = name
	table(metadata, "annotations")[releaseNamespaceAnnotation] = namespace
}

func asksToBeKept(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[resourcePolicyAnnotation]), "keep")
}

// splitDocuments cuts where releaseutil.SplitManifests does, without its slow regular expression.
func splitDocuments(text string) (documents []string) {
	for part := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSpace(text), "---"), "\n---") {
		if part = strings.TrimSpace(part); part != "" {
			documents = append(documents, part)
		}
	}
	return documents
}

// parseDocument gives nil for a document that holds only comments.
func (c *Charts) parseDocument(ctx context.Context, text string) (*object, error) {
	if strings.HasPrefix(text, "# Source: ") {
		_, text, _ = strings.Cut(text, "\n")
	}
	body := append(append(make([]byte, 0, len(text)+1), text...), '\n')
	if len(text) < largeDocument {
		return parseYAML(body)
	} else if json.Valid(body) {
		return parseJSON(body)
	}
	return c.documents.Get(ctx, sha256.Sum256(body), time.Time{}, func() (*object, int, error) {
		o, err := parseYAML(body)
		if err != nil || o == nil {
			return nil, 0, err
		}
		o.split()
		return o, 2 * len(o.body), nil
	})
}

func parseYAML(text []byte) (*object, error) {
	body, err := toJSON(text)
	if err != nil {
		return nil, err
	}
	return parseJSON(body)
}

func parseJSON(body []byte) (*object, error) {
	if string(body) == "null" {
		return nil, nil
	} else if !bytes.HasPrefix(body, []byte("{")) {
		return nil, errors.New("a document is not a Kubernetes object")
	}
	return newObject(body)
}

func toJSON(text []byte) ([]byte, error) {
	if err := decoding.CheckAliases(string(text)); err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(text)
}

// parseManifest gives the objects of a stored manifest or hook.
func (c *Charts) parseManifest(ctx context.Context, manifest string) (objects []*object, err error) {
	for _, text := range splitDocuments(manifest) {
		document, err := c.parseDocument(ctx, text)
		if err != nil {
			return nil, err
		}
		if document == nil {
			continue
		}
		items, err := document.flatten()
		if err != nil {
			return nil, err
		}
		objects = append(objects, items...)
	}
	return objects, nil
}

// documentText writes an object for the stored manifest. A large one stays
// JSON, which is YAML too, at half the size and a tenth of the time.
func documentText(body []byte) string {
	// JSON allows these as they are, and YAML refuses or folds them.
	unfit := func(r rune) bool { return (r >= 0x7f && r <= 0x9f) || r == 0xfeff || r == 0xfffe || r == 0xffff }
	var text strings.Builder
	text.Grow(len(body))
	rest := body
	for at := bytes.IndexFunc(rest, unfit); at >= 0; at = bytes.IndexFunc(rest, unfit) {
		r, size := utf8.DecodeRune(rest[at:])
		fmt.Fprintf(&text, `%s\u%04x`, rest[:at], r)
		rest = rest[at+size:]
	}
	text.Write(rest)
	// The YAML encoder leaves the key "<<" unquoted, which makes it a merge.
	if len(body) >= largeDocument || bytes.Contains(body, []byte(`"\u003c\u003c":`)) {
		return text.String()
	}
	converted, err := yaml.JSONToYAML([]byte(text.String()))
	// Documents are trimmed and then given one newline, which would change a final block of text with any other number.
	if trimmed := bytes.TrimSpace(converted); err == nil && len(trimmed)+1 == len(converted) && !bytes.HasSuffix(trimmed, []byte("\n...")) {
		return string(trimmed)
	}
	return text.String()
}

// compareKinds orders as Helm does: the kinds it knows, then the others by name.
func compareKinds(order releaseutil.KindSortOrder, a, b string) int {
	rank := func(kind string) int {
		if i := slices.Index(order, kind); i >= 0 {
			return i
		}
		return len(order)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
