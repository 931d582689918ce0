package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
)

// TestOnlyASignedChartIsInstalled serves what helm 3 and cosign 3.0.4 have published of a chart that shows its version in a ConfigMap:
//
//	version  cosign                     provenance
//	1.0.0    a bundle                   signed
//	1.1.0    the older form             signed
//	1.2.0    nothing                    none
//	1.3.0    a bundle by another key    by another key
//	1.4.0    only an attestation        the archive was changed afterwards
//	1.5.0    that of 1.1.0, put here    that of 1.0.0
func TestOnlyASignedChartIsInstalled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	var published struct {
		Keys  map[string]string
		Files map[string]struct {
			Type    string
			Content []byte
		}
	}
	text, err := os.ReadFile("testdata/signed.json")
	w.must(errors.Join(err, json.Unmarshal(text, &published)))
	const manifests = "/v2/files/app/manifests/"
	olderForm := func(version string) string {
		return fmt.Sprintf("%ssha256-%x.sig", manifests, sha256.Sum256(published.Files[manifests+version].Content))
	}
	published.Files[olderForm("1.5.0")] = published.Files[olderForm("1.1.0")]
	for path, file := range published.Files {
		repository.Serve(path, file.Type, file.Content)
	}
	w.hub.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: keys}, data: " + object.JSON(published.Keys) + "}")

	const (
		cosign     = "signatureVerification: {provider: PublicKey, secretRef: {name: keys}}"
		provenance = "provenanceVerification: {keyringSecretRef: {name: keys}}"
	)
	registry := strings.TrimSuffix(repository.OCIURL, "charts") + "files"
	set := func(name, url, version, check string) profile {
		return w.profile(name, fmt.Sprintf("helmCharts:\n- {repositoryURL: %q, repositoryName: r, chartName: app, chartVersion: %s, releaseName: %s, releaseNamespace: $NS, registryCredentialsConfig: {plainHTTP: true}, %s}",
			url, version, name, check))
	}
	// What was downloaded unchecked for one profile must not serve another.
	set("unchecked", registry, "1.2.0", "").ready()
	badProvenance := []string{"provenanceVerification", "not signed by a key of keyring.gpg", "not the one that was signed", `that of "app", version "1.0.0"`}
	for _, way := range []struct {
		name, url, check string
		refusals         []string
	}{
		{"cosign", registry, cosign, []string{"is not signed", "is by that signer", "is an attestation", "is not signed"}},
		{"layer", registry, provenance, badProvenance},
		{"file", repository.URL + "/files", provenance, badProvenance},
	} {
		for _, version := range []string{"1.0.0", "1.1.0"} {
			set(way.name, way.url, version, way.check).ready()
		}
		for i, refusal := range way.refusals {
			set(way.name, way.url, fmt.Sprintf("1.%d.0", i+2), way.check).await(edictv1.ReasonFailed, refusal)
			c.expect(configMap(way.name), "/data/v", "1.1.0")
			c.expectAbsent(releaseRecord(way.name, 3))
		}
	}
	set("file", repository.URL+"/files", "1.1.0", cosign).await(edictv1.ReasonInvalidInput, "only a chart in an oci:// repository")
	set("cosign", registry, "1.1.0", "signatureVerification: {provider: Keyless}").await(edictv1.ReasonInvalidInput, "needs matchOIDCIdentity")
}
