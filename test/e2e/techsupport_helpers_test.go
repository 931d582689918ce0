package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"

	"github.com/edict/edict/test/receiver"
)

// delivery stores a Secret, and gives the item of deliveryMethods that uses it.
func (w *world) delivery(name, kind string, pairs ...string) string {
	w.Helper()
	w.secretSource(name, "", pairs...)
	return fmt.Sprintf("- {name: %s, type: %s, secretRef: {namespace: $NS, name: %[1]s}}\n", name, kind)
}

// webexRoom is a receiver, and the item of deliveryMethods that leads to it.
func (w *world) webexRoom(name string) (*receiver.HTTP, string) {
	room := receiver.NewHTTP()
	w.Cleanup(room.Close)
	return room, w.delivery(name, "Webex", "WEBEX_API_URL", room.URL, "WEBEX_TOKEN", "t", "WEBEX_ROOM_ID", "room")
}

// formOf gives the parts of a form by name, and those of a mail by content type.
func (w *world) formOf(contentType string, body io.Reader) map[string]string {
	w.Helper()
	_, parameters, err := mime.ParseMediaType(contentType)
	w.must(err)
	values := map[string]string{}
	for parts := multipart.NewReader(body, parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return values
		}
		w.must(err)
		name, content := part.FormName(), io.Reader(part)
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			name, content = part.Header.Get("Content-Type"), base64.NewDecoder(base64.StdEncoding, part)
		}
		value, err := io.ReadAll(content)
		w.must(err)
		values[name] = string(value)
	}
}

func (w *world) postedForm(request receiver.Request) map[string]string {
	w.Helper()
	return w.formOf(request.Header.Get("Content-Type"), bytes.NewReader(request.Body))
}

// lastArchive gives the files that a Webex room has got last, and checks how many archives it has got.
func (w *world) lastArchive(room *receiver.HTTP, count int) map[string]string {
	w.Helper()
	requests := room.Requests()
	if len(requests) != count {
		w.Fatalf("%d archives were sent, want %d", len(requests), count)
	}
	return w.unpack(w.postedForm(requests[count-1])["files"])
}

func (w *world) unpack(archive string) map[string]string {
	w.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader([]byte(archive)))
	w.must(err)
	files := map[string]string{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		w.must(err)
		content, err := io.ReadAll(entries)
		w.must(err)
		files[header.Name] = string(content)
	}
}

func (w *world) expectFile(files map[string]string, name string, parts ...string) {
	w.Helper()
	content, found := files[w.expand(name)]
	if !found {
		w.Fatalf("the archive lacks %s; it has %q", name, slices.Sorted(maps.Keys(files)))
	}
	w.must(w.contains(content, parts...))
}

// runPod makes a Pod that has restarted once, on a Node whose kubelet answers each request for a log with its address.
func (s server) runPod(name string) {
	s.w.Helper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.URL) }))
	s.w.Cleanup(kubelet.Close)
	address, err := url.Parse(kubelet.URL)
	s.w.must(err)
	node, pod := ref{"v1", "Node", "", "$NS"}, ref{"v1", "Pod", "$NS", name}
	s.apply("{apiVersion: v1, kind: Node, metadata: {name: $NS}}")
	s.w.deleteAfterwards(node)
	s.patchStatus(node, `{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": `+address.Port()+`}}}}`)
	s.w.eventually(func() error {
		// The namespace gets its ServiceAccount a moment after it is made.
		return s.Apply(s.w.Context(), s.w.expand("{apiVersion: v1, kind: Pod, metadata: {namespace: $NS, name: "+name+
			"}, spec: {nodeName: $NS, terminationGracePeriodSeconds: 0, containers: [{name: app, image: app}]}}"))
	})
	s.w.deleteAfterwards(pod)
	s.patchStatus(pod, `{"status": {"containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": true, "restartCount": 1,
		"state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}}]}}`)
}
