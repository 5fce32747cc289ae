// Package adapt holds what the agent adapters have in common.
package adapt

import (
	"fmt"
	"uuid"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Text returns the event that finishes a reply's or a thought's drafts.
func Text(kind sessionv1.Draft_Kind, itemID, text string) *sessionv1.Event {
	body := &sessionv1.Text{ItemId: itemID, Text: text}
	if kind == sessionv1.Draft_KIND_THINKING {
		return &sessionv1.Event{Body: &sessionv1.Event_Thinking{Thinking: body}}
	}
	return &sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: body}}
}

// Prompt returns the event for words that did not come through Perch.
func Prompt(text string, attachments []*sessionv1.Attachment) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{Text: text, Attachments: attachments}}}
}

// Call returns a tool call's event.
func Call(call *sessionv1.ToolCall) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_ToolCall{ToolCall: call}}
}

// Result returns a tool result's event.
func Result(result *sessionv1.ToolResult) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_ToolResult{ToolResult: result}}
}

// Notice returns a notice's event.
func Notice(level sessionv1.Notice_Level, text string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Notice{Notice: &sessionv1.Notice{Level: level, Text: text}}}
}

// Retry returns a retry's event.
func Retry(retry *sessionv1.Retry) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Retry{Retry: retry}}
}

// Divider returns a divider's event.
func Divider(kind sessionv1.Divider_Kind) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Divider{Divider: &sessionv1.Divider{Kind: kind}}}
}

// Warner returns a function that gives the session a warning.
func Warner(session *client.Session) func(string) {
	return func(text string) { session.Notice(sessionv1.Notice_LEVEL_WARNING, text) }
}

// CannotResume tells a continued session that its agent has lost the conversation.
func CannotResume(session *client.Session, why error) {
	Warner(session)(fmt.Sprintf("The agent starts with no memory of the above, because it could not resume its conversation: %v", why))
}

// What an agent can be doing, for Agent.activity.
const (
	Thinking   = "thinking"
	Writing    = "writing"
	Compacting = "compacting"
)

// Running is the activity of using a tool.
func Running(tool string) string { return "running " + tool }

// Doing says what the agent is doing now; "" is nothing.
func Doing(session *client.Session, activity string) {
	session.Describe(func(agent *sessionv1.Agent) { agent.Activity = activity })
}

// Drafting is the activity of streaming a reply or a thought.
func Drafting(kind sessionv1.Draft_Kind) string {
	if kind == sessionv1.Draft_KIND_REPLY {
		return Writing
	}
	return Thinking
}

// Refused tells the session that the agent asked for something that no viewer
// can give, and returns the same words for the agent.
func Refused(session *client.Session, request string) string {
	text := fmt.Sprintf("Perch cannot answer the agent's %.60q request, and refused it.", request)
	session.Notice(sessionv1.Notice_LEVEL_WARNING, text)
	return text
}

// Todos returns the events that show a to-do list which no tool call carried.
func Todos(todos []*sessionv1.Todo) []*sessionv1.Event {
	id := uuid.New().String()
	return []*sessionv1.Event{
		Call(&sessionv1.ToolCall{Id: id, Name: "Plan", Kind: sessionv1.ToolCall_KIND_TODO, Todos: todos}),
		Result(&sessionv1.ToolResult{CallId: id}),
	}
}

// Account changes the conversation's usage.
func Account(session *client.Session, change func(*sessionv1.Usage)) {
	session.Describe(func(agent *sessionv1.Agent) {
		if agent.Usage == nil {
			agent.Usage = &sessionv1.Usage{}
		}
		change(agent.Usage)
	})
}
