// Package cli is the perch command line. Each command has a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/cli/localrelay"
	"github.com/perch/perch/internal/tui"
)

// An app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	relayURL       string
	trust          trustFlags

	// Set by open.
	client *client.Client
	local  *localrelay.Relay
}

// An exitStatus ends the program with that status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Run runs the command that args name, and returns the exit status.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal winds down in order; a second one ends the process.
	context.AfterFunc(ctx, stop)

	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(withBareResume(root, args))
	err := root.ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err == nil {
		return 0
	}
	if strings.Contains(err.Error(), "cannot reach the ") {
		err = fmt.Errorf(`%w; "perch doctor" checks the way to it`, err)
	}
	a.say("%v", err)
	return 1
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "perch",
		Short: "Watch and steer a coding agent from a phone, a browser or another terminal",
		Long: `Watch and steer a coding agent from a phone, a browser or another terminal.
Start with "perch demo", which needs no account, model or server.

SESSION is a session's id, a unique prefix of one, or a link; "-" reads it from
standard input. State is kept in PERCH_HOME.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if err := applyVariables(cmd.Flags()); err != nil {
				return err
			}
			return a.readArguments(cmd, args)
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown && strings.Contains(cmd.Use, "[-- ") {
			err = fmt.Errorf(`%w; the agent's own flags go after "--"`, err)
		}
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	connected := func(commands ...*cobra.Command) []*cobra.Command {
		for _, cmd := range commands {
			cmd.Flags().StringVar(&a.relayURL, "relay", "", "reach the relay at this `URL` instead")
			fromVariables(cmd.Flags(), "relay")
			a.trust.register(cmd.Flags())
		}
		return commands
	}
	group("Host an agent:", connected(append(a.presetCommands(), a.demoCommand(), a.runCommand())...)...)
	group("Watch and steer:", connected(a.watchCommand(), a.sendCommand(), a.approveCommand(), a.denyCommand(), a.interruptCommand())...)
	group("Start from anywhere:", connected(a.daemonCommand(), a.machinesCommand(), a.startSessionCommand(), a.stopSessionCommand(), a.resumeSessionCommand())...)
	group("Manage sessions:", append(connected(a.lsCommand(), a.exportCommand(), a.rmCommand(), a.syncCommand()), a.searchCommand())...)
	group("Share and present:", append(connected(a.shareCommand(), a.linksCommand(), a.unshareCommand()), a.pauseCommand(), a.unpauseCommand())...)
	devices := a.devicesCommand()
	devices.AddCommand(connected(a.revokeDeviceCommand(), a.resetKeyCommand())...)
	group("Use a team's relay:", append(connected(a.keepingTrust(a.loginCommand()), a.logoutCommand(), a.pairCommand(), devices, a.doctorCommand()), a.relayCommand())...)
	root.AddCommand(&cobra.Command{Use: "version", Hidden: true, Args: takes(0, 0), Run: func(*cobra.Command, []string) {
		fmt.Fprintln(a.stdout, "perch version", version())
	}})
	return root
}

// release is the version that "make dist" stamps in.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// say writes one message for the user to standard error. Messages quote relays,
// hosts and agents, so they are made inert.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stderr, "perch: "+tui.Text(fmt.Sprintf(format, args...)))
}

// open opens the state folder. It touches no network.
func (a *app) open() (err error) {
	if a.client != nil {
		return nil
	}
	a.client, err = client.Open(client.Options{
		Home:            expandHome(variableText("PERCH_HOME")),
		RelayURL:        a.relayURL,
		CAFile:          a.trust.caFile,
		AllowPlaintext:  a.trust.allowPlaintext,
		StartLocalRelay: func(ctx context.Context) error { return a.local.Start(ctx) },
	})
	if err != nil {
		return err
	}
	local, err := a.client.Local()
	if err != nil {
		return err
	}
	a.local = localrelay.New(local)
	return nil
}

// resolve opens the state folder and finds the session that an argument names.
func (a *app) resolve(ctx context.Context, argument string) (*client.Remote, error) {
	if err := a.open(); err != nil {
		return nil, err
	}
	return a.client.Resolve(ctx, argument)
}

// sessions opens the state folder and lists the user's sessions.
func (a *app) sessions(ctx context.Context) ([]client.SessionInfo, error) {
	if err := a.open(); err != nil {
		return nil, err
	}
	return a.client.Sessions(ctx)
}
