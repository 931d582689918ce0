package templates

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func yamlObject(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func jsonObject(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

// fileForms maps each form to its text and to the objects in it, as name:line.
func fileForms() map[string][2]string {
	a, b := yamlObject("a"), yamlObject("b")
	two := a + "---\n" + b
	return map[string][2]string{
		"empty":              {"", ""},
		"only comments":      {"# a\n---\n\n  # b\n---\nnull\n", ""},
		"plain":              {two, "a:1 b:6"},
		"CRLF":               {strings.ReplaceAll(two, "\n", "\r\n"), "a:1 b:6"},
		"CR":                 {strings.ReplaceAll(two, "\n", "\r"), "a:1 b:6"},
		"BOMs":               {"\ufeff" + a + "\ufeff---\n\ufeff" + b, "a:1 b:6"},
		"UTF-16LE":           {inUTF16("\ufeff"+two, binary.LittleEndian), "a:1 b:6"},
		"UTF-16BE, no BOM":   {inUTF16(two, binary.BigEndian), "a:1 b:6"},
		"marker and comment": {"--- # one\n# two\n" + a + "---\t\n---#x\n" + b + "---", "a:3 b:9"},
		"end markers":        {a + "...\n%YAML 1.2\n---\n" + b + "...\n", "a:1 b:8"},
		"content on marker":  {a + "--- " + jsonObject("b"), "a:1 b:5"},
		"marker in a scalar": {a + "data:\n  k: |\n    -----BEGIN X-----\n    ---\n    ...\n---\n" + b, "a:1 b:11"},
		"indented":           {"  apiVersion: v1\n  kind: K\n  metadata: {name: a}", "a:1"},
		"long line":          {a + "data: {k: " + strings.Repeat("x", 200_000) + "}\n---\n" + b, "a:1 b:7"},
		"JSON with tabs":     {"{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"K\",\n\t\"metadata\": {\"name\": \"\\/\\ud83d\\ude00\"}\n}", "/😀:1"},
		"JSON stream":        {jsonObject("a") + jsonObject("b") + "\n" + jsonObject("c"), "a:1 b:1 c:2"},
		"JSON array":         {"[\n" + jsonObject("a") + ",\n" + jsonObject("b") + "]", "a:2 b:3"},
		"JSON with comments": {"# a\n" + jsonObject("a") + " # b", "a:2"},
		"List":               {a + "---\nkind: List\nitems:\n- " + jsonObject("b") + "\n- kind: List\n  items: [" + jsonObject("c") + "]", "a:1 b:8 c:10"},
		"typed list":         {"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}", "a:4"},
		"empty List":         {"kind: List\nitems:", ""},
		"kind ends in List":  {"apiVersion: x/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [x]", "a:1"},
	}
}

func TestFileForms(t *testing.T) {
	for name, form := range fileForms() {
		t.Run(name, func(t *testing.T) {
			manifests, err := DecodeAll(form[0])
			var got []string
			for _, m := range manifests {
				got = append(got, fmt.Sprintf("%s:%d", m.Object["metadata"].(map[string]any)["name"], m.Line))
			}
			if err != nil || strings.Join(got, " ") != form[1] {
				t.Errorf("got %v, %v; want %s", got, err, form[1])
			}
		})
	}
}

func TestDecodeErrors(t *testing.T) {
	a := yamlObject("a")
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\nb: ["
	for i := range 20 {
		bomb += fmt.Sprintf("&a%d [%s], ", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"- 'apiVersion: v1'\n- 'apiVersion: ['", 1, "kind is missing"},
		{a + "data:\n  a: 1\n  b: 2\n c: 3\nd: 4", 8, "did not find expected key"},
		{a + "data:\n  a: 1\n\tb: 2", 7, "not tabs"},
		{a + "data: \"open\nmore: 1\nand: 2", 5, "invalid YAML"},
		{a + "data: a: b", 5, "invalid YAML"},
		{"a: b: c", 1, "invalid YAML"},
		{a + "stray\nb: 1", 5, "could not find expected ':'"},
		{a + "host: *x", 5, "quote a value"},
		{a + "data: {{ .Cluster }}", 5, "projectsveltos.io/template"},
		{a + "# caf\xe9", 5, "UTF-8"},
		{a + "k: \x00", 5, "U+0000"},
		{a + "k: .inf", 5, "infinity"},
		{"{\"a\": 1,\n\"b\": 2 \"c\": 3}", 2, "invalid JSON"},
		{jsonObject("a") + "\n" + `{"a":`, 2, "invalid JSON"},
		{"  kind: K\nname: x", 2, "invalid YAML"},
		{"```yaml\n" + a + "```", 1, "code fence"},
		{"kind:\u00a0K\nmetadata: {}", 2, "no-break space"},
		{"{\n  // why\n  \"a\": 1,\n  \"b\": 2\n}", 2, "remove the comment"},
		{"Some prose.", 1, "found text"},
		{"kind: K\nmetadata: {name: a}", 1, "apiVersion is missing"},
		{"apiVersion: v1\nmetadata: {name: a}", 1, "kind is missing"},
		{"apiVersion: v1\nkind: K\nmetadata: {generateName: a}", 1, "metadata.name is missing"},
		{yamlObject("123"), 4, "metadata.name must be a string"},
		{a + "  namespace: no", 5, "metadata.namespace must be a string, found a boolean"},
		{a + "  labels:\n    version: 1.2", 6, `metadata.labels["version"] must be a string`},
		{"kind: List\nitems:\n- " + jsonObject("a") + "\n- {}", 4, "apiVersion is missing"},
		{bomb + "]", 2, "aliases expand"},
		{"a: &a [*a]\n# " + strings.Repeat("x", 100), 1, "its own anchor"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), 1, "nested more than"},
		{strings.Repeat(`{"a":`, 100_000), 1, "nested more than"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := DecodeAll(a + "---\n" + c.text)
			wantError(t, err, 5+c.line, c.want)
		})
	}
}

func asKubectlReads(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(encoded, &object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestScalarsMeanWhatTheyMeanToKubectl(t *testing.T) {
	values := strings.Fields(`yes No on OFF y n true tRue ~ null Null "yes" 'no' 0755 0o17 0x1F 0b11 -0b11 08 1_000 +1 -0 1.0 1.10 .5 5. 1e3 1E-3
		1e21 1e400 9007199254740993 9223372036854775807 9223372036854775808 123456789012345678901234 12:30 2024-01-02 2024-01-02T03:04:05Z
		1.2.3 100m = << "" [] {} {1:a} "\t\u00e9"`)
	values = append(values, "", "!!str 1", "!!str yes", "!!float 1", "!!bool yes", "!!binary aGk=", "!custom x", "|\n  yes\n", "{1: a, on: b, 1.5: c}",
		"[&b {a: 1, b: 2}, {<<: *b, a: 3}, {<<: [{a: 4}, *b]}]")
	for _, value := range values {
		text := "k: " + value
		got, err := DecodeMapping(text)
		if diff := cmp.Diff(asKubectlReads(t, text), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestDecodeValues(t *testing.T) {
	for text, want := range map[string]map[string]any{
		"":                                  {},
		"---\n# nothing\n":                  {},
		"a: null\r\nb: 2\r\n":               {"a": nil, "b": int64(2)},
		`{"a": 1.5, "b": 1e2}`:              {"a": 1.5, "b": int64(100)},
		"a: 1\n<<: {a: 2, b: 3}":            {"a": int64(2), "b": int64(3)},
		"<<: {a: 2}\na: 1":                  {"a": int64(1)},
		"a: {x: 1}\na: {}":                  {"a": map[string]any{}},
		"\ufeff# note\n---\na: |\n  text\n": {"a": "text\n"},
	} {
		got, err := DecodeValues(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
	_, err := DecodeValues("\n- a")
	wantError(t, err, 2, "found a list")
	_, err = DecodeValues("a: 1\n---\nb: 2")
	wantError(t, err, 3, "found a second")
}

func TestKyvernoFilesDecodeAsForKubectl(t *testing.T) {
	const root = "../../shared/kyverno"
	if _, err := os.Stat(root); err != nil {
		t.Skip("Kyverno's files are not beside the repository")
	}
	objects := 0
	err := filepath.WalkDir(root, func(path string, _ os.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		documents, err := Split(string(text))
		for _, document := range documents {
			manifests, err := Decode(document)
			if err != nil || len(manifests) != 1 {
				t.Fatalf("%s:%d: %d objects, %v", path, document.Line, len(manifests), err)
			}
			got, _ := json.Marshal(manifests[0].Object)
			if want, _ := json.Marshal(asKubectlReads(t, document.Text)); string(got) != string(want) {
				t.Errorf("%s:%d differs from what kubectl reads", path, document.Line)
			}
			objects++
		}
		return err
	})
	if err != nil || objects == 0 {
		t.Fatalf("%d objects, %v", objects, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, form := range fileForms() {
		if len(form[0]) < 1000 {
			f.Add(form[0])
		}
	}
	f.Add(yamlObject("a") + "b: &b {c: !!binary aGk=}\nd: {<<: *b, ? [e] : f}")
	f.Fuzz(func(t *testing.T, text string) {
		manifests, err := DecodeAll(text)
		if own := (*Error)(nil); err != nil && (!errors.As(err, &own) || own.Line < 1) {
			t.Fatalf("an error without a line: %v", err)
		}
		for _, manifest := range manifests {
			encoded, err := json.Marshal(manifest.Object)
			if err != nil {
				t.Fatal(err)
			}
			again, err := DecodeAll(string(encoded))
			if err != nil || len(again) != 1 || !cmp.Equal(again[0].Object, manifest.Object) {
				t.Fatalf("%s came back as %v, %v", encoded, again, err)
			}
		}
	})
}

func TestTheLastOfARepeatedKeyCountsWhole(t *testing.T) {
	for text, want := range map[string]string{
		yamlObject("a") + "data:\n  k: {x: 1}\n  k: {z: 2}":                                    `a map[k:map[z:2]] [{7 k false}]`,
		yamlObject("a") + yamlObject("b"):                                                      `b <nil> [{5 apiVersion true} {6 kind true} {7 metadata true}]`,
		"\n- '{apiVersion: v1, kind: K, metadata: {name: a}, data: 1, data: 2}'":               `a 2 [{2 data true}]`,
		`{"apiVersion": "v1", "kind": "K", "metadata": {"name": "a", "name": "b"}, "data": 1}`: `b 1 [{1 name false}]`,
	} {
		found, err := DecodeAll(text)
		if err != nil || len(found) != 1 {
			t.Fatalf("%s: %v, %v", text, found, err)
		}
		if got := fmt.Sprint(found[0].Object["metadata"].(map[string]any)["name"], " ", found[0].Object["data"], " ", found[0].Repeats); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
