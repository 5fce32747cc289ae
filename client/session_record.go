package client

import (
	"time"
	"uuid"

	"github.com/perch/perch/client/internal/drafts"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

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
		s.pauseMarks.noteState(event.GetState())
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
