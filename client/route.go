package client

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/perch/perch/client/internal/conn"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// endpoint returns how to reach the relay at a URL, or the local one for "".
func (c *Client) endpoint(relayURL string) conn.Endpoint {
	if relayURL == "" {
		return conn.Endpoint{Socket: c.localSocket(), Prepare: c.ensureLocalRelay}
	}
	if local, _ := c.localURL(); local == relayURL && c.options.RelayURL == "" {
		return conn.Endpoint{URL: relayURL, AllowPlaintext: true, Prepare: c.ensureLocalRelay}
	}
	return c.remote(relayURL)
}

// deviceRelay returns the relay as this device reaches it, for one session, or
// for none if session is empty.
func (c *Client) deviceRelay(session string, claim []byte) (*conn.Relay, error) {
	first, err := c.home.Device()
	if err != nil {
		return nil, err
	}
	if first.Relay == "" && c.options.RelayURL != "" {
		return nil, errors.New("a relay address is set, but this device is not logged in; run perch login with a login link first")
	}
	secret := func() (string, error) {
		// A later login replaces the secret, unless it is for another relay, whose
		// secret this one must never see.
		latest, err := c.home.Device()
		if err == nil && c.endpoint(latest.Relay).String() == c.endpoint(first.Relay).String() {
			return latest.Secret, nil
		}
		return first.Secret, nil
	}
	return &conn.Relay{
		Endpoint: c.endpoint(first.Relay), Secret: secret, Session: session, Claim: claim, BackOffDir: c.home.Path("backoff"),
	}, nil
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
