package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
	"github.com/perch/perch/relay"
)

// nodeFlags are a relay node's settings. Its subcommands take them too, so that
// one set of flags or variables serves for both.
type nodeFlags struct {
	relay.Config
	listen, adminListen string
	drain               time.Duration
	logLevel            slog.Level
	logJSON             bool
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7420", "serve hosts and viewers on this `ADDRESS`")
	flags.StringVar(&f.adminListen, "admin-listen", "", "serve /healthz, /readyz and /metrics on this `ADDRESS`")
	flags.Var((*path)(&f.DataDir), "data", "keep data in this `FOLDER` (default PERCH_HOME/relay)")
	flags.StringVar(&f.RedisURL, "redis", "", "keep data in the Redis at this `URL`, shared with other nodes")
	flags.StringVar(&f.PublicURL, "public-url", "", "the `URL` at which people reach the relay")
	flags.StringSliceVar(&f.Hosts, "allow-host", nil, "a further `NAME` to answer to on a loopback address")
	durationFlag(flags, &f.AccessTTL, "access-ttl", limits.AccessTTL, "the life of a token")
	durationFlag(flags, &f.Heartbeat, "heartbeat", limits.Heartbeat, "the time between heartbeats")
	durationFlag(flags, &f.RetentionTime, "retention-time", limits.RetentionTime, "how long a session is kept after its host has left")
	f.RetentionBytes = limits.Retention
	flags.Var((*size)(&f.RetentionBytes), "retention-size", "how much of each session is kept")
	durationFlag(flags, &f.drain, "drain-timeout", 20*time.Second, "how long clients get to move after SIGTERM")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
	flags.BoolVar(&f.logJSON, "log-json", false, "log lines of JSON")
	registerNetwork(flags, &f.Network)
	f.registerTeam(flags)
	fromVariables(flags, "listen", "admin-listen", "data", "redis", "public-url", "allow-host", "access-ttl", "heartbeat",
		"retention-time", "retention-size", "drain-timeout", "log-level", "log-json")
}

func (a *app) nodeConfig(f *nodeFlags) (relay.Config, error) {
	config, options := f.Config, &slog.HandlerOptions{Level: f.logLevel}
	if config.Logger = slog.New(slog.NewTextHandler(a.stderr, options)); f.logJSON {
		config.Logger = slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	if config.DataDir == "" && config.RedisURL == "" {
		if err := a.open(); err != nil {
			return config, err
		}
		config.DataDir = filepath.Join(a.local.Home(), "relay")
	}
	return config, nil
}

func (a *app) relayCommand() *cobra.Command {
	var flags nodeFlags
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Run a relay node",
		Long: `Runs a relay node until SIGTERM, and then drains it. One node keeps its data in a
folder. Any number share a Redis and one PERCH_SIGNING_KEY, which
"openssl rand -base64 32" makes.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.nodeConfig(&flags)
			if err == nil {
				err = readSecrets(&config)
			}
			if err != nil {
				return err
			}
			return a.serveNode(cmd.Context(), config, &flags)
		},
	}
	flags.register(cmd)
	cmd.AddCommand(a.inviteCommand(), a.usersCommand(), a.startCommand(), a.stopCommand(), a.localCommand())
	return cmd
}

func (a *app) serveNode(ctx context.Context, config relay.Config, flags *nodeFlags) error {
	listener, err := listen("--listen", flags.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	var adminListener net.Listener
	adminAddress := "none"
	if flags.adminListen != "" {
		if adminListener, err = listen("--admin-listen", flags.adminListen); err != nil {
			return err
		}
		defer adminListener.Close()
		adminAddress = adminListener.Addr().String()
	}
	keepHeapFloor()
	node, err := relay.New(config)
	if err != nil {
		return err
	}

	serving, ctx := errgroup.WithContext(ctx)
	serving.Go(func() error { return node.Serve(listener) })
	admin := &http.Server{Handler: node.AdminHandler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	if adminListener != nil {
		serving.Go(func() error { return without(admin.Serve(adminListener), http.ErrServerClosed) })
	}
	config.Logger.Info("serving", "listen", listener.Addr().String(), "admin", adminAddress, "version", version())
	if tui.IsTerminal(a.stderr) && !flags.logJSON {
		a.say(`to let somebody in, run "perch relay invite NAME" with the same --data or --redis`)
	}

	<-ctx.Done()
	config.Logger.Info("draining")
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), flags.drain)
	defer cancel()
	// The admin port closes last, so that it can say that the node is unready.
	return errors.Join(node.Shutdown(draining), admin.Close(), serving.Wait())
}

func listen(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s is %q; want HOST:PORT, such as 127.0.0.1:7420, or :7420 for every interface", flag, address)
	}
	listener, err := net.Listen("tcp", address)
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with %s", address, err, flag)
	}
	return listener, nil
}
