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
	if _, err := s.reserve(ctx, grant.User, grant.Session); err != nil {
		return nil, err
	}
	links, err := s.Store.Links(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	if len(links) >= maxLinks && !slices.ContainsFunc(links, isLink(link.GetId())) {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_QUOTA, "a session can have %d live links; revoke some with perch unshare", maxLinks)
	}
	// Fields from a later version are left out, since nothing bounds them.
	link = &relayv1.Sender{Id: link.GetId(), Role: link.GetRole(), Name: link.GetName(), ExpiresUnix: link.GetExpiresUnix()}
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
	audience, _, err := s.countAudience(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	return &relayv1.ListLinksResponse{Links: links, Audience: audience}, nil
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
	if err := s.rates.denials.Allow(grant.Sender.GetId()); err != nil {
		return nil, err
	}
	// The audience is read first, while its streams are still open.
	audience, _, err := s.countAudience(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	in, by := linksOf(grant.Session), grant.Sender.GetId()
	if id == "" {
		if err := s.deny(ctx, in.unrecorded()); err != nil {
			return nil, err
		}
	}
	revoked, err := s.revokeLinks(ctx, grant.Session, by, isLink(id))
	if err != nil {
		return nil, err
	}
	// A link that is in use was live until now, even if the store has lost its record.
	for _, watcher := range audience.GetWatchers() {
		link := &relayv1.Credential{Sender: watcher.GetSender(), User: grant.User, SessionId: grant.Session}
		watching := link.GetSender().GetId()
		if link.GetSender().GetExpiresUnix() == 0 || !isLink(id)(link) || slices.Contains(revoked, watching) {
			continue
		}
		repeated, err := s.Store.Revoked(ctx, watching)
		if err == nil && !repeated {
			revoked, err = append(revoked, watching), s.revokeLink(ctx, link, by)
		}
		if err != nil {
			return nil, err
		}
	}
	if id != "" && len(revoked) == 0 {
		err = s.denyUnknown(ctx, in, id, "the session has no live link "+id+"; if it ever had, that link no longer works")
	}
	return &relayv1.RevokeLinksResponse{LinkIds: revoked}, s.confirmRevoked(ctx, err)
}

// revokeLinks revokes those of a session's recorded links that are chosen.
func (s *Service) revokeLinks(ctx context.Context, session, by string, chosen func(*relayv1.Credential) bool) (revoked []string, err error) {
	links, err := s.Store.Links(ctx, session)
	for i := 0; i < len(links) && err == nil; i++ {
		if chosen(links[i]) {
			revoked, err = append(revoked, links[i].GetSender().GetId()), s.revokeLink(ctx, links[i], by)
		}
	}
	return revoked, err
}

func (s *Service) revokeLink(ctx context.Context, link *relayv1.Credential, by string) error {
	if err := s.revoke(ctx, link); err != nil {
		return err
	}
	id := link.GetSender().GetId()
	s.Log.Info("link revoked", "user", link.GetUser(), "session", link.GetSessionId(), "link", id, "by", by)
	// If the inbox has no room, the link's commands are still marked on delivery.
	if link.GetSender().GetRole() > relayv1.Role_ROLE_VIEW {
		_ = s.Store.Enqueue(ctx, link.GetSessionId(), wire.Marshal(&relayv1.Delivery{RevokedId: id}))
	}
	return nil
}

// isLink chooses the link with an id, or with none every link.
func isLink(id string) func(*relayv1.Credential) bool {
	return func(c *relayv1.Credential) bool { return id == "" || c.GetSender().GetId() == id }
}
