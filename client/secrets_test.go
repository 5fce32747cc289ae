package client_test

import (
	"crypto/rand"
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
