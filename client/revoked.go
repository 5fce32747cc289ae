package client

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/rules"
)

// revokedFile is where a journal's folder lists the senders known to be revoked.
func (c *Client) revokedFile(session string) string {
	return filepath.Join(c.journalDir(session), "revoked.json")
}

func (c *Client) readRevoked(session string) ([]string, error) {
	revoked, err := home.Read[[]string](c.revokedFile(session))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return revoked, err
}

// noteRevoked refuses a sender from now on, in later runs too.
func (u *uplink) noteRevoked(senderID string) {
	var all []string
	u.session.change(func(r *rules.Session) { all = r.Revoke(senderID) })
	if all != nil {
		_ = home.Write(u.client.revokedFile(u.relay.Session), all) // A failing disk is reported by the journal, and the relay refuses too.
	}
}
