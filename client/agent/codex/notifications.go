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

// A notification has the fields of all those that Perch reads.
type notification struct {
	ThreadID, TurnID, ItemID string
	Thread                   threadInfo
	Turn                     turn
	Item                     item
	Delta, Message           string
	RequestID                json.RawMessage
	Error                    failure
	WillRetry                bool
	Changes                  []change
	Plan                     []struct{ Step, Status string }
	TokenUsage               struct {
		Total, Last        struct{ TotalTokens, InputTokens, CachedInputTokens, CacheWriteInputTokens, OutputTokens uint64 }
		ModelContextWindow uint64
	}
	ThreadSettings struct {
		Model         string
		SandboxPolicy struct{ Type string }
	}
}

type turn struct {
	ID, Status string
	Items      []item
	Error      failure
	StartedAt  int64
}

type failure struct{ Message, AdditionalDetails string }

type openItem struct {
	item
	turn, parent string
	streamed     strings.Builder
}

// receive takes a message from the server. It returns false for a request that
// no viewer can answer.
func (t *thread) receive(server *rpc.Peer, m *rpc.Message) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.IsRequest() {
		return t.requested(server, m)
	}
	var n notification
	adapt.Decode(m.Params, &n)
	named := len(t.subagents)
	t.notified(m.Method, &n)
	for named < len(t.subagents) {
		held := t.unnamed
		named, t.unnamed = len(t.subagents), nil
		for _, early := range held {
			t.notified(early.method, early.notification)
		}
	}
	return true
}

func (t *thread) notified(method string, n *notification) {
	parent, isSubagent := t.subagents[n.ThreadID]
	switch {
	case method == "serverRequest/resolved":
		t.closeRequest(string(n.RequestID), sessionv1.Resolution_OUTCOME_CANCELLED)
	case method == "thread/started" && n.Thread.ParentThreadID != "":
		t.addSubagent(n.Thread.ID, n.Thread.ID)
	case n.ThreadID == "":
		// It is about the server.
	case n.ThreadID != t.id && !isSubagent:
		t.hold(method, n)
	case strings.HasPrefix(method, "item/"):
		t.itemChanged(method, n, parent)
	case isSubagent:
		t.subagentChanged(method, n, parent)
	default:
		t.threadChanged(method, n)
	}
}

type heldNotification struct {
	method string
	*notification
}

// hold keeps the latest news of unknown threads, but for drafts. Most are side jobs,
// such as a title, but a subagent can speak before the call that spawned it names it.
func (t *thread) hold(method string, n *notification) {
	if n.Delta == "" {
		t.unnamed = adapt.Remember(t.unnamed, heldNotification{method, n})
	}
}

func (t *thread) addSubagent(id, parent string) {
	if id != "" && id != t.id {
		t.subagents[id] = cmp.Or(t.subagents[id], parent)
	}
}

func (t *thread) emit(parent string, events ...*sessionv1.Event) {
	for _, event := range events {
		event.ParentId = parent
		t.session.Emit(event)
	}
}

func (t *thread) doing(parent, activity string) {
	if parent == "" && t.turn != "" {
		adapt.Doing(t.session, activity)
	}
}

func (t *thread) threadChanged(method string, n *notification) {
	switch method {
	case "turn/started":
		t.turn, t.retries = n.Turn.ID, 0
		if t.started != nil {
			close(t.started)
			t.started = nil
		}
		t.session.StartTurn()
		t.session.Describe(func(agent *sessionv1.Agent) { agent.ConversationId, agent.Activity = t.id, adapt.Thinking })
	case "turn/completed":
		t.turnCompleted(n.Turn)
	case "error":
		// One that is final comes again with the end of the turn.
		if text := cmp.Or(n.Error.AdditionalDetails, n.Error.Message); n.WillRetry {
			t.retries++
			t.emit("", adapt.Retry(&sessionv1.Retry{Attempt: t.retries, Error: text}))
		} else if t.turn == "" {
			t.session.Notice(sessionv1.Notice_LEVEL_ERROR, n.Error.Message)
		}
	case "warning", "guardianWarning":
		if n.Message != t.warning {
			t.warning = n.Message
			t.session.Notice(sessionv1.Notice_LEVEL_WARNING, n.Message)
		}
	case "turn/plan/updated":
		var todos []*sessionv1.Todo
		for _, step := range n.Plan {
			todos = append(todos, &sessionv1.Todo{Text: step.Step, Status: adapt.TodoStatus(step.Status)})
		}
		t.emit("", adapt.Todos(todos)...)
	case "thread/tokenUsage/updated":
		adapt.Account(t.session, func(usage *sessionv1.Usage) {
			total := n.TokenUsage.Total
			// Codex counts cached tokens as input too.
			usage.InputTokens, usage.OutputTokens = total.InputTokens-min(total.InputTokens, total.CachedInputTokens), total.OutputTokens
			usage.CacheReadTokens, usage.CacheWriteTokens = total.CachedInputTokens, total.CacheWriteInputTokens
			usage.ContextTokens, usage.ContextWindow = n.TokenUsage.Last.TotalTokens, n.TokenUsage.ModelContextWindow
		})
	case "thread/settings/updated":
		t.session.Describe(func(agent *sessionv1.Agent) {
			agent.Model, agent.PermissionMode = n.ThreadSettings.Model, n.ThreadSettings.SandboxPolicy.Type
		})
	default:
		// Most of Codex's many notifications are for its own UI, so only a failure counts.
		if n.Error.Message != "" {
			t.skipped.Add(method)
			t.session.Notice(sessionv1.Notice_LEVEL_ERROR, n.Error.Message)
		}
	}
}

