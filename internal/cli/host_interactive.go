package cli

import (
	"context"
	"os"
	"os/signal"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui/screen"
)

// atKeyboard reports whether a headless host can show the full screen.
func (a *app) atKeyboard() bool {
	return a.stdinIsTerminal() && screen.Fits(a.stdout)
}

// interact gives the terminal to a host's screen until ctx ends, and stops the
// agent if the user leaves first.
func (a *app) interact(ctx context.Context, ui *screen.Screen, host *client.Host, stopAgent func()) {
	switch err := ui.Run(ctx, a.stdout, screen.Hosting(host)); {
	case err != nil:
		a.say("%v; the agent goes on, and \"perch watch %.8s\" shows it", err, host.ID())
	case ctx.Err() == nil:
		// That was the Ctrl-C that winds down in order; the next ends the process.
		signal.Reset(os.Interrupt)
		a.say("stopping the agent")
		stopAgent()
	}
}
