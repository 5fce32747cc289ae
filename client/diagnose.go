package client

import (
	"bytes"
	"context"
	"net/url"

	"github.com/perch/perch/client/internal/conn"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// A Diagnosis is what Diagnose found out, as far as it got.
type Diagnosis struct {
	// Identity has no RelayURL if the device is not logged in.
	Identity
	// Keys counts the account keys, and KeyIsCurrent says that the relay knows the
	// user by the latest.
	Keys         int
	KeyIsCurrent bool
	// Address is where the relay was sought, and Proxy the host of any proxy on
	// the way.
	Address, Proxy string
	// Transport names what carried a stream.
	Transport string
}

// Diagnose opens a stream to the relay that the device is logged in to, and
// compares keys with it. It does not retry, and stores nothing there.
func (c *Client) Diagnose(ctx context.Context) (d Diagnosis, err error) {
	device, err := c.home.Device()
	if err != nil {
		return d, err
	}
	accounts, err := c.home.Keys()
	if err != nil {
		return d, err
	}
	d.Identity, d.Keys = Identity{User: device.User, Device: device.Name, RelayURL: device.Relay}, len(accounts)
	if device.Relay == "" {
		return d, nil
	}
	// A stream, because some proxies pass calls and hold streams. A session that
	// does not exist opens empty.
	id := accounts[0].NewSession()
	session, err := c.deviceRelay(id, accounts[0].Claim(id))
	if err != nil {
		return d, err
	}
	d.Address = session.Endpoint.URL
	if address, err := url.Parse(d.Address); err == nil {
		if proxy, _ := conn.Proxy(address.Host); proxy != nil {
			d.Proxy = proxy.Host
		}
	}
	transport, err := session.Try(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		stream, err := api.Watch(ctx, &relayv1.WatchRequest{Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: id})
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	})
	if d.Transport = string(transport); err != nil {
		return d, err
	}
	account, err := c.deviceRelay("", nil)
	if err != nil {
		return d, err
	}
	_, err = account.Try(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		devices, err := api.ListDevices(ctx, &relayv1.ListDevicesRequest{})
		d.KeyIsCurrent = bytes.Equal(devices.GetKeyFingerprint(), accounts[0].Fingerprint())
		return err
	})
	return d, err
}
