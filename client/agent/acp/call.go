package acp

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A call is a tool call with all its patches so far.
type call struct {
	sdk.SessionUpdateToolCall
	announced bool
	streamed  string
}

func (c *call) patch(p sdk.ToolCallUpdate) {
	c.ToolCallId, c.Name = p.ToolCallId, cmp.Or(p.Name.Ptr(), c.Name)
	set(&c.Title, p.Title)
	set(&c.Kind, p.Kind)
	set(&c.Status, p.Status)
	set(&c.Content, p.Content)
	set(&c.Locations, p.Locations)
	set(&c.RawInput, p.RawInput)
	set(&c.RawOutput, p.RawOutput)
}

func set[T any](field *T, patch sdk.Patch[T]) {
	if given, ok := patch.Value(); ok {
		*field = given
	}
}

// awaitsInput reports whether the model is still writing the call. An event never
// changes, so the call waits for the patch that says what it does.
func (c *call) awaitsInput() bool {
	var input map[string]json.RawMessage
	adapt.Decode(c.RawInput, &input)
	delete(input, "cwd")
	return c.Status == sdk.ToolCallStatusPending && input != nil && len(input) == 0
}

func (c *call) describe() *sessionv1.ToolCall {
	var input struct{ Command, URL string }
	adapt.DecodeInput(c.RawInput, &input)
	described := &sessionv1.ToolCall{
		Id: string(c.ToolCallId), Subject: cmp.Or(input.Command, input.URL, c.Title), InputJson: string(c.RawInput), Diffs: c.outcome().GetDiffs(),
	}
	name := "Tool"
	switch c.Kind {
	case sdk.ToolKindExecute:
		name, described.Kind = "Shell", sessionv1.ToolCall_KIND_COMMAND
	case sdk.ToolKindRead:
		name, described.Kind = "Read", sessionv1.ToolCall_KIND_READ
	case sdk.ToolKindEdit:
		name, described.Kind = "Edit", sessionv1.ToolCall_KIND_EDIT
	case sdk.ToolKindDelete:
		name, described.Kind = "Delete", sessionv1.ToolCall_KIND_EDIT
	case sdk.ToolKindMove:
		name, described.Kind = "Move", sessionv1.ToolCall_KIND_EDIT
	case sdk.ToolKindSearch:
		name, described.Kind = "Search", sessionv1.ToolCall_KIND_SEARCH
	case sdk.ToolKindFetch:
		name, described.Kind = "Fetch", sessionv1.ToolCall_KIND_FETCH
	default:
	}
	if (c.Kind == sdk.ToolKindRead || c.Kind == sdk.ToolKindEdit) && len(c.Locations) == 1 {
		described.Subject = c.Locations[0].Path
	}
	described.Name = cmp.Or(value(c.Name), name)
	return described
}

func (c *call) outcome() *sessionv1.ToolResult {
	result := &sessionv1.ToolResult{CallId: string(c.ToolCallId), IsError: c.Status == sdk.ToolCallStatusFailed}
	var texts []string
	for _, part := range c.Content {
		switch block := value(part.Content).Content; {
		case part.Diff != nil:
			result.Diffs = append(result.Diffs, adapt.Diff(part.Diff.Path, value(part.Diff.OldText), part.Diff.NewText))
		case block.Text != nil:
			texts = append(texts, block.Text.Text)
		case block.Image != nil:
			data, _ := base64.StdEncoding.DecodeString(block.Image.Data)
			result.Attachments = append(result.Attachments, &sessionv1.Attachment{MediaType: block.Image.MimeType, Data: data})
		}
	}
	result.Output = strings.Join(texts, "\n")
	if len(c.Content) == 0 && json.Unmarshal(c.RawOutput, &result.Output) != nil {
		result.Output = string(c.RawOutput)
	}
	return result
}
