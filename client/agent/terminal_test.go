//go:build unix

package agent_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

var buildPerch func() (string, error)

func TestMain(m *testing.M) {
	dir := hosted.Must(os.MkdirTemp("", "perch"))
	defer os.RemoveAll(dir)
	buildPerch = sync.OnceValues(func() (string, error) { return process.Build(dir) })
	m.Run()
}

// A ui is what an agent's own terminal UI looks like.
type ui struct {
	command string
	args    []string
	sandbox func(testing.TB) *agents.Sandbox
	// Texts on the screen, and the key that says no to a request.
	ready, dialog, no string
}

var (
	claudeUI = ui{"claude", []string{"--permission-mode", "default"}, agents.Claude, "for shortcuts", "Do you want to proceed?", "Escape"}
	codexUI  = ui{"codex", nil, agents.Codex, "Perch: open this link", "Would you like to run", "Escape"}
)

// A desk is the real perch command in tmux, with a viewer beside it.
type desk struct {
	*hosted.View
	ui
	t                          *testing.T
	box                        *agents.Sandbox
	device                     *hosted.Device
	perch, tmuxProgram, socket string
}

func newDesk(t *testing.T, u ui) *desk {
	t.Helper()
	need.Heavy(t)
	t.Parallel()
	d := &desk{ui: u, t: t, box: u.sandbox(t), device: hosted.NewDevice(t)}
	d.socket = filepath.Join(d.box.Home, "tmux")
	d.perch, d.tmuxProgram = hosted.Must(buildPerch()), need.Program(t, "tmux")
	d.tmux("-f", "/dev/null", "new-session", "-d", "-x", "140", "-y", "50", "bash", "--norc", "--noprofile")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the screen:\n" + d.screen())
		}
		running := d.processes()
		d.tmux("kill-server")
		awaitAllGone(t, running)
	})
	return d
}

// launch starts perch from the shell, and waits for the agent's UI.
func (d *desk) launch(flags string, args ...string) {
	d.t.Helper()
	d.start(flags, args...)
	d.shows(d.ready)
}

func (d *desk) start(flags string, args ...string) {
	d.t.Helper()
	before := hosted.Must(d.device.Journals())
	script := fmt.Sprintf("clear; cd '%s'; %s %s %s -- %s; echo status $?", d.box.Folder, d.perch, d.command, flags,
		strings.Join(slices.Concat(d.args, args), " "))
	d.tmux("send-keys", script, "Enter")
	if strings.Contains(flags, "--continue") {
		d.SkipToContinuation()
		return
	}
	process.Await(d.t, "a session", func() bool { journals, _ := d.device.Journals(); return len(journals) > len(before) })
	d.View = d.device.Watch(hosted.Must(d.device.Journals())[0].ID)
}

// throughProxy makes later launches reach the relay through a proxy, and returns
// a way to cut their connections.
func (d *desk) throughProxy() (cut func()) {
	between := proxy.Start(d.t, strings.TrimPrefix(d.device.RelayURL, "http://"))
	d.perch = "PERCH_RELAY=" + between.URL() + " " + d.perch
	return func() { d.Until("the host to be connected", func() bool { return between.Cut(proxy.All) > 0 }) }
}

// quit leaves the agent from its own UI.
func (d *desk) quit() {
	d.t.Helper()
	d.enter("/exit")
	d.shows("status 0")
	hosted.Next(d.View, (*sessionv1.Event).GetEnd)
}

func (d *desk) tmux(args ...string) string {
	d.t.Helper()
	cmd := exec.Command(d.tmuxProgram, append([]string{"-u", "-S", d.socket}, args...)...)
	cmd.Env = append(slices.Clone(d.box.Env), "PERCH_HOME="+d.device.Home)
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Fatalf("tmux %s: %v: %s", args, err, out)
	}
	return string(out)
}

func (d *desk) screen() string {
	// Tests poll this, and a tight loop of processes would starve the agent.
	time.Sleep(30 * time.Millisecond)
	return strings.TrimSpace(d.tmux("capture-pane", "-p", "-J"))
}

func (d *desk) shows(text string) {
	d.t.Helper()
	d.Until("the screen to show "+text, func() bool { return strings.Contains(d.screen(), text) })
}

func (d *desk) hides(text string) {
	d.t.Helper()
	d.Until("the screen to lose "+text, func() bool { return !strings.Contains(d.screen(), text) })
}

func (d *desk) keys(text string) {
	d.t.Helper()
	before := strings.Count(d.screen(), text)
	d.tmux("send-keys", "-l", text)
	d.Until("the screen to show the typed "+text, func() bool { return strings.Count(d.screen(), text) > before })
}

