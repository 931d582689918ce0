package helm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/edict/edict/internal/download"
	"github.com/edict/edict/internal/download/signature"
)

const (
	chartLayerType       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartLayerType = "application/tar+gzip"
	provenanceLayerType  = "application/vnd.cncf.helm.chart.provenance.v1.prov"
	maxTags              = 100_000
)

func (c *Charts) inRegistry(repo repository, name string, use func(context.Context, *remote.Repository) error) error {
	name, _ = splitDigest(name)
	reference := repo.url.Host + repo.url.Path + "/" + name
	err := c.download(repo, func(ctx context.Context, client *http.Client) error {
		registry, err := download.Registry(client, reference, repo.plainHTTP, auth.Credential{
			Username: repo.credentials.username, Password: repo.credentials.password, RefreshToken: repo.credentials.identityToken,
		})
		if err != nil {
			return err
		}
		return use(ctx, registry)
	})
	if err != nil {
		return fmt.Errorf("download oci://%s: %w", reference, err)
	}
	return nil
}

// readTags lists a chart's versions. A tag cannot hold "+", so Helm writes "_" for it.
func (c *Charts) readTags(repo repository, name string) (listing, error) {
	var versions []published
	err := c.inRegistry(repo, name, func(ctx context.Context, registry *remote.Repository) error {
		return registry.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				versions = append(versions, published{Version: strings.ReplaceAll(tag, "_", "+"), isTag: true})
			}
			if len(versions) > maxTags {
				return permanentf("more than %d tags: give an exact chartVersion", maxTags)
			}
			return nil
		})
	})
	return listing{name: versions}, err
}

// pull downloads the archive of the first of the versions that exists.
func (c *Charts) pull(id chartID, versions ...string) (archive []byte, err error) {
	err = c.inRegistry(id.repo, id.name, func(ctx context.Context, registry *remote.Repository) error {
		for _, version := range versions {
			tag := strings.ReplaceAll(version, "+", "_")
			manifest, text, err := download.Manifest(ctx, registry, tag)
			if errors.Is(err, errdef.ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
			// The layers are fetched by the digests in the very manifest that is checked.
			found := digest.FromBytes(text)
			if _, pinned := splitDigest(id.name); pinned != "" && pinned != found.String() {
				return fmt.Errorf("tag %s has the digest %s, and chartName pins %s: check chartName and chartVersion", tag, found, pinned)
			} else if id.proof.Signer != (signature.Signer{}) {
				if err := c.cosign.Check(ctx, registry, found, id.proof.Signer); err != nil {
					return fmt.Errorf("signatureVerification: %w", err)
				}
			}
			archive, err = fetchLayer(ctx, registry, manifest, maxArchiveSize, chartLayerType, legacyChartLayerType)
			if errors.Is(err, errNoLayer) {
				return permanentf("tag %s is not a Helm chart", tag)
			} else if err != nil || id.proof.Keyring == "" {
				return err
			}
			provenance, err := fetchLayer(ctx, registry, manifest, maxProvenanceSize, provenanceLayerType)
			return id.checkProvenance(archive, provenance, err)
		}
		return fmt.Errorf("there is no tag %s: check chartName and chartVersion", versions[0])
	})
	return archive, err
}

// splitDigest reads a chartName such as app@sha256:…, which pins the tag's manifest.
func splitDigest(chartName string) (name, pinned string) {
	name, pinned, _ = strings.Cut(chartName, "@")
	return name, pinned
}

var errNoLayer = errors.New("the registry has no such file for it")

func fetchLayer(ctx context.Context, registry *remote.Repository, manifest ocispec.Manifest, limit int64, mediaTypes ...string) ([]byte, error) {
	at := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(mediaTypes, layer.MediaType) })
	if at < 0 {
		return nil, errNoLayer
	} else if manifest.Layers[at].Size > limit {
		return nil, download.TooLarge(limit)
	}
	return content.FetchAll(ctx, registry.Blobs(), manifest.Layers[at])
}
