//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/history"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
)

const linkPattern = `http://\S+/s/\w+#\S+`

func TestDemoRunsACommandOnlyOnceItIsAllowed(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	demo, id := startDemo(mine)
	link := demo.Prints(linkPattern)
	if strings.Contains(demo.Stdout(), "█") {
		t.Error("there is a QR code for a link that no phone can reach")
	}
	watch := mine.Start("watch", id[:8])
	made := newGate(t)

	stranger := newMachine(t)
	stranger.Pipe(link+"\r\n", "send", "-", fmt.Sprintf("touch %s; printf '%%s\\n' $((6*7))界", made)).Succeeds()
	request := watch.Prints(`\? Request (\w+): Shell touch`)
	if made.isOpen() {
		t.Fatal("the command ran before it was allowed")
	}
	stranger.Run("approve", link, request)
	watch.Prints(`allowed by owner\n  │ 42界\n`)
	demo.Prints(`│ 42界\n`)

	mine.Run("send", id, "echo", "never$((1+1))")
	watch.Prints(`\? Request \w+: Shell echo never`)
	mine.Run("deny", id, "--message", "not today")
	watch.Prints(`denied by .*: not today`)

	mine.Pipe("sleep 600\n", "send", id, "-").Succeeds()
	watch.Prints(`\? Request \w+: Shell sleep 600\n`)
	mine.Run("approve", id)
	mine.Run("interrupt", id)
	watch.Prints(`- Interrupted`)

	demo.Signal(os.Interrupt)
	demo.Succeeds()
	if shown := watch.Succeeds(); !strings.HasSuffix(shown, "Session ended") || strings.Contains(shown, "never2") {
		t.Errorf("watch ended with:\n%s", shown)
	}
}

func TestHostExitsWithTheAgentsStatusAfterABurst(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	s := startSession(t, mine, "--title", "Büro 日本")
	if !strings.HasSuffix(s.url, "/s/"+s.id) {
		t.Errorf("the URL is %q, want one with no key", s.url)
	}
	live := mine.Start("watch", "--json", s.id)
	mine.Run("send", s.id, "say 3000; exit 7")
	if status := s.Wait(); status != 7 {
		t.Errorf("the host exited with %d, want 7", status)
	}
	s.Says("status 7(?s:.*)told to exit")

	all := live.Succeeds()
	wantEqual(t, "replies", replies(parse(t, all)), lines(3000))
	if late := mine.Run("watch", "--json", s.id); late != all {
		t.Error("a viewer who came after the end saw something else")
	}
	if rest := mine.Run("watch", "--json", "--no-follow", "--from", "3", s.id); rest != strings.SplitN(all, "\n", 3)[2] {
		t.Errorf("--from 3 starts with %.100s", rest)
	}
	var listed struct{ Session, Title, Status string }
	if err := json.Unmarshal([]byte(mine.Run("ls", "--json")), &listed); err != nil || listed != (struct{ Session, Title, Status string }{s.id, "Büro 日本", "ended"}) {
		t.Errorf("ls has %+v, %v", listed, err)
	}
	mine.Start("ls").Prints(s.id + ` +ended .* Büro 日本\n`)
}

func TestNoFollowStopsAtTheHeadOfALiveSession(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	s := startSession(t, mine)
	mine.Run("send", s.id, "\x1b]0;title\a")
	mine.Start("watch", s.id).Prints("heard")
	shown := mine.Run("watch", "--no-follow", s.id)
	if !strings.Contains(shown, "heard: <U+001B>]0") || strings.ContainsAny(shown, "\x1b\a") {
		t.Errorf("got %q", shown)
	}
	if past := mine.Run("watch", "--no-follow", "--from", "1000", s.id); past != "" {
		t.Errorf("got %q from past the head", past)
	}
}

// leaveInInbox runs a command whose host is gone. Its timeout also covers the way to
// the relay, so it is doubled until the command has got that far.
func (r *teamRelay) leaveInInbox(t *testing.T, on *process.Machine, args ...string) {
	t.Helper()
	before := r.metric("perch_commands_total")
	for timeout := time.Second; timeout < process.Patience; timeout *= 2 {
		command := on.With("PERCH_TIMEOUT=" + timeout.String()).Start(args...)
		if command.Wait(); r.metric("perch_commands_total") > before {
			refused(t, command, "no answer within "+timeout.String()+".*may still arrive")
			return
		}
	}
	t.Fatalf("%q never reached the relay", args)
}

func TestAnAnswerToAKilledHostsRequestApprovesNothing(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	first := startSession(t, mine)
	watch := mine.Start("watch", first.id)
	mine.Run("send", first.id, "ask; old")
	old := watch.Prints(`\? Request (\w+): Bash ask; old`)
	refused(t, mine.Start(append([]string{"run", "--json", "--continue"}, first.agent.Argv(0)...)...), "another perch")
	first.Kill()

	// The relay still shows the request, so this answer waits in its inbox.
	relay.leaveInInbox(t, mine, "approve", first.id, old)
	second := hostAgent(t, mine, first.agent, 0, "--continue")
	if second.id != first.id {
		t.Fatalf("--continue gave session %s, want %s", second.id, first.id)
	}
	watch.Prints("Request " + old + " cancelled")
	mine.Run("send", first.id, "ask; new") // The agent gives it the same id as the old one.
	watch.Prints(`\? Request \w+: Bash ask; new`)
	watch.Prints("refused: that request is no longer open")
	refused(t, mine.Start("approve", first.id, old), "no open request")
	mine.Run("deny", first.id)
	watch.Prints("allowed: false")

	want := []history.Input{{Prompt: "ask; old"}, {Prompt: "ask; new"}, {Subject: "ask; new"}}
	if got := first.agent.Inputs(); !slices.Equal(got, want) || first.agent.Runs() != 2 {
		t.Errorf("in %d runs the agent got %+v, want %+v in 2", first.agent.Runs(), got, want)
	}
}

