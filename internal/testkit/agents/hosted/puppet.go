//go:build unix

package hosted

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Puppet is a real process whose standard streams a test works, for saying what
// no real agent can be made to say.
type Puppet struct {
	// Argv starts it. It exits when Close is called.
	Argv []string

	t       testing.TB
	in, out *os.File
	heard   *bufio.Reader
}

// NewPuppet prepares a puppet.
func NewPuppet(t testing.TB) *Puppet {
	t.Helper()
	fifo := func() *os.File {
		path := filepath.Join(t.TempDir(), "fifo")
		Must(path, syscall.Mkfifo(path, 0o600))
		file := Must(os.OpenFile(path, os.O_RDWR, 0))
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	p := &Puppet{t: t, in: fifo(), out: fifo()}
	p.Argv = []string{"sh", "-c", `exec 3<&0 4<"$1"; cat <&3 >"$0" & exec cat <&4`, p.in.Name(), p.out.Name()}
	p.heard = bufio.NewReader(p.in)
	return p
}

// Say writes a line to the puppet's stdout.
func (p *Puppet) Say(format string, args ...any) {
	_ = p.out.SetWriteDeadline(time.Now().Add(Patience))
	Must(fmt.Fprintf(p.out, format+"\n", args...))
}

// Hear waits for the next line on the puppet's stdin that contains text, and
// decodes it into each of values.
func (p *Puppet) Hear(text string, values ...any) (line string) {
	p.t.Helper()
	_ = p.in.SetReadDeadline(time.Now().Add(Patience))
	for !strings.Contains(line, text) {
		var err error
		if line, err = p.heard.ReadString('\n'); err != nil {
			p.t.Fatalf("the agent never got %s: %v", text, err)
		}
	}
	for _, value := range values {
		Must(value, json.Unmarshal([]byte(line), value))
	}
	return line
}

// Close makes the puppet exit, once it has heard something.
func (p *Puppet) Close() { _ = p.out.Close() }
