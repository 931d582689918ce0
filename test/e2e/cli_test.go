package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/kube/object"
)

// edict runs a command line against the hub, and checks its exit code and that its output holds every part.
func (w *world) edict(code int, line string, parts ...string) string {
	w.Helper()
	return w.runProgram(suite.binary, code, line, parts...)
}

func (w *world) runProgram(program string, code int, line string, parts ...string) string {
	w.Helper()
	command := exec.CommandContext(w.Context(), program, strings.Fields(w.expand(line))...)
	command.Env = append(os.Environ(), "KUBECONFIG="+suite.fleet.Hub.KubeconfigPath)
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code || strings.Contains(string(output), "\x1b") {
		w.Fatalf("edict %s: want exit code %d and no escape, got %v: %s", line, code, err, output)
	}
	w.must(w.contains(string(output), parts...))
	return string(output)
}

const eksContext = "arn:aws:eks:eu-west-1:111122223333:cluster/shop"

// contexts writes a person's kubeconfig, and gives the flag that names it. eksContext logs in
// to the first cluster by a command, viewer has no rights there, and other is the second cluster.
func (w *world) contexts() string {
	w.Helper()
	dir, file := w.TempDir(), clientcmdapi.NewConfig()
	viewer, err := suite.fleet.Clusters[0].KubeconfigFor("viewer")
	w.must(err)
	for name, text := range map[string][]byte{eksContext: suite.fleet.Clusters[0].Kubeconfig(), "viewer": viewer, "other": suite.fleet.Clusters[1].Kubeconfig()} {
		one, err := clientcmd.Load(text)
		w.must(err)
		current := one.Contexts[one.CurrentContext]
		file.Clusters[name], file.AuthInfos[name] = one.Clusters[current.Cluster], one.AuthInfos[current.AuthInfo]
		file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	user, server, answer := file.AuthInfos[eksContext], file.Clusters[eksContext], filepath.Join(dir, "credential.json")
	w.must(os.WriteFile(answer, []byte(object.JSON(map[string]any{
		"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential",
		"status": map[string]string{"clientCertificateData": string(user.ClientCertificateData), "clientKeyData": string(user.ClientKeyData)},
	})), 0o600))
	file.AuthInfos[eksContext] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", Command: "cat", Args: []string{answer}}}
	w.must(os.WriteFile(filepath.Join(dir, "ca.crt"), server.CertificateAuthorityData, 0o600))
	server.CertificateAuthority, server.CertificateAuthorityData = "ca.crt", nil
	w.must(clientcmd.WriteToFile(*file, filepath.Join(dir, "config")))
	return " -n $NS --cluster-kubeconfig " + filepath.Join(dir, "config")
}

func (m *managed) account() (account, binding ref) {
	name := m.w.hub.get(m.ref(), "/spec/tokenRequestRenewalOption/saName")
	return ref{"v1", "ServiceAccount", "kube-system", name}, ref{rbacAPI, "ClusterRoleBinding", "", name}
}

func (m *managed) kubeconfigSecret() ref {
	return ref{"v1", "Secret", "$NS", m.name + "-sveltos-kubeconfig"}
}

func TestRegisterDriftAndRemoveFromTheCommandLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	from := w.contexts()
	shop, lab := &managed{server: server{w, suite.fleet.Clusters[0]}, name: "shop"}, &managed{server: server{w, suite.fleet.Clusters[1]}, name: "lab"}
	w.edict(0, "cluster register other --dry-run"+from, "would be registered")
	w.edict(1, "cluster register other typo"+from, `no context "typo"`)
	w.edict(0, "cluster list -n $NS", "no cluster is registered")

	// One that fails holds up no other.
	w.edict(1, "cluster register viewer lab=other --label test=$NS "+eksContext+from,
		"$NS/viewer: failed", "$NS/shop: registered, and the hub is connected", "$NS/lab: registered, and the hub is connected")
	w.edict(0, "cluster list -n $NS --cluster shop", "Ready", "Renewed", "test=$NS")
	var secret corev1.Secret
	w.must(w.hub.Client.Get(t.Context(), client.ObjectKeyFromObject(w.hub.stub(shop.kubeconfigSecret())), &secret))
	if stored := string(secret.Data["kubeconfig"]); strings.Contains(stored, "exec:") || strings.Contains(stored, "client-key") {
		t.Error("the hub was given the person's login")
	}
	w.edict(0, "cluster register "+eksContext+from, "$NS/shop: updated")
	w.edict(1, "cluster register shop=other"+from, "belongs to another cluster")
	w.edict(1, "cluster register lab=other --label test=x"+from, "may withdraw profiles")

	w.source("s", "", "a", cm("a", "1"))
	w.profile("p", withDrift+refs("s")).ready()
	w.edict(0, "drift -n $NS", "no drift")
	shop.patch(configMap("a"), `data: {v: "\e[2Jedited"}`)
	w.awaitDrift(1)
	w.edict(3, "drift -n $NS configmap/a --since 1d", "ConfigMap $NS/a in $NS/shop", "by kubectl-patch", "Repaired", "@@ /data/v\n    - \"1\"\n    + \"\\u001b[2Jedited\"\n")
	w.edict(0, "drift -n $NS --cluster lab -o json", `"drifts": []`)

	account, binding := shop.account()
	labAccount, labBinding := lab.account()
	w.edict(2, "cluster remove shop"+from, "--yes")
	w.edict(1, "cluster remove shop typo --yes"+from, `no cluster "typo"`)
	w.edict(1, "cluster remove shop --yes --cluster-context typo"+from, `no context "typo"`)
	w.edict(0, "cluster remove shop --dry-run"+from, "would be removed", account.name)
	w.edict(0, "cluster remove shop --yes"+from, "$NS/shop: removed")
	w.hub.expectAbsent(shop.kubeconfigSecret())
	shop.expectAbsent(account)
	shop.expectAbsent(binding)
	w.edict(3, "cluster remove lab --yes --cluster-context "+eksContext+from, "leads to another cluster", "-l edict.dev/account="+labAccount.name)
	lab.expect(labBinding, "/roleRef/name", "cluster-admin")
	w.hub.awaitAbsent(lab.complianceReport())
	shop.expect(configMap("a"), "/data/v", "1")
	lab.expect(configMap("a"), "/data/v", "1")
}

