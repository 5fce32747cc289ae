package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/perch/perch/client/internal/gitinfo"
)

// branchPrefix has no slash, which a branch named "perch" would forbid.
const branchPrefix = "perch-"

// A worktree is a session's own checkout of a trusted folder's repository.
type worktree struct {
	// Branch is empty for a session that works in the folder itself.
	Branch string `json:"branch"`
	Path   string `json:"path,omitempty"`
	// Prefix is where the trusted folder is in the repository.
	Prefix string `json:"prefix,omitempty"`
	// Base is the commit that it began at, and is empty unless the branch is ours.
	Base string `json:"base,omitempty"`
	// Unfinished is set while git makes or removes it, and stays if git is cut short.
	Unfinished bool `json:"unfinished,omitempty"`

	repository string // the name of the main checkout's folder
}

// planWorktree describes a worktree of what a folder has checked out now.
func planWorktree(ctx context.Context, folder string) (worktree, error) {
	out, err := gitinfo.Ask(ctx, folder, "rev-parse", "--show-toplevel", "--show-prefix", "--verify", "HEAD")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 3 {
		return worktree{}, fmt.Errorf("a worktree needs a git repository with a commit, and git finds none in %s; see what git status says there", folder)
	}
	return worktree{repository: filepath.Base(lines[0]), Prefix: lines[1], Base: lines[2]}, nil
}

func (w worktree) add(ctx context.Context, repo repository) error {
	if err := repo.change(ctx, "worktree", "add", "--quiet", "-b", w.Branch, "--", w.Path, w.Base); err != nil {
		return fmt.Errorf("cannot make a worktree: %w", err)
	}
	return nil
}

// restore brings back a worktree whose folder has gone.
func (w worktree) restore(ctx context.Context, repo repository) error {
	_ = repo.change(ctx, "worktree", "remove", "--", w.Path) // Git may still have it listed.
	if !w.hasBranch(ctx, repo.folder) {
		return w.add(ctx, repo)
	}
	if err := repo.change(ctx, "worktree", "add", "--quiet", "--", w.Path, w.Branch); err != nil {
		return fmt.Errorf("cannot bring the worktree back: %w", err)
	}
	return nil
}

func (w worktree) exists() bool {
	_, err := os.Stat(filepath.Join(w.Path, ".git"))
	return w.Base != "" && err == nil
}

func (w worktree) hasBranch(ctx context.Context, folder string) bool {
	_, err := gitinfo.Ask(ctx, folder, "show-ref", "--verify", "--quiet", w.ref())
	return err == nil
}

func (w worktree) ref() string { return "refs/heads/" + w.Branch }

// holdsWork returns why the worktree must be kept, or nil. Any doubt keeps it.
// Ignored files count, since git would delete them unasked.
func (w worktree) holdsWork(ctx context.Context, folder string) error {
	changes, statusErr := gitinfo.Ask(ctx, w.Path, "status", "--porcelain", "--untracked-files=normal", "--ignored", "--ignore-submodules=none")
	if changes != "" {
		return errors.New("it has uncommitted, untracked or ignored files")
	}
	if w.hidesChanges(ctx) {
		return errors.New("it has files whose uncommitted changes git was told to overlook")
	}
	main, mainErr := gitinfo.Ask(ctx, folder, "rev-parse", "--verify", "HEAD")
	unmerged, listErr := gitinfo.Ask(ctx, w.Path, "rev-list", "--max-count=1", "HEAD", w.ref(), "--not", w.Base, main, "--")
	switch {
	case unmerged != "":
		return errors.New("it has commits that are not merged")
	case w.strandsCommits(ctx):
		return errors.New("it has commits that are on no branch")
	case statusErr != nil || mainErr != nil || listErr != nil:
		return errors.New("git cannot tell whether its work is merged")
	}
	return nil
}

// hidesChanges reports whether status would be silent about a file that is there,
// because of assume-unchanged or skip-worktree.
func (w worktree) hidesChanges(ctx context.Context) bool {
	files, err := gitinfo.Ask(ctx, w.Path, "ls-files", "-v", "-z")
	for entry := range strings.SplitSeq(files, "\x00") {
		if tag, path, _ := strings.Cut(entry, " "); tag != "H" && path != "" {
			if _, err := os.Lstat(filepath.Join(w.Path, path)); err == nil {
				return true
			}
		}
	}
	return err != nil
}

// strandsCommits reports whether a commit made on a detached HEAD is known only
// to the worktree's own reflog, which goes with the worktree. What a branch has
// since amended or rebased does not count.
func (w worktree) strandsCommits(ctx context.Context) bool {
	moves, err := gitinfo.Ask(ctx, w.Path, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
	leaving := false // the log is latest first, so this is about the move that followed
	for move := range strings.Lines(moves) {
		commit, action, _ := strings.Cut(move, " ")
		if leaving {
			if holder, err := gitinfo.Ask(ctx, w.Path, "for-each-ref", "--count=1", "--contains", commit); err != nil || holder == "" {
				return true
			}
		}
		leaving = strings.HasPrefix(action, "checkout:")
	}
	return err != nil
}

func (w worktree) remove(ctx context.Context, repo repository) error {
	if err := repo.change(ctx, "worktree", "remove", "--", w.Path); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(w.Path)) // It stays if files were set aside there.
	return repo.change(ctx, "branch", "--delete", "--force", "--", w.Branch)
}
