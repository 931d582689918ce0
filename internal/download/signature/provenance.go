// Package signature checks who has signed a chart: by cosign in a registry, or by Helm's provenance file.
package signature

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"sigs.k8s.io/yaml"
)

// CheckProvenance does what `helm verify` does, whose own code takes only files. The signed name and version have to be the wanted ones too.
func CheckProvenance(keyring string, provenance, archive []byte, name, version string) error {
	keys, err := openpgp.ReadKeyRing(strings.NewReader(keyring))
	if err != nil {
		return errors.New("keyring.gpg is no keyring; make it with gpg --export, without --armor")
	}
	block, _ := clearsign.Decode(provenance)
	if block == nil {
		return errors.New("its provenance file holds no signature")
	} else if _, err := block.VerifySignature(keys, nil); err != nil {
		return fmt.Errorf("its provenance file is not signed by a key of keyring.gpg: %w", err)
	}
	var (
		chart struct{ Name, Version string }
		sums  struct{ Files map[string]string }
	)
	metadata, files, _ := bytes.Cut(block.Plaintext, []byte("\n...\n"))
	if err := cmp.Or(yaml.Unmarshal(metadata, &chart), yaml.Unmarshal(files, &sums)); err != nil {
		return fmt.Errorf("its provenance file cannot be read: %w", err)
	} else if chart.Name != name || strings.TrimPrefix(chart.Version, "v") != strings.TrimPrefix(version, "v") {
		return fmt.Errorf("its provenance file is that of %.100q, version %.100q", chart.Name, chart.Version)
	} else if !slices.Contains(slices.Collect(maps.Values(sums.Files)), fmt.Sprintf("sha256:%x", sha256.Sum256(archive))) {
		return errors.New("its archive is not the one that was signed")
	}
	return nil
}
