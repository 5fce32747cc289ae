package client

import (
	"cmp"
	"fmt"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
)

// keptTrust is the trust that a login was made with.
type keptTrust struct {
	Relay string `json:"relay"`
	// Address is where the relay was reached, if not at its own.
	Address string     `json:"address,omitempty"`
	Trust   conn.Trust `json:"trust"`
}

func (c *Client) trustFile() string { return c.home.Path("trust.json") }

// loadTrust reads the CA file, and what KeepTrust has kept.
func (c *Client) loadTrust() (err error) {
	if c.given.AllowPlaintext = c.options.AllowPlaintext; c.options.CAFile != "" {
		if c.given.Authorities, err = conn.ReadAuthorities(c.options.CAFile); err != nil {
			return err
		}
	}
	c.kept, err = home.ReadIfAny[keptTrust](c.trustFile())
	return err
}

// KeepTrust makes this client's CAFile and AllowPlaintext hold from now on for
// the relay that the device is logged in to, and for no other. The authorities hold
// at any of its addresses, and plaintext only at this one.
func (c *Client) KeepTrust() error {
	device, err := c.home.Device()
	if err != nil || device.Relay == "" || c.given == (conn.Trust{}) {
		return err
	}
	if err := home.Write(c.trustFile(), keptTrust{device.Relay, c.options.RelayURL, c.remote(device.Relay).Trust}); err != nil {
		return fmt.Errorf("cannot save the network settings: %w", err)
	}
	return nil
}

// remote returns how to reach a relay other than the local one.
func (c *Client) remote(relayURL string) conn.Endpoint {
	address, trust := cmp.Or(c.options.RelayURL, relayURL), c.given
	sameAddress := address == cmp.Or(c.kept.Address, c.kept.Relay)
	if sameAddress || relayURL == c.kept.Relay {
		trust.Authorities = cmp.Or(trust.Authorities, c.kept.Trust.Authorities)
	}
	trust.AllowPlaintext = trust.AllowPlaintext || sameAddress && c.kept.Trust.AllowPlaintext
	return conn.Endpoint{URL: address, Trust: trust, RoutesDir: c.home.Path("tunnels")}
}
