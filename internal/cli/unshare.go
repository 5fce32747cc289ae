package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"
)

func (a *app) unshareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unshare SESSION",
		Short: "Revoke a link, or all of a session's links",
		Long: `Given a link, revokes that link. Given an id, revokes all the session's links,
the one that its host printed included. Pages that use them close at once.`,
		Args: takes(1, 1),
	}
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		remote, err := a.resolve(ctx, args[0])
		if err != nil {
			return err
		}
		revoked, err := remote.Unshare(ctx, remote.LinkID())
		if err == nil {
			a.say("revoked %s", count(len(revoked), "link"))
		}
		return err
	})
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
