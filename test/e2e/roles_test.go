package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

const ownLabels = "{projectsveltos.io/serviceaccount-namespace: $NS, projectsveltos.io/serviceaccount-name: " + ungranted + "}"

// role is the manifest of a Role in the test's namespace that allows everything on the resources.
func role(name, resources string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: Role, metadata: {name: %s, namespace: $NS}, rules: [{apiGroups: [''], resources: [%s], verbs: ['*']}]}\n", rbacAPI, name, resources)
}

// grant gives the account of that name the roles in the source, wherever the label team=$NS is.
func (w *world) grant(account, source string) ref {
	w.Helper()
	return w.libObject("RoleRequest", account, fmt.Sprintf("clusterSelector: {matchLabels: {team: $NS}}\nserviceAccountNamespace: $NS\nserviceAccountName: %s\nroleRefs: [{kind: ConfigMap, name: %s}]", account, source))
}

// letTenantRead lets the tenant read those ConfigMaps on the management cluster.
func (w *world) letTenantRead(names string) {
	w.Helper()
	w.hub.apply(fmt.Sprintf(`{apiVersion: %[1]s, kind: Role, metadata: {name: read, namespace: $NS}, rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [%[2]s], verbs: [get]}]}
---
{apiVersion: %[1]s, kind: RoleBinding, metadata: {name: read, namespace: $NS}, roleRef: {kind: Role, name: read}, subjects: [{kind: ServiceAccount, namespace: $NS, name: %[3]s}]}`, rbacAPI, names, ungranted))
}

func (w *world) tenantProfile(name, spec string) profile {
	w.Helper()
	p := profile{w, w.ns + "-" + name}
	w.hub.apply(fmt.Sprintf("apiVersion: %s\nkind: ClusterProfile\nmetadata: {name: %s, labels: %s}\nspec:\n%s", configAPI, p.name, ownLabels, indent("clusterSelector: {matchLabels: {test: $NS}}\n"+spec)))
	return p
}

func TestRolesAreSharedRepairedAndRevoked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "team=$NS")
	granted, binding := ref{rbacAPI, "Role", "$NS", "edit"}, ref{rbacAPI, "RoleBinding", "$NS", "edit"}
	w.source("roles", "", "k", role("edit", "configmaps"))
	first := w.grant("first", "roles")
	w.hub.awaitCondition(first, "Ready", "Provisioned", "1 cluster")
	c.expect(binding, "/subjects", `[{"kind":"ServiceAccount","name":"$NS--first","namespace":"projectsveltos"}]`)
	second := w.grant("second", "roles")
	c.await(binding, "/subjects/1/name", "$NS--second")

	c.patch(granted, `[{op: add, path: /rules/0/resources/-, value: secrets}]`)
	c.await(granted, "/rules/0/resources", `["configmaps"]`)
	w.source("roles", "", "k", "a: [")
	w.hub.awaitCondition(first, "Ready", "Failed", "ConfigMap $NS/roles", "key k")
	c.expect(binding, "/subjects/0/name", "$NS--first")

	// A role that someone else made is neither changed nor bound.
	c.apply(role("theirs", "pods"))
	w.source("roles", "", "k", role("edit", "services")+role("theirs", "secrets"))
	w.hub.awaitCondition(first, "Ready", "Failed", "Role $NS/theirs exists")
	c.expect(granted, "/rules/0/resources", `["services"]`)
	c.expectAbsent(ref{rbacAPI, "RoleBinding", "$NS", "theirs"})

	w.hub.delete(first)
	w.hub.awaitAbsent(first)
	c.expect(binding, "/subjects", `[{"kind":"ServiceAccount","name":"$NS--second","namespace":"projectsveltos"}]`)

	c.proxy.Refuse()
	w.hub.await(c.ref(), "/status/connectionStatus", "Down")
	c.label("team", "")
	w.hub.awaitCondition(second, "Ready", "Failed", "cannot be reached")
	c.proxy.Heal()
	w.hub.awaitCondition(second, "Ready", "NoClusters")
	c.expectAbsent(binding)
	c.expectAbsent(granted)
	c.expect(ref{rbacAPI, "Role", "$NS", "theirs"}, "/rules/0/resources", `["pods"]`)
}

