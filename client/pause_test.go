package client_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestWhatHappensDuringAPauseIsNeverNumbered(t *testing.T) {
	s := newStage(t)
	p := s.hostOn(s.client, client.HostOptions{Attended: true})
	v := s.watch(p.host.ID(), client.WatchOptions{From: 1})
	nothing := func(*sessionv1.Resolution) error { return nil }
	p.StartTurn()
	p.Draft(&sessionv1.Draft{ItemId: "straddles", Text: "public "})
	closeEarlier := p.RequestShared("", permission("ls"), nothing)

	hosts := must(s.open(s.home).RunningHosts(s.ctx()))
	if len(hosts) != 1 || hosts[0].Session != p.host.ID() || hosts[0].SetPaused(s.ctx(), true) != nil {
		t.Fatalf("cannot pause %v", hosts)
	}
	closeEarlier(&sessionv1.Resolution{Outcome: sessionv1.Resolution_OUTCOME_DENIED, Message: "private reason"})
	p.Draft(&sessionv1.Draft{ItemId: "straddles", Text: "private "})
	p.EndTurn(sessionv1.TurnEnd_REASON_ERROR, "private error")
	p.Emit(&sessionv1.Event{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{Text: "private prompt"}}})
	p.StartTurn()
	p.Describe(func(agent *sessionv1.Agent) { agent.Activity = "private activity" })
	p.Emit(toolCall("slow", "private command"))
	closeHidden := p.RequestShared("", permission("private request"), nothing)
	s.await("the pause", func() bool { return v.State().GetPaused() })
	_, promptErr := v.Prompt(s.ctx(), "private guest")
	_, diffErr := v.Diff(s.ctx())
	for _, err := range []error{promptErr, diffErr} {
		if refused, ok := errors.AsType[*client.ReceiptError](err); !ok || refused.Receipt.GetReason() != sessionv1.Receipt_REASON_PAUSED {
			t.Errorf("got %v", err)
		}
	}

	must(0, hosts[0].SetPaused(s.ctx(), false))
	p.Draft(&sessionv1.Draft{ItemId: "straddles", Text: "private rest"})
	p.Emit(&sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{ItemId: "straddles", Text: "public private private rest"}}})
	child := toolCall("child", "private subagent")
	child.ParentId = "slow"
	p.Emit(child)
	p.Emit(toolResult("child", "private child output"))
	p.Emit(toolResult("slow", "private output"))
	closeHidden(&sessionv1.Resolution{Outcome: sessionv1.Resolution_OUTCOME_DENIED, Message: "private answer"})
	p.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	p.Reply("back")
	s.awaitReply(v, "back")
	s.wantNowhere("private", v)

	var turns []string
	for _, event := range v.log() {
		if start, end := event.GetTurnStart(), event.GetTurnEnd(); start != nil || end != nil {
			turns = append(turns, fmt.Sprint(start.GetTurn(), "/", end.GetTurn()))
		}
	}
	if state := v.State(); fmt.Sprint(turns) != "[1/0 0/1 2/0 0/2]" || state.GetPaused() || state.GetStatus() != sessionv1.State_STATUS_IDLE || len(v.Requests()) > 0 {
		t.Errorf("turns %v, state %v", turns, state)
	}
}

func TestAPauseDeniesWhatNobodyCanAnswerAndOutlastsItsRun(t *testing.T) {
	s := newStage(t)
	p := s.host()
	v := s.watch(p.host.ID(), client.WatchOptions{From: 1})
	p.host.SetPaused(true)
	if got := must(p.Ask(s.ctx(), permission("private request"))); got.GetOutcome() != sessionv1.Resolution_OUTCOME_DENIED {
		t.Errorf("got %v", got)
	}
	s.finish(p)

	p = s.hostOn(s.client, client.HostOptions{Continue: true})
	p.Import("earlier", slices.Values([]*sessionv1.Event{toolCall("old", "private history")}))
	p.host.SetPaused(false)
	p.Reply("back")
	s.awaitReply(v, "back")
	s.wantNowhere("private", v)
}

func TestNoLaterImportFillsInAPause(t *testing.T) {
	s := newStage(t)
	p := s.host()
	resume := func(text string) {
		p.Import("earlier", slices.Values([]*sessionv1.Event{{SourceId: text, Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text}}}}))
	}
	resume("before")
	p.host.SetPaused(true)
	p.host.SetPaused(false)
	resume("private, in another conversation")
	for _, endsPaused := range []bool{false, true, false} {
		p.host.SetPaused(endsPaused)
		s.finish(p)
		p = s.hostOn(s.client, client.HostOptions{Continue: true})
		p.host.SetPaused(false)
		resume("private, at the start of a run")
		resume("private, later in the run")
	}
	p.Reply("live")
	v := s.watch(p.host.ID(), client.WatchOptions{From: 1})
	s.awaitReply(v, "live")
	s.wantNowhere("private", v)
	told := slices.ContainsFunc(v.log(), func(e *sessionv1.Event) bool { return strings.Contains(e.GetNotice().GetText(), "not imported") })
	if got := v.replies(); !slices.Equal(got, []string{"before", "live"}) || !told {
		t.Errorf("viewers got %q, and were told why: %v", got, told)
	}
}

