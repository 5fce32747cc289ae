package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/perch/perch/client/internal/gitinfo"
	"github.com/perch/perch/client/internal/journal"
)

// A place is the session that a run belongs to, and the folder that it works in.
type place struct {
	id, folder string
	// news says how they differ from what was asked for, if they do.
	news string
}

func (c *Client) placeFor(ctx context.Context, options HostOptions) (p place, err error) {
	if p.id, p.folder = options.ID, options.Folder; options.SSH == "" {
		if p.folder, err = filepath.Abs(p.folder); err == nil {
			p.folder, err = filepath.EvalSymlinks(p.folder)
		}
		if err != nil {
			return p, fmt.Errorf("cannot use the agent's folder: %w", err)
		}
	}
	if p.id == "" && (options.Continue || options.Resume != "" || options.Daemon) {
		earlier, err := c.earlierSession(ctx, options, p.folder)
		if err != nil {
			return p, err
		}
		p.takeUp(earlier, options)
	}
	keyless := p.id
	if _, err := c.accountOf(p.id); p.id != "" && err == nil {
		return p, nil
	}
	switch p.id, err = c.NewSessionID(); {
	case err != nil || keyless == "":
	case options.ID != "":
		p.news = fmt.Sprintf("Session %s cannot go on, since this device no longer has its key. This is a new session.", keyless)
	default:
		p.news = fmt.Sprintf("Session %s goes on as this one, with no links, since this device no longer has its key.", keyless)
		err = journal.Move(c.journalDir(keyless), c.journalDir(p.id))
	}
	return p, err
}

// takeUp goes back to a session's own folder, under which its agent has filed
// the conversation, unless the caller has named one on this machine.
func (p *place) takeUp(earlier JournalInfo, options HostOptions) {
	if p.id = earlier.ID; p.id == "" || earlier.Folder == p.folder {
		return
	}
	there := earlier.SSH == options.SSH
	if options.SSH == "" {
		info, err := os.Stat(earlier.Folder)
		there = err == nil && info.IsDir() && options.Folder == ""
	}
	if there {
		p.folder, p.news = earlier.Folder, fmt.Sprintf("The session goes on in its own folder, %s.", earlier.Folder)
	} else {
		p.news = fmt.Sprintf("The session was in %s, and goes on in %s.", earlier.Folder, p.folder)
	}
}

// earlierSession finds the session to take up. Only a daemon may have none.
func (c *Client) earlierSession(ctx context.Context, options HostOptions, folder string) (none JournalInfo, _ error) {
	journals, err := c.Journals()
	if options.Resume != "" {
		id, notFound := journalNamed(options.Resume, journals)
		if notFound != nil {
			return none, errors.Join(notFound, err)
		}
		named := journals[slices.IndexFunc(journals, func(info JournalInfo) bool { return info.ID == id })]
		switch {
		case named.Daemon:
			return none, fmt.Errorf("session %s is a daemon's own; perch daemon takes it up", id)
		case named.SSH != "" && options.SSH == "":
			return none, fmt.Errorf("session %s ran on another machine; add --ssh %s --ssh-dir %q", id, named.SSH, named.Folder)
		}
		return named, nil
	}
	// An unreadable journal may be the latest, and an older one is no stand-in.
	if err != nil && !options.Daemon {
		return none, err
	}
	journals = slices.DeleteFunc(journals, func(info JournalInfo) bool { return info.Daemon != options.Daemon || info.SSH != options.SSH })
	journals = slices.DeleteFunc(journals, func(info JournalInfo) bool { return info.neverRan })
	searches := [][]string{{folder}}
	if options.SSH == "" && !options.Daemon {
		// The main checkout stands for them all. A linked worktree comes before the rest.
		if checkouts := gitinfo.Checkouts(ctx, folder); slices.Index(checkouts, folder) == 0 {
			searches = [][]string{checkouts}
		} else {
			searches = append(searches, checkouts)
		}
	}
	for _, folders := range searches {
		for _, info := range journals {
			if slices.Contains(folders, info.Folder) || slices.Contains(folders, info.Origin) {
				return info, nil
			}
		}
	}
	if options.Daemon {
		return none, nil
	}
	return none, fmt.Errorf("there is no earlier session to continue in %s; leave out --continue to start one", folder)
}

// mark notes in a journal's description that a run begins here.
func (p *place) mark(meta *journal.Meta, options HostOptions) {
	if meta.Folder != p.folder || options.Origin != "" {
		meta.Origin = options.Origin
	}
	meta.Folder, meta.Hosted, meta.SSH, meta.Daemon = p.folder, time.Now(), options.SSH, options.Daemon
	meta.NeverRan = false
}
