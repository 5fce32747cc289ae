package codex

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An item is one step of a turn. Its type says which fields it has.
type item struct {
	Type, ID, ClientID, Status string
	Text, Review               string
	// Content is a user's parts, or the raw text of reasoning.
	Content json.RawMessage
	Summary []string

	Command, AggregatedOutput string
	ExitCode                  int
	Changes                   []change

	Server, Tool        string
	Arguments           json.RawMessage
	Result              struct{ Content []struct{ Text string } }
	Error               adapt.Problem
	Query, Path, Prompt string

	ReceiverThreadIDs []string
	AgentThreadID     string
}

type change struct {
	Path, Diff string
	Kind       struct {
		Type     string
		MovePath string `json:"move_path"`
	}
}

// call describes an item that uses a tool, and is nil for any other.
func (it *item) call() *sessionv1.ToolCall {
	call := &sessionv1.ToolCall{Id: it.ID}
	switch it.Type {
	case "commandExecution":
		call.Name, call.Kind, call.Subject = "Shell", sessionv1.ToolCall_KIND_COMMAND, it.Command
	case "fileChange":
		var paths []string
		for _, c := range it.Changes {
			paths, call.Diffs = append(paths, strings.TrimSuffix(c.Path+" → "+c.Kind.MovePath, " → ")), append(call.Diffs, c.diff())
		}
		call.Name, call.Kind, call.Subject = "Edit", sessionv1.ToolCall_KIND_EDIT, strings.Join(paths, ", ")
	case "mcpToolCall", "dynamicToolCall":
		call.Name, call.InputJson = strings.TrimPrefix(it.Server+"."+it.Tool, "."), string(it.Arguments)
	case "webSearch":
		call.Name, call.Kind, call.Subject = "Search", sessionv1.ToolCall_KIND_SEARCH, it.Query
	case "imageView":
		call.Name, call.Kind, call.Subject = "Read", sessionv1.ToolCall_KIND_READ, it.Path
	case "collabAgentToolCall":
		call.Name, call.Kind, call.Subject = it.Tool, sessionv1.ToolCall_KIND_SUBAGENT, it.Prompt
	default:
		return nil
	}
	return call
}

func (c change) diff() *sessionv1.FileDiff {
	switch c.Kind.Type {
	case "add":
		return adapt.Diff(c.Path, "", c.Diff)
	case "delete":
		return adapt.Diff(c.Path, c.Diff, "")
	}
	return adapt.Patch(c.Path, c.Diff)
}

// events translates a completed item. announced says that its tool call is in the
// session already.
func (it *item) events(announced bool) (events []*sessionv1.Event) {
	text := func(kind sessionv1.Draft_Kind, text string) {
		if text != "" {
			events = append(events, adapt.Text(kind, it.ID, text))
		}
	}
	switch call := it.call(); {
	case call != nil:
		if !announced {
			events = append(events, adapt.Call(call))
		}
		events = append(events, adapt.Result(it.result()))
	case it.Type == "userMessage":
		events = append(events, adapt.Prompt(it.said()))
	case it.Type == "agentMessage", it.Type == "plan", it.Type == "exitedReviewMode":
		text(sessionv1.Draft_KIND_REPLY, cmp.Or(it.Text, it.Review))
	case it.Type == "reasoning":
		var raw []string
		adapt.Decode(it.Content, &raw)
		text(sessionv1.Draft_KIND_THINKING, cmp.Or(strings.Join(it.Summary, "\n\n"), strings.Join(raw, "\n\n")))
	case it.Type == "contextCompaction":
		events = append(events, adapt.Divider(sessionv1.Divider_KIND_COMPACTED))
	case it.Error != "":
		events = append(events, adapt.Notice(sessionv1.Notice_LEVEL_ERROR, string(it.Error)))
	}
	return events
}

func (it *item) result() *sessionv1.ToolResult {
	texts := []string{it.AggregatedOutput + string(it.Error)}
	for _, part := range it.Result.Content {
		texts = append(texts, part.Text)
	}
	result := &sessionv1.ToolResult{CallId: it.ID, Output: strings.Join(texts, ""), IsError: it.Status == "failed" || it.ExitCode != 0}
	if it.Status == "declined" {
		result.Output, result.IsError = "Not run: permission was denied.", true
	}
	return result
}

func (it *item) said() (text string, images []*sessionv1.Attachment) {
	var parts []struct{ Text, URL, Path string }
	adapt.Decode(it.Content, &parts)
	var lines []string
	for _, part := range parts {
		mediaType, encoded, inline := strings.Cut(strings.TrimPrefix(part.URL, "data:"), ";base64,")
		if data, err := base64.StdEncoding.DecodeString(encoded); inline && err == nil {
			images = append(images, &sessionv1.Attachment{MediaType: mediaType, Data: data})
		} else {
			lines = append(lines, cmp.Or(part.Text, part.Path, part.URL))
		}
	}
	return strings.Join(lines, "\n"), images
}
