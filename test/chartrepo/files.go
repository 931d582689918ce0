package chartrepo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Tarball is a gzipped tar archive of files, keyed by their paths.
func Tarball(files map[string]string) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	// Writes to memory do not fail.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = w.Write([]byte(files[name]))
	}
	_, _ = w.Close(), zipped.Close()
	return archive.Bytes()
}

// PublishFile serves content under a name, in place of any earlier one. It gives the URL and the content's digest.
func (s *Server) PublishFile(name string, content []byte) (url, digest string) {
	file := newBlob("application/octet-stream", content)
	s.put("/files/"+name, file)
	return s.URL + "/files/" + name, file.Digest
}

// RemoveFile makes a file's URL answer 404.
func (s *Server) RemoveFile(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, "/files/"+name)
}

// FileDownloads counts the times that a file was sent.
func (s *Server) FileDownloads(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent["/files/"+name]
}

// Layer is part of an OCI artifact. Title is the name of a file that is no archive.
type Layer struct {
	Title   string
	Content []byte
}

// PublishArtifact serves an OCI artifact. It gives its URL without the tag, and the digest of its manifest.
func (s *Server) PublishArtifact(name, tag string, layers ...Layer) (url, digest string) {
	type descriptor struct {
		blob
		Annotations map[string]string `json:"annotations"`
	}
	prefix := "/v2/files/" + name
	var descriptors []descriptor
	for _, layer := range layers {
		d := descriptor{newBlob("application/octet-stream", layer.Content), map[string]string{"org.opencontainers.image.title": layer.Title}}
		s.put(prefix+"/blobs/"+d.Digest, d.blob)
		descriptors = append(descriptors, d)
	}
	text, _ := json.Marshal(map[string]any{"schemaVersion": 2, "mediaType": manifestMediaType, "layers": descriptors})
	manifest := newBlob(manifestMediaType, text)
	s.put(prefix+"/manifests/"+manifest.Digest, manifest)
	s.put(prefix+"/manifests/"+tag, manifest)
	return strings.TrimSuffix(s.OCIURL, "charts") + "files/" + name, manifest.Digest
}

// Serve answers a path below /files or /v2/files with what another program has published there.
func (s *Server) Serve(path, mediaType string, content []byte) {
	s.put(path, newBlob(mediaType, content))
}

func (s *Server) put(path string, file blob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = file
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	file, found := s.files[r.URL.Path]
	etag := `"` + file.Digest + `"`
	unchanged := r.Header.Get("If-None-Match") == etag
	if found && !unchanged {
		s.sent[r.URL.Path]++
	}
	s.mu.Unlock()
	switch {
	case !found:
		http.NotFound(w, r)
	case unchanged:
		w.WriteHeader(http.StatusNotModified)
	default:
		w.Header().Set("ETag", etag)
		file.send(w)
	}
}
