package codex

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An approval has the fields of every request that gets a card.
type approval struct {
	ThreadID, ItemID   string
	Reason, Command    string
	Cwd, GrantRoot     string
	AvailableDecisions []any
	Permissions        json.RawMessage
	Questions          []struct {
		ID, Header, Question string
		IsSecret             bool
		Options              []struct{ Label, Description string }
	}

	ServerName, Message, Mode string
	RequestedSchema           struct{ Required []string }
}

const forSession = "acceptForSession"

func (t *thread) requested(server *rpc.Peer, m *rpc.Message) bool {
	var a approval
	adapt.Decode(m.Params, &a)
	card := &sessionv1.Request{Kind: sessionv1.Request_KIND_PERMISSION, Text: a.Reason, Options: adapt.Options("Allow", "", "Deny")}
	answer := func(r *sessionv1.Resolution) object { return object{"decision": decision(r)} }
	switch m.Method {
	case "item/commandExecution/requestApproval":
		card.Call = (&item{Type: "commandExecution", ID: a.ItemID, Command: a.Command}).call()
		if a.Cwd != "" && a.Cwd != t.session.Folder() {
			card.Text = strings.TrimSpace(card.GetText() + "\nIt runs in " + a.Cwd + ".")
		}
		// The other lasting decisions write to the user's rules.
		if a.AvailableDecisions == nil || slices.Contains(a.AvailableDecisions, any(forSession)) {
			card.Options = adapt.Options("Allow", "Allow this command for this session", "Deny")
		}
	case "item/fileChange/requestApproval":
		card.Call = (&item{Type: "fileChange", ID: a.ItemID}).call()
		if open := t.items[a.ItemID]; open != nil {
			card.Call = open.call()
		}
		card.Options = adapt.Options("Allow", "Allow changes to "+cmp.Or(a.GrantRoot, "these files")+" for this session", "Deny")
	case "item/permissions/requestApproval":
		card.Call = &sessionv1.ToolCall{Id: a.ItemID, Name: "Permissions", InputJson: string(a.Permissions)}
		card.Options, answer = adapt.Options("Allow for this turn", "Allow for this session", "Deny"), a.grant
	case "item/tool/requestUserInput":
		for _, q := range a.Questions {
			if q.IsSecret {
				// An answer is in the log, for every viewer to read.
				return false
			}
		}
		card.Kind, card.Questions = sessionv1.Request_KIND_QUESTION, a.questions()
		card.Options, answer = adapt.Options("Answer", "", "Decline"), a.answers
	case "mcpServer/elicitation/request":
		// A form that needs no field is how Codex asks before an MCP tool.
		if a.Mode != "form" || len(a.RequestedSchema.Required) > 0 {
			return false
		}
		card.Call, card.Text = &sessionv1.ToolCall{Name: a.ServerName}, a.Message
		answer = func(r *sessionv1.Resolution) object { return object{"action": decision(r), "content": object{}} }
	default:
		return false
	}
	parent := ""
	if a.ThreadID != t.id {
		parent = cmp.Or(t.subagents[a.ThreadID], a.ThreadID)
	}
	// A server repeats its open requests to a client that opens the thread again.
	t.closeRequest(string(m.ID), sessionv1.Resolution_OUTCOME_CANCELLED)
	t.requests[string(m.ID)] = adapt.Share(t.session, parent, card, func(resolution *sessionv1.Resolution) error {
		adapt.ReasonDropped(t.session, resolution)
		if err := server.Reply(m.ID, answer(resolution)); err != nil {
			return err
		}
		return server.Flush()
	})
	return true
}

func (t *thread) closeRequest(id string, outcome sessionv1.Resolution_Outcome) {
	if settle := t.requests[id]; settle != nil {
		delete(t.requests, id)
		settle(outcome)
	}
}

// answeredLocally closes the card of a request that the terminal UI has answered.
func (t *thread) answeredLocally(m *rpc.Message) {
	var result struct {
		Decision, Action     any
		Permissions, Answers object
	}
	adapt.Decode(m.Result, &result)
	outcome := sessionv1.Resolution_OUTCOME_DENIED
	word, _ := json.Marshal([]any{result.Decision, result.Action})
	if strings.Contains(string(word), `"accept`) || strings.Contains(string(word), `"allow"`) || len(result.Permissions)+len(result.Answers) > 0 {
		outcome = sessionv1.Resolution_OUTCOME_ALLOWED
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeRequest(string(m.ID), outcome)
}

func decision(resolution *sessionv1.Resolution) string {
	switch resolution.GetOptionId() {
	case adapt.OptionAllow:
		return "accept"
	case adapt.OptionSession:
		return forSession
	}
	if resolution.GetOutcome() == sessionv1.Resolution_OUTCOME_CANCELLED {
		return "cancel"
	}
	return "decline"
}

func (a *approval) grant(resolution *sessionv1.Resolution) object {
	switch resolution.GetOptionId() {
	case adapt.OptionAllow:
		return object{"permissions": a.Permissions, "scope": "turn"}
	case adapt.OptionSession:
		return object{"permissions": a.Permissions, "scope": "session"}
	}
	return object{"permissions": object{}, "scope": "turn"}
}

func (a *approval) questions() (questions []*sessionv1.Question) {
	for _, q := range a.Questions {
		question := &sessionv1.Question{Text: q.Question, Header: q.Header}
		for _, option := range q.Options {
			question.Choices = append(question.Choices, &sessionv1.Question_Choice{Label: option.Label, Description: option.Description})
		}
		questions = append(questions, question)
	}
	return questions
}

func (a *approval) answers(resolution *sessionv1.Resolution) object {
	answers := object{}
	for i, selection := range resolution.GetSelections() {
		if i < len(a.Questions) && resolution.GetOptionId() == adapt.OptionAllow {
			answers[a.Questions[i].ID] = object{"answers": append([]string{}, selection.GetValues()...)}
		}
	}
	return object{"answers": answers}
}
