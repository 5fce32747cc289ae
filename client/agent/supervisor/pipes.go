package supervisor

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perch/perch/internal/limits"
)

// pipes makes the pipes to a child, and remembers who must close which end.
type pipes struct {
	ours, theirs []*os.File
	err          error
}

func (p *pipes) toChild() (ours, theirs *os.File) {
	r, w, err := os.Pipe()
	return p.keep(w, r, err)
}

func (p *pipes) fromChild() (ours, theirs *os.File) { return p.keep(os.Pipe()) }

func (p *pipes) keep(ours, theirs *os.File, err error) (_, _ *os.File) {
	p.ours, p.theirs, p.err = append(p.ours, ours), append(p.theirs, theirs), errors.Join(p.err, err)
	return ours, theirs
}

func (p *pipes) input() (*input, *os.File) {
	ours, theirs := p.toChild()
	in := &input{file: ours}
	in.changed.L = &in.mu
	return in, theirs
}

func (p *pipes) output() (*output, *os.File) {
	ours, theirs := p.fromChild()
	return &output{file: ours}, theirs
}

func (p *pipes) closeOurs()   { closeAll(p.ours) }
func (p *pipes) closeTheirs() { closeAll(p.theirs) }

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

var (
	// ErrInputClosed fails a write to a program that has gone.
	ErrInputClosed = errors.New("the agent no longer takes input")
	errInputFull   = errors.New("the agent is not reading its input")
)

// An input is a queue in front of a program's stdin. A write that would take it
// past limits.Inbox bytes is refused.
type input struct {
	file *os.File

	mu      sync.Mutex
	changed sync.Cond
	queued  []byte
	// closed refuses new writes, and drained says that no old one is under way.
	closed, drained bool
	// Of all the bytes accepted, those that are in the pipe or beyond.
	accepted, written int64
}

func (in *input) Write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.closed:
		return 0, ErrInputClosed
	case len(in.queued) > 0 && len(in.queued)+len(p) > limits.Inbox:
		return 0, errInputFull
	}
	in.queued = append(in.queued, p...)
	in.accepted += int64(len(p))
	in.changed.Broadcast()
	return len(p), nil
}

func (in *input) drain() {
	defer func() {
		in.abandon()
		in.mu.Lock()
		defer in.mu.Unlock()
		in.drained = true
		in.changed.Broadcast()
	}()
	for {
		in.mu.Lock()
		for len(in.queued) == 0 && !in.closed {
			in.changed.Wait()
		}
		next := in.queued
		in.queued = nil
		in.mu.Unlock()
		n, err := in.file.Write(next)
		in.mu.Lock()
		in.written += int64(n)
		in.changed.Broadcast()
		in.mu.Unlock()
		if err != nil || len(next) == 0 {
			return
		}
	}
}

func (in *input) flush() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for target := in.accepted; in.written < target; in.changed.Wait() {
		if in.drained {
			return ErrInputClosed
		}
	}
	return nil
}

func (in *input) abandon() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed, in.queued = true, nil
	in.changed.Broadcast()
	_ = in.file.Close()
}

const (
	// pipeCapacity is the most that a pipe can hold when its program exits.
	pipeCapacity = 1 << 20
	// pipeQuiet is how long an empty pipe is given once its program has exited.
	pipeQuiet = 500 * time.Millisecond
)

// An output reads a pipe. A process outside the tree, such as a shared ssh
// connection, may hold the other end for ever, so once the tree has ended it
// reads only what can already be in the pipe.
type output struct {
	file     *os.File
	orphaned atomic.Bool
	late     int
}

func (o *output) writersGone() {
	o.orphaned.Store(true)
	_ = o.file.SetReadDeadline(time.Now())
}

func (o *output) Read(p []byte) (int, error) {
	for o.late <= pipeCapacity {
		orphaned := o.orphaned.Load()
		deadline := time.Now().Add(pipeQuiet)
		if orphaned {
			_ = o.file.SetReadDeadline(deadline)
		}
		n, err := o.file.Read(p)
		if orphaned {
			o.late += n
		}
		if err == nil {
			return n, nil
		}
		wokenEarly := errors.Is(err, os.ErrDeadlineExceeded) && (!orphaned || time.Now().Before(deadline))
		if !wokenEarly {
			break
		}
	}
	_ = o.file.Close()
	return 0, io.EOF
}
