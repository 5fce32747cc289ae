//go:build unix

package codex_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/codex"
	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const done = sessionv1.TurnEnd_REASON_DONE

func sandbox(t *testing.T) *agents.Sandbox {
	t.Helper()
	need.Heavy(t)
	box := agents.Codex(t)
	box.Enter()
	return box
}

func TestHeavyAFileChangeShowsItsDiffBeforeItIsMade(t *testing.T) {
	box := sandbox(t)
	run := hosted.Start(t, codex.Headless(nil), box.Folder)
	patch := func(prompt, name string) *sessionv1.Request {
		command := "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + name + "\n+hello\n*** End Patch\nEOF"
		run.Say(box.Model.On(prompt, model.Step{Calls: []model.Call{{Name: "exec_command", Input: map[string]any{"cmd": command}}}}))
		return run.NextRequest()
	}
	request := patch("add one", "allowed")
	if diff := request.GetCall().GetDiffs()[0]; diff.GetPath() != filepath.Join(box.Folder, "allowed") || diff.GetPatch() != "@@ -0,0 +1 @@\n+hello\n" || hosted.Exists(box.Folder, "allowed") {
		run.Fatalf("got %v", request)
	}
	run.Allow(request)
	run.TurnEnds(done)
	run.Deny(patch("add two", "denied"), "")
	run.TurnEnds(done)
	if !hosted.Exists(box.Folder, "allowed") || hosted.Exists(box.Folder, "denied") {
		run.Fatalf("the folder does not match the answers")
	}
}

func TestHeavyRetriesCompactionAndClearing(t *testing.T) {
	box := sandbox(t)
	run := hosted.Start(t, codex.Headless(nil), box.Folder)
	run.Turn("first words")
	run.Until("the usage", func() bool { return run.State().GetAgent().GetUsage().GetOutputTokens() == model.OutputTokens })
	run.Turn("/compact")
	run.Turn("/clear")
	dividers := hosted.All(run.View, (*sessionv1.Event).GetDivider)
	if len(dividers) != 2 || dividers[0].GetKind() != sessionv1.Divider_KIND_COMPACTED || dividers[1].GetKind() != sessionv1.Divider_KIND_CLEARED {
		run.Fatalf("got the dividers %v", dividers)
	}
	run.Say(box.Model.On("fail twice", model.Step{Status: 500}))
	hosted.Next(run.View, (*sessionv1.Event).GetRetry)
	run.TurnEnds(sessionv1.TurnEnd_REASON_ERROR)
	if strings.Contains(box.Model.Requests("fail twice")[0].Body, "first words") {
		run.Fatalf("the cleared conversation is still there")
	}
}

func TestHeavyALostThreadStartsAnew(t *testing.T) {
	box, device := sandbox(t), hosted.NewDevice(t)
	run := device.Run(codex.Headless(nil), client.HostOptions{Folder: box.Folder})
	run.Turn("first words")
	run.Stop()
	hosted.Must(0, os.RemoveAll(filepath.Join(box.Home, ".codex", "sessions")))
	run = device.Run(codex.Headless(nil), client.HostOptions{Folder: box.Folder, Continue: true})
	hosted.Next(run.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), "could not resume") })
	run.Turn("second words")
}

func TestHeavyCompactionInTheMiddleOfATurn(t *testing.T) {
	box := sandbox(t)
	run := hosted.Start(t, codex.Headless([]string{"-c", "model_auto_compact_token_limit=500"}), box.Folder)
	run.Say(box.Model.On("fill it up", model.Step{Command: "touch x"}))
	run.Allow(run.NextRequest())
	hosted.Next(run.View, (*sessionv1.Event).GetDivider)
	// The summary has no trace of the call, so the model makes it again.
	run.Deny(run.NextRequest(), "")
	if len(hosted.All(run.View, (*sessionv1.Event).GetTurnEnd)) > 0 || len(hosted.All(run.View, (*sessionv1.Event).GetPrompt)) != 1 {
		run.Fatalf("the compaction ended the turn, or spoke as the user")
	}
}

func TestHeavyAGuestInvokesNoSkill(t *testing.T) {
	box, device := sandbox(t), hosted.NewDevice(t)
	skill := filepath.Join(box.Home, ".codex", "skills", "tidy", "SKILL.md")
	hosted.Must(0, os.MkdirAll(filepath.Dir(skill), 0o700))
	hosted.Must(0, os.WriteFile(skill, []byte("---\nname: tidy\ndescription: Tidies.\n---\nSweep the floor.\n"), 0o600))
	run := device.Run(codex.Headless(nil), client.HostOptions{Folder: box.Folder})
	guest := device.Watch(hosted.Must(run.Remote.Share(run.Context(), client.ShareOptions{Role: relayv1.Role_ROLE_PROMPT})).URL)
	for _, text := range []string{"please $tidy in $HOME now", "please [$other](" + skill + ")"} {
		guest.Say(text, &sessionv1.Attachment{Name: "note", Data: []byte(text)})
		run.TurnEnds(done)
		if box.Model.Heard("Sweep the floor") || !box.Model.Heard("in $HOME now") {
			run.Fatalf("%q invoked the skill, or was changed more than it had to be", text)
		}
	}
	if run.Turn("please $tidy"); !box.Model.Heard("Sweep the floor") {
		run.Fatalf("the owner's prompt did not invoke the skill")
	}
}
