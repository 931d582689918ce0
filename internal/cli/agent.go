package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/edict/edict/agent"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/controllers"
)

func agentCommand() *cobra.Command {
	var (
		namespace     string
		process       processFlags
		pulls         bool
		probeInterval time.Duration
	)
	command := &cobra.Command{
		Use:   "agent",
		Short: "Run the agent inside a managed cluster",
		Long:  "Evaluate classifiers, health checks and event sources inside a managed cluster. The hub installs the Deployment that runs this.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if validation.IsDNS1123Label(namespace) != nil {
				return errors.New("--namespace must name the agent's namespace, which the SveltosCluster shows as status.agent.namespace")
			}
			if probeInterval <= 0 {
				return usageErrorf("--probe-interval must be above zero")
			}
			config, err := process.start(command.Context())
			if err != nil {
				return err
			} else if pulls {
				return controllers.RunPullAgent(log.IntoContext(command.Context(), log.Log), config, namespace, probeInterval)
			}
			return agent.Serve(log.IntoContext(command.Context(), log.Log), config, namespace)
		},
	}
	process.bind(command.Flags())
	command.Flags().StringVar(&namespace, "namespace", "", "namespace that the hub made for this agent")
	command.Flags().BoolVar(&pulls, "pull", false, "also deploy and guard the cluster's content, which the agent fetches from the management cluster")
	command.Flags().DurationVar(&probeInterval, "probe-interval", 10*time.Second, "with --pull: time between probes of the cluster's API server")
	return command
}

// bindAgentFlags adds the hub's flags for the agents that it installs.
func bindAgentFlags(flags *pflag.FlagSet, options *controllers.AgentOptions) {
	flags.StringVar(&options.Placement, "agent", edictv1.AgentInHub,
		fmt.Sprintf("where agents run, unless a cluster's annotation says otherwise: %s or %s", edictv1.AgentInHub, edictv1.AgentInCluster))
	flags.StringVar(&options.Image, "agent-image", "", "image of agents in clusters; its entry point is edict, of the hub's version")
	flags.StringVar(&options.Patches, "agent-patches", "", "ConfigMap in the hub's namespace with patches for the Deployment of every agent in a cluster")
	flags.StringVar(&options.ReportMode, "agent-report-mode", string(libv1.CollectReports),
		fmt.Sprintf("how their reports travel, unless a cluster's annotation says otherwise: %s or %s", libv1.CollectReports, libv1.SendReports))
	flags.StringVar(&options.HubURL, "agent-hub-url", "", "https URL of the management cluster's API server, for agents that send their reports")
	flags.StringVar(&options.HubCAFile, "agent-hub-ca-file", "", "PEM certificates that vouch for --agent-hub-url (default: those that the hub itself trusts)")
	flags.DurationVar(&options.Heartbeat, "agent-heartbeat", 15*time.Second, "time between an agent's heartbeats; it is silent after four are missed")
	flags.DurationVar(&options.TokenRenewal, "agent-token-renewal", 8*time.Hour, "time between renewals of a sending agent's token, which lasts three times as long")
}
