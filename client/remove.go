package client

import (
	"context"
	"slices"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/journal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// Remove deletes a session and its links at the relay, then its journal, and
// returns its id. If the relay cannot be told, the journal stays. A session that
// is being hosted here gives ErrHosted.
func (c *Client) Remove(ctx context.Context, session string) (string, error) {
	journals, _ := c.Journals() // A damaged journal is no reason to keep another.
	id, _, err := c.findToRemove(ctx, session, journals)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(journals, func(info JournalInfo) bool { return info.ID == id }) {
		return id, c.removeAtRelay(ctx, id)
	}
	return id, journal.Remove(c.journalDir(id), func() error { return c.removeAtRelay(ctx, id) })
}

// RemoveFromRelay is Remove for the relay alone. Sync brings the session back,
// without its links. One whose host is online gives ErrHosted.
func (c *Client) RemoveFromRelay(ctx context.Context, session string) (string, error) {
	journals, _ := c.Journals()
	id, online, err := c.findToRemove(ctx, session, journals)
	switch {
	case err != nil:
		return "", err
	case online:
		return id, ErrHosted
	}
	return id, c.removeAtRelay(ctx, id)
}

// findToRemove looks for a session among the journals and at the relay.
func (c *Client) findToRemove(ctx context.Context, session string, journals []JournalInfo) (id string, online bool, err error) {
	listed, err := c.Sessions(ctx)
	if err != nil {
		return "", false, err
	}
	known := slices.Clone(journals)
	for _, info := range listed {
		known = append(known, JournalInfo{ID: info.ID})
	}
	id, err = journalNamed(session, known)
	return id, slices.ContainsFunc(listed, func(info SessionInfo) bool { return info.ID == id && info.Online }), err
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
	_, err = call(ctx, relay, relayv1.RelayServiceClient.DeleteSession, &relayv1.DeleteSessionRequest{SessionId: id})
	if conn.Because(err, relayv1.Refusal_REASON_NOT_FOUND) {
		return nil
	}
	return err
}