func (t *thread) subagentChanged(method string, n *notification, parent string) {
	switch method {
	case "turn/started":
		t.working[n.ThreadID] = true
	case "turn/completed":
		delete(t.working, n.ThreadID)
		if text := n.Turn.Error.Message; text != "" {
			t.emit(parent, adapt.Notice(sessionv1.Notice_LEVEL_ERROR, text))
		}
	}
	t.showBackground()
}

// showBackground counts subagents, and commands that have outlasted their turns.
func (t *thread) showBackground() {
	busy := len(t.working) > 0
	for _, open := range t.items {
		busy = busy || open.Type == "commandExecution" && open.parent == "" && open.turn != t.turn
	}
	t.session.Describe(func(agent *sessionv1.Agent) { agent.BackgroundWork = busy })
}

func (t *thread) turnCompleted(done turn) {
	reason := sessionv1.TurnEnd_REASON_DONE
	switch {
	case done.Status == "interrupted":
		reason = sessionv1.TurnEnd_REASON_INTERRUPTED
	case strings.Contains(done.Error.Message, "max_output_tokens"):
		reason = sessionv1.TurnEnd_REASON_CUT_OFF
	case done.Status == "failed":
		reason = sessionv1.TurnEnd_REASON_ERROR
	}
	// A finished turn's commands may run on.
	t.cutShort(func(open *openItem) bool { return reason != sessionv1.TurnEnd_REASON_DONE || open.call() == nil })
	t.doing("", "")
	t.turn = ""
	t.showBackground()
	t.session.EndTurn(reason, adapt.Unquote(done.Error.Message))
}

// cutShort finishes items of the running turn that Codex never will.
func (t *thread) cutShort(which func(*openItem) bool) {
	for id, open := range t.items {
		if open.turn != t.turn || !which(open) {
			continue
		}
		delete(t.items, id)
		open.Status, open.Text, open.AggregatedOutput = "failed", open.streamed.String(), open.streamed.String()
		if open.call() != nil || open.Type == "agentMessage" {
			t.complete(&open.item, "", true)
		}
	}
}

func (t *thread) itemChanged(method string, n *notification, parent string) {
	it := &n.Item
	for _, id := range append(it.ReceiverThreadIDs, it.AgentThreadID) {
		t.addSubagent(id, it.ID)
	}
	switch method {
	case "item/started":
		if it.Type == "userMessage" && parent == "" {
			t.cutShort(func(open *openItem) bool { return open.Type == "agentMessage" })
		}
		t.items[it.ID] = &openItem{item: *it, turn: n.TurnID, parent: parent}
		if call := it.call(); call != nil {
			t.doing(parent, adapt.Running(call.GetName()))
			t.emit(parent, adapt.Call(call))
		} else if it.Type == "contextCompaction" {
			t.doing(parent, adapt.Compacting)
		}
	case "item/completed":
		_, announced := t.items[it.ID]
		delete(t.items, it.ID)
		t.complete(it, parent, announced)
		t.showBackground()
		if it.Type != "agentMessage" {
			t.doing(parent, adapt.Thinking)
		}
	case "item/fileChange/patchUpdated":
		// The card must show the patch that will be applied.
		if open := t.items[n.ItemID]; open != nil {
			open.Changes = n.Changes
		}
	case "item/agentMessage/delta", "item/plan/delta":
		t.doing(parent, adapt.Writing)
		t.draft(sessionv1.Draft_KIND_REPLY, n)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		t.draft(sessionv1.Draft_KIND_THINKING, n)
	case "item/commandExecution/outputDelta":
		t.draft(sessionv1.Draft_KIND_TOOL_OUTPUT, n)
	}
}

func (t *thread) draft(kind sessionv1.Draft_Kind, n *notification) {
	const keptForAnInterrupt = 1 << 20
	if open := t.items[n.ItemID]; open != nil {
		if open.streamed.Len() < keptForAnInterrupt {
			open.streamed.WriteString(n.Delta)
		}
		t.session.Draft(&sessionv1.Draft{ItemId: n.ItemID, Kind: kind, ParentId: open.parent, Text: n.Delta})
	}
}

func (t *thread) complete(it *item, parent string, announced bool) {
	// A subagent's prompt is not the user's, and the host has logged its own.
	isEcho := it.Type == "userMessage" && (parent != "" || t.session.Posted(it.ClientID))
	if isEcho || t.session.Mirrored(it.ID) {
		return
	}
	events := it.events(announced)
	silent := []string{"agentMessage", "plan", "reasoning", "hookPrompt", "subAgentActivity", "enteredReviewMode", "sleep"}
	if events == nil && !slices.Contains(silent, it.Type) {
		t.skipped.Add(it.Type)
	}
	for _, event := range events {
		event.SourceId = it.ID
	}
	t.emit(parent, events...)
}