// submit presses Enter after a key that tells the UI that no paste is under way.
func (d *desk) submit() { d.tmux("send-keys", "End", "Enter") }

func (d *desk) enter(text string) {
	d.t.Helper()
	d.keys(text)
	d.submit()
}

// answer presses a key until the dialog takes it: one that has just opened ignores keys.
func (d *desk) answer(key string) {
	d.t.Helper()
	d.shows(d.dialog)
	d.Until("the dialog to take "+key, func() bool {
		d.tmux("send-keys", key)
		for range 20 {
			if !strings.Contains(d.screen(), d.dialog) {
				return true
			}
		}
		return false
	})
}

// processes lists the shell's descendants, as "PID COMMAND".
func (d *desk) processes() (found []string) {
	ancestors := []string{strings.TrimSpace(d.tmux("display-message", "-p", "#{pane_pid}"))}
	all := strings.Split(string(hosted.Must(exec.Command("ps", "-A", "-o", "ppid=,pid=,comm=").Output())), "\n")
	for i := 0; i < len(ancestors); i++ {
		for _, line := range all {
			if f := strings.Fields(line); len(f) > 2 && f[0] == ancestors[i] {
				ancestors, found = append(ancestors, f[1]), append(found, f[1]+" "+f[2])
			}
		}
	}
	return found
}

func (d *desk) agentProcesses() []string {
	return slices.DeleteFunc(d.processes(), func(p string) bool { return !strings.HasSuffix(p, " "+d.command) })
}

func (d *desk) says(prompt, reply string) string {
	return d.box.Model.On(prompt, model.Step{Text: reply})
}

func (d *desk) runs(prompt, command string) string {
	return d.box.Model.On(prompt, model.Step{Command: command}, model.Step{Text: "Finished."})
}

func (d *desk) resolves(outcome sessionv1.Resolution_Outcome) {
	d.t.Helper()
	if got := hosted.Next(d.View, (*sessionv1.Event).GetResolution); got.GetOutcome() != outcome {
		d.Fatalf("the request closed with %v, want %v", got, outcome)
	}
}

func forEachUI(t *testing.T, test func(*desk)) {
	t.Helper()
	need.Heavy(t)
	t.Parallel()
	for _, u := range []ui{claudeUI, codexUI} {
		t.Run(u.command, func(t *testing.T) { test(newDesk(t, u)) })
	}
}

func TestHeavyBothSidesAreLive(t *testing.T) {
	forEachUI(t, func(d *desk) {
		d.launch("")
		before := d.agentProcesses()
		d.aRemotePromptLeavesADraftIntact()
		d.aRemoteAllowClosesTheDialog()
		d.aLocalAnswerClosesTheCard()
		d.aRemotePromptDoesNotAnswerADialog()
		d.textTypedDuringATurnIsMirrored()
		d.aRemoteInterruptStopsTheTurn()
		if after := d.agentProcesses(); len(before) == 0 || !slices.Equal(before, after) {
			d.Fatalf("the agent's processes were %v, and are %v", before, after)
		}
		d.nothingInternalReachedTheViewer()
		d.quit()
	})
}

func (d *desk) aRemotePromptLeavesADraftIntact() {
	d.keys("half a tho")
	release := make(chan struct{})
	d.Say(d.box.Model.On("from the phone", model.Step{Text: "Hello, phone.", Hold: release}))
	item := d.Drafted("Hello,")
	close(release)
	if reply := hosted.Next(d.View, (*sessionv1.Event).GetReply); reply.GetItemId() != item {
		d.Fatalf("the reply does not replace the draft %s", item)
	}
	d.TurnEnds(done)
	d.shows("from the phone")
	d.shows("Hello, phone.")
	d.says("half a thought", "Hello, desk.")
	d.enter("ught")
	d.TurnEnds(done)
	d.WantTalk("> from the phone", "Hello, phone.", "> half a thought", "Hello, desk.")
}

func (d *desk) aRemoteAllowClosesTheDialog() {
	d.enter(d.runs("make the first", "touch first"))
	request := d.NextRequest()
	d.shows(d.dialog)
	d.Allow(request)
	d.hides(d.dialog)
	d.TurnEnds(done)
	if !hosted.Exists(d.box.Folder, "first") {
		d.Fatalf("the allowed command did not run")
	}
}

