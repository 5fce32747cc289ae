package gitinfo

import (
	"context"
	"path/filepath"
	"strings"
)

// Checkouts returns dir's counterpart in each worktree of its repository, the
// main one first. It returns nil outside a repository.
func Checkouts(ctx context.Context, dir string) (dirs []string) {
	prefix, err := git(ctx, dir, maxDiff, "rev-parse", "--show-prefix")
	if err != nil {
		return nil
	}
	list, _ := git(ctx, dir, maxDiff, "worktree", "list", "--porcelain")
	for entry := range strings.SplitSeq(list, "\n") {
		if root, ok := strings.CutPrefix(entry, "worktree "); ok {
			if resolved, err := filepath.EvalSymlinks(filepath.Join(root, strings.TrimSuffix(prefix, "\n"))); err == nil {
				dirs = append(dirs, resolved)
			}
		}
	}
	return dirs
}