func TestTheAccountCanLieOutsideKubeSystem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	from, lab := w.contexts(), &managed{server: server{w, suite.fleet.Clusters[1]}, name: "lab"}
	w.edict(0, "cluster register lab=other --account-namespace $NS-access"+from, "the hub is connected", "ServiceAccount $NS-access/", "grants tokens for")
	w.edict(0, "cluster register lab=other"+from, "ServiceAccount $NS-access/")
	w.edict(0, "cluster list -n $NS", "Renewed")
	account, _ := lab.account()
	lab.expectAbsent(account)
	account.namespace = "$NS-access"
	lab.uid(account)
	w.edict(0, "cluster remove lab --yes"+from, "removed")
	lab.expectAbsent(account)
}

func TestAContextMayLogInByOIDC(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	proxy, path := w.hubProxy()
	idToken := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 32503680000}`)) + ".e30"
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "Bearer "+idToken {
			r.Header.Set("Authorization", "Bearer "+proxy.Config.BearerToken)
		}
		return false
	})
	file, err := clientcmd.LoadFromFile(path)
	w.must(err)
	file.AuthInfos[file.Contexts[file.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"idp-issuer-url": "https://127.0.0.1:1", "client-id": "kubectl", "id-token": idToken},
	}}
	w.must(clientcmd.WriteToFile(*file, path))
	w.edict(0, "cluster list -n $NS --kubeconfig "+path, "no cluster is registered")
}

func TestCommandLineSparesWhatItDidNotMake(t *testing.T) {
	pushOnly(t, "the hub needs no credentials there")
	t.Parallel()
	w := newWorld(t)
	from, source, destination := w.contexts(), w.register("source", 0, "source=$NS"), w.register("destination", 1, "destination=$NS")
	untouched := w.hub.remember(source.kubeconfigSecret(), destination.kubeconfigSecret())
	w.edict(1, "cluster register destination=other"+from, "--replace")
	w.edict(0, "cluster register destination=other --replace"+from, "the hub is connected", "left as it is")

	source.request("r", "1")
	w.source("s", "", "a", cm("granted", "1"))
	w.trigger(namedByEvent + "destinationClusterSelector: {matchLabels: {destination: $NS}}\n" + refs("s")).ready(1)
	w.edict(1, "cluster remove source --yes"+from, "ClusterProfile $NS-r", "$NS/destination", "--withdraw-events")
	destination.expect(configMap("granted"), "/data/v", "1")
	w.edict(0, "cluster remove source --yes --withdraw-events"+from, "did not make")
	destination.awaitAbsent(configMap("granted"))
	w.edict(0, "cluster remove destination --yes"+from, "Secret $NS/destination-edict-kubeconfig")
	untouched()
}

func TestFailedRegistrationLeavesNoRights(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	from := w.contexts()
	w.hub.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: $NS}, spec: {hard: {secrets: 0}}}")
	w.hub.patchStatus(ref{"v1", "ResourceQuota", "$NS", "q"}, `{"status":{"hard":{"secrets":"0"},"used":{"secrets":"0"}}}`)
	planned := w.edict(0, "cluster register other --dry-run -o yaml"+from)
	_, name, _ := strings.Cut(planned, "account: ")
	name, _, _ = strings.Cut(name, "\n")
	w.edict(1, "cluster register other"+from, "cannot store Secret")
	other := server{w, suite.fleet.Clusters[1]}
	other.expectAbsent(ref{rbacAPI, "ClusterRoleBinding", "", name})
	other.expectAbsent(ref{"v1", "ServiceAccount", "kube-system", name})
}

func TestKubectlPlugin(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("one", 0)
	plugin, completer := filepath.Join(t.TempDir(), "kubectl-edict"), filepath.Join(t.TempDir(), "kubectl_complete-edict")
	w.must(os.Symlink(suite.binary, plugin))
	w.must(os.Symlink(suite.binary, completer))
	w.runProgram(plugin, 2, "cluster lst", "did you mean list", "see kubectl edict cluster --help")
	w.runProgram(completer, 0, "drift -n $NS --cluster o", "one\n")
}
