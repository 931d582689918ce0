package cli

import (
	"context"
	"log/slog"
	"os"

	// The image has no zone files, and templates may name a time zone.
	_ "time/tzdata"

	"github.com/go-logr/logr"
	// A context may log in by auth-provider: oidc.
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// processFlags are those of every long-running subcommand.
type processFlags struct {
	kubeconfig, context, logFormat string
	level                          slog.LevelVar
}

func (p *processFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&p.kubeconfig, "kubeconfig", "", "path of the kubeconfig file")
	flags.StringVar(&p.context, "context", "", "kubeconfig context to use")
	flags.StringVar(&p.logFormat, "log-format", "text", "text or json")
}

// start sets up logging, and finds the cluster as kubectl does.
func (p *processFlags) start(ctx context.Context) (*rest.Config, error) {
	var handler slog.Handler
	options := &slog.HandlerOptions{ReplaceAttr: dropRepeats, Level: &p.level}
	switch p.logFormat {
	case "text":
		handler = slog.NewTextHandler(os.Stderr, options)
	case "json":
		handler = slog.NewJSONHandler(os.Stderr, options)
	default:
		return nil, usageErrorf("--log-format is %q; use text or json", p.logFormat)
	}
	logger := logr.FromSlogHandler(quietHandler{handler, ctx.Done()})
	log.SetLogger(logger)
	klog.SetLogger(logger)
	context.AfterFunc(ctx, func() { logger.Info("Shutdown signal received") })

	connection := clientFlags{kubeconfig: p.kubeconfig, overrides: clientcmd.ConfigOverrides{CurrentContext: p.context}}
	return connection.config()
}

// dropRepeats removes the four ways in which controller-runtime names an object again.
func dropRepeats(groups []string, attr slog.Attr) slog.Attr {
	if attr.Key == "controllerGroup" || attr.Key == "controllerKind" || attr.Key == "reconcileID" ||
		len(groups) == 1 && (attr.Key == "name" || attr.Key == "namespace") {
		return slog.Attr{}
	}
	return attr
}
