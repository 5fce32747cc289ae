//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
)

// startDaemon runs a daemon for the machine's folder, and returns its session's id.
func startDaemon(t *testing.T, on *process.Machine, flags ...string) (*process.Process, string) {
	t.Helper()
	daemon := on.Start(slices.Concat([]string{"daemon", "--json", "--dir", "."}, flags)...)
	return daemon, on.AwaitHost(daemon.Prints(`"session":"(\w+)"`))
}

func makeRepository(t *testing.T, folder string) {
	t.Helper()
	need.Program(t, "git")
	cmd := exec.Command("sh", "-ec", "git init -q; git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m first")
	cmd.Dir, cmd.Env = folder, []string{"PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestTheCommandLineStartsStopsAndResumesThroughADaemon(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	makeRepository(t, mine.Folder)
	daemon := mine.Start("daemon", "--dir", ".", "--agent", "shell", "--spawn", "worktree", "--max-sessions", "1")
	daemon.Says("trusting .*" + filepath.Base(mine.Folder))
	daemon.Prints("perch start")
	process.Await(t, "the daemon", func() bool { return strings.Contains(mine.Run("machines"), "is online") })

	id := mine.Run("start", "--name", "fix", "touch made")
	second := mine.Start("start", "later")
	waiting := second.Succeeds()
	second.Says("at capacity")
	mine.Run("stop", waiting[:8])

	watch := mine.Start("watch", mine.AwaitHost(id))
	watch.Prints(`\? Request`)
	mine.Run("approve", id)
	kept := daemon.Prints(`running in (.*)\n`)
	process.Await(t, "the command", gate(filepath.Join(kept, "made")).isOpen)
	stop := mine.Start("stop", id)
	stop.Succeeds()
	stop.Says("kept at .*, on branch perch-fix")

	// --continue, from the main checkout, goes back to the worktree.
	byHand := mine.Start("run", "--json", "--continue", "--", "touch", "continued")
	if byHand.Succeeds(); !strings.Contains(byHand.Stdout(), id) || !gate(filepath.Join(kept, "continued")).isOpen() {
		t.Errorf("--continue gave %s", byHand.Stdout())
	}
	refused(t, mine.Start("run", "--resume", "--json", "--", "true"), "name the session to resume")

	if resumed := mine.Run("resume", id[:8]); resumed != id {
		t.Errorf("session %s resumed as %s", id, resumed)
	}
	daemon.Signal(syscall.SIGTERM)
	if daemon.Succeeds(); strings.Contains(daemon.Stdout(), "#") {
		t.Errorf("the daemon printed a key:\n%s", daemon.Stdout())
	}
	var listed struct {
		Online   bool
		Sessions []struct{ Session, Status, Worktree string }
	}
	json.Unmarshal([]byte(mine.Run("machines", "--json")), &listed)
	if listed.Online || len(listed.Sessions) != 2 || listed.Sessions[0].Status != "ended" || listed.Sessions[0].Worktree != kept {
		t.Errorf("got %+v", listed)
	}
	refused(t, mine.Start("resume", id), "daemon of session .* is offline")
}

func TestADaemonRefusesBadFlagsBeforeItStarts(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	for message, args := range map[string][]string{
		"name a folder":      {"daemon", "--agent", "shell"},
		`no folder "absent"`: {"daemon", "--agent", "shell", "--dir", "absent"},
		`no folder ""`:       {"daemon", "--agent", "shell", "--dir", ""},
		"unknown spawn mode": {"daemon", "--agent", "shell", "--dir", ".", "--spawn", "fork"},
		"unknown agent":      {"daemon", "--agent", "sh", "--dir", "."},
		"at least 1":         {"daemon", "--agent", "shell", "--dir", ".", "--max-sessions", "0"},
		"cannot be a name":   {"daemon", "--agent", "shell", "--dir", ".", "--name", "../up"},
		"is not a host":      {"run", "--ssh=-V", "--", "true"},
		"needs --ssh":        {"run", "--ssh-dir", "x", "--", "true"},
	} {
		refused(t, mine.Start(args...), message)
	}
}

func TestAResumedAgentStartsOnlyOnceTheKilledHostsHasGone(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	// Only SIGKILL ends this agent. Each notes whether the one before it lives.
	agent := []string{"--", "sh", "-c", `trap "" TERM; kill -0 $(cat pid) && s=beside || s=alone; echo $$ > pid; echo $s >> runs; exec sleep 600`}
	runs := func(n int) (notes []string) {
		process.Await(t, "the agent", func() bool {
			text, _ := os.ReadFile(filepath.Join(mine.Folder, "runs"))
			notes = strings.Fields(string(text))
			return len(notes) == n
		})
		return notes
	}
	first := mine.Start(append([]string{"run", "--json"}, agent...)...)
	id := first.Prints(`"session":"(\w+)"`)
	runs(1)
	again := append([]string{"run", "--json", "--resume", id}, agent...)
	refused(t, mine.Start(again...), "session "+id+" is running.*perch watch")
	first.Kill()
	mine.Start(again...)
	wantEqual(t, "the agents", runs(2), []string{"alone", "alone"})
}

func TestHeavyRealAgentsSkipPermissionsOnlyWhenAStartAsks(t *testing.T) {
	need.Heavy(t)
	for name, prepare := range map[string]func(testing.TB) *agents.Sandbox{"claude": agents.Claude, "codex": agents.Codex, "gemini": agents.Gemini} {
		t.Run(name, func(t *testing.T) {
			if name == "claude" && os.Geteuid() == 0 {
				t.Skip("Claude Code will not skip its checks for root")
			}
			t.Parallel()
			box := prepare(t)
			mine := newMachine(t).With(box.Env...)
			mine.Folder = box.Folder
			daemon, _ := startDaemon(t, mine, "--agent", name, "--allow-skip-permissions")
			asking := mine.Run("start", box.Model.On("ask first", model.Step{Command: "touch asked"}))
			unasked := model.Step{Command: "touch unasked"}
			if name == "codex" {
				// That step asks to leave the sandbox, which an unchecked Codex does not have.
				unasked = model.Step{Calls: []model.Call{{Name: "exec_command", Input: map[string]any{"cmd": unasked.Command}}}}
			}
			mine.Run("start", "--skip-permissions", box.Model.On("go ahead", unasked))
			mine.Start("watch", mine.AwaitHost(asking)).Prints(`\? Request`)
			process.Await(t, "the unchecked command", gate(filepath.Join(box.Folder, "unasked")).isOpen)
			daemon.Signal(syscall.SIGTERM)
			if daemon.Succeeds(); gate(filepath.Join(box.Folder, "asked")).isOpen() {
				t.Error("a command ran with no permission")
			}
		})
	}
}
