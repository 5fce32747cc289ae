package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

func (a *app) pairCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "pair",
		Short: "Sign in a phone or another machine, and give it your keys",
		Long: `Shows a link that works once, for ten minutes. Scan it with a phone, or give it to
"perch login" on another machine. Whoever uses it can read and steer all your
sessions. When piped, it prints the link alone and does not wait.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.open(); err != nil {
				return err
			}
			pairing, err := get(cmd.Context(), timeout, a.client.Pair)
			if errors.Is(err, client.ErrNotLoggedIn) {
				return errors.New("pairing needs a relay that you are logged in to (perch login); without one, host with --lan and scan the session's code")
			} else if err != nil {
				return err
			}
			return a.showPairing(cmd.Context(), pairing)
		},
	}
	timeoutFlag(cmd, &timeout, relayTimeout)
	return cmd
}

func (a *app) showPairing(ctx context.Context, pairing *client.Pairing) error {
	exposes := "the link works once, until " + clock(pairing.Expires) + "; whoever uses it can read and steer all your sessions"
	if err := a.showLink(pairing.URL, exposes); err != nil || !tui.IsTerminal(a.stdout) {
		return err
	}
	waiting, cancel := context.WithDeadline(ctx, pairing.Expires)
	defer cancel()
	device, err := pairing.Wait(waiting)
	switch {
	case err == nil:
		a.say("paired with %s; if that is not yours, run \"perch devices reset-key\"", tui.Line(device.GetName()))
	case ctx.Err() != nil:
		return errors.New("stopped waiting; the link works until it expires")
	case waiting.Err() != nil:
		return errors.New(`the link has expired unused; run "perch pair" again`)
	}
	return err
}
