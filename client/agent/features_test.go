//go:build unix

package agent_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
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
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// These steps are the same for an agent that is headless and for one with its UI.

const diary = "dear diary"

func wantLiteralPrompts(guest *hosted.View, box *agents.Sandbox) {
	path := filepath.Join(box.Folder, "diary")
	hosted.Must(0, os.WriteFile(path, []byte(diary), 0o600))
	for i, text := range []string{"/compact", " \n/init", "$about", "!touch bang", "@diary", "read @diary, @./diary and @" + path} {
		// Only the model can give this reply.
		reply := fmt.Sprint("Only text ", i)
		guest.Say(text + box.Model.On(fmt.Sprintf(" (guest %d)", i), model.Step{Text: reply}))
		hosted.Next(guest, (*sessionv1.Event).GetReply, func(got *sessionv1.Text) bool { return got.GetText() == reply })
		guest.TurnEnds(done)
		if !box.Model.Heard(strings.TrimSpace(text) + " (guest") {
			guest.Fatalf("%q did not reach the model as it was written", text)
		}
	}
	if hosted.Exists(box.Folder, "bang") || box.Model.Heard(diary) {
		guest.Fatalf("a guest's prompt ran a command or read a file")
	}
}

func takesAttachments(v *hosted.View, box *agents.Sandbox) {
	var picture bytes.Buffer
	hosted.Must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	v.Say(box.Model.On("look at these", model.Step{Text: "Seen."}),
		&sessionv1.Attachment{MediaType: "image/png", Data: picture.Bytes()}, &sessionv1.Attachment{Name: "заметка.txt", Data: []byte("\ufeffa short note")})
	v.TurnEnds(done)
	if !box.Model.Heard(base64.StdEncoding.EncodeToString(picture.Bytes())) || !box.Model.Heard("a short note") {
		v.Fatalf("the model lacks an attachment")
	}
}

// changesSettings compares the model with that of an earlier prompt.
func changesSettings(v *hosted.View, box *agents.Sandbox, earlier string) {
	menu, before := hosted.Must(v.Menu(v.Context())), v.State().GetAgent()
	chosen := menu.GetModels()[len(menu.GetModels())-1].GetId()
	v.Apply(hosted.SetModel(chosen))
	v.Turn(box.Model.On("who are you", model.Step{Text: "Somebody new."}))
	if was, is := box.Model.Requests(earlier)[0].Model, box.Model.Requests("who are you")[0].Model; was == is {
		v.Fatalf("after choosing %s the model is still %s", chosen, is)
	}
	for _, mode := range []string{menu.GetPermissionModes()[1].GetId(), before.GetPermissionMode()} {
		v.Apply(hosted.SetMode(mode))
		v.Until("the mode "+mode, func() bool { return v.State().GetAgent().GetPermissionMode() == mode })
	}
	v.Apply(hosted.SetModel(before.GetModel()))
	v.Turn(box.Model.On("and now", model.Step{Text: "As before."}))
	if talk := v.Talk(); !slices.Equal(talk[len(talk)-3:], []string{"Somebody new.", "> and now", "As before."}) {
		v.Fatalf("a change of settings was shown as a reply")
	}
}

// allowsForTheSession needs the second step to run unasked, or its turn never ends.
func allowsForTheSession(v *hosted.View, box *agents.Sandbox, first, second model.Step) {
	v.Say(box.Model.On("do it twice", first, second, model.Step{Text: "Done twice."}))
	v.Choose(v.NextRequest(), sessionv1.Option_KIND_ALLOW_SESSION, &sessionv1.Answer{})
	v.TurnEnds(done)
}

func allowsFileChangesForTheSession(v *hosted.View, box *agents.Sandbox) {
	patch := func(change string) model.Step {
		return use("exec_command", object{"cmd": "apply_patch <<'EOF'\n*** Begin Patch\n*** " + change + "\n*** End Patch\nEOF"})
	}
	allowsForTheSession(v, box, patch("Add File: 笔记\n+one"), patch("Update File: 笔记\n@@\n-one\n+two"))
	if text, _ := os.ReadFile(filepath.Join(box.Folder, "笔记")); string(text) != "two\n" {
		v.Fatalf("the file holds %q", text)
	}
}

var codexQuestions = []string{"--enable", "default_mode_request_user_input"}

func codexQuestion() model.Step {
	return use("request_user_input", object{"questions": []object{{
		"id": "colour", "header": "Colour", "question": "Which colour?",
		"options": []object{{"label": "Teal", "description": "Calm"}, {"label": "Ochre", "description": "Warm"}},
	}}})
}

func answersAQuestion(v *hosted.View, box *agents.Sandbox) {
	v.Say(box.Model.On("ask me", codexQuestion()))
	request := v.NextRequest()
	if request.GetKind() != sessionv1.Request_KIND_QUESTION || request.GetQuestions()[0].GetChoices()[1].GetLabel() != "Ochre" {
		v.Fatalf("got %v", request)
	}
	v.Choose(request, sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{Selections: []*sessionv1.Selection{{Values: []string{"mauve"}}}})
	v.TurnEnds(done)
	if !box.Model.Heard("mauve") {
		v.Fatalf("the model did not get the answer")
	}
}

