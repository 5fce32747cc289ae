// Package daemon starts, stops and resumes sessions for the owner's devices.
//
// A [Daemon] is a client.Agent, hosted like any other: its state lists what it
// offers and runs, its log tells what it has done, and its host judges its
// commands, so that none runs twice. Each session that it starts has a host of
// its own in the same process.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Options is all that a daemon will do. No command can add to it.
type Options struct {
	// Name tells a machine's daemons apart. One that is restarted under its name
	// keeps its session, and offers those that it ran.
	Name string
	// Folders are trusted: an agent runs the hooks and settings that it finds there.
	Folders []string
	Agents  []Agent
	// Spawn defaults to the folder itself.
	Spawn sessionv1.Daemon_Spawn
	// MaxSessions defaults to 32.
	MaxSessions int
	// AllowSkipPermissions lets commands switch an agent's permission checks off.
	AllowSkipPermissions bool
}

// An Agent is one that a daemon offers.
type Agent struct {
	Name string
	New  func() client.Agent
	// NewUnchecked, if set, makes one with its permission checks off.
	NewUnchecked func() client.Agent
}

// A Daemon runs sessions. Host it once, with its HostOptions, then Close it.
type Daemon struct {
	client  *client.Client
	options Options
	lock    *flock.Flock
	// dir holds its records, and worktrees those of every daemon here.
	dir, worktrees string
	// repositories is held to add or remove a worktree, which git cannot do safely
	// twice at once.
	repositories sync.Mutex

	// Set by Start.
	life    context.Context //nolint:containedctx // Sessions outlive the commands that start them.
	quit    context.CancelFunc
	session *client.Session
	runs    sync.WaitGroup

	mu      sync.Mutex
	entries []*entry // the latest started or resumed last
	working int      // the entries that take up room
	used    bool     // a session has been started or resumed
	failure error    // the single session's
}

// Open checks the options, and reads what an earlier daemon of this name left.
func Open(ctx context.Context, c *client.Client, options Options) (_ *Daemon, err error) {
	if options, err = checked(ctx, options); err != nil {
		return nil, err
	}
	d := &Daemon{client: c, options: options, dir: c.Path("daemons", cmp.Or(options.Name, "default"))}
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, err
	}
	state, err := resolved(c.Path())
	if err != nil {
		return nil, err
	}
	d.worktrees = filepath.Join(state, "worktrees")
	d.lock = flock.New(filepath.Join(d.dir, "lock"))
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("a daemon is already running here; stop it, or give this one a --name of its own")
	}
	if d.entries, err = d.load(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close lets another daemon take this one's name.
func (d *Daemon) Close() error { return d.lock.Close() }

// Folders returns the trusted folders, as absolute paths with no symlinks.
func (d *Daemon) Folders() []string { return slices.Clone(d.options.Folders) }

// HostOptions returns the options to host the daemon with.
func (d *Daemon) HostOptions() client.HostOptions {
	machine, _ := os.Hostname()
	return client.HostOptions{Daemon: true, Folder: d.dir, Title: fit.Prefix(cmp.Or(d.options.Name, machine), limits.Name)}
}

// Start implements client.Agent.
func (d *Daemon) Start(ctx context.Context, session *client.Session) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.life, d.quit = context.WithCancel(ctx)
	d.session = session
	d.publish()
	return nil
}

// Handle implements client.Agent.
func (d *Daemon) Handle(_ context.Context, input client.Input) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return errors.New("the daemon is shutting down")
	}
	defer d.publish()
	switch body := input.GetBody().(type) {
	case *sessionv1.Command_StartSession:
		return d.start(input, body.StartSession)
	case *sessionv1.Command_StopSession:
		return d.stop(input, body.StopSession.GetSessionId())
	case *sessionv1.Command_ResumeSession:
		return d.resume(input, body.ResumeSession.GetSessionId())
	}
	return errors.New("a daemon only starts, stops and resumes sessions")
}

// Wait implements client.Agent. It returns once every session has ended and has
// been flushed.
func (d *Daemon) Wait() error {
	<-d.life.Done()
	d.mu.Lock()
	for _, e := range d.waiting() {
		d.end(e, "The daemon shut down while this waited.")
	}
	d.publish()
	d.mu.Unlock()
	d.runs.Wait()
	return d.failure
}

// publish brings the state up to date, under mu.
func (d *Daemon) publish() {
	state := &sessionv1.Daemon{Folders: d.options.Folders, Spawn: d.options.Spawn, MaxSessions: uint32(d.options.MaxSessions)}
	for _, agent := range d.options.Agents {
		state.Agents = append(state.Agents, &sessionv1.Daemon_Offer{Name: agent.Name, CanSkipPermissions: d.canSkip(agent)})
	}
	earlier := 0
	for _, e := range slices.Backward(d.entries) {
		if e.status == ended {
			if earlier == limits.EarlierSessions || d.offers(e) != nil {
				continue
			}
			earlier++
		}
		state.Sessions = append(state.Sessions, e.describe())
	}
	d.session.Describe(func(agent *sessionv1.Agent) {
		agent.Name, agent.Daemon = "daemon", state
		agent.Capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_RUN_SESSIONS}
	})
}

func (d *Daemon) canSkip(agent Agent) bool {
	return d.options.AllowSkipPermissions && agent.NewUnchecked != nil
}

// tell adds a line about a session to the daemon's own log.
func (d *Daemon) tell(level sessionv1.Notice_Level, session, format string, args ...any) {
	d.session.Notice(level, fmt.Sprintf("%.8s: %s", session, fmt.Sprintf(format, args...)))
}
