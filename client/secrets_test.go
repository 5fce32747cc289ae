package client_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/need"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (s *stage) share(p *puppet, role relayv1.Role) client.Link {
	return must(must(s.client.Resolve(s.ctx(), p.host.ID())).Share(s.ctx(), client.ShareOptions{Role: role}))
}

func toolCall(id, command string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_ToolCall{ToolCall: &sessionv1.ToolCall{Id: id, Subject: command, InputJson: fmt.Sprintf(`{"command":%q}`, command)}}}
}

func toolResult(id, output string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{CallId: id, Output: output}}}
}

func (v *spectator) find(matches func(*sessionv1.Event) bool) *sessionv1.Event {
	log := v.log()
	if at := slices.IndexFunc(log, matches); at >= 0 {
		return log[at]
	}
	return nil
}

func isRequest(event *sessionv1.Event) bool { return event.GetRequest() != nil }

func TestNoSecretReachesAViewer(t *testing.T) {
	need.Program(t, "git")
	s := newStage(t)
	secret := rand.Text()
	token := "ghp_" + secret
	wantMasked := func(what string, got any) {
		t.Helper()
		if text := fmt.Sprint(got); strings.Contains(text, secret[:8]) || !strings.Contains(text, "[masked]") {
			t.Errorf("%s: %.600s", what, text)
		}
	}
	must(exec.Command("git", "init", s.folder).Output())
	must(0, os.WriteFile(filepath.Join(s.folder, ".env"), []byte(token+"\n"), 0o600))
	p := s.host()
	approver, guest := s.watch(s.share(p, relayv1.Role_ROLE_APPROVE).URL, client.WatchOptions{From: 1}), s.watch(s.share(p, relayv1.Role_ROLE_PROMPT).URL, client.WatchOptions{From: 1})

	// The title is cut in the middle of this token.
	asked := strings.Repeat("x", 185) + " " + token
	must(guest.Prompt(s.ctx(), asked))
	s.await("the prompt, as it was sent", func() bool { return slices.Contains(p.heard(), asked) })
	for _, c := range "use " + token + " now" {
		p.Draft(&sessionv1.Draft{ItemId: "a", Kind: sessionv1.Draft_KIND_REPLY, Text: string(c)})
	}
	s.await("the masked draft", func() bool { return guest.drafted() == "use ghp_[masked] now" })
	p.Emit(toolCall("c", "login "+token))
	p.Emit(toolResult("c", strings.Repeat(token+" and some more output\n", 20_000)))
	p.Describe(func(agent *sessionv1.Agent) { agent.Activity = token })
	p.Offer(&sessionv1.Menu{Commands: []*sessionv1.Menu_Entry{{Description: token}}})
	request := permission("push " + token)
	p.Request("", request, func(*sessionv1.Resolution) error { return nil })
	p.Reply("done with " + token)
	s.awaitReply(guest, "done with ghp_[masked]")
	s.awaitReply(approver, "done with ghp_[masked]")

	wantMasked("the log", guest.log())
	wantMasked("the menu", must(guest.Menu(s.ctx())))
	wantMasked("the diff", must(approver.Diff(s.ctx())))
	long := must(approver.Whole(s.ctx(), guest.find((*sessionv1.Event).GetShortened).GetSeq()))
	if wantMasked("a long output", long); strings.Count(long.GetToolResult().GetOutput(), "\n") != 20_000 {
		t.Error("a long output did not come in full")
	}
	open := guest.find(isRequest)
	if !open.GetMasked() || request.GetCall().GetSubject() != "push "+token {
		t.Errorf("viewers have %v, and the agent %v", open, request)
	}
	wantMasked("an open request, for a guest who cannot decide it", must(guest.Whole(s.ctx(), open.GetSeq())))
	whole := must(approver.Whole(s.ctx(), open.GetSeq())).GetRequest()
	if whole.GetCall().GetSubject() != "push "+token {
		t.Errorf("the approver got %v", whole)
	}
	p.Describe(func(agent *sessionv1.Agent) {
		agent.Capabilities = append(agent.Capabilities, sessionv1.Capability_CAPABILITY_EDIT_INPUT)
	})
	edit := &sessionv1.Answer{RequestId: whole.GetId(), OptionId: "allow", Digest: client.Digest(open.GetRequest()), EditedInputJson: `{"command":"push -n ghp_[masked]"}`}
	_, err := s.watch(p.host.ID(), client.WatchOptions{}).Do(s.ctx(), &sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: edit}})
	if !strings.Contains(fmt.Sprint(err), "holds a mask") {
		t.Errorf("editing a masked request: %v", err)
	}
	must(approver.Answer(s.ctx(), whole, "allow", ""))
	wantMasked("a closed request", must(approver.Whole(s.ctx(), open.GetSeq())))
}

func TestTheHostMasksItsOwnEnvironmentUnlessToldNotTo(t *testing.T) {
	secret := rand.Text()
	t.Setenv("SOME_SERVICE_TOKEN", secret)
	t.Run("", func(t *testing.T) {
		s := newStage(t)
		for want, noMask := range map[string]bool{"it is [masked]": false, "it is " + secret: true} {
			p := s.hostOn(s.client, client.HostOptions{NoMask: noMask})
			p.Reply("it is " + secret)
			s.awaitReply(s.watch(p.host.ID(), client.WatchOptions{From: 1}), want)
		}
	})
}

// wantNowhere fails if a word is in the log or anywhere in the state folder.
func (s *stage) wantNowhere(word string, v *spectator) {
	s.Helper()
	if seen := fmt.Sprint(v.log(), v.drafted()); strings.Contains(seen, word) {
		s.Errorf("a viewer saw %q: %s", word, seen)
	}
	must(0, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), word) {
			s.Errorf("%s holds %q", path, word)
		}
		return nil
	}))
}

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
