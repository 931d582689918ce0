package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"oras.land/oras-go/v2/content"
	layout "oras.land/oras-go/v2/content/oci"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnotherLibraryReadsTheImage(t *testing.T) {
	programs := map[string][]byte{"amd64": []byte("one"), "arm64": []byte("other")}
	archive, path := must(imageArchive("1.2.3", programs)), filepath.Join(t.TempDir(), "image.tar")
	if !bytes.Equal(archive, must(imageArchive("1.2.3", programs))) {
		t.Error("two builds differ")
	}
	if err := os.WriteFile(path, archive, 0o600); err != nil {
		t.Fatal(err)
	}
	store := must(layout.NewFromTar(t.Context(), path))
	// FetchAll checks each size and digest.
	decode := func(from oci.Descriptor, into any) {
		if err := json.Unmarshal(must(content.FetchAll(t.Context(), store, from)), into); err != nil {
			t.Fatal(err)
		}
	}
	var index oci.Index
	if decode(must(store.Resolve(t.Context(), "1.2.3")), &index); len(index.Manifests) != len(programs) {
		t.Fatalf("%d images", len(index.Manifests))
	}
	for _, entry := range index.Manifests {
		var (
			manifest oci.Manifest
			image    oci.Image
		)
		decode(entry, &manifest)
		decode(manifest.Config, &image)
		layer := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(content.FetchAll(t.Context(), store, manifest.Layers[0])))))))
		if id := image.RootFS.DiffIDs[0]; id != id.Algorithm().FromBytes(layer) || image.Architecture != entry.Platform.Architecture {
			t.Errorf("%s: the config does not describe the layer: %+v", entry.Platform.Architecture, image)
		}
		files, reader := map[string][]byte{}, tar.NewReader(bytes.NewReader(layer))
		for header, err := reader.Next(); err == nil; header, err = reader.Next() {
			files["/"+header.Name] = must(io.ReadAll(reader))
		}
		if got := files[image.Config.Entrypoint[0]]; !bytes.Equal(got, programs[image.Architecture]) {
			t.Errorf("%s: the entry point holds %q", image.Architecture, got)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
			t.Errorf("%s: no certificates", image.Architecture)
		}
	}
}

func TestThePackagedChartKeepsEveryCRD(t *testing.T) {
	packaged := must(loader.LoadArchive(bytes.NewReader(must(packageChart(must(loadChart("../../"+chartDir, "v1.2.3")))))))
	manifest, crds := string(must(installManifest(packaged, "registry.test:5000/edict"))), len(must(filepath.Glob("../../api/crds/*.yaml")))
	for text, want := range map[string]int{
		// The namespace of the Revisions stays too.
		"\nkind: CustomResourceDefinition\n": crds, "helm.sh/resource-policy: keep": crds + 1,
		` image: "registry.test:5000/edict:1.2.3"`: 1, "--agent-image=registry.test:5000/edict:1.2.3": 1,
		// Only agents that send their reports need it.
		"serviceaccounts/token": 0,
	} {
		if got := strings.Count(manifest, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	loaded := must(loadChart("../../"+chartDir, ""))
	const image = "image: {repository: r}\n"
	for values, want := range map[string]string{
		"{}":                                      "set image.repository",
		"image: {repository: r.test/edict:1}":     "/image/repository",
		image + "replica: 3":                      "replica",
		image + "shards: [EU]":                    "/shards/0",
		image + "shards: [eu, eu]":                "/shards",
		image + "agent: {hubURL: 'http://hub'}":   "/agent/hubURL",
		image + "rbac: {extraRules: [{verb: x}]}": "/rbac/extraRules/0",
		image + "agent: {reportMode: AgentSendReportsNoGateway}": "needs agent.hubURL",
	} {
		if _, err := render(loaded, must(chartutil.ReadValues([]byte(values)))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want an error with %q", values, err, want)
		}
	}
}

func TestBadOptionsAreRefusedBeforeCompiling(t *testing.T) {
	t.Chdir("../..")
	for o, want := range map[options]string{
		{platforms: "linux/amd64,windows/amd64"}: `PLATFORMS has "windows/amd64"`,
		{platforms: " "}:                         "PLATFORMS is blank",
		{version: "1.2"}:                         `VERSION is "1.2"`,
		{version: "1.2.3+x"}:                     `VERSION is "1.2.3+x"`,
		{image: "r.test/edict:1"}:                "without a tag",
	} {
		if err := build(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want an error with %q", o, err, want)
		}
	}
}
