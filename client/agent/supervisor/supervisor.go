// Package supervisor runs an agent's program so that nothing it starts outlives
// its host, however the host ends.
//
// On Unix the program runs under a keeper: a second copy of the host's own
// executable, which this package's init function diverts before main begins. Any
// program that imports the package is therefore covered. The keeper learns of
// the host's death from a pipe. On Linux it also adopts orphans, so it finds
// descendants that have left the process group; elsewhere it ends the group. On
// Windows a job object does the same work.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perch/perch/internal/limits"
)

// A Command says what to run.
type Command struct {
	// Argv is the program, which is looked up in PATH, and its arguments.
	Argv []string
	// Dir is the working folder.
	Dir string
	// Env holds NAME=value entries to add to the host's environment, and bare
	// names to remove from it. The host's PERCH_ variables are always removed.
	Env []string
	// Streams says where the standard streams go.
	Streams Streams
	// Finish is how long the program may go on, unsignalled, once it is to stop or
	// its host has died. Windows allows none.
	Finish time.Duration
	// Grace is the time between SIGTERM and SIGKILL. Zero means 30 seconds.
	Grace time.Duration
	// Lock, if set, is a file that stays locked until the program and all that it
	// started have ended. The program starts only once it has the lock.
	Lock string
	// Scratch, if set, is a folder to remove once the program and all that it started
	// have ended. On Unix that holds even if the host is killed.
	Scratch string
	// SSH, if set, is the machine that has Dir and runs Argv, with no Env. It is
	// reached through the ssh on PATH.
	SSH string
}

// Streams says where a program's standard streams go.
type Streams int

const (
	// Piped connects stdin and stdout to the Process, and keeps the end of stderr
	// to explain a failure.
	Piped Streams = iota
	// Merged gives the program no input, and sends stderr along with stdout.
	Merged
	// Terminal leaves the host's terminal to the program.
	Terminal
)

// A Process is a running program and all that it has started.
type Process struct {
	name   string
	tree   *tree
	stdin  *input
	stdout *output
	tail   tail

	done chan struct{}
	err  error
}

// Start starts a program. It is stopped when ctx ends. A program that cannot be
// started gives an *ExitError, with the status that a shell would give.
func Start(ctx context.Context, command Command) (_ *Process, err error) {
	argv := command.Argv
	if command.SSH != "" && len(argv) > 0 {
		if command, err = overSSH(command); err != nil {
			return nil, err
		}
	}
	path, err := find(command)
	if err != nil {
		return nil, err
	}
	p := &Process{name: filepath.Base(argv[0]), done: make(chan struct{})}
	if command.SSH != "" {
		p.name += " over ssh"
	}
	cmd := &exec.Cmd{Path: path, Args: command.Argv, Dir: command.Dir, Env: environment(command)}

	var ends pipes
	defer ends.closeTheirs()
	var stderr *output
	switch command.Streams {
	case Piped:
		p.stdin, cmd.Stdin = ends.input()
		p.stdout, cmd.Stdout = ends.output()
		stderr, cmd.Stderr = ends.output()
	case Merged:
		p.stdout, cmd.Stdout = ends.output()
		cmd.Stderr = cmd.Stdout
		if command.SSH != "" {
			// The far side takes the end of its input for the end of the host.
			p.stdin, cmd.Stdin = ends.input()
		}
	case Terminal:
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	}
	command.Grace = cmp.Or(command.Grace, limits.StopGrace)
	if err = ends.err; err == nil {
		p.tree, err = startTree(cmd, command)
	}
	if err != nil {
		ends.closeOurs()
		return nil, &ExitError{Code: codeCannotRun, Message: fmt.Sprintf("cannot run %s: %v", command.Argv[0], err)}
	}
	go p.supervise(ctx, stderr, command.Scratch)
	return p, nil
}

func (p *Process) supervise(ctx context.Context, stderr *output, scratch string) {
	defer close(p.done)
	var copying sync.WaitGroup
	if stderr != nil {
		copying.Go(p.stdin.drain)
		copying.Go(func() { _, _ = io.Copy(&p.tail, stderr) })
	}
	release := context.AfterFunc(ctx, p.tree.stop)
	code := p.tree.wait()
	stopped := !release()
	_ = os.RemoveAll(scratch)

	if p.stdout != nil {
		p.stdout.writersGone()
	}
	if p.stdin != nil {
		p.stdin.abandon()
	}
	if stderr != nil {
		stderr.writersGone()
	}
	copying.Wait()
	if code != 0 {
		p.err = &ExitError{Code: code, Message: p.name + " " + describeExit(code), Stopped: stopped}
	}
}

// Output is the program's stdout, which the caller must read to its end. It ends
// when the program has, even if some other process still holds the pipe.
func (p *Process) Output() io.Reader { return p.stdout }

// Input is the program's stdin. A write is queued whole and never blocks. It
// fails if the program has gone, or has left too much unread.
func (p *Process) Input() io.Writer { return p.stdin }

// Flush waits until all the input so far has left the host, or the program has
// gone. A command is applied only then. The reader of Output must not call it,
// since the program may be waiting for that reader.
func (p *Process) Flush() error { return p.stdin.flush() }

// Done is closed when the program and all its descendants have ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. It returns nil for status 0, and otherwise an *ExitError.
func (p *Process) Wait() error {
	<-p.done
	if exit, ok := errors.AsType[*ExitError](p.err); ok && !exit.Stopped {
		explained := *exit
		explained.LastLines = p.tail.String()
		return &explained
	}
	return p.err
}

func find(command Command) (string, error) {
	if len(command.Argv) == 0 || command.Argv[0] == "" {
		return "", &ExitError{Code: codeNotFound, Message: "no program to run: name one"}
	}
	if info, err := os.Stat(cmp.Or(command.Dir, ".")); err != nil || !info.IsDir() {
		return "", &ExitError{Code: codeCannotRun, Message: fmt.Sprintf("cannot run %s: there is no folder %s", command.Argv[0], command.Dir)}
	}
	name := command.Argv[0]
	path, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", &ExitError{Code: codeNotFound, Message: fmt.Sprintf("%s was not found: install it, or add its folder to PATH", name)}
	case errors.Is(err, os.ErrNotExist):
		return "", &ExitError{Code: codeNotFound, Message: fmt.Sprintf("%s was not found: check the path", name)}
	case err != nil:
		return "", &ExitError{Code: codeCannotRun, Message: fmt.Sprintf("cannot run %s (%v): check that it is an executable file", name, errors.Unwrap(err))}
	}
	return filepath.Abs(path)
}

func environment(command Command) []string {
	// Environ sets PWD to match Dir.
	env := slices.DeleteFunc((&exec.Cmd{Dir: command.Dir}).Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(strings.ToUpper(name), "PERCH_") || slices.Contains(command.Env, name)
	})
	for _, entry := range command.Env {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		}
	}
	return env
}
