package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

const defaultLifetime = 72 * time.Hour

// Request asks for one context's cluster to be registered. Zero fields keep what an earlier registration chose.
type Request struct {
	Kubeconfig clientcmd.ClientConfigLoader
	Context    string
	Name       types.NamespacedName
	Labels     map[string]string
	// HubAddress is that of the management cluster.
	HubAddress string
	// Server is the address for the hub, if that is not the context's.
	Server           string
	ClusterRole      string
	AccountNamespace string
	TokenLifetime    time.Duration
	// Replace allows new credentials for a registration whose present ones were made otherwise, or for another cluster.
	Replace bool
	DryRun  bool
}

// Registered is what Register did, or would do.
type Registered struct {
	Server string `json:"server,omitempty"`
	// Account is a ServiceAccount in AccountNamespace.
	AccountNamespace string `json:"accountNamespace,omitempty"`
	Account          string `json:"account,omitempty"`
	ClusterRole      string `json:"clusterRole,omitempty"`
	Secret           string `json:"secret,omitempty"`
	// Existed is set if the SveltosCluster was there before.
	Existed      bool         `json:"existed,omitempty"`
	TokenExpires *metav1.Time `json:"tokenExpires,omitempty"`
	Notes        []string     `json:"notes,omitempty"`
}

// enrolment is one Request under way. An object without a resourceVersion is yet to be created.
type enrolment struct {
	Request
	hub          client.Client
	login        *login
	account      account
	registration *libv1.SveltosCluster
	secret       *corev1.Secret
	// key is where the kubeconfig goes.
	key   string
	notes []string
}

// Register may be repeated, which gives the hub a new token. If it fails, it takes back the rights that it has granted.
func Register(ctx context.Context, hub client.Client, request Request) (done Registered, err error) {
	e := &enrolment{Request: request, hub: hub}
	if e.login, err = logIn(ctx, e.Kubeconfig, e.Context); err != nil {
		return done, err
	}
	if err := e.readRegistration(ctx); err != nil {
		return done, err
	} else if e.registration.Spec.PullMode || e.registration.Spec.WorkloadIdentity != nil {
		return done, errors.New("its SveltosCluster sets pullMode or workloadIdentity, and so takes no kubeconfig; remove it first")
	}
	if err := e.chooseSecret(ctx); err != nil {
		return done, err
	}
	if err := e.chooseAccount(ctx); err != nil {
		return done, err
	}
	grant, err := e.account.survey(ctx, e.login, e.ClusterRole)
	if err != nil {
		return done, err
	}
	done = Registered{
		Server: cmp.Or(e.Server, e.login.server.Server), AccountNamespace: e.account.namespace, Account: e.account.name, ClusterRole: grant.role,
		Secret: e.secret.Name, Existed: e.registration.ResourceVersion != "", Notes: e.notes,
	}
	if e.DryRun {
		return done, nil
	}
	made, err := grant.carryOut(ctx, e.login)
	if err == nil {
		done.TokenExpires, err = e.issue(ctx)
	}
	if err != nil {
		return Registered{}, errors.Join(err, undo(ctx, e.login, made...))
	}
	return done, nil
}

func undo(ctx context.Context, c client.Client, made ...client.Object) (errs error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	for _, o := range slices.Backward(made) {
		if err := deleteExactly(ctx, c, o); err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s is left behind: %s", describe(c, o), kube.Cause(err)))
		}
	}
	return errs
}

