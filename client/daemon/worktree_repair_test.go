//go:build unix

package daemon_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// hook installs a script for git to run. Another process writes it, since a file
// that a fork of this one holds open cannot be run.
func (m *machine) hook(name, script string) {
	shell(m.t, m.folder, "mkdir -p .git/hooks .git/info; cd .git/hooks; cat > "+name+" <<'END'\n#!/bin/sh\n"+script+"\nEND\nchmod +x "+name)
}

// killGit ends git and all that it has started.
const killGit = "kill -KILL 0"

// A cut is a hook that kills git while it makes a worktree or, if removing, removes one.
type cut struct {
	hook, script, config string
	removing             bool
}

// cutShort returns a session that has run, and whose worktree git has left unfinished.
func (m *machine) cutShort(c cut) (id, path string) {
	started := m.launch(starting(&sessionv1.StartSession{Name: "fix"}), running)
	id, path = started.GetSessionId(), started.GetWorktree()
	if !c.removing {
		m.stop(id)
	}
	m.hook(c.hook, c.script)
	shell(m.t, m.folder, c.config)
	if c.removing {
		m.stop(id)
	} else {
		m.launch(resuming(id), ended)
	}
	shell(m.t, m.folder, "rm -rf .git/hooks .git/info; git config core.fsmonitor false")
	m.halt()
	m.boot()
	return id, path
}

func TestASessionResumesInAWholeWorktreeWhereverGitWasKilled(t *testing.T) {
	for name, c := range map[string]struct {
		cut
		setsAside bool
	}{
		"holding the branch's lock": {cut: cut{hook: "reference-transaction", script: killGit}},
		"amid writing its entry": {setsAside: true, cut: cut{
			hook: "post-checkout", script: `cd "$(git rev-parse --git-dir)"; rm index; : > commondir; ` + killGit,
		}},
		"amid the checkout": {setsAside: true, cut: cut{
			hook: "smudge", script: killGit,
			config: `echo 'file filter=cut' > .git/info/attributes; git config filter.cut.smudge "'$PWD/.git/hooks/smudge'"`,
		}},
		"after the checkout": {cut: cut{hook: "post-checkout", script: killGit}},
		"amid the removal": {cut: cut{
			hook: "monitor", removing: true, script: "test -f .git || exit 1; rm sub/file; " + killGit,
			config: `git config core.fsmonitor "'$PWD/.git/hooks/monitor'"`,
		}},
		"deleting the branch": {cut: cut{
			// These locks may be another git's, so Perch would leave them.
			hook: "reference-transaction", removing: true, script: "rm -f .git/packed-refs.lock .git/packed-refs.new; " + killGit,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).withWorktrees().boot()
			id, path := m.cutShort(c.cut)
			m.launch(resuming(id), running)
			if status := shell(t, path, "git status -sb --ignored; cat sub/file"); status != "## perch-fix\none" {
				t.Errorf("the worktree has %q", status)
			}
			leftovers, _ := filepath.Glob(path + "?*/.gitignore")
			if (len(leftovers) > 0) != c.setsAside {
				t.Fatalf("beside it are %q", leftovers)
			}
			for _, leftover := range leftovers {
				notices(m.Watch(id), filepath.Dir(leftover))
			}
			m.stop(id)
			if left := shell(t, m.folder, "git branch --list 'perch-*'; find .git -name '*.lock' -o -path '*/worktrees/*'"); left != "" {
				t.Errorf("the repository still has %s", left)
			}
		})
	}
}

func TestARepairKeepsWhatWasDoneInTheWorktreeMeanwhile(t *testing.T) {
	m := newMachine(t).withWorktrees().boot()
	id, path := m.cutShort(cut{hook: "post-checkout", script: killGit})
	byHand := m.Run(echo("by hand"), client.HostOptions{Resume: id})
	// A host is listed as running by the time that its agent has started.
	byHand.Until("the agent", func() bool { return byHand.State().GetStatus() == sessionv1.State_STATUS_IDLE })
	if refused := m.launch(resuming(id), ended); !strings.Contains(refused.GetProblem(), "the session is running") {
		t.Errorf("got %v", refused)
	}
	byHand.Stop()

	const look = "git log --format=%s; git status -sb --ignored; git show :sub/file; cat sub/file .env"
	before := shell(t, path, `git checkout -q --detach; git commit -q --allow-empty -m mine
		echo staged > sub/file; git add sub; echo edited > sub/file; echo ignored > .env; `+look)
	m.launch(resuming(id), running)
	if after := shell(t, path, look); after != before {
		t.Errorf("the worktree had\n%s\nand has\n%s", before, after)
	}
	notices(m.Watch(id), "hook may not have finished")
}

// startSlowly returns a session once its checkout hook has begun to wait for a file.
func (m *machine) startSlowly(name, gate string) (id string) {
	m.hook("post-checkout", "touch '"+gate+"-reached'; until test -f '"+gate+"'; do sleep 0.05; done")
	id = m.launch(starting(&sessionv1.StartSession{Name: name}), sessionv1.DaemonSession_STATUS_STARTING).GetSessionId()
	m.daemon.Until("the hook", func() bool { return hosted.Exists(filepath.Dir(gate), filepath.Base(gate)+"-reached") })
	return id
}

func TestStoppingASlowStartLeavesNothing(t *testing.T) {
	m := newMachine(t).withWorktrees().boot()
	stopped := m.stop(m.startSlowly("slow", filepath.Join(t.TempDir(), "gate")))
	if branch := shell(t, m.folder, "git branch --list 'perch-*'"); branch != "" || stopped.GetWorktree() != "" {
		t.Errorf("the branch %q is left, of %v", branch, stopped)
	}
}

func TestWorkThatAppearsWhileARemovalWaitsIsKept(t *testing.T) {
	m := newMachine(t).withWorktrees().boot()
	started, gate := m.start(""), filepath.Join(t.TempDir(), "gate")
	m.startSlowly("slow", gate)
	m.daemon.Apply(stopping(started.GetSessionId()))
	// Nothing shows that the removal has begun to wait. If it has not, this passes the more easily.
	shell(t, started.GetWorktree(), "sleep 1; echo secret > .env; touch '"+gate+"'")
	if m.await(started.GetSessionId(), ended); !hosted.Exists(started.GetWorktree(), ".env") {
		t.Error("the file has gone")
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
