package claude

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"uuid"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A translator turns the messages of a conversation into events, whether they
// come from the stream or from a transcript. It does no I/O.
type translator struct {
	skipped *adapt.Skipped
	// parents maps a subagent's id to the tool call that started it.
	parents map[string]string
	// drafts are the blocks that have streamed and have no event yet.
	drafts []openDraft
}

type openDraft struct {
	id, parent string
	kind       sessionv1.Draft_Kind
	index      int
}

func newTranslator(skipped *adapt.Skipped) *translator {
	return &translator{skipped: skipped, parents: map[string]string{}}
}

// parentOf returns the parent id for a record's events.
func (t *translator) parentOf(r *record) string {
	agent := cmp.Or(r.Agent, r.StoredAgent)
	t.link(agent, r.ParentCall)
	if parent := cmp.Or(r.ParentCall, t.parentOfAgent(agent)); parent != "" || !r.IsSidechain {
		return parent
	}
	return "subagent"
}

func (t *translator) parentOfAgent(agent string) string { return cmp.Or(t.parents[agent], agent) }

func (t *translator) link(agent, call string) {
	if agent != "" && call != "" {
		t.parents[agent] = call
	}
}

// draft returns a piece of the block at index in the message that is streaming.
func (t *translator) draft(parent string, kind sessionv1.Draft_Kind, index int, text string) *sessionv1.Draft {
	i := slices.IndexFunc(t.drafts, func(d openDraft) bool { return d.parent == parent && d.kind == kind && d.index == index })
	if i < 0 {
		i, t.drafts = len(t.drafts), append(t.drafts, openDraft{id: uuid.New().String(), parent: parent, kind: kind, index: index})
	}
	return &sessionv1.Draft{ItemId: t.drafts[i].id, Kind: kind, ParentId: parent, Text: text}
}

// finish returns the event for a whole block. Blocks finish in the order in
// which they streamed, which is all that ties them to their drafts.
func (t *translator) finish(parent string, kind sessionv1.Draft_Kind, text string) *sessionv1.Event {
	var id string
	if i := slices.IndexFunc(t.drafts, func(d openDraft) bool { return d.parent == parent && d.kind == kind }); i >= 0 {
		id = t.drafts[i].id
		t.drafts = slices.Delete(t.drafts, i, i+1)
	}
	return adapt.Text(kind, id, text)
}

func (t *translator) abandonDrafts(parent string) {
	t.drafts = slices.DeleteFunc(t.drafts, func(d openDraft) bool { return d.parent == parent })
}

// events translates a record of type user or assistant.
func (t *translator) events(r *record) (events []*sessionv1.Event) {
	parent := t.parentOf(r)
	switch {
	case r.Type == "user":
		events = t.user(r, parent)
	case r.APIError || r.StoredAPIError:
		events = append(events, adapt.Notice(sessionv1.Notice_LEVEL_ERROR, cmp.Or(r.Message.Content.text(), string(r.Error))))
	default:
		events = t.assistant(r, parent)
	}
	for _, event := range events {
		event.ParentId = parent
	}
	return events
}

func (t *translator) assistant(r *record, parent string) (events []*sessionv1.Event) {
	for _, b := range r.Message.Content {
		switch b.Type {
		case "text":
			if b.Text != "" {
				events = append(events, t.finish(parent, sessionv1.Draft_KIND_REPLY, b.Text))
			}
		case "thinking", "redacted_thinking":
			if b.Thinking != "" {
				events = append(events, t.finish(parent, sessionv1.Draft_KIND_THINKING, b.Thinking))
			}
		case "tool_use":
			events = append(events, adapt.Call(toolCall(b.ID, b.Name, b.Input)))
		default:
			t.skipped.Add(b.Type)
		}
	}
	if r.Error != "" {
		events = append(events, adapt.Notice(sessionv1.Notice_LEVEL_ERROR, string(r.Error)))
	}
	return events
}

func (t *translator) user(r *record, parent string) (events []*sessionv1.Event) {
	for _, b := range r.Message.Content {
		if b.Type == "tool_result" {
			outcome := r.ToolOutcome
			if outcome.FilePath == "" && outcome.AgentID == "" {
				outcome = r.StoredToolOutcome
			}
			t.link(outcome.AgentID, b.CallID)
			events = append(events, adapt.Result(toolResult(b, outcome)))
		}
	}
	// Text beside a tool result is a reminder for the model.
	if len(events) > 0 || r.IsMeta || r.IsSynthetic || r.IsCompactSummary || !r.Origin.isPerson() {
		return events
	}
	text, files := r.Message.Content.text(), r.Message.Content.attachments()
	switch {
	case text == "" && files == nil, isInterruptMark(text):
	case parent == "":
		return said(text, files)
	case r.ParentCall == "" && t.parents[cmp.Or(r.Agent, r.StoredAgent)] == "":
		// No tool call shows what this subagent was asked to do.
		events = append(events, adapt.Notice(sessionv1.Notice_LEVEL_INFO, "A subagent was asked: "+text))
	}
	return events
}

func isInterruptMark(text string) bool {
	return text == "[Request interrupted by user]" || text == "[Request interrupted by user for tool use]"
}

// said translates text in the user's place, where Claude Code also records its
// own commands and their output, in tags.
func said(text string, files []*sessionv1.Attachment) []*sessionv1.Event {
	tag, _, _ := strings.Cut(text, ">")
	switch tag {
	case "<command-name", "<command-message":
		return []*sessionv1.Event{adapt.Prompt(strings.TrimSpace(tagged(text, "command-name")+" "+tagged(text, "command-args")), nil)}
	case "<bash-input":
		return []*sessionv1.Event{adapt.Prompt("!"+tagged(text, "bash-input"), nil)}
	case "<local-command-stdout", "<bash-stdout":
		return output(sessionv1.Notice_LEVEL_INFO, tagged(text, tag[1:])+"\n"+tagged(text, "bash-stderr"))
	case "<local-command-stderr":
		return output(sessionv1.Notice_LEVEL_ERROR, tagged(text, tag[1:]))
	case "<local-command-caveat", "<task-notification", "<system-reminder":
		return nil
	}
	return []*sessionv1.Event{adapt.Prompt(text, files)}
}

func tagged(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inside, _, _ := strings.Cut(rest, "</"+tag+">")
	return inside
}

func output(level sessionv1.Notice_Level, text string) []*sessionv1.Event {
	colours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	if text = strings.TrimSpace(colours.ReplaceAllString(text, "")); text == "" {
		return nil
	}
	return []*sessionv1.Event{adapt.Notice(level, text)}
}
