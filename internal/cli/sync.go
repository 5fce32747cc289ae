package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

// uploadTimeout allows for a whole retained log on a slow link. A sync that it
// cuts short goes on from there the next time.
const uploadTimeout = 10 * time.Minute

func (a *app) syncCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "sync [SESSION]",
		Short: "Upload what this machine's journals hold and the relay lacks",
		Long:  "Uploads what the relay lacks of one session, or of every session hosted on this machine.",
		Args:  takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// One quick look, so that a relay that is down is not waited for once a session.
			if _, err := get(cmd.Context(), timeout, a.sessions); err != nil {
				return err
			}
			if len(args) == 0 {
				return a.syncAll(cmd.Context())
			}
			err := a.sync(cmd.Context(), args[0])
			if err == nil {
				a.say("the session is in sync")
			}
			return err
		},
	}
	timeoutFlag(cmd, &timeout, relayTimeout)
	return cmd
}

// syncAll goes on past a session that fails.
func (a *app) syncAll(ctx context.Context) error {
	journals, failures := a.client.Journals()
	var synced int
	for _, journal := range journals {
		if err := a.sync(ctx, journal.ID); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("session %s: %w", journal.ID, err))
		} else {
			synced++
		}
	}
	a.say("%s in sync", count(synced, "session"))
	return failures
}

func (a *app) sync(ctx context.Context, session string) error {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	// A session that is being hosted is kept in sync by its host.
	return without(a.client.Sync(ctx, session), client.ErrHosted)
}