func showsASubagent(v *hosted.View, box *agents.Sandbox) {
	release := make(chan struct{})
	task := box.Model.On("the small job", model.Step{Text: "On it.", Hold: release, Command: "touch by-subagent"}, model.Step{Text: "All done."})
	prompts := len(hosted.All(v, (*sessionv1.Event).GetPrompt))
	v.Say(box.Model.On("hand it over", use("multi_agent_v1.spawn_agent", object{"message": task})))
	parent := hosted.Next(v, (*sessionv1.Event).GetToolCall).GetId()
	v.TurnEnds(done)
	v.Until("background work", func() bool { return v.State().GetAgent().GetBackgroundWork() })
	close(release)
	v.Allow(v.NextRequest())
	v.Until("the subagent to finish", func() bool {
		return slices.Contains(v.Talk(), "All done.") && v.State().GetStatus() == sessionv1.State_STATUS_IDLE
	})
	for _, event := range v.Events() {
		if text := event.GetReply().GetText(); (text == "On it." || text == "All done.") && event.GetParentId() != parent {
			v.Fatalf("event %d is not under the subagent's call", event.GetSeq())
		}
	}
	if !hosted.Exists(box.Folder, "by-subagent") || len(hosted.All(v, (*sessionv1.Event).GetPrompt)) != prompts+1 {
		v.Fatalf("the subagent did not work, or spoke as the user")
	}
}

// awaitGo is a command that runs until letGo.
const awaitGo = "until rm go 2>/dev/null; do sleep 0.1; done"

func letGo(box *agents.Sandbox) {
	hosted.Must(0, os.WriteFile(filepath.Join(box.Folder, "go"), nil, 0o600))
}

var (
	claudeJob = use("Bash", object{"command": awaitGo, "run_in_background": true})
	codexJob  = use("exec_command", object{"cmd": awaitGo, "yield_time_ms": 250, "sandbox_permissions": "require_escalated", "justification": "It waits."})
)

func staysBusyDuringAJob(v *hosted.View, box *agents.Sandbox, job model.Step) {
	v.Say(box.Model.On("start the job", job))
	v.Allow(v.NextRequest())
	v.TurnEnds(done)
	v.Until("background work", func() bool { return v.State().GetAgent().GetBackgroundWork() })
	letGo(box)
	v.Until("idleness", func() bool { return v.State().GetStatus() == sessionv1.State_STATUS_IDLE })
}

func TestHeavyHeadlessClaudeStaysBusyDuringAJob(t *testing.T) {
	need.Heavy(t)
	box := agents.Claude(t)
	box.Enter()
	staysBusyDuringAJob(hosted.Start(t, claude.Headless(nil), box.Folder).View, box, claudeJob)
}

func TestHeavyCodexQuestionsRulesAndSubagents(t *testing.T) {
	need.Heavy(t)
	box := agents.Codex(t)
	box.Enter()
	run := hosted.Start(t, codex.Headless(codexQuestions), box.Folder)
	answersAQuestion(run.View, box)
	allowsFileChangesForTheSession(run.View, box)
	staysBusyDuringAJob(run.View, box, codexJob)
	showsASubagent(run.View, box)
}

func TestHeavyTheOwnerRunsAnACPAgentsCommands(t *testing.T) {
	need.Heavy(t)
	forEachACPAgent(t, func(t *testing.T, box *agents.Sandbox, agent func(args []string) client.Agent, _ string) {
		run := hosted.Start(t, agent(nil), box.Folder)
		run.Until("the command /init", func() bool {
			return slices.ContainsFunc(hosted.Must(run.Menu(run.Context())).GetCommands(), func(e *sessionv1.Menu_Entry) bool { return e.GetId() == "init" })
		})
		run.Turn("/init")
		if box.Model.Heard(`"/init"`) {
			run.Fatalf("the command went to the model as text")
		}
	})
}

func TestHeavyGeminiShowsItsContextAndRetries(t *testing.T) {
	need.Heavy(t)
	box := agents.Gemini(t)
	box.Enter()
	run := hosted.Start(t, acp.Gemini(nil), box.Folder)
	run.Turn("hello")
	run.Until("the context", func() bool {
		usage := run.State().GetAgent().GetUsage()
		return usage.GetContextTokens() == model.InputTokens+model.OutputTokens && usage.GetContextWindow() > 0
	})
	run.Say(box.Model.On("keep failing", model.Step{Status: 500, Text: "the model is unwell"}))
	retry := hosted.Next(run.View, (*sessionv1.Event).GetRetry)
	if retry.GetAttempt() != 1 || retry.GetMaxAttempts() < 2 || retry.GetDelayMs() < 1000 || retry.GetError() != "the model is unwell" {
		run.Fatalf("got the retry %v", retry)
	}
	run.StopTurn()
	if thoughts := hosted.All(run.View, (*sessionv1.Event).GetThinking); len(thoughts) > 0 {
		run.Fatalf("a retry was shown as the thoughts %v", thoughts)
	}
}

// forEachACPAgent also gives the flag with which the agent names a conversation.
func forEachACPAgent(t *testing.T, test func(t *testing.T, box *agents.Sandbox, agent func(args []string) client.Agent, flag string)) {
	t.Helper()
	run := func(sandbox func(testing.TB) *agents.Sandbox, agent func([]string) client.Agent, flag string) func(*testing.T) {
		return func(t *testing.T) {
			box := sandbox(t)
			box.Enter()
			test(t, box, agent, flag)
		}
	}
	t.Run("gemini", run(agents.Gemini, acp.Gemini, "--resume"))
	t.Run("opencode", run(agents.OpenCode, acp.OpenCode, "--session"))
}
