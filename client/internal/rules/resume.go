package rules

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Past is what a new run needs from the journal.
type Past struct {
	Head uint64
	// Events are numbered, whole and in order. They hold at least the latest
	// state, the events that it names, the requests, resolutions and receipts
	// since, and every receipt after Horizon.
	Events []*sessionv1.Event
	// Horizon is the number of the last receipt that was left out.
	Horizon uint64
	Now     time.Time
}

// State returns the latest state, or nil.
func (p Past) State() *sessionv1.State {
	for _, event := range slices.Backward(p.Events) {
		if state := event.GetState(); state != nil {
			return state
		}
	}
	return nil
}

// takeUp closes what the last run left open, and remembers its commands.
func (s *Session) takeUp(past Past) {
	last := past.State()
	s.horizon = past.Horizon
	s.state.Title, s.state.Turn = cmp.Or(s.state.GetTitle(), last.GetTitle()), last.GetTurn()
	s.state.HadPause = last.GetHadPause()
	// An agent that fails to start must not cost the session its conversation.
	s.state.Agent.ConversationId = last.GetAgent().GetConversationId()
	// Nor does a daemon pass for an ordinary session while it starts.
	s.state.Agent.Daemon = last.GetAgent().GetDaemon()
	s.inTurn = last.GetStatus() == sessionv1.State_STATUS_WORKING || last.GetStatus() == sessionv1.State_STATUS_WAITING
	s.turnShown = s.inTurn

	var unsettled []string
	for _, event := range past.Events {
		switch body := event.GetBody().(type) {
		case *sessionv1.Event_Request:
			s.requests = append(s.requests, &Request{id: body.Request.GetId(), parent: event.GetParentId()})
		case *sessionv1.Event_Resolution:
			s.requests = slices.DeleteFunc(s.requests, func(r *Request) bool { return r.id == body.Resolution.GetRequestId() })
		case *sessionv1.Event_Prompt:
			if slices.Contains(last.GetQueuedPrompts(), event.GetSeq()) {
				s.jobs = append(s.jobs, requeued(event, past.Now))
			}
		case *sessionv1.Event_Receipt:
			unsettled = s.recall(body.Receipt, event.GetSeq(), unsettled)
		}
	}

	for len(s.requests) > 0 {
		s.resolve(s.requests[0], nil, Cancelled("the host stopped"))
	}
	for _, id := range unsettled {
		if !slices.ContainsFunc(s.jobs, func(job *Job) bool { return job.Order.GetId() == id }) {
			s.receipt(id, &sessionv1.Receipt{
				Status: sessionv1.Receipt_STATUS_UNKNOWN, Reason: sessionv1.Receipt_REASON_HOST_STOPPED,
				Message: "the host stopped while handing this to the agent, and will not try again",
			})
		}
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(job *Job) bool {
		refused := s.Forbid(job.Order)
		if refused != nil {
			s.settle(job, refused)
		}
		return refused != nil
	})
	s.endTurn(sessionv1.TurnEnd_REASON_INTERRUPTED, "the host stopped")
	s.emit(&sessionv1.Event{Body: &sessionv1.Event_Divider{Divider: &sessionv1.Divider{Kind: sessionv1.Divider_KIND_CONTINUED}}})
	if last.GetOutboundOnly() && !s.state.GetOutboundOnly() {
		s.openedAt = past.Head + 1
		s.Notice(sessionv1.Notice_LEVEL_WARNING, "The session is no longer outbound-only: its owner, and links with the prompt or approve role, can steer it.")
	}
}

// recall replays a receipt, and returns the commands that still lack a final one.
func (s *Session) recall(receipt *sessionv1.Receipt, seq uint64, unsettled []string) []string {
	id := receipt.GetCommandId()
	s.remember(receipt, seq)
	if receipt.GetStatus() != sessionv1.Receipt_STATUS_REFUSED {
		s.posted.Add(key(id), struct{}{})
	}
	if receipt.GetStatus() == sessionv1.Receipt_STATUS_QUEUED {
		return append(unsettled, id)
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(job *Job) bool { return job.Order.GetId() == id })
	return slices.DeleteFunc(unsettled, func(other string) bool { return other == id })
}

func requeued(event *sessionv1.Event, now time.Time) *Job {
	prompt := event.GetPrompt()
	command := &sessionv1.Command{Id: prompt.GetCommandId(), Body: &sessionv1.Command_Prompt{
		Prompt: &sessionv1.SendPrompt{Text: prompt.GetText(), Attachments: prompt.GetAttachments()},
	}}
	age := now.Sub(time.UnixMilli(event.GetTimeUnixMs()))
	return &Job{
		Order:     Order{Command: command, Sender: prompt.GetSender(), Age: age, Arrived: now},
		promptSeq: event.GetSeq(), size: proto.Size(command),
	}
}
