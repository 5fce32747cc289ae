//go:build unix

package daemon_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/daemon"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/need"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	waiting = sessionv1.DaemonSession_STATUS_WAITING
	running = sessionv1.DaemonSession_STATUS_RUNNING
	ended   = sessionv1.DaemonSession_STATUS_ENDED
)

// A machine is a device, a folder, and an agent that repeats its prompts.
type machine struct {
	*hosted.Device
	t       *testing.T
	folder  string
	options daemon.Options
	daemon  *hosted.Run
	halt    func()
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	m := &machine{Device: hosted.NewDevice(t), t: t, folder: filepath.Join(hosted.Must(filepath.EvalSymlinks(t.TempDir())), "my 项目.v2")}
	os.Mkdir(m.folder, 0o700)
	m.options = daemon.Options{Folders: []string{m.folder}, Agents: []daemon.Agent{{
		Name: "echo", New: func() client.Agent { return echo("checked") }, NewUnchecked: func() client.Agent { return echo("unchecked") },
	}}}
	return m
}

// modal takes any permission mode.
type modal struct{ client.Agent }

func echo(name string) client.Agent {
	return modal{client.Turns(name, func(_ context.Context, session *client.Session, input client.Input) error {
		session.Reply(input.GetPrompt().GetText())
		return nil
	})}
}

func (m modal) Start(ctx context.Context, session *client.Session) error {
	defer session.Describe(func(agent *sessionv1.Agent) {
		agent.Capabilities = append(agent.Capabilities, sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE)
	})
	return m.Agent.Start(ctx, session)
}

// boot runs the daemon until halt.
func (m *machine) boot() *machine {
	m.t.Helper()
	d, err := daemon.Open(m.t.Context(), m.Client, m.options)
	if err != nil {
		m.t.Fatal(err)
	}
	last := ""
	if m.daemon != nil {
		last = m.daemon.State().GetRunId()
	}
	run := m.Run(d, d.HostOptions())
	m.daemon, m.halt = run, sync.OnceFunc(func() {
		run.Stop()
		d.Close()
	})
	m.t.Cleanup(m.halt)
	run.Until("the daemon", func() bool {
		return run.State().GetStatus() == sessionv1.State_STATUS_IDLE && run.State().GetRunId() != last
	})
	return m
}

func (m *machine) listed() []*sessionv1.DaemonSession {
	return m.daemon.State().GetAgent().GetDaemon().GetSessions()
}

func starting(start *sessionv1.StartSession) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_StartSession{StartSession: start}}
}

func stopping(id string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_StopSession{StopSession: &sessionv1.StopSession{SessionId: id}}}
}

func resuming(id string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_ResumeSession{ResumeSession: &sessionv1.ResumeSession{SessionId: id}}}
}

// launch gives a start or a resume, and waits for its session to have a status.
func (m *machine) launch(command *sessionv1.Command, status sessionv1.DaemonSession_Status) *sessionv1.DaemonSession {
	m.t.Helper()
	receipt, err := m.daemon.Do(m.daemon.Context(), command)
	if err != nil {
		m.t.Fatal(err)
	}
	return m.await(receipt.GetCommandId(), status)
}

// await waits for the session with an id, or of a command, to have a status.
func (m *machine) await(id string, status sessionv1.DaemonSession_Status) (found *sessionv1.DaemonSession) {
	m.t.Helper()
	m.daemon.Until(status.String(), func() bool {
		return slices.ContainsFunc(m.listed(), func(s *sessionv1.DaemonSession) bool {
			found = s
			return (s.GetSessionId() == id || s.GetCommandId() == id) && s.GetStatus() == status
		})
	})
	return found
}

func (m *machine) start(prompt string) *sessionv1.DaemonSession {
	m.t.Helper()
	return m.launch(starting(&sessionv1.StartSession{Prompt: prompt}), running)
}

func (m *machine) stop(id string) *sessionv1.DaemonSession {
	m.t.Helper()
	m.daemon.Apply(stopping(id))
	return m.await(id, ended)
}

func refuses(t *testing.T, view *hosted.View, command *sessionv1.Command, words string) {
	t.Helper()
	if _, err := view.Do(view.Context(), command); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%v gave %v, want a refusal with %q", command, err, words)
	}
}

func notices(view *hosted.View, words string) {
	hosted.Next(view, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), words) })
}

func talks(view *hosted.View, lines ...string) {
	view.Until(strings.Join(lines, "|"), func() bool { return slices.Equal(view.Talk(), lines) })
}

// shell runs a script that must succeed, and returns its output.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// withWorktrees makes the folder a repository, and the daemon give each session a worktree.
func (m *machine) withWorktrees() *machine {
	need.Program(m.t, "git")
	shell(m.t, m.folder, "git init -qb main; mkdir sub; echo one > sub/file; echo .env > .gitignore; git add .; git commit -qm first")
	m.options.Spawn = sessionv1.Daemon_SPAWN_WORKTREE
	return m
}
