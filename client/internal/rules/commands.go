package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// remembered is a command's latest receipt, and that receipt's number.
type remembered struct {
	receipt *sessionv1.Receipt
	seq     uint64
}

// Receive judges an order that is not a query. Its receipt normally goes in the
// log; Receive returns one only if it is for the sender alone. An order whose
// predecessor has not come is ignored, since its sender will send both again.
func (s *Session) Receive(order Order) (private *sessionv1.Receipt) {
	id := key(order.GetId())
	if first, ok := s.inbound.Get(id); ok {
		return first.receipt
	}
	if order.GetSeenSeq() < s.horizon {
		// Its receipt, if it had one, came after all that its sender had seen, and
		// so may be among those forgotten.
		return &sessionv1.Receipt{
			CommandId: order.GetId(), Status: sessionv1.Receipt_STATUS_UNKNOWN, Reason: sessionv1.Receipt_REASON_FORGOTTEN,
			Message: "the host no longer remembers whether it ran this, and will not run it now",
		}
	}
	if previous := order.GetPreviousId(); s.ended || previous != "" && !s.inbound.Has(key(previous)) {
		return nil
	}
	refused := cmp.Or(s.Forbid(order), oversized(order), s.lapsed(order), s.overloaded(order))
	if refused == nil {
		refused = s.accept(order)
	}
	if refused != nil {
		s.receipt(order.GetId(), refused)
	}
	s.publish()
	return nil
}

// ReceiveLocal judges an order from the host's own keyboard, and returns its receipt.
func (s *Session) ReceiveLocal(order Order) *sessionv1.Receipt {
	order.local, order.SeenSeq, order.RunId = true, s.head, s.state.GetRunId()
	s.Receive(order)
	if got, ok := s.inbound.Get(key(order.GetId())); ok {
		return got.receipt
	}
	return refusal(sessionv1.Receipt_REASON_HOST_STOPPED, "the session has ended")
}

// accept takes an order on, or returns why not. The queued receipt comes before
// the order's other events, so that no torn journal holds an effect of a command
// that it does not remember.
func (s *Session) accept(order Order) *sessionv1.Receipt {
	switch body := order.GetBody().(type) {
	case *sessionv1.Command_Answer:
		return s.answer(order)
	case *sessionv1.Command_Withdraw:
		return s.withdraw(order)
	case *sessionv1.Command_Prompt:
		if strings.TrimSpace(body.Prompt.GetText()) == "" && len(body.Prompt.GetAttachments()) == 0 {
			return refusal(sessionv1.Receipt_REASON_INVALID, "the prompt is empty")
		}
	}
	// An agent that is still starting has not said what it can do; Next asks then.
	if refused := s.unsupported(order); refused != nil && s.started {
		return refused
	}
	job := s.enqueue(order)
	if prompt := order.GetPrompt(); prompt != nil {
		shown := s.emit(&sessionv1.Event{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{
			CommandId: order.GetId(), Sender: order.Sender, Text: prompt.GetText(), Attachments: prompt.GetAttachments(),
		}}})
		job.promptSeq = s.head
		s.titleFrom(shown.GetPrompt().GetText())
	}
	if order.GetInterrupt() != nil {
		// At once, so that an Allow still on its way finds nothing to allow.
		s.cancelRequests("the turn was interrupted", everyRequest)
	}
	return nil
}

func (s *Session) enqueue(order Order) *Job {
	s.receipt(order.GetId(), &sessionv1.Receipt{Status: sessionv1.Receipt_STATUS_QUEUED})
	job := &Job{Order: order, size: proto.Size(order.Command)}
	s.jobs = append(s.jobs, job)
	return job
}

// oversized holds the limit also for the keyboard, and behind a relay that does not.
func oversized(order Order) *sessionv1.Receipt {
	if proto.Size(&sessionv1.Command{Body: order.GetBody()}) > limits.Command {
		return refusal(sessionv1.Receipt_REASON_INVALID, "%v", TooLarge())
	}
	return nil
}

// TooLarge returns the error for a command past its limit.
func TooLarge() error {
	return fmt.Errorf("the command is larger than the limit of %d MiB, attachments included", limits.Command>>20)
}

// overloaded bounds the queue. Answers are bounded by the open requests, and
// with withdrawals and a few interrupts they must get through a full queue.
func (s *Session) overloaded(order Order) *sessionv1.Receipt {
	if order.GetAnswer() != nil || order.GetWithdraw() != nil {
		return nil
	}
	count, size := 0, proto.Size(order.Command)
	for _, job := range s.jobs {
		if (job.promptSeq != 0) == (order.GetPrompt() != nil) {
			count, size = count+1, size+job.size
		}
	}
	if count >= limits.InboxCommands || size > limits.Inbox {
		return refusal(sessionv1.Receipt_REASON_BUSY, "too much is already waiting for the agent; send it again later")
	}
	return nil
}

func (s *Session) withdraw(order Order) *sessionv1.Receipt {
	at := slices.IndexFunc(s.jobs, func(job *Job) bool {
		return job.promptSeq != 0 && job.Order.GetId() == order.GetWithdraw().GetCommandId()
	})
	if at < 0 {
		return refusal(sessionv1.Receipt_REASON_LAPSED, "that prompt is no longer queued")
	}
	job := s.jobs[at]
	if order.Guest() && job.Order.Sender.GetId() != order.Sender.GetId() {
		return refusal(sessionv1.Receipt_REASON_FORBIDDEN, "only the owner can withdraw somebody else's prompt")
	}
	s.jobs = slices.Delete(s.jobs, at, at+1)
	s.settle(job, refusal(sessionv1.Receipt_REASON_WITHDRAWN, "withdrawn by %s", order.Sender.GetName()))
	s.receipt(order.GetId(), &sessionv1.Receipt{Status: sessionv1.Receipt_STATUS_APPLIED})
	return nil
}

func (s *Session) receipt(commandID string, receipt *sessionv1.Receipt) {
	receipt.CommandId = commandID
	shown := s.emit(&sessionv1.Event{Body: &sessionv1.Event_Receipt{Receipt: receipt}})
	s.remember(shown.GetReceipt(), s.head)
}

func (s *Session) remember(receipt *sessionv1.Receipt, seq uint64) {
	if evicted, ok := s.inbound.Add(key(receipt.GetCommandId()), remembered{receipt, seq}); ok {
		s.horizon = max(s.horizon, evicted.seq)
	}
}

// Posted reports whether the command with this id was handed to the agent.
func (s *Session) Posted(id string) bool { return s.posted.Has(key(id)) }

// key returns the nil UUID, which no command has, for what is not a UUID.
func key(id string) uuid.UUID {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return uuid.Nil()
	}
	return parsed
}

// IsCommandID reports whether id is a UUID in its one spelling.
func IsCommandID(id string) bool { return key(id) != uuid.Nil() && key(id).String() == id }
