//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
)

func localPID(t *testing.T, m *process.Machine) int {
	t.Helper()
	log, _ := os.ReadFile(filepath.Join(m.Home, "local", "log"))
	_, rest, _ := strings.Cut(string(log), "pid=")
	pid, err := strconv.Atoi(strings.Fields(rest + " none")[0])
	if err != nil {
		t.Fatalf("no process id in the local relay's log:\n%s", log)
	}
	return pid
}

// withOwnPort keeps other tests off the local relay's port while the relay is down.
func withOwnPort(t *testing.T, m *process.Machine) *process.Machine {
	t.Helper()
	dir := filepath.Join(m.Home, "local")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "port"), []byte(process.ReservePort(t)), 0o600)); err != nil {
		t.Fatal(err)
	}
	return m
}

func hostOf(link string) string {
	parsed, _ := url.Parse(link)
	return parsed.Host
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestClientsShareOneLocalRelayAndRestartItAfterACrash(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	var racers []*process.Process
	for range 4 {
		racers = append(racers, mine.Start("relay", "start"))
	}
	s := startSession(t, mine)
	for _, racer := range racers {
		if url := racer.Succeeds(); hostOf(url) != hostOf(s.url) {
			t.Fatalf("one relay is at %s and another at %s", url, s.url)
		}
	}
	link := mine.Run("share", s.id, "--role", "prompt")
	guest := newMachine(t)
	watch := guest.Start("watch", "--json", link)
	watch.Prints(`"state"`)

	syscall.Kill(localPID(t, mine), syscall.SIGKILL)
	guest.Run("send", link, "say 2; exit 0") // Only the host can have restarted it, and on the same port.
	wantEqual(t, "replies", replies(parse(t, watch.Succeeds())), lines(2))
}

func TestClosingViewersAndStoppingTheRelayDoesNotDisturbTheAgent(t *testing.T) {
	t.Parallel()
	mine := withOwnPort(t, newMachine(t))
	s := startSession(t, mine)
	watch := mine.Start("watch", s.id)
	stopped, worked := newGate(t), newGate(t)
	mine.Run("send", s.id, fmt.Sprintf("say 5; wait %s; say 500; touch %s", stopped, worked))
	watch.Prints("line 5")
	watch.Signal(os.Interrupt)
	watch.Succeeds()

	mine.Run("relay", "stop")
	stopped.open()
	process.Await(t, "the agent to finish its turn", worked.isOpen)
	s.Says("the local relay was stopped")
	if listens(hostOf(s.url)) {
		t.Error("the host started the relay again")
	}

	mine.Run("send", s.id, "exit 0") // A new command does start it.
	s.Succeeds()
	wantEqual(t, "replies", replies(parse(t, mine.Run("watch", "--json", s.id))), lines(505))
	if s.agent.Runs() != 1 {
		t.Errorf("the agent ran %d times", s.agent.Runs())
	}
}

func TestTheLocalRelayExitsWhenIdle(t *testing.T) {
	t.Parallel()
	address := hostOf(newMachine(t).With("PERCH_IDLE=300ms").Run("relay", "start"))
	process.Await(t, "the relay to exit", func() bool { return !listens(address) })
}

func TestTheLocalRelayIsOnTheLANOnlyWhileAHostAsks(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a second loopback address to stand for the LAN")
	}
	t.Parallel()
	mine := newMachine(t)
	loopback := hostOf(mine.Run("relay", "start"))
	lan := strings.Replace(loopback, "127.0.0.1", "127.0.0.2", 1)
	if listens(lan) {
		t.Fatal("the relay is on the LAN unasked")
	}
	demo := mine.Start("demo", "--lan", "--lan-address", "127.0.0.2")
	link := demo.Prints(linkPattern)
	if hostOf(link) != lan || !listens(loopback) {
		t.Fatalf("the link is %s, want one at %s with loopback still open", link, lan)
	}
	newMachine(t).Run("send", link, "true")
	demo.Kill()
	process.Await(t, "the relay to leave the LAN", func() bool { return !listens(lan) })
}
