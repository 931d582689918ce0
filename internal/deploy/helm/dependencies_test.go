package helm

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/edict/edict/internal/download/signature"
)

func TestADownloadedDependencyNeedsItsParentsProof(t *testing.T) {
	f := newFixture(t, nil)
	must(t, f.repo.PublishFiles("sub", "1.0.0", templates(settings)))
	f.publish("1.0.0", map[string]string{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: sub, version: ^1, repository: '" + f.repo.URL + "/files'}]}"})
	repo, err := f.release.Source.repository()
	must(t, err)
	newKey := func() *openpgp.Entity {
		key, err := openpgp.NewEntity("publisher", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
		must(t, err)
		return key
	}
	sign := func(name string, key *openpgp.Entity) {
		archive, err := f.client.charts.fetch(chartID{repo: repo, name: name, version: "1.0.0"})
		must(t, err)
		var provenance bytes.Buffer
		text, err := clearsign.Encode(&provenance, key.PrivateKey, nil)
		must(t, err)
		fmt.Fprintf(text, "name: %s\nversion: 1.0.0\n...\nfiles:\n  %[1]s-1.0.0.tgz: sha256:%x\n", name, sha256.Sum256(archive))
		must(t, text.Close())
		f.repo.Serve("/files/"+name+".tgz", "application/gzip", archive)
		f.repo.Serve("/files/"+name+".tgz.prov", "text/plain", provenance.Bytes())
	}
	f.repo.Serve("/files/index.yaml", "text/plain", []byte("apiVersion: v1\nentries:\n  app:\n  - {name: app, version: 1.0.0, urls: [app.tgz]}\n  sub:\n  - {name: sub, version: 1.0.0, urls: [sub.tgz]}\n"))
	var keyring bytes.Buffer
	trusted := newKey()
	must(t, trusted.Serialize(&keyring))
	sign("app", trusted)
	sign("sub", newKey())
	f.release.Source.RepositoryURL, f.release.Source.DependencyUpdate = f.repo.URL+"/files", true

	// What was downloaded unchecked for another release must not serve this one.
	_, err = f.client.charts.load(f.ctx, &f.release)
	must(t, err)
	f.release.Source.Proof.Keyring = keyring.String()
	_ = f.syncError("dependency sub", "not signed by a key of keyring.gpg")
	sign("sub", trusted)
	_, err = NewCharts().load(f.ctx, &f.release)
	must(t, err)

	repo.plainHTTP = true
	cosigned := chartID{repo: repo, proof: Proof{Signer: signature.Signer{PublicKey: "unused, as there is no signature"}}}
	for address, want := range map[string]string{f.repo.URL: "only a chart in an oci:// repository", f.repo.OCIURL: "is not signed"} {
		_, err := NewCharts().openDependency(f.ctx, cosigned, nil, &chart.Dependency{Name: "sub", Version: "1.0.0", Repository: address})
		wantError(t, err, want)
	}
}
