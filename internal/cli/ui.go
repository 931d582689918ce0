package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edict/edict/internal/dashboard"
	"github.com/edict/edict/internal/dashboard/login"
	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/terminal"
)

const (
	dashboardPort = 8484
	// clientSecretVariable keeps the secret out of the list of processes.
	clientSecretVariable = "EDICT_OIDC_CLIENT_SECRET"
)

type uiOptions struct {
	client clientFlags
	bodies bodyFlags
	port   uint16
	listen string
	login  login.Config
}

func uiCommand() *cobra.Command {
	var o uiOptions
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard on this machine, or with a login for everyone",
		Long: "Serve a read-only dashboard on 127.0.0.1 until Ctrl-C. It reads the management cluster with your kubeconfig.\n\n" +
			"With --public-url it signs viewers in by OpenID Connect, and shows each what their Kubernetes rights allow.\n" +
			"The client's secret, if it has one, is read from " + clientSecretVariable + ".",
		Example: `  edict ui
  edict ui --context management --port 9000
  edict ui --listen :8484 --public-url https://edict.example.com --oidc-issuer-url https://id.example.com --oidc-client-id edict`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.client.bind(command)
	o.bodies.bind(command)
	flags := command.Flags()
	flags.Uint16Var(&o.port, "port", dashboardPort, "port on 127.0.0.1, or 0 for any; if the default is taken, a free one is used")
	flags.StringVar(&o.listen, "listen", "", "`[HOST]:PORT` to listen on in place of --port; needs a login")
	flags.StringVar(&o.login.PublicURL, "public-url", "", "where browsers reach the dashboard; the provider must allow its "+login.CallbackPath)
	flags.StringVar(&o.login.Issuer, "oidc-issuer-url", "", "the provider, as its tokens name it")
	flags.StringVar(&o.login.ClientID, "oidc-client-id", "", "the dashboard's name at the provider")
	flags.StringVar(&o.login.CAFile, "oidc-ca-file", "", "the CA of the provider's certificate (default: the system's)")
	flags.StringSliceVar(&o.login.Scopes, "oidc-scopes", []string{"email", "profile"}, "what to ask for beside openid, such as groups and offline_access")
	flags.StringVar(&o.login.Claims.Username, "oidc-username-claim", "email", "the claim that names a viewer")
	flags.StringVar(&o.login.Claims.UsernamePrefix, "oidc-username-prefix", "", "put before that name, or - for nothing (default: ISSUER# for any claim but email)")
	flags.StringVar(&o.login.Claims.Groups, "oidc-groups-claim", "groups", "the claim that lists a viewer's groups")
	flags.StringVar(&o.login.Claims.GroupsPrefix, "oidc-groups-prefix", "", "put before each group")
	flags.DurationVar(&o.login.Lifetime, "session-lifetime", 12*time.Hour, "how long a login lasts at most")
	command.MarkFlagsMutuallyExclusive("port", "listen")
	return command
}

// checkLogin keeps a dashboard that was meant to have a login from starting without one.
func (o *uiOptions) checkLogin(command *cobra.Command) (err error) {
	if o.login.PublicURL != "" && o.login.Issuer != "" && o.login.ClientID != "" {
		if o.login.Lifetime < time.Second {
			return usageErrorf("--session-lifetime must be a second or more, such as 12h")
		}
		return nil
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "oidc-") || slices.Contains([]string{"listen", "public-url", "session-lifetime"}, flag.Name) {
			err = usageErrorf("--%s needs a login: give --public-url, --oidc-issuer-url and --oidc-client-id", flag.Name)
		}
	})
	return err
}

func (o *uiOptions) run(command *cobra.Command, _ []string) (err error) {
	ctx, options := command.Context(), dashboard.Options{Context: o.client.contextName()}
	if err := o.checkLogin(command); err != nil {
		return err
	} else if o.login.ClientSecret = strings.TrimSpace(os.Getenv(clientSecretVariable)); o.login.PublicURL != "" {
		if options.Gate, err = login.New(ctx, o.login); err != nil {
			return err
		}
	}
	fleet, hub, err := o.client.load(command, overview.WithReports)
	if err != nil {
		return err
	}
	bodies := o.bodies.open(ctx, hub)
	options.View = func(context.Context, overview.Viewer) (dashboard.View, error) {
		snapshot, _ := fleet.Snapshot()
		return dashboard.View{Snapshot: snapshot, Bodies: bodies}, nil
	}
	if options.Gate != nil {
		// A Pod that ends is started again, and one that goes on would lack diffs for good.
		if bodies.Unusable != nil {
			return bodies.Unusable
		}
		options.View = dashboard.ByRights(fleet.Rights(), bodies, o.bodies.namespace)
	}
	listener, err := net.Listen("tcp", cmp.Or(o.listen, fmt.Sprintf("127.0.0.1:%d", o.port)))
	if err != nil && !command.Flags().Changed("port") && options.Gate == nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return fmt.Errorf("%w; pick another --port, or 0 for any free one", err)
	}
	go fleet.Follow(ctx)
	server := &http.Server{Handler: dashboard.New(options), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	context.AfterFunc(ctx, func() { server.Close() })
	terminal.New(command.OutOrStdout()).Printf("The dashboard is at %s (Ctrl-C stops it)\n", cmp.Or(o.login.PublicURL, "http://"+listener.Addr().String()))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// contextName is empty inside a cluster.
func (c *clientFlags) contextName() string {
	file, _ := c.loader().RawConfig() // connect reports a broken file
	return cmp.Or(c.overrides.CurrentContext, file.CurrentContext)
}
