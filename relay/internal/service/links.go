package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	maxLinks     = 1000
	maxLinkYears = 100
)

// CreateLink implements relayv1.RelayServiceServer.
func (s *Service) CreateLink(ctx context.Context, request *relayv1.CreateLinkRequest) (*relayv1.CreateLinkResponse, error) {
	grant, err := s.admit(ctx, auth.Device(), request)
	if err != nil {
		return nil, err
	}
	link, now := request.GetLink(), time.Now()
	if err := checkSender(link); err != nil {
		return nil, err
	}
	if expires := link.GetExpiresUnix(); expires <= now.Unix() || expires > now.AddDate(maxLinkYears, 0, 0).Unix() {
		return nil, invalid("a link must expire in the next %d years, and the relay's time is %s; check the expiry and this machine's clock",
			maxLinkYears, now.UTC().Format(time.RFC3339))
	}
	if err := s.rates.links.Allow(grant.User); err != nil {
		return nil, err
	}
	links, err := s.Store.Links(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	if len(links) >= maxLinks && !slices.ContainsFunc(links, isLink(link.GetId())) {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_QUOTA, "a session can have %d live links; revoke some with perch unshare", maxLinks)
	}
	if err := s.register(ctx, &relayv1.Credential{Sender: link, User: grant.User, SessionId: grant.Session, DeviceId: grant.Sender.GetId()}); err != nil {
		return nil, err
	}
	s.Log.Info("link created", "user", grant.User, "session", grant.Session, "link", link.GetId(), "role", link.GetRole().String())
	return &relayv1.CreateLinkResponse{}, nil
}

// ListLinks implements relayv1.RelayServiceServer.
func (s *Service) ListLinks(ctx context.Context, request *relayv1.ListLinksRequest) (*relayv1.ListLinksResponse, error) {
	grant, err := s.admit(ctx, auth.Own(), request)
	if err != nil {
		return nil, err
	}
	links, err := s.Store.Links(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(links, func(a, b *relayv1.Credential) int {
		return cmp.Or(cmp.Compare(a.GetCreatedUnix(), b.GetCreatedUnix()), cmp.Compare(a.GetSender().GetId(), b.GetSender().GetId()))
	})
	return &relayv1.ListLinksResponse{Links: links}, nil
}

// RevokeLinks implements relayv1.RelayServiceServer.
func (s *Service) RevokeLinks(ctx context.Context, request *relayv1.RevokeLinksRequest) (*relayv1.RevokeLinksResponse, error) {
	grant, err := s.admit(ctx, auth.Own(), request)
	if err != nil {
		return nil, err
	}
	id := request.GetLinkId()
	if id != "" && !ids.IsCredential(id) {
		return nil, invalid("a link's id is 32 lower-case hex digits")
	}
	revoked, err := s.revokeLinks(ctx, grant.Session, grant.Sender.GetId(), isLink(id))
	if err == nil && id != "" && len(revoked) == 0 {
		err = s.revokedAlready(ctx, id, "the session has no live link "+id)
	}
	return &relayv1.RevokeLinksResponse{LinkIds: revoked}, err
}

// revokedAlready tells a repeated revocation from one of an unknown id.
func (s *Service) revokedAlready(ctx context.Context, id, notFound string) error {
	revoked, err := s.Store.Revoked(ctx, id)
	if err == nil && !revoked {
		return relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "%s", notFound)
	}
	return err
}

// revoke remembers an id for longer than any token for it can live, also one
// from a node with other settings.
func (s *Service) revoke(ctx context.Context, c *relayv1.Credential) error {
	return s.Store.Revoke(ctx, c, s.AccessTTL+24*time.Hour)
}

// revokeLinks revokes some of a session's links. Other nodes close their streams
// at their next poll.
func (s *Service) revokeLinks(ctx context.Context, session, by string, chosen func(*relayv1.Credential) bool) (revoked []string, err error) {
	links, err := s.Store.Links(ctx, session)
	if err != nil {
		return nil, err
	}
	defer func() { s.streams.cut(slices.Clone(revoked)) }()
	for _, link := range links {
		if !chosen(link) {
			continue
		}
		if err := s.revoke(ctx, link); err != nil {
			return revoked, err
		}
		id := link.GetSender().GetId()
		revoked = append(revoked, id)
		s.Log.Info("link revoked", "user", link.GetUser(), "session", session, "link", id, "by", by)
		// If the inbox has no room, the link's commands are still marked on delivery.
		if link.GetSender().GetRole() > relayv1.Role_ROLE_VIEW {
			_ = s.Store.Enqueue(ctx, session, wire.Marshal(&relayv1.Delivery{RevokedId: id}))
		}
	}
	return revoked, nil
}

// isLink chooses the link with an id, or with none every link.
func isLink(id string) func(*relayv1.Credential) bool {
	return func(c *relayv1.Credential) bool { return id == "" || c.GetSender().GetId() == id }
}
