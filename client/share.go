package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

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
	_, err = call(ctx, r.asOwner(), relayv1.RelayServiceClient.CreateLink, &relayv1.CreateLinkRequest{SessionId: r.id, Link: sender})
	if err != nil {
		return Link{}, err
	}
	if made.Relay, err = c.publicURL(ctx); err != nil {
		return Link{}, err
	}
	return Link{ID: sender.GetId(), URL: made.String(), Expires: expires}, nil
}

// Links lists the session's live links, oldest first.
func (r *Remote) Links(ctx context.Context) ([]*relayv1.Credential, error) {
	listed, err := call(ctx, r.asOwner(), relayv1.RelayServiceClient.ListLinks, &relayv1.ListLinksRequest{SessionId: r.id})
	return listed.GetLinks(), err
}

// Unshare revokes one link, or all the session's if linkID is empty, and returns
// the ids of those that were live, or of the one named.
func (r *Remote) Unshare(ctx context.Context, linkID string) ([]string, error) {
	// The answer to a call that had to be repeated leaves out what the first one did.
	var live []string
	if linkID != "" {
		live = []string{linkID}
	} else {
		links, err := r.Links(ctx)
		if err != nil {
			return nil, err
		}
		for _, each := range links {
			live = append(live, each.GetSender().GetId())
		}
	}
	revoked, err := call(ctx, r.asOwner(), relayv1.RelayServiceClient.RevokeLinks, &relayv1.RevokeLinksRequest{SessionId: r.id, LinkId: linkID})
	if err != nil {
		return nil, err
	}
	return slices.Compact(slices.Sorted(slices.Values(append(live, revoked.GetLinkIds()...)))), nil
}

// asOwner reaches the relay as this device if the session is its own, even if it
// was named by a link.
func (r *Remote) asOwner() *conn.Relay {
	if r.IsLink() {
		if own, err := r.client.asDevice(r.id); err == nil {
			return own.relay
		}
	}
	return r.relay
}
