package localrelay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// patience bounds a wait for the relay's process to come or go.
const patience = 20 * time.Second

// Start returns once the relay answers, starting it if need be.
func (r *Relay) Start(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the local relay does not answer; its log is %s", r.path("log")))
	defer cancel()
	var exited <-chan error // nil unless a process of ours is starting
	for {
		if err := r.MayStart(); err != nil {
			return err
		}
		if r.answers() {
			return nil
		}
		select {
		case err := <-exited:
			if err != nil {
				return fmt.Errorf("cannot start the local relay: %w", err)
			}
			exited = nil // It lost the lock to another, which may be starting or leaving.
		default:
		}
		if exited == nil && !r.locked("lock") {
			exited = r.spawn()
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// spawn runs "perch relay local", which calls Serve, and reports its exit.
func (r *Relay) spawn() <-chan error {
	exited := make(chan error, 1)
	self, err := os.Executable()
	if err != nil {
		exited <- err
		return exited
	}
	var complaint strings.Builder
	cmd := exec.Command(self, "relay", "local")
	cmd.Dir, cmd.Env = r.Home(), append(os.Environ(), "PERCH_HOME="+r.Home())
	cmd.Stderr, cmd.SysProcAttr = &complaint, detached()
	if err := cmd.Start(); err != nil {
		exited <- err
		return exited
	}
	// Nobody waits for this goroutine: the relay is meant to outlive us.
	go func() {
		err := cmd.Wait()
		if err != nil {
			err = errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(complaint.String()), "perch: "), err.Error()))
		}
		exited <- err
	}()
	return exited
}

// Stop ends the relay, keeps the clients now running from starting it again,
// and reports whether it was running.
func (r *Relay) Stop(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the local relay does not stop; its log is %s", r.path("log")))
	defer cancel()
	wasRunning := r.locked("lock")
	stop := rand.Text()
	if err := writeText(r.StopFile, stop); err != nil {
		return wasRunning, err
	}
	// A new client may override the stop at any moment.
	for r.locked("lock") && readText(r.StopFile) == stop {
		if err := pause(ctx); err != nil {
			return wasRunning, err
		}
	}
	return wasRunning, nil
}
