package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// toolInput holds the inputs of the tools that get more than a generic card.
type toolInput struct {
	Command, Description, Pattern, URL, Query, Skill string

	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
	Content      string
	replacement
	Edits []replacement

	Todos   []struct{ Content, Status string }
	Subject string

	Plan      string
	Questions []struct {
		Question, Header string
		MultiSelect      bool
		Options          []struct{ Label, Description string }
	}
}

type replacement struct {
	Old string `json:"old_string"`
	New string `json:"new_string"`
}

func readToolInput(input json.RawMessage) (in toolInput) {
	adapt.DecodeInput(input, &in, "multiSelect")
	return in
}

func toolCall(id, name string, input json.RawMessage) *sessionv1.ToolCall {
	in := readToolInput(input)
	call := &sessionv1.ToolCall{Id: id, Name: name, InputJson: string(input)}
	switch name {
	case "Bash", "PowerShell", "Monitor":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_COMMAND, in.Command
	case "Read":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_READ, in.FilePath
	case "Write":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_EDIT, in.FilePath
		call.Diffs = append(call.Diffs, adapt.Diff(in.FilePath, "", in.Content))
	case "Edit", "MultiEdit":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_EDIT, in.FilePath
		for _, edit := range append(in.Edits, in.replacement) {
			if edit.Old != edit.New {
				call.Diffs = append(call.Diffs, adapt.Diff(in.FilePath, edit.Old, edit.New))
			}
		}
	case "NotebookEdit":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_EDIT, in.NotebookPath
	case "Glob", "Grep", "WebSearch":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_SEARCH, cmp.Or(in.Pattern, in.Query)
	case "WebFetch":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_FETCH, in.URL
	case "Agent", "Task":
		call.Kind, call.Subject = sessionv1.ToolCall_KIND_SUBAGENT, in.Description
	case "TodoWrite":
		call.Kind = sessionv1.ToolCall_KIND_TODO
		for _, todo := range in.Todos {
			call.Todos = append(call.Todos, &sessionv1.Todo{Text: todo.Content, Status: adapt.TodoStatus(todo.Status)})
		}
	case "Skill", "TaskCreate", "ToolSearch":
		call.Subject = cmp.Or(in.Skill, in.Subject, in.Query)
	}
	return call
}

// A toolOutcome is a tool's own account of what it did.
type toolOutcome struct {
	FilePath        string
	StructuredPatch []struct {
		OldStart, OldLines, NewStart, NewLines int
		Lines                                  []string
	}
	// IsAsync marks a subagent that has gone to the background.
	IsAsync bool
	AgentID string

	BackgroundTaskID        string
	BackgroundedByTurnAbort bool
	// StoppedTask is what TaskStop has ended.
	StoppedTask string `json:"task_id"`
}

func toolResult(b block, outcome toolOutcome) *sessionv1.ToolResult {
	result := &sessionv1.ToolResult{CallId: b.CallID, Output: b.Content.text(), IsError: b.IsError, Attachments: b.Content.attachments()}
	if outcome.IsAsync {
		// The result's own text is an instruction to the model.
		result.Output = "Running in the background."
	}
	var patch strings.Builder
	for _, hunk := range outcome.StructuredPatch {
		fmt.Fprintf(&patch, "@@ -%d,%d +%d,%d @@\n%s\n", hunk.OldStart, hunk.OldLines, hunk.NewStart, hunk.NewLines, strings.Join(hunk.Lines, "\n"))
	}
	if patch.Len() > 0 {
		result.Diffs = append(result.Diffs, adapt.Patch(outcome.FilePath, patch.String()))
	}
	return result
}