func TestLinksDoOnlyWhatTheirRoleAllows(t *testing.T) {
	t.Parallel()
	mine, guest := newMachine(t), newMachine(t)
	s := startSession(t, mine)
	sharing := mine.Start("share", s.id, "--expires", "7d")
	view := sharing.Succeeds()
	sharing.Says("anyone with this link can read the whole session")
	prompt := mine.Run("share", s.id, "--role", "Prompt", "--name", "Ana")

	watch := guest.Start("watch", "<"+view[:40]+"\n"+view[40:]+">.")
	mine.Run("send", s.id, "ask")
	watch.Prints(`\? Request`)
	for _, args := range [][]string{{"send", view, "hello"}, {"approve", view}, {"deny", view}, {"interrupt", view}} {
		refused(t, guest.Start(args...), "view")
	}
	refused(t, guest.Start("approve", prompt), "prompt role cannot")
	refused(t, guest.Start("share", prompt), "link")
	if got := s.agent.Inputs(); len(got) != 1 {
		t.Fatalf("the agent got %+v, want the owner's prompt alone", got)
	}
	guest.Run("send", prompt, "hello")
	watch.Prints(`> \(Ana\) hello`)

	mine.Run("unshare", view)
	refused(t, watch, "revoked")
	guest.Run("watch", "--no-follow", "--viewer-only", prompt)
	mine.Run("unshare", s.id)
	refused(t, guest.Start("watch", "--no-follow", prompt), "revoked")
}

func TestAnOutboundOnlyHostRefusesEvenItsOwner(t *testing.T) {
	t.Parallel()
	mine, agent := newMachine(t), probe.New(t)
	host := mine.Start(append([]string{"run", "--outbound-only", "--"}, agent.Argv(0)...)...)
	link, id := host.Prints(linkPattern), mine.AwaitHost(host.Prints(`Session (\w+)\n`))
	process.Await(t, "the agent to start up", func() bool { return agent.Runs() > 0 })
	refused(t, mine.Start("send", id, "hello"), "outbound-only")
	refused(t, mine.Start("interrupt", id), "outbound-only")
	refused(t, newMachine(t).Start("send", link, "hello"), "view")
	host.Signal(syscall.SIGHUP)
	host.Succeeds()
	if got := agent.Inputs(); got != nil || agent.Runs() != 1 {
		t.Errorf("in %d runs the agent got %+v", agent.Runs(), got)
	}
}

func TestAClosedScreenDoesNotEndTheSession(t *testing.T) {
	t.Parallel()
	mine, agent := newMachine(t), probe.New(t)
	screen, output, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd := mine.Command(append([]string{"run"}, agent.Argv(0)...)...)
	cmd.Stdout = output
	host := process.Start(t, cmd)
	var id string
	fmt.Fscanf(screen, "Session %s", &id)
	screen.Close()
	mine.Run("send", mine.AwaitHost(id), "say 200; exit 3")
	if status := host.Wait(); status != 3 {
		t.Errorf("the host exited with %d, want the agent's 3", status)
	}
}

func TestTheRelayHoldsNoneOfTheSessionsText(t *testing.T) {
	t.Parallel()
	relay := startRelay(t, "--log-level", "debug")
	mine := relay.signIn(newMachine(t), "ana")
	const title, prompt, denial, waiting = "marigold-title", "marigold-prompt", "marigold-denial", "marigold-inbox"
	s := startSession(t, mine, "--title", title)
	watch := mine.Start("watch", s.id)
	mine.Run("send", s.id, prompt+"; ask")
	watch.Prints(`\? Request`)
	mine.Run("deny", s.id, "--message", denial)
	watch.Prints("allowed: false")
	s.Kill()
	relay.leaveInInbox(t, mine, "send", s.id, waiting)
	relay.Signal(syscall.SIGTERM)
	relay.Succeeds()

	kept := relay.Stderr() + everythingIn(t, relay.data)
	if !strings.Contains(kept, s.id) {
		t.Fatal("the relay's files do not name the session, so this test looks in the wrong place")
	}
	for _, text := range []string{"marigold", "heard", mine.Folder} {
		if !strings.Contains(everythingIn(t, mine.Home), text) {
			t.Fatalf("%q is not even in the host's journal", text)
		}
		if strings.Contains(kept, text) {
			t.Errorf("the relay holds %q", text)
		}
	}
}

func everythingIn(t *testing.T, root string) string {
	var all strings.Builder
	err := filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			all.WriteString(path + string(data))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}
