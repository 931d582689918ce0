// Package checkout reads what a user would apply to the management cluster: files,
// folders, kustomizations and standard input. It checks and defaults each object as
// the API server would, and remembers the file and line of every field.
package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/redact"
	"github.com/edict/edict/templates"
)

const (
	// Stdin is the path of standard input.
	Stdin = "-"

	maxFileBytes = 64 << 20
)

// Checkout is a set of objects. With any fault it is incomplete.
type Checkout struct {
	Objects          []*Object
	Faults, Warnings []Remark

	namespace string
	schemas   schemas
	rules     rules
	byKey     map[object.Key]*Object
}

// Remark is something said of a place.
type Remark struct {
	Place
	Message string
}

// Options say how to read.
type Options struct {
	Paths []string
	Stdin io.Reader
	// Namespace is that of objects that name none.
	Namespace string
}

// Load never fails as a whole: what could not be read is among the result's faults.
func Load(ctx context.Context, options Options) *Checkout {
	c := &Checkout{namespace: cmp.Or(options.Namespace, "default"), schemas: schemas{}, rules: rules{}, byKey: map[object.Key]*Object{}}
	for _, path := range options.Paths {
		if path == Stdin {
			text, err := readAll(options.Stdin)
			c.addText("<stdin>", text, err)
			continue
		}
		switch info, err := os.Stat(path); {
		case err != nil:
			c.fail(path, err)
		case info.IsDir():
			c.addFolder(ctx, filepath.Clean(path))
		case isKustomizationFile(path):
			c.addBuilds(ctx, []string{path})
		default:
			text, err := readFile(path)
			c.addText(path, text, err)
		}
	}
	return c
}

// Find gives nil for an object that the checkout lacks.
func (c *Checkout) Find(key object.Key) *Object {
	if o := c.byKey[key]; o != nil {
		return o
	}
	// Nothing says whether a foreign kind has namespaces.
	if key.Namespace == "" || key.Namespace == c.namespace {
		key.Namespace = ""
	} else if o := c.byKey[key.Scoped(false)]; o == nil || key.Group == "" && key.GroupKind != object.NamespaceKind {
		return nil
	}
	return c.byKey[key.Scoped(false)]
}

func (c *Checkout) addFolder(ctx context.Context, root string) {
	var kustomizations []string
	// The slash makes the walk enter a root that is a link.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		path = filepath.Clean(path)
		switch hidden := path != root && strings.HasPrefix(filepath.Base(path), "."); {
		case err != nil:
			c.fail(path, err)
		case entry.IsDir() && (hidden || isFile(filepath.Join(path, "Chart.yaml"))):
			return fs.SkipDir
		case entry.IsDir() && kustomizationIn(path) != "":
			kustomizations = append(kustomizations, kustomizationIn(path))
			return fs.SkipDir
		case entry.IsDir(), hidden:
		case entry.Type()&fs.ModeSymlink != 0 && isDir(path):
			c.warn(Place{File: path}, "passed over, as it is a link to a folder; give it a -f of its own")
		case isManifestFile(path):
			if text, err := readFile(path); err == nil && isOtherData(text) {
				c.warn(Place{File: path}, "passed over, as it holds no Kubernetes object")
			} else {
				c.addText(path, text, err)
			}
		}
		return nil
	})
	c.addBuilds(ctx, kustomizations)
}

func isManifestFile(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// isOtherData spots a values file or a tool's settings. A file that does not parse is never passed over.
func isOtherData(text string) bool {
	values, err := templates.DecodeData(text)
	var isObject func(value any) bool
	isObject = func(value any) bool {
		items, _ := value.([]any)
		fields, _ := value.(map[string]any)
		return fields["apiVersion"] != nil || fields["kind"] != nil || fields["metadata"] != nil || slices.ContainsFunc(items, isObject)
	}
	return err == nil && len(values) > 0 && !slices.ContainsFunc(values, func(v templates.Value) bool { return isObject(v.Data) })
}

func (c *Checkout) addText(file, text string, err error) {
	if err != nil {
		c.fail(file, err)
		return
	}
	objects, faults := parse(file, text)
	c.Faults = append(c.Faults, faults...)
	for _, o := range objects {
		c.add(o)
	}
}

var secretKind = regexp.MustCompile(`kind"?\s*:\s*["']?Secret\b`)

// parse goes on after a broken document, so that one run reports them all.
func parse(file, text string) (objects []*Object, faults []Remark) {
	documents, err := templates.Split(text)
	if err != nil {
		return nil, []Remark{faultOf(file, err)}
	}
	for _, document := range documents {
		manifests, err := templates.Decode(document)
		// Kustomize, and so Flux, refuses them in what it applies to the management cluster.
		if i := slices.IndexFunc(manifests, func(m templates.Manifest) bool { return m.Repeats != nil }); i >= 0 {
			err = manifests[i].Repeats[0].Err()
		}
		if err != nil {
			fault := faultOf(file, err)
			if secretKind.MatchString(document.Text) {
				fault.Message = redact.Quoted(fault.Message)
			}
			faults = append(faults, fault)
			continue
		}
		roots, _ := templates.Nodes(document)
		nodes := objectNodes(roots)
		for i, m := range manifests {
			o := &Object{Body: m.Object, place: Place{File: file, Line: m.Line}}
			if len(nodes) == len(manifests) {
				o.writings = []writing{{file, nodes[i]}}
			}
			objects = append(objects, o)
		}
	}
	return objects, faults
}

func (c *Checkout) add(o *Object) {
	_, o.Encrypted = o.Body["sops"]
	faults := c.admit(o)
	key := o.Key()
	switch first := c.byKey[key]; {
	case first == nil:
		c.byKey[key], c.Objects, c.Faults = o, append(c.Objects, o), append(c.Faults, faults...)
	case !reflect.DeepEqual(first.Body, o.Body):
		c.Faults = append(c.Faults, Remark{o.place, fmt.Sprintf("%s is also defined at %s; remove one", key, first.place)})
	}
}

func (c *Checkout) fail(file string, err error) { c.Faults = append(c.Faults, faultOf(file, err)) }

func (c *Checkout) warn(at Place, message string) {
	c.Warnings = append(c.Warnings, Remark{at, message})
}

func faultOf(file string, err error) Remark {
	var (
		located *templates.Error
		opening *fs.PathError
	)
	switch {
	case errors.As(err, &located):
		return Remark{Place{file, located.Line}, located.Message}
	case errors.As(err, &opening):
		err = opening.Err
	}
	return Remark{Place{File: file}, err.Error()}
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readAll(file)
}

func readAll(from io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("it is larger than the limit of %d MiB; split it", maxFileBytes>>20)
	}
	return string(text), err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
