//go:build unix

package claude_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/claude"
	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const done = sessionv1.TurnEnd_REASON_DONE

type object = map[string]any

func use(name string, input object) model.Step {
	return model.Step{Calls: []model.Call{{Name: name, Input: input}}}
}

// live is the real Claude Code, headless.
type live struct {
	*hosted.Run
	*agents.Sandbox
	device *hosted.Device
}

func startLive(t *testing.T) live {
	t.Helper()
	box, device := agents.Claude(t), hosted.NewDevice(t)
	box.Enter()
	return live{device.Run(claude.Headless(nil), client.HostOptions{Folder: box.Folder}), box, device}
}

func TestOwnersAnswers(t *testing.T) {
	l := startLive(t)
	l.Say(l.Model.On("edit me", model.Step{Command: "touch asked"}))
	l.Choose(l.NextRequest(), sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{EditedInputJson: `{"command": "touch edited"}`})
	l.TurnEnds(done)
	if hosted.Exists(l.Folder, "asked") || !hosted.Exists(l.Folder, "edited") {
		l.Fatalf("the edited command is not the one that ran")
	}

	l.Say(l.Model.On("deny me", model.Step{Command: "touch denied"}))
	l.Deny(l.NextRequest(), "not on a Friday")
	l.TurnEnds(done)
	if !l.Model.Heard("not on a Friday") {
		l.Fatalf("the model was not told why")
	}

	twice := model.Step{Command: "git init -q lasting"}
	l.Say(l.Model.On("do it twice", twice, twice))
	l.Choose(l.NextRequest(), sessionv1.Option_KIND_ALLOW_SESSION, &sessionv1.Answer{})
	l.TurnEnds(done)
	if hosted.Exists(l.Folder, ".claude") || l.State().GetAgent().GetPermissionMode() != "default" {
		l.Fatalf("allowing for the session wrote settings or changed the mode")
	}
}

func TestEditsCarryDiffs(t *testing.T) {
	l := startLive(t)
	path := filepath.Join(l.Folder, "a.txt")
	l.Say(l.Model.On("change the file",
		use("Write", object{"file_path": path, "content": "one\ntwo\n"}),
		use("Edit", object{"file_path": path, "old_string": "two", "new_string": "2"})))
	request := l.NextRequest()
	if diff := request.GetCall().GetDiffs()[0]; diff.GetPath() != path || diff.GetPatch() != "@@ -0,0 +1,2 @@\n+one\n+two\n" {
		l.Fatalf("the request shows %v", diff)
	}
	l.Choose(request, sessionv1.Option_KIND_ALLOW_SESSION, &sessionv1.Answer{})
	edited := hosted.Next(l.View, (*sessionv1.Event).GetToolResult, func(r *sessionv1.ToolResult) bool { return len(r.GetDiffs()) > 0 })
	if patch := edited.GetDiffs()[0].GetPatch(); patch != "@@ -1,2 +1,2 @@\n one\n-two\n+2\n" {
		l.Fatalf("the result shows %q", patch)
	}
}

func question() model.Step {
	return use("AskUserQuestion", object{"questions": []object{{
		"question": "Which colours?", "header": "Colours", "multiSelect": true,
		"options": []object{{"label": "Teal", "description": "Calm"}, {"label": "Ochre", "description": "Warm"}},
	}}})
}

func TestQuestionsAndPlans(t *testing.T) {
	l := startLive(t)
	l.Say(l.Model.On("ask me", question()))
	request := l.NextRequest()
	if q := request.GetQuestions(); request.GetKind() != sessionv1.Request_KIND_QUESTION || !q[0].GetMultiple() || q[0].GetChoices()[1].GetLabel() != "Ochre" {
		l.Fatalf("got %v", request)
	}
	l.Choose(request, sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{Selections: []*sessionv1.Selection{{Values: []string{"Ochre", "mauve"}}}})
	l.TurnEnds(done)
	if !l.Model.Heard("Ochre, mauve") {
		l.Fatalf("the model did not get the answer")
	}

	l.Apply(hosted.SetMode("plan"))
	l.Turn("think first")
	path := regexp.MustCompile(`/[^\s"]*/plans/[\w-]+\.md`).FindString(l.Model.Requests("think first")[0].Body)
	l.Say(l.Model.On("now plan", use("Write", object{"file_path": path, "content": "1. Paint it."}), use("ExitPlanMode", object{})))
	if request = l.NextRequest(); request.GetKind() != sessionv1.Request_KIND_PLAN || request.GetText() != "1. Paint it." {
		l.Fatalf("got %v", request)
	}
	l.Choose(request, sessionv1.Option_KIND_ALLOW_SESSION, &sessionv1.Answer{})
	l.Until("the new mode", func() bool { return l.State().GetAgent().GetPermissionMode() == "acceptEdits" })
}

