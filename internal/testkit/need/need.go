// Package need lets a test say what it needs beyond Go. Plain "go test" skips
// a test whose needs are not met and names it; "make test" fails it.
package need

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name+" on PATH")
	}
	return path
}

// File returns path if it exists. why says what the file is.
func File(t testing.TB, path, why string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		missing(t, fmt.Sprintf("%s (%s)", path, why))
	}
	return path
}

// Heavy skips a test unless it runs under "make test-heavy", which picks its
// tests by the prefix TestHeavy.
func Heavy(t testing.TB) {
	t.Helper()
	if os.Getenv("PERCH_TEST_HEAVY") != "1" {
		t.Skip("a heavy case: make test-heavy runs it")
	}
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("PERCH_TEST_STRICT") == "1" {
		t.Fatalf("needs %s", what)
	}
	reason := fmt.Sprintf("needs %s; make test fetches it", what)
	if !testing.Verbose() {
		tellTerminal("skipped " + t.Name() + ": " + reason)
	}
	t.Skip(reason)
}

// tellTerminal goes round "go test ./...", which hides all the output of a
// package that passes. With no terminal, only -v shows what was skipped.
func tellTerminal(line string) {
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(terminal, line)
		terminal.Close()
	}
}
