package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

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
	request.DeviceId, request.DeviceName = device.Sender().GetId(), device.Name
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

// A SignOn is a single sign-on that is under way.
type SignOn struct {
	client *Client
	device home.Device
}

// StartSignOn begins single sign-on at a relay or, if relayURL is empty, at the
// one that this device is logged in to. A device that signs in again stays the
// same device, with its links.
func (c *Client) StartSignOn(ctx context.Context, relayURL string) (*SignOn, error) {
	device, err := c.home.Device()
	switch {
	case err != nil:
	case relayURL != "":
		relayURL, err = link.ParseRelay(relayURL)
	case device.Relay == "":
		err = ErrNotLoggedIn
	default:
		relayURL = device.Relay
	}
	if err != nil {
		return nil, err
	}
	offer, err := call(ctx, &conn.Relay{Endpoint: c.endpoint(relayURL)}, relayv1.RelayServiceClient.DescribeRelay, &relayv1.DescribeRelayRequest{})
	if err != nil {
		return nil, err
	}
	if !offer.GetSingleSignOn() {
		return nil, errors.New("that relay has no single sign-on; get a link from its operator (perch relay invite NAME) or from a device of yours (perch pair)")
	}
	if device.Relay == relayURL {
		if _, err := c.Account(ctx); !conn.Because(err, relayv1.Refusal_REASON_BAD_CREDENTIAL) {
			return &SignOn{c, device}, nil
		}
	}
	return &SignOn{c, home.NewDevice(relayURL)}, nil
}

// URL returns where to send a browser. With the port of a listener on 127.0.0.1,
// the browser ends at /?code=CODE or /?error=WHY there. With "page", it shows a
// link for the user to copy.
func (s *SignOn) URL(to string) string {
	return s.device.Relay + "/auth/start?" + url.Values{"device": {s.device.Sender().GetId()}, "to": {to}}.Encode()
}

// Finish signs in with the code, or the link, that the browser was given.
func (s *SignOn) Finish(ctx context.Context, code string, options LoginOptions) (Identity, error) {
	invite, err := link.ParseCode(code)
	if err != nil {
		return Identity{}, err
	}
	return s.client.spendInvite(ctx, s.device, invite, options)
}
