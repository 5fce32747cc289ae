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
	if err := repo.git(ctx, &answer, "rev-parse", "--git-path", w.ref()+".lock"); err != nil {
		return "", err
	}
	branchLock := strings.TrimSuffix(answer.String(), "\n")
	if !filepath.IsAbs(branchLock) {
		branchLock = filepath.Join(repo.folder, branchLock)
	}
	_ = os.Remove(branchLock) // If it stays, git names it.

	if w.exists() && w.holdsWork(ctx, repo.folder) == nil {
		err = os.RemoveAll(w.Path)
	} else {
		aside, err = w.setAside()
	}
	if err != nil {
		return "", fmt.Errorf("cannot clear away an unfinished worktree: %w", err)
	}
	// Git locks a worktree while it makes it. It may also not have listed this one yet.
	if err := repo.change(ctx, "worktree", "remove", "--force", "--force", "--", w.Path); cutShort(err) {
		return aside, err
	}
	return aside, nil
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
