package impact

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/offline"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// command is a program of an engine's.
type command struct{ path, version string }

// commands are those that the user has given for one engine.
type commands struct {
	name, versionArg string
	paths            []string

	once  sync.Once
	found []command
	err   error
}

func newCommands(name, versionArg string, paths []string) *commands {
	if len(paths) == 0 {
		paths = []string{name}
	}
	return &commands{name: name, versionArg: versionArg, paths: paths}
}

var versionText = regexp.MustCompile(`\d+\.\d+\.\d+`)

// For gives the command of the cluster's own minor version, or else the newest.
func (c *commands) For(ctx context.Context, in *policyengine.Installation) (command, error) {
	c.once.Do(func() { c.err = c.find(ctx) })
	if c.err != nil {
		return command{}, c.err
	}
	return c.found[max(0, slices.IndexFunc(c.found, func(one command) bool { return one.fits(in) }))], nil
}

func (c command) fits(in *policyengine.Installation) bool {
	return in != nil && policyengine.Minor(in.Version) == policyengine.Minor(c.version)
}

func (c *commands) find(ctx context.Context) error {
	for _, given := range c.paths {
		path, err := exec.LookPath(given)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			return fmt.Errorf("the command %s is missing; install it in the version that the cluster runs, or give its path with --%s-command", given, c.name)
		}
		result, err := command{path: path}.run(ctx, nil, nil, c.versionArg)
		if err != nil {
			return err
		}
		c.found = append(c.found, command{path, string(versionText.Find(result.Stdout))})
	}
	slices.SortStableFunc(c.found, func(a, b command) int {
		older, newer := policyengine.Minor(a.version), policyengine.Minor(b.version)
		return slices.Compare(newer[:], older[:])
	})
	return nil
}

// run gives the command a folder with those files. If there is a collect, it reads that folder afterwards.
func (c command) run(ctx context.Context, files map[string][]string, collect func(dir string) error, args ...string) (offline.Result, error) {
	dir, err := os.MkdirTemp("", "edict-impact-")
	if err != nil {
		return offline.Result{}, err
	}
	defer os.RemoveAll(dir)
	for name, documents := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
			return offline.Result{}, err
		}
	}
	result, err := offline.Run(ctx, dir, c.path, args...)
	if err == nil && collect != nil {
		err = collect(dir)
	}
	return result, err
}

// documentsOf gives each request its position for a UID.
func documentsOf(requests []*request) (documents []string) {
	for i, r := range requests {
		documents = append(documents, asYAML(strings.Replace(r.body, `"uid":"`+uidMark+`"`, `"uid":"`+strconv.Itoa(i)+`"`, 1)))
	}
	return documents
}

// asYAML escapes the characters that JSON allows in a string and YAML does not.
func asYAML(text string) string {
	return notYAML.ReplaceAllStringFunc(text, func(r string) string { return fmt.Sprintf(`\u%04x`, []rune(r)[0]) })
}

var notYAML = regexp.MustCompile(`[\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]`)

// requestOf gives nil for an object that the command has made up.
func requestOf(requests []*request, uid types.UID) *request {
	if i, err := strconv.Atoi(string(uid)); err == nil && i >= 0 && i < len(requests) {
		return requests[i]
	}
	return nil
}

// namespacesOf gives those of the requests, each once.
func namespacesOf(requests []*request) (namespaces []*corev1.Namespace) {
	for _, r := range requests {
		if r.namespace != nil && !slices.Contains(namespaces, r.namespace) {
			namespaces = append(namespaces, r.namespace)
		}
	}
	return namespaces
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// complaint words a command's failure by what it printed.
func (c command) complaint(what string, printed []byte) error {
	text := colour.ReplaceAllString(string(printed), "")
	if _, cause, logged := strings.Cut(text, "error="); logged {
		text, _, _ = strings.Cut(cause, " logger=")
	}
	return fmt.Errorf("%s %s %s: %s", filepath.Base(c.path), c.version, what, cmp.Or(problem.Line(strings.TrimSpace(text), 500), "it gives no reason"))
}
