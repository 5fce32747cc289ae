package daemon

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/perch/perch/client/agent/supervisor"
)

// gitFinish lets a short command end by itself. A signal that meets git as it
// takes a lock leaves the lock behind, in the user's repository.
const gitFinish = time.Second

// A repository is a trusted folder's, as one daemon changes it.
type repository struct {
	folder string
	// lock makes each command wait for any that a killed daemon left running.
	lock string
}

func (d *Daemon) repositoryOf(r record) repository {
	return repository{folder: r.Folder, lock: filepath.Join(d.dir, "git-lock")}
}

func (r repository) change(ctx context.Context, args ...string) error {
	return r.git(ctx, io.Discard, args...)
}

// git runs under the supervisor, so that no hook outlives the daemon.
func (r repository) git(ctx context.Context, output io.Writer, args ...string) error {
	process, err := supervisor.Start(ctx, supervisor.Command{Argv: append([]string{"git"}, args...), Dir: r.folder, Finish: gitFinish, Lock: r.lock})
	if err != nil {
		return err
	}
	_, _ = io.Copy(output, process.Output())
	err = process.Wait()
	if exit, ok := errors.AsType[*supervisor.ExitError](err); ok && exit.LastLines != "" && !exit.CutShort() {
		return errors.New(strings.TrimPrefix(exit.LastLines, "fatal: "))
	}
	return err
}

func cutShort(err error) bool {
	exit, ok := errors.AsType[*supervisor.ExitError](err)
	return ok && exit.CutShort()
}
