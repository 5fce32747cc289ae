package rules

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/perch/perch/client/internal/redact"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Request is the agent's handle on a request that it has raised.
type Request struct {
	id, parent string
	seq        uint64
	options    []*sessionv1.Option
	questions  int
	digests    [2][]byte // of the request whole, and as viewers see it
	decide     func(*sessionv1.Resolution) error
	withdrawn  bool
	hidden     bool // raised during a pause
}

// Digest returns the hash that binds an answer to what its sender was shown.
func Digest(request *sessionv1.Request) []byte {
	call := request.GetCall()
	fields := []string{request.GetId(), call.GetName(), call.GetSubject(), call.GetInputJson(), request.GetText()}
	for _, diff := range call.GetDiffs() {
		fields = append(fields, diff.GetPath(), diff.GetPatch())
	}
	for _, question := range request.GetQuestions() {
		fields = append(fields, question.GetText())
	}
	sum := sha256.Sum256(seal.Fields(fields...))
	return sum[:]
}

// OptionOf returns the first option of a kind, or nil.
func OptionOf(options []*sessionv1.Option, kind sessionv1.Option_Kind) *sessionv1.Option {
	if at := slices.IndexFunc(options, func(o *sessionv1.Option) bool { return o.GetKind() == kind }); at >= 0 {
		return options[at]
	}
	return nil
}

// Raise opens a request, whose id must be new. Its outcome reaches decide
// through a Job.
func (s *Session) Raise(parent string, request *sessionv1.Request, decide func(*sessionv1.Resolution) error) *Request {
	if len(request.GetOptions()) == 0 {
		request.Options = []*sessionv1.Option{{Id: "allow", Kind: sessionv1.Option_KIND_ALLOW_ONCE, Label: "Allow"}}
	}
	if OptionOf(request.GetOptions(), sessionv1.Option_KIND_DENY) == nil {
		request.Options = append(request.Options, &sessionv1.Option{Id: "deny", Kind: sessionv1.Option_KIND_DENY, Label: "Deny"})
	}
	r := &Request{id: request.GetId(), parent: parent, options: request.GetOptions(), questions: len(request.GetQuestions()), decide: decide}
	if s.ended {
		return r
	}
	if s.Paused() {
		s.raiseHidden(r, request)
		return r
	}
	shown := s.emit(&sessionv1.Event{ParentId: parent, Body: &sessionv1.Event_Request{Request: request}})
	r.seq, r.digests = s.head, [2][]byte{Digest(request), Digest(shown.GetRequest())}
	s.requests = append(s.requests, r)
	if why := s.unanswerable(); why != "" {
		s.deny(r, why)
		s.Notice(sessionv1.Notice_LEVEL_WARNING, "A request was denied: "+why+".")
	}
	s.publish()
	return r
}

// unanswerable says why the latest request cannot wait for a person, if it cannot.
func (s *Session) unanswerable() string {
	switch {
	case s.state.GetOutboundOnly() && !s.attended && !s.console:
		return "this session is outbound-only and has no terminal, so nobody can answer"
	case len(s.requests) > limits.OpenRequests:
		return fmt.Sprintf("%d others are already waiting for an answer", limits.OpenRequests)
	}
	return ""
}

func (s *Session) deny(r *Request, why string) {
	s.resolve(r, &Job{}, &sessionv1.Resolution{
		Outcome: sessionv1.Resolution_OUTCOME_DENIED, OptionId: OptionOf(r.options, sessionv1.Option_KIND_DENY).GetId(), Message: why,
	})
}

// Close ends a request from the agent's side, with the outcome that it got
// there. An outcome that has not reached the agent yet no longer will.
func (s *Session) Close(r *Request, resolution *sessionv1.Resolution) {
	r.withdrawn = true
	if s.Paused() {
		resolution = &sessionv1.Resolution{Outcome: resolution.GetOutcome()}
	}
	if slices.Contains(s.requests, r) {
		s.resolve(r, nil, resolution)
		s.publish()
	}
}

// IsOpenRequest reports whether an event is a request that is still open.
func (s *Session) IsOpenRequest(seq uint64) bool {
	return slices.ContainsFunc(s.requests, func(r *Request) bool { return r.seq == seq })
}

