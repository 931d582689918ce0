package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// clouds plays the token services of AWS, Google and Azure, as their references describe them. Each takes the Pod's token "projected".
func clouds(issued *atomic.Int32) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		action, key := r.FormValue("Action"), "POD"
		if action == "AssumeRole" && strings.Contains(r.Header.Get("Authorization"), "Credential=POD/") && r.FormValue("RoleArn") == eksRole {
			key = "ROLE"
		} else if action != "AssumeRoleWithWebIdentity" || r.FormValue("WebIdentityToken") != "projected" {
			http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>no such role</Message></Error></ErrorResponse>", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>of-%[2]s</SecretAccessKey><SessionToken>s</SessionToken>"+
			"<Expiration>%[3]s</Expiration></Credentials></%[1]sResult></%[1]sResponse>", action, key, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	})
	bearer := func(w http.ResponseWriter, allowed bool, token string, seconds int) {
		if w.Header().Set("Content-Type", "application/json"); !allowed {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": %d, "token_type": "Bearer"}`, token, seconds)
	}
	mux.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, r *http.Request) {
		bearer(w, r.Header.Get("Metadata-Flavor") == "Google", "of-google", 3600)
	})
	mux.HandleFunc("POST /tenant/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		issued.Add(1)
		bearer(w, r.FormValue("grant_type") == "client_credentials" && r.FormValue("client_id") == "hub" && r.FormValue("client_assertion") == "projected" &&
			r.FormValue("scope") == "6dae42f8-4368-4678-94ff-3960e28e3630/.default", "of-azure", 2)
	})
	return mux
}

const eksRole = "arn:aws:iam::111122223333:role/shop"

// isEKSToken checks the signature as STS would, for the role's key and the cluster "shop".
func isEKSToken(token string) bool {
	text, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
	signed, err := url.Parse(string(text))
	if err != nil {
		return false
	}
	query := signed.Query()
	signature, scope := query.Get("X-Amz-Signature"), strings.TrimPrefix(query.Get("X-Amz-Credential"), "ROLE/")
	query.Del("X-Amz-Signature")
	request := fmt.Sprintf("GET\n/\n%s\nhost:%s\nx-k8s-aws-id:shop\n\nhost;x-k8s-aws-id\n%x", query.Encode(), signed.Host, sha256.Sum256(nil))
	key := []byte("AWS4of-ROLE")
	for _, part := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", query.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(request)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return query.Get("Action") == "GetCallerIdentity" && query.Get("X-Amz-Expires") == "900" && signature == fmt.Sprintf("%x", key)
}

func TestWorkloadIdentity(t *testing.T) {
	pushOnly(t, "the hub needs no credentials there")
	t.Parallel()
	w, fleet := ownHub(t)
	w.must(fleet.InstallCRDs(t.Context(), suite.binary))
	var issued atomic.Int32
	services, projected := httptest.NewServer(clouds(&issued)), filepath.Join(t.TempDir(), "token")
	defer services.Close()
	w.must(os.WriteFile(projected, []byte("projected"), 0o600))
	command := exec.Command(suite.binary, "hub", "--kubeconfig", fleet.Hub.KubeconfigPath, "--metrics-bind-address=0", "--health-probe-bind-address=0", "--probe-interval=500ms")
	command.Env = []string{
		"AWS_ENDPOINT_URL_STS=" + services.URL, "AWS_EC2_METADATA_DISABLED=true", "AWS_ROLE_ARN=arn:aws:iam::111122223333:role/hub", "AWS_WEB_IDENTITY_TOKEN_FILE=" + projected,
		"GCE_METADATA_HOST=" + services.Listener.Addr().String(), "AZURE_AUTHORITY_HOST=" + services.URL, "AZURE_FEDERATED_TOKEN_FILE=" + projected,
	}
	_, err := fleet.StartCommand(command)
	w.must(err)

	register := func(name, identity string, accepts func(string) bool) ref {
		proxy, _ := w.hubProxy()
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if accepts(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
				r.Header.Set("Authorization", "Bearer "+proxy.Config.BearerToken)
				return false
			}
			w.WriteHeader(http.StatusUnauthorized)
			return true
		})
		w.hub.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: ca}, stringData: %s}\n---\n"+
			"{apiVersion: %s, kind: SveltosCluster, metadata: {namespace: $NS, name: %s, labels: {test: $NS}}, spec: {workloadIdentity: {endpoint: %q, caSecretRef: {name: ca}, %s}}}",
			data([]string{"ca.crt", string(proxy.Config.CAData)}), libAPI, name, proxy.Config.Host, identity))
		return ref{libAPI, "SveltosCluster", "$NS", name}
	}
	eks := register("eks", "provider: AWS, aws: {clusterName: shop, region: eu-west-1, roleARN: '"+eksRole+"'}", isEKSToken)
	gke := register("gke", "provider: GCP, gcp: {clusterName: shop, location: l, projectID: p}", func(token string) bool { return token == "of-google" })
	aks := register("aks", "provider: Azure, azure: {clientID: hub, tenantID: tenant}", func(token string) bool { return token == "of-azure" })
	w.source("s", templated, "k", cm("{{ .Cluster.metadata.name }}", "1"))
	w.profile("p", refs("s")).await(edictv1.ReasonProvisioned, "3 of 3")
	w.hub.expect(configMap("eks"), "/data/v", "1")
	w.eventually(func() error {
		if issued.Load() < 3 {
			return errors.New("a token that expires is not renewed")
		}
		return nil
	})

	w.hub.patch(eks, "spec: {workloadIdentity: {aws: {roleARN: 'arn:aws:iam::111122223333:role/other'}}}")
	w.hub.awaitCondition(eks, "Ready", "Unreachable", "no token from AWS", "AccessDenied")
	w.hub.patch(gke, "spec: {workloadIdentity: {endpoint: 'https://localhost:1'}}")
	w.hub.awaitCondition(gke, "Ready", "InvalidInput", "would get the hub's cloud token", "--workload-identity-hosts=localhost")
	w.hub.patch(aks, "spec: {workloadIdentity: {provider: GCP}}")
	w.hub.awaitCondition(aks, "Ready", "InvalidInput", "needs the field gcp")
}
