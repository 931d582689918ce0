package chartrepo

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
)

// The versions under which PublishKyverno serves the stand-ins. The examples name the same ones.
const (
	OldKyvernoVersion      = "3.2.7"
	KyvernoVersion         = "3.9.0"
	KyvernoPoliciesVersion = "3.9.0"
	PolicyReporterVersion  = "3.0.0"
)

//go:embed all:standins
var standIns embed.FS

// StandInFiles returns the files of the stand-in for "kyverno",
// "kyverno-policies" or "policy-reporter", to change or to give to PublishFiles.
func StandInFiles(name string) (map[string]string, error) {
	root, files := "standins/"+name, map[string]string{}
	err := fs.WalkDir(standIns, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := standIns.ReadFile(path)
		files[path[len(root)+1:]] = string(content)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("no stand-in for %q; there are kyverno, kyverno-policies and policy-reporter: %w", name, err)
	}
	return files, nil
}

// PublishStandIn publishes a stand-in under any version, whatever KYVERNO_CHART says.
func (s *Server) PublishStandIn(name, version string) error {
	files, err := StandInFiles(name)
	if err != nil {
		return err
	}
	return s.PublishFiles(name, version, files)
}

// Kyverno describes the chart that PublishKyverno serves as "kyverno".
type Kyverno struct {
	// Version is the version to install.
	Version string
	// Real is true if the chart came from KYVERNO_CHART.
	Real bool
	// ServesCELPolicies is true if the chart has the policies.kyverno.io/v1 kinds.
	ServesCELPolicies bool
}

// PublishKyverno publishes all that examples/fleet installs: the three
// stand-ins, with kyverno under OldKyvernoVersion as well. If KYVERNO_CHART
// names a chart, as for PublishFrom, then that alone is served as kyverno,
// under its own version.
func (s *Server) PublishKyverno(ctx context.Context) (Kyverno, error) {
	err := errors.Join(
		s.PublishStandIn("kyverno-policies", KyvernoPoliciesVersion),
		s.PublishStandIn("policy-reporter", PolicyReporterVersion))
	if err != nil {
		return Kyverno{}, err
	}
	location := os.Getenv("KYVERNO_CHART")
	if location == "" {
		err := errors.Join(s.PublishStandIn("kyverno", OldKyvernoVersion), s.PublishStandIn("kyverno", KyvernoVersion))
		return Kyverno{Version: KyvernoVersion, ServesCELPolicies: true}, err
	}
	loaded, err := load(ctx, location)
	if err != nil {
		return Kyverno{}, fmt.Errorf("KYVERNO_CHART: %w", err)
	}
	if loaded.Name() != "kyverno" {
		return Kyverno{}, fmt.Errorf("KYVERNO_CHART: %s is the chart %q; point it at the chart \"kyverno\"", location, loaded.Name())
	}
	published, err := s.publish(loaded, "")
	return Kyverno{Version: published.Version, Real: true, ServesCELPolicies: servesCELPolicies(loaded)}, err
}

// servesCELPolicies looks for the ValidatingPolicy CRD at v1, in the chart or below it.
func servesCELPolicies(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Dependencies(), servesCELPolicies) ||
		slices.ContainsFunc(slices.Concat(c.Templates, c.Files), func(file *chart.File) bool {
			return bytes.Contains(file.Data, []byte("name: validatingpolicies.policies.kyverno.io\n")) &&
				bytes.Contains(file.Data, []byte(" name: v1\n"))
		})
}
