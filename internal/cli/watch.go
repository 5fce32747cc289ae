package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
	"github.com/perch/perch/internal/tui/screen"
)

// watchTail is how many events a person sees first, so that a long session
// opens as quickly as a short one.
const watchTail = 300

func (a *app) watchCommand() *cobra.Command {
	var options client.WatchOptions
	var asJSON, noFollow bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "watch [SESSION]",
		Short: "Show a session as it happens",
		Long: `On a terminal, shows a session full-screen, where you can prompt and answer it.
With no SESSION it offers a list. Piped, and with --json, --from or --no-follow,
it prints the session from the start, and follows it until it ends.`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				if !screen.Fits(a.stdout) {
					return errors.New(`name a session; "perch ls" lists them`)
				}
				session, err := a.pickSession(cmd.Context(), timeout)
				if session == "" {
					return err
				}
				args = []string{session}
			}
			if !asJSON && !noFollow && options.From == 0 && screen.Fits(a.stdout) {
				return a.watchOnScreen(cmd.Context(), timeout, args[0], options)
			}
			w := newWatcher(a)
			w.follow = !noFollow
			defer w.outage.stop()
			if w.display = tui.NewPrinter(a.stdout, tui.StyleOf(a.stdout)); asJSON {
				w.display = tui.NewJSONPrinter(a.stdout)
			}
			if options.From == 0 && (asJSON || noFollow || !tui.IsTerminal(a.stdout)) {
				options.From = 1
			}
			w.from, options.Tail, options.OnUpdate = options.From, watchTail, w.update

			viewer, err := a.follow(cmd.Context(), timeout, args[0], options)
			if err != nil {
				return err
			}
			defer viewer.Close()
			if noFollow && viewer.State() == nil {
				return errNoEvents
			}
			return w.wait(cmd.Context(), viewer)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.ViewerOnly, "viewer-only", false, "read only, whatever the device or link may do")
	flags.BoolVar(&asJSON, "json", false, "print each event as a line of JSON")
	flags.Uint64Var(&options.From, "from", 0, "start at event `N`")
	flags.BoolVar(&noFollow, "no-follow", false, "stop at the last event that the relay has now")
	timeoutFlag(cmd, &timeout, relayTimeout)
	return cmd
}
