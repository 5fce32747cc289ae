package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Everything in this file runs under mu, and waits for nothing but the disk.

var errChecksStayOn = errors.New("permission checks stay on, unless the daemon is started with --allow-skip-permissions")

func (d *Daemon) start(input client.Input, start *sessionv1.StartSession) error {
	folder, err := d.folderNamed(start.GetFolder())
	if err != nil {
		return err
	}
	agent, err := d.agentNamed(start.GetAgent())
	if err != nil {
		return err
	}
	name, title := strings.TrimSpace(start.GetName()), strings.TrimSpace(start.GetTitle())
	inWorktree := d.options.Spawn == sessionv1.Daemon_SPAWN_WORKTREE
	switch {
	case start.GetSkipPermissions() && !d.options.AllowSkipPermissions:
		return errChecksStayOn
	case start.GetSkipPermissions() && !d.canSkip(agent):
		return fmt.Errorf("the daemon knows no way to start %s with its permission checks off", agent.Name)
	case len(title) > limits.Name:
		return fmt.Errorf("the title is longer than %d bytes", limits.Name)
	case name != "" && !inWorktree:
		return errors.New("a name is for a worktree's branch, and this daemon makes no worktrees")
	}
	if err := checkName(name); err != nil {
		return err
	}
	id, err := d.client.NewSessionID()
	if err != nil {
		return err
	}
	e := &entry{Start: input.GetId(), Session: id, Folder: folder, Agent: agent.Name, SkipPermissions: start.GetSkipPermissions()}
	if prompt := start.GetPrompt(); strings.TrimSpace(prompt) != "" {
		e.First = &first{Text: prompt, SenderID: input.Sender.GetId(), SenderName: input.Sender.GetName()}
	}
	line, _, _ := strings.Cut(strings.TrimSpace(start.GetPrompt()), "\n")
	e.Title = cmp.Or(title, strings.TrimSpace(fit.Prefix(line, limits.Name)), name)
	if inWorktree {
		e.Worktree.Branch = branchPrefix + cmp.Or(name, id[:8])
	}
	return d.enqueue(e, input)
}

func (d *Daemon) resume(input client.Input, session string) error {
	e, err := d.entryOf(session)
	if err != nil {
		return err
	}
	switch e.status {
	case ended:
	case stopping:
		return errors.New("the session is still stopping; resume it in a moment")
	case waiting:
		return errors.New("the session is already waiting its turn")
	default:
		return errors.New("the session is already running")
	}
	if err := d.offers(e); err != nil {
		return err
	}
	return d.enqueue(e, input)
}

func (d *Daemon) stop(input client.Input, session string) error {
	e, err := d.entryOf(session)
	if err != nil {
		return err
	}
	switch e.status {
	case ended:
		return errors.New("the session has already ended")
	case waiting:
		d.tell(sessionv1.Notice_LEVEL_INFO, session, "taken back by %s", input.Sender.GetName())
		d.end(e, "")
	default:
		e.status = stopping
		e.cancel(stoppedBy(input.Sender.GetName()))
	}
	return nil
}

func (d *Daemon) entryOf(session string) (*entry, error) {
	at := slices.IndexFunc(d.entries, func(e *entry) bool { return e.Session == session })
	if at < 0 {
		return nil, fmt.Errorf("this daemon did not start session %.40q", session)
	}
	return d.entries[at], nil
}

// enqueue records a run before anything of it happens, then starts it or lets it wait.
func (d *Daemon) enqueue(e *entry, input client.Input) error {
	if d.used && d.options.Spawn == sessionv1.Daemon_SPAWN_SINGLE {
		return errors.New("this daemon runs a single session, and has it")
	}
	queue, size := d.waiting(), e.First.size()
	for _, other := range queue {
		size += other.First.size()
	}
	if len(queue) >= limits.WaitingStarts || size > limits.Inbox {
		return fmt.Errorf("the daemon is at capacity, and %d starts are waiting already; stop a session first", len(queue))
	}
	next := e.record
	next.Problem, next.Queued = "The daemon went down without warning.", time.Now()
	if err := d.save(next); err != nil {
		return err
	}
	d.used, e.record, e.status, e.command = true, next, waiting, input.GetId()
	d.entries = append(slices.DeleteFunc(d.entries, func(other *entry) bool { return other == e }), e)
	if d.admit(); e.status == waiting {
		d.tell(sessionv1.Notice_LEVEL_WARNING, e.Session, "the daemon is at capacity (%d running); this starts when one ends", d.working)
	}
	return nil
}

// waiting returns the runs that wait for room, in order.
func (d *Daemon) waiting() []*entry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e *entry) bool { return e.status != waiting })
}

// admit starts as many waiting runs as there is room for.
func (d *Daemon) admit() {
	for _, e := range d.waiting() {
		if d.working == d.options.MaxSessions || d.life.Err() != nil {
			return
		}
		d.working++
		e.status = starting
		r := d.newRun(e)
		d.runs.Go(r.run)
	}
}

// end archives a run.
func (d *Daemon) end(e *entry, problem string) {
	const longestProblem = 500
	e.status, e.Problem = ended, fit.Prefix(problem, longestProblem)
	d.keep(e)
}
