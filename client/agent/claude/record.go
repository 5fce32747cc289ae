package claude

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A record is a line of the stream or of a transcript, as far as the two agree.
// Where they spell a field differently, it is here twice.
type record struct {
	Type, Subtype string
	UUID          string
	Message       message
	Content       content
	Error         adapt.Problem

	// A subagent's records have at least one of these.
	ParentCall  string `json:"parent_tool_use_id"`
	Agent       string `json:"agent_id"`
	StoredAgent string `json:"agentId"`
	IsSidechain bool

	// These mark what was not said by a person or the model.
	IsMeta, IsSynthetic, IsCompactSummary bool
	Origin                                origin
	APIError                              bool `json:"is_api_error_message"`
	StoredAPIError                        bool `json:"isApiErrorMessage"`

	ToolOutcome       toolOutcome `json:"tool_use_result"`
	StoredToolOutcome toolOutcome `json:"toolUseResult"`
}

// An origin says where a prompt came from.
type origin struct{ Kind, Name string }

func (o origin) isPerson() bool {
	return o.Kind == "" || o.Kind == "human" || o.Kind == "plugin" && o.Name == pluginName
}

type message struct {
	ID, Model  string
	Content    content
	StopReason string `json:"stop_reason"`
	Usage      tokens
}

// UnmarshalJSON also takes a bare string, which is how some records explain
// themselves.
func (m *message) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return m.Content.UnmarshalJSON(data)
	}
	type fields message
	adapt.Decode(data, (*fields)(m))
	return nil
}

type tokens struct {
	Input      uint64 `json:"input_tokens"`
	Output     uint64 `json:"output_tokens"`
	CacheRead  uint64 `json:"cache_read_input_tokens"`
	CacheWrite uint64 `json:"cache_creation_input_tokens"`
}

func (t tokens) total() uint64 { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

func (t tokens) addTo(usage *sessionv1.Usage) {
	usage.InputTokens += t.Input
	usage.OutputTokens += t.Output
	usage.CacheReadTokens += t.CacheRead
	usage.CacheWriteTokens += t.CacheWrite
}

// content is a list of blocks. A string stands for one block of text.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*c = content{{Type: "text"}}
		adapt.Decode(data, &(*c)[0].Text)
	case '{':
		*c = content{{}}
		adapt.Decode(data, &(*c)[0])
	default:
		adapt.Decode(data, (*[]block)(c))
	}
	return nil
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (c content) attachments() (files []*sessionv1.Attachment) {
	for _, b := range c {
		if b.Source.Type != "base64" {
			continue
		}
		if data, err := base64.StdEncoding.DecodeString(b.Source.Data); err == nil {
			files = append(files, &sessionv1.Attachment{MediaType: b.Source.MediaType, Data: data})
		}
	}
	return files
}

type block struct {
	Type           string
	Text, Thinking string
	Source         source

	ID, Name string
	Input    json.RawMessage

	CallID  string `json:"tool_use_id"`
	Content content
	IsError bool `json:"is_error"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

// object is JSON on its way to the agent.
type object = map[string]any
