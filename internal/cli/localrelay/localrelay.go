// Package localrelay runs the relay that a user with no login shares between
// hosts and viewers: one detached process for each state folder, started on
// demand.
//
// The process is steered through files in its folder, which works on every
// platform and outlasts a crash:
//
//	lock      locked by the running relay
//	port      its port, kept so that links survive a restart
//	stopped   written by Stop, removed by the next new client
//	lan       the LAN address to serve on
//	lan.lock  locked, shared, by each host that wants the LAN
//	data      its store
//	log       its log; log.old is the previous run's
package localrelay

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/perch/perch/client"
)

// A Relay is a handle on the local relay, running or not.
type Relay struct{ client.LocalRelay }

// New returns a handle on the relay that local describes.
func New(local client.LocalRelay) *Relay { return &Relay{local} }

// Home returns the state folder that the relay belongs to.
func (r *Relay) Home() string { return filepath.Dir(r.Dir) }

// URL returns the address in the running relay's links.
func (r *Relay) URL() string { return readText(r.URLFile) }

func (r *Relay) path(name string) string { return filepath.Join(r.Dir, name) }

// read returns a small file's text, or "" if there is none.
func (r *Relay) read(name string) string { return readText(r.path(name)) }

func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// writeText replaces a file in one step, since others read it at any time.
func writeText(path, text string) error {
	if readText(path) == text {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// locked reports whether any process holds the named lock.
func (r *Relay) locked(name string) bool {
	lock := flock.New(r.path(name))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}

func (r *Relay) answers() bool {
	conn, err := net.DialTimeout("unix", r.Socket, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// pause is the wait between two looks at another process's progress.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(5 * time.Millisecond):
		return nil
	}
}
