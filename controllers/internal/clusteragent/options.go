package clusteragent

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/problem"
)

// Options are the hub's --agent flags.
type Options struct {
	// Placement and ReportMode hold for clusters without the annotations.
	Placement, ReportMode   string
	Image                   string
	HubURL, HubCAFile       string
	Heartbeat, TokenRenewal time.Duration
	// Patches names a ConfigMap in the hub's namespace.
	Patches string
}

// Check refuses flags that cannot work.
func (o Options) Check() error {
	if o.Heartbeat < 100*time.Millisecond || o.TokenRenewal < time.Second || o.TokenRenewal > 365*24*time.Hour {
		return errors.New("--agent-heartbeat must be at least 100ms, and --agent-token-renewal between 1s and a year")
	}
	if strings.ContainsFunc(o.Image, unicode.IsSpace) {
		return fmt.Errorf("--agent-image is %q; an image's name has no spaces", o.Image)
	}
	if server, err := url.Parse(o.HubURL); o.HubURL != "" && (err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil) {
		return errors.New("--agent-hub-url must be an https URL without a login, such as https://hub.example.com:6443")
	}
	if _, refusal := o.choose(nil); refusal != nil {
		return refusal
	}
	return nil
}

// choose gives the report mode of a cluster with these annotations, or none if its agent runs in the hub.
func (o Options) choose(annotations map[string]string) (libv1.ReportMode, *problem.Problem) {
	pick := func(annotation, flag, fallback, one, other string) (string, *problem.Problem) {
		value := cmp.Or(annotations[annotation], fallback)
		if value == one || value == other {
			return value, nil
		} else if annotations[annotation] != "" {
			flag = "the annotation " + annotation
		}
		return "", problem.New(problem.Invalid, "%s is %q; use %s or %s", flag, problem.Cut(value, 100), one, other)
	}
	placement, badPlacement := pick(edictv1.AgentAnnotation, "--agent", o.Placement, edictv1.AgentInHub, edictv1.AgentInCluster)
	mode, badMode := pick(edictv1.ReportModeAnnotation, "--agent-report-mode", o.ReportMode, string(libv1.CollectReports), string(libv1.SendReports))
	switch {
	case badPlacement != nil || badMode != nil || placement == edictv1.AgentInHub:
		return "", cmp.Or(badPlacement, badMode)
	case o.Image == "":
		return "", problem.New(problem.Invalid, "an agent in a cluster needs an image; start the hub with --agent-image")
	case mode == string(libv1.SendReports) && o.HubURL == "":
		return "", problem.New(problem.Invalid, "%s needs the management cluster's address; start the hub with --agent-hub-url", mode)
	}
	return libv1.ReportMode(mode), nil
}
