package client

import (
	"slices"
	"time"

	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// longestLag bounds how long after a pause its records are expected, so that a
// clock which is set back later hides nothing.
const longestLag = time.Minute

type pastPause struct{ start, end time.Time }

func (p pastPause) lapsed() bool { return time.Since(p.end) > longestLag }

// Paused reports whether the presenter has paused the session, so that what the
// agent reports is left out.
func (s *Session) Paused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules.Paused()
}

// HadPause reports whether the session has been paused, in this run or an earlier one.
func (s *Session) HadPause() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules.HadPause()
}

func (s *Session) setPaused(paused bool) {
	// Reports that an import holds back belong to the time before this call.
	s.awaitImport()
	s.change(func(r *rules.Session) {
		switch {
		case paused == r.Paused():
		case paused:
			s.pausedAt = time.Now()
			r.Pause()
		default:
			s.pastPauses = append(slices.DeleteFunc(s.pastPauses, pastPause.lapsed), pastPause{s.pausedAt, time.Now()})
			r.Unpause()
		}
	})
}

// EmitRecorded is Emit for an event that is read from the agent's records some
// time after it happened. One from a pause is left out, even if the pause is over.
func (s *Session) EmitRecorded(event *sessionv1.Event, happened time.Time) {
	s.live(event, func() {
		if !s.withhold(event, happened) {
			s.emit(event)
		}
	})
}

func (s *Session) withhold(event *sessionv1.Event, happened time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	covers := func(p pastPause) bool { return happened.After(p.start) && !happened.After(p.end) && !p.lapsed() }
	if !slices.ContainsFunc(s.pastPauses, covers) {
		return false
	}
	s.pauseMarks.noteEvent(event, true)
	s.rules.Withhold(event)
	return true
}
