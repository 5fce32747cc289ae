package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A streamRecord is a line of a headless agent's output.
type streamRecord struct {
	record
	IsReplay bool
	State    string
	Event    struct {
		Type  string
		Index int
		Delta struct{ Text, Thinking string }
		Error adapt.Problem
	}

	RequestID json.RawMessage `json:"request_id"`
	Request   controlRequest
	Response  controlResponse

	systemFields
	resultFields
}

type systemFields struct {
	Conversation          string `json:"session_id"`
	Version               string `json:"claude_code_version"`
	Model, PermissionMode string
	Status, Level, Text   string
	CompactError          string `json:"compact_error"`
	offers

	Attempt     uint32
	MaxRetries  uint32  `json:"max_retries"`
	RetryDelay  float64 `json:"retry_delay_ms"`
	ErrorStatus int     `json:"error_status"`

	TaskID string `json:"task_id"`
	CallID string `json:"tool_use_id"`
	Tasks  []task
}

// A task is work in the background. An ambient one only watches for something.
type task struct{ Ambient bool }

type resultFields struct {
	Result         string
	IsError        bool `json:"is_error"`
	Errors         []adapt.Problem
	TerminalReason string   `json:"terminal_reason"`
	StopReason     string   `json:"stop_reason"`
	Cost           *float64 `json:"total_cost_usd"`
	Usage          tokens
	ModelUsage     map[string]struct {
		InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens, ContextWindow uint64
	}
}

// A stream reads a headless agent's output. One goroutine owns it.
type stream struct {
	agent *headless
	progress
	*translator
	// seen holds the ids of messages, which compaction can send again.
	seen *uuidset.BoundedUUIDSet[struct{}]

	// What the turn has shown so far, for its result.
	replied bool
	failure string
	context uint64
}

func newStream(agent *headless) *stream {
	return &stream{
		agent: agent, session: agent.session,
		translator: newTranslator(&adapt.Skipped{}), seen: uuidset.New[struct{}](limits.RememberedIDs),
	}
}

func (s *stream) read() {
	s.agent.process.ReadRecords(s.record, adapt.Warner(s.session))
	s.showFailure()
	s.skipped.Report(s.session)
}

func (s *stream) record(line []byte) {
	var r streamRecord
	if !adapt.Decode(line, &r) {
		s.skipped.Add("invalid JSON")
		return
	}
	s.agent.importHistory(r.Conversation)
	switch r.Type {
	case "user", "assistant":
		s.message(&r)
	case "stream_event":
		s.partial(&r)
	case "result":
		s.result(&r)
	case "system":
		s.system(&r)
	case "control_request":
		parent := cmp.Or(s.parentOfCall(r.Request.CallID), s.parentOfAgent(r.Request.Agent), s.parentOf(&r.record))
		if parent == "" && r.Request.Subtype == canUseTool && !r.Request.NonBlocking {
			s.agent.startTurn()
		}
		s.agent.control.requested(r.RequestID, &r.Request, parent)
	case "control_cancel_request":
		s.agent.control.cancelled(r.RequestID)
	case "control_response":
		s.agent.control.responded(&r.Response)
	case "command_lifecycle":
		if r.State == "started" {
			s.agent.startTurn()
		}
	case "conversation_reset":
		s.emit(adapt.Divider(sessionv1.Divider_KIND_CLEARED))
		s.context = 0
		s.session.Describe(func(agent *sessionv1.Agent) { agent.ConversationId, agent.Usage = "", nil })
	case "keep_alive", "tool_progress", "tool_use_summary", "rate_limit_event", "prompt_suggestion":
	default:
		s.unknown(&r)
	}
}

// unknown counts a record, and shows it if it looks like an error.
func (s *stream) unknown(r *streamRecord) {
	kind := strings.TrimSuffix(r.Type+"/"+r.Subtype, "/")
	if r.Error == "" && !r.IsError && r.Level != "error" && !strings.Contains(kind, "error") {
		s.skipped.Add(kind)
		return
	}
	text := cmp.Or(r.Message.Content.text(), r.Content.text(), r.Text, r.Result)
	s.session.Notice(sessionv1.Notice_LEVEL_ERROR, cmp.Or(strings.TrimSpace(string(r.Error)+"\n"+text), "The agent reported "+kind+"."))
}