func (e *enrolment) readRegistration(ctx context.Context) error {
	e.registration = &libv1.SveltosCluster{ObjectMeta: metav1.ObjectMeta{Namespace: e.Name.Namespace, Name: e.Name.Name}}
	switch err := e.hub.Get(ctx, e.Name, e.registration); {
	case client.IgnoreNotFound(err) != nil:
		return err
	case e.registration.DeletionTimestamp != nil:
		return errors.New("its SveltosCluster is being deleted; try again when that has gone")
	case e.registration.Type() == libv1.ClusterTypeCapi:
		return errors.New("a cluster of Cluster API has this name, and needs no registration")
	}
	for _, key := range slices.Sorted(maps.Keys(e.Labels)) {
		if old, set := e.registration.Labels[key]; set && old != e.Labels[key] {
			return fmt.Errorf("it has the label %s=%s, and another value may withdraw profiles; change that with kubectl label", key, old)
		}
	}
	return nil
}

// chooseSecret never takes one that someone else made.
func (e *enrolment) chooseSecret(ctx context.Context) error {
	e.key = cmp.Or(e.registration.Spec.KubeconfigKeyName, "kubeconfig")
	for _, name := range []string{kube.KubeconfigSecret(e.registration).Name, e.Name.Name + "-edict-kubeconfig"} {
		e.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.Name.Namespace, Name: name}}
		switch err := e.hub.Get(ctx, client.ObjectKeyFromObject(e.secret), e.secret); {
		case err != nil:
			return client.IgnoreNotFound(err)
		case madeFor(e.secret, e.Name):
			return e.followSecret()
		case e.registration.ResourceVersion != "" && !e.Replace:
			return fmt.Errorf("it is registered already, with the Secret %s that this command did not make; pass --replace to give it new credentials, or use another name", name)
		}
		e.notes = append(e.notes, fmt.Sprintf("Secret %s was made otherwise, and is left as it is", name))
	}
	return fmt.Errorf("the Secret %s was not made by this command; use another name", e.secret.Name)
}

// followSecret compares the request with the one that made the Secret.
func (e *enrolment) followSecret() error {
	before := e.secret.Annotations
	moved := before[uidAnnotation] != string(e.login.uid)
	if moved && !e.Replace {
		return fmt.Errorf("the name belongs to another cluster, registered from context %q; use another name, or pass --replace to deploy its profiles here instead", before[contextAnnotation])
	} else if moved {
		e.notes = append(e.notes, "if the former cluster still exists, run there: "+accountOf(before, e.Name).revokeByHand())
	} else {
		e.Server = cmp.Or(e.Server, before[serverAnnotation])
	}
	server := cmp.Or(e.Server, e.login.server.Server)
	if old, err := kube.ParseKubeconfig(e.secret.Data[e.key], true); moved || err == nil && old.Host != server {
		// A new key changes the spec, so that the old connection's status cannot pass for the new one's.
		e.key = "kubeconfig-" + object.Digest(server, string(e.login.uid))[:8]
	}
	return nil
}

func (e *enrolment) chooseAccount(ctx context.Context) error {
	e.account = accountOf(e.secret.Annotations, e.Name)
	before := e.account.namespace
	e.account.namespace = cmp.Or(e.AccountNamespace, before)
	if e.account.namespace != before && e.secret.Annotations[uidAnnotation] == string(e.login.uid) {
		return fmt.Errorf("its account is in the namespace %s; to move it, run edict cluster remove first", before)
	} else if e.account.name == "" {
		// Two hubs must not share an account. One whose identity may not be read is told apart by its address.
		uid, err := uidOf(ctx, e.hub)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		e.account.name = "edict-hub-" + object.Digest(cmp.Or(string(uid), e.HubAddress), e.Name.String())[:10]
	}
	if others := e.account.others(ctx, e.login); len(others) > 0 {
		e.notes = append(e.notes, "this cluster also has an account for "+strings.Join(others, ", ")+"; two registrations that deploy the same object conflict")
	}
	if e.Server == "" && e.login.server.InsecureSkipTLSVerify {
		e.notes = append(e.notes, "the context does not verify the server's certificate, so neither will the hub")
	}
	return nil
}

