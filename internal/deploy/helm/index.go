package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/edict/edict/internal/download"
	"github.com/edict/edict/internal/download/signature"
)

// listing holds the published versions of each chart.
type listing map[string][]published

type published struct {
	Version string   `json:"version" yaml:"version"`
	URLs    []string `json:"urls" yaml:"urls"`
	// isTag is set for a registry's tag, which may be a date or a commit as well.
	isTag bool
}

func (l listing) size() (size int) {
	const overhead = 64
	for _, versions := range l {
		for _, v := range versions {
			size += overhead + len(v.Version) + len(strings.Join(v.URLs, ""))
		}
	}
	return size
}

// readIndex keeps only the versions and addresses of an HTTP repository's index.yaml.
func (c *Charts) readIndex(repo repository) (listing, error) {
	address := repo.url.JoinPath("index.yaml")
	body, err := c.get(repo, address, maxIndexSize, http.Header{})
	if err != nil {
		return nil, err
	}
	var index struct {
		APIVersion string  `json:"apiVersion" yaml:"apiVersion"`
		Entries    listing `json:"entries" yaml:"entries"`
	}
	err = c.gate.run(context.Background(), func() error {
		if json.Valid(body) {
			return json.Unmarshal(body, &index)
		}
		return yamlv3.Unmarshal(body, &index)
	})
	if err != nil || index.APIVersion == "" {
		return nil, fmt.Errorf("%s is not the index of a chart repository: check repositoryURL", download.Display(address))
	}
	return index.Entries, nil
}

// getArchive downloads the archive that an index entry names.
func (c *Charts) getArchive(id chartID, entry published) ([]byte, error) {
	repo := id.repo
	if len(entry.URLs) == 0 {
		return nil, fmt.Errorf("the index of %s gives no address for it", download.Display(&repo.url))
	}
	address, err := repo.url.JoinPath("index.yaml").Parse(entry.URLs[0])
	if err != nil || !isRemote(address) {
		return nil, fmt.Errorf("the index of %s gives an address that is not https, http or oci", download.Display(&repo.url))
	}
	if address.Scheme == "oci" {
		parent, last := path.Split(address.Path)
		name, tag, tagged := strings.Cut(last, ":")
		if !tagged {
			tag = entry.Version
		}
		id.repo, id.name = repo.refer(&url.URL{Scheme: "oci", Host: address.Host, Path: parent}), name
		return c.pull(id, tag)
	}
	if address.RawQuery == "" && repo.origin(address) == repo.origin(&repo.url) {
		address.RawQuery = repo.url.RawQuery
	}
	// Some servers label a .tgz as gzip-encoded, and Go would then unpack it. Others send JSON without the Accept that helm has.
	header := http.Header{"Accept-Encoding": {"identity"}, "Accept": {"application/gzip,application/octet-stream"}}
	archive, err := c.get(repo, address, maxArchiveSize, header)
	if err != nil || id.proof.Keyring == "" {
		return archive, err
	}
	address.Path, address.RawPath = address.Path+".prov", ""
	provenance, err := c.get(repo, address, maxProvenanceSize, header)
	return archive, id.checkProvenance(archive, provenance, err)
}

// checkProvenance takes the outcome of that file's download.
func (id chartID) checkProvenance(archive, provenance []byte, err error) error {
	if name, _ := splitDigest(id.name); err == nil {
		err = signature.CheckProvenance(id.proof.Keyring, provenance, archive, path.Base(name), id.version)
	}
	if err != nil {
		return fmt.Errorf("provenanceVerification: %w", err)
	}
	return nil
}
