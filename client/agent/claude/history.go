package claude

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A history is the part of a transcript from before it was resumed.
type history struct {
	transcript
	before time.Time
	// The session lacks the old records after the first have, of count. That holds
	// whether Claude Code appends to a conversation or copies it, as a copy keeps
	// the ids.
	have, count int
	hasMessages bool
	// live holds the later records.
	live []*storedRecord
}

func scanHistory(session *client.Session, path string, before time.Time) *history {
	h := &history{path: path, before: before}
	h.readLines(func(line []byte) {
		// An old record's content is not needed yet.
		var head struct{ Type, UUID, Timestamp string }
		if !adapt.Decode(line, &head) {
			return
		}
		r := &storedRecord{Type: head.Type, UUID: head.UUID, Timestamp: head.Timestamp}
		h.hasMessages = h.hasMessages || r.isMessage()
		if !r.time().Before(before) {
			adapt.Decode(line, r)
			h.live = append(h.live, r)
		} else if h.count++; session.Mirrored(r.UUID) {
			h.have = h.count
		}
	}, adapt.Warner(session))
	return h
}

func (r *storedRecord) isMessage() bool { return r.Type == "user" || r.Type == "assistant" }

func (h *history) hasLiveMessages() bool {
	return slices.ContainsFunc(h.live, (*storedRecord).isMessage)
}

// importInto reads the file a second time, because it may be too large to keep.
func (h *history) importInto(session *client.Session) {
	if h.have == h.count {
		return
	}
	conversation := strings.TrimSuffix(filepath.Base(h.path), ".jsonl")
	// The last run's final prompt and error are in the session under other ids.
	atSeam := h.have > 0 || session.Previous().GetConversationId() == conversation
	session.Import(conversation, func(yield func(*sessionv1.Event) bool) {
		translate, at, wanted := newTranslator(&adapt.Skipped{}), 0, true
		(&transcript{path: h.path}).read(func(r *storedRecord) {
			if !r.time().Before(h.before) {
				return
			}
			if at++; at <= h.have || at > h.count || session.Posted(r.UUID) || atSeam && (r.StoredAPIError || r.Origin.Name == pluginName) {
				return
			}
			for _, event := range translate.stored(r) {
				event.TimeUnixMs = max(0, r.time().UnixMilli())
				atSeam, wanted = false, wanted && yield(event)
			}
		}, func(string) {})
	})
}
