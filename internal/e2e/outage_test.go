//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestARelayKilledMidTurnLosesNothing(t *testing.T) {
	t.Parallel()
	for name, wipe := range map[string]bool{"events kept": false, "events deleted": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			relay := startRelay(t)
			mine := relay.signIn(newMachine(t), "ana")
			s := startSession(t, mine)
			viewers := []*process.Process{mine.Start("watch", "--json", s.id), newMachine(t).Start("watch", "--json", mine.Run("share", s.id))}
			killed, worked := newGate(t), newGate(t)
			prompt := fmt.Sprintf("say 100; wait %s; say 100; touch %s; ask; say 100; exit 0", killed, worked)
			mine.Run("send", s.id, prompt)
			for _, viewer := range viewers {
				viewer.Prints(`"line 100"`)
			}

			relay.kill()
			killed.open()
			process.Await(t, "the agent to work with no relay", worked.isOpen)
			s.Says("cannot reach the relay")
			if wipe {
				if err := os.Rename(filepath.Join(relay.data, "events"), filepath.Join(t.TempDir(), "gone")); err != nil {
					t.Fatal(err)
				}
			}
			relay.start()
			viewers[0].Prints(`"request":`)
			s.Says("connected to the relay")
			viewers = append(viewers, mine.Start("watch", "--json", s.id))
			mine.Run("approve", s.id)
			s.Succeeds()

			seen := viewers[0].Succeeds()
			wantEqual(t, "replies", replies(parse(t, seen)), slices.Insert(lines(300), 200, "allowed: true"))
			for i, viewer := range viewers {
				if viewer.Succeeds() != seen {
					t.Errorf("viewer %d saw other events than viewer 0", i)
				}
			}
			wantEqual(t, "the agent's prompts", s.prompts(), []string{prompt})
			if said := s.Stderr(); s.agent.Runs() != 1 || strings.Count(said, "cannot reach") != 1 || strings.Count(said, "connected to") != 1 {
				t.Errorf("the agent ran %d times, and the host said:\n%s", s.agent.Runs(), said)
			}
		})
	}
}

func TestAFrozenRelayDoesNotHoldUpTheAgent(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	s := startSession(t, mine)
	frozen, worked := newGate(t), newGate(t)
	// Far more than the socket buffers and flow-control windows can hold.
	mine.Run("send", s.id, fmt.Sprintf("wait %s; say 120 100000; touch %s; exit 0", frozen, worked))
	relay.Signal(syscall.SIGSTOP)
	frozen.open()
	process.Await(t, "the agent to finish", worked.isOpen)
	relay.Signal(syscall.SIGCONT)
	s.Succeeds()
	mine.Run("sync", s.id)
	wantEqual(t, "replies", replies(parse(t, mine.Run("watch", "--json", s.id))), lines(120))
}

func TestASessionThatEndsOfflineIsUploadedBySync(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	relay.kill()
	host := mine.Start("run", "sh", "-c", `echo '{"type":"assistant","message":{"content":"all alone"}}'`)
	id := host.Prints(`Session (\w+)\n`)
	host.Prints("all alone")
	host.Succeeds()
	host.Says("perch sync " + id)
	relay.start()
	mine.Run("sync")
	wantEqual(t, "replies", replies(parse(t, mine.Run("watch", "--json", id))), []string{"all alone"})
}

func TestASessionWorksAgainAfterItsRetentionHasPassed(t *testing.T) {
	t.Parallel()
	relay := startRelay(t, "--retention-time", "1s", "--heartbeat", "300ms", "--access-ttl", "2s")
	mine := relay.signIn(newMachine(t), "ana")
	s := startSession(t, mine)
	mine.Run("send", s.id, "say 2")
	before := mine.Start("watch", s.id)
	before.Prints("line 2")
	before.Kill()

	s.Signal(syscall.SIGSTOP)
	process.Await(t, "the relay to forget the session", func() bool {
		time.Sleep(200 * time.Millisecond)
		return mine.Run("ls", "--json") == ""
	})
	s.Signal(syscall.SIGCONT)
	// The host stays, or the log would be forgotten again under a slow viewer.
	after := mine.Start("watch", "--json", mine.AwaitHost(s.id))
	mine.Run("send", s.id, "say 1")
	wantEqual(t, "replies", replies(parse(t, after.Prints(`(?s)^.*"line 3".*\n`))), lines(3))
}

