package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/edict/edict/test/sandbox"
)

// provider is an OpenID provider on loopback, which signs in whoever is queued.
func (w *world) provider() *mockoidc.MockOIDC {
	provider, err := mockoidc.Run()
	w.must(err)
	w.Cleanup(func() { _ = provider.Shutdown() })
	return provider
}

func TestTheChartRefusesADashboardWithoutALogin(t *testing.T) {
	t.Parallel()
	helm, err := sandbox.Helm(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const login = "ui.publicURL=https://edict.example.com,ui.oidc.issuerURL=https://id.example.com,ui.oidc.clientID=edict"
	for values, want := range map[string]string{
		"ui.ingress.enabled=true": "needs a login", "ui.publicURL=https://edict.example.com,ui.oidc.clientID=edict": "needs a login",
		login + ",ui.publicURL=https://example.com/edict": "publicURL", login + ",shards={ui}": "give it another key", login + ",ui.oidc.issuer=x": "issuer",
	} {
		out, err := exec.CommandContext(t.Context(), helm, "template", "../../charts/edict", "--set", "image.repository=example.com/edict,ui.enabled=true,"+values).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v: %.300s", values, err, out)
		}
	}
}

// The dashboard runs with the chart's own arguments and account.
func TestTheHostedDashboardShowsEachViewerTheirOwn(t *testing.T) {
	t.Parallel()
	w, fleet := ownHub(t)
	page, provider := w.openBrowser(), w.provider()
	w.must(fleet.Hub.StartControllerManager(t.Context(), "clusterrole-aggregation"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(errors.Join(err, listener.Close()))
	address := "http://" + listener.Addr().String()
	w.hub.helm("upgrade", "--install", "edict", "../../charts/edict", "--set", "image.repository=registry.example.com/edict,ui.enabled=true,ui.publicURL="+address+
		",ui.oidc.issuerURL="+provider.Issuer()+",ui.oidc.clientID="+provider.ClientID+",ui.oidc.existingSecret=oidc,ui.oidc.scopes={email,groups},ui.oidc.groupsPrefix=oidc:")
	_, err = fleet.Hub.StartDeployment(t.Context(), suite.binary, w.ns, "edict", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	w.must(err)
	w.hub.apply(`{apiVersion: v1, kind: Secret, metadata: {name: oidc, namespace: $NS}, stringData: {clientSecret: "` + provider.ClientSecret + `"}}`)

	// The cluster is the management cluster itself, which spares the test another.
	kubeconfig, err := os.ReadFile(fleet.Hub.KubeconfigPath)
	w.must(err)
	w.must(sandbox.Eventually(t.Context(), func() error {
		return fleet.Register(t.Context(), w.ns, "mine", kubeconfig, map[string]string{"test": w.ns})
	}))
	w.hub.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: others}}
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: hidden, namespace: others, labels: {secret: label}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team, namespace: $NS}, roleRef: {kind: ClusterRole, name: edict-ui-viewer}, subjects: [{kind: Group, name: "oidc:team"}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: admin}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: admin@example.com}]}`)
	const sources = "maxUpdate: 1\npolicyRefs: [{kind: ConfigMap, namespace: $NS, name: s}]"
	w.source("s", "", "a", namespace("$NS")+"\n"+cm("a", "first"))
	w.profile("p", sources).ready()
	w.source("s", "", "a", namespace("$NS")+"\n"+cm("a", "second"))
	w.hub.await(configMap("a"), "/data/v", "second")

	ui, err := fleet.Hub.StartDeployment(t.Context(), suite.binary, w.ns, "edict-ui", "--listen="+listener.Addr().String())
	w.must(err)
	w.eventually(func() error {
		if _, err := fetch(listener.Addr().String(), "/healthz"); err != nil {
			return fmt.Errorf("%w: %s", err, ui.Log())
		}
		return nil
	})

	signIn := func(path, email string, groups ...string) {
		t.Helper()
		provider.QueueUser(&mockoidc.MockUser{Subject: email, Email: email, EmailVerified: true, Groups: groups})
		w.must(page.Open(address + w.expand(path)))
		page.sees("header .link", email)
	}
	signOut := func() {
		t.Helper()
		page.click("#logout")
		page.sees("#notice", "You are signed out")
	}
	const newest = "#revisions tbody tr:first-child:not(:last-child) a"
	signIn("/profiles/$NS-p", "admin@example.com")
	page.sees("#rollout", "1 at a time")
	page.click(newest)
	page.sees("#revision", "-  v: first", "+  v: second")
	page.click("nav a")
	page.sees("#matrix", "others/hidden", "$NS/mine")
	page.await("document.querySelector('#partial')", "null")
	signOut()

	signIn("/profiles/$NS-p", "dev@example.com", "team", "system:masters")
	page.sees("#partial", "you see only the clusters in $NS")
	page.sees("#rollout", "its pace is not visible to you")
	page.click(newest)
	page.sees("#revision", "takes the right to get the Secrets")
	for _, path := range []string{"/", "/rollouts", "/policies", "/compliance", "/drift", "/timeline", "/timeline/at", "/search?find=i", "/?q=secret%3Dlabel"} {
		w.must(page.Open(address + path))
		page.sees("#partial", "Partial view")
		page.await("/hidden(?!\")|others(?! made)/.test(document.body.innerHTML)", "false")
	}
	w.must(page.Open(address + "/clusters/others/hidden"))
	page.sees("main", "No cluster that is visible to you")
	signOut()

	// Each ID token now lasts two seconds, and is renewed while the provider allows that.
	provider.AccessTTL = 2 * time.Second
	signIn("/", "nobody@example.com")
	page.sees("main", "you may see no cluster", "None is visible to you")
	provider.QueueError(&mockoidc.ServerError{Code: http.StatusBadRequest, Error: mockoidc.InvalidGrant})
	page.sees("#notice", "Your session has ended")
	page.await("document.querySelector('header')", "null")

	provider.QueueUser(&mockoidc.MockUser{Subject: "new", Email: "new@example.com"})
	page.click("#notice a")
	page.sees("header .link", "new@example.com")
	w.must(ui.Stop())
}
