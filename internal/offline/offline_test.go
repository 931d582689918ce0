package offline

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "dial" {
		conn, err := net.Dial(os.Args[2], os.Args[3])
		fmt.Printf("connected=%t %v %q", conn != nil, err, os.Environ())
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestAProgramHasNoNetworkAndNoEnvironment(t *testing.T) {
	t.Setenv("KUBECONFIG", "the-credentials")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		listener, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		args := []string{"dial", network, listener.Addr().String()}
		result, err := Run(t.Context(), t.TempDir(), self, args...)
		if got := string(result.Stdout); err != nil || !strings.Contains(got, "connected=false") || strings.Contains(got, "the-credentials") {
			t.Errorf("over %s the program says %s, %v", network, got, err)
		}
		// The same program connects otherwise, and this process is not confined afterwards.
		if got, _ := exec.Command(self, args...).Output(); !strings.Contains(string(got), "connected=true") || !strings.Contains(string(got), "the-credentials") {
			t.Errorf("over %s the free program says %s", network, got)
		}
	}
}

func TestAMissingProgramIsAnError(t *testing.T) {
	if _, err := Run(t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "absent")); err == nil && runtime.GOOS == "linux" {
		t.Error("it ran")
	}
}
