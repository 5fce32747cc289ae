package client

import (
	"context"
	"errors"
	"net/url"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/link"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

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
