package client

import (
	"context"
	"uuid"

	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Request asks a person to decide, and takes ownership of request. parentID is
// empty unless a subagent asks. The host sets the id, and offers "allow" and
// "deny" if there are no options.
//
// decide passes the outcome to the agent, which may be that the request was
// cancelled. It is called at most once, in order with Agent.Handle. withdraw
// says that the agent has stopped waiting.
func (s *Session) Request(parentID string, request *sessionv1.Request, decide func(*sessionv1.Resolution) error) (withdraw func()) {
	closeWith := s.RequestShared(parentID, request, decide)
	return func() { closeWith(rules.Cancelled("the agent withdrew it")) }
}

// RequestShared is Request for an agent whose own terminal asks too. closeWith
// records the outcome there, unless a viewer's answer came first.
func (s *Session) RequestShared(parentID string, request *sessionv1.Request, decide func(*sessionv1.Resolution) error) (closeWith func(*sessionv1.Resolution)) {
	request.Id = uuid.New().String()
	var raised *rules.Request
	s.live(request, func() {
		s.journal.Pace() // With or without room: the agent waits for an outcome.
		s.change(func(r *rules.Session) { raised = r.Raise(parentID, request, decide) })
	})
	return func(resolution *sessionv1.Resolution) {
		s.live(resolution, func() { s.change(func(r *rules.Session) { r.Close(raised, resolution) }) })
	}
}

// Ask is Request for an agent that can wait. It fails only if ctx ends.
func (s *Session) Ask(ctx context.Context, request *sessionv1.Request) (*sessionv1.Resolution, error) {
	decided := make(chan *sessionv1.Resolution, 1)
	withdraw := s.Request("", request, func(resolution *sessionv1.Resolution) error {
		decided <- resolution
		return nil
	})
	select {
	case resolution := <-decided:
		return resolution, nil
	case <-ctx.Done():
		withdraw()
		return nil, ctx.Err()
	}
}
