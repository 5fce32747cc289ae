package client

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// An Account is a user at the relay that this device is logged in to.
type Account struct {
	User string
	// Devices are oldest first, and ThisDevice is the id of one of them.
	Devices    []*relayv1.Device
	ThisDevice string
	// HasKey is false if this device's current key is not the account's.
	HasKey bool
	// SignInBy is when single sign-on is next due, or zero.
	SignInBy time.Time
}

// Account describes the user and their devices.
func (c *Client) Account(ctx context.Context) (Account, error) {
	device, err := c.home.Device()
	if err != nil {
		return Account{}, err
	}
	key, err := c.currentAccount()
	if err != nil {
		return Account{}, err
	}
	listed, err := callAsUser(ctx, c, relayv1.RelayServiceClient.ListDevices, &relayv1.ListDevicesRequest{})
	account := Account{
		User: listed.GetUser(), Devices: tellApart(listed.GetDevices()), ThisDevice: device.Sender().GetId(),
		HasKey: bytes.Equal(listed.GetKeyFingerprint(), key.Fingerprint()),
	}
	if due := listed.GetSignInByUnix(); due != 0 {
		account.SignInBy = time.Unix(due, 0)
	}
	return account, err
}

// tellApart adds the start of its id to each name that an earlier device has too,
// since machines often share one.
func tellApart(devices []*relayv1.Device) []*relayv1.Device {
	taken := map[string]bool{}
	for _, device := range devices {
		if taken[device.GetName()] {
			device.Name = fmt.Sprintf("%s-%.4s", device.GetName(), device.GetId())
		}
		taken[device.GetName()] = true
	}
	return devices
}

// RevokeDevice revokes one of the user's devices, and the links that it made.
func (c *Client) RevokeDevice(ctx context.Context, id string) error {
	_, err := callAsUser(ctx, c, relayv1.RelayServiceClient.RevokeDevice, &relayv1.RevokeDeviceRequest{DeviceId: id})
	return err
}

// ResetKey gives the user a new account key, for the sessions that start from now
// on. It revokes their other devices, and returns them.
func (c *Client) ResetKey(ctx context.Context) ([]*relayv1.Device, error) {
	// A relay that is out of reach must not leave this device with a key of its own.
	before, err := c.Account(ctx)
	if err != nil {
		return nil, err
	}
	key := seal.NewAccount()
	if err := c.home.AddKeys(key); err != nil {
		return nil, fmt.Errorf("cannot save the new key: %w", err)
	}
	reset, err := callAsUser(ctx, c, relayv1.RelayServiceClient.ResetKey, &relayv1.ResetKeyRequest{KeyFingerprint: key.Fingerprint()})
	if err != nil {
		return nil, fmt.Errorf("%w; the other devices may still be signed in, so reset the key again", err)
	}
	if revoked := reset.GetRevoked(); len(revoked) > 0 {
		return revoked, nil
	}
	// The answer to a call that had to be repeated leaves out what the first one did.
	return slices.DeleteFunc(before.Devices, func(d *relayv1.Device) bool { return d.GetId() == before.ThisDevice }), nil
}
