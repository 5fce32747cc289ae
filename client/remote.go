package client

import (
	"context"
	"strings"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Remote is one session at a relay, reached as this device or through a link.
type Remote struct {
	client *Client
	id     string
	link   link.Session // has no secret, if the session is reached as this device

	relay   *conn.Relay
	readKey *seal.Key
	// sender is unset for a link, whose sender the relay fills in.
	sender *relayv1.Sender
	// controlKey is unset for a view link.
	controlKey *seal.Key
}

// Resolve finds a session by its id, a unique prefix of it or a link. Only a
// prefix needs the relay.
func (c *Client) Resolve(ctx context.Context, text string) (*Remote, error) {
	text = link.Clean(text)
	id := strings.ToLower(text)
	if strings.ContainsAny(text, "/#:") {
		parsed, err := link.ParseSession(text)
		if err != nil {
			return nil, err
		}
		if id = parsed.ID; parsed.Secret != "" {
			relay := &conn.Relay{
				Endpoint: c.endpoint(parsed.Relay), Session: id, BackOffDir: c.home.Path("backoff"),
				Secret: func() (string, error) { return parsed.Secret, nil },
			}
			return &Remote{client: c, id: id, link: parsed, relay: relay, readKey: parsed.Read, controlKey: parsed.Control}, nil
		}
	}
	if !ids.IsSession(id) {
		sessions, err := c.Sessions(ctx)
		if err != nil {
			return nil, err
		}
		known := make([]string, len(sessions))
		for i, session := range sessions {
			known[i] = session.ID
		}
		if id, err = byPrefix(id, known); err != nil {
			return nil, err
		}
	}
	return c.asDevice(id)
}

func (c *Client) asDevice(id string) (*Remote, error) {
	account, err := c.accountOf(id)
	if err != nil {
		return nil, err
	}
	device, err := c.home.Device()
	if err != nil {
		return nil, err
	}
	relay, err := c.deviceRelay(id, account.Claim(id))
	if err != nil {
		return nil, err
	}
	sender := device.Sender()
	return &Remote{client: c, id: id, relay: relay, readKey: account.ReadKey(id), sender: sender, controlKey: account.ControlKey(id, sender)}, nil
}

// ID returns the session's id.
func (r *Remote) ID() string { return r.id }

// IsLink reports whether the session is reached through a link.
func (r *Remote) IsLink() bool { return r.link.Secret != "" }

// LinkID returns the id of the link that the session is reached through, if any.
func (r *Remote) LinkID() string {
	if !r.IsLink() {
		return ""
	}
	return ids.Credential(r.link.Secret)
}

// History returns up to limit events from just before a number, oldest first.
// Zero means the end of the log.
func (r *Remote) History(ctx context.Context, before uint64, limit int) ([]*sessionv1.Event, error) {
	page, err := call(ctx, r.relay, relayv1.RelayServiceClient.History, &relayv1.HistoryRequest{SessionId: r.id, BeforeSeq: before, Limit: uint32(limit)})
	if err != nil {
		return nil, err
	}
	return openEvents(r.readKey, page.GetEvents())
}
