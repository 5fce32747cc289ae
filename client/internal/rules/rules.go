// Package rules decides everything about a session: what is numbered, which
// commands run, how requests close. It has no I/O, clock or goroutine; the host
// calls it under one lock.
package rules

import (
	"bytes"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Recorder appends an event to the log under a number, and returns it as
// viewers will see it.
type Recorder func(seq uint64, event *sessionv1.Event) *sessionv1.Event

// Config describes one run of a session.
type Config struct {
	// State holds what the host knows at the start: title, machine, folder, run
	// id and mode.
	State *sessionv1.State
	// Attended means that somebody can answer requests at the agent's terminal.
	Attended bool
	// Console means that somebody can answer them at the host's own keyboard.
	Console bool
	// Memory is how many commands are remembered.
	Memory int
	Record Recorder
	// Revoked holds the links and devices that are known to be revoked.
	Revoked []string
}

// A Session is the rules' view of one session.
type Session struct {
	record   Recorder
	attended bool
	console  bool

	head      uint64
	state     *sessionv1.State
	published *sessionv1.State
	encoded   []byte // of published, since bytes compare several times faster
	started   bool
	inTurn    bool
	turnShown bool // the log has the start of the turn under way
	ended     bool

	inbound *uuidset.BoundedUUIDSet[remembered]
	horizon uint64 // the last receipt that inbound has forgotten
	posted  *uuidset.BoundedUUIDSet[struct{}]
	// openedAt is where an outbound-only session began to take commands, if it did.
	openedAt uint64

	curtain
	revoked []string // oldest first

	requests []*Request // open, oldest first
	jobs     []*Job     // accepted and not yet handed over, oldest first
}

// New begins a run that follows past, which is empty for a new session.
func New(config Config, past Past) *Session {
	s := &Session{
		record:   config.Record,
		attended: config.Attended,
		console:  config.Console,
		revoked:  config.Revoked,
		head:     past.Head,
		state:    config.State,
		inbound:  uuidset.New[remembered](config.Memory),
		posted:   uuidset.New[struct{}](config.Memory),
	}
	s.state.Agent = &sessionv1.Agent{}
	if past.Head > 0 {
		s.takeUp(past)
	}
	s.publish()
	if past.State().GetPaused() {
		// Only the presenter ends a pause.
		s.Pause()
	}
	return s
}

// Head returns the number of the last event.
func (s *Session) Head() uint64 { return s.head }

// Ended reports whether the agent has exited.
func (s *Session) Ended() bool { return s.ended }

// Emit numbers an event of the agent's.
func (s *Session) Emit(event *sessionv1.Event) {
	if s.ended || s.hides(event) {
		return
	}
	if prompt := s.emit(event).GetPrompt(); prompt != nil && event.GetParentId() == "" {
		s.titleFrom(prompt.GetText())
		s.publish()
	}
}

// Edit changes the state.
func (s *Session) Edit(edit func(*sessionv1.State)) {
	if !s.ended {
		edit(s.state)
		s.publish()
	}
}

// Start notes that the agent can take input.
func (s *Session) Start() {
	s.started = true
	s.publish()
}

// StartTurn begins a turn, unless one is under way.
func (s *Session) StartTurn() {
	s.inTurn = !s.ended
	s.showTurn()
	s.publish()
}

func (s *Session) showTurn() {
	if s.inTurn && !s.turnShown && !s.Paused() {
		s.turnShown = true
		s.state.Turn++
		s.emit(&sessionv1.Event{Body: &sessionv1.Event_TurnStart{TurnStart: &sessionv1.TurnStart{Turn: s.state.GetTurn()}}})
	}
}

// EndTurn ends the turn under way, if any, and with it the requests that are not
// a subagent's: those may go on in the background.
func (s *Session) EndTurn(reason sessionv1.TurnEnd_Reason, message string) {
	s.endTurn(reason, message)
	s.publish()
}

func (s *Session) endTurn(reason sessionv1.TurnEnd_Reason, message string) {
	if !s.inTurn {
		return
	}
	s.cancelRequests("its turn ended", func(r *Request) bool { return r.parent == "" })
	s.inTurn, s.state.Agent.Activity = false, ""
	if s.turnShown {
		s.turnShown, s.owed = false, &sessionv1.TurnEnd{Turn: s.state.GetTurn(), Reason: reason}
		if !s.Paused() {
			s.owed.Message = message
			s.payTurnEnd()
		}
	}
}

// End closes the session after the agent's exit. Every accepted command gets its
// final receipt, so no job may be under way.
func (s *Session) End(end *sessionv1.End) {
	s.cancelRequests("the agent exited", everyRequest)
	for _, job := range s.jobs {
		s.settle(job, refusal(sessionv1.Receipt_REASON_HOST_STOPPED, "the session ended before the agent took it"))
	}
	s.jobs = nil
	s.endTurn(sessionv1.TurnEnd_REASON_INTERRUPTED, "the agent exited")
	if s.Paused() {
		s.payTurnEnd()
		end = &sessionv1.End{ExitCode: end.GetExitCode()}
	}
	s.emit(&sessionv1.Event{Body: &sessionv1.Event_End{End: end}})
	s.ended = true
	s.publish()
}

func (s *Session) emit(event *sessionv1.Event) (shown *sessionv1.Event) {
	s.head++
	return s.record(s.head, event)
}

// Notice numbers a line of the host's own.
func (s *Session) Notice(level sessionv1.Notice_Level, text string) {
	s.Emit(&sessionv1.Event{Body: &sessionv1.Event_Notice{Notice: &sessionv1.Notice{Level: level, Text: text}}})
}

// titleFrom takes a prompt as viewers see it, since a secret that is cut short may
// no longer look like one.
func (s *Session) titleFrom(prompt string) {
	if s.state.GetTitle() == "" {
		line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
		s.state.Title = strings.TrimSpace(fit.Prefix(line, limits.Name))
	}
}

// publish numbers the state if it has changed.
func (s *Session) publish() {
	s.state.Status, s.state.OpenRequests, s.state.QueuedPrompts = s.status(), nil, nil
	for _, request := range s.requests {
		if !request.hidden {
			s.state.OpenRequests = append(s.state.OpenRequests, request.seq)
		}
	}
	for _, job := range s.jobs {
		if job.promptSeq != 0 {
			s.state.QueuedPrompts = append(s.state.QueuedPrompts, job.promptSeq)
		}
	}
	state := s.state
	if s.Paused() {
		state = s.frozen()
	}
	if encoded := fit.Marshal(state); !bytes.Equal(encoded, s.encoded) {
		s.published, s.encoded = proto.CloneOf(state), encoded
		s.emit(&sessionv1.Event{Body: &sessionv1.Event_State{State: s.published}})
	}
}

func (s *Session) status() sessionv1.State_Status {
	switch {
	case s.ended:
		return sessionv1.State_STATUS_ENDED
	case slices.ContainsFunc(s.requests, func(r *Request) bool { return !r.hidden }):
		return sessionv1.State_STATUS_WAITING
	case s.inTurn || s.state.GetAgent().GetBackgroundWork():
		return sessionv1.State_STATUS_WORKING
	case s.started:
		return sessionv1.State_STATUS_IDLE
	default:
		return sessionv1.State_STATUS_STARTING
	}
}
