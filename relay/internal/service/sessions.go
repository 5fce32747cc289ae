package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	defaultHistory = 200
	defaultList    = 100
	maxList        = 1000
	// listBytes is where a page of sessions stops growing.
	listBytes       = 2 << 20
	pageTokenFormat = "%d.%s"
)

// History implements relayv1.RelayServiceServer.
func (s *Service) History(ctx context.Context, request *relayv1.HistoryRequest) (*relayv1.HistoryResponse, error) {
	grant, err := s.admit(ctx, auth.Read(), request)
	if err != nil {
		return nil, err
	}
	session, err := s.Store.Session(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	// The event at before_seq comes in the same read as the page, so that its id
	// vouches for the page.
	before, count := request.GetBeforeSeq(), uint64(cmp.Or(request.GetLimit(), defaultHistory))
	last := session.Head.Seq
	if before > 0 && before <= last {
		last, count = before, count+1
	}
	page, err := store.ReadPage(ctx, s.Store, grant.Session, last, count)
	if err != nil {
		return nil, err
	}
	response := &relayv1.HistoryResponse{FirstSeq: session.First}
	if before > 0 && page.Last.Seq == before && page.Len() > 0 {
		next := page.Last.ID
		response.NextId = next[:]
		if page, _ = page.Split(before - 1); page.Len() == 0 {
			// That event's entry filled the page by itself.
			joint := page.Last
			if page, err = store.ReadPage(ctx, s.Store, grant.Session, before-1, count-1); err != nil {
				return nil, err
			}
			if page.Last != joint {
				page = wire.Batch{}
			}
		}
	}
	return response, proto.UnmarshalOptions{Merge: true}.Unmarshal(page.Data, response)
}

// Send implements relayv1.RelayServiceServer.
func (s *Service) Send(ctx context.Context, request *relayv1.SendRequest) (*relayv1.SendResponse, error) {
	grant, err := s.admit(ctx, auth.Send(), request)
	if err != nil {
		return nil, err
	}
	command := request.GetCommand()
	if !isUUID(command.GetId()) || len(command.GetSealed().GetPayload()) == 0 {
		return nil, invalid("a command needs a UUID in lower-case text and a sealed payload")
	}
	if err := checkViewerID(command.GetViewerId()); err != nil {
		return nil, err
	}
	if grant.IsLink() {
		command.Sender = grant.Sender
	} else if command.GetSender().GetId() != grant.Sender.GetId() {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "a device sends commands under its own id")
	}
	if size := proto.Size(command); size > limits.Command {
		return nil, tooLarge("a command", size, limits.Command)
	}
	if err := s.rates.commands.Allow(grant.Sender.GetId()); err != nil {
		return nil, err
	}
	err = s.Store.Enqueue(ctx, grant.Session, wire.Marshal(&relayv1.Delivery{Command: command}))
	if errors.Is(err, store.ErrInboxFull) {
		refusal := relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "too many commands are waiting for the session's host; try again when it is back")
		refusal.RetryAfterMs = 1000
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	s.Metrics.Commands.Inc()
	return &relayv1.SendResponse{}, nil
}

func isUUID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && id.String() == text
}

func checkViewerID(id string) error {
	if id != "" && !isUUID(id) {
		return invalid("a viewer id is a UUID in lower-case text")
	}
	return nil
}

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
	return &relayv1.DeleteSessionResponse{}, s.deleteSession(ctx, grant.Session, grant.User, grant.Sender.GetId())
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
