package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/drafts"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/redact"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/wake"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Session is an agent's side of its host: where it reports what happens. Its
// methods are safe for concurrent use, and none waits for a relay or a viewer.
type Session struct {
	folder   string
	previous *sessionv1.Agent
	journal  *journal.Journal
	masker   *redact.Masker
	runStart uint64 // the last number of earlier runs

	// output is notified when there are synced events or drafts to read.
	output *wake.Signal
	// work is notified when the agent may have a job to take.
	work wake.Signal
	// turnEnded holds a token if a turn has ended since it was last emptied.
	turnEnded chan struct{}

	// notifications holds the latest one that has not gone to the relay.
	notifications chan *sessionv1.Notification

	importer

	mu       sync.Mutex
	status   sessionv1.State_Status
	rules    *rules.Session
	drafts   drafts.Set
	menu     *sessionv1.Menu
	audience *relayv1.Audience
	dropped  int // events that neither the disk nor memory had room for
	// unreadable counts the commands that could not be unsealed.
	unreadable int
}

// Folder returns the folder that the agent works in.
func (s *Session) Folder() string { return s.folder }

// Previous returns the agent's state at the end of the last run of a continued
// session, or nil for a new one.
func (s *Session) Previous() *sessionv1.Agent { return s.previous }

// Audience returns who is watching, or nil while the relay is out of reach.
func (s *Session) Audience() *relayv1.Audience {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.audience
}

// Describe changes the agent's part of the state. edit must not call the Session.
func (s *Session) Describe(edit func(*sessionv1.Agent)) {
	s.change(func(r *rules.Session) { r.Edit(func(state *sessionv1.State) { edit(state.GetAgent()) }) })
}

// Offer sets the commands, models and modes that viewers can choose from.
func (s *Session) Offer(menu *sessionv1.Menu) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.menu = menu
}

// Emit adds an event to the session and takes ownership of it. Its texts may
// hold any bytes and be of any size. It is for what the agent says and does;
// turns, requests and the state have methods of their own.
func (s *Session) Emit(event *sessionv1.Event) { s.live(event, func() { s.emit(event) }) }

func (s *Session) emit(event *sessionv1.Event) {
	room := s.journal.Pace()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !room {
		s.dropped++
		return
	}
	s.reportDropped()
	s.rules.Emit(event)
}

func (s *Session) reportDropped() {
	if s.dropped > 0 {
		s.rules.Notice(sessionv1.Notice_LEVEL_ERROR, fmt.Sprintf("%d events are missing here: the host's disk could not be written for too long.", s.dropped))
		s.dropped = 0
	}
}

// Notice adds a line that is the program's, not the model's.
func (s *Session) Notice(level sessionv1.Notice_Level, text string) {
	s.Emit(&sessionv1.Event{Body: &sessionv1.Event_Notice{Notice: &sessionv1.Notice{Level: level, Text: text}}})
}

// Reply adds a finished reply that had no draft.
func (s *Session) Reply(markdown string) {
	s.Emit(&sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: markdown}}})
}

// Draft extends an item that is still streaming. Text is only the new text, and
// may end in the middle of a character; the host keeps the offsets.
func (s *Session) Draft(piece *sessionv1.Draft) {
	s.live(piece, func() {
		s.mu.Lock()
		if !s.rules.Ended() && !s.rules.HidesDraft(piece) {
			s.drafts.Add(piece, s.rules.Head())
		}
		s.mu.Unlock()
		s.output.Notify()
	})
}

// StartTurn notes that the agent has begun to work unprompted. The host itself
// starts a turn when it hands over a prompt. Inside a turn it does nothing.
func (s *Session) StartTurn() { s.live(nil, func() { s.change((*rules.Session).StartTurn) }) }

// EndTurn ends the turn, and cancels the open requests that are not a
// subagent's. Outside a turn it does nothing.
func (s *Session) EndTurn(reason sessionv1.TurnEnd_Reason, message string) {
	s.live(nil, func() {
		s.change(func(r *rules.Session) { r.EndTurn(reason, message) })
		offer(s.turnEnded, struct{}{})
	})
}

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
	request.Id = uuid.NewString()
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

// Posted reports whether id is that of a prompt which the host gave the agent,
// so that the agent's echo of it is not shown as a second prompt.
func (s *Session) Posted(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules.Posted(id)
}

// change runs f on the rules, then looks for work that it may have made.
func (s *Session) change(f func(*rules.Session)) {
	s.mu.Lock()
	f(s.rules)
	s.mu.Unlock()
	s.work.Notify()
}

// record is the rules' Recorder, and so runs under mu.
func (s *Session) record(seq uint64, event *sessionv1.Event) (shown *sessionv1.Event) {
	event.Seq, event.Id = 0, ""
	if event.GetTimeUnixMs() == 0 {
		event.TimeUnixMs = time.Now().UnixMilli()
	}
	s.drafts.Finish(event)
	s.noteSource(event)
	entry := journal.Entry{Seq: seq, ID: uuid.New(), Class: classOf(event)}
	if shown, entry.Body = s.present(event); shown != event {
		entry.Original = fit.Marshal(event)
	}
	s.journal.Append(entry)
	if state := shown.GetState(); state != nil {
		s.notify(state)
	}
	return shown
}

// notify offers a notification when the agent comes to need a person, or runs
// out of work. A change of status makes an unsent one stale.
func (s *Session) notify(state *sessionv1.State) {
	was, now := s.status, state.GetStatus()
	if s.status = now; was == now {
		return
	}
	select {
	case <-s.notifications:
	default:
	}
	switch {
	case now == sessionv1.State_STATUS_WAITING:
		offer(s.notifications, &sessionv1.Notification{Kind: sessionv1.Notification_KIND_NEEDS_YOU, Title: state.GetTitle()})
	case was == sessionv1.State_STATUS_WORKING && len(state.GetQueuedPrompts()) == 0:
		offer(s.notifications, &sessionv1.Notification{Kind: sessionv1.Notification_KIND_FINISHED, Title: state.GetTitle()})
	}
}

// draftsFor returns what is new to a reader that has had the events up to head.
func (s *Session) draftsFor(reader *drafts.Reader, head uint64) []drafts.Piece {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drafts.Next(reader, head)
}

// progress returns the last number given, and whether it is the last of all.
func (s *Session) progress() (head uint64, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules.Head(), s.rules.Ended()
}

func (s *Session) offered() *sessionv1.Menu {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.menu == nil {
		return &sessionv1.Menu{}
	}
	return proto.CloneOf(s.menu)
}
