package transcript

import (
	"encoding/json"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Kind says what an item is.
type Kind string

// The kinds of item. Each is named for the event that begins it.
const (
	Prompt   Kind = "prompt"
	Reply    Kind = "reply"
	Thinking Kind = "thinking"
	Tool     Kind = "tool"
	Request  Kind = "request"
	Notice   Kind = "notice"
	Retry    Kind = "retry"
	Divider  Kind = "divider"
	TurnEnd  Kind = "turnEnd" // only of a turn that ended with something to say
	End      Kind = "end"
)

// Status says how far an item has got.
type Status string

// The statuses, by the kinds that have them. Every other item is Done.
const (
	Done      Status = "done"
	Streaming Status = "streaming" // Reply, Thinking

	Queued  Status = "queued" // Prompt
	Refused Status = "refused"
	Unknown Status = "unknown"

	Running Status = "running" // Tool
	Failed  Status = "failed"
	Stopped Status = "stopped" // its turn or its agent ended before any result

	Open      Status = "open" // Request
	Allowed   Status = "allowed"
	Denied    Status = "denied"
	Cancelled Status = "cancelled"
)

// An Item is one thing to show. The transcript changes it in place.
type Item struct {
	Kind   Kind
	Status Status
	// Parent is the tool call that started the item's subagent, if any.
	Parent string
	// Event began the item. It is nil for a draft, and for a tool whose call came
	// before the first event seen.
	Event *sessionv1.Event
	// Outcome is the event that closed it: a tool's result, a request's
	// resolution or a prompt's last receipt.
	Outcome *sessionv1.Event

	request  *Item  // the latest that asked about a tool
	id       string // of the tool call, request, command or draft
	draft    []byte
	draftEnd uint64 // where the next piece starts, if it extends the draft
}

// Text returns the item's main text so far: for a tool its output, and for a
// request its explanation or plan. It is the agent's, so escape it for display.
func (i *Item) Text() string {
	e := i.Event
	switch {
	case i.Status == Streaming, i.Kind == Tool && i.Outcome == nil:
		return string(i.draft)
	case i.Kind == Tool:
		return i.Outcome.GetToolResult().GetOutput()
	}
	// An event has one body, so all but one of these are empty.
	return e.GetPrompt().GetText() + e.GetReply().GetText() + e.GetThinking().GetText() +
		e.GetRequest().GetText() + e.GetNotice().GetText() + e.GetRetry().GetError() +
		e.GetDivider().GetText() + e.GetTurnEnd().GetMessage() + e.GetEnd().GetMessage()
}

// Call returns a tool's call as it ran. If the owner edited its input first, that
// is not the call in Event.
func (i *Item) Call() (call *sessionv1.ToolCall, edited bool) {
	call = i.Event.GetToolCall()
	if i.request == nil {
		return call, false
	}
	resolution := i.request.Outcome.GetResolution()
	subject := EditedTo(resolution)
	if subject == "" {
		return call, false
	}
	asked := i.request.Event.GetRequest().GetCall()
	return &sessionv1.ToolCall{
		Id: asked.GetId(), Name: asked.GetName(), Kind: asked.GetKind(), Subject: subject, InputJson: resolution.GetEditedInputJson(),
	}, true
}

// EditedTo returns what was allowed in place of what a request asked for, if
// anything: a command, or else the whole input.
func EditedTo(resolution *sessionv1.Resolution) string {
	if resolution.GetOutcome() != sessionv1.Resolution_OUTCOME_ALLOWED {
		return ""
	}
	// A struct would also take "Command", which the agent does not.
	var input map[string]any
	_ = json.Unmarshal([]byte(resolution.GetEditedInputJson()), &input) // A shortened one may not parse.
	if command, _ := input["command"].(string); command != "" {
		return command
	}
	return resolution.GetEditedInputJson()
}

// Settled reports whether the item waits for nothing more.
func (i *Item) Settled() bool {
	return i.Status != Streaming && i.Status != Queued && i.Status != Running && i.Status != Open
}
