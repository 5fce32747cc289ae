package claude

import (
	"slices"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// syntheticModel signs the messages that Claude Code makes up itself.
const syntheticModel = "<synthetic>"

// progress keeps the session's turn and activity in step with its events.
type progress struct {
	session *client.Session
	// calls are the tool calls that have no result yet, oldest first.
	calls    []openCall
	activity string
}

type openCall struct {
	id, name, subject, parent string
	// asked is set once a permission request has been matched to the call.
	asked bool
}

func (p *progress) emit(event *sessionv1.Event) { p.emitRecorded(event, time.Now()) }

func (p *progress) emitRecorded(event *sessionv1.Event, happened time.Time) {
	call, result, parent := event.GetToolCall(), event.GetToolResult(), event.GetParentId()
	switch {
	case call != nil:
		p.calls = append(p.calls, openCall{id: call.GetId(), name: call.GetName(), subject: call.GetSubject(), parent: parent})
	case result != nil:
		p.calls = slices.DeleteFunc(p.calls, func(c openCall) bool { return c.id == result.GetCallId() })
	}
	p.session.EmitRecorded(event, happened)
	if parent != "" || call == nil && result == nil {
		return
	}
	if i := slices.IndexFunc(p.calls, func(c openCall) bool { return c.parent == "" }); i >= 0 {
		p.doing(adapt.Running(p.calls[i].name))
	} else if p.activity != "" {
		p.doing(adapt.Thinking)
	}
}

func (p *progress) parentOfCall(id string) string {
	if i := slices.IndexFunc(p.calls, func(c openCall) bool { return c.id == id }); i >= 0 {
		return p.calls[i].parent
	}
	return ""
}

func (p *progress) doing(activity string) {
	if activity != p.activity {
		p.activity = activity
		adapt.Doing(p.session, activity)
	}
}

func (p *progress) endTurn(reason sessionv1.TurnEnd_Reason, message string) {
	p.calls = slices.DeleteFunc(p.calls, func(c openCall) bool { return c.parent == "" })
	p.doing("")
	p.session.EndTurn(reason, message)
}
