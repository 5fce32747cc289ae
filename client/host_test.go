package client_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (s *stage) copyHome() *client.Client {
	copied := filepath.Join(s.TempDir(), "copy")
	must("", os.CopyFS(copied, os.DirFS(s.home)))
	return s.open(copied)
}

func TestAnOldCopyOfTheJournalGoesOnAsANewSession(t *testing.T) {
	s := newStage(t)
	first := s.host()
	id := first.host.ID()
	first.Reply("shared")
	s.finish(first)
	copied := s.copyHome()
	original := s.hostOn(s.client, client.HostOptions{Continue: true})
	original.Reply("original")
	v := s.watch(id, client.WatchOptions{From: 1})
	s.awaitReply(v, "original")

	restored := s.hostOn(copied, client.HostOptions{Continue: true})
	restored.Reply("restored")
	s.await("a new session", func() bool { status := restored.latestStatus(); return status.Connected && status.Session != id })
	forked := s.watch(restored.host.ID(), client.WatchOptions{From: 1})
	s.await("the notice", func() bool {
		return slices.ContainsFunc(forked.log(), func(e *sessionv1.Event) bool { return strings.Contains(e.GetNotice().GetText(), id) })
	})
	original.Reply("undisturbed")
	s.awaitReply(v, "undisturbed")
	s.awaitReply(forked, "restored")
	if !slices.Equal(v.replies(), []string{"shared", "original", "undisturbed"}) || !slices.Equal(forked.replies(), []string{"shared", "restored"}) {
		t.Errorf("the sessions hold %v and %v", v.replies(), forked.replies())
	}
}

func TestAnotherHistoryUnderTheCursorGivesAResetNotASplice(t *testing.T) {
	s := newStage(t)
	first := s.host()
	s.finish(first)
	copied := s.copyHome()
	original := s.hostOn(s.client, client.HostOptions{Continue: true})
	original.Reply("original")
	v := s.watch(first.host.ID(), client.WatchOptions{From: 1})
	s.awaitReply(v, "original")
	s.finish(original)

	s.stopRelay()
	os.RemoveAll(filepath.Join(s.config.DataDir, "events"))
	s.startRelay()
	other := s.hostOn(copied, client.HostOptions{Continue: true})
	var want []string
	for i := range 20 {
		want = append(want, strconv.Itoa(i))
		other.Reply(want[i])
	}
	s.awaitReply(v, "19")
	if v.Close(); v.resets != 1 || !slices.Equal(v.replies(), want) {
		t.Errorf("after %d resets the viewer holds %v", v.resets, v.replies())
	}
}

func TestASecondHostOnALiveSessionIsRefused(t *testing.T) {
	s := newStage(t)
	id := s.host().host.ID()
	second := &puppet{}
	if _, err := s.client.Host(s.ctx(), second, client.HostOptions{Resume: id[:8]}); !errors.Is(err, client.ErrHosted) || second.Session != nil {
		t.Errorf("the second host gave %v", err)
	}
}

func TestAPromptWaitsInTheInboxForAContinuedSession(t *testing.T) {
	s := newStage(t)
	first := s.host()
	v := s.watch(first.host.ID(), client.WatchOptions{From: 1})
	must(v.Do(s.ctx(), prompt("before")))
	s.finish(first)
	pending := must(v.Submit(prompt("meanwhile")))

	second := s.hostOn(s.client, client.HostOptions{Continue: true})
	must(pending.Settled(s.ctx()))
	if second.host.ID() != first.host.ID() || !slices.Equal(second.heard(), []string{"meanwhile"}) || v.State().GetTitle() != "before" {
		t.Errorf("session %s, titled %q, heard %v", second.host.ID(), v.State().GetTitle(), second.heard())
	}
}

func TestASessionThatEndsOfflineIsUploadedBySync(t *testing.T) {
	s := newStage(t)
	s.stopRelay()
	agent := s.host()
	agent.Reply("offline")
	must(agent.host.Do(s.ctx(), prompt("from the keyboard")))
	s.await("the prompt", func() bool { return len(agent.heard()) == 1 })
	s.await("the outage", func() bool { return agent.latestStatus().Problem != nil })
	if err := agent.end(); !errors.Is(err, client.ErrUnsynced) || !strings.Contains(agent.latestStatus().Problem.Error(), "cannot reach the relay") {
		t.Fatalf("ended with %v, after %v", err, agent.latestStatus().Problem)
	}
	s.startRelay()
	must("", s.client.Sync(s.ctx(), agent.host.ID()))
	s.awaitReply(s.watch(agent.host.ID(), client.WatchOptions{From: 1}), "offline")
	if listed := must(s.client.Sessions(s.ctx())); len(listed) != 1 || listed[0].Online || listed[0].State.GetStatus() != sessionv1.State_STATUS_ENDED {
		t.Errorf("listed %v", listed)
	}
}

