//go:build unix

package agent_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/process"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

type object = map[string]any

func use(name string, input object) model.Step {
	return model.Step{Calls: []model.Call{{Name: name, Input: input}}}
}

func (d *desk) divider(kind sessionv1.Divider_Kind) {
	d.t.Helper()
	hosted.Next(d.View, (*sessionv1.Event).GetDivider, func(got *sessionv1.Divider) bool { return got.GetKind() == kind })
}

// filesWith lists the files in the agent's home that contain text.
func (d *desk) filesWith(text string) (paths []string) {
	_ = filepath.WalkDir(d.box.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

func TestHeavyTheLinkIsShownAndNotStored(t *testing.T) {
	forEachUI(t, func(d *desk) {
		d.launch("")
		d.shows("1 watching (")
		if d.command == "claude" {
			d.enter("/perch")
		}
		d.shows("For a phone")
		link := strings.Join(strings.Fields(regexp.MustCompile(`(?s)(http://.*?)For a phone`).FindStringSubmatch(d.screen())[1]), "")
		d.device.Watch(link).Turn("by the link")
		d.quit()
		secret := link[len(link)-20:]
		if stored := d.filesWith(secret); len(stored) > 0 || d.box.Model.Heard(secret) {
			d.Fatalf("the link reached the model, or the files %v", stored)
		}
	})
}

func TestHeavyAKilledHostLeavesNoAgent(t *testing.T) {
	forEachUI(t, func(d *desk) {
		d.launch("")
		d.Say(d.runs("take a nap", hosted.Sleeper))
		d.Allow(d.NextRequest())
		awaitGone := d.AwaitSleeper(d.box.Folder)
		if len(d.private(".")) != 1 {
			d.Fatalf("the host has no private folder")
		}
		host, _, _ := strings.Cut(d.processes()[0], " ")
		running := d.processes()
		hosted.Must(0, syscall.Kill(hosted.Must(strconv.Atoi(host)), syscall.SIGKILL))
		awaitGone()
		awaitAllGone(d.t, running)
		if left := d.private("."); len(left) > 0 {
			d.t.Errorf("the folder %s was left", left)
		}
	})
}

func TestHeavyClaudeCommandsFromAfar(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("")
	d.Turn(d.says("first words", "One."))
	first := d.State().GetAgent().GetConversationId()
	d.Say("/compact")
	d.divider(sessionv1.Divider_KIND_COMPACTED)
	d.Say("/clear")
	d.divider(sessionv1.Divider_KIND_CLEARED)
	d.Apply(hosted.SetModel("haiku"))
	d.Say(d.says("fresh words", "Two."))
	hosted.Next(d.View, (*sessionv1.Event).GetReply)
	d.TurnEnds(done)
	d.WantTalk("> first words", "One.", "> /compact", "> /clear", "> fresh words", "Two.")
	if request := d.box.Model.Requests("fresh words")[0]; !strings.Contains(request.Model, "haiku") || strings.Contains(request.Body, "first words") {
		d.Fatalf("the request went to %s, or has the cleared conversation", request.Model)
	}
	d.Until("the usage", func() bool { return d.State().GetAgent().GetUsage().GetCostUsd() > 0 })

	for _, command := range []*sessionv1.Command{hosted.Prompt("/model opus"), hosted.SetMode("plan")} {
		if _, err := d.Do(d.Context(), command); err == nil {
			d.Fatalf("%v was applied", command)
		}
	}
	d.SkipToNow()
	d.Say(d.says("!touch bang", "Only text."))
	hosted.Next(d.View, (*sessionv1.Event).GetReply)
	d.TurnEnds(done)

	before := d.Talk()
	d.enter("/resume " + first)
	d.Until("the first conversation", func() bool { return d.State().GetAgent().GetConversationId() == first })
	d.SkipToNow()
	d.Turn(d.says("back again", "Three."))
	since := slices.DeleteFunc(d.Talk()[len(before):], func(line string) bool { return strings.HasPrefix(line, "> /resume") })
	if !slices.Equal(since, []string{"> back again", "Three."}) {
		d.Fatalf("going back added %q", since)
	}
	d.quit()
	if hosted.Exists(d.box.Folder, "bang") || hosted.Exists(d.box.Home, ".claude/settings.json") || hosted.Exists(d.box.Folder, ".claude") {
		d.Fatalf("a prompt ran as a command, or settings were written")
	}
}

func TestHeavyClaudeQuestionsAndPlans(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("")
	d.Say(d.box.Model.On("ask me", use("AskUserQuestion", object{"questions": []object{{
		"question": "Which colour?", "header": "Colour", "multiSelect": false,
		"options": []object{{"label": "Teal", "description": "Calm"}, {"label": "Ochre", "description": "Warm"}},
	}}})))
	request := d.NextRequest()
	d.shows("Which colour?")
	d.Choose(request, sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{Selections: []*sessionv1.Selection{{Values: []string{"mauve"}}}})
	d.TurnEnds(done)
	if !d.box.Model.Heard("mauve") {
		d.Fatalf("the model did not get the answer")
	}

	d.Turn("/plan")
	d.enter("think first")
	d.TurnEnds(done)
	path := regexp.MustCompile(`/[^\s"]*/plans/[\w-]+\.md`).FindString(d.box.Model.Requests("think first")[0].Body)
	write := func(plan string) model.Step { return use("Write", object{"file_path": path, "content": plan}) }
	propose := use("ExitPlanMode", object{})
	d.Say(d.box.Model.On("now plan", write("1. Paint it."), propose, model.Step{Command: "touch asked"}))
	if request = d.NextRequest(); request.GetKind() != sessionv1.Request_KIND_PLAN || request.GetText() != "1. Paint it." {
		d.Fatalf("got %v", request)
	}
	d.shows(planDialog)
	d.Allow(request)
	d.hides(planDialog)
	d.Choose(d.NextRequest(), sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{EditedInputJson: `{"command":"touch edited"}`})
	d.TurnEnds(done)
	if hosted.Exists(d.box.Folder, "asked") || !hosted.Exists(d.box.Folder, "edited") {
		d.Fatalf("the edited command is not the one that ran")
	}

	d.Turn("/plan")
	// Claude Code does not ask about a plan that is unchanged since it last did.
	d.Say(d.box.Model.On("plan again", write("1. Paint it again."), propose, write("1. Paint it twice."), propose))
	d.Deny(d.NextRequest(), "use two coats")
	d.NextRequest()
	d.dialog = planDialog
	d.answer("Enter")
	d.resolves(sessionv1.Resolution_OUTCOME_ALLOWED)
	d.TurnEnds(done)
	if !d.box.Model.Heard("use two coats") {
		d.Fatalf("the model was not told why to keep planning")
	}
}

const planDialog = "Would you like to proceed?"

func TestHeavyClaudeRulesAndRetries(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("")
	twice := model.Step{Command: "git init -q lasting"}
	allowsForTheSession(d.View, d.box, twice, twice)
	if hosted.Exists(d.box.Folder, ".claude") || len(hosted.All(d.View, (*sessionv1.Event).GetRetry)) > 0 {
		d.Fatalf("the rule was written to the settings, or a turn that went well shows a retry")
	}
	d.Say(d.box.Model.On("fail twice", model.Step{Status: 500, Text: "boom"}))
	d.TurnEnds(sessionv1.TurnEnd_REASON_ERROR)
	if retries := hosted.All(d.View, (*sessionv1.Event).GetRetry); len(retries) != 1 || retries[0].GetAttempt() != 1 {
		d.Fatalf("got the retries %v", retries)
	}
}

func TestHeavyClaudesBackgroundCommandsKeepItBusy(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("", "--allowedTools", "Bash")
	for i, end := range []func(task string){
		func(string) { letGo(d.box) },
		func(task string) { d.Say(d.box.Model.On("stop that", use("TaskStop", object{"task_id": task}))) },
		func(string) {
			d.enter("/tasks")
			d.dialog = "x to stop"
			d.answer("x")
		},
	} {
		d.SkipToNow()
		d.Say(d.box.Model.On(fmt.Sprint("start job ", i), claudeJob))
		task := regexp.MustCompile(`ID: (\w+)`).FindStringSubmatch(hosted.Next(d.View, (*sessionv1.Event).GetToolResult).GetOutput())[1]
		d.TurnEnds(done)
		d.Until("background work", func() bool {
			state := d.State()
			return state.GetAgent().GetActivity() == "" && state.GetAgent().GetBackgroundWork() && state.GetStatus() == sessionv1.State_STATUS_WORKING
		})
		if end(task); i < 2 {
			d.TurnEnds(done)
		}
		d.Until("idleness", func() bool { return d.State().GetStatus() == sessionv1.State_STATUS_IDLE })
	}
}

func TestHeavyAPauseShowsAtTheTerminal(t *testing.T) {
	forEachUI(t, func(d *desk) {
		d.launch("")
		d.shows("1 watching (")
		host := hosted.Must(d.device.RunningHosts(d.Context()))[0]
		hosted.Must(0, host.SetPaused(d.Context(), true))
		d.shows("erch: paused")
		d.enter(d.says("off the record", "Between us."))
		d.shows("Between us.")
		hosted.Must(0, host.SetPaused(d.Context(), false))
		d.Until("the screen to show the watchers again", func() bool {
			screen := d.screen()
			return strings.LastIndex(screen, "1 watching (") > strings.LastIndex(screen, "erch: paused")
		})
		// The transcript is read later than the screen is drawn, and in order.
		d.enter(d.says("anything else", "Nothing more."))
		d.Until("the next turn", func() bool { return slices.Contains(d.Talk(), "Nothing more.") })
		if seen := fmt.Sprint(d.Events()); strings.Contains(seen, "off the record") || strings.Contains(seen, "Between us") {
			d.Fatalf("a viewer got what was said during the pause")
		}
	})
}

func TestHeavyClaudeSubagentsAskEitherSide(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("")
	task := d.box.Model.On("the small job", model.Step{Command: "touch afar"}, model.Step{Command: "touch near"}, model.Step{Text: "Both done."})
	d.Say(d.box.Model.On("delegate", use("Agent", object{"description": "Help", "prompt": task, "subagent_type": "general-purpose"})))
	parent := hosted.Next(d.View, (*sessionv1.Event).GetToolCall).GetId()
	d.Allow(d.NextRequest())
	d.NextRequest()
	d.Until("background work", func() bool { return d.State().GetAgent().GetBackgroundWork() })
	d.shows("A subagent is waiting")
	d.enter("/perch")
	d.answer("Enter")
	d.Until("the subagent to finish", func() bool {
		return slices.Contains(d.Talk(), "Both done.") && d.State().GetStatus() == sessionv1.State_STATUS_IDLE
	})
	for _, event := range d.Events() {
		if (event.GetRequest() != nil || event.GetReply().GetText() == "Both done.") && event.GetParentId() != parent {
			d.Fatalf("event %d is not under the subagent's call", event.GetSeq())
		}
	}
	if !hosted.Exists(d.box.Folder, "afar") || !hosted.Exists(d.box.Folder, "near") || len(hosted.All(d.View, (*sessionv1.Event).GetPrompt)) != 1 {
		d.Fatalf("the subagent did not work, or spoke as the user")
	}
}

func TestHeavyClaudeAtTheKeyboard(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("")
	d.Say(d.box.Model.On("ramble on", model.Step{Text: "Once upon a time ", Hold: make(chan struct{})}))
	d.Drafted("Once upon")
	d.tmux("send-keys", "Escape")
	d.TurnEnds(sessionv1.TurnEnd_REASON_INTERRUPTED)
	if _, err := d.Do(d.Context(), hosted.Prompt("go on")); err == nil || !strings.Contains(err.Error(), "at its terminal") {
		d.Fatalf("a prompt after Esc gave %v", err)
	}
	d.enter("carry on")
	hosted.Next(d.View, (*sessionv1.Event).GetReply)
	d.TurnEnds(done)

	d.tmux("send-keys", "C-z")
	d.shows("Stopped")
	d.tmux("send-keys", "fg", "Enter")
	d.Turn(d.says("after the pause", "Back again."))
	d.shows("Back again.")
}

func TestHeavyClaudeWithHooksOffIsStillMirrored(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("", hooksOff...)
	d.enter(d.says("anyone there", "Only reading."))
	d.TurnEnds(done)
	d.WantTalk("> anyone there", "Only reading.")
	d.Until("the viewer to be told", func() bool {
		agent := d.State().GetAgent()
		return !slices.Contains(agent.GetCapabilities(), sessionv1.Capability_CAPABILITY_PROMPT) && strings.Contains(fmt.Sprint(agent.GetLimitations()), "plugin is not running")
	})
}

func TestHeavyClaudeFindsItsTranscriptInAnyFolder(t *testing.T) {
	d := newDesk(t, claudeUI)
	root := d.box.Folder
	// Claude Code files the first three under one name.
	for i, name := range []string{"my.app v2", "my_app.v2", "link", "项目"} {
		d.box.Folder = filepath.Join(root, name)
		actual := strings.Replace(d.box.Folder, "/link", "/my-app_v2", 1)
		hosted.Must(0, os.Mkdir(actual, 0o700))
		if name == "link" {
			hosted.Must(0, os.Symlink(actual, d.box.Folder))
		}
		d.box.TrustInClaude(actual)
		d.launch("")
		d.Turn(d.says(fmt.Sprint("folder ", i), name))
		d.WantTalk(fmt.Sprint("> folder ", i), name)
		d.quit()
	}
}

func TestHeavyMirroredPromptsNeverReturnToTheAgent(t *testing.T) {
	forEachUI(t, func(d *desk) {
		cut := d.throughProxy()
		d.launch("")
		var want []string
		for i := range 60 {
			prompt := fmt.Sprintf("local %02d.", i)
			d.enter(prompt)
			d.TurnEnds(done)
			if want = append(want, "> "+prompt, model.Fallback); i%6 == 0 {
				cut()
			}
		}
		d.quit()
		d.launch("--continue")
		d.Turn("the last")
		d.WantTalk(append(want, "> the last", model.Fallback)...)
		requests := d.box.Model.Requests("the last")
		if got := regexp.MustCompile(`local \d\d\.`).FindAllString(requests[len(requests)-1].Body, -1); len(got) != 60 {
			d.Fatalf("the agent has had %d local prompts", len(got))
		}
	})
}

func awaitAllGone(t *testing.T, processes []string) {
	t.Helper()
	process.Await(t, "every process to end", func() bool {
		return !slices.ContainsFunc(processes, func(p string) bool {
			return syscall.Kill(hosted.Must(strconv.Atoi(strings.Fields(p)[0])), 0) == nil
		})
	})
}
