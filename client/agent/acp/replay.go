package acp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"uuid"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// sources gives events ids that are the same live and in a replay. ACP has none
// for a reply, so that is its masked text and how often it has been said.
type sources struct {
	session      *client.Session
	conversation sdk.SessionId
	said         map[uuid.UUID]int
}

func newSources(session *client.Session, conversation sdk.SessionId) sources {
	return sources{session: session, conversation: conversation, said: map[uuid.UUID]int{}}
}

func (s *sources) of(event *sessionv1.Event) string {
	content := s.session.Masked(strings.TrimSpace(event.GetReply().GetText()))
	if call := event.GetToolCall(); call != nil {
		content = call.GetId()
	}
	if content == "" {
		return ""
	}
	key := uuidset.Key(string(s.conversation) + "\n" + content)
	s.said[key]++
	return fmt.Sprint(key, "/", s.said[key])
}

// A replay gathers the turns of a loaded conversation that follow the last one
// which the session has.
type replay struct {
	session *client.Session
	// continued says that the session has some of the conversation.
	continued bool
	// heard is when the agent last added to it.
	heard time.Time

	events []*sessionv1.Event
	size   int
	// trimmed is set once the oldest events have made room.
	trimmed bool
	// known is set from an event that the session has to the end of its turn.
	known bool
	// message is the id of the last prompt.
	message sdk.MessageId
}

func (r *replay) add(event *sessionv1.Event) {
	switch {
	case event.GetSourceId() != "" && r.session.Mirrored(event.GetSourceId()):
		r.known, r.events, r.size, r.trimmed = true, nil, 0, false
		return
	case event.GetPrompt() != nil:
		r.known = false
		if r.onlyAPrompt() {
			r.events, r.size = nil, 0
		}
	case r.known:
		return
	}
	r.events, r.size = append(r.events, event), r.size+proto.Size(event)
	for r.size > limits.AgentLine {
		r.size -= proto.Size(r.events[0])
		r.events[0], r.events, r.trimmed = nil, r.events[1:], true
	}
}

// onlyAPrompt reports whether all that is new is a prompt with no reply or tool call.
// That is one of the session's own, whose turn failed or was interrupted.
func (r *replay) onlyAPrompt() bool {
	return r.continued && len(r.events) > 0 && r.events[0].GetPrompt() != nil &&
		!slices.ContainsFunc(r.events, func(event *sessionv1.Event) bool { return event.GetSourceId() != "" })
}

func (r *replay) prompt(params json.RawMessage) {
	var chunk struct {
		Update struct {
			MessageID sdk.MessageId
			Content   struct {
				Text        string
				Annotations struct{ Audience []string }
			}
		}
	}
	adapt.Decode(params, &chunk)
	id, text, audience := chunk.Update.MessageID, chunk.Update.Content.Text, chunk.Update.Content.Annotations.Audience
	if text = withoutGeminisOwn(text); text == "" || len(audience) > 0 && !slices.Contains(audience, "user") {
		return
	}
	if last := len(r.events) - 1; id != "" && id == r.message && last >= 0 && r.events[last].GetPrompt() != nil {
		r.events[last].GetPrompt().Text += text
		r.size += len(text)
		return
	}
	r.message = id
	r.add(adapt.Prompt(text, nil))
}

// finish imports the turns.
func (r *replay) finish(conversation sdk.SessionId) {
	if r.trimmed {
		adapt.Warner(r.session)(fmt.Sprintf("Only the last %d MiB of the earlier conversation follow.", limits.AgentLine>>20))
	}
	if len(r.events) > 0 && !r.onlyAPrompt() {
		r.session.Import(string(conversation), slices.Values(r.events))
	}
}
