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
	var options client.LogoutOptions
	cmd := &cobra.Command{
		Use:   "logout",
		Short: "Sign this machine out, and revoke the links that it made",
		Long: `New sessions then use the local relay. Journals stay on this machine. The account
key is removed if perch is signed in on another of your machines. A browser does not
count, since its storage may have been cleared.`,
		Args: takes(0, 0),
	}
	cmd.Flags().BoolVar(&force, "force", false, "forget the login even if the relay cannot be told")
	cmd.Flags().BoolVar(&options.KeepKey, "keep-key", false, "leave the account key on this machine in any case")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		if err := a.open(); err != nil {
			return err
		}
		switch keyRemoved, err := a.client.Logout(ctx, options); {
		case err == nil && keyRemoved:
			a.say(`signed out, and removed the account key; "perch pair" on another of your devices brings it back`)
			return nil
		case err == nil:
			a.say("signed out; the account key stays in %s", a.client.Path("keys.json"))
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
