package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/wake"
	"github.com/perch/perch/internal/ids"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// ErrHosted means that another process is hosting the session.
var ErrHosted = journal.ErrLocked

// JournalInfo describes a session that this device has hosted.
type JournalInfo struct {
	ID     string
	Folder string
	// SSH, Origin and Daemon are as in the HostOptions of its latest run.
	SSH, Origin string
	Daemon      bool
	// Hosted is when an agent was last started on it.
	Hosted time.Time

	neverRan bool
}

// Journals lists the sessions on this device's disk, the latest first. An error
// about some of them comes with the rest.
func (c *Client) Journals() ([]JournalInfo, error) {
	metas, err := journal.List(c.journalDir(""))
	infos := make([]JournalInfo, len(metas))
	for i, meta := range metas {
		infos[i] = JournalInfo{ID: meta.Session, Folder: meta.Folder, Hosted: meta.Hosted, neverRan: meta.NeverRan, SSH: meta.SSH, Origin: meta.Origin, Daemon: meta.Daemon}
	}
	return infos, err
}

func (c *Client) journalDir(session string) string { return c.home.Path("sessions", session) }

// Resumable lists the sessions that HostOptions.Resume can name, the latest first.
func (c *Client) Resumable() ([]JournalInfo, error) {
	journals, err := c.Journals()
	return slices.DeleteFunc(journals, func(info JournalInfo) bool { return info.Daemon }), err
}

// FindJournal returns the id of the journal that an id, a prefix or a link names.
func (c *Client) FindJournal(session string) (string, error) {
	journals, listErr := c.Journals()
	id, err := journalNamed(session, journals)
	if err != nil {
		return "", errors.Join(err, listErr)
	}
	return id, nil
}

// journalNamed finds a journal by its id, a prefix of it or a link.
func journalNamed(name string, journals []JournalInfo) (string, error) {
	name = strings.ToLower(link.Clean(name))
	if parsed, err := link.ParseSession(strings.Split(name, "#")[0]); err == nil {
		name = parsed.ID
	}
	ids := make([]string, len(journals))
	for i, info := range journals {
		ids[i] = info.ID
	}
	return byPrefix(name, ids)
}

// ReadOptions configures ReadJournal.
type ReadOptions struct {
	// Unmasked gives events as the agent did, secrets and all.
	Unmasked bool
}

// ReadJournal visits a session's events on this device's disk, also while it is
// being hosted. A shortened event comes in full, unless that would unmask it.
func (c *Client) ReadJournal(id string, options ReadOptions, visit func(*sessionv1.Event) error) error {
	if !ids.IsSession(id) {
		return errors.New("a journal is read by its session's whole id")
	}
	dir := c.journalDir(id)
	return journal.Scan(dir, func(entry journal.Entry) error {
		event, err := decodeEntry(entry)
		if event.GetMasked() && options.Unmasked || event.GetShortened() && !event.GetMasked() {
			if entry.Body, err = journal.OriginalIn(dir, entry); err == nil {
				event, err = decodeEntry(entry)
			}
		}
		if err != nil {
			return err
		}
		return visit(event)
	})
}

// Sync uploads what a session's journal holds and the relay lacks. The session
// is named by its id, a prefix or a link. One that is being hosted needs no
// sync, and gives ErrHosted.
func (c *Client) Sync(ctx context.Context, session string) error {
	id, err := c.FindJournal(session)
	if err != nil {
		return err
	}
	if _, err := c.accountOf(id); err != nil {
		return errors.New("this device no longer has the session's key; perch export still reads it, and --resume takes it up under a new id")
	}
	u, err := c.openUplink(id, new(wake.Signal), &statusBoard{}, func(*journal.Meta) {})
	if err != nil {
		return err
	}
	return errors.Join(u.run(ctx), u.journal.Close())
}