func TestAnotherSessionImportsNothingOfAPause(t *testing.T) {
	s := newStage(t)
	said := func(text string) *sessionv1.Event {
		return &sessionv1.Event{SourceId: "of " + text, Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text}}}
	}
	p := s.host()
	open := func(id string) { p.Describe(func(agent *sessionv1.Agent) { agent.ConversationId = id }) }
	open("first")
	p.Emit(said("early"))
	p.Emit(said("last"))
	// An agent's history may lack these two.
	passing := func(id string) {
		call, subagents := toolCall(id, "ls"), said(id)
		call.SourceId, subagents.ParentId = id, id
		p.Emit(call)
		p.Emit(subagents)
	}
	passing("before")
	p.host.SetPaused(true)
	passing("during")
	p.Emit(said("private"))
	p.Emit(said("private, later"))
	p.Emit(said("private, at the end"))
	open("opened in the pause")
	passing("later")
	p.Emit(said("private too"))
	s.finish(p)

	for conversation, c := range map[string]struct{ history, want []string }{
		"first":                {history: []string{"private, with a new id"}},
		"opened in the pause":  {history: []string{"private, with a new id"}},
		"a fork of the first":  {history: []string{"early", "last", "private, with a new id", "private"}, want: []string{"early"}},
		"a fork of the second": {history: []string{"private too", "private, and never reported"}},
		"a compacted fork":     {history: []string{"private, later", "private, at the end"}},
		"unrelated":            {history: []string{"one", "two"}, want: []string{"one", "two"}},
	} {
		p = s.host()
		var history []*sessionv1.Event
		for _, text := range c.history {
			history = append(history, said(text))
		}
		p.Import(conversation, slices.Values(history))
		p.Reply("live")
		v := s.watch(p.host.ID(), client.WatchOptions{From: 1})
		s.awaitReply(v, "live")
		s.wantNowhere("private", v)
		if got := v.replies(); !slices.Equal(got, append(c.want, "live")) {
			t.Errorf("%s: viewers got %q", conversation, got)
		}
	}
}

func TestAPauseIsOnDiskOnceConfirmed(t *testing.T) {
	s := newStage(t)
	p := s.host()
	for n := range 20 {
		p.Describe(func(agent *sessionv1.Agent) { agent.ConversationId = fmt.Sprint("conversation ", n) })
		must(0, p.host.SetPaused(n%2 == 0))
		if marks, _ := filepath.Glob(s.client.Path("paused/*.json")); len(marks) != n+1 {
			t.Fatalf("%d of %d conversations are marked", len(marks), n+1)
		}
	}
}

func TestAPauseThatCannotBeNotedSaysSoAndIsNotedLater(t *testing.T) {
	s := newStage(t)
	p := s.host()
	p.Describe(func(agent *sessionv1.Agent) { agent.ConversationId = "first" })
	marks := s.client.Path("paused")
	must(0, os.WriteFile(marks, nil, 0o600))

	host := must(s.client.RunningHosts(s.ctx()))[0]
	must(0, host.SetPaused(s.ctx(), true))
	if !p.host.Paused() || !strings.Contains(host.Warning, marks) {
		t.Errorf("got %+v", host)
	}
	must(0, os.Remove(marks))
	s.await("the mark", func() bool {
		saved, _ := filepath.Glob(filepath.Join(marks, "*.json"))
		return len(saved) == 1
	})
}

func TestARecordOfAPauseStaysOutThoughAnotherPauseCameBetween(t *testing.T) {
	s := newStage(t)
	p := s.host()
	// A clock may be too coarse to tell neighbouring calls apart.
	moment := func() time.Time {
		time.Sleep(20 * time.Millisecond)
		defer time.Sleep(20 * time.Millisecond)
		return time.Now()
	}
	happened := map[string]time.Time{}
	for _, name := range []string{"first", "second"} {
		happened["before the "+name] = moment()
		must(0, p.host.SetPaused(true))
		happened["private, in the "+name] = moment()
		must(0, p.host.SetPaused(false))
	}
	for _, text := range slices.Sorted(maps.Keys(happened)) {
		p.EmitRecorded(&sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text}}}, happened[text])
	}
	p.Reply("live")
	v := s.watch(p.host.ID(), client.WatchOptions{From: 1})
	s.awaitReply(v, "live")
	if got := v.replies(); !slices.Equal(got, []string{"before the first", "before the second", "live"}) {
		t.Errorf("viewers got %q", got)
	}
}
