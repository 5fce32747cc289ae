package rules

import (
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A curtain keeps what the agent does during a pause out of the log, also when
// the rest of it comes after the pause.
type curtain struct {
	// hidden holds the items and tool calls that a pause has touched. It is nil
	// until the first pause.
	hidden *uuidset.BoundedUUIDSet[struct{}]
	// owed is the end of a turn whose start viewers saw.
	owed *sessionv1.TurnEnd
}

// Paused reports whether the session is paused.
func (s *Session) Paused() bool { return s.state.GetPaused() }

// HadPause reports whether the session has been paused, in any run.
func (s *Session) HadPause() bool { return s.state.GetHadPause() }

// Pause stops numbering what the agent does. Requests that are open can still be
// answered, and prompts that are queued wait.
func (s *Session) Pause() {
	if s.ended || s.Paused() {
		return
	}
	s.Notice(sessionv1.Notice_LEVEL_INFO, "The presenter has paused the session. What happens until it goes on is not recorded.")
	if s.hidden == nil {
		s.hidden = uuidset.New[struct{}](limits.RememberedIDs)
	}
	s.state.Paused, s.state.HadPause = true, true
	s.publish()
}

// Unpause goes on from the present.
func (s *Session) Unpause() {
	if s.ended || !s.Paused() {
		return
	}
	s.state.Paused, s.state.Agent.Activity = false, ""
	s.payTurnEnd()
	s.Notice(sessionv1.Notice_LEVEL_INFO, "The pause is over.")
	s.showTurn()
	s.publish()
}

func (s *Session) payTurnEnd() {
	if s.owed != nil {
		s.emit(&sessionv1.Event{Body: &sessionv1.Event_TurnEnd{TurnEnd: s.owed}})
		s.owed = nil
	}
}

// HidesDraft reports whether a piece must not be shown.
func (s *Session) HidesDraft(piece *sessionv1.Draft) bool {
	return s.hidden != nil && s.hide(piece.GetItemId(), piece.GetParentId())
}

func (s *Session) hides(event *sessionv1.Event) bool {
	return s.hidden != nil && s.hide(itemOf(event), event.GetParentId())
}

// Withhold takes an event of a pause that is over, to hide what follows from it.
func (s *Session) Withhold(event *sessionv1.Event) { s.keepHidden(itemOf(event)) }

func (s *Session) keepHidden(id string) {
	if id != "" {
		s.hidden.Add(uuidset.Key(id), struct{}{})
	}
}

func itemOf(event *sessionv1.Event) string {
	// An event has one body, so all but one of these are empty.
	return event.GetReply().GetItemId() + event.GetThinking().GetItemId() + event.GetToolCall().GetId() + event.GetToolResult().GetCallId()
}

// hide reports whether an item is behind the curtain, and if so keeps it there.
func (s *Session) hide(id, parent string) bool {
	hidden := s.Paused() || s.hidden.Has(uuidset.Key(id)) || s.hidden.Has(uuidset.Key(parent))
	if hidden {
		s.keepHidden(id)
	}
	return hidden
}

// raiseHidden opens a request that no viewer will ever see.
func (s *Session) raiseHidden(r *Request, request *sessionv1.Request) {
	r.hidden = true
	s.hide(request.GetCall().GetId(), r.parent)
	s.requests = append(s.requests, r)
	if !s.attended {
		s.deny(r, "the session is paused and has no terminal, so nobody can answer")
	}
}

// frozen returns what viewers may know of the state during a pause: the state as
// it was, and what follows from their own commands.
func (s *Session) frozen() *sessionv1.State {
	if s.published == nil {
		return s.state
	}
	state := proto.CloneOf(s.published)
	state.Paused, state.HadPause = true, true
	state.OpenRequests, state.QueuedPrompts = s.state.GetOpenRequests(), s.state.GetQueuedPrompts()
	state.Agent.ConversationId = s.state.GetAgent().GetConversationId() // A later run needs it.
	switch {
	case s.ended:
		state.Status = sessionv1.State_STATUS_ENDED
	case state.GetStatus() == sessionv1.State_STATUS_WAITING && len(state.GetOpenRequests()) == 0:
		state.Status = sessionv1.State_STATUS_WORKING
	}
	return state
}
