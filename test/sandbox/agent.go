package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Agent is a running `edict agent`. It is stopped and read as a Hub is.
type Agent struct{ *Hub }

// StartAgent runs the agent's Deployment in namespace.
func (c *Cluster) StartAgent(ctx context.Context, binary, namespace string) (*Agent, error) {
	hub, err := c.StartDeployment(ctx, binary, namespace, "edict-agent")
	return &Agent{hub}, err
}

// StartDeployment stands in for the kubelet. It runs binary with a Deployment's arguments
// and then extraArgs, and with no credentials but those of its ServiceAccount.
func (c *Cluster) StartDeployment(ctx context.Context, binary, namespace, name string, extraArgs ...string) (*Hub, error) {
	var deployment appsv1.Deployment
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &deployment); err != nil {
		return nil, err
	}
	// A kubelet would start the program again until its kinds are served.
	if err := Eventually(ctx, func() error { return c.servesAllCRDs(ctx) }); err != nil {
		return nil, err
	}
	pod, token := deployment.Spec.Template.Spec, &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.ServiceAccountName}}
	if err := c.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return nil, err
	}
	access, err := newAccess(c.Name, c.Config.Host, c.ca, &clientcmdapi.AuthInfo{Token: token.Status.Token})
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(c.fleet.Dir, c.Name+"."+name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	kubeconfig := log.Name() + ".kubeconfig"
	if err := os.WriteFile(kubeconfig, access.kubeconfig, 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, append(pod.Containers[0].Args, extraArgs...)...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
	for _, variable := range pod.Containers[0].Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			var secret corev1.Secret
			if err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: from.SecretKeyRef.Name}, &secret); err != nil {
				return nil, err
			}
			variable.Value = string(secret.Data[from.SecretKeyRef.Key])
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	running := &Hub{}
	if running.process, err = startProcess(cmd, log.Name()); err != nil {
		return nil, err
	}
	c.fleet.cleanups.add(running.Kill)
	return running, nil
}

func (c *Cluster) servesAllCRDs(ctx context.Context) error {
	var crds apiextensionsv1.CustomResourceDefinitionList
	err := c.Client.List(ctx, &crds)
	for _, crd := range crds.Items {
		list := &metav1.PartialObjectMetadataList{}
		list.APIVersion, list.Kind = crd.Spec.Group+"/"+crd.Spec.Versions[0].Name, crd.Spec.Names.ListKind
		err = errors.Join(err, c.Client.List(ctx, list, client.Limit(1)))
	}
	return err
}
