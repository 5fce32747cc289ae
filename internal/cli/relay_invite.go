package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/perch/perch/relay"
)

func (a *app) inviteCommand() *cobra.Command {
	var flags nodeFlags
	cmd := &cobra.Command{
		Use:   "invite NAME",
		Short: "Print a single-use login link",
		Long:  "Prints a link that signs one device in as NAME. Give it the node's settings; the node may be running.",
		Args:  takes(1, 1),
	}
	flags.register(cmd)
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		config, err := a.nodeConfig(&flags)
		if err != nil {
			return err
		}
		link, err := relay.Invite(ctx, config, args[0])
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, link)
		}
		return err
	})
}
