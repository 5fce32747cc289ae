package client

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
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
	if _, err := c.Account(ctx); err != nil {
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
	return reset.GetRevoked(), nil
}

// A Pairing is a link that signs one more device in, and gives it the account keys.
type Pairing struct {
	URL     string
	Expires time.Time

	client *Client
	id     string
}

// Pair makes a pairing link. It works once.
func (c *Client) Pair(ctx context.Context) (*Pairing, error) {
	device, err := c.home.Device()
	if err != nil {
		return nil, err
	}
	keys, err := c.home.Keys()
	if err != nil {
		return nil, err
	}
	secret := seal.Pairing(ids.NewSecret())
	request := &relayv1.CreatePairingRequest{PairingId: secret.ID(), Keyring: secret.Seal(keys)}
	created, err := callAsUser(ctx, c, relayv1.RelayServiceClient.CreatePairing, request)
	if err != nil {
		return nil, err
	}
	expires := time.Now().Add(time.Duration(created.GetTtlMs()) * time.Millisecond)
	return &Pairing{URL: link.Pairing(device.Relay, string(secret)), Expires: expires, client: c, id: secret.ID()}, nil
}

// Wait returns the device that has used the link.
func (p *Pairing) Wait(ctx context.Context) (*relayv1.Device, error) {
	relay, err := p.client.userRelay()
	for err == nil {
		var pairing *relayv1.GetPairingResponse
		if pairing, err = call(ctx, relay, relayv1.RelayServiceClient.GetPairing, &relayv1.GetPairingRequest{PairingId: p.id}); err != nil {
			break
		} else if pairing.GetDevice() != nil {
			return pairing.GetDevice(), nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, err
}

func (c *Client) joinPairing(ctx context.Context, pairingLink string, options LoginOptions) (Identity, error) {
	relayURL, text, err := link.ParsePairing(pairingLink)
	if err != nil {
		return Identity{}, err
	}
	secret := seal.Pairing(text)
	return c.signIn(ctx, home.NewDevice(relayURL), options, &relayv1.LoginRequest{Invite: secret.Invite()}, func(response *relayv1.LoginResponse) error {
		keys, err := secret.Open(response.GetKeyring())
		if err != nil {
			return err
		}
		return c.home.AddKeys(keys...)
	})
}

func (c *Client) userRelay() (*conn.Relay, error) {
	if !c.LoggedIn() {
		return nil, ErrNotLoggedIn
	}
	return c.deviceRelay("", nil)
}

// A method is one of the relay's unary calls.
type method[Request, Response any] func(relayv1.RelayServiceClient, context.Context, *Request, ...grpc.CallOption) (*Response, error)

func call[Request, Response any](ctx context.Context, relay *conn.Relay, m method[Request, Response], request *Request) (response *Response, err error) {
	err = relay.Call(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) (err error) {
		response, err = m(api, ctx, request)
		return err
	})
	return response, err
}

func callAsUser[Request, Response any](ctx context.Context, c *Client, m method[Request, Response], request *Request) (*Response, error) {
	relay, err := c.userRelay()
	if err != nil {
		return nil, err
	}
	return call(ctx, relay, m, request)
}
