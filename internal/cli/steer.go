package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
)

func (a *app) openViewer(ctx context.Context, timeout time.Duration, session string, options client.WatchOptions) (viewer *client.Viewer, err error) {
	err = within(ctx, timeout, func(ctx context.Context) error {
		remote, err := a.resolve(ctx, session)
		if err == nil {
			viewer, err = remote.Watch(ctx, options)
		}
		return err
	})
	return viewer, err
}

// steer opens a session for as long as it takes to send one command. If no
// receipt comes in time, the error ends with fate: what may still happen.
func (a *app) steer(ctx context.Context, cmd *cobra.Command, session, fate string, send func(*client.Viewer) error) error {
	// A relay that is down is reported early, unless the user has chosen a wait.
	opening := relayTimeout
	if timeout := cmd.Flag("timeout"); timeout.Changed {
		opening = time.Duration(*timeout.Value.(*duration))
	}
	viewer, err := a.openViewer(ctx, opening, session, client.WatchOptions{Tail: 1})
	if err != nil {
		return err
	}
	defer viewer.Close()
	err = send(viewer)
	if _, settled := errors.AsType[*client.ReceiptError](err); settled || err == nil || ctx.Err() == nil {
		return err
	}
	if !viewer.HostOnline() {
		return fmt.Errorf("%w, and the host is offline; %s", context.Cause(ctx), fate)
	}
	return fmt.Errorf("%w; %s", context.Cause(ctx), fate)
}