func (d *desk) aLocalAnswerClosesTheCard() {
	d.Say(d.runs("make the second", "touch second; "+awaitGo))
	d.NextRequest()
	d.answer("Enter")
	// The card must close while the command is still running.
	d.resolves(sessionv1.Resolution_OUTCOME_ALLOWED)
	letGo(d.box)
	d.TurnEnds(done)

	d.Say(d.runs("make the third", "touch third"))
	d.NextRequest()
	d.answer(d.no)
	d.resolves(sessionv1.Resolution_OUTCOME_DENIED)
	hosted.Next(d.View, (*sessionv1.Event).GetTurnEnd)
	if !hosted.Exists(d.box.Folder, "second") || hosted.Exists(d.box.Folder, "third") {
		d.Fatalf("the folder does not match the local answers")
	}
}

func (d *desk) aRemotePromptDoesNotAnswerADialog() {
	d.enter(d.runs("make the fourth", "touch fourth"))
	request := d.NextRequest()
	d.shows(d.dialog)
	hosted.Must(d.Prompt(d.Context(), d.says("yes\n1\nyes please", "Patience.")))
	d.Until("the prompt to queue", func() bool { return len(d.State().GetQueuedPrompts()) == 1 })
	d.shows(d.dialog)
	d.Deny(request, "")
	d.TurnEnds(done)
	d.TurnEnds(done)
	if talk := d.Talk(); hosted.Exists(d.box.Folder, "fourth") || talk[len(talk)-1] != "Patience." {
		d.Fatalf("the prompt answered the dialog, or was lost")
	}
}

func (d *desk) textTypedDuringATurnIsMirrored() {
	d.Say(d.runs("take your time", awaitGo))
	request := d.NextRequest()
	// A dialog that had yet to open would take the keys.
	d.shows(d.dialog)
	d.Allow(request)
	d.hides(d.dialog)
	d.enter(d.says("one more thing", "Noted."))
	letGo(d.box)
	d.Until("the answer to it", func() bool {
		return slices.Contains(d.Talk(), "Noted.") && d.State().GetStatus() == sessionv1.State_STATUS_IDLE
	})
	d.SkipToNow()
	if talk := strings.Join(d.Talk(), "|"); strings.Count(talk, "one more thing") != 1 || !strings.HasSuffix(talk, "|> one more thing|Noted.") {
		d.Fatalf("the session reads %q", talk)
	}
}

func (d *desk) aRemoteInterruptStopsTheTurn() {
	d.Say(d.runs("take a nap", hosted.Sleeper))
	d.Allow(d.NextRequest())
	awaitGone := d.AwaitSleeper(d.box.Folder)
	d.StopTurn()
	awaitGone()

	d.Say(d.runs("make the sixth", "touch sixth"))
	d.NextRequest()
	d.shows(d.dialog)
	d.StopTurn()
	d.hides(d.dialog)

	d.Say(d.box.Model.On("fail now", model.Step{Status: 400, Text: "the model is unwell"}))
	if end := d.TurnEnds(sessionv1.TurnEnd_REASON_ERROR); !strings.Contains(end.GetMessage(), "the model is unwell") || hosted.Exists(d.box.Folder, "sixth") {
		d.Fatalf("the turn ended with %v, or the interrupted command ran", end)
	}
}

// nothingInternalReachedTheViewer looks for every stretch of prose that the agent
// added to its first request: the system prompt, reminders and tool descriptions.
func (d *desk) nothingInternalReachedTheViewer() {
	seen, looked := fmt.Sprint(d.Events()), 0
	for _, stretch := range strings.FieldsFunc(d.box.Model.Requests("half a thought")[0].Body, func(r rune) bool { return strings.ContainsRune(`\"`, r) }) {
		if strings.Count(stretch, " ") >= 8 {
			if looked++; strings.Contains(seen, stretch[1:]) {
				d.Fatalf("a viewer got %q", stretch)
			}
		}
	}
	if looked < 50 {
		d.Fatalf("the request had only %d stretches of prose to look for", looked)
	}
}

func TestHeavyContinuingResumesOrSaysWhyNot(t *testing.T) {
	forEachUI(t, func(d *desk) {
		d.launch("")
		d.enter(d.says("typed first", "One."))
		d.TurnEnds(done)
		d.Turn(d.says("sent second", "Two."))
		d.quit()
		want := d.Talk()
		d.launch("--continue")
		d.Turn(d.says("sent third", "Three."))
		d.WantTalk(append(want, "> sent third", "Three.")...)
		requests := d.box.Model.Requests("sent third")
		if n := strings.Count(requests[len(requests)-1].Body, "typed first"); n != 1 {
			d.Fatalf("the agent has the first prompt %d times", n)
		}

		d.quit()
		for _, store := range []string{".claude/projects", ".codex/sessions"} {
			hosted.Must(0, os.RemoveAll(filepath.Join(d.box.Home, store)))
		}
		d.launch("--continue")
		hosted.Next(d.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), "could not resume") })
		d.Turn("starting anew")
	})
}
