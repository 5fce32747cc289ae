package client

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/internal/flushgate"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// importBudget is how much of an agent's live output is held during an import.
const importBudget = 8 << 20

// A report is one call that an agent made on its Session.
type report struct {
	size  int
	apply func()
}

// importer is the part of a Session that puts history ahead of live reports.
type importer struct {
	importing atomic.Bool
	// launched is set once Agent.Start, which may begin an import, has returned.
	launched atomic.Bool

	liveMu sync.Mutex              // makes the agent's goroutines one producer
	gate   *flushgate.Gate[report] // nil unless the last report found an import under way
	held   int

	sources *uuidset.BoundedUUIDSet[struct{}] // under the Session's mu
}

func newImporter() importer { return importer{sources: uuidset.New[struct{}](limits.RememberedIDs)} }

// Import adds the history of the conversation with an id, ahead of whatever the
// agent reports after this call. It returns at once; history is read on another
// goroutine, and may call only Mirrored and Posted.
//
// A session that has had a pause imports nothing, and says so: any conversation
// may have been open during the pause, and no agent's records show for sure when.
// Nor does any session get what a pause in another one on this device kept back.
func (s *Session) Import(conversation string, history iter.Seq[*sessionv1.Event]) {
	s.liveMu.Lock()
	defer s.liveMu.Unlock()
	s.awaitImport()
	gate := flushgate.New(importBudget, func(r report) int { return r.size })
	s.gate, s.held = gate, 0
	s.importing.Store(true)
	hadPause := s.HadPause()
	go func() {
		defer s.work.Notify()
		defer s.importing.Store(false)
		marked := s.pauseMarks.load()
		private := hadPause || marked(conversation)
		for event := range history {
			if private || marked(event.GetSourceId()) {
				s.emit(notice(sessionv1.Notice_LEVEL_INFO, "Some earlier turns are not imported, since they may be from a pause."))
				break
			}
			s.emit(event)
		}
		for reports, _ := gate.Drain(); len(reports) > 0; reports, _ = gate.Drain() {
			for _, r := range reports {
				r.apply()
			}
		}
	}()
}

// live applies a report now, or after the import that is under way. Rather than
// overflow the gate it waits, which leaves the rest of the output at its source.
func (s *Session) live(content proto.Message, apply func()) {
	const overhead = 64
	s.liveMu.Lock()
	defer s.liveMu.Unlock()
	if s.gate != nil {
		size := overhead + proto.Size(content)
		if s.held += size; s.held < importBudget && s.gate.Offer(report{size, apply}) {
			return
		}
		s.awaitImport()
		s.gate = nil
	}
	apply()
}

func (s *Session) awaitImport() {
	_ = s.work.Until(context.Background(), func() bool { return !s.importing.Load() }) // It fails only if the context ends.
}

// awaitHistory keeps commands from being numbered ahead of imported history.
func (s *Session) awaitHistory() {
	_ = s.work.Until(context.Background(), s.launched.Load) // It fails only if the context ends.
	s.awaitImport()
}

// Mirrored reports whether one of the session's latest events, in this run or an
// earlier one, has this source id.
func (s *Session) Mirrored(sourceID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sources.Has(uuidset.Key(sourceID))
}

// Masked returns text as viewers would see it. They get source ids too, so one that
// is made from an event's text must be made from this.
func (s *Session) Masked(text string) string { return s.masker.Text(text) }

func (s *Session) noteSource(event *sessionv1.Event) {
	if id := event.GetSourceId(); id != "" {
		s.sources.Add(uuidset.Key(id), struct{}{})
	}
}

// recallSources rebuilds what Mirrored knows from the journal.
func (s *Session) recallSources() error {
	latest, err := s.journal.Latest(journal.Mirrored, 1, s.runStart, limits.RememberedIDs)
	for _, seq := range latest {
		event, err := readEvent(s.journal, seq)
		if err != nil {
			return err
		}
		s.noteSource(event)
	}
	return err
}
