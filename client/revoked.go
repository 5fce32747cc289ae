package client

import (
	"path/filepath"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/rules"
)

// revokedFile is where a journal's folder lists the senders known to be revoked.
func (c *Client) revokedFile(session string) string {
	return filepath.Join(c.journalDir(session), "revoked.json")
}

// noteRevoked refuses a sender from now on, in later runs too.
func (u *uplink) noteRevoked(senderID string) {
	var all []string
	u.session.change(func(r *rules.Session) { all = r.Revoke(senderID) })
	if all != nil {
		_ = home.Write(u.client.revokedFile(u.relay.Session), all) // A failing disk is reported by the journal, and the relay refuses too.
	}
}
