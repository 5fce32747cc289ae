package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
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
	revoked, err := s.revokeLinks(ctx, grant, id)
	if err != nil {
		return nil, err
	}
	if id != "" && len(revoked) == 0 {
		already, err := s.Store.Revoked(ctx, id)
		if err != nil {
			return nil, err
		}
		if !already {
			return nil, relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the session has no live link %s", id)
		}
	}
	return &relayv1.RevokeLinksResponse{LinkIds: revoked}, nil
}

// revokeLinks revokes one of a session's links, or all if id is empty. Other
// nodes close their streams at their next poll.
func (s *Service) revokeLinks(ctx context.Context, by auth.Grant, id string) (revoked []string, err error) {
	links, err := s.Store.Links(ctx, by.Session)
	if err != nil {
		return nil, err
	}
	defer func() { s.streams.cut(slices.Clone(revoked)) }()
	for _, link := range links {
		if id != "" && !isLink(id)(link) {
			continue
		}
		// The id is remembered for longer than any token for it can live, also one
		// from a node with other settings.
		if err := s.Store.Revoke(ctx, link, s.AccessTTL+24*time.Hour); err != nil {
			return revoked, err
		}
		revoked = append(revoked, link.GetSender().GetId())
		s.Log.Info("link revoked", "user", by.User, "session", by.Session, "link", link.GetSender().GetId(), "by", by.Sender.GetId())
	}
	return revoked, nil
}

func isLink(id string) func(*relayv1.Credential) bool {
	return func(c *relayv1.Credential) bool { return c.GetSender().GetId() == id }
}
