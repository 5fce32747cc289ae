package supervisor

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
)

// The statuses that shells use.
const (
	codeCannotRun = 126
	codeNotFound  = 127
	codeSignal    = 128
)

// An ExitError says that a program failed, or could not be started.
type ExitError struct {
	// Code is its exit status, or 128 plus the signal that ended it.
	Code    int
	Message string
	// LastLines is the end of what it wrote outside its protocol.
	LastLines string
	// Stopped is set if the host had asked it to end.
	Stopped bool
}

func (e *ExitError) Error() string {
	if e.LastLines == "" {
		return e.Message
	}
	return e.Message + ":\n" + e.LastLines
}

// ExitCode returns the status with which the host should exit.
func (e *ExitError) ExitCode() int { return e.Code }

// CutShort reports whether the program was stopped or killed, and so may not have
// cleaned up.
func (e *ExitError) CutShort() bool { return e.Stopped || e.Code > codeSignal }

func describeExit(code int) string {
	const lastStandardSignal = 31
	if code > codeSignal && code <= codeSignal+lastStandardSignal {
		return fmt.Sprintf("exited with status %d (%v)", code, syscall.Signal(code-codeSignal))
	}
	return fmt.Sprintf("exited with status %d", code)
}

const (
	tailBytes = 4 << 10
	tailLines = 20
)

// A tail remembers the last lines written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-tailBytes):]...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ReplaceAll(strings.ToValidUTF8(string(t.text), ""), "\r\n", "\n")
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
