package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/edict/edict/api"
	"github.com/edict/edict/test/sandbox"
)

// suite is what all tests share.
var suite struct {
	fleet  *sandbox.Fleet
	binary string
	chart  *installation
	hub    *hubPod
	// earlierLogs are those of hubs that tests have stopped.
	earlierLogs string
}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "6")
	flag.Parse()
	code, err := runSuite(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (code int, err error) {
	ctx := context.Background()
	clusters, _ := strconv.Atoi(os.Getenv("CLUSTERS"))
	if suite.fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: max(2, clusters), AuditedUser: hubUser}); err != nil {
		return 0, err
	}
	defer suite.fleet.Stop()
	if suite.binary, err = sandbox.BuildEdict(ctx, suite.fleet.Dir); err != nil {
		return 0, err
	}
	if suite.chart, err = prepareChart(ctx); err != nil {
		return 0, err
	}
	defer suite.chart.repository.Close()
	if err := errors.Join(api.AddToScheme(suite.fleet.Hub.Client.Scheme()), suite.chart.install(ctx)); err != nil {
		return 0, err
	}
	if err := launchHub(); err != nil {
		return 0, err
	}
	code = m.Run()
	if err := suite.hub.Stop(); err != nil {
		return 0, err
	}
	for _, sign := range []string{"DATA RACE", "Observed a panic"} {
		if _, rest, found := strings.Cut(hubLog(), sign); found {
			return 0, fmt.Errorf("the hub's log holds: %s%.6000s", sign, rest)
		}
	}
	return code, unexpectedRefusals()
}

func launchHub(args ...string) (err error) {
	suite.hub, err = runDeployment("", args...)
	return err
}

func hubLog() string { return suite.earlierLogs + suite.hub.Log() }

// killHub ends the hub without warning, and with it the agents that do its work in pull mode. The hub is running again when the test has ended.
func killHub(t *testing.T) {
	t.Helper()
	eachPullAgent(func(m *managed) { m.agent.Kill() })
	killHubAlone(t)
}

func killHubAlone(t *testing.T) {
	t.Helper()
	suite.hub.Kill()
	t.Cleanup(func() {
		select {
		case <-suite.hub.Done():
			startHub(t)
		default:
		}
	})
}

// startHub starts a hub after killHub. Extra arguments last until the test has ended.
func startHub(t *testing.T, args ...string) {
	t.Helper()
	suite.earlierLogs = hubLog()
	if err := launchHub(args...); err != nil {
		t.Fatal(err)
	}
	eachPullAgent(func(m *managed) {
		select {
		case <-m.agent.Done():
			m.startPullAgent()
		default:
		}
	})
	if len(args) > 0 {
		t.Cleanup(func() { suite.hub.Kill() })
	}
}
