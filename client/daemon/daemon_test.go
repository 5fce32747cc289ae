//go:build unix

package daemon_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/claude"
	"github.com/perch/perch/client/daemon"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestASessionResumesInPlaceWithThePromptThatWaited(t *testing.T) {
	m := newMachine(t).boot()
	started := m.start("first\nof two lines")
	id := started.GetSessionId()
	view := m.Watch(id)
	talks(view, "> first\nof two lines", "first\nof two lines")
	state := view.State()
	if state.GetFolder() != m.folder || state.GetTitle() != "first" || state.GetAgent().GetDaemonSessionId() != m.daemon.Remote.ID() {
		t.Errorf("the state is %v", state)
	}
	refuses(t, m.daemon.View, resuming(id), "already running")

	m.stop(id)
	notices(view, "Stopped by ada@")
	if end := hosted.Next(view, (*sessionv1.Event).GetEnd); end.GetExitCode() != 0 {
		t.Errorf("a stop ended with %v", end)
	}
	refuses(t, m.daemon.View, stopping(id), "already ended")

	hosted.Must(view.Submit(hosted.Prompt("meanwhile")))
	if resumed := m.launch(resuming(id), running); resumed.GetSessionId() != id {
		t.Fatalf("session %s resumed as %s", id, resumed.GetSessionId())
	}
	talks(view, "> first\nof two lines", "first\nof two lines", "> meanwhile", "meanwhile")
	for i, event := range view.Events() {
		if event.GetSeq() != uint64(i+1) {
			t.Fatalf("event %d has number %d", i+1, event.GetSeq())
		}
	}
}

func TestStartsWaitTheirTurnAtCapacity(t *testing.T) {
	m := newMachine(t)
	m.options.MaxSessions = 1
	first := m.boot().start("a")
	var queue []string
	for _, prompt := range []string{"b", "c", "d"} {
		queue = append(queue, m.launch(starting(&sessionv1.StartSession{Prompt: prompt}), waiting).GetSessionId())
	}
	notices(m.daemon.View, "at capacity")
	if takenBack := m.stop(queue[0]); !takenBack.GetNeverRan() {
		t.Errorf("a start that was taken back ran: %v", takenBack)
	}
	m.stop(first.GetSessionId())
	m.await(queue[1], running)
	m.await(queue[2], waiting)
	talks(m.Watch(queue[1]), "> c", "c")
}

func TestARestartedDaemonOffersItsSessionsAndRunsNoneUnasked(t *testing.T) {
	m := newMachine(t)
	m.options.MaxSessions = 1
	ran := m.boot().start("a").GetSessionId()
	waited := m.launch(starting(&sessionv1.StartSession{Prompt: "b"}), waiting).GetSessionId()
	view, own := m.Watch(ran), m.daemon.Remote.ID()
	talks(view, "> a", "a")
	if _, err := daemon.Open(t.Context(), m.Client, m.options); err == nil || !strings.Contains(err.Error(), "already running") {
		t.Errorf("a second daemon of the same name gave %v", err)
	}

	m.halt()
	for _, session := range hosted.Must(m.Sessions(t.Context())) {
		if session.State.GetStatus() != sessionv1.State_STATUS_ENDED {
			t.Errorf("after the shutdown the relay has %v", session.State)
		}
	}
	notices(view, "daemon has shut down")

	m.options.MaxSessions = 2
	if m.boot(); m.daemon.Remote.ID() != own {
		t.Errorf("the daemon's session was %s, and is now %s", own, m.daemon.Remote.ID())
	}
	if a, b := m.await(ran, ended), m.await(waited, ended); a.GetProblem() != "" || a.GetNeverRan() || !b.GetNeverRan() {
		t.Errorf("the daemon offers %v", m.listed())
	}
	m.launch(resuming(ran), running)
	m.launch(resuming(waited), running)
	talks(m.Watch(waited), "> b", "b")
	view.Say("again")
	talks(view, "> a", "a", "> again", "again")

	// Trust is the running daemon's to give.
	m.halt()
	m.options.Folders = []string{t.TempDir()}
	refuses(t, m.boot().daemon.View, resuming(ran), "no longer one of the daemon's folders")
	if len(m.listed()) != 0 {
		t.Errorf("the daemon offers %v", m.listed())
	}
}

