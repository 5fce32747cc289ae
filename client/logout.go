package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/perch/perch/client/internal/conn"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// LogoutOptions configures a sign-out.
type LogoutOptions struct {
	// KeepKey leaves the account key on this device, whoever else has it.
	KeepKey bool
}

// Logout revokes this device and its links, and goes back to the local relay.
// If the relay cannot be told, the login stays.
//
// The account key also opens what the user's other devices host from now on, so
// it is removed if another device has it on disk. A browser may have lost its copy.
// Older keys stay, since this may be their only copy. Journals need no key.
func (c *Client) Logout(ctx context.Context, options LogoutOptions) (keyRemoved bool, _ error) {
	own, err := c.home.OwnDevices()
	if err != nil {
		return false, err
	}
	account, err := c.Account(ctx)
	// This folder's earlier logins hold no other copy. They are not revoked, because a
	// folder that was copied may have one in use on another machine.
	elsewhere := slices.ContainsFunc(account.Devices, func(d *relayv1.Device) bool {
		return d.GetKeysOnDisk() && d.GetId() != account.ThisDevice && !slices.Contains(own, d.GetId())
	})
	if err == nil {
		err = c.RevokeDevice(ctx, account.ThisDevice)
	}
	// A device that the relay has already shut out has only its own login to forget.
	if err != nil && !conn.Because(err, relayv1.Refusal_REASON_BAD_CREDENTIAL) {
		return false, err
	}
	if keyRemoved = account.HasKey && elsewhere && !options.KeepKey; keyRemoved {
		if err := c.home.ReplaceKey(); err != nil {
			return false, fmt.Errorf("cannot remove the account key: %w", err)
		}
	}
	return keyRemoved, c.ForgetLogin()
}

// ForgetLogin is Logout without telling the relay, where the device stays listed.
// The keys stay.
func (c *Client) ForgetLogin() error {
	if !c.LoggedIn() {
		return ErrNotLoggedIn
	}
	return c.home.ForgetLogin()
}