func TestSettingsMenuAndUsage(t *testing.T) {
	l := startLive(t)
	l.Apply(hosted.SetModel("claude-haiku-4-5"))
	limit := uint32(2048)
	l.Apply(&sessionv1.Command{Body: &sessionv1.Command_SetMaxThinkingTokens{SetMaxThinkingTokens: &sessionv1.SetMaxThinkingTokens{Tokens: &limit}}})
	l.Turn("who are you")
	if request := l.Model.Requests("who are you")[0]; request.Model != "claude-haiku-4-5" || !strings.Contains(request.Body, `"budget_tokens":2048`) {
		l.Fatalf("the request went to %s, or without the thinking limit", request.Model)
	}
	if _, err := l.Do(l.Context(), hosted.SetMode("bypassPermissions")); err == nil {
		l.Fatalf("a mode that Claude Code refuses was applied")
	}
	menu := hosted.Must(l.Menu(l.Context()))
	if len(menu.GetModels()) == 0 || !slices.ContainsFunc(menu.GetCommands(), func(e *sessionv1.Menu_Entry) bool { return e.GetId() == "compact" }) {
		l.Fatalf("got the menu %v", menu)
	}
	l.Turn("and again")
	l.Until("the usage of two turns", func() bool {
		usage := l.State().GetAgent().GetUsage()
		return usage.GetOutputTokens() >= 2*model.OutputTokens && usage.GetCostUsd() > 0 &&
			usage.GetContextTokens() >= model.InputTokens && usage.GetContextWindow() == 200_000
	})
}

func TestAttachments(t *testing.T) {
	l := startLive(t)
	var picture bytes.Buffer
	hosted.Must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	l.Say("look", &sessionv1.Attachment{MediaType: "image/png", Data: picture.Bytes()}, &sessionv1.Attachment{Name: "n.txt", Data: []byte("a short note")})
	l.TurnEnds(done)
	if !l.Model.Heard(base64.StdEncoding.EncodeToString(picture.Bytes())) || !l.Model.Heard("a short note") {
		l.Fatalf("the model lacks an attachment")
	}
	_, err := l.Do(l.Context(), hosted.Prompt("and this", &sessionv1.Attachment{Name: "a.zip", Data: []byte{0xff, 0}}))
	if err == nil || !strings.Contains(err.Error(), "a.zip") {
		l.Fatalf("a binary file gave %v", err)
	}

	path := filepath.Join(l.Folder, "p.png")
	hosted.Must(0, os.WriteFile(path, picture.Bytes(), 0o600))
	l.Say(l.Model.On("read the picture", use("Read", object{"file_path": path})))
	if files := hosted.Next(l.View, (*sessionv1.Event).GetToolResult).GetAttachments(); len(files) != 1 || len(files[0].GetData()) == 0 {
		l.Fatalf("the result has the attachments %v", files)
	}
}

func TestClearAndCompactGiveDividers(t *testing.T) {
	l := startLive(t)
	l.Turn("first words")
	l.Turn("/compact")
	l.Turn("/clear")
	l.Turn(l.Model.On("fresh words", model.Step{Text: "Hello again."}))
	l.WantTalk("> first words", model.Fallback, "> /compact", "> /clear", "> fresh words", "Hello again.")
	dividers := hosted.All(l.View, (*sessionv1.Event).GetDivider)
	if len(dividers) != 2 || dividers[0].GetKind() != sessionv1.Divider_KIND_COMPACTED || dividers[1].GetKind() != sessionv1.Divider_KIND_CLEARED {
		l.Fatalf("got the dividers %v", dividers)
	}
}

func TestABackgroundSubagentOutlastsItsTurn(t *testing.T) {
	l := startLive(t)
	release := make(chan struct{})
	task := l.Model.On("the small job", model.Step{Text: "On it.", Hold: release, Command: "touch by-subagent"})
	l.Turn(l.Model.On("delegate", use("Agent", object{"description": "Help", "prompt": task, "subagent_type": "general-purpose"})))
	l.Until("background work", func() bool {
		return l.State().GetAgent().GetBackgroundWork() && l.State().GetStatus() == sessionv1.State_STATUS_WORKING
	})
	close(release)
	l.Allow(l.NextRequest())
	l.TurnEnds(done)
	l.Until("idleness", func() bool { return l.State().GetStatus() == sessionv1.State_STATUS_IDLE })

	parent := hosted.All(l.View, (*sessionv1.Event).GetToolCall)[0].GetId()
	for _, event := range l.Events() {
		if (event.GetRequest() != nil || event.GetReply().GetText() == "On it.") && event.GetParentId() != parent {
			l.Fatalf("event %d is not under the subagent's call", event.GetSeq())
		}
	}
	if !hosted.Exists(l.Folder, "by-subagent") || len(hosted.All(l.View, (*sessionv1.Event).GetPrompt)) != 1 {
		l.Fatalf("the subagent did not work, or spoke as the user")
	}
}

func TestRetriesAndCutOffs(t *testing.T) {
	l := startLive(t)
	l.Say(l.Model.On("fail twice", model.Step{Status: 500, Text: "boom"}))
	if retry := hosted.Next(l.View, (*sessionv1.Event).GetRetry); retry.GetAttempt() != 1 || !strings.Contains(retry.GetError(), "500") {
		l.Fatalf("got %v", retry)
	}
	l.TurnEnds(sessionv1.TurnEnd_REASON_ERROR)
	l.Say(l.Model.On("go on for ever", slices.Repeat([]model.Step{{Text: "and", CutOff: true}}, 10)...))
	l.TurnEnds(sessionv1.TurnEnd_REASON_CUT_OFF)
}

func TestAPromptDuringATurnIsShownOnce(t *testing.T) {
	l := startLive(t)
	l.Say(l.Model.On("start work", model.Step{Command: "touch x"}))
	request := l.NextRequest()
	l.Say("also this")
	l.Allow(request)
	l.Until("the second prompt to be answered", func() bool {
		return l.Model.Heard("also this") && l.State().GetStatus() == sessionv1.State_STATUS_IDLE
	})
	if prompts := hosted.All(l.View, (*sessionv1.Event).GetPrompt); len(prompts) != 2 {
		l.Fatalf("got the prompts %v", prompts)
	}
}