func TestATenantHasOnlyItsOwnRights(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "team=$NS")
	w.source("roles", "", "k", role("edit", "configmaps"))
	w.hub.awaitCondition(w.grant(ungranted, "roles"), "Ready", "Provisioned")
	w.letTenantRead("own")
	w.source("own", "", "k", cm("a", "tenant"))
	p := w.tenantProfile("p", withDrift+"tier: 1\n"+refs("own"))
	p.ready()
	c.patch(configMap("a"), "data: {v: edited}")
	c.await(configMap("a"), "/data/v", "tenant")

	w.source("own", "", "k", cm("a", "tenant")+deployment("d"))
	p.await(edictv1.ReasonFailed, "system:serviceaccount:projectsveltos:$NS--"+ungranted, "deployments")
	c.expectAbsent(deploymentRef("d"))
	w.source("own", "", "k", cm("a", "tenant"))
	p.ready()

	w.source(ungranted, "", "k", cm("stolen", "1"))
	w.tenantProfile("reader", refs(ungranted)).await(edictv1.ReasonFailed, "with the rights of the tenant $NS/"+ungranted)
	c.expectAbsent(configMap("stolen"))

	// The administrator's tier is the higher number, and wins all the same.
	w.source("admin", "", "k", cm("a", "admin"))
	w.profile("admin", "tier: 500\n"+refs("admin")).ready()
	p.await(edictv1.ReasonConflict, "$NS-admin")
	c.expect(configMap("a"), "/data/v", "admin")

	base := w.profile("base", "")
	w.tenantProfile("dependent", "dependsOn: [$NS-base]").ready()
	base.remove()
}

func TestATenantsChartIsInstalledWithItsRights(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0, "team=$NS"), w.charts()
	w.source("roles", "", "k", role("edit", "configmaps, secrets"))
	w.hub.awaitCondition(w.grant(ungranted, "roles"), "Ready", "Provisioned")
	w.must(repository.PublishFiles("app", "1.0.0", w.templates(cm("a", "1"))))
	w.must(repository.PublishFiles("app", "2.0.0", w.templates(cm("a", "1"), deployment("d"))))
	w.tenantProfile("p", "helmCharts:\n"+chart(repository.URL, "app", "1.0.0", "")).ready()
	c.expect(configMap("a"), "/data/v", "1")
	w.tenantProfile("p", "helmCharts:\n"+chart(repository.URL, "app", "2.0.0", "")).await(edictv1.ReasonFailed, "$NS--"+ungranted, "deployments")
	c.expectAbsent(deploymentRef("d"))
}

func TestATenantsEventSourceSeesOnlyWhatItMayList(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.register("c", 0, "source=$NS")
	c.request("a", "one")
	w.letTenantRead("answer")
	w.source("answer", instantiated, "k", answer("{{ .Resource.data.v }}"))
	tr := w.trigger("syncMode: DryRun\n" + namedByEvent + refs("answer"))
	tr.patch("metadata: {labels: " + ownLabels + "}")
	tr.await("InvalidInput", "is not the tenant's")
	w.hub.patch(tr.source, "metadata: {labels: "+ownLabels+"}")
	tr.await("Failed", "may not list configmaps in $NS")

	w.source("roles", "", "k", role("edit", "configmaps"))
	w.grant(ungranted, "roles")
	c.label("team", "$NS")
	tr.patch("spec: {syncMode: Continuous}")
	tr.ready(1)
	c.expect(configMap("for-a"), "/data/v", "one")
	w.hub.expect(w.generatedProfile("a").ref(), "/metadata/labels/projectsveltos.io~1serviceaccount-name", ungranted)
}

