package revision

import (
	"strings"
	"testing"

	"github.com/edict/edict/internal/kube/object"
)

// revisionOf makes ConfigMaps from name=value. One with name=value:secret also has a value from a Secret.
func revisionOf(t *testing.T, text string) *Revision {
	r := &Revision{}
	for pair := range strings.FieldsSeq(text) {
		name, values, _ := strings.Cut(pair, "=")
		value, secret, sensitive := strings.Cut(values, ":")
		o, err := Edits{}.NewObject(map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}, "data": map[string]any{"v": value, "secret": secret},
		}, false)
		if err != nil {
			t.Fatal(err)
		}
		if r.Objects = append(r.Objects, o); sensitive {
			o.Sensitive, o.Secret = true, []object.Pointer{{"data", "secret"}}
		}
	}
	return r
}

func TestRevises(t *testing.T) {
	const good, bad = "a=good:x dropped=1 other=1", "a=bad:y added=1 other=1"
	for rendered, want := range map[string]bool{
		bad:                                 false,
		"a=bad:y added=1 other=2":           false,
		"a=bad:y added=1 other=1 new=1":     false,
		"a=bad:z added=1 other=1":           false,
		"a=fixed:y added=1 other=1":         true,
		"a=bad:y other=1":                   true,
		"a=bad:y added=1 other=1 dropped=2": true,
		good:                                true,
	} {
		if got := Revises(revisionOf(t, rendered), revisionOf(t, bad), revisionOf(t, good), false); got != want {
			t.Errorf("%s: %t, want %t", rendered, got, want)
		}
	}
}

func TestWithSecretsOf(t *testing.T) {
	for _, test := range []struct{ rendered, applied, want string }{
		{"a=bad:new", "a=bad:mid", "a=good:new"},
		{"", "a=bad:mid", "a=good:mid"},
		{"", "", "a=good:old"},
		{"a=bad", "", "a=good:old"},
	} {
		got := revisionOf(t, "a=good:old").WithSecretsOf(revisionOf(t, test.rendered), revisionOf(t, test.applied))
		if differences := Compare(got, revisionOf(t, test.want), true); len(differences) > 0 {
			t.Errorf("%+v: %s", test, got.Objects[0].JSON)
		}
		// What is in place stays so when the source goes.
		if again := revisionOf(t, "a=good:old").WithSecretsOf(&Revision{}, got); again.Digest() != got.Digest() {
			t.Errorf("%+v: the digest has changed", test)
		}
	}
}

func TestNoSecretMovesToAnotherItem(t *testing.T) {
	list := func(first, second string) map[string]any {
		return map[string]any{"env": []any{map[string]any{"name": first, "value": first + "-secret"}, map[string]any{"name": second, "value": second + "-secret"}}}
	}
	secret := SecretLeaves(list("a", "b"), func(text string) bool { return strings.HasSuffix(text, "-secret") })
	if into := list("a", "b"); len(secret) != 2 || carry(into, secret, list("b", "a"), secret) {
		t.Errorf("%v gave %v", secret, into)
	}
}
