package login

import (
	"errors"
	"fmt"
	"strings"

	"github.com/edict/edict/internal/fleet/overview"
)

// Claims say how an ID token names a person. They mean what the API server's --oidc flags do, so that one set of bindings serves both.
type Claims struct {
	Username, Groups string
	// UsernamePrefix defaults to <issuer># for any claim but email, and "-" is none.
	UsernamePrefix, GroupsPrefix string
}

// reserved begins the names of Kubernetes's own users and groups, such as system:masters. No provider may hand them out.
const reserved = "system:"

func (c Claims) viewer(issuer string, claims map[string]any) (v overview.Viewer, _ error) {
	name, _ := claims[c.Username].(string)
	if name == "" {
		return v, fmt.Errorf("it has no claim %q; the dashboard may need another scope, or another claim for the name", c.Username)
	} else if verified, said := claims["email_verified"]; c.Username == "email" && said && verified != true {
		return v, errors.New("the provider has not verified your email address")
	}
	switch {
	case c.UsernamePrefix == "" && c.Username != "email":
		name = issuer + "#" + name
	case c.UsernamePrefix != "-":
		name = c.UsernamePrefix + name
	}
	if strings.HasPrefix(name, reserved) {
		return v, fmt.Errorf("the name %q is kept for Kubernetes itself", name)
	}
	groups, isList := claims[c.Groups].([]any)
	if !isList {
		groups = []any{claims[c.Groups]}
	}
	for _, group := range groups {
		if text, _ := group.(string); text != "" && !strings.HasPrefix(c.GroupsPrefix+text, reserved) {
			v.Groups = append(v.Groups, c.GroupsPrefix+text)
		}
	}
	v.Name, v.Groups = name, append(v.Groups, "system:authenticated")
	return v, nil
}
