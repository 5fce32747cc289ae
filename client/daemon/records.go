package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/home"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	waiting  = sessionv1.DaemonSession_STATUS_WAITING
	starting = sessionv1.DaemonSession_STATUS_STARTING
	running  = sessionv1.DaemonSession_STATUS_RUNNING
	stopping = sessionv1.DaemonSession_STATUS_STOPPING
	ended    = sessionv1.DaemonSession_STATUS_ENDED
)

// A record is what a daemon keeps on disk about a session: enough to resume it.
type record struct {
	// Start is the id of the command that started it, and names its file.
	Start           string   `json:"start"`
	Session         string   `json:"session"`
	Title           string   `json:"title"`
	Folder          string   `json:"folder"`
	Agent           string   `json:"agent"`
	SkipPermissions bool     `json:"skipPermissions,omitempty"`
	Worktree        worktree `json:"worktree,omitzero"`
	// First is kept until a run has ended in order. After a crash it is given
	// again, and the session's host knows by its id whether it has had it.
	First *first `json:"first,omitempty"`
	// Ran says that the session has had a journal.
	Ran    bool      `json:"ran"`
	Queued time.Time `json:"queued"`
	// Problem is how its latest run ended. During a run it is what a crash would
	// leave true.
	Problem string `json:"problem,omitempty"`
}

// first is a session's first prompt.
type first struct {
	Text       string `json:"text"`
	SenderID   string `json:"senderId"`
	SenderName string `json:"senderName"`
}

func (f *first) size() int {
	if f == nil {
		return 0
	}
	return len(f.Text)
}

func (f *first) input(id string) client.Input {
	if f == nil {
		return client.Input{}
	}
	return client.Input{
		Command: &sessionv1.Command{Id: id, Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: f.Text}}},
		Sender:  &relayv1.Sender{Id: f.SenderID, Name: f.SenderName, Role: relayv1.Role_ROLE_OWNER},
	}
}

// An entry is a session that the daemon knows. The daemon's mu guards it.
type entry struct {
	record
	status  sessionv1.DaemonSession_Status
	command string
	cancel  context.CancelCauseFunc
}

func (e *entry) describe() *sessionv1.DaemonSession {
	described := &sessionv1.DaemonSession{
		SessionId: e.Session, CommandId: e.command, Status: e.status, Title: e.Title, Folder: e.Folder, Agent: e.Agent, NeverRan: !e.Ran,
	}
	if e.Worktree.exists() {
		described.Worktree, described.Branch = e.Worktree.Path, e.Worktree.Branch
	}
	if e.status == ended {
		described.Problem = e.Problem
	}
	return described
}

func (d *Daemon) fileOf(r record) string { return filepath.Join(d.dir, r.Start+".json") }

func (d *Daemon) save(r record) error {
	if err := home.Write(d.fileOf(r), r); err != nil {
		return fmt.Errorf("the daemon cannot record the session: %w", err)
	}
	return nil
}

// keep saves a change that has happened whether or not it can be saved.
func (d *Daemon) keep(e *entry) {
	if err := d.save(e.record); err != nil {
		d.tell(sessionv1.Notice_LEVEL_WARNING, e.Session, "%v", err)
	}
}

// load reads the records, and forgets the sessions of which nothing is left.
func (d *Daemon) load() (entries []*entry, _ error) {
	files, err := os.ReadDir(d.dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		r, err := home.Read[record](filepath.Join(d.dir, file.Name()))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w; or delete it, and the daemon forgets that one session", err)
		case !r.Worktree.exists() && d.lostJournal(r):
			_ = os.Remove(d.fileOf(r)) // If it stays, the next daemon passes over it too.
		default:
			entries = append(entries, &entry{record: r, status: ended, command: r.Start})
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return a.Queued.Compare(b.Queued) })
	return entries, nil
}

func (d *Daemon) lostJournal(r record) bool {
	_, err := os.Stat(d.client.Path("sessions", r.Session))
	return r.Ran && errors.Is(err, os.ErrNotExist)
}