// issue gets a token, and hands it to the hub.
func (e *enrolment) issue(ctx context.Context) (*metav1.Time, error) {
	renewal := cmp.Or(e.registration.Spec.TokenRequestRenewalOption.DeepCopy(), &libv1.TokenRequestRenewalOption{})
	if e.TokenLifetime > 0 || renewal.TokenDuration == nil {
		lifetime := cmp.Or(e.TokenLifetime, max(defaultLifetime, 3*renewal.RenewTokenRequestInterval.Duration))
		renewal.TokenDuration = &metav1.Duration{Duration: lifetime}
		renewal.RenewTokenRequestInterval.Duration = min(cmp.Or(renewal.RenewTokenRequestInterval.Duration, time.Hour), lifetime/3)
	}
	renewal.SANamespace, renewal.SAName, renewal.KubeconfigKeyName = e.account.namespace, e.account.name, e.key
	token, err := e.account.token(ctx, e.login, cmp.Or(renewal.TokenDuration.Duration, defaultLifetime))
	if err != nil {
		return nil, err
	}
	kubeconfig, err := e.login.kubeconfigFor(ctx, e.Name.Name, e.Server, token.Token)
	if err != nil {
		return nil, err
	}
	return &token.ExpirationTimestamp, e.store(ctx, kubeconfig, renewal)
}

func (e *enrolment) ensureNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Name.Namespace}}
	if apierrors.IsNotFound(e.hub.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)) {
		return client.IgnoreAlreadyExists(e.hub.Create(ctx, namespace))
	}
	return nil
}

func (e *enrolment) store(ctx context.Context, kubeconfig []byte, renewal *libv1.TokenRequestRenewalOption) error {
	if err := e.ensureNamespace(ctx); err != nil {
		return err
	}
	secret, registration := e.secret.DeepCopy(), e.registration.DeepCopy()
	for key, value := range map[string]string{
		accountNamespaceAnnotation: e.account.namespace,
		madeForAnnotation:          e.Name.String(), accountAnnotation: e.account.name, contextAnnotation: e.Context, uidAnnotation: string(e.login.uid), serverAnnotation: e.Server,
	} {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, value)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[e.key] = kubeconfig
	if err := e.write(ctx, e.secret, secret); err != nil {
		return err
	}
	for key, value := range e.Labels {
		metav1.SetMetaDataLabel(&registration.ObjectMeta, key, value)
	}
	registration.Spec.KubeconfigName, registration.Spec.KubeconfigKeyName, registration.Spec.TokenRequestRenewalOption = secret.Name, e.key, renewal
	err := e.write(ctx, e.registration, registration)
	if err != nil && e.secret.ResourceVersion == "" {
		return errors.Join(err, undo(ctx, e.hub, secret))
	}
	return err
}

// write patches, since the hub writes both objects too.
func (e *enrolment) write(ctx context.Context, before, after client.Object) (err error) {
	if before.GetResourceVersion() == "" {
		err = e.hub.Create(ctx, after)
	} else {
		err = e.hub.Patch(ctx, after, client.MergeFrom(before))
	}
	if err != nil {
		return fmt.Errorf("cannot store %s on the management cluster: %w", describe(e.hub, after), err)
	}
	return nil
}

// AwaitHub waits until the hub has connected to a cluster, and has shown that it can renew the token.
func AwaitHub(ctx context.Context, hub client.Reader, name types.NamespacedName, patience time.Duration) error {
	return retry(ctx, patience, func(ctx context.Context) error {
		var registration libv1.SveltosCluster
		if err := hub.Get(ctx, name, &registration); err != nil {
			return errors.New(kube.Cause(err))
		}
		for _, kind := range []string{edictv1.ConditionReady, libv1.ConditionTokenRenewed} {
			if c := meta.FindStatusCondition(registration.Status.Conditions, kind); c == nil || c.ObservedGeneration != registration.Generation {
				return errors.New("no word from the hub; is edict hub running?")
			} else if c.Status != metav1.ConditionTrue {
				return errors.New(c.Message)
			}
		}
		return nil
	})
}
