package clusteragent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edict/edict/agent"
)

func defaults() Options {
	return Options{Placement: "in-hub", ReportMode: "CollectFromManagementCluster", Heartbeat: time.Second, TokenRenewal: time.Hour}
}

func TestFlags(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"<nil>":                         func(*Options) {},
		`--agent is "cluster"`:          func(o *Options) { o.Placement = "cluster" },
		`--agent-report-mode is "Send"`: func(o *Options) { o.ReportMode = "Send" },
		"with --agent-image":            func(o *Options) { o.Placement = "in-cluster" },
		"with --agent-hub-url":          func(o *Options) { o.Placement, o.Image, o.ReportMode = "in-cluster", "i", "AgentSendReportsNoGateway" },
		"must be an https URL":          func(o *Options) { o.HubURL = "http://hub.example.com" },
		"no spaces":                     func(o *Options) { o.Image = "edict:1 " },
		"at least 100ms":                func(o *Options) { o.Heartbeat = 0 },
	} {
		options := defaults()
		if change(&options); !strings.Contains(fmt.Sprint(options.Check()), want) {
			t.Errorf("got %v, want %s", options.Check(), want)
		}
	}
}

func TestTokenIsRenewedWellBeforeItExpires(t *testing.T) {
	issued := time.Unix(1e9, 0)
	for granted, want := range map[time.Duration]time.Duration{24 * time.Hour: 8 * time.Hour, 48 * time.Hour: 8 * time.Hour, time.Hour: 20 * time.Minute} {
		if got := renewalOf(agent.Token{Issued: issued, Expires: issued.Add(granted)}, 8*time.Hour).Sub(issued); got != want {
			t.Errorf("a token of %s is renewed after %s, want %s", granted, got, want)
		}
	}
}
