package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

func (a *app) rmCommand() *cobra.Command {
	var diskOnly, relayOnly bool
	cmd := &cobra.Command{
		Use:   "rm SESSION",
		Short: "Remove a session from the relay and from this machine",
		Long: `Removes a session and its links from the relay, then its journal from this machine.
This cannot be undone. The agent's own transcript is not touched, nor is the journal
on another machine that hosted the session, from which perch sync would bring it back.`,
		Args: takes(1, 1),
	}
	cmd.Flags().BoolVar(&diskOnly, "disk-only", false, "remove only the journal, and leave the relay's copy and links")
	cmd.Flags().BoolVar(&relayOnly, "relay-only", false, "remove only the relay's copy and links; perch sync brings the copy back")
	cmd.MarkFlagsMutuallyExclusive("disk-only", "relay-only")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) (err error) {
		session, removed := args[0], "session"
		if err := a.open(); err != nil {
			return err
		}
		switch {
		case diskOnly:
			removed = "this machine's journal of session"
			session, err = a.client.RemoveJournal(session)
		case relayOnly:
			removed = "the relay's copy of session"
			session, err = a.client.RemoveFromRelay(ctx, session)
		default:
			session, err = a.client.Remove(ctx, session)
		}
		if errors.Is(err, client.ErrHosted) {
			return fmt.Errorf("session %s is running; stop it first", session)
		} else if err == nil {
			a.say("removed %s %s", removed, session)
		}
		return err
	})
}
