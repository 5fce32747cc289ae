package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause [SESSION]",
		Short: "Stop recording a session that is hosted on this machine",
		Long: `The agent goes on, but nothing that it does until "perch unpause" is ever stored
or sent. It needs no relay. SESSION can be left out when just one is running.`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.setPaused(cmd.Context(), args, true, `session %.8s is paused; "perch unpause" lets it go on`)
		},
	}
}

func (a *app) unpauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unpause [SESSION]",
		Short: "Let a paused session go on",
		Args:  takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.setPaused(cmd.Context(), args, false, "session %.8s is live")
		},
	}
}

func (a *app) setPaused(ctx context.Context, args []string, paused bool, done string) error {
	if err := a.open(); err != nil {
		return err
	}
	hosts, err := a.client.RunningHosts(ctx)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		session, err := a.client.FindJournal(args[0])
		if err != nil {
			return err
		}
		hosts = slices.DeleteFunc(hosts, func(host client.RunningHost) bool { return host.Session != session })
	}
	switch {
	case len(hosts) == 0:
		return errors.New("no such host is running on this machine; run this where the agent runs")
	case len(hosts) > 1:
		var ids string
		for _, host := range hosts {
			ids += fmt.Sprintf(" %.8s", host.Session)
		}
		return fmt.Errorf("%d sessions are running; name one:%s", len(hosts), ids)
	}
	if err := hosts[0].SetPaused(ctx, paused); err != nil {
		return fmt.Errorf("the host did not confirm: %w", err)
	}
	a.say(done, hosts[0].Session)
	if warning := hosts[0].Warning; warning != "" {
		return fmt.Errorf("%s; the host keeps trying", warning)
	}
	return nil
}
