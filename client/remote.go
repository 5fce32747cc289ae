package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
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
	var page *relayv1.HistoryResponse
	err := r.relay.Call(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) (err error) {
		page, err = api.History(ctx, &relayv1.HistoryRequest{SessionId: r.id, BeforeSeq: before, Limit: uint32(limit)})
		return err
	})
	if err != nil {
		return nil, err
	}
	return openEvents(r.readKey, page.GetEvents())
}

// ShareOptions describes a link.
type ShareOptions struct {
	// Role defaults to view.
	Role relayv1.Role
	// Name is how the log names whoever uses the link.
	Name string
	// TTL defaults to a day.
	TTL time.Duration
}

// A Link opens one session with no login. Its URL holds its keys.
type Link struct {
	ID, URL string
	Expires time.Time
}

// Share makes a link. Only the owner's devices can.
func (r *Remote) Share(ctx context.Context, options ShareOptions) (Link, error) {
	c := r.client
	account, err := c.accountOf(r.id)
	if err != nil {
		return Link{}, errors.New("only the session owner's own devices can make links to it")
	}
	if options.TTL < 0 || len(options.Name) > limits.Name {
		return Link{}, fmt.Errorf("a link needs an expiry in the future and a name of at most %d bytes", limits.Name)
	}
	made := link.Session{ID: r.id, Secret: ids.NewSecret(), Read: account.ReadKey(r.id)}
	// Rounded up, so that a link never lives for less than was asked.
	expires := time.Now().Add(cmp.Or(options.TTL, limits.LinkTTL) + time.Second - 1).Truncate(time.Second)
	sender := &relayv1.Sender{Id: ids.Credential(made.Secret), Role: cmp.Or(options.Role, relayv1.Role_ROLE_VIEW), ExpiresUnix: expires.Unix()}
	sender.Name = cmp.Or(strings.TrimSpace(options.Name), "link "+sender.GetId()[:6])
	if sender.GetRole() != relayv1.Role_ROLE_VIEW {
		made.Control = account.ControlKey(r.id, sender)
	}
	err = r.asOwner(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		_, err := api.CreateLink(ctx, &relayv1.CreateLinkRequest{SessionId: r.id, Link: sender})
		return err
	})
	if err != nil {
		return Link{}, err
	}
	if made.Relay, err = c.publicURL(ctx); err != nil {
		return Link{}, err
	}
	return Link{ID: sender.GetId(), URL: made.String(), Expires: expires}, nil
}

// Links lists the session's live links, oldest first.
func (r *Remote) Links(ctx context.Context) (links []*relayv1.Credential, err error) {
	err = r.asOwner(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		response, err := api.ListLinks(ctx, &relayv1.ListLinksRequest{SessionId: r.id})
		links = response.GetLinks()
		return err
	})
	return links, err
}

// Unshare revokes one link, or all the session's if linkID is empty, and returns
// the ids of those that were live.
func (r *Remote) Unshare(ctx context.Context, linkID string) (revoked []string, err error) {
	err = r.asOwner(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		response, err := api.RevokeLinks(ctx, &relayv1.RevokeLinksRequest{SessionId: r.id, LinkId: linkID})
		revoked = response.GetLinkIds()
		return err
	})
	return revoked, err
}

// asOwner makes a call as this device if the session is its own, even if it was
// named by a link.
func (r *Remote) asOwner(ctx context.Context, call func(context.Context, relayv1.RelayServiceClient) error) error {
	if r.IsLink() {
		if own, err := r.client.asDevice(r.id); err == nil {
			r = own
		}
	}
	return r.relay.Call(ctx, call)
}