func (s *stream) message(r *streamRecord) {
	if id, err := uuid.Parse(r.UUID); err == nil {
		if s.seen.Has(id) {
			return
		}
		s.seen.Add(id, struct{}{})
	}
	if r.Type == "assistant" && s.parentOf(&r.record) == "" {
		s.agent.startTurn()
		s.showFailure()
		s.replied = true
		if r.APIError {
			// The result that follows says the same, and ends the turn with it.
			s.failure = cmp.Or(r.Message.Content.text(), string(r.Error))
			return
		}
		s.context = cmp.Or(r.Message.Usage.total(), s.context)
	}
	for _, event := range s.events(&r.record) {
		if prompt := event.GetPrompt(); prompt == nil || !s.isEcho(r, prompt.GetText()) {
			event.SourceId = r.UUID
			s.emit(event)
		}
	}
}

func (s *stream) isEcho(r *streamRecord, text string) bool {
	return r.IsReplay || s.session.Posted(r.UUID) || s.agent.lastPrompt.Load() == text
}

func (s *stream) showFailure() {
	if s.failure != "" {
		s.session.Notice(sessionv1.Notice_LEVEL_ERROR, s.failure)
		s.failure = ""
	}
}

func (s *stream) partial(r *streamRecord) {
	parent, delta := s.parentOf(&r.record), r.Event.Delta
	kind, text := sessionv1.Draft_KIND_REPLY, delta.Text
	switch {
	case r.Event.Type == "message_start":
		s.abandonDrafts(parent)
		kind = sessionv1.Draft_KIND_THINKING
	case r.Event.Error != "":
		s.session.Notice(sessionv1.Notice_LEVEL_ERROR, string(r.Event.Error))
		return
	case delta.Thinking != "":
		kind, text = sessionv1.Draft_KIND_THINKING, delta.Thinking
	case text == "":
		return
	}
	if parent == "" {
		s.agent.startTurn()
		s.doing(adapt.Drafting(kind))
	}
	if text != "" {
		s.session.Draft(s.draft(parent, kind, r.Event.Index, text))
	}
}

func (s *stream) system(r *streamRecord) {
	switch r.Subtype {
	case "init":
		s.session.Describe(func(agent *sessionv1.Agent) {
			agent.ConversationId = cmp.Or(r.Conversation, agent.GetConversationId())
			agent.Version, agent.Model = cmp.Or(r.Version, agent.GetVersion()), cmp.Or(r.Model, agent.GetModel())
			agent.PermissionMode = cmp.Or(r.PermissionMode, agent.GetPermissionMode())
		})
	case "status":
		s.status(r)
	case "api_retry":
		retry := &sessionv1.Retry{Attempt: r.Attempt, MaxAttempts: r.MaxRetries, DelayMs: uint32(r.RetryDelay), Error: string(r.Error)}
		if r.ErrorStatus != 0 {
			retry.Error += fmt.Sprintf(" (HTTP %d)", r.ErrorStatus)
		}
		s.emit(adapt.Retry(retry))
	case "compact_boundary":
		s.context = 0
		divider := adapt.Divider(sessionv1.Divider_KIND_COMPACTED)
		divider.SourceId = r.UUID
		s.emit(divider)
	case "task_started":
		s.link(r.TaskID, r.CallID)
	case "background_tasks_changed":
		busy := slices.ContainsFunc(r.Tasks, func(t task) bool { return !t.Ambient })
		s.session.Describe(func(agent *sessionv1.Agent) { agent.BackgroundWork = busy })
	case "commands_changed":
		s.agent.control.menu.Commands = r.Commands
		s.session.Offer(s.agent.control.menu.menu())
	case "informational", "local_command_output", "notification", "model_refusal_fallback", "model_refusal_no_fallback":
		level := sessionv1.Notice_LEVEL_INFO
		if r.Level == "warning" {
			level = sessionv1.Notice_LEVEL_WARNING
		}
		for _, event := range output(level, cmp.Or(r.Content.text(), r.Text)) {
			s.emit(event)
		}
	case "session_state_changed", "thinking_tokens", "task_progress", "task_updated", "task_notification",
		"hook_started", "hook_progress", "hook_response", "permission_denied", "memory_recall", "files_persisted":
	default:
		s.unknown(r)
	}
}