func TestImportedHistoryComesBeforeLiveEventsEvenPastTheBudget(t *testing.T) {
	s := newStage(t)
	agent := s.host()
	release, reported := make(chan struct{}), make(chan struct{})
	agent.Import("earlier", func(yield func(*sessionv1.Event) bool) {
		<-release
		yield(&sessionv1.Event{SourceId: "old-1", Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: "history"}}})
	})
	want := []string{"history", "held"}
	agent.Reply("held")
	for i := range 100 {
		want = append(want, strconv.Itoa(i)+strings.Repeat(" ", 100<<10))
	}
	go func() {
		defer close(reported)
		for i, text := range want[2:] {
			if agent.Reply(text); i == 70 {
				close(release)
			}
		}
	}()
	<-reported
	s.finish(agent)

	v := s.watch(agent.host.ID(), client.WatchOptions{From: 1})
	s.await("the end", func() bool { return len(v.replies()) == len(want) })
	if !slices.Equal(v.replies(), want) {
		t.Error("the replies are out of order")
	}
	if next := s.hostOn(s.client, client.HostOptions{Continue: true}); !next.Mirrored("old-1") || next.Mirrored("old-2") {
		t.Error("the next run does not know what was imported")
	}
}

func TestTurnsQueuePromptsAndEndOnAnInterrupt(t *testing.T) {
	s := newStage(t)
	ctx, stop := context.WithCancel(s.ctx())
	host := must(s.client.Host(ctx, client.Turns("test", func(ctx context.Context, session *client.Session, input client.Input) error {
		if text := input.GetPrompt().GetText(); text != "ask" {
			return errors.New("cannot " + text)
		}
		_, err := session.Ask(ctx, permission("sleep"))
		return err
	}), client.HostOptions{Folder: s.folder}))
	defer host.Wait()
	defer stop()

	v := s.watch(host.ID(), client.WatchOptions{From: 1})
	must(v.Prompt(ctx, "ask"))
	must(v.Prompt(ctx, "fly"))
	s.await("a request and a queued prompt", func() bool { return len(v.Requests()) == 1 && len(v.State().GetQueuedPrompts()) == 1 })
	must(v.Interrupt(ctx))
	var ends []string
	s.await("both turns to end", func() bool {
		ends = nil
		for _, event := range v.log() {
			if end := event.GetTurnEnd(); end != nil {
				ends = append(ends, end.GetReason().String()+end.GetMessage())
			}
		}
		return len(ends) == 2
	})
	if !slices.Equal(ends, []string{"REASON_INTERRUPTED", "REASON_ERRORcannot fly"}) || len(v.Requests()) != 0 {
		t.Errorf("the turns ended with %v", ends)
	}
}

type missingAgent struct{ client.Agent }

func (missingAgent) Start(context.Context, *client.Session) error {
	return errors.New("no such program")
}

func TestAFailedStartDoesNotHideTheFoldersSession(t *testing.T) {
	s := newStage(t)
	first := s.host()
	s.finish(first)
	if code, err := must(s.client.Host(s.ctx(), missingAgent{}, client.HostOptions{Folder: s.folder})).Wait(); code != 1 || err == nil {
		t.Fatalf("the failed start gave %d, %v", code, err)
	}
	if id := s.hostOn(s.client, client.HostOptions{Continue: true}).host.ID(); id != first.host.ID() {
		t.Errorf("continued %s, want %s", id, first.host.ID())
	}
}

type agentThatDiesBadly struct{ *puppet }

func (a agentThatDiesBadly) Wait() error {
	return errors.Join(a.puppet.Wait(), errors.New("terminated"))
}

func TestStoppingAnAgentShowsViewersNoFailure(t *testing.T) {
	s := newStage(t)
	ctx, stop := context.WithCancel(s.ctx())
	agent := agentThatDiesBadly{&puppet{started: make(chan struct{})}}
	host := must(s.client.Host(ctx, agent, client.HostOptions{Folder: s.folder}))
	viewer := s.watch(host.ID(), client.WatchOptions{From: 1})
	stop()
	if code, _ := host.Wait(); code != 1 {
		t.Errorf("the host's own status is %d, want the agent's", code)
	}
	var end *sessionv1.End
	s.await("the end", func() bool {
		for _, event := range viewer.log() {
			end = cmp.Or(event.GetEnd(), end)
		}
		return end != nil
	})
	if end.GetExitCode() != 0 || end.GetMessage() != "" {
		t.Errorf("viewers were told %v", end)
	}
}
