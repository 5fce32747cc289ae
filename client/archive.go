package client

import (
	"context"
	"errors"
	"slices"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// FindJournal returns the id of the journal that an id, a prefix or a link names.
func (c *Client) FindJournal(session string) (string, error) {
	journals, listErr := c.Journals()
	id, err := journalNamed(session, journals)
	if err != nil {
		return "", errors.Join(err, listErr)
	}
	return id, nil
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

// Remove deletes a session and its links at the relay, then its journal, and
// returns its id. If the relay cannot be told, the journal stays. A session that
// is being hosted here gives ErrHosted.
func (c *Client) Remove(ctx context.Context, session string) (string, error) {
	listed, err := c.Sessions(ctx)
	if err != nil {
		return "", err
	}
	journals, _ := c.Journals() // A damaged journal is no reason to keep another.
	known := slices.Clone(journals)
	for _, info := range listed {
		known = append(known, JournalInfo{ID: info.ID})
	}
	id, err := journalNamed(session, known)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(journals, func(info JournalInfo) bool { return info.ID == id }) {
		return id, c.removeAtRelay(ctx, id)
	}
	return id, journal.Remove(c.journalDir(id), func() error { return c.removeAtRelay(ctx, id) })
}

// RemoveJournal is Remove for this device's disk alone.
func (c *Client) RemoveJournal(session string) (string, error) {
	id, err := c.FindJournal(session)
	if err != nil {
		return "", err
	}
	return id, journal.Remove(c.journalDir(id), func() error { return nil })
}

func (c *Client) removeAtRelay(ctx context.Context, id string) error {
	var claim []byte
	// A session whose key is lost can still be removed, since the relay knows whose it is.
	if account, err := c.accountOf(id); err == nil {
		claim = account.Claim(id)
	}
	relay, err := c.deviceRelay(id, claim)
	if err != nil {
		return err
	}
	err = relay.Call(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		_, err := api.DeleteSession(ctx, &relayv1.DeleteSessionRequest{SessionId: id})
		return err
	})
	if conn.Because(err, relayv1.Refusal_REASON_NOT_FOUND) {
		return nil
	}
	return err
}
