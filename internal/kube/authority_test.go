package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func TestOnlyCertificatesLeaveTheHub(t *testing.T) {
	certificates, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	clean, file := string(certificates), filepath.Join(t.TempDir(), "ca.pem")
	for name, c := range map[string]struct{ text, want string }{
		"with its key": {string(key) + clean, clean},
		"from Windows": {"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), clean},
		"a key alone":  {string(key), ""},
	} {
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Authority(&rest.Config{}, file); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}
