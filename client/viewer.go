package client

import (
	"context"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/perch/perch/client/internal/drafts"
	"github.com/perch/perch/client/internal/wake"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// hostOnTheWay is how long a session that the relay does not know is waited for.
const hostOnTheWay = 4 * time.Second

// WatchOptions configures a Viewer.
type WatchOptions struct {
	// From is the first number wanted. If it is zero, the viewer starts with the
	// last Tail events, and at least one.
	From uint64
	Tail int
	// ViewerOnly makes a viewer that sends nothing, whatever its role.
	ViewerOnly bool
	// OnUpdate gets every update, in order, on one goroutine, and may be called
	// before Watch returns. Blocking it slows this viewer and nobody else. It must
	// not wait for a receipt or call Close.
	OnUpdate func(Update)
}

// An Update is news of a session. Exactly one field is set.
type Update struct {
	// Event is the next event: never a gap or a repeat, unless a Reset came first.
	Event *sessionv1.Event
	Draft *sessionv1.Draft
	// Opened comes before the first event, and again after a Reset.
	Opened *Opened
	// Reset says why everything shown so far must be forgotten.
	Reset error
	Link  *LinkStatus
	// Drained follows a group of updates: a good moment to flush or redraw.
	Drained bool
}

// Opened describes a session at the moment that it was opened.
type Opened struct {
	// Head is the relay's last number, and First the oldest that it keeps.
	Head, First uint64
	// State is the latest state event, if any, and Pinned the open requests and
	// queued prompts, however old they are.
	State  *sessionv1.Event
	Pinned []*sessionv1.Event
}

// LinkStatus is how well a viewer is in touch.
type LinkStatus struct {
	Connected, HostOnline bool
	// Problem is why it is not connected. It keeps trying.
	Problem error
}

// A Viewer follows one session and steers it. It is safe for concurrent use.
type Viewer struct {
	remote  *Remote
	options WatchOptions
	id      string
	outbox  *outbox
	stop    context.CancelFunc
	done    chan struct{}
	err     error // set before done closes

	// The stream's own.
	cursor *relayv1.Cursor // nil before the first event
	first  uint64          // the number that the first event must have, if known
	ends   drafts.Ends

	changed  wake.Signal
	mu       sync.Mutex
	opened   *Opened
	link     LinkStatus
	role     relayv1.Role
	seen     uint64 // the highest number unsealed
	state    *sessionv1.Event
	requests []*sessionv1.Event
	latest   uint64 // the last event that state and requests reflect
	caughtUp bool
}

// Watch opens a viewer. ctx bounds only the opening: after that the viewer
// reconnects and resumes by itself until Close.
func (r *Remote) Watch(ctx context.Context, options WatchOptions) (*Viewer, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	v := &Viewer{remote: r, options: options, id: uuid.New().String(), stop: stop, done: make(chan struct{})}
	v.outbox = &outbox{remote: r, viewerID: v.id, sender: r.sender, key: r.controlKey}
	go v.run(life)
	if err := v.awaitOpening(ctx); err != nil {
		v.Close()
		return nil, err
	}
	// From here on a lost login is something to wait out, not a mistake to report.
	r.relay.AwaitLogin.Store(!r.IsLink())
	return v, nil
}

func (v *Viewer) awaitOpening(ctx context.Context) error {
	// await returns nil if ready comes to hold, and otherwise why it did not.
	await := func(ctx context.Context, ready func() bool) error {
		var isReady bool
		waitErr := v.changed.Until(ctx, func() bool {
			v.mu.Lock()
			defer v.mu.Unlock()
			isReady = ready()
			return isReady || v.Err() != nil
		})
		switch {
		case isReady:
			return nil
		case waitErr == nil:
			return v.Err()
		case v.Err() == nil:
			v.Close()
			if v.link.Connected {
				return waitErr
			}
		}
		return v.Err()
	}
	if err := await(ctx, func() bool { return v.opened != nil }); err != nil {
		return err
	}
	if !v.remote.IsLink() {
		unknown := relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND,
			"the relay does not know session %s; if it was hosted here, perch sync uploads it", v.remote.id)
		soon, cancel := context.WithTimeoutCause(ctx, hostOnTheWay, unknown)
		defer cancel()
		if err := await(soon, func() bool { return v.opened.Head > 0 || v.seen > 0 || v.link.HostOnline && v.options.From > 1 }); err != nil {
			return err
		}
	}
	// A viewer that is only there to send must know the latest number first.
	return await(ctx, func() bool { return v.caughtUp || v.options.From > 0 || v.options.Tail > 1 })
}

// Close stops the viewer. Commands without a receipt may still reach the host.
func (v *Viewer) Close() {
	v.stop()
	<-v.done
}

// Done closes when the viewer has stopped: after Close, or refused for good.
func (v *Viewer) Done() <-chan struct{} { return v.done }

// Err returns why the viewer stopped, or nil while it runs.
func (v *Viewer) Err() error {
	select {
	case <-v.done:
		return v.err
	default:
		return nil
	}
}

// State returns the session's latest state, or nil if there is none yet.
func (v *Viewer) State() *sessionv1.State {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state.GetState()
}

// Requests returns the open requests, oldest first.
func (v *Viewer) Requests() []*sessionv1.Request {
	v.mu.Lock()
	defer v.mu.Unlock()
	requests := make([]*sessionv1.Request, len(v.requests))
	for i, event := range v.requests {
		requests[i] = event.GetRequest()
	}
	return requests
}

// Role returns what this viewer may do.
func (v *Viewer) Role() relayv1.Role {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.options.ViewerOnly {
		return relayv1.Role_ROLE_VIEW
	}
	return v.role
}

// HostOnline reports whether the relay has heard from the host lately.
func (v *Viewer) HostOnline() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.link.HostOnline
}

// note keeps the state and the open requests, under mu. Events from before the
// opening snapshot's state are history, and change neither.
func (v *Viewer) note(event *sessionv1.Event) {
	v.seen = max(v.seen, event.GetSeq())
	if event.GetSeq() <= v.latest {
		return
	}
	v.latest = event.GetSeq()
	switch body := event.GetBody().(type) {
	case *sessionv1.Event_Request:
		v.requests = append(v.requests, event)
	case *sessionv1.Event_Resolution:
		v.requests = slices.DeleteFunc(v.requests, func(e *sessionv1.Event) bool { return e.GetRequest().GetId() == body.Resolution.GetRequestId() })
	case *sessionv1.Event_State:
		v.state = event
		v.requests = slices.DeleteFunc(v.requests, func(e *sessionv1.Event) bool { return !slices.Contains(body.State.GetOpenRequests(), e.GetSeq()) })
	}
}