func TestASingleDaemonExitsWithItsSession(t *testing.T) {
	m := newMachine(t)
	m.options.Spawn = sessionv1.Daemon_SPAWN_SINGLE
	only := m.boot().start("a")
	refuses(t, m.daemon.View, starting(&sessionv1.StartSession{}), "single session")
	m.stop(only.GetSessionId())
	if code, err := m.daemon.Wait(); code != 0 || err != nil {
		t.Errorf("the daemon exited with %d, %v", code, err)
	}
}

func TestAnAgentThatFailsSaysWhyAndMakesRoom(t *testing.T) {
	m := newMachine(t)
	m.options.MaxSessions = 1
	m.options.Agents = append(m.options.Agents, daemon.Agent{Name: "gone", New: func() client.Agent { return claude.StreamJSON([]string{"no-such-agent"}) }})
	failed := m.boot().launch(starting(&sessionv1.StartSession{Agent: "gone", Prompt: "a"}), ended)
	if !strings.Contains(failed.GetProblem(), "no-such-agent was not found") {
		t.Errorf("got %v", failed)
	}
	refuses(t, m.daemon.View, starting(&sessionv1.StartSession{}), "choose one of the daemon's agents: echo, gone")
	m.launch(starting(&sessionv1.StartSession{Agent: " Echo "}), running)
}

func TestAnotherSessionStandsInForOneThatCannotGoOn(t *testing.T) {
	m := newMachine(t).boot()
	lost := m.start("a").GetSessionId()
	m.stop(lost)
	os.RemoveAll(filepath.Join(m.Home, "sessions", lost))
	view := m.Watch(m.launch(resuming(lost), running).GetSessionId())
	notices(view, lost+" cannot go on")
	view.Say("b")
	talks(view, "> b", "b")
}

func TestAnotherSessionStandsInForOneWhoseKeyIsLost(t *testing.T) {
	m, other := newMachine(t), hosted.NewDevice(t)
	earlier := other.Run(echo("earlier"), client.HostOptions{Folder: m.folder})
	earlier.Stop()
	os.CopyFS(filepath.Join(m.Home, "sessions"), os.DirFS(filepath.Join(other.Home, "sessions")))
	run := m.Run(echo("later"), client.HostOptions{Resume: earlier.Remote.ID()})
	notices(run.View, "no longer has its key")
	if run.Remote.ID() == earlier.Remote.ID() || run.State().GetFolder() != m.folder {
		t.Errorf("session %s goes on with %v", run.Remote.ID(), run.State())
	}
}

func TestASecondHostOfALiveSessionIsRefusedEitherWay(t *testing.T) {
	m := newMachine(t).withWorktrees().boot()
	started := m.start("a")
	id := started.GetSessionId()
	if _, err := m.Host(t.Context(), echo("second"), client.HostOptions{Resume: id}); !errors.Is(err, client.ErrHosted) {
		t.Fatalf("a second host gave %v", err)
	}
	shell(t, started.GetWorktree(), "touch work")
	m.stop(id)

	m.Run(echo("by hand"), client.HostOptions{Resume: id})
	shell(t, started.GetWorktree(), "rm work")
	if refused := m.launch(resuming(id), ended); !strings.Contains(refused.GetProblem(), "another perch process is hosting it") {
		t.Errorf("got %v", refused)
	}
	if !hosted.Exists(started.GetWorktree(), "sub") {
		t.Error("the worktree was removed from under the other host")
	}
}