func (s *stream) status(r *streamRecord) {
	if r.PermissionMode != "" {
		s.session.Describe(func(agent *sessionv1.Agent) { agent.PermissionMode = r.PermissionMode })
	}
	if r.CompactError != "" {
		s.session.Notice(sessionv1.Notice_LEVEL_ERROR, "Compaction failed: "+r.CompactError)
	}
	if r.Status == "compacting" {
		s.doing(adapt.Compacting)
	}
}

func (s *stream) result(r *streamRecord) {
	reason, message := r.ending(s.agent.turn.Swap(idle) == interrupted)
	switch {
	case reason == sessionv1.TurnEnd_REASON_ERROR:
		// An error can come with no turn, when the agent fails to start.
		s.session.StartTurn()
	case !s.replied && r.Result != "" && !r.IsError:
		s.emit(s.finish("", sessionv1.Draft_KIND_REPLY, r.Result))
	}
	if s.failure == message {
		s.failure = ""
	}
	s.showFailure()
	s.session.Describe(func(agent *sessionv1.Agent) { r.account(agent, s.context) })
	s.replied = false
	s.abandonDrafts("")
	s.endTurn(reason, message)
}

func (r *streamRecord) ending(interruptSent bool) (sessionv1.TurnEnd_Reason, string) {
	message := r.Result
	for _, problem := range append(r.Errors, r.Error) {
		message = strings.TrimSpace(message + "\n" + string(problem))
	}
	switch {
	case strings.HasPrefix(r.TerminalReason, "aborted"):
		return sessionv1.TurnEnd_REASON_INTERRUPTED, ""
	case interruptSent && r.TerminalReason == "":
		// A program that gives no reason is taken to have obeyed, and keeps its error.
		if !r.IsError {
			message = ""
		}
		return sessionv1.TurnEnd_REASON_INTERRUPTED, message
	case strings.HasPrefix(r.Subtype, "error_max_"), r.IsError && isCutOff(message):
		return sessionv1.TurnEnd_REASON_CUT_OFF, cmp.Or(message, r.Subtype)
	case r.IsError, strings.HasPrefix(r.Subtype, "error"):
		return sessionv1.TurnEnd_REASON_ERROR, cmp.Or(message, r.TerminalReason, r.Subtype)
	case r.StopReason == "max_tokens":
		return sessionv1.TurnEnd_REASON_CUT_OFF, ""
	}
	return sessionv1.TurnEnd_REASON_DONE, ""
}

func isCutOff(failure string) bool { return strings.Contains(failure, "output token maximum") }

// account updates the usage. The cost and modelUsage are running totals, and
// usage is this turn's alone.
func (r *streamRecord) account(agent *sessionv1.Agent, context uint64) {
	before := agent.GetUsage()
	usage := &sessionv1.Usage{CostUsd: before.GetCostUsd(), ContextTokens: context}
	if r.Cost != nil {
		usage.CostUsd = *r.Cost
	}
	usage.ContextWindow = cmp.Or(r.ModelUsage[agent.GetModel()].ContextWindow, before.GetContextWindow())
	for _, m := range r.ModelUsage {
		tokens{m.InputTokens, m.OutputTokens, m.CacheReadInputTokens, m.CacheCreationInputTokens}.addTo(usage)
	}
	if len(r.ModelUsage) == 0 {
		tokens{before.GetInputTokens(), before.GetOutputTokens(), before.GetCacheReadTokens(), before.GetCacheWriteTokens()}.addTo(usage)
		r.Usage.addTo(usage)
	}
	agent.Usage = usage
}
