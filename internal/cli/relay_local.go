package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) startCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "start",
		Short: "Start the local relay if need be, and print its URL",
		Long:  "Starts the relay that is used with no login. Other commands do that by themselves.",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.open(); err != nil {
				return err
			}
			if err := a.local.Start(cmd.Context()); err != nil {
				return err
			}
			_, err := fmt.Fprintln(a.stdout, a.local.URL())
			return err
		},
	}
}

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the local relay",
		Long:  "Stops the local relay. Agents go on, and their viewers catch up when a new command starts it again.",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.open(); err != nil {
				return err
			}
			wasRunning, err := a.local.Stop(cmd.Context())
			if err == nil && !wasRunning {
				a.say("the local relay was not running")
			}
			return err
		},
	}
}

// localCommand is the local relay's own process.
func (a *app) localCommand() *cobra.Command {
	var idle time.Duration
	cmd := &cobra.Command{
		Use:    "local",
		Hidden: true,
		Args:   takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.open(); err != nil {
				return err
			}
			return a.local.Serve(cmd.Context(), idle)
		},
	}
	durationFlag(cmd.Flags(), &idle, "idle", 10*time.Minute, "exit after this long with no host or viewer")
	fromVariables(cmd.Flags(), "idle")
	return cmd
}
