package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// clearAway makes room for an unfinished worktree to be made afresh. The branch
// stays. Files that may be somebody's work go to the folder that it returns.
func (w worktree) clearAway(ctx context.Context, repo repository) (aside string, err error) {
	// This comes first, since it outwaits the git that was cut short.
	var answer strings.Builder
	if err := repo.git(ctx, &answer, "rev-parse", "--git-common-dir"); err != nil {
		return "", err
	}
	gitDir := gitsPath(repo.folder, answer.String())
	if w.exists() && w.holdsWork(ctx, repo.folder) == nil {
		err = os.RemoveAll(w.Path)
	} else {
		aside, err = w.setAside()
	}
	if err != nil {
		return "", fmt.Errorf("cannot clear away an unfinished worktree: %w", err)
	}
	w.unlist(gitDir)
	return aside, nil
}

// unlist deletes git's entry for the worktree, and its branch's lock. Git cannot:
// a half-written entry fails every worktree command. Git names whatever stays.
func (w worktree) unlist(gitDir string) {
	_ = os.Remove(filepath.Join(gitDir, w.ref()+".lock"))
	entries, _ := os.ReadDir(filepath.Join(gitDir, "worktrees"))
	for _, entry := range entries {
		dir := filepath.Join(gitDir, "worktrees", entry.Name())
		link, _ := os.ReadFile(filepath.Join(dir, "gitdir")) //nolint:gosec // It is in a trusted repository.
		if gitsPath(dir, string(link)) == filepath.Join(w.Path, ".git") {
			_ = os.RemoveAll(dir)
		}
	}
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
func (w worktree) setAside() (string, error) {
	// Left there, this would lead git to the next worktree's index.
	_ = os.Remove(filepath.Join(w.Path, ".git"))
	if err := os.Remove(w.Path); err == nil || errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	aside := w.Path + time.Now().Format("-unfinished-20060102-150405.000")
	return aside, os.Rename(w.Path, aside)
}
