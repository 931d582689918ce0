package v1beta1

import (
	"encoding/json"
	"reflect"
	"testing"
)

func decodeEntries(t *testing.T, text string) (entries ObjectEntries) {
	t.Helper()
	data, err := json.Marshal(text)
	if err == nil {
		err = json.Unmarshal(data, &entries)
	}
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

// This text is what hubs have stored, so every later hub must read it.
func TestStoredEntries(t *testing.T) {
	const stored = `kyverno.io v1 ClusterPolicy - require-labels d1 f1 s1
- v1 ConfigMap team settings - - - {"local":true,"pending":true,"inherited":["/data/a b"],"warning":"one\ntwo"}
rbac.authorization.k8s.io v1 ClusterRole - - d2 f2 - {"name":"read all"}
rbac.authorization.k8s.io v1 Role team - - - - {"name":"-"}
`
	want := ObjectEntries{
		{Group: "kyverno.io", Version: "v1", Kind: "ClusterPolicy", Name: "require-labels", Digest: "d1", Fingerprint: "f1", Stamp: "s1"},
		{Version: "v1", Kind: "ConfigMap", Namespace: "team", Name: "settings", Local: true, Pending: true, Inherited: []string{"/data/a b"}, Warning: "one\ntwo"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole", Name: "read all", Digest: "d2", Fingerprint: "f2"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role", Namespace: "team", Name: "-"},
	}
	if got := decodeEntries(t, stored); !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, want %+v", got, want)
	}
	var written string
	data, err := json.Marshal(want)
	if err != nil || json.Unmarshal(data, &written) != nil || written != stored {
		t.Errorf("wrote %s (%v), want\n%s", data, err, stored)
	}
}

func TestGarbledEntriesAreLeftOut(t *testing.T) {
	const good = "- v1 ConfigMap team a - - -\n"
	for _, line := range []string{"", "- v1 ConfigMap team b", `- v1 ConfigMap team b - - - {"adopted":`, "- v1 ConfigMap team - - - -", "- v1 - team b - - -"} {
		if got := decodeEntries(t, good+line+"\n"+good); len(got) != 2 || got[0].Name != "a" || got[1].Name != "a" {
			t.Errorf("with the line %q: read %+v, want the two good entries", line, got)
		}
	}
}

func TestNeighboursWithTheSameJSONShareNothing(t *testing.T) {
	const tail = ` - - {"inherited":["/data/a"]}` + "\n"
	got := decodeEntries(t, "apps v1 Deployment team a d1"+tail+"- v1 Namespace - b -"+tail+"- v1 Namespace - c - - -\n")
	got[0].Inherited[0] = "changed"
	want := ObjectEntries{{Version: "v1", Kind: "Namespace", Name: "b", Inherited: []string{"/data/a"}}, {Version: "v1", Kind: "Namespace", Name: "c"}}
	if !reflect.DeepEqual(got[1:], want) {
		t.Errorf("read %+v, want %+v", got[1:], want)
	}
}

func FuzzEntries(f *testing.F) {
	for _, seed := range []string{"name", "-", "a b", "a\r\nb", `{"name":"x"}`, "ü\u2028", "- v1 Secret a b c d e {}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		// What comes from JSON is valid UTF-8.
		value := string([]rune(raw))
		want := append(decodeEntries(t, value), ObjectEntry{Group: value, Kind: "K", Namespace: value, Name: "n" + value, Stamp: value, Warning: value})
		first, err := json.Marshal(want)
		var got ObjectEntries
		if err != nil || json.Unmarshal(first, &got) != nil || len(got) != len(want) || !reflect.DeepEqual(got[len(got)-1], want[len(want)-1]) {
			t.Errorf("%+v came back from %s as %+v (%v)", want, first, got, err)
		}
	})
}
