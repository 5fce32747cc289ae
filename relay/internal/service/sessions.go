package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
)

const (
	defaultList = 100
	maxList     = 1000
	// listBytes is where a page of sessions stops growing.
	listBytes       = 2 << 20
	pageTokenFormat = "%d.%s"
)

// ListSessions implements relayv1.RelayServiceServer.
func (s *Service) ListSessions(ctx context.Context, request *relayv1.ListSessionsRequest) (*relayv1.ListSessionsResponse, error) {
	grant, err := s.admit(ctx, auth.Device(), nil)
	if err != nil {
		return nil, err
	}
	var after store.Place
	if token := request.GetPageToken(); token != "" {
		if _, err := fmt.Sscanf(token, pageTokenFormat, &after.Millis, &after.ID); err != nil {
			return nil, invalid("the page token is not one that ListSessions returned")
		}
	}
	limit := int(min(cmp.Or(request.GetLimit(), defaultList), maxList))
	page, err := s.Store.List(ctx, grant.User, after, limit+1)
	if err != nil {
		return nil, err
	}
	response := &relayv1.ListSessionsResponse{}
	for i, size := 0, 0; i < len(page); i++ {
		if size += len(page[i].State); i == limit || i > 0 && size > listBytes {
			page = page[:i]
			response.NextPageToken = fmt.Sprintf(pageTokenFormat, page[i-1].Place.Millis, page[i-1].Place.ID)
		}
	}
	page = slices.DeleteFunc(page, func(l store.Listed) bool { return !isHosted(l.Session) })
	// A store's index may be a heartbeat behind its sessions.
	slices.SortStableFunc(page, func(a, b store.Listed) int { return b.Updated.Compare(a.Updated) })
	for _, listed := range page {
		state, err := decodeEvent(listed.State)
		if err != nil {
			return nil, err
		}
		response.Sessions = append(response.Sessions, &relayv1.SessionInfo{
			SessionId: listed.Place.ID, HeadSeq: listed.Head.Seq, UpdatedUnix: listed.Updated.Unix(),
			Presence: &relayv1.Presence{HostOnline: listed.Online > 0}, State: state,
		})
	}
	return response, nil
}

// decodeEvent returns nil for no bytes.
func decodeEvent(encoded []byte) (*relayv1.Event, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	event := &relayv1.Event{}
	return event, proto.Unmarshal(encoded, event)
}

// DeleteSession implements relayv1.RelayServiceServer.
func (s *Service) DeleteSession(ctx context.Context, request *relayv1.DeleteSessionRequest) (*relayv1.DeleteSessionResponse, error) {
	grant, err := s.admit(ctx, auth.Device(), request)
	if err != nil {
		return nil, err
	}
	if err := s.rates.denials.Allow(grant.Sender.GetId()); err != nil {
		return nil, err
	}
	return &relayv1.DeleteSessionResponse{}, s.confirmRevoked(ctx, s.deleteSession(ctx, grant.Session, grant.User, grant.Sender.GetId()))
}

func (s *Service) deleteSession(ctx context.Context, session, user, by string) error {
	if err := s.deny(ctx, linksOf(session).unrecorded()); err != nil {
		return err
	}
	if _, err := s.revokeLinks(ctx, session, by, isLink("")); err != nil {
		return err
	}
	if err := s.Store.Delete(ctx, session, user); err != nil {
		return err
	}
	s.Log.Info("session deleted", "user", user, "session", session, "by", by)
	return nil
}
