package cli

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

// A login is one run of perch login.
type login struct {
	*app
	client.LoginOptions
	noBrowser bool
	timeout   time.Duration
}

func (a *app) loginCommand() *cobra.Command {
	l := &login{app: a}
	cmd := &cobra.Command{
		Use:   "login [URL|LINK]",
		Short: "Sign this machine in to a relay",
		Long: `With a relay's URL, signs in through its single sign-on; with nothing, does that
again. With a link from "perch relay invite" or "perch pair", signs in with the
link; "-" reads it from standard input. New sessions then go to that relay.
Earlier ones are uploaded only by "perch sync".`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return l.run(cmd.Context(), strings.Join(args, "")) },
	}
	cmd.Flags().BoolVar(&l.noBrowser, "no-browser", false, "sign on in a browser elsewhere, and paste its result here")
	cmd.Flags().BoolVar(&l.ResetKey, "reset-key", false, "if you have lost every device: start over with a new key, and revoke the others")
	cmd.Flags().Var((*label)(&l.DeviceName), "name", "call this device `NAME` (default: the machine's)")
	timeoutFlag(cmd, &l.timeout, relayTimeout)
	return cmd
}

func (l *login) run(ctx context.Context, text string) error {
	if err := l.open(); err != nil {
		return err
	}
	finish := l.client.LoginWith
	if isLink := regexp.MustCompile(`#|%23|/(login|pair)\W*$`).MatchString(text); !isLink {
		signOn, err := get(ctx, l.timeout, func(ctx context.Context) (*client.SignOn, error) { return l.client.StartSignOn(ctx, text) })
		if errors.Is(err, client.ErrNotLoggedIn) {
			return errors.New(`this machine is not logged in yet, so give a link from "perch relay invite" or "perch pair", or the URL of a relay that has single sign-on`)
		} else if err != nil {
			return err
		}
		if text, err = l.awaitCode(ctx, signOn); err != nil {
			return err
		}
		finish = signOn.Finish
	}
	return within(ctx, l.timeout, func(ctx context.Context) error {
		identity, err := finish(ctx, text, l.LoginOptions)
		if err == nil {
			l.say("signed in to %s as %s, on the device %s", identity.RelayURL, identity.User, identity.Device)
		}
		return err
	})
}
