package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers/internal/capicluster"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/pull"
)

// clusterTimeout bounds the look at one managed cluster.
const clusterTimeout = 10 * time.Second

// installation finds Sveltos's Deployments under any name, shards and agents included, and the flags that the hub needs too.
func (c *check) installation(ctx context.Context) error {
	var running []client.ObjectKey
	err := c.hub.Each(ctx, deployments(), "", "", func(body map[string]any) bool {
		name := client.ObjectKeyFromObject(object.Wrap(body))
		if !isController(name, body) && !isAgent(name) {
			return true
		}
		if hasPods(body) {
			running = append(running, name)
		}
		if name.Name == "addon-controller" {
			c.namespace = name.Namespace
			c.luaMethods, c.onboardAnnotation = c.carryFlag(body, "--lua-methods"), c.carryFlag(body, "--capi-onboard-annotation")
		}
		return true
	})
	if apierrors.IsForbidden(err) {
		c.add(Note, "Sveltos", "its Deployments were not checked: "+err.Error())
	} else if err != nil {
		return fmt.Errorf("listing Deployments: %w", err)
	}
	if c.namespace != sveltosNamespace {
		c.add(Note, "Sveltos", "start the hub with --namespace="+c.namespace)
	}
	for _, command := range stopCommands(running) {
		c.add(Note, "Sveltos", "it is running; stop it, and do not uninstall it: "+command)
	}
	return nil
}

func isAgent(name client.ObjectKey) bool {
	return strings.HasPrefix(name.Name, "sveltos-agent") || strings.HasPrefix(name.Name, "drift-detection") && name.Namespace == sveltosNamespace
}

// carryFlag gives the value of a flag that means the same to the hub.
func (c *check) carryFlag(deployment map[string]any, flag string) (value string) {
	for _, container := range containers(deployment) {
		args, _, _ := unstructured.NestedStringSlice(container, "args")
		for i, arg := range args {
			if joined, found := strings.CutPrefix(arg, flag+"="); found {
				value = joined
			} else if arg == flag && i+1 < len(args) {
				value = args[i+1]
			}
		}
	}
	if value != "" {
		c.add(Note, "Sveltos", "start the hub with "+flag+"="+value)
	}
	return value
}

// registrations gathers the clusters as the hub would see them.
func (c *check) registrations(ctx context.Context) error {
	for _, registered := range all[*libv1.SveltosCluster](c) {
		name := client.ObjectKeyFromObject(registered)
		c.clusters[name] = registered
		if key := registered.Annotations[libv1.ShardAnnotation]; key != "" {
			c.add(Note, "Sveltos", "it has a shard; start a further hub with --shard-key="+key, name.String())
		}
	}
	mirrors, err := capicluster.Wanted(ctx, c.hub, c.onboardAnnotation)
	if err != nil {
		return fmt.Errorf("listing the Clusters of Cluster API: %w", err)
	}
	for _, wanted := range mirrors {
		name := client.ObjectKeyFromObject(wanted)
		subject := title(libv1.CapiClusterKind, name.Namespace, name.Name)
		if namesake := c.clusters[name]; namesake == nil {
			c.clusters[name] = wanted
		} else if namesake.Type() != libv1.ClusterTypeCapi {
			c.add(Blocker, subject, "a SveltosCluster has the same name, and Edict would serve only that; register it under another name")
		}
		for _, r := range all[*libv1.ClassifierReport](c) {
			if r.Namespace == name.Namespace && r.Spec.ClusterName == name.Name && r.Spec.Match && r.Spec.Evaluation.SpecUID == "" && len(r.Status.ManagedLabels) > 0 {
				c.add(Note, subject, fmt.Sprintf("once the hub runs, remove the labels of Classifier %s from it (%s), or they outlast a match; Edict labels its SveltosCluster instead",
					r.Spec.ClassifierName, strings.Join(r.Status.ManagedLabels, ", ")))
			}
		}
	}
	return nil
}

// agents tries each kubeconfig as the hub would, and looks for Sveltos's agents.
func (c *check) agents(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(16)
	for name, registered := range c.clusters {
		if registered.Spec.PullMode {
			c.add(Blocker, title(libv1.SveltosClusterKind, name.Namespace, name.Name), "it is in pull mode, and Edict has an agent of its own: in that cluster, "+
				"scale sveltos-applier-manager to zero, and apply what this prints: "+pull.RegisterCommand(name))
		} else {
			group.Go(func() error { c.visit(ctx, name, registered); return nil })
		}
	}
	return group.Wait()
}

func (c *check) visit(ctx context.Context, name client.ObjectKey, registered *libv1.SveltosCluster) {
	subject := title(libv1.SveltosClusterKind, name.Namespace, name.Name)
	config, err := access.Finder{Hub: c.hub.Config, Secret: func(ctx context.Context, secret types.NamespacedName) (map[string]any, error) {
		return c.read(ctx, object.SecretKind.WithVersion("v1"), secret)
	}}.Config(ctx, registered, false)
	// Which hosts may have a cloud token is for the hub's flags to say.
	if usesIdentity := registered.Spec.WorkloadIdentity != nil && access.Validate(registered) == nil; err != nil && problem.From(err).Kind == problem.Invalid && !usesIdentity {
		c.add(Blocker, subject, err.Error())
	} else if err != nil {
		c.add(Note, subject, "its kubeconfig was not checked: "+kube.Cause(err))
	}
	if err != nil || c.SkipClusters {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	var agents []client.ObjectKey
	conn, err := kube.ConnectHub(ctx, config)
	if err == nil {
		err = conn.ReadOnly().Each(ctx, deployments(), c.namespace, "", func(body map[string]any) bool {
			if name := client.ObjectKeyFromObject(object.Wrap(body)); hasPods(body) && slices.Contains([]string{"sveltos-agent-manager", "drift-detection-manager"}, name.Name) {
				agents = append(agents, name)
			}
			return true
		})
	}
	if err != nil {
		c.add(Note, subject, "not checked for Sveltos's agents: "+kube.Cause(err))
	}
	for _, command := range stopCommands(agents) {
		c.add(Note, "Sveltos", "its agents run in managed clusters; once it has stopped, run there: "+command, name.String())
	}
}
