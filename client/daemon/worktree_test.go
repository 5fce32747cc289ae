//go:build unix

package daemon_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/daemon"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestAWorktreeIsRemovedOnlyWhenNothingWouldBeLost(t *testing.T) {
	m := newMachine(t).withWorktrees().boot()
	shell(t, m.folder, "git config status.showUntrackedFiles no")
	const commit = "echo two >> sub/file; git commit -qam second"
	for _, c := range []struct{ name, work, then, kept string }{
		{name: "untouched", work: ":"},
		{name: "changed", work: "echo two > sub/file", kept: "uncommitted"},
		{name: "staged", work: "git rm -q sub/file", kept: "uncommitted"},
		{name: "untracked", work: "touch new", kept: "untracked"},
		{name: "ignored", work: "touch .env", kept: "ignored"},
		{name: "committed", work: commit, kept: "not merged"},
		{name: "detached", work: "git checkout -q --detach; " + commit, kept: "not merged"},
		{name: "left", work: commit + "; git checkout -q --detach main", kept: "not merged"},
		{name: "stranded", work: "git checkout -q --detach; echo 3 >> sub/file; git commit -qam third; git checkout -q -", kept: "no branch"},
		{name: "assumed", work: "git update-index --assume-unchanged sub/file; echo two > sub/file", kept: "overlook"},
		{name: "skipped", work: "git update-index --skip-worktree sub/file; echo two > sub/file", kept: "overlook"},
		{name: "merged", work: commit, then: "git merge -q --ff-only perch-merged"},
	} {
		started := m.launch(starting(&sessionv1.StartSession{Name: c.name}), running)
		path := started.GetWorktree()
		shell(t, path, c.work)
		if status := shell(t, m.folder, "git status -sb -uall --ignored; cat sub/file"); status != "## main\none" {
			t.Fatalf("%s: the main checkout has %q", c.name, status)
		}
		shell(t, m.folder, c.then)
		stopped := m.stop(started.GetSessionId())

		want := c.kept != ""
		branch := shell(t, m.folder, "git branch --list perch-"+c.name)
		if hosted.Exists(path, ".gitignore") != want || (branch != "") != want || (stopped.GetWorktree() == path) != want {
			t.Errorf("%s: want kept %v; got branch %q and %v", c.name, want, branch, stopped)
		}
		if view := m.Watch(started.GetSessionId()); want {
			hosted.Next(view, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool {
				return strings.Contains(n.GetText(), "kept at "+path) && strings.Contains(n.GetText(), c.kept)
			})
		} else {
			notices(view, "has been removed")
		}
	}
}

func TestAResumedSessionGetsItsWorktreeBack(t *testing.T) {
	m := newMachine(t).withWorktrees()
	m.options.Folders = []string{filepath.Join(m.folder, "sub")}
	started := m.boot().launch(starting(&sessionv1.StartSession{Name: "fix"}), running)
	id, path := started.GetSessionId(), started.GetWorktree()
	view := m.Watch(id)
	view.Until("its folder", func() bool { return view.State().GetFolder() == filepath.Join(path, "sub") })

	m.stop(id)
	if again := m.launch(resuming(id), running); again.GetWorktree() != path || again.GetBranch() != "perch-fix" {
		t.Fatalf("it resumed in %v", again)
	}
	shell(t, path, "echo two > sub/file; git commit -qam second")
	m.stop(id)

	os.RemoveAll(path)
	m.launch(resuming(id), running)
	if text := shell(t, path, "cat sub/file"); text != "two" {
		t.Errorf("the worktree came back with %q", text)
	}
	if clash := m.launch(starting(&sessionv1.StartSession{Name: "fix"}), ended); !strings.Contains(clash.GetProblem(), "already has a branch perch-fix") {
		t.Errorf("got %v", clash)
	}
}

func TestAWorktreesOwnSymlinkLeadsNowhere(t *testing.T) {
	m := newMachine(t).withWorktrees()
	// The trusted folder is a real one in the checkout, and a symlink in the commit.
	shell(t, m.folder, "ln -s '"+t.TempDir()+"' out; git add out; git commit -qm link; rm out; mkdir out")
	m.options.Folders = []string{filepath.Join(m.folder, "out")}
	if failed := m.boot().launch(starting(&sessionv1.StartSession{}), ended); !strings.Contains(failed.GetProblem(), "symlink") || !failed.GetNeverRan() {
		t.Errorf("got %v", failed)
	}
}

func TestWorktreesNeedARepositoryFromTheStart(t *testing.T) {
	m := newMachine(t).withWorktrees()
	m.options.Folders = []string{t.TempDir()}
	if _, err := daemon.Open(t.Context(), m.Client, m.options); err == nil || !strings.Contains(err.Error(), "needs a git repository") {
		t.Errorf("got %v", err)
	}
}

func TestContinueLooksInWorktreesAndNeverAtADaemon(t *testing.T) {
	m := newMachine(t).withWorktrees()
	continued := func(from string) (id, folder string) {
		t.Helper()
		run := m.Run(echo("by hand"), client.HostOptions{Folder: from, Continue: true})
		defer run.Stop()
		return run.Remote.ID(), run.State().GetFolder()
	}
	m.boot()
	for _, options := range []client.HostOptions{
		{Folder: m.folder, Continue: true}, {Folder: m.daemon.State().GetFolder(), Continue: true}, {Resume: m.daemon.Remote.ID()},
	} {
		if _, err := m.Host(t.Context(), echo("by hand"), options); err == nil || strings.Contains(err.Error(), "is running") {
			t.Fatalf("%+v gave %v", options, err)
		}
	}

	removed := m.start("a").GetSessionId()
	m.stop(removed)
	if id, folder := continued(m.folder); id != removed || folder != m.folder {
		t.Errorf("got session %s in %s, want the one whose worktree has gone", id, folder)
	}

	byHand := filepath.Join(filepath.Dir(m.folder), "by hand")
	shell(t, m.folder, "git worktree add -qb other '../by hand'")
	run := m.Run(echo("by hand"), client.HostOptions{Folder: byHand})
	run.Stop()
	if id, _ := continued(m.folder); id != run.Remote.ID() {
		t.Errorf("got session %s, want the worktree's", id)
	}
	if _, err := m.Host(t.Context(), echo("by hand"), client.HostOptions{Folder: filepath.Join(m.folder, "sub"), Continue: true}); err == nil {
		t.Error("a subfolder continued its repository's session")
	}
}
