package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/perch/perch/client/internal/gitinfo"
)

// repair makes an unfinished worktree whole, and loses nothing that somebody may
// have done there since. It returns what that person should know, even if it fails.
func (w worktree) repair(ctx context.Context, repo repository) (news string, err error) {
	// This comes first, since it outwaits the git that was cut short.
	var answer strings.Builder
	if err := repo.git(ctx, &answer, "rev-parse", "--git-common-dir"); err != nil {
		return "", err
	}
	gitDir := gitsPath(repo.folder, answer.String())
	_ = os.Remove(filepath.Join(gitDir, w.ref()+".lock")) // If it stays, git names it.
	entry := w.entryIn(gitDir)

	switch {
	case w.exists() && w.holdsWork(ctx, repo.folder) == nil:
		err = os.RemoveAll(w.Path)
	case w.exists() && wasCheckedOut(entry):
		return w.fillIn(ctx, repo)
	default:
		news, err = w.setAside()
	}
	if err == nil {
		// Git cannot do this: a half-written entry fails every worktree command.
		err = os.RemoveAll(entry)
	}
	if err != nil {
		return news, fmt.Errorf("cannot clear away an unfinished worktree: %w", err)
	}
	return news, w.restore(ctx, repo)
}

// fillIn writes the files that are missing, and changes no other.
func (w worktree) fillIn(ctx context.Context, repo repository) (news string, _ error) {
	// It also fails for each edited file that it leaves alone.
	failure := repo.change(ctx, "-C", w.Path, "checkout-index", "--all", "--quiet")
	if missing, err := gitinfo.Ask(ctx, w.Path, "ls-files", "--deleted"); err != nil || missing != "" || cutShort(failure) {
		return "", fmt.Errorf("the worktree at %s lacks files, which git cannot bring back: %w", w.Path, cmp.Or(failure, err, os.ErrNotExist))
	}
	return "Git was cut short in this worktree. Its files are all there again, but a checkout hook may not have finished.", nil
}

// entryIn returns the folder that holds the worktree's HEAD and index, or "".
func (w worktree) entryIn(gitDir string) string {
	entries, _ := os.ReadDir(filepath.Join(gitDir, "worktrees"))
	for _, entry := range entries {
		dir := filepath.Join(gitDir, "worktrees", entry.Name())
		link, _ := os.ReadFile(filepath.Join(dir, "gitdir")) //nolint:gosec // It is in a trusted repository.
		if gitsPath(dir, string(link)) == filepath.Join(w.Path, ".git") {
			return dir
		}
	}
	return ""
}

// wasCheckedOut relies on git's writing the index after the last file.
func wasCheckedOut(entry string) bool {
	_, err := os.Stat(filepath.Join(entry, "index"))
	return entry != "" && err == nil
}

// gitsPath reads a line in which git gives a path, which may be relative to dir.
func gitsPath(dir, line string) string {
	path := strings.TrimSuffix(line, "\n")
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// setAside moves the worktree's files, if it has any, to a plain folder beside it.
func (w worktree) setAside() (news string, _ error) {
	// Left there, this would lead git to the next worktree's index.
	_ = os.Remove(filepath.Join(w.Path, ".git"))
	if err := os.Remove(w.Path); err == nil || errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	aside := w.Path + time.Now().Format("-unfinished-20060102-150405.000")
	if err := os.Rename(w.Path, aside); err != nil {
		return "", err
	}
	return fmt.Sprintf("Git was cut short in this worktree, so it is made afresh. The files that were there are now in %s.", aside), nil
}
