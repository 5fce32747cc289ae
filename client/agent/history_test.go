//go:build unix

package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/claude"
	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// converse leaves an agent with a conversation of its own.
func converse(run *hosted.View, messages int) (id string, talk []string) {
	for i := range messages / 2 {
		run.Turn(fmt.Sprint("earlier ", i))
	}
	if talk = run.Talk(); len(talk) != messages {
		run.Fatalf("the conversation has %d messages", len(talk))
	}
	return run.State().GetAgent().GetConversationId(), talk
}

func TestHeadlessClaudeImportsWhatTheSessionLacks(t *testing.T) {
	box := agents.Claude(t)
	box.Enter()
	first := hosted.Start(t, claude.Headless(nil), box.Folder)
	id, talk := converse(first.View, 6)
	first.Stop()
	device := hosted.NewDevice(t)
	run := device.Run(claude.Headless([]string{"--resume", id}), client.HostOptions{Folder: box.Folder})
	run.Turn("adopted")
	run.Stop()

	elsewhere := hosted.Start(t, claude.Headless([]string{"--resume", id}), box.Folder)
	elsewhere.Turn("meanwhile")
	elsewhere.Stop()

	run = device.Run(claude.Headless(nil), client.HostOptions{Folder: box.Folder, Continue: true})
	run.Turn("continued")
	run.WantTalk(append(talk, "> adopted", model.Fallback, "> meanwhile", model.Fallback, "> continued", model.Fallback)...)
	talk = run.Talk()
	run.Stop()

	latest := hosted.Start(t, claude.Headless([]string{"--continue"}), box.Folder)
	latest.Turn("at once")
	latest.WantTalk(append(talk, "> at once", model.Fallback)...)
}

func TestHeavyACPAgentsImportWhatTheSessionLacks(t *testing.T) {
	need.Heavy(t)
	forEachACPAgent(t, func(t *testing.T, box *agents.Sandbox, agent func(args []string) client.Agent, flag string) {
		device := hosted.NewDevice(t)
		run := device.Run(agent(nil), client.HostOptions{Folder: box.Folder})
		id, _ := converse(run.View, 4)
		twice := model.Step{Command: "touch lasting"}
		allowsForTheSession(run.View, box, twice, twice)
		talk := run.Talk()
		run.Stop()

		elsewhere := hosted.Start(t, agent([]string{flag, id}), box.Folder)
		elsewhere.Turn(box.Model.On("meanwhile", model.Step{Text: model.Fallback}))
		talk = append(talk, "> meanwhile", model.Fallback)
		elsewhere.WantTalk(talk...)
		if results := hosted.All(elsewhere.View, (*sessionv1.Event).GetToolResult); len(results) != 2 {
			elsewhere.Fatalf("got the results %v", results)
		}
		elsewhere.Stop()

		run = device.Run(agent(nil), client.HostOptions{Folder: box.Folder, Continue: true})
		run.Turn("continued")
		run.WantTalk(append(talk, "> continued", model.Fallback)...)
	})
}

func TestHeavyResumingAHundredMessagesAndAddingTwo(t *testing.T) {
	forEachUI(t, func(d *desk) {
		appends, copies := d.adoptions()
		d.start("--json")
		id, talk := converse(d.View, 100)
		d.tmux("send-keys", "C-c")
		d.shows("status ")
		add := func(flags, args, prompt string) {
			d.launch(flags, strings.Replace(args, "ID", id, 1))
			d.Turn(prompt)
			d.WantTalk(slices.Concat(talk, []string{"> " + prompt, model.Fallback})...)
			d.quit()
		}
		add("", copies, "in a copy")
		add("", appends, "in place")
		talk = d.Talk()
		add("--continue", copies, "in a copy of this session")
	})
}

func TestHeavyClaudesOwnContinueIsAdopted(t *testing.T) {
	d := newDesk(t, claudeUI)
	d.launch("")
	_, talk := converse(d.View, 4)
	d.quit()
	d.launch("", "--continue")
	d.Until("the history", func() bool { return len(d.Talk()) == len(talk) })
	d.Turn("and then")
	d.WantTalk(append(talk, "> and then", model.Fallback)...)
}

func TestHeavyANewSessionAdoptsNothingOfAPause(t *testing.T) {
	forEachUI(t, func(d *desk) {
		for _, messagesBefore := range []int{0, 2} {
			d.launch("")
			converse(d.View, messagesBefore)
			pause(d.device, d.View)
			d.enter(d.says("off the record", "Between us."))
			d.shows("Between us.")
			d.quit()
			id := d.State().GetAgent().GetConversationId()
			appends, copies := d.adoptions()
			for _, args := range []string{copies, appends} {
				d.launch("", strings.Replace(args, "ID", id, 1))
				wantsNothingOfThePause(d.View)
				d.quit()
			}
		}
	})
}

func TestHeavyANewACPSessionAdoptsNothingOfAPause(t *testing.T) {
	need.Heavy(t)
	forEachACPAgent(t, func(t *testing.T, box *agents.Sandbox, agent func(args []string) client.Agent, flag string) {
		device := hosted.NewDevice(t)
		run := device.Run(agent(nil), client.HostOptions{Folder: box.Folder})
		run.Turn(box.Model.On("off the record", model.Step{Text: "Between us."}))
		// Only a turn that began earlier can go on in a headless pause, so this stands for one.
		pause(device, run.View)
		id := run.State().GetAgent().GetConversationId()
		run.Stop()
		wantsNothingOfThePause(device.Run(agent([]string{flag, id}), client.HostOptions{Folder: box.Folder}).View)
	})
}

func pause(device *hosted.Device, view *hosted.View) {
	hosted.Must(0, hosted.Must(device.RunningHosts(view.Context()))[0].SetPaused(view.Context(), true))
}

func wantsNothingOfThePause(view *hosted.View) {
	view.Turn("in public")
	seen := fmt.Sprint(view.Events())
	if strings.Contains(seen, "off the record") || strings.Contains(seen, "Between us") || !strings.Contains(seen, "not imported") {
		view.Fatalf("a viewer got what was said during the pause, or no word of it")
	}
}

// adoptions returns the arguments that append to conversation ID, and that copy it.
func (u ui) adoptions() (appends, copies string) {
	if u.command == "codex" {
		return "resume ID", "fork ID"
	}
	return "--resume ID", "--resume ID --fork-session"
}
