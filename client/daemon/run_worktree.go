package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// tidyPatience bounds the check and removal of a worktree, which delay the end
// of its session.
const tidyPatience = time.Minute

// checkOut returns the folder to work in, inside the session's worktree.
func (r *run) checkOut(was record) (folder string, err error) {
	d, tree := r.daemon, was.Worktree
	d.repositories.Lock()
	defer d.repositories.Unlock()
	switch {
	case tree.Base == "":
		tree, err = r.firstCheckOut(was)
	case tree.Unfinished:
		err = r.repair(was)
	case !tree.exists():
		err = r.alter(r.life, tree, worktree.restore)
	}
	if folder = filepath.Join(tree.Path, tree.Prefix); err == nil {
		err = stillItself(folder)
	}
	return folder, err
}

func (r *run) firstCheckOut(was record) (worktree, error) {
	tree, err := planWorktree(r.life, was.Folder)
	if err != nil {
		return tree, err
	}
	// A later run gets the same path, under which its agent has filed the conversation.
	tree.Branch, tree.Path = was.Worktree.Branch, was.Worktree.Path
	if tree.Path == "" {
		tree.Path = filepath.Join(r.daemon.worktrees, was.Session[:12], tree.repository)
	}
	if tree.hasBranch(r.life, was.Folder) {
		return tree, fmt.Errorf("the repository already has a branch %s; start a session with another name", tree.Branch)
	}
	return tree, r.alter(r.life, tree, worktree.add)
}

// repair sees to it that no agent works in half a worktree.
func (r *run) repair(was record) error {
	hosts, err := r.daemon.client.RunningHosts(r.life)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(hosts, func(host client.RunningHost) bool { return host.Session == was.Session }) {
		return fmt.Errorf("the session is running: %w", client.ErrHosted)
	}
	return r.alter(r.life, was.Worktree, func(tree worktree, ctx context.Context, repo repository) error {
		news, err := tree.repair(ctx, repo)
		if news != "" {
			r.news = append(r.news, news)
			r.daemon.tell(sessionv1.Notice_LEVEL_WARNING, was.Session, "%s", news)
		}
		return err
	})
}

// alter has git change the worktree, which is on record as unfinished until git
// has ended in order. Only success mends one that was unfinished before.
func (r *run) alter(ctx context.Context, tree worktree, action func(worktree, context.Context, repository) error) error {
	wasUnfinished := tree.Unfinished
	tree.Unfinished = true
	r.setWorktree(tree)
	err := action(tree, ctx, r.daemon.repositoryOf(r.record()))
	tree.Unfinished = cutShort(err) || wasUnfinished && err != nil
	r.setWorktree(tree)
	return err
}

func (r *run) setWorktree(tree worktree) {
	r.change(func(e *entry) {
		e.Worktree = tree
		r.daemon.keep(e)
	})
}

// tidy removes the session's worktree if nothing would be lost, and says which.
func (r *run) tidy() {
	d, was := r.daemon, r.record()
	tree := was.Worktree
	if !tree.exists() {
		return
	}
	reason := r.removeUnlessItHoldsWork(was)
	text := "The worktree held no work of its own, and has been removed."
	switch {
	case reason == nil:
		tree.Base, tree.Unfinished = "", false
		r.setWorktree(tree)
	case tree.exists():
		text = fmt.Sprintf("The worktree is kept at %s, on branch %s: %v.", tree.Path, tree.Branch, reason)
	default:
		text += fmt.Sprintf(" Its branch %s may still be there: %v.", tree.Branch, reason)
	}
	d.tell(sessionv1.Notice_LEVEL_INFO, was.Session, "%s", text)
	if r.session != nil {
		r.session.Notice(sessionv1.Notice_LEVEL_INFO, text)
	}
}

func (r *run) removeUnlessItHoldsWork(was record) error {
	first, cancel := context.WithTimeout(context.Background(), tidyPatience)
	defer cancel()
	if reason := was.Worktree.holdsWork(first, was.Folder); reason != nil {
		return reason
	}
	// Another session's checkout can make this a long wait, in which work may appear.
	r.daemon.repositories.Lock()
	defer r.daemon.repositories.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), tidyPatience)
	defer cancel()
	if reason := was.Worktree.holdsWork(ctx, was.Folder); reason != nil {
		return reason
	}
	return r.alter(ctx, was.Worktree, worktree.remove)
}
