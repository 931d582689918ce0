package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestTheToolsOfMCPAnswerAsTheCommandsDo(t *testing.T) {
	pushOnly(t, "edict plan and edict policies cannot read such a cluster")
	t.Parallel()
	const password = "hunter2-of-the-test"
	w := newWorld(t).viewer()
	c := w.register("c", 0, "env=dev")
	content := func(value string) string {
		return namespace("$NS") + "\n" + cm("a", value) + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS}, stringData: {password: " + password + value + "}}"
	}
	w.source("s", "", "a", content("one"))
	p := w.profile("p", withDrift+refs("s"))
	p.ready()
	w.source("s", "", "a", content("two"))
	// The profile may still be Ready from before, and a deploy that is under way would overwrite the edit.
	login := ref{"v1", "Secret", "$NS", "login"}
	c.await(configMap("a"), "/data/v", "two")
	c.await(login, "/data/password", base64.StdEncoding.EncodeToString([]byte(password+"two")))
	p.ready()
	c.patchAs("intruder", login, "stringData: {password: "+password+"-by-hand}")
	w.awaitRepairs(1)
	file := filepath.Join(t.TempDir(), "source.yaml")
	w.must(os.WriteFile(file, []byte(w.expand(sourceFile("s", "", content("three")))), 0o600))

	transport := &mcp.CommandTransport{Command: exec.Command(suite.binary, append([]string{"mcp"}, w.flags...)...)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	w.must(err)
	listed, err := session.ListTools(t.Context(), nil)
	w.must(err)
	var names []string
	for _, tool := range listed.Tools {
		if names = append(names, tool.Name); !tool.Annotations.ReadOnlyHint {
			t.Errorf("%s is not marked as read-only", tool.Name)
		}
	}
	if got := strings.Join(names, " "); got != "compliance denials drift history plan policies status" {
		t.Errorf("the tools are %s", got)
	}
	call := func(name, arguments string, fails bool, parts ...string) (text string) {
		t.Helper()
		w.eventually(func() error {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(w.expand(arguments))})
			if err != nil {
				return err
			}
			text = result.Content[0].(*mcp.TextContent).Text
			if encoded := base64.StdEncoding.EncodeToString([]byte(password[:18])); strings.Contains(text, password) || strings.Contains(text, encoded) {
				t.Errorf("%s shows the password: %s", name, text)
			} else if result.IsError != fails {
				return fmt.Errorf("%s: IsError is %t: %s", name, result.IsError, text)
			}
			return w.contains(text, parts...)
		})
		return text
	}
	call("status", `{"profiles": ["$NS-p"], "selector": "env=dev"}`, false, `"needsAttention":false`, `"green":true`)
	call("drift", `{"profile": "$NS-p"}`, false, `"needsAttention":true`, `"manager":"intruder"`, "(redacted)")
	call("denials", `{"since": "1h"}`, false, `"unwatched":["$NS/c"]`)
	call("compliance", `{"clusters": ["c"]}`, false, `"needsAttention":true`, `"name":"c"`)
	call("policies", `{}`, false, `"unread":[]`)
	call("plan", fmt.Sprintf(`{"paths": [%q]}`, file), false, `"needsAttention":true`, "v: three")
	call("history", `{"at": "now", "clusters": ["c"]}`, false, `"profile":"$NS-p"`)
	var past struct {
		Answer struct{ Revisions []struct{ Revision string } }
	}
	w.must(json.Unmarshal([]byte(call("history", `{"profile": "$NS-p"}`, false, "~ConfigMap")), &past))
	call("history", fmt.Sprintf(`{"profile": "$NS-p", "revisions": [%q, %q]}`, past.Answer.Revisions[0].Revision, past.Answer.Revisions[1].Revision), false, "v: two", "Secret")

	// No value can become a flag, and nothing reads the protocol's own input.
	call("status", `{"profiles": ["--watch"]}`, true, `there is no profile "--watch"`)
	call("status", `{"watch": true}`, true, "watch")
	call("plan", `{"paths": []}`, true, "name the files")
	call("plan", `{"paths": ["-"]}`, true)
	w.must(session.Close())
	for _, write := range w.proxy.Writes() {
		t.Errorf("the tools wrote %v", write)
	}
}