func TestAPromptRunsOnceThoughItsReceiptIsLostAndEverythingRestarts(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	s := startSession(t, mine)
	phone := proxy.Start(t, relay.front.Addr())
	// A viewer reports each connection before it sends on it, so no reply slips through.
	var retried atomic.Pointer[client.Pending]
	loseReplies := func(update client.Update) {
		switch command := retried.Load(); {
		case command == nil || update.Link == nil:
		case !update.Link.Connected:
			phone.Route(relay.front.Addr())
		case relay.metric("perch_commands_total") < 3:
			phone.Route()
			phone.DropReply(command.ID)
		}
	}
	viewer := openViewer(t, client.Options{Home: mine.Home, RelayURL: phone.URL()}, s.id, client.WatchOptions{From: 1, OnUpdate: loseReplies})

	phone.Route()
	phone.Deafen()
	pending, err := viewer.Submit(prompting("only once"))
	if err != nil {
		t.Fatal(err)
	}
	mine.Start("watch", "--json", s.id).Prints("STATUS_APPLIED")
	// Applied means that the prompt is in the agent's pipe, not that it was read.
	process.Await(t, "the agent to read the prompt", func() bool { return len(s.prompts()) > 0 })
	s.Kill()
	relay.kill()
	os.RemoveAll(filepath.Join(relay.data, "events"))
	relay.start()

	// With no host the log stays empty, and each lost reply makes for a retry.
	retried.Store(pending)
	phone.Route(relay.front.Addr())
	process.Await(t, "three copies of the prompt", func() bool { return relay.metric("perch_commands_total") >= 3 })
	s = hostAgent(t, mine, s.agent, 0, "--resume", s.id)
	if receipt, err := pending.Settled(patient(t)); err != nil || receipt.GetStatus() != sessionv1.Receipt_STATUS_APPLIED {
		t.Fatalf("got %v, %v", receipt, err)
	}
	retried.Store(nil)
	mine.Run("send", s.id, "exit 0")
	if shown := mine.Run("watch", s.id); strings.Count(shown, "> only once") != 1 {
		t.Errorf("want one prompt in:\n%s", shown)
	}
	wantEqual(t, "the agent's prompts", s.prompts(), []string{"only once", "exit 0"})
}

func TestAHostBehindASilentProxyIsShownOfflineAndRecovers(t *testing.T) {
	t.Parallel()
	relay := startRelay(t, "--heartbeat", "400ms")
	mine := relay.signIn(newMachine(t), "ana")
	path := proxy.Start(t, relay.front.Addr())
	s := hostAgent(t, mine.With("PERCH_RELAY="+path.URL()), probe.New(t), 20*time.Millisecond)
	watch := mine.Start("watch", "--json", mine.AwaitHost(s.id))
	watch.Prints("round 3 ")

	path.Swallow()
	watch.Says("the host is offline")
	s.Says("stopped answering")
	waiting := mine.Start("send", s.id, "say 1; exit 0")
	path.Heal()
	waiting.Succeeds()
	var rounds []string
	for _, text := range replies(parse(t, watch.Succeeds())) {
		if number, ok := strings.CutPrefix(text, "round "); ok {
			rounds = append(rounds, "line "+strings.Fields(number)[0])
		}
	}
	wantEqual(t, "rounds", rounds, lines(max(len(rounds), s.agent.Rounds())))
}

func TestACommandWaitsForTheRelayAsLongAsItsTimeoutSays(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	s := startSession(t, mine)
	relay.kill()
	// With no timeout given, a prompt has longer than a listing.
	byDefault := mine.With("PERCH_TIMEOUT=")
	send := openWindow(t, byDefault, "send", s.id, "patience")
	send.shows("no answer from the relay yet")
	refused(t, byDefault.Start("ls"), "cannot reach")
	relay.start()
	send.shows("exit 0")
}
