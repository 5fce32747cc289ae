package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/tui"
	"github.com/perch/perch/relay"
)

// operatorCommand completes a command that takes a node's settings.
func (a *app) operatorCommand(cmd *cobra.Command, run func(context.Context, relay.Config, []string) error) *cobra.Command {
	var flags nodeFlags
	flags.register(cmd)
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		config, err := a.nodeConfig(&flags)
		if err != nil {
			return err
		}
		return run(ctx, config, args)
	})
}

func (a *app) usersCommand() *cobra.Command {
	list := a.operatorCommand(&cobra.Command{
		Use:   "users",
		Short: "List a relay's users",
		Long:  "Lists a relay's users. Give it the node's settings; the node may be running.",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, config relay.Config, _ []string) error {
		// A mistyped folder would be made, and show no users.
		if _, err := os.Stat(config.DataDir); config.DataDir != "" && errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("no relay has kept its data in %s; give the node's own --data or --redis", config.DataDir)
		}
		users, err := relay.Users(ctx, config)
		if err != nil {
			return err
		}
		return listFormat[relay.User]{
			header: []string{"USER", "DEVICES", "LAST SIGN-ON"}, none: `nobody has signed in yet; "perch relay invite NAME" lets somebody in`,
			cells: func(user relay.User) []string {
				last := "invited"
				if !user.SignedIn.IsZero() {
					last = clock(user.SignedIn)
				}
				return []string{user.Name, strconv.Itoa(user.Devices), last}
			},
		}.print(a, users)
	})
	list.AddCommand(a.operatorCommand(&cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a user, with their devices, links and sessions",
		Args:  takes(1, 1),
	}, func(ctx context.Context, config relay.Config, args []string) error {
		err := relay.RemoveUser(ctx, config, args[0])
		if err == nil {
			a.say("removed %s", args[0])
		}
		return err
	}))
	return list
}

func (a *app) inviteCommand() *cobra.Command {
	return a.operatorCommand(&cobra.Command{
		Use:   "invite NAME",
		Short: "Print a single-use login link",
		Long:  "Prints a link that signs one device in as NAME. Give it the node's settings; the node may be running.",
		Args:  takes(1, 1),
	}, func(ctx context.Context, config relay.Config, args []string) error {
		link, err := relay.Invite(ctx, config, args[0])
		if err != nil {
			return err
		}
		if _, err = fmt.Fprintln(a.stdout, link); err == nil && tui.IsTerminal(a.stdout) {
			a.say(`%s gives that link to "perch login", or opens it in a browser; it works once, for 7 days`, args[0])
		}
		return err
	})
}
