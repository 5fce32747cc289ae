// Package process runs the real perch binary in tests.
package process

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is far above what a busy machine needs.
const Patience = 60 * time.Second

// Await polls until a condition holds, and fails the test if it never does.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !Eventually(condition) {
		t.Fatalf("timed out waiting for %s", what)
	}
}

// Eventually polls a condition, and reports whether it came to hold.
func Eventually(condition func() bool) bool {
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A Process is a running program. It is killed when its test ends, and its
// output is logged if the test has failed.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	exited         chan struct{}
	stdout, stderr output
}

// Start starts cmd, capturing the outputs that it has not set.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = Patience
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the result.
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() && p.Stderr() != "" {
			t.Logf("%v wrote:\n%s", p, tail(p.Stderr()))
		}
	})
	return p
}

func (p *Process) String() string { return strings.Join(p.cmd.Args[1:], " ") }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the errors so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Running reports whether the process is still there.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Error(err)
	}
}

// Kill ends the process with no warning, and waits for it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%v did not exit; its output ends:\n%s", p, tail(p.Stdout()))
	}
	return p.cmd.ProcessState.ExitCode()
}

// Succeeds waits for an exit status of zero, and returns the output, trimmed.
func (p *Process) Succeeds() string {
	p.t.Helper()
	if status := p.Wait(); status != 0 {
		p.t.Fatalf("%v exited with %d", p, status)
	}
	return strings.TrimSpace(p.Stdout())
}

// Prints waits until stdout matches a pattern, and returns the last group of the match.
func (p *Process) Prints(pattern string) string {
	p.t.Helper()
	return p.await(&p.stdout, pattern)
}

// Says is Prints for stderr.
func (p *Process) Says(pattern string) string {
	p.t.Helper()
	return p.await(&p.stderr, pattern)
}

func (p *Process) await(in *output, pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	var match []string
	Eventually(func() bool {
		over := !p.Running()
		match = expression.FindStringSubmatch(in.String())
		return over || match != nil
	})
	if match == nil {
		p.t.Fatalf("%v never wrote %q; it wrote:\n%s", p, pattern, tail(in.String()))
	}
	return match[len(match)-1]
}

func tail(text string) string { return text[max(0, len(text)-2000):] }

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
