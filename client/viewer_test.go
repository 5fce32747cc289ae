package client_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/proxy"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
	"github.com/perch/perch/relay"
)

func TestANewcomerHasAnOldRequestAtOnce(t *testing.T) {
	for name, wipe := range map[string]bool{"after trimming": false, "after a refill from a base": true} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, func(c *relay.Config) { c.RetentionBytes = 128 << 10 })
			agent := s.host()
			decided := make(chan *sessionv1.Resolution, 1)
			agent.Request("", permission("make deploy"), func(r *sessionv1.Resolution) error { decided <- r; return nil })
			for i := range 5000 {
				agent.Reply(strconv.Itoa(i) + strings.Repeat(".", 100))
			}
			agent.Reply("last")
			s.awaitReply(s.watch(agent.host.ID(), client.WatchOptions{}), "last")
			if wipe {
				s.stopRelay()
				os.RemoveAll(filepath.Join(s.config.DataDir, "events"))
				s.startRelay()
				s.awaitReply(s.watch(agent.host.ID(), client.WatchOptions{Tail: 5}), "last")
			}

			v := s.watch(agent.host.ID(), client.WatchOptions{})
			requests := v.Requests()
			if len(requests) != 1 || requests[0].GetCall().GetSubject() != "make deploy" || v.opened.First < 100 || len(v.log()) > 10 {
				t.Fatalf("opened at %d with %d events and the requests %v", v.opened.First, len(v.log()), requests)
			}
			must(v.Answer(s.ctx(), requests[0], "allow", ""))
			if r := <-decided; r.GetOutcome() != sessionv1.Resolution_OUTCOME_ALLOWED || !strings.HasPrefix(r.GetSender().GetName(), "ada@") {
				t.Errorf("the agent was told %v", r)
			}
		})
	}
}

func TestCommandsArriveOnceAndInOrderThroughCutsAndRenewals(t *testing.T) {
	s := newStage(t, func(c *relay.Config) { c.AccessTTL = 2 * time.Second })
	agent := s.host()
	v := s.watch(agent.host.ID(), client.WatchOptions{From: 1})
	var want []string
	var last *client.Pending
	for round := range 6 {
		for i := range 10 {
			want = append(want, fmt.Sprint(round, "-", i))
			last = must(v.Submit(prompt(want[len(want)-1])))
		}
		s.await("a prompt of this round", func() bool { return len(agent.heard()) > 10*round })
		s.proxy.Cut(proxy.All)
	}
	must(last.Settled(s.ctx()))

	var bubbles []string
	for i, event := range v.log() {
		if event.GetSeq() != uint64(i+1) {
			t.Fatalf("event %d has the number %d", i+1, event.GetSeq())
		}
		if event.GetPrompt() != nil {
			bubbles = append(bubbles, event.GetPrompt().GetText())
		}
	}
	if !slices.Equal(agent.heard(), want) || !slices.Equal(bubbles, want) {
		t.Errorf("the agent heard %v, and the log shows %v", agent.heard(), bubbles)
	}
}

func TestTokensAreRenewedBeforeTheyExpire(t *testing.T) {
	s := newStage(t, func(c *relay.Config) { c.AccessTTL = 3 * time.Second })
	agent := s.host()
	s.awaitConnected(agent)
	var lastBreak atomic.Pointer[time.Time]
	v := must(must(s.client.Resolve(s.ctx(), agent.host.ID())).Watch(s.ctx(), client.WatchOptions{OnUpdate: func(u client.Update) {
		if u.Link != nil {
			lastBreak.Store(new(time.Now()))
		}
	}}))
	defer v.Close()
	// A stalled machine can miss one renewal. With none at all, every token's end breaks the stream.
	s.await("a stream that outlives its token", func() bool {
		since := lastBreak.Load()
		return since != nil && time.Since(*since) > s.config.AccessTTL+time.Second && v.HostOnline()
	})
	must(v.Do(s.ctx(), prompt("still here")))
}