func TestACommandCanNameNothingButWhatTheDaemonOffers(t *testing.T) {
	m := newMachine(t).withWorktrees()
	outside, swapped := t.TempDir(), filepath.Join(m.folder, "sub")
	m.options.Folders = append(m.options.Folders, swapped)
	m.boot()
	os.Symlink(outside, filepath.Join(m.folder, "link"))
	for _, folder := range []string{
		outside, "..", ".", "/", m.folder + "/..", m.folder + "/../" + filepath.Base(m.folder), m.folder + "/link", "link", m.folder + "x", "--git-dir=/",
	} {
		refuses(t, m.daemon.View, starting(&sessionv1.StartSession{Folder: folder}), "not one of the daemon's folders")
	}
	refuses(t, m.daemon.View, starting(&sessionv1.StartSession{}), "choose one of the daemon's folders")
	os.RemoveAll(swapped)
	os.Symlink(outside, swapped)
	refuses(t, m.daemon.View, starting(&sessionv1.StartSession{Folder: swapped}), "symlink")

	for _, agent := range []string{"sh", "/bin/echo", "echo --flag"} {
		refuses(t, m.daemon.View, starting(&sessionv1.StartSession{Folder: m.folder, Agent: agent}), "not one of the daemon's agents")
	}
	for _, name := range []string{"-b", "--force", "--detach", "../up", "a/b", `a\b`, "a..b", "a b", "a\nb", "@{-1}", "x.lock", ".x", "x.", strings.Repeat("n", 65)} {
		refuses(t, m.daemon.View, starting(&sessionv1.StartSession{Folder: m.folder, Name: name}), "cannot be a name")
	}
	refuses(t, m.daemon.View, resuming("../../keys"), "did not start")
	refuses(t, m.daemon.View, hosted.Prompt("ls"), "no way to prompt")

	guest := m.Watch(hosted.Must(m.daemon.Remote.Share(t.Context(), client.ShareOptions{Role: relayv1.Role_ROLE_APPROVE})).URL)
	guest.Until("the state", func() bool { return guest.State() != nil })
	for _, command := range []*sessionv1.Command{starting(&sessionv1.StartSession{Folder: m.folder}), stopping("x"), resuming("x")} {
		refuses(t, guest, command, "approve role cannot start or stop sessions")
	}
	if len(m.listed()) != 0 || len(hosted.Must(m.Resumable())) != 0 {
		t.Fatalf("something was started: %v", m.listed())
	}

	for _, folder := range []string{m.folder + "/", filepath.Base(m.folder)} {
		started := m.launch(starting(&sessionv1.StartSession{Folder: folder}), running)
		view := m.Watch(started.GetSessionId())
		view.Until("the agent", func() bool { return view.State().GetStatus() == sessionv1.State_STATUS_IDLE })
		refuses(t, view, starting(&sessionv1.StartSession{}), "no way to start or stop sessions")
	}
}

func TestPermissionChecksStayOnUnlessTheDaemonAllowsOtherwise(t *testing.T) {
	m := newMachine(t)
	unchecked := func() *sessionv1.Command { return starting(&sessionv1.StartSession{SkipPermissions: true}) }
	runs := func(view *hosted.View, agent string) {
		view.Until(agent, func() bool {
			return view.State().GetAgent().GetName() == agent && view.State().GetStatus() == sessionv1.State_STATUS_IDLE
		})
	}
	m.options.AllowSkipPermissions = true
	runs(m.Watch(m.boot().start("").GetSessionId()), "checked")
	id := m.launch(unchecked(), running).GetSessionId()
	view := m.Watch(id)
	runs(view, "unchecked")
	view.Apply(hosted.SetMode("bypassPermissions"))
	m.halt()

	m.options.AllowSkipPermissions = false
	refuses(t, m.boot().daemon.View, unchecked(), "--allow-skip-permissions")
	m.launch(resuming(id), running)
	runs(view, "checked")
	for _, mode := range []string{"bypassPermissions", "yolo", "full-access", "unheard-of"} {
		refuses(t, view, hosted.SetMode(mode), "--allow-skip-permissions")
	}
	view.Apply(hosted.SetMode("plan"))
}
