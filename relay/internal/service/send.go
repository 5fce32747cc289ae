package service

import (
	"context"
	"errors"
	"uuid"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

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
		return nil, relayv1.TooLarge("a command", size, limits.Command)
	}
	if err := s.rates.commands.Allow(grant.Sender.GetId()); err != nil {
		return nil, err
	}
	delivery := wire.Marshal(&relayv1.Delivery{Command: command})
	session, err := s.reserve(ctx, grant.User, grant.Session)
	if err != nil {
		return nil, err
	}
	steers := session.Online > 0 && len(delivery) <= limits.Request
	if err := s.storage.spend(ctx, grant.User, len(delivery), purpose(steers)); err != nil {
		return nil, err
	}
	err = s.Store.Enqueue(ctx, grant.Session, delivery)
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
