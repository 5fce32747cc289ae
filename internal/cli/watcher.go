package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

var errNoEvents = errors.New("the relay has none of this session's events; try again when its host is online")

// A display shows a session to a person or a script.
type display interface {
	Event(*sessionv1.Event)
	Draft(*sessionv1.Draft)
	Reset(cause error)
	Flush() error
}

// show passes an update on, and flushes once a frame so that bursts stay cheap.
func show(d display, update client.Update) error {
	switch {
	case update.Event != nil:
		d.Event(update.Event)
	case update.Draft != nil:
		d.Draft(update.Draft)
	case update.Reset != nil:
		d.Reset(update.Reset)
	case update.Drained:
		return d.Flush()
	}
	return nil
}

// A watcher shows one viewer's updates and decides when there is no more to see.
type watcher struct {
	app     *app
	display display
	follow  bool
	from    uint64
	done    chan error

	// Owned by the viewer's goroutine.
	opened     *client.Opened
	seen       uint64 // the last number shown, or skipped by --from
	ended      bool
	link       client.LinkStatus
	outage     outage
	saidAway   bool
	finished   bool
	everOpened bool
}

func newWatcher(a *app) *watcher {
	return &watcher{app: a, done: make(chan error, 1), outage: outage{app: a, meanwhile: "; trying again"}}
}

func (w *watcher) wait(ctx context.Context, viewer *client.Viewer) error {
	select {
	case err := <-w.done:
		return err
	case <-viewer.Done():
		return errors.Join(viewer.Err(), w.display.Flush())
	case <-ctx.Done():
		return nil
	}
}

func (w *watcher) update(update client.Update) {
	if w.finished {
		return
	}
	switch {
	case update.Opened != nil:
		w.open(update.Opened)
	case update.Event != nil:
		if !w.follow && w.opened.Head > 0 && update.Event.GetSeq() > w.opened.Head {
			return
		}
		w.advance(update.Event)
	case update.Reset != nil:
		w.opened = nil
	case update.Link != nil:
		w.link = *update.Link
		// A failure to open is the command's one error, not news of its own.
		if w.everOpened {
			w.outage.report(w.link.Connected, w.link.Problem)
		}
	}
	err := show(w.display, update)
	if err == nil && !update.Drained && update.Link == nil {
		return
	}
	if err != nil || w.complete() {
		w.finished = true
		w.done <- cmp.Or(err, w.display.Flush())
		return
	}
	w.reportHost()
}

func (w *watcher) open(opened *client.Opened) {
	w.opened, w.everOpened, w.seen = opened, true, max(w.from, 1)-1
	w.ended = opened.State.GetState().GetStatus() == sessionv1.State_STATUS_ENDED
	if w.from != 0 && opened.First > w.from {
		w.app.say("the relay no longer keeps the events before number %d; the host's journal has them", opened.First)
	}
}

func (w *watcher) advance(event *sessionv1.Event) {
	if w.from == 0 && w.seen == 0 && event.GetSeq() > 1 {
		w.app.say("showing the latest events; --from 1 shows them all")
		// An open request must be on the first screen, however old it is.
		for _, pinned := range w.opened.Pinned {
			if pinned.GetSeq() < event.GetSeq() {
				w.display.Event(pinned)
			}
		}
	}
	w.seen = event.GetSeq()
	if state := event.GetState(); state != nil {
		w.ended = state.GetStatus() == sessionv1.State_STATUS_ENDED
	}
}

func (w *watcher) caughtUp() bool { return w.opened != nil && w.seen >= w.opened.Head }

// complete reports whether there is no more to see. An end does not count while
// a host is online, since that host may be continuing the session.
func (w *watcher) complete() bool {
	switch {
	case !w.caughtUp():
		return false
	case w.follow:
		return w.ended && w.link.Connected && !w.link.HostOnline
	}
	return w.opened.Head > 0 || w.seen > 0
}

func (w *watcher) reportHost() {
	if !w.caughtUp() || max(w.opened.Head, w.seen) == 0 || !w.link.Connected || w.saidAway == !w.link.HostOnline {
		return
	}
	if w.saidAway = !w.link.HostOnline; w.saidAway {
		w.app.say("the host is offline; waiting for it")
	} else {
		w.app.say("the host is online")
	}
}
