package screen

import (
	"slices"

	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/transcript"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A history keeps this many items, or fewer if their events are this large.
const (
	keptItems = 2000
	keptBytes = 8 << 20
)

// A history is the recent transcript and the reader's place in it. Only the
// items in sight are drawn, so a frame costs the same in any session.
type history struct {
	transcript transcript.Transcript
	layout     layout
	invitation Invitation
	// partial means that the session has earlier items than these.
	partial bool
	// untrimmed is about how many bytes have come since the last trim.
	untrimmed int

	// anchor is the last item in sight, and rows how many of its lines are. It is
	// nil while the view follows the end.
	anchor      *transcript.Item
	index, rows int

	// top stands for what is drawn above the first item.
	top transcript.Item
	// drawn holds the items drawn for this frame, and stale those of the last.
	drawn, stale map[*transcript.Item]drawing
}

// A drawing is an item's lines, good for as long as its version stands.
type drawing struct {
	version version
	lines   []string
}

type version struct {
	layout         layout
	status         transcript.Status
	event, outcome *sessionv1.Event
	draft          string
	edited         bool
}

func (h *history) apply(event *sessionv1.Event) {
	h.transcript.Apply(event)
	if h.untrimmed += proto.Size(event) + 1<<10; h.untrimmed < keptBytes/16 {
		return
	}
	h.untrimmed = 0
	items, kept, size := h.transcript.Items(), 0, 0
	for ; kept < min(len(items), keptItems) && size < keptBytes; kept++ {
		item := items[len(items)-1-kept]
		size += proto.Size(item.Event) + proto.Size(item.Outcome)
	}
	h.transcript.Trim(kept)
	h.partial = h.partial || kept < len(items)
}

func (h *history) items() []*transcript.Item {
	return slices.Insert(h.transcript.Items(), 0, &h.top)
}

// lines draws an item, and the gap under it.
func (h *history) lines(item *transcript.Item) []string {
	if item == &h.top {
		return h.topLines()
	}
	now := version{layout: h.layout, status: item.Status, event: item.Event, outcome: item.Outcome}
	_, now.edited = item.Call()
	if !item.Settled() {
		now.draft = item.Text()
	}
	known, ok := h.drawn[item]
	if !ok {
		known = h.stale[item]
	}
	if known.version != now {
		known = drawing{now, h.layout.item(item)}
		if len(known.lines) > 0 {
			known.lines = append(known.lines, "")
		}
	}
	if h.drawn == nil {
		h.drawn = map[*transcript.Item]drawing{}
	}
	h.drawn[item] = known
	return known.lines
}

func (h *history) topLines() (lines []string) {
	if url := h.invitation.URL; url != "" {
		for _, part := range verbatim(cyan, url, h.layout.width) {
			lines = append(lines, ansi.SetHyperlink(url, "id=perch")+part+ansi.ResetHyperlink())
		}
		lines = append(append(lines, ""), wrap(h.invitation.Text, h.layout.width)...)
		hint := "ctrl+l shows the link in one piece, to copy"
		if h.invitation.QR != "" {
			hint += ", and its QR code"
		}
		lines = append(append(lines, wrap(bold.paint(hint+"."), h.layout.width)...), "")
	}
	if h.partial {
		lines = append(lines, wrap(faint.paint(`Earlier events are left out; "perch watch --from 1" prints them.`), h.layout.width)...)
		lines = append(lines, "")
	}
	return lines
}

// place returns the last item in sight, and how many of its lines are.
func (h *history) place(items []*transcript.Item) (index, rows int) {
	last := len(items) - 1
	if h.anchor == nil {
		return last, len(h.lines(items[last]))
	}
	if index = slices.Index(items, h.anchor); index < 0 {
		// A finished item has replaced the draft, or else the item has been trimmed.
		if index = 0; h.anchor.Event == nil {
			index = min(h.index, last)
		}
		h.anchor = items[index]
	}
	return index, min(h.rows, len(h.lines(items[index])))
}

// scroll moves the view down by some lines, or up if they are negative.
func (h *history) scroll(by int) {
	items := h.items()
	index, rows := h.place(items)
	for rows += by; rows <= 0 && index > 0; rows += len(h.lines(items[index])) {
		index--
	}
	for rows = max(rows, 0); rows >= len(h.lines(items[index])); index++ {
		if index == len(items)-1 {
			h.anchor = nil
			return
		}
		rows -= len(h.lines(items[index]))
	}
	h.anchor, h.index, h.rows = items[index], index, rows
}

func (h *history) toStart() { h.anchor, h.rows = &h.top, 0 }
func (h *history) toEnd()   { h.anchor = nil }

// view returns the lines in sight, at most height of them.
func (h *history) view(height int) []string {
	h.drawn, h.stale = nil, h.drawn
	items := h.items()
	index, rows := h.place(items)
	lines := slices.Clone(h.lines(items[index])[max(rows-height, 0):rows])
	for index--; index >= 0 && len(lines) < height; index-- {
		above := h.lines(items[index])
		lines = slices.Concat(above[max(len(above)-(height-len(lines)), 0):], lines)
	}
	if short := height - len(lines); short > 0 && h.anchor != nil {
		h.scroll(short)
		return h.view(height)
	}
	return lines
}
