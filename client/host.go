package client

import (
	"context"
	"errors"
	"sync"

	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// ErrUnsynced means that a session ended before the relay had all of it.
var ErrUnsynced = errors.New("the relay lacks the session's last events; they are safe in the journal, and perch sync uploads them")

// HostOptions configures a Host.
type HostOptions struct {
	// Title defaults to the first prompt's first line.
	Title string
	// Folder is where the agent works. The default is the current folder.
	Folder string
	// SSH is the machine that Folder is on and the agent runs on, if not this one.
	SSH string
	// Origin is the folder that Folder is a worktree of. Continue looks for the
	// session there even after the worktree has gone.
	Origin string
	// Continue takes up the latest session of the folder or its git worktrees, and
	// Resume the one with this id or prefix: same id and links, and the numbering
	// goes on. With no Folder, the agent works where the session did.
	Continue bool
	Resume   string
	// ID hosts the session with an id from NewSessionID, whether or not it has run.
	ID string
	// Daemon takes up the folder's daemon session, or begins it. Continue and
	// Resume pass such sessions over.
	Daemon bool
	// First is a prompt to take before any other, unless the session has had a
	// command with its id.
	First Input
	// OutboundOnly refuses every command from outside, the owner's too. Host.Do still works.
	// A continued session stays so, unless Steerable is set.
	OutboundOnly, Steerable bool
	// NoMask sends what looks like a secret as it is.
	NoMask bool
	// Attended means that somebody can answer requests at the agent's terminal.
	Attended bool
	// Console means that somebody can answer them through Host.Do.
	Console bool
	// OnStatus is told of each change, one call at a time. It must not block.
	OnStatus func(HostStatus)
}

// A Host runs one agent and owns its session.
type Host struct {
	client  *Client
	session *Session
	uplink  *uplink
	status  *statusBoard

	// followers is held for reading while Follow reads the journal.
	followers sync.RWMutex
	closed    bool

	done     chan struct{}
	exitCode int
	err      error
}

// Host starts an agent at once, and relays its session whenever the relay can be
// reached. The agent stops when ctx ends. Call Wait in any case.
func (c *Client) Host(ctx context.Context, agent Agent, options HostOptions) (*Host, error) {
	status := &statusBoard{report: options.OnStatus}
	session, uplink, err := c.openSession(ctx, options, status)
	if err != nil {
		return nil, err
	}
	h := &Host{client: c, session: session, uplink: uplink, status: status, done: make(chan struct{})}
	go h.run(ctx, agent)
	return h, nil
}

// ID returns the session's id. It changes only if the relay holds another
// history under it, which OnStatus reports.
func (h *Host) ID() string { return h.session.ID() }

// OutboundOnly reports whether the session refuses commands from outside.
func (h *Host) OutboundOnly() bool { return h.session.outboundOnly }

// Unreadable returns how many commands have come that could not be unsealed:
// damaged or forged ones. They leave no trace in the session.
func (h *Host) Unreadable() int {
	h.session.mu.Lock()
	defer h.session.mu.Unlock()
	return h.session.unreadable
}

// Wait returns after the agent has exited and the session has been flushed. The
// error tells of the agent's failure, or wraps ErrUnsynced, or both.
func (h *Host) Wait() (exitCode int, err error) {
	<-h.done
	return h.exitCode, h.err
}

func (h *Host) run(ctx context.Context, agent Agent) {
	defer close(h.done)
	// These outlive the agent, to flush what it said last.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	tasks.Go(func() { _ = h.uplink.run(background) }) // The status board has its error.
	tasks.Go(func() { h.watchDisk(background) })
	tasks.Go(func() { h.watchGit(background) })
	tasks.Go(func() { h.session.pauseMarks.keepSaving(background) })
	if !h.session.journal.Meta().Daemon {
		tasks.Go(h.listenForPauses(background))
	}

	end := &sessionv1.End{}
	if h.err = h.runAgent(ctx, agent); h.err != nil {
		h.exitCode = 1
		var exit interface{ ExitCode() int }
		if errors.As(h.err, &exit) {
			h.exitCode = exit.ExitCode()
		}
		// An agent that dies of being stopped has not failed.
		if ctx.Err() == nil {
			end.ExitCode, end.Message = int32(h.exitCode), h.err.Error()
		}
	}
	h.session.awaitImport()
	h.session.change(func(r *rules.Session) {
		h.session.reportDropped()
		r.End(end)
	})
	head, _ := h.session.progress()
	flushed := h.uplink.awaitStored(head)
	if flushed {
		h.uplink.hangUp()
	}
	stop()
	tasks.Wait()
	h.err = errors.Join(h.err, h.session.pauseMarks.save())

	h.followers.Lock()
	defer h.followers.Unlock()
	h.closed = true
	if err := h.session.journal.Close(); err != nil {
		h.err = errors.Join(h.err, err)
	} else if !flushed && !h.session.journal.Meta().NeverRan {
		h.err = errors.Join(h.err, ErrUnsynced)
	}
}
