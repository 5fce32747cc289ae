package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// stoppedBy is the cause of a run's end by a command.
type stoppedBy string

func (s stoppedBy) Error() string { return "stopped by " + string(s) }

// A run is one session's time with an agent. It is also the client.Agent that
// the session's host runs, wrapped round the real one.
type run struct {
	client.Agent
	daemon *Daemon
	entry  *entry
	life   context.Context //nolint:containedctx // It tells a stop from an agent's own end.
	// makeRoom lets the next run start.
	makeRoom func()

	// news is how the session differs from the one that was to be resumed.
	news []string
	// Once there is a host, these are its goroutine's until it has ended.
	session *client.Session
	failure error
}

// newRun is called under mu.
func (d *Daemon) newRun(e *entry) *run {
	r := &run{daemon: d, entry: e}
	r.life, e.cancel = context.WithCancelCause(d.life)
	agent, _ := d.agentNamed(e.Agent) // The command checked it.
	if e.SkipPermissions && d.canSkip(agent) {
		r.Agent = agent.NewUnchecked()
	} else {
		r.Agent = agent.New()
	}
	r.makeRoom = sync.OnceFunc(func() {
		r.change(func(e *entry) {
			e.status = stopping
			d.working--
			d.admit()
		})
	})
	return r
}

// change edits the run's entry, publishes it, and returns a copy of its record.
func (r *run) change(edit func(*entry)) record {
	d := r.daemon
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(r.entry)
	d.publish()
	return r.entry.record
}

func (r *run) record() record {
	r.daemon.mu.Lock()
	defer r.daemon.mu.Unlock()
	return r.entry.record
}

func (r *run) run() {
	d := r.daemon
	err := r.host()
	r.makeRoom()
	r.change(func(e *entry) {
		e.cancel(nil)
		if err == nil {
			d.tell(sessionv1.Notice_LEVEL_INFO, e.Session, "ended")
			d.end(e, "")
		} else {
			d.tell(sessionv1.Notice_LEVEL_ERROR, e.Session, "%v", err)
			d.end(e, err.Error())
		}
		if d.options.Spawn == sessionv1.Daemon_SPAWN_SINGLE {
			d.failure = err
			d.quit()
		}
	})
}

// host runs the session to its end, and returns why it failed or never began.
func (r *run) host() error {
	d := r.daemon
	options, err := r.prepare()
	var host *client.Host
	if err == nil {
		host, err = d.client.Host(r.life, r, options)
	}
	if err != nil {
		// A session that has run may be running elsewhere now, in this worktree.
		if !r.record().Ran {
			r.tidy()
		}
		if r.life.Err() != nil {
			return nil
		}
		return err
	}
	r.change(func(e *entry) {
		if e.status == starting {
			e.status = running
		}
		e.Session, e.Ran = host.ID(), true
		d.keep(e)
		d.tell(sessionv1.Notice_LEVEL_INFO, e.Session, "%s is running in %s", e.Agent, options.Folder)
	})
	if _, err = host.Wait(); errors.Is(err, client.ErrUnsynced) {
		d.tell(sessionv1.Notice_LEVEL_WARNING, host.ID(), "%v", client.ErrUnsynced)
	}
	r.change(func(e *entry) { e.First = nil })
	return r.failure
}

// prepare makes the folder ready, and says how to host the session there.
func (r *run) prepare() (options client.HostOptions, err error) {
	d, was := r.daemon, r.record()
	if err := stillItself(was.Folder); err != nil {
		return options, err
	}
	options = client.HostOptions{ID: was.Session, Title: was.Title, Folder: was.Folder, First: was.First.input(was.Start), OnStatus: r.follow}
	if d.lostJournal(was) {
		r.news = append(r.news,
			fmt.Sprintf("Session %s cannot go on, since its journal has been deleted. This is a new session in the same place.", was.Session))
		options.ID, options.First = "", client.Input{}
	}
	if was.Worktree.Branch != "" {
		options.Origin = was.Folder
		options.Folder, err = r.checkOut(was)
	}
	return options, err
}

// follow keeps up with a session that has had to go on under another id.
func (r *run) follow(status client.HostStatus) {
	if status.Session != r.record().Session {
		r.change(func(e *entry) {
			e.Session, e.First = status.Session, nil
			r.daemon.keep(e)
		})
	}
}

func (r *run) Start(ctx context.Context, session *client.Session) error {
	r.session = session
	daemon := r.daemon.session.ID()
	session.Describe(func(agent *sessionv1.Agent) { agent.DaemonSessionId = daemon })
	for _, text := range r.news {
		session.Notice(sessionv1.Notice_LEVEL_WARNING, text)
	}
	if err := r.Agent.Start(ctx, session); err != nil {
		return r.finish(err)
	}
	return nil
}

func (r *run) Handle(ctx context.Context, input client.Input) error {
	if set := input.GetSetPermissionMode(); set != nil && !keepsChecks(set.GetMode()) && !r.daemon.options.AllowSkipPermissions {
		return errChecksStayOn
	}
	return r.Agent.Handle(ctx, input)
}

func (r *run) Wait() error { return r.finish(r.Agent.Wait()) }

// finish has the last word in the session, between the agent's exit and the End
// event. An agent that was told to stop has not failed.
func (r *run) finish(err error) error {
	r.makeRoom()
	if by, ok := errors.AsType[stoppedBy](context.Cause(r.life)); ok {
		r.session.Notice(sessionv1.Notice_LEVEL_INFO, fmt.Sprintf("Stopped by %s.", string(by)))
	} else if r.life.Err() != nil {
		r.session.Notice(sessionv1.Notice_LEVEL_INFO, "The daemon has shut down. This session can be resumed when it is back.")
	} else {
		r.failure = err
	}
	r.tidy()
	return r.failure
}
