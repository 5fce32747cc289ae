package client

import (
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/drafts"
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
	folder       string
	previous     *sessionv1.Agent
	outboundOnly bool
	journal      *journal.Journal
	masker       *redact.Masker
	pauseMarks   *pauseMarks
	runStart     uint64 // the last number of earlier runs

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
	// pausedAt is zero if the run began with the pause.
	pausedAt time.Time
	// pastPauses holds those of this run whose records may still come.
	pastPauses []pastPause
	dropped    int // events that neither the disk nor memory had room for
	// unreadable counts the commands that could not be unsealed.
	unreadable int
}

// Folder returns the folder that the agent works in.
func (s *Session) Folder() string { return s.folder }

// Previous returns the agent's state at the end of the last run of a continued
// session, or nil for a new one.
func (s *Session) Previous() *sessionv1.Agent { return s.previous }

// ID returns the session's id.
func (s *Session) ID() string { return s.journal.Meta().Session }

// SSH returns the machine that the agent is to run on, or "" for this one.
func (s *Session) SSH() string { return s.journal.Meta().SSH }

// AgentLock returns the path of a file for the agent's process to keep locked, so
// that the next run's cannot start while a crashed run's is still being ended.
func (s *Session) AgentLock() string { return s.journal.AgentLock() }

// Audience returns who is watching, or nil while the relay is out of reach.
func (s *Session) Audience() *relayv1.Audience {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.audience
}

func (s *Session) setAudience(audience *relayv1.Audience) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.audience = audience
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
	s.pauseMarks.noteEvent(event, s.rules.Paused())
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
func (s *Session) Notice(level sessionv1.Notice_Level, text string) { s.Emit(notice(level, text)) }

func notice(level sessionv1.Notice_Level, text string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Notice{Notice: &sessionv1.Notice{Level: level, Text: text}}}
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

// Posted reports whether id is that of a prompt which the host gave the agent,
// so that the agent's echo of it is not shown as a second prompt.
func (s *Session) Posted(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules.Posted(id)
}

func (s *Session) offered() *sessionv1.Menu {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.menu == nil {
		return &sessionv1.Menu{}
	}
	return proto.CloneOf(s.menu)
}
