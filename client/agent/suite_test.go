//go:build unix

package agent_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/acp"
	"github.com/perch/perch/client/agent/claude"
	"github.com/perch/perch/client/agent/codex"
	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestClaudeCode(t *testing.T) { runSuite(t, agents.Claude(t), claude.Headless) }

func TestHeavyCodex(t *testing.T) {
	need.Heavy(t)
	runSuite(t, agents.Codex(t), codex.Headless)
}

func TestHeavyGemini(t *testing.T) {
	need.Heavy(t)
	runSuite(t, agents.Gemini(t), acp.Gemini)
}

func TestHeavyOpenCode(t *testing.T) {
	need.Heavy(t)
	runSuite(t, agents.OpenCode(t), acp.OpenCode)
}

const done = sessionv1.TurnEnd_REASON_DONE

// A suite is what every adapter must do with its real agent. The steps share one
// session, so each also shows that the one before left it usable.
type suite struct {
	*hosted.Run
	box *agents.Sandbox
}

func runSuite(t *testing.T, box *agents.Sandbox, agent func(args []string) client.Agent) {
	t.Helper()
	box.Enter()
	device := hosted.NewDevice(t)
	s := suite{Run: device.Run(agent(nil), client.HostOptions{Folder: box.Folder}), box: box}
	s.streamsAReply()
	s.runsOnlyWhatIsAllowed()
	s.runsNothingDenied()
	s.interruptsAReply()
	s.interruptsARequest()
	s.interruptsACommand()
	s.reportsAnError()
	changesSettings(s.View, box, "fail now")
	takesAttachments(s.View, box)
	wantLiteralPrompts(device.Watch(hosted.Must(s.Remote.Share(s.Context(), client.ShareOptions{Role: relayv1.Role_ROLE_PROMPT})).URL), box)
	s.Until("the guest's turns", func() bool {
		return slices.Contains(s.Talk(), "Only text 5") && s.State().GetStatus() == sessionv1.State_STATUS_IDLE
	})
	s.SkipToNow()
	s.leavesNothingRunning()

	before := s.Talk()
	s.Run = device.Run(agent(nil), client.HostOptions{Folder: box.Folder, Continue: true})
	s.remembers(before)
}

func (s suite) streamsAReply() {
	const text = "Grüße, 世界 and 🐦 too."
	release := make(chan struct{})
	s.Say(s.box.Model.On("say hello", model.Step{Thinking: "Pondering.", Text: text, Hold: release}))
	item := s.Drafted("Grüße, 世界")
	close(release)
	if reply := hosted.Next(s.View, (*sessionv1.Event).GetReply); reply.GetItemId() != item {
		s.Fatalf("the reply does not replace the draft %s", item)
	}
	s.TurnEnds(done)
	s.WantTalk("> say hello", text)
	if thoughts := hosted.All(s.View, (*sessionv1.Event).GetThinking); len(thoughts) != 1 || !strings.Contains(thoughts[0].GetText(), "Pondering.") {
		s.Fatalf("got the thoughts %v", thoughts)
	}
	s.Until("an idle, named agent", func() bool {
		agent := s.State().GetAgent()
		return s.State().GetStatus() == sessionv1.State_STATUS_IDLE && agent.GetVersion() != "" && agent.GetModel() != "" && agent.GetActivity() == "" &&
			agent.GetUsage().GetOutputTokens() >= model.OutputTokens
	})
}

func (s suite) ask(prompt, command string) *sessionv1.Request {
	s.Say(s.box.Model.On(prompt, model.Step{Command: command}, model.Step{Text: "Finished."}))
	return s.NextRequest()
}

func (s suite) wantFile(name string, want bool) {
	if hosted.Exists(s.box.Folder, name) != want {
		s.Fatalf("the file %s exists: %t", name, !want)
	}
}

func (s suite) runsOnlyWhatIsAllowed() {
	request := s.ask("make the file", "touch allowed")
	if call := request.GetCall(); call.GetKind() != sessionv1.ToolCall_KIND_COMMAND || !strings.Contains(call.GetSubject(), "touch allowed") {
		s.Fatalf("the request shows %v", call)
	}
	s.wantFile("allowed", false)
	s.Allow(request)
	if result := hosted.Next(s.View, (*sessionv1.Event).GetToolResult); result.GetCallId() != request.GetCall().GetId() || result.GetIsError() {
		s.Fatalf("got the result %v", result)
	}
	s.TurnEnds(done)
	s.wantFile("allowed", true)
	if calls := hosted.All(s.View, (*sessionv1.Event).GetToolCall); len(calls) != 1 || calls[0].GetSubject() != request.GetCall().GetSubject() {
		s.Fatalf("got the calls %v", calls)
	}
}

func (s suite) runsNothingDenied() {
	s.Deny(s.ask("make another", "touch denied"), "")
	s.TurnEnds(done)
	s.wantFile("denied", false)
}

func (s suite) interruptsAReply() {
	s.Say(s.box.Model.On("ramble on", model.Step{Text: "Once upon a time ", Hold: make(chan struct{})}))
	s.Drafted("Once upon")
	s.StopTurn()
}

func (s suite) interruptsARequest() {
	request := s.ask("make a third", "touch interrupted")
	s.StopTurn()
	s.Until("the request to close", func() bool { return len(s.Requests()) == 0 })
	if _, err := s.Answer(s.Context(), request, client.OptionOf(request, sessionv1.Option_KIND_ALLOW_ONCE).GetId(), ""); err == nil {
		s.Fatalf("a late Allow was taken")
	}
	s.Turn("are you there")
	s.wantFile("interrupted", false)
}

func (s suite) interruptsACommand() {
	s.Allow(s.ask("take a nap", hosted.Sleeper))
	awaitGone := s.AwaitSleeper(s.box.Folder)
	s.StopTurn()
	awaitGone()
}

func (s suite) reportsAnError() {
	s.Say(s.box.Model.On("fail now", model.Step{Status: 400, Text: "the model is unwell"}))
	const claudesAdvice = "\n\nIf other sessions work and this one keeps failing, start a new session."
	if end := s.TurnEnds(sessionv1.TurnEnd_REASON_ERROR); !strings.HasSuffix(strings.TrimSuffix(end.GetMessage(), claudesAdvice), "the model is unwell") {
		s.Fatalf("the turn ended with %v", end)
	}
}

func (s suite) leavesNothingRunning() {
	s.Allow(s.ask("sleep again", "mkdir again && cd again && "+hosted.Sleeper))
	awaitGone := s.AwaitSleeper(s.box.Folder + "/again")
	s.Stop()
	awaitGone()
	hosted.Next(s.View, (*sessionv1.Event).GetEnd)
	for _, notice := range hosted.All(s.View, (*sessionv1.Event).GetNotice) {
		if strings.Contains(notice.GetText(), "did not understand") {
			s.Fatalf("%s", notice.GetText())
		}
	}
}

func (s suite) remembers(before []string) {
	s.Turn(s.box.Model.On("what came first", model.Step{Text: "A greeting."}))
	s.WantTalk(append(before, "> what came first", "A greeting.")...)
	for _, request := range s.box.Model.Requests("what came first") {
		if strings.Contains(request.Body, "say hello") {
			return
		}
	}
	s.Fatalf("the continued agent has forgotten the conversation")
}
