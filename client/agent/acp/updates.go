package acp

import (
	"encoding/json"
	"strings"
	"sync"
	"time"
	"uuid"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// lateQuiet ends a text that comes after its turn, which nothing else would.
const lateQuiet = 250 * time.Millisecond

// updates gathers an agent's chunks and patches into finished events.
type updates struct {
	session *client.Session
	// mu is held for every call, and taken by the timer.
	mu      *sync.Mutex
	inTurn  bool
	calls   map[sdk.ToolCallId]*call
	sources sources
	// past takes the events while the agent replays a conversation.
	past *replay

	// The text that is streaming, if item is set.
	item    string
	kind    sessionv1.Draft_Kind
	message sdk.MessageId
	text    strings.Builder
	halves  halves
	timer   *time.Timer
}

func (u *updates) emit(event *sessionv1.Event) {
	if event.SourceId = u.sources.of(event); u.past != nil {
		u.past.add(event)
		return
	}
	if u.session.HadPause() {
		// Its count would tell what was said during the pause.
		event.SourceId = ""
	}
	u.session.Emit(event)
}

func (u *updates) draft(item string, kind sessionv1.Draft_Kind, text string) {
	if u.past == nil {
		u.session.Draft(&sessionv1.Draft{ItemId: item, Kind: kind, Text: text})
	}
}

func (u *updates) beginTurn() {
	u.finishText()
	u.inTurn = true
	u.doing(adapt.Thinking)
}

func (u *updates) endTurn() {
	u.finishText()
	for _, c := range u.calls {
		u.announce(c)
	}
	u.doing("")
	u.inTurn = false
}

func (u *updates) doing(activity string) {
	if u.inTurn {
		adapt.Doing(u.session, activity)
	}
}

// apply reports whether it understood the update.
func (u *updates) apply(update sdk.SessionUpdate, params json.RawMessage) bool {
	if u.past != nil {
		u.past.heard = time.Now()
	}
	switch {
	case update.UserMessageChunk != nil && u.past != nil:
		u.finishText()
		u.past.prompt(params)
	case update.AgentMessageChunk != nil:
		return u.chunk(sessionv1.Draft_KIND_REPLY, params, value(update.AgentMessageChunk.MessageId))
	case update.AgentThoughtChunk != nil:
		return u.chunk(sessionv1.Draft_KIND_THINKING, params, value(update.AgentThoughtChunk.MessageId))
	case update.ToolCall != nil:
		c := &call{SessionUpdateToolCall: *update.ToolCall}
		if known := u.calls[c.ToolCallId]; known != nil {
			c.announced = known.announced
		}
		u.calls[c.ToolCallId] = c
		u.advance(c)
	case update.ToolCallUpdate != nil:
		p := update.ToolCallUpdate
		u.advance(u.merge(sdk.ToolCallUpdate{
			ToolCallId: p.ToolCallId, Name: p.Name, Title: p.Title, Kind: p.Kind, Status: p.Status,
			Content: p.Content, Locations: p.Locations, RawInput: p.RawInput, RawOutput: p.RawOutput,
		}))
	case update.Plan != nil:
		u.plan(update.Plan.Entries)
	case update.UsageUpdate != nil:
		adapt.Account(u.session, func(usage *sessionv1.Usage) {
			usage.ContextTokens, usage.ContextWindow = count(update.UsageUpdate.Used), count(update.UsageUpdate.Size)
			if cost := value(update.UsageUpdate.Cost); cost.Currency == "USD" {
				usage.CostUsd = cost.Amount
			}
		})
	case update.Notice != nil:
		u.notice(update.Notice)
	case update.CompactionUpdate != nil:
		if update.CompactionUpdate.Status == sdk.CompactionStatusCompleted {
			u.finishText()
			u.emit(adapt.Divider(sessionv1.Divider_KIND_COMPACTED))
		}
	default:
		// Only Perch prompts a headless agent, so a user's chunk is an echo.
		return update.UserMessageChunk != nil || update.SessionInfoUpdate != nil
	}
	return true
}

func (u *updates) chunk(kind sessionv1.Draft_Kind, params json.RawMessage, message sdk.MessageId) bool {
	var raw struct {
		Update struct {
			Content struct{ Text json.RawMessage }
		}
	}
	if adapt.Decode(params, &raw); raw.Update.Content.Text == nil {
		return false
	}
	if kind != u.kind || message != u.message || u.text.Len() > limits.AgentLine {
		u.finishText()
	}
	if u.item == "" {
		u.item, u.kind, u.message = uuid.New().String(), kind, message
		u.doing(adapt.Drafting(kind))
		if item := u.item; !u.inTurn && u.past == nil {
			u.timer = time.AfterFunc(lateQuiet, func() {
				u.mu.Lock()
				defer u.mu.Unlock()
				if u.item == item {
					u.finishText()
				}
			})
		}
	}
	text := u.halves.join(raw.Update.Content.Text)
	u.text.WriteString(text)
	u.draft(u.item, kind, text)
	if u.timer != nil {
		u.timer.Reset(lateQuiet)
	}
	return true
}

func (u *updates) finishText() {
	if u.text.WriteString(u.halves.rest()); u.text.Len() > 0 {
		u.emit(adapt.Text(u.kind, u.item, u.text.String()))
	}
	if u.timer != nil {
		u.timer.Stop()
	}
	u.item, u.timer = "", nil
	u.text.Reset()
}

func (u *updates) merge(patch sdk.ToolCallUpdate) *call {
	c := u.calls[patch.ToolCallId]
	if c == nil {
		c = &call{}
		u.calls[patch.ToolCallId] = c
	}
	c.patch(patch)
	return c
}

func (u *updates) announce(c *call) {
	if !c.announced {
		c.announced = true
		u.finishText()
		described := c.describe()
		u.doing(adapt.Running(described.GetName()))
		u.emit(adapt.Call(described))
	}
}

func (u *updates) advance(c *call) {
	if c.awaitsInput() {
		return
	}
	u.announce(c)
	result := c.outcome()
	if c.Status == sdk.ToolCallStatusCompleted || c.Status == sdk.ToolCallStatusFailed {
		delete(u.calls, c.ToolCallId)
		u.emit(adapt.Result(result))
		u.doing(adapt.Thinking)
		return
	}
	// Each update restates the output so far.
	if more, grew := strings.CutPrefix(result.GetOutput(), c.streamed); grew && more != "" {
		c.streamed = result.GetOutput()
		u.draft(result.GetCallId(), sessionv1.Draft_KIND_TOOL_OUTPUT, more)
	}
}

func (u *updates) plan(entries []sdk.PlanEntry) {
	var todos []*sessionv1.Todo
	for _, entry := range entries {
		todos = append(todos, &sessionv1.Todo{Text: entry.Content, Status: adapt.TodoStatus(string(entry.Status))})
	}
	u.finishText()
	for _, event := range adapt.Todos(todos) {
		u.emit(event)
	}
}

func (u *updates) notice(notice *sdk.SessionUpdateNotice) {
	level := sessionv1.Notice_LEVEL_INFO
	switch notice.Severity {
	case sdk.NoticeSeverityError:
		level = sessionv1.Notice_LEVEL_ERROR
	case sdk.NoticeSeverityWarning:
		level = sessionv1.Notice_LEVEL_WARNING
	}
	u.emit(adapt.Notice(level, strings.TrimSpace(notice.Title+"\n"+value(notice.Description))))
}
