package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edict/edict/controllers"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/access"
	"github.com/edict/edict/internal/revision/store"
)

func hubCommand() *cobra.Command {
	var (
		options controllers.Options
		process processFlags
	)
	command := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub against the management cluster",
		Long:  "Run the hub. It finds the management cluster as kubectl does: --kubeconfig, KUBECONFIG, ~/.kube/config, then its Pod's ServiceAccount.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.ProbeInterval <= 0 || options.EnforcementInterval <= 0 || options.ResyncPeriod <= 0 || options.DriftHistory <= 0 {
				return errors.New("--probe-interval, --enforcement-interval, --resync-period and --drift-history must be above zero")
			}
			if key := options.ShardKey; key != "" && validation.IsDNS1123Label(key) != nil {
				return usageErrorf("--shard-key is %q; use up to 63 lower-case letters, digits and inner dashes", key)
			} else if key != "" && !options.LeaderElect {
				return usageErrorf("--shard-key needs --leader-elect, since shards know of each other by their Leases")
			}
			if name := options.RevisionNamespace; validation.IsDNS1123Label(name) != nil || name == options.Namespace {
				return usageErrorf("--revision-namespace is %q; name a namespace for this alone, other than that of --namespace", name)
			}
			if err := options.Agents.Check(); err != nil {
				return err
			}
			config, err := process.start(command.Context())
			if err != nil {
				return err
			}
			options.LogLevel = &process.level
			return controllers.RunHub(command.Context(), config, options)
		},
	}
	flags := command.Flags()
	process.bind(flags)
	bindAgentFlags(flags, &options.Agents)
	flags.StringVar(&options.Namespace, "namespace", "projectsveltos", "namespace of the hub's own objects")
	flags.StringVar(&options.RevisionNamespace, "revision-namespace", store.DefaultNamespace, "namespace in which the hub stores what it deploys; it makes it if it may")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", ":8080", "address of /metrics; 0 turns it off")
	flags.StringVar(&options.HealthProbeAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&options.ProfileAddress, "pprof-bind-address", "0", "address of /debug/pprof; 0 turns it off")
	flags.BoolVar(&options.LeaderElect, "leader-elect", false, "work only while holding a Lease, so that several replicas can run")
	flags.StringVar(&options.ShardKey, "shard-key", "", "serve only the clusters whose shard annotation has this value, beside a main hub without this flag")
	flags.BoolVar(&options.AllowUnsafeKubeconfigs, kube.UnsafeKubeconfigFlag, false, "accept cluster kubeconfigs that run commands or read files on the hub")
	flags.DurationVar(&options.ProbeInterval, "probe-interval", 10*time.Second, "time between health probes of each cluster")
	flags.DurationVar(&options.EnforcementInterval, "enforcement-interval", time.Minute, "time between rounds of admission probes, and that a policy engine is given after a change")
	flags.DurationVar(&options.ResyncPeriod, "resync-period", 30*time.Minute, "time between the full checks that back the watches")
	flags.StringVar(&options.CapiOnboardAnnotation, "capi-onboard-annotation", "", "serve only those Clusters of Cluster API that have an annotation with this key")
	flags.BoolVar(&options.Compliance, "compliance", true, "sum up each cluster's policy reports, unless its annotation says otherwise")
	flags.StringVar(&options.SelfSecret, "self-secret", "", "register the management cluster as mgmt/mgmt, with the credentials in this Secret of the namespace mgmt")
	flags.StringToStringVar(&options.SelfLabels, "self-label", nil, "a label for that registration, as key=value")
	flags.BoolVar(&options.NATS, "enable-nats-watcher", false, "let EventSources select CloudEvents, on the NATS server that each cluster names")
	flags.DurationVar(&options.VersionCheckInterval, "helm-chart-update-check-interval", time.Hour, "time between looks for newer versions of the deployed charts; 0 turns them off")
	flags.StringSliceVar(&options.IdentityHosts, access.HostsFlag, nil, "hosts that may get the hub's cloud token, beside those of the clouds' own domains; * stands for any text")
	flags.IntVar(&options.DriftHistory, "drift-history", 200, "number of DriftRecords kept for each cluster")
	flags.StringVar(&options.LuaMethods, "lua-methods", "", "ConfigMap in --namespace whose values precede every Lua policy source")
	options.WithdrawalBudget = selection.DefaultBudget
	flags.Func("withdrawal-budget", "`number` of clusters that a profile may leave without approval, or off, unless it says otherwise (default: one, or up to half of them)", func(text string) (err error) {
		if options.WithdrawalBudget = selection.NoBudget; text != "off" {
			if options.WithdrawalBudget, err = strconv.Atoi(text); err != nil || options.WithdrawalBudget < 0 {
				return errors.New(`write a number of clusters, or "off"`)
			}
		}
		return nil
	})
	return command
}
