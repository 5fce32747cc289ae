// Package export writes a session as a document. Whatever an agent or a guest
// wrote stays text in it.
package export

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const timeFormat = "2006-01-02 15:04:05 UTC"

// A Session gathers events for a document.
type Session struct {
	id    string
	fold  transcript.Transcript
	state *sessionv1.State
	first *sessionv1.Event
}

// New returns a session with no events.
func New(id string) *Session { return &Session{id: id} }

// Add takes the next event.
func (s *Session) Add(event *sessionv1.Event) {
	s.fold.Apply(event)
	s.state, s.first = cmp.Or(event.GetState(), s.state), cmp.Or(s.first, event)
}

// A Document is what the formats have in common. Its texts hold no control characters.
type Document struct {
	Title, About string
	Blocks       []Block
}

// A Block is one thing that happened.
type Block struct {
	Kind    transcript.Kind
	Nested  bool // a subagent's
	Heading string
	// Prose is Markdown, and Exact is shown to the letter.
	Prose string
	Exact []string
}

func (s *Session) document(blocks []Block) Document {
	about := []string{"Session " + s.id, timeOf(s.first).Format(timeFormat)}
	if agent := s.state.GetAgent(); agent.GetName() != "" {
		about = append(about, agent.GetName()+" "+agent.GetModel())
	}
	if s.first.GetSeq() > 1 {
		about = append(about, fmt.Sprintf("the events before number %d were no longer kept", s.first.GetSeq()))
	}
	return Document{Title: tui.Line(cmp.Or(s.state.GetTitle(), "Perch session")), About: tui.Line(strings.Join(about, " · ")), Blocks: blocks}
}

// Transcript returns the whole conversation.
func (s *Session) Transcript() Document {
	var blocks []Block
	for _, item := range s.fold.Items() {
		block := blockOf(item)
		block.Kind, block.Nested, block.Prose = item.Kind, item.Parent != "", tui.Text(block.Prose)
		if item.Event.GetShortened() || item.Outcome.GetShortened() {
			block.Heading += " (shortened)"
		}
		block.Heading = tui.Line(block.Heading)
		blocks = append(blocks, block)
	}
	return s.document(blocks)
}

func blockOf(item *transcript.Item) Block {
	switch event := item.Event; item.Kind {
	case transcript.Prompt:
		heading := cmp.Or(event.GetPrompt().GetSender().GetName(), "At the terminal") + ", " + timeOf(event).Format(timeFormat)
		if item.Status != transcript.Done {
			heading += " (" + string(item.Status) + ")"
		}
		return Block{Heading: heading, Prose: item.Text(), Exact: attachments(event.GetPrompt().GetAttachments())}
	case transcript.Reply:
		return Block{Heading: "Agent", Prose: item.Text()}
	case transcript.Thinking:
		return Block{Heading: "Thinking", Prose: item.Text()}
	case transcript.Tool:
		call, result := event.GetToolCall(), item.Outcome.GetToolResult()
		exact := callTexts(call)
		if len(call.GetDiffs()) == 0 {
			exact = append(exact, diffs(result.GetDiffs())...)
		}
		if output := tui.Text(item.Text()); output != "" {
			exact = append(exact, output)
		}
		return Block{Heading: cmp.Or(call.GetName(), "Tool") + " (" + string(item.Status) + ")", Exact: append(exact, attachments(result.GetAttachments())...)}
	case transcript.Request:
		return decisionOf(item).block()
	default:
		return Block{Heading: "Note", Prose: tui.Style{}.Remark(event)}
	}
}

func callTexts(call *sessionv1.ToolCall) (texts []string) {
	if call.GetSubject() != "" {
		texts = append(texts, tui.Command(call.GetSubject()))
	}
	if call.GetInputJson() != "" && tui.NeedsInput(call) {
		texts = append(texts, tui.Command(call.GetInputJson()))
	}
	return append(texts, diffs(call.GetDiffs())...)
}

func diffs(changes []*sessionv1.FileDiff) (texts []string) {
	for _, change := range changes {
		texts = append(texts, tui.Text(change.GetPath()+"\n"+change.GetPatch()))
	}
	return texts
}

func attachments(files []*sessionv1.Attachment) (texts []string) {
	for _, file := range files {
		texts = append(texts, tui.Line("attachment: "+file.GetName()+" "+file.GetMediaType()))
	}
	return texts
}

func timeOf(event *sessionv1.Event) time.Time { return time.UnixMilli(event.GetTimeUnixMs()).UTC() }