func TestAnAnswerToAHostThatIsCutOffWaitsAndArrivesOnce(t *testing.T) {
	s := newStage(t)
	hostPath := proxy.Start(t, s.proxy.Addr())
	agent := s.hostOn(must(client.Open(client.Options{Home: s.home, RelayURL: hostPath.URL()})), client.HostOptions{})
	decided := make(chan *sessionv1.Resolution, 10)
	agent.Request("", permission("touch x"), func(r *sessionv1.Resolution) error { decided <- r; return nil })
	v := s.watch(agent.host.ID(), client.WatchOptions{From: 1})
	s.await("the request", func() bool { return len(v.Requests()) == 1 })

	hostPath.Swallow()
	request := v.Requests()[0]
	answer := &sessionv1.Answer{RequestId: request.GetId(), OptionId: "allow", Digest: client.Digest(request)}
	pending := must(v.Submit(&sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}}))
	s.await("the host to show as offline", func() bool { return !v.HostOnline() })
	if len(v.Requests()) != 1 || len(decided) != 0 {
		t.Fatal("the request closed without the host")
	}
	hostPath.Heal()
	must(pending.Settled(s.ctx()))
	must(v.Do(s.ctx(), prompt("behind every repeat in the inbox")))
	if len(decided) != 1 {
		t.Errorf("the agent got %d answers", len(decided))
	}
}

func TestDraftsAreExactHoweverTheyAreSplitAndRestatedForAJoiner(t *testing.T) {
	s := newStage(t)
	agent := s.host()
	say := func(text string) {
		for i := range len(text) {
			agent.Draft(&sessionv1.Draft{ItemId: "item", Kind: sessionv1.Draft_KIND_REPLY, Text: text[i : i+1]})
		}
	}
	say("héllo 語 ")
	first := s.watch(agent.host.ID(), client.WatchOptions{})
	s.await("the draft so far", func() bool { return first.drafted() == "héllo 語 " })
	say("🌍 \xff !\n")
	second := s.watch(agent.host.ID(), client.WatchOptions{})
	const want = "héllo 語 🌍 \uFFFD !\n"
	s.await("the whole draft", func() bool { return first.drafted() == want && second.drafted() == want })
}

func TestQueriesAreAnsweredOutsideTheLog(t *testing.T) {
	git := need.Program(t, "git")
	s := newStage(t)
	must("", exec.Command(git, "init", "-q", "-b", "trunk", s.folder).Run())
	os.WriteFile(filepath.Join(s.folder, "-nöte.txt"), []byte("new line\n"), 0o600)
	agent := s.host()
	agent.Offer(&sessionv1.Menu{Models: []*sessionv1.Menu_Entry{{Id: "large"}}})
	long := strings.Repeat("語 ", limits.Event)
	agent.Reply(long)
	v := s.watch(agent.host.ID(), client.WatchOptions{From: 1})
	s.await("the reply and the branch", func() bool { return len(v.replies()) == 1 && v.State().GetGit().GetBranch() == "trunk" })

	short := v.log()[slices.IndexFunc(v.log(), func(e *sessionv1.Event) bool { return e.GetReply() != nil })]
	if whole := must(v.Whole(s.ctx(), short.GetSeq())); !short.GetShortened() || whole.GetReply().GetText() != long {
		t.Errorf("the whole reply has %d of %d bytes", len(whole.GetReply().GetText()), len(long))
	}
	if menu := must(v.Menu(s.ctx())); menu.GetModels()[0].GetId() != "large" {
		t.Errorf("the menu is %v", menu)
	}
	if diff := must(v.Diff(s.ctx())); !strings.Contains(diff, "-nöte.txt") || !strings.Contains(diff, "+new line") {
		t.Errorf("the diff is %q", diff)
	}
	if _, err := v.Whole(s.ctx(), 1<<40); err == nil {
		t.Error("an event that does not exist was fetched")
	}
	if slices.ContainsFunc(v.log(), func(e *sessionv1.Event) bool { return e.GetReceipt() != nil }) {
		t.Error("a query left a receipt in the log")
	}
}

func TestWhatAViewerMayNotSendIsRefusedAtOnce(t *testing.T) {
	s := newStage(t)
	agent := s.host()
	id := agent.host.ID()
	viewLink := must(must(s.client.Resolve(s.ctx(), id)).Share(s.ctx(), client.ShareOptions{}))
	for _, v := range []*spectator{s.watch(viewLink.URL, client.WatchOptions{}), s.watch(id, client.WatchOptions{ViewerOnly: true})} {
		if _, err := v.Prompt(s.ctx(), "hello"); !errors.Is(err, client.ErrViewerOnly) {
			t.Errorf("viewer-only: %v", err)
		}
	}
}
