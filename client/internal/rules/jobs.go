package rules

import (
	"cmp"
	"slices"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Job is something to hand to the agent: an order, or a request's outcome.
type Job struct {
	// Order has no Command if the host itself decided a request.
	Order Order
	// Decide, if set, hands over a request's outcome. Otherwise the agent is to
	// handle the order.
	Decide func() error
	// After is the event that must be on disk first, so that a crash can never
	// lead to a second run. It is zero where a second run cannot happen.
	After uint64

	request     *Request
	promptSeq   uint64
	size        int
	startedTurn bool
}

// Next takes the oldest job that the agent can have now, or returns nil. The
// caller reports its fate with Done before it asks for another.
//
// A prompt leaves the state's queue here, before it is handed over. So after a
// crash those still in the queue are known not to have run.
func (s *Session) Next() *Job {
	for s.started {
		promptsWait := s.Paused() || s.inTurn && !s.can(sessionv1.Capability_CAPABILITY_STEER)
		at := slices.IndexFunc(s.jobs, func(job *Job) bool { return job.promptSeq == 0 || !promptsWait })
		if at < 0 {
			break
		}
		job := s.jobs[at]
		s.jobs = slices.Delete(s.jobs, at, at+1)
		if refused := s.stale(job); refused != nil {
			s.settle(job, refused)
			s.publish()
			continue
		}
		if job.promptSeq != 0 {
			s.posted.Add(key(job.Order.GetId()), struct{}{})
			job.startedTurn = !s.inTurn
			s.StartTurn()
		}
		if job.Order.Command != nil {
			job.After = s.head
		}
		return job
	}
	return nil
}

// stale returns the refusal for a job that has lost its point while it waited.
func (s *Session) stale(job *Job) *sessionv1.Receipt {
	switch {
	case job.request == nil:
		return cmp.Or(s.refuseRevoked(job.Order), s.unsupported(job.Order), s.lapsed(job.Order))
	case job.request.withdrawn:
		return refusal(sessionv1.Receipt_REASON_LAPSED, "the agent stopped waiting for the answer")
	}
	return nil
}

// Done records that the agent took a job, or why it did not.
func (s *Session) Done(job *Job, err error) {
	if err == nil {
		s.settle(job, &sessionv1.Receipt{Status: sessionv1.Receipt_STATUS_APPLIED})
		return
	}
	s.settle(job, refusal(sessionv1.Receipt_REASON_AGENT, "%v", err))
	if job.startedTurn {
		s.EndTurn(sessionv1.TurnEnd_REASON_ERROR, err.Error())
	}
}

func (s *Session) settle(job *Job, receipt *sessionv1.Receipt) {
	if job.Order.Command != nil {
		s.receipt(job.Order.GetId(), receipt)
	}
}
