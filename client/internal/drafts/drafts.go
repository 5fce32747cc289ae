// Package drafts holds the items that are still streaming. Readers pull what is
// new to them, so a slow reader gets fewer and larger pieces, and none queue up.
package drafts

import (
	"slices"
	"unicode/utf8"

	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/redact"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	// window is how much of an item's end is kept for viewers who join late.
	window = 96 << 10
	// maxItems bounds memory if an agent never finishes its items.
	maxItems = 64
	// maxID is far above any real id, and keeps a draft within an event's size.
	maxID = 1 << 10
)

type item struct {
	id, parent string
	kind       sessionv1.Draft_Kind
	after      uint64 // the last event before the item began
	start      uint64 // the offset of text
	text       []byte
	unfinished string // the first bytes of a character
	secrets    redact.Stream
}

// A Set is a session's drafts. It is not safe for concurrent use.
type Set struct {
	// Masker, if set, masks the items, and holds back what may become a secret.
	Masker *redact.Masker

	items []*item
}

// Add extends an item with a piece's text, which may be any bytes. head is the
// session's last event.
func (s *Set) Add(piece *sessionv1.Draft, head uint64) {
	if len(piece.GetItemId())+len(piece.GetParentId()) > maxID {
		return
	}
	at := slices.IndexFunc(s.items, func(it *item) bool { return it.id == piece.GetItemId() })
	if at < 0 {
		s.items = slices.Delete(s.items, 0, max(len(s.items)+1-maxItems, 0))
		s.items = append(s.items, &item{id: piece.GetItemId(), parent: piece.GetParentId(), kind: piece.GetKind(), after: head})
		at = len(s.items) - 1
	}
	it := s.items[at]
	var ready string
	ready, it.unfinished = splitUnfinished(it.unfinished + piece.GetText())
	it.text = append(it.text, s.Masker.Next(&it.secrets, fit.ValidText(ready))...)
	if len(it.text) > 2*window {
		kept := fit.Suffix(string(it.text), window)
		it.start, it.text = it.start+uint64(len(it.text)-len(kept)), []byte(kept)
	}
}

// splitUnfinished parts text before a last character that lacks some bytes.
func splitUnfinished(text string) (ready, rest string) {
	for at := len(text) - 1; at >= max(len(text)-utf8.UTFMax+1, 0); at-- {
		if utf8.RuneStart(text[at]) && !utf8.FullRuneInString(text[at:]) {
			return text[:at], text[at:]
		}
	}
	return text, ""
}

// Finish forgets the drafts that an event ends.
func (s *Set) Finish(event *sessionv1.Event) {
	s.items = slices.DeleteFunc(s.items, func(it *item) bool {
		switch body := event.GetBody().(type) {
		case *sessionv1.Event_Reply:
			return it.id == body.Reply.GetItemId()
		case *sessionv1.Event_Thinking:
			return it.id == body.Thinking.GetItemId()
		case *sessionv1.Event_ToolResult:
			return it.id == body.ToolResult.GetCallId()
		}
		return endsAll(event, it.parent != "")
	})
}

// endsAll reports whether an event ends every draft of the agent's, or of its subagents'.
func endsAll(event *sessionv1.Event, ofSubagents bool) bool {
	return event.GetTurnEnd() != nil && !ofSubagents || event.GetEnd() != nil || event.GetDivider().GetKind() == sessionv1.Divider_KIND_CONTINUED
}

// Ends tells a viewer which drafts have been overtaken. Events and drafts cross a
// relay by different ways, and nothing would end a draft that came after its end.
type Ends struct{ agent, subagents uint64 }

// Note takes the next event.
func (e *Ends) Note(event *sessionv1.Event) {
	if endsAll(event, false) {
		e.agent = event.GetSeq()
	}
	if endsAll(event, true) {
		e.subagents = event.GetSeq()
	}
}

// Overtook reports whether a piece's item has already ended.
func (e *Ends) Overtook(piece Piece) bool {
	return piece.After < e.subagents || piece.After < e.agent && piece.Draft.GetParentId() == ""
}

// A Piece is a draft and the event that it must follow.
type Piece struct {
	After uint64
	Draft *sessionv1.Draft
}

// A Reader is how far one consumer has read each item. The zero value has read
// nothing, so starting over restates every draft.
type Reader struct {
	read map[*item]uint64
}

// Next returns what is new to r in the items that began by event head.
func (s *Set) Next(r *Reader, head uint64) []Piece {
	if len(s.items) == 0 {
		r.read = nil
		return nil
	}
	var pieces []Piece
	read := make(map[*item]uint64, len(s.items))
	for _, it := range s.items {
		if it.after > head {
			continue
		}
		from, end := max(r.read[it], it.start), it.start+uint64(len(it.text))
		if read[it] = end; from < end {
			pieces = append(pieces, Piece{it.after, &sessionv1.Draft{
				ItemId: it.id, Kind: it.kind, ParentId: it.parent, Offset: from, Text: string(it.text[from-it.start:]),
			}})
		}
	}
	r.read = read
	return pieces
}
