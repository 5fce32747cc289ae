//go:build unix

package agent_test

import (
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestHeavyCodexShowsTheLinkAgain(t *testing.T) {
	d := newDesk(t, codexUI)
	d.launch("")
	d.Turn("first words")
	d.tmux("send-keys", "-l", "!")
	d.shows("Shell mode")
	d.enter("perch")
	d.Until("a second link", func() bool { return strings.Count(d.screen(), d.ready) == 2 })
	d.enter(d.says("typed after", "Still here."))
	d.TurnEnds(done)
	d.WantTalk("> first words", model.Fallback, "> typed after", "Still here.")
	if d.box.Model.Heard("watching") || d.box.Model.Heard(d.ready) || len(hosted.All(d.View, (*sessionv1.Event).GetToolCall)) > 0 {
		d.Fatalf("the command ran, or the model heard what Perch showed")
	}
}

func TestHeavyCodexsPickerResumesAThread(t *testing.T) {
	d := newDesk(t, codexUI)
	d.launch("")
	d.Turn(d.says("the old thread", "One."))
	d.quit()
	for _, open := range []func(){
		func() { d.start("", "resume") },
		func() { d.launch(""); d.enter("/resume") },
	} {
		open()
		d.shows("the old thread")
		d.tmux("send-keys", "Enter")
		d.Until("its history", func() bool { return len(d.Talk()) >= 2 })
		d.Turn(d.says("once more", "Two."))
		if talk := d.Talk(); talk[0] != "> the old thread" || talk[len(talk)-1] != "Two." {
			d.Fatalf("the session reads %q", talk)
		}
		// The server can finish a turn before the UI has left its picker.
		d.shows("Two.")
		d.quit()
	}
}

func TestHeavyCodexAsksQuestionsOnEitherSide(t *testing.T) {
	d := newDesk(t, codexUI)
	d.launch("", codexQuestions...)
	answersAQuestion(d.View, d.box)
	d.Say(d.box.Model.On("ask again", codexQuestion()))
	d.NextRequest()
	d.dialog = "to submit"
	d.answer("Enter")
	d.resolves(sessionv1.Resolution_OUTCOME_ALLOWED)
	d.TurnEnds(done)
}

func TestHeavyCodexsUIHasWhatHeadlessHas(t *testing.T) {
	d := newDesk(t, codexUI)
	d.launch("")
	takesAttachments(d.View, d.box)
	allowsFileChangesForTheSession(d.View, d.box)
	staysBusyDuringAJob(d.View, d.box, codexJob)
	showsASubagent(d.View, d.box)
	d.SkipToNow()
	d.Turn("before the change")
	changesSettings(d.View, d.box, "before the change")
	d.Say("/compact")
	d.divider(sessionv1.Divider_KIND_COMPACTED)
	d.TurnEnds(done)
	d.Say(d.box.Model.On("fail twice", model.Step{Status: 500}))
	hosted.Next(d.View, (*sessionv1.Event).GetRetry)
	if usage := d.State().GetAgent().GetUsage(); usage.GetOutputTokens() == 0 || usage.GetContextWindow() == 0 {
		d.Fatalf("got the usage %v", usage)
	}
}