func (s *Session) answer(order Order) *sessionv1.Receipt {
	answer := order.GetAnswer()
	at := slices.IndexFunc(s.requests, func(r *Request) bool { return r.id == answer.GetRequestId() })
	if at < 0 {
		return refusal(sessionv1.Receipt_REASON_LAPSED, "that request is no longer open: it was answered, or its turn ended")
	}
	r := s.requests[at]
	at = slices.IndexFunc(r.options, func(o *sessionv1.Option) bool { return o.GetId() == answer.GetOptionId() })
	if at < 0 {
		return refusal(sessionv1.Receipt_REASON_INVALID, "the request does not offer that option")
	}
	option := r.options[at]
	if refused := s.badAnswer(order, r, option.GetKind()); refused != nil {
		return refused
	}
	resolution := &sessionv1.Resolution{
		Outcome: sessionv1.Resolution_OUTCOME_ALLOWED, OptionId: option.GetId(), Sender: order.Sender, CommandId: order.GetId(),
		Message: answer.GetMessage(), Selections: answer.GetSelections(), EditedInputJson: answer.GetEditedInputJson(),
	}
	if option.GetKind() == sessionv1.Option_KIND_DENY {
		resolution.Outcome = sessionv1.Resolution_OUTCOME_DENIED
	}
	s.receipt(order.GetId(), &sessionv1.Receipt{Status: sessionv1.Receipt_STATUS_QUEUED})
	s.resolve(r, &Job{Order: order}, resolution)
	return nil
}

func (s *Session) badAnswer(order Order, r *Request, kind sessionv1.Option_Kind) *sessionv1.Receipt {
	answer := order.GetAnswer()
	edited, denies := answer.GetEditedInputJson(), kind == sessionv1.Option_KIND_DENY
	switch {
	case !slices.ContainsFunc(r.digests[:], func(digest []byte) bool { return bytes.Equal(digest, answer.GetDigest()) }):
		return refusal(sessionv1.Receipt_REASON_INVALID, "what you were shown is not what the agent asked; reload and look again")
	case order.Guest() && !denies && kind != sessionv1.Option_KIND_ALLOW_ONCE:
		return refusal(sessionv1.Receipt_REASON_FORBIDDEN, "only the owner can allow something for the whole session")
	case order.Guest() && edited != "":
		return refusal(sessionv1.Receipt_REASON_FORBIDDEN, "only the owner can edit a tool's input")
	case edited != "" && !s.can(sessionv1.Capability_CAPABILITY_EDIT_INPUT):
		return refusal(sessionv1.Receipt_REASON_UNSUPPORTED, "this agent cannot take edited input")
	case edited != "" && (!json.Valid([]byte(edited)) || !strings.HasPrefix(strings.TrimSpace(edited), "{")):
		return refusal(sessionv1.Receipt_REASON_INVALID, "the edited input is not a JSON object")
	case strings.Contains(edited, redact.Mark) && !bytes.Equal(answer.GetDigest(), r.digests[0]):
		return refusal(sessionv1.Receipt_REASON_INVALID, "the edited input holds a mask in place of a secret; fetch the whole request, and edit that")
	case !denies && len(answer.GetSelections()) != r.questions:
		return refusal(sessionv1.Receipt_REASON_INVALID, "the request has %d questions, and needs an answer to each", r.questions)
	}
	return nil
}

// resolve closes an open request. If the agent is to be told, job does that.
func (s *Session) resolve(r *Request, job *Job, resolution *sessionv1.Resolution) {
	s.requests = slices.DeleteFunc(s.requests, func(open *Request) bool { return open == r })
	resolution.RequestId = r.id
	if !r.hidden {
		s.emit(&sessionv1.Event{ParentId: r.parent, Body: &sessionv1.Event_Resolution{Resolution: resolution}})
	}
	if job != nil {
		job.request, job.Decide = r, func() error { return r.decide(resolution) }
		s.jobs = append(s.jobs, job)
	}
}

func (s *Session) cancelRequests(why string, which func(*Request) bool) {
	for _, r := range slices.Clone(s.requests) {
		if which(r) {
			s.resolve(r, &Job{}, Cancelled(why))
		}
	}
}

func everyRequest(*Request) bool { return true }

// Cancelled returns the resolution of a request that nobody answered.
func Cancelled(why string) *sessionv1.Resolution {
	return &sessionv1.Resolution{Outcome: sessionv1.Resolution_OUTCOME_CANCELLED, Message: why}
}