func TestATenantsPromotionHasOnlyItsRights(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, p := w.register("c", 0, "team=$NS", "env=dev"), promoted{w: w}
	repository := w.charts()
	w.source("roles", "", "k", role("edit", "configmaps"))
	w.hub.awaitCondition(w.grant(ungranted, "roles"), "Ready", "Provisioned")
	w.source("own", "", "k", cm("a", "1"))
	w.letTenantRead("own")
	p.set(refs("own"), stageOf("dev", "dev", ""))
	p.stage("dev").ready()

	w.hub.patch(p.ref(), "metadata: {labels: "+ownLabels+"}")
	p.await(edictv1.ReasonConflict, "is not this promotion's")
	w.hub.patch(p.stage("dev").ref(), "metadata: {labels: "+ownLabels+"}")
	p.await(edictv1.ReasonProvisioned)

	// To resolve the range would send the login.
	w.hub.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: " + ungranted + "}, stringData: {username: a, password: b}}")
	p.set(refs("own")+"helmCharts:\n"+chart(repository.URL, "app", "1.x", "registryCredentialsConfig: {credentials: {name: "+ungranted+"}}"), stageOf("dev", "dev", ""))
	p.stage("dev").await(edictv1.ReasonFailed, "with the rights of the tenant")
	if requests := repository.Requests(); len(requests) > 0 {
		t.Errorf("the repository was asked: %v", requests)
	}
	c.expect(configMap("a"), "/data/v", "1")
}

func TestTheChartKeepsATenantToItsOwnLabels(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.hub.apply(fmt.Sprintf(`{apiVersion: %[1]s, kind: Role, metadata: {name: own, namespace: $NS}, rules: [{apiGroups: [config.projectsveltos.io], resources: [profiles], verbs: ["*"]}]}
---
{apiVersion: %[1]s, kind: RoleBinding, metadata: {name: own, namespace: $NS}, roleRef: {kind: Role, name: own}, subjects: [{kind: ServiceAccount, namespace: $NS, name: %[2]s}]}
---
{apiVersion: %[3]s, kind: Profile, metadata: {name: admins, namespace: $NS}}`, rbacAPI, ungranted, configAPI))
	config := rest.CopyConfig(w.hub.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + w.ns + ":" + ungranted
	tenant, err := client.New(config, client.Options{Scheme: w.hub.Client.Scheme()})
	w.must(err)
	write := func(name, labels string) error {
		return tenant.Patch(t.Context(), w.hub.stub(ref{configAPI, "Profile", "$NS", name}), client.RawPatch(types.ApplyPatchType,
			[]byte(w.expand(fmt.Sprintf("{apiVersion: %s, kind: Profile, metadata: {name: %s, labels: %s}}", configAPI, name, labels)))), client.FieldOwner("tenant"), client.DryRunAll)
	}
	w.eventually(func() error { return write("own", ownLabels) })
	for name, labels := range map[string]string{"none": "{}", "others": strings.Replace(ownLabels, ungranted, "other", 1), "admins": ownLabels} {
		w.eventually(func() error {
			return w.contains(fmt.Sprint(write(name, labels)), "only what has its own ServiceAccount")
		})
	}
}

func TestAPlanChecksATenantsReads(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("c", 0, "team=$NS").apply(namespace("$NS"))
	w.source("roles", "", "k", role("edit", "configmaps"))
	w.hub.awaitCondition(w.grant(ungranted, "roles"), "Ready", "Provisioned")
	w.letTenantRead("own")
	planner := w.planner()
	files := func(source string) string {
		return strings.Replace(profileFile("p", "", refs(source)), "{test: $NS}", ownLabels, 1) + sourceFile(source, "", cm("a", "1"))
	}
	planner.expectChanges(planner.plan(files("own"), 3), "Create ConfigMap a in c")
	const refusal = "with the rights of the tenant $NS/" + ungranted
	w.must(w.contains(planner.run(files(ungranted), 1, "-o", "json"), refusal))
	w.hub.apply(files(ungranted))
	deployed := profile{w, w.ns + "-p"}
	deployed.await(edictv1.ReasonFailed, refusal)

	// Whoever may not impersonate still gets a plan, and is told what it lacks.
	planner.proxy.Intercept(func(answer http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Impersonate-User") == "" {
			return false
		}
		answer.Header().Set("Content-Type", "application/json")
		answer.WriteHeader(http.StatusForbidden)
		fmt.Fprint(answer, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403, "message": "User \"ci\" cannot impersonate resource \"serviceaccounts\""}`)
		return true
	})
	w.must(w.contains(planner.run(files(ungranted), 3, "-o", "json"), "has not checked what the tenant"))
}
