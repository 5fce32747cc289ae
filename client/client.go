// Package client is Perch's Go SDK: host an agent, or watch and steer one.
//
// A [Client] is one device. [Client.Host] runs an [Agent] and relays its
// session; [Client.Resolve] finds a session, and [Remote.Watch] opens a
// [Viewer] on it. Everything is sealed before it leaves the process, and every
// stream resumes by itself.
package client

import (
	"context"
	"fmt"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
)

// Options configures a Client. The zero value is what the perch command uses.
type Options struct {
	// Home is the state folder. The default is $PERCH_HOME, or else the
	// platform's.
	Home string
	// RelayURL reaches the logged-in relay, or a link's, at another address.
	RelayURL string
	// CAFile names certificate authorities to trust beside the system's.
	CAFile string
	// AllowPlaintext accepts an http:// relay that is not on loopback.
	AllowPlaintext bool
	// StartLocalRelay is called, with no login, when the local relay does not
	// answer and has not been stopped since Open. It returns once the relay
	// answers. The default runs "perch relay start".
	StartLocalRelay func(context.Context) error
}

// A Client is this device: its account keys, its login and its journals. It is
// safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	options Options
	home    home.Home
	given   conn.Trust
	kept    keptTrust
	// earlierStop tells a stop of the local relay that came before Open from a later one.
	earlierStop string
}

// Open opens the state folder, and makes the account key on first use. It does
// not touch the network.
func Open(options Options) (*Client, error) {
	dir, err := home.Open(options.Home)
	if err != nil {
		return nil, err
	}
	if options.RelayURL != "" {
		if options.RelayURL, err = link.ParseRelay(options.RelayURL); err != nil {
			return nil, err
		}
	}
	if _, err := dir.Keys(); err != nil {
		return nil, fmt.Errorf("cannot get the account key: %w", err)
	}
	c := &Client{options: options, home: dir}
	c.earlierStop = readText(c.localStopFile())
	if err := c.loadTrust(); err != nil {
		return nil, err
	}
	return c, nil
}

// LoggedIn reports whether the device uses a relay other than the local one.
func (c *Client) LoggedIn() bool {
	device, err := c.home.Device()
	return err == nil && device.Relay != ""
}

// Path returns a path inside the state folder.
func (c *Client) Path(parts ...string) string { return c.home.Path(parts...) }

// NewSessionID returns an id for HostOptions.ID.
func (c *Client) NewSessionID() (string, error) {
	account, err := c.currentAccount()
	return account.NewSession(), err
}

// SessionURL returns a session's address, which holds no key.
func (c *Client) SessionURL(ctx context.Context, id string) (string, error) {
	relayURL, err := c.publicURL(ctx)
	if err != nil {
		return "", err
	}
	return link.Session{Relay: relayURL, ID: id}.String(), nil
}

func (c *Client) publicURL(ctx context.Context) (string, error) {
	device, err := c.home.Device()
	if err != nil || device.Relay != "" {
		return device.Relay, err
	}
	if err := c.ensureLocalRelay(ctx); err != nil {
		return "", err
	}
	return c.localURL()
}

func (c *Client) currentAccount() (seal.Account, error) {
	accounts, err := c.home.Keys()
	if err != nil {
		return seal.Account{}, err
	}
	return accounts[0], nil
}

// accountOf returns the account key that a session was made with.
func (c *Client) accountOf(session string) (seal.Account, error) {
	accounts, err := c.home.Keys()
	if err != nil {
		return seal.Account{}, err
	}
	for _, account := range accounts {
		if account.Claim(session) != nil {
			return account, nil
		}
	}
	return seal.Account{}, fmt.Errorf("this device has no key for session %s: check the id (perch ls), or use a whole link to it", session)
}
