// Package gitinfo describes a working tree. It only reads: it takes no lock that
// could get in the agent's way, and runs none of the repository's diff drivers.
package gitinfo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/perch/perch/client/internal/fit"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	maxStatus    = 2000 // characters
	maxDiff      = 4 << 20
	maxUntracked = 200
	cutMark      = "\n[… the rest is left out …]\n"
)

// Summary describes the repository that holds dir, or returns nil if none does.
func Summary(ctx context.Context, dir string) *sessionv1.Git {
	var summary sessionv1.Git
	var notRepository error
	var tasks sync.WaitGroup
	tasks.Go(func() { summary.Branch, notRepository = line(ctx, dir, "branch", "--show-current") })
	tasks.Go(func() { summary.MainBranch = mainBranch(ctx, dir) })
	tasks.Go(func() {
		status, _ := git(ctx, dir, 4*maxStatus, "status", "--short")
		runes := []rune(fit.ValidText(strings.TrimRight(status, "\n")))
		summary.Status = string(runes[:min(len(runes), maxStatus)])
	})
	tasks.Go(func() {
		if log, _ := line(ctx, dir, "log", "-5", "--no-show-signature", "--format=%h %s"); log != "" {
			summary.RecentCommits = strings.Split(log, "\n")
		}
	})
	tasks.Wait()
	if notRepository != nil {
		return nil
	}
	return &summary
}

func mainBranch(ctx context.Context, dir string) string {
	if remote, err := line(ctx, dir, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"); err == nil {
		return strings.TrimPrefix(remote, "origin/")
	}
	local, _ := line(ctx, dir, "for-each-ref", "--count=1", "--format=%(refname:short)", "refs/heads/main", "refs/heads/master")
	return local
}

// Diff returns the uncommitted changes under dir, new files included.
func Diff(ctx context.Context, dir string) (string, error) {
	base, err := line(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD")
	if err != nil {
		// Before the first commit, everything differs from the empty tree.
		base, err = line(ctx, dir, "hash-object", "-t", "tree", os.DevNull)
	}
	untracked, listErr := git(ctx, dir, maxDiff, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil || listErr != nil {
		return "", errors.New("the session's folder is not in a git repository")
	}
	diff := func(room int, args ...string) string {
		// With --no-index, git exits 1 for "they differ".
		text, _ := git(ctx, dir, room, append([]string{"diff", "--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"}, args...)...)
		return text
	}
	var text strings.Builder
	text.WriteString(diff(maxDiff, base, "--", "."))
	paths := strings.FieldsFunc(untracked, func(r rune) bool { return r == 0 })
	for _, path := range paths[:min(len(paths), maxUntracked)] {
		if text.Len() < maxDiff {
			text.WriteString(diff(maxDiff-text.Len(), "--no-index", "--", os.DevNull, "./"+path))
		}
	}
	if text.Len() >= maxDiff || len(paths) > maxUntracked {
		text.WriteString(cutMark)
	}
	return fit.ValidText(text.String()), ctx.Err()
}

func line(ctx context.Context, dir string, args ...string) (string, error) {
	text, err := git(ctx, dir, 4<<10, args...)
	return fit.ValidText(strings.TrimSpace(text)), err
}

// git returns the first limit bytes that a git command prints.
func git(ctx context.Context, dir string, limit int, args ...string) (string, error) {
	options := []string{"--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "color.ui=false", "-c", "color.status=false"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = dir
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	var text bytes.Buffer
	if _, err := io.CopyN(&text, stdout, int64(limit)); err == nil {
		_ = cmd.Process.Kill() // It has said all that we can use.
		_ = cmd.Wait()
		return text.String(), nil
	}
	return text.String(), cmd.Wait()
}
