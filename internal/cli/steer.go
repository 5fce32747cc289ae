package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

// openViewer tries for as long as ctx lasts. A person is told why it takes so long.
func (a *app) openViewer(ctx context.Context, session string, options client.WatchOptions) (*client.Viewer, error) {
	if deadline, bounded := ctx.Deadline(); bounded && time.Until(deadline) > relayTimeout && tui.IsTerminal(a.stderr) {
		impatient := time.AfterFunc(relayTimeout/2, func() {
			a.say("no answer from the relay yet; trying for %v more", time.Until(deadline).Round(time.Second))
		})
		defer impatient.Stop()
	}
	remote, err := a.resolve(ctx, session)
	if err != nil {
		return nil, err
	}
	return remote.Watch(ctx, options)
}

// follow opens a viewer that outlasts its timeout.
func (a *app) follow(ctx context.Context, timeout time.Duration, session string, options client.WatchOptions) (*client.Viewer, error) {
	return get(ctx, timeout, func(ctx context.Context) (*client.Viewer, error) { return a.openViewer(ctx, session, options) })
}

// steer opens a session for as long as it takes to send one command. If no
// receipt comes in time, the error ends with fate: what may still happen.
func (a *app) steer(ctx context.Context, session, fate string, send func(*client.Viewer) error) error {
	viewer, err := a.openViewer(ctx, session, client.WatchOptions{Tail: 1})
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
