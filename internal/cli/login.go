package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login LINK",
		Short: "Sign this machine in to a relay",
		Long: `Signs this machine in with a link from "perch relay invite"; "-" reads it from
standard input. New sessions then go to that relay. Earlier ones are uploaded
only by "perch sync".`,
		Args: takes(1, 1),
	}
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		link, err := a.orStdin(args[0], maxLinkInput)
		if err != nil {
			return err
		}
		if err := a.open(); err != nil {
			return err
		}
		identity, err := a.client.Login(ctx, link)
		if err == nil {
			a.say("signed in to %s as %s", identity.RelayURL, identity.User)
		}
		return err
	})
}
