package helm

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/edict/edict/internal/download"
	"github.com/edict/edict/internal/download/signature"
)

// Source says where a chart comes from.
type Source struct {
	// ChartName has no repository prefix. Version may be a range.
	RepositoryURL, ChartName, Version string
	Username, Password                string
	// DockerConfig is a dockerconfigjson document, used when Username and Password are empty.
	DockerConfig string
	// CA holds PEM certificates that are trusted as well as the system's.
	CA                                                   string
	InsecureSkipTLSVerify, PlainHTTP, PassCredentialsAll bool
	DependencyUpdate                                     bool
	Proof                                                Proof
	// Local, if set, is the chart. The credentials then serve its dependencies, under PassCredentialsAll.
	Local *LocalChart
}

// Proof is what a chart has to be signed by before it is opened. The zero value asks for nothing.
type Proof struct {
	Signer signature.Signer
	// Keyring is for Helm's provenance file.
	Keyring string
}

// repository is a checked Source without its chart. It is a cache key, so one
// profile's credentials never serve another's download.
type repository struct {
	url                                 url.URL // without userinfo
	credentials                         credentials
	ca                                  string
	insecure, plainHTTP, passEverywhere bool
}

type credentials struct{ username, password, identityToken string }

func (s Source) repository() (repository, error) {
	address, err := url.Parse(strings.TrimSpace(s.RepositoryURL))
	if s.Local != nil {
		address = &url.URL{}
	} else if err != nil || address.Host == "" {
		// The text is not quoted, as it may hold a password.
		return repository{}, permanentf("repositoryURL is not a URL such as https://host/path or oci://host/path")
	} else if !isRemote(address) {
		return repository{}, permanentf("repositoryURL: the scheme %q is unsupported: use https, http, oci, gitrepository, ocirepository or bucket", address.Scheme)
	}
	if s.ChartName == "" {
		return repository{}, permanentf("chartName is empty")
	}
	repo := repository{
		credentials: credentials{username: s.Username, password: s.Password},
		ca:          s.CA, insecure: s.InsecureSkipTLSVerify, plainHTTP: s.PlainHTTP, passEverywhere: s.PassCredentialsAll,
	}
	if repo.credentials == (credentials{}) && s.DockerConfig != "" {
		if repo.credentials, err = dockerCredentials(s.DockerConfig, address); err != nil {
			return repository{}, err
		}
	}
	return repo.at(address), nil
}

func isRemote(address *url.URL) bool {
	return address.Host != "" && slices.Contains([]string{"https", "http", "oci"}, address.Scheme)
}

func (r repository) at(address *url.URL) repository {
	if address.User != nil && r.credentials == (credentials{}) {
		r.credentials.username = address.User.Username()
		r.credentials.password, _ = address.User.Password()
	}
	r.url = *address
	r.url.User = nil
	r.url.Path, r.url.RawPath = strings.TrimRight(r.url.Path, "/"), strings.TrimRight(r.url.RawPath, "/")
	return r
}

// refer gives the repository at an address that r's index or one of its charts names.
func (r repository) refer(address *url.URL) repository {
	if !r.trusts(address) {
		r.credentials = credentials{}
	}
	return r.at(address)
}

// trusts reports whether the credentials may be sent to address.
func (r repository) trusts(address *url.URL) bool {
	return r.passEverywhere || r.origin(address) == r.origin(&r.url)
}

func (r repository) origin(address *url.URL) string {
	scheme := address.Scheme
	if scheme == "oci" {
		if scheme = "https"; r.plainHTTP {
			scheme = "http"
		}
	}
	return download.Origin(scheme, address.Host)
}

func (r repository) isOCI() bool { return r.url.Scheme == "oci" }

// scrub removes credentials from an error, which may quote a signed URL or a server's answer.
func (r repository) scrub(err error) error {
	if err == nil {
		return nil
	}
	c := r.credentials
	text := download.Scrub(err, c.username, c.password, c.identityToken, r.url.RawQuery)
	if IsPermanent(err) {
		return permanentError{errors.New(text)}
	}
	return errors.New(text)
}

// dockerCredentials picks the most specific entry for address. With none, access is anonymous.
func dockerCredentials(document string, address *url.URL) (credentials, error) {
	var config struct {
		Auths map[string]struct{ Username, Password, Auth, IdentityToken string }
	}
	if json.Unmarshal([]byte(document), &config) != nil {
		return credentials{}, permanentf("registryCredentialsConfig: the Docker configuration is not valid JSON")
	}
	best, bestScore := "", -1
	for _, key := range slices.Sorted(maps.Keys(config.Auths)) {
		host, path, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if registryHost(host) != registryHost(address.Host) {
			continue
		}
		score := 0
		if prefix := strings.TrimRight("/"+path, "/") + "/"; strings.HasPrefix(address.Path+"/", prefix) {
			score = len(prefix)
		}
		if score > bestScore {
			best, bestScore = key, score
		}
	}
	if bestScore < 0 {
		return credentials{}, nil
	}
	entry := config.Auths[best]
	found := credentials{username: entry.Username, password: entry.Password, identityToken: entry.IdentityToken}
	if entry.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(entry.Auth)
		var hasColon bool
		if found.username, found.password, hasColon = strings.Cut(string(pair), ":"); err != nil || !hasColon {
			return credentials{}, permanentf("registryCredentialsConfig: auth for %s is not the base64 of username:password", address.Host)
		}
	}
	return found, nil
}

// registryHost joins the names of Docker Hub.
func registryHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
