package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

func (a *app) interruptCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "interrupt SESSION", Short: "End the agent's turn and cancel its open requests", Args: takes(1, 1)}
	return oneShot(cmd, hostTimeout, func(ctx context.Context, args []string) error {
		return a.steer(ctx, args[0], "an interrupt lapses after 10 seconds, so send it again", func(viewer *client.Viewer) error {
			_, err := viewer.Interrupt(ctx)
			return err
		})
	})
}
