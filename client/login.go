package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// ErrNotLoggedIn is the error of what needs a relay other than the local one.
var ErrNotLoggedIn = errors.New("this device is not logged in to a relay; see perch login --help")

// An Identity is who a device is signed in as.
type Identity struct {
	User, Device, RelayURL string
}

// LoginOptions configures a sign-in.
type LoginOptions struct {
	// ResetKey is for a user who has lost every device. It makes a new account key
	// theirs, and revokes their other devices.
	ResetKey bool
	// DeviceName replaces the machine's name as this device's.
	DeviceName string
}

// Login signs this device in with a single-use login link or pairing link. It
// replaces any earlier login, and uploads no earlier session.
func (c *Client) Login(ctx context.Context, loginLink string) (Identity, error) {
	return c.LoginWith(ctx, loginLink, LoginOptions{})
}

// LoginWith is Login with options.
func (c *Client) LoginWith(ctx context.Context, loginLink string, options LoginOptions) (Identity, error) {
	if link.IsPairing(loginLink) {
		if options.ResetKey {
			return Identity{}, errors.New("a pairing link brings the account key, so there is none to reset; pair first, then run perch devices reset-key")
		}
		return c.joinPairing(ctx, loginLink, options)
	}
	relayURL, invite, err := link.ParseLogin(loginLink)
	if err != nil {
		return Identity{}, err
	}
	return c.spendInvite(ctx, home.NewDevice(relayURL), invite, options)
}

func (c *Client) spendInvite(ctx context.Context, device home.Device, invite string, options LoginOptions) (Identity, error) {
	account, err := c.currentAccount()
	if err != nil {
		return Identity{}, err
	}
	if options.ResetKey {
		account = seal.NewAccount()
	}
	request := &relayv1.LoginRequest{Invite: invite, KeyFingerprint: account.Fingerprint(), ResetKey: options.ResetKey}
	return c.signIn(ctx, device, options, request, func(*relayv1.LoginResponse) error {
		if !options.ResetKey {
			return nil
		}
		return c.home.AddKeys(account)
	})
}

// signIn saves the login last, so that a device is never signed in without its key.
func (c *Client) signIn(ctx context.Context, device home.Device, options LoginOptions, request *relayv1.LoginRequest, saveKeys func(*relayv1.LoginResponse) error) (Identity, error) {
	device.Name = cmp.Or(options.DeviceName, device.Name)
	request.DeviceId, request.DeviceName, request.KeysOnDisk = device.Sender().GetId(), device.Name, true
	response, err := call(ctx, &conn.Relay{Endpoint: c.endpoint(device.Relay)}, relayv1.RelayServiceClient.Login, request)
	if err != nil {
		return Identity{}, err
	}
	if err := saveKeys(response); err != nil {
		return Identity{}, fmt.Errorf("cannot take the account key: %w", err)
	}
	device.User = response.GetUser()
	if err := c.home.SaveLogin(device); err != nil {
		return Identity{}, fmt.Errorf("cannot save the login: %w", err)
	}
	// Its commands take the name under which it is listed. The login stands without that.
	account, _ := c.Account(ctx)
	for _, listed := range account.Devices {
		if listed.GetId() == account.ThisDevice && listed.GetName() != device.Name {
			device.Name = listed.GetName()
			_ = c.home.SaveLogin(device)
		}
	}
	return Identity{User: device.User, Device: device.Name, RelayURL: device.Relay}, nil
}
