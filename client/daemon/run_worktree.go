package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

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

// repair makes an unfinished worktree afresh, so that no agent works in half of one.
func (r *run) repair(was record) error {
	aside, err := was.Worktree.clearAway(r.life, r.daemon.repositoryOf(was))
	if aside != "" {
		text := fmt.Sprintf("Git was cut short in this session's worktree, so it is made afresh. The files that were there are now in %s.", aside)
		r.news = append(r.news, text)
		r.daemon.tell(sessionv1.Notice_LEVEL_WARNING, was.Session, "%s", text)
	}
	if err != nil {
		return err
	}
	return r.alter(r.life, was.Worktree, worktree.restore)
}

// alter has git make or remove the worktree, which is on record as unfinished
// until git has ended in order.
func (r *run) alter(ctx context.Context, tree worktree, action func(worktree, context.Context, repository) error) error {
	tree.Unfinished = true
	r.setWorktree(tree)
	err := action(tree, ctx, r.daemon.repositoryOf(r.record()))
	tree.Unfinished = cutShort(err)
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
	if !tree.exists() || tree.Unfinished {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), tidyPatience)
	defer cancel()
	reason := tree.holdsWork(ctx, was.Folder)
	if reason == nil {
		d.repositories.Lock()
		reason = r.alter(ctx, tree, worktree.remove)
		d.repositories.Unlock()
	}
	text := "The worktree held no work of its own, and has been removed."
	switch {
	case reason == nil:
		tree.Base = ""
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
