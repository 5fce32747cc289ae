// Package transcript folds a session's events and drafts into the items that a
// viewer shows. The web app has the same fold, and both pass
// testdata/vectors/transcript.json.
//
// Drafts never decide where a finished item goes, so viewers that saw the same
// events have the same transcript.
package transcript

import (
	"slices"
	"unicode/utf8"

	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Transcript is empty when zero. It is not safe for concurrent use.
type Transcript struct {
	placed []*Item // in their final order
	drafts []*Item // streaming, in order of their first piece
	queued []*Item // prompts that wait for the agent
	active []*Item // the drafts and tools that a turn's end may have to stop
	known  map[name]*Item
	// early holds the requests that came before their tool call, by its id.
	early  map[string]*Item
	pinned []*sessionv1.Event
	last   uint64
}

type name struct {
	kind Kind
	id   string
}

// Items returns the finished and running items in order, then the drafts, then
// the queued prompts.
func (t *Transcript) Items() []*Item { return slices.Concat(t.placed, t.drafts, t.queued) }

// Pin takes the pinned events of a session that has just opened. Those from
// before the first event applied go ahead of it; the rest will come in turn.
func (t *Transcript) Pin(events []*sessionv1.Event) { t.pinned = events }

// Trim forgets the oldest settled items, to keep about n.
func (t *Transcript) Trim(n int) {
	extra := len(t.placed) - n
	t.placed = slices.DeleteFunc(t.placed, func(item *Item) bool {
		if extra <= 0 || !item.Settled() {
			return false
		}
		extra--
		delete(t.known, name{item.Kind, item.id})
		delete(t.early, item.Event.GetRequest().GetCall().GetId())
		return true
	})
}

// Apply folds in the next event. It steps over repeats and unknown bodies.
func (t *Transcript) Apply(event *sessionv1.Event) {
	pinned := t.pinned
	t.pinned = nil
	for _, earlier := range pinned {
		if earlier.GetSeq() < event.GetSeq() {
			t.Apply(earlier)
		}
	}
	if event.GetSeq() <= t.last {
		return
	}
	t.last = event.GetSeq()

	switch body := event.GetBody().(type) {
	case *sessionv1.Event_Prompt:
		if id := body.Prompt.GetCommandId(); id != "" {
			t.queued = append(t.queued, t.begin(Prompt, id, Queued, event))
		} else {
			t.place(Prompt, "", Done, event)
		}
	case *sessionv1.Event_Receipt:
		t.receipt(event, body.Receipt)
	case *sessionv1.Event_TurnStart:
		// The agent may speak before the host has written the prompt's receipt.
		if len(t.queued) > 0 {
			t.dequeue(t.queued[0])
		}
	case *sessionv1.Event_Reply:
		t.place(Reply, body.Reply.GetItemId(), Done, event)
	case *sessionv1.Event_Thinking:
		t.place(Thinking, body.Thinking.GetItemId(), Done, event)
	case *sessionv1.Event_ToolCall:
		t.tool(body.ToolCall.GetId(), event).Event = event
	case *sessionv1.Event_ToolResult:
		item := t.tool(body.ToolResult.GetCallId(), event)
		item.Outcome, item.Status, item.draft = event, Done, nil
		if body.ToolResult.GetIsError() {
			item.Status = Failed
		}
	case *sessionv1.Event_Request:
		t.ask(body.Request.GetCall().GetId(), t.place(Request, body.Request.GetId(), Open, event))
	case *sessionv1.Event_Resolution:
		t.resolution(event, body.Resolution)
	case *sessionv1.Event_Notice:
		t.place(Notice, "", Done, event)
	case *sessionv1.Event_Retry:
		if n := len(t.placed); n > 0 && t.placed[n-1].Kind == Retry && t.placed[n-1].Parent == event.GetParentId() {
			t.placed[n-1].Event = event
		} else {
			t.place(Retry, "", Done, event)
		}
	case *sessionv1.Event_TurnEnd:
		t.stop(func(item *Item) bool { return item.Parent == "" })
		if body.TurnEnd.GetReason() != sessionv1.TurnEnd_REASON_DONE || body.TurnEnd.GetMessage() != "" {
			t.place(TurnEnd, "", Done, event)
		}
	case *sessionv1.Event_Divider:
		if body.Divider.GetKind() == sessionv1.Divider_KIND_CONTINUED {
			t.stop(func(*Item) bool { return true })
		}
		t.place(Divider, "", Done, event)
	case *sessionv1.Event_End:
		t.stop(func(*Item) bool { return true })
		t.place(End, "", Done, event)
	}
}

// Draft folds in a piece of a streaming item.
func (t *Transcript) Draft(piece *sessionv1.Draft) {
	kind, status := Reply, Streaming
	switch piece.GetKind() {
	case sessionv1.Draft_KIND_REPLY:
	case sessionv1.Draft_KIND_THINKING:
		kind = Thinking
	case sessionv1.Draft_KIND_TOOL_OUTPUT:
		kind, status = Tool, Running
	default:
		return
	}
	if piece.GetItemId() == "" {
		return
	}
	item := t.known[name{kind, piece.GetItemId()}]
	if item == nil {
		item = t.begin(kind, piece.GetItemId(), status, nil)
		item.Parent = piece.GetParentId()
		t.drafts = append(t.drafts, item)
	}
	if item.Settled() {
		return
	}
	if piece.GetOffset() != item.draftEnd {
		item.draft = nil
	}
	item.draft = append(item.draft, piece.GetText()...)
	item.draftEnd = piece.GetOffset() + uint64(len(piece.GetText()))
	if len(item.draft) > 2*limits.Event {
		from := len(item.draft) - limits.Event
		for from < len(item.draft) && !utf8.RuneStart(item.draft[from]) {
			from++
		}
		item.draft = slices.Clone(item.draft[from:])
	}
}

func (t *Transcript) begin(kind Kind, id string, status Status, event *sessionv1.Event) *Item {
	item := &Item{Kind: kind, Status: status, Parent: event.GetParentId(), Event: event, id: id}
	if status == Streaming || status == Running {
		t.active = append(slices.DeleteFunc(t.active, (*Item).Settled), item)
	}
	if id != "" {
		if t.known == nil {
			t.known = map[name]*Item{}
		}
		t.known[name{kind, id}] = item
	}
	return item
}

// place adds an item at the end, instead of its draft.
func (t *Transcript) place(kind Kind, id string, status Status, event *sessionv1.Event) *Item {
	if at := slices.Index(t.drafts, t.known[name{kind, id}]); at >= 0 {
		t.drafts[at].Status = Done
		t.drafts = slices.Delete(t.drafts, at, at+1)
	}
	item := t.begin(kind, id, status, event)
	t.placed = append(t.placed, item)
	return item
}

// tool returns a call's item, placing it if this is the call's first event.
func (t *Transcript) tool(id string, event *sessionv1.Event) *Item {
	item := t.known[name{Tool, id}]
	if item == nil || item.Event == nil && item.Outcome == nil {
		item = t.place(Tool, id, Running, nil)
		item.Parent, item.request = event.GetParentId(), t.early[id]
		delete(t.early, id)
	}
	return item
}

// ask ties a request to the tool call that it is about.
func (t *Transcript) ask(callID string, request *Item) {
	if tool := t.known[name{Tool, callID}]; tool != nil && (tool.Event != nil || tool.Outcome != nil) {
		tool.request = request
	} else if callID != "" {
		if t.early == nil {
			t.early = map[string]*Item{}
		}
		t.early[callID] = request
	}
}

func (t *Transcript) dequeue(item *Item) {
	if at := slices.Index(t.queued, item); at >= 0 {
		t.queued = slices.Delete(t.queued, at, at+1)
		t.placed = append(t.placed, item)
		item.Status = Done
	}
}

func (t *Transcript) receipt(event *sessionv1.Event, receipt *sessionv1.Receipt) {
	item := t.known[name{Prompt, receipt.GetCommandId()}]
	if item == nil || item.Outcome != nil || receipt.GetStatus() == sessionv1.Receipt_STATUS_QUEUED {
		return
	}
	t.dequeue(item)
	item.Outcome = event
	switch receipt.GetStatus() {
	case sessionv1.Receipt_STATUS_APPLIED:
	case sessionv1.Receipt_STATUS_REFUSED:
		item.Status = Refused
	default:
		item.Status = Unknown
	}
}

func (t *Transcript) resolution(event *sessionv1.Event, resolution *sessionv1.Resolution) {
	item := t.known[name{Request, resolution.GetRequestId()}]
	if item == nil || item.Outcome != nil {
		return
	}
	item.Outcome = event
	switch resolution.GetOutcome() {
	case sessionv1.Resolution_OUTCOME_ALLOWED:
		item.Status = Allowed
	case sessionv1.Resolution_OUTCOME_DENIED:
		item.Status = Denied
	default:
		item.Status = Cancelled
	}
}

// stop ends the drafts and running tools that match. A stopped draft leaves the
// transcript, and a stopped tool its draft: a viewer that came later has neither.
func (t *Transcript) stop(matches func(*Item) bool) {
	for _, item := range t.active {
		if !item.Settled() && matches(item) {
			item.Status, item.draft = Stopped, nil
		}
	}
	t.drafts = slices.DeleteFunc(t.drafts, (*Item).Settled)
}
