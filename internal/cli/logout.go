package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

func (a *app) logoutCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "logout",
		Short: "Sign this machine out, and revoke the links that it made",
		Long:  "New sessions then use the local relay. Keys and journals stay on this machine.",
		Args:  takes(0, 0),
	}
	cmd.Flags().BoolVar(&force, "force", false, "forget the login even if the relay cannot be told")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		if err := a.open(); err != nil {
			return err
		}
		switch err := a.client.Logout(ctx); {
		case err == nil:
			a.say("signed out")
			return nil
		case errors.Is(err, client.ErrNotLoggedIn):
			return err
		case !force:
			return fmt.Errorf("still signed in: %w; --force forgets the login without revoking it", err)
		}
		a.say("the relay was not told, so this device and its links still work there; revoke it from another device")
		return a.client.ForgetLogin()
	})
}
