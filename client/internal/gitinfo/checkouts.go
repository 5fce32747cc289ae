package gitinfo

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
)

// Ask returns the start of what a git command that only reads prints, less the
// last newline.
func Ask(ctx context.Context, dir string, args ...string) (string, error) {
	const longest = 64 << 20
	text, err := git(ctx, dir, longest, args...)
	if len(text) == longest {
		err = errors.New("git's answer is too long")
	}
	return strings.TrimSuffix(text, "\n"), err
}

// Checkouts returns dir's counterpart in each worktree of its repository, the
// main one first. It returns nil outside a repository.
func Checkouts(ctx context.Context, dir string) (dirs []string) {
	prefix, err := Ask(ctx, dir, "rev-parse", "--show-prefix")
	if err != nil {
		return nil
	}
	list, _ := Ask(ctx, dir, "worktree", "list", "--porcelain")
	for entry := range strings.SplitSeq(list, "\n") {
		if root, ok := strings.CutPrefix(entry, "worktree "); ok {
			if resolved, err := filepath.EvalSymlinks(filepath.Join(root, prefix)); err == nil {
				dirs = append(dirs, resolved)
			}
		}
	}
	return dirs
}
