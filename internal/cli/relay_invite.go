package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/perch/perch/relay"
)

func (a *app) inviteCommand() *cobra.Command {
	return a.operatorCommand(&cobra.Command{
		Use:   "invite NAME",
		Short: "Print a single-use login link",
		Long:  "Prints a link that signs one device in as NAME. Give it the node's settings; the node may be running.",
		Args:  takes(1, 1),
	}, func(ctx context.Context, config relay.Config, args []string) error {
		link, err := relay.Invite(ctx, config, args[0])
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, link)
		}
		return err
	})
}
