// Package journal keeps a session's events on the host's disk.
//
// A journal is a folder named after its session:
//
//	meta.json  the format version, the agent's folder and the run number
//	events     checksummed records, appended and synced in groups
//	index      where each record starts; seldom synced, and rebuilt as needed
//	originals  events as they were before shortening or masking
//	lock       held by the one process that may write
//	agent-lock held for as long as any process of the agent lives
package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/wake"
)

// ErrLocked means that another process has the journal open.
var ErrLocked = errors.New("another perch process is hosting it")

// Meta describes a journal.
type Meta struct {
	Session string `json:"-"`
	// Folder is where the agent ran.
	Folder string `json:"folder"`
	// SSH is the machine that Folder is on, if not this one.
	SSH string `json:"ssh,omitempty"`
	// Origin is the folder that Folder is a worktree of, if it is known to be one.
	Origin string `json:"origin,omitempty"`
	// Daemon marks a daemon's own session.
	Daemon bool `json:"daemon,omitempty"`
	// NeverRan marks a session whose agent failed to start on its only run.
	NeverRan bool `json:"never_ran,omitempty"`
	// Run counts the times that the journal has been opened for writing.
	Run uint64 `json:"run"`
	// Hosted is when an agent was last started on it.
	Hosted time.Time `json:"hosted"`
}

// A Journal is open for reading and appending. It is safe for concurrent use.
type Journal struct {
	// Torn is the number of bytes that Open found after the last whole record.
	// They are kept in a file beside the journal.
	Torn int64

	events, index *os.File
	lock          *flock.Flock
	changed       *wake.Signal // after each write, and when one fails
	appended      wake.Signal
	stop          context.CancelFunc
	writer        sync.WaitGroup

	// The writer's.
	records       *bufio.Writer
	originalsSize int64

	mu      sync.Mutex
	dir     string
	meta    Meta
	last    slot  // the last record that is on disk
	size    int64 // the offset after that record
	pending []Entry
	backlog int       // the weight of pending
	writing time.Time // when the write under way began
	fault   error     // why the last write failed
}

func readMeta(dir string) (Meta, error) {
	meta, err := home.Read[Meta](filepath.Join(dir, "meta.json"))
	meta.Session = filepath.Base(dir)
	return meta, err
}

// Open locks the journal in dir, making it if need be, and begins a new run.
// edit may change the journal's description. changed is notified whenever
// Synced or Fault may have changed.
func Open(dir string, changed *wake.Signal, edit func(*Meta)) (_ *Journal, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	j := &Journal{dir: dir, changed: changed, records: bufio.NewWriterSize(nil, bufferSize)}
	defer func() {
		if err != nil {
			j.release()
		}
	}()
	if j.lock, err = lock(dir); err != nil {
		return nil, err
	}
	if j.meta, err = readMeta(dir); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if j.events, err = os.OpenFile(filepath.Join(dir, "events"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if j.index, err = os.OpenFile(filepath.Join(dir, "index"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := j.recover(); err != nil {
		return nil, err
	}
	j.meta.Run++
	if err := j.Describe(edit); err != nil {
		return nil, err
	}
	home.SyncDir(filepath.Dir(dir))

	ctx, stop := context.WithCancel(context.Background())
	j.stop = stop
	j.writer.Go(func() { j.write(ctx) })
	return j, nil
}

// Meta describes the journal.
func (j *Journal) Meta() Meta {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.meta
}

// Describe changes the journal's description.
func (j *Journal) Describe(edit func(*Meta)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	edit(&j.meta)
	return home.Write(filepath.Join(j.dir, "meta.json"), j.meta)
}

// Rename gives the journal, history and all, to another session id.
func (j *Journal) Rename(session string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	root := filepath.Dir(j.dir)
	if err := os.Rename(j.dir, filepath.Join(root, session)); err != nil {
		return err
	}
	home.SyncDir(root)
	j.dir, j.meta.Session = filepath.Join(root, session), session
	return nil
}

// AgentLock returns the path of the agent's lock.
func (j *Journal) AgentLock() string { return j.path("agent-lock") }

func (j *Journal) path(parts ...string) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return filepath.Join(append([]string{j.dir}, parts...)...)
}

// Close makes a last try at writing what is pending, and unlocks the journal.
func (j *Journal) Close() error {
	j.stop()
	j.writer.Wait()
	defer j.release()
	if err := j.flush(); err != nil {
		return fmt.Errorf("the last %d events could not be written to the journal: %w", len(j.pending), err)
	}
	return nil
}

// release closes the files. What matters was synced, so errors are of no use.
func (j *Journal) release() {
	_ = j.events.Close()
	_ = j.index.Close()
	_ = j.lock.Close()
}
