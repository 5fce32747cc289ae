//go:build unix

package daemon_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// hook installs a script for git to run. Another process writes it, since a file
// that a fork of this one holds open cannot be run.
func (m *machine) hook(name, script string) {
	shell(m.t, m.folder, "mkdir -p .git/hooks .git/info; cd .git/hooks; cat > "+name+" <<'END'\n#!/bin/sh\n"+script+"\nEND\nchmod +x "+name)
}

func TestASessionResumesInAWholeWorktreeWhereverGitWasKilled(t *testing.T) {
	const kill = "kill -KILL 0" // git and all that it has started
	for _, c := range []struct {
		name, hook, script, config string
		removing                   bool
		setAside                   string
	}{
		{name: "holding the branch's lock", hook: "reference-transaction", script: kill},
		{
			name: "amid the checkout", hook: "smudge", script: kill, setAside: ".gitignore",
			config: `echo 'file filter=cut' > .git/info/attributes; git config filter.cut.smudge "'$PWD/.git/hooks/smudge'"`,
		},
		{name: "amid writing its entry", hook: "post-checkout", script: `: > "$(git rev-parse --git-dir)/commondir"; ` + kill, setAside: ".gitignore"},
		{name: "after the checkout", hook: "post-checkout", script: kill},
		{name: "amid a hook's work", hook: "post-checkout", script: "touch .env; " + kill, setAside: ".env"},
		{
			name: "amid the removal", hook: "monitor", removing: true, setAside: ".gitignore",
			script: "test -f .git || exit 1; rm sub/file; " + kill, // in the worktree alone
			config: `git config core.fsmonitor "'$PWD/.git/hooks/monitor'"`,
		},
		{
			name: "deleting the branch", hook: "reference-transaction", removing: true,
			script: "rm -f .git/packed-refs.lock .git/packed-refs.new; " + kill, // These may be another git's, so Perch leaves them.
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t).withWorktrees().boot()
			start := starting(&sessionv1.StartSession{Name: "fix", Prompt: "first"})
			var id string
			if c.removing {
				id = m.launch(start, running).GetSessionId()
				talks(m.Watch(id), "> first", "first")
			}
			m.hook(c.hook, c.script)
			shell(t, m.folder, c.config)
			if c.removing {
				m.stop(id)
			} else {
				id = m.launch(start, ended).GetSessionId()
			}
			shell(t, m.folder, "rm -rf .git/hooks .git/info; git config core.fsmonitor false")
			m.halt()

			path := m.boot().launch(resuming(id), running).GetWorktree()
			view := m.Watch(id)
			talks(view, "> first", "first")
			if status := shell(t, path, "git status -sb --ignored; cat sub/file"); status != "## perch-fix\none" {
				t.Errorf("the worktree has %q", status)
			}
			leftovers, _ := filepath.Glob(path + "?*")
			if c.setAside == "" && len(leftovers) > 0 || c.setAside != "" && (len(leftovers) != 1 || !hosted.Exists(leftovers[0], c.setAside)) {
				t.Fatalf("beside it are %q", leftovers)
			}
			for _, leftover := range leftovers {
				notices(view, leftover)
			}
			m.stop(id)
			if left := shell(t, m.folder, "git branch --list 'perch-*'; find .git -name '*.lock' -o -path '*/worktrees/*'"); left != "" {
				t.Errorf("the repository still has %s", left)
			}
		})
	}
}

func TestAWorktreeThatGitRefusesToRemoveIsResumedAsItIs(t *testing.T) {
	m := newMachine(t).withWorktrees().boot()
	started := m.start("")
	id, path := started.GetSessionId(), started.GetWorktree()
	shell(t, path, "git worktree lock .")
	m.stop(id)
	shell(t, path, "echo two > sub/file")
	m.launch(resuming(id), running)
	if status := shell(t, path, "git status -s"); !strings.Contains(status, "sub/file") {
		t.Errorf("the worktree has %q", status)
	}
}
