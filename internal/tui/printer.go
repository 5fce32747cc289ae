package tui

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Printer writes a session as plain text, top to bottom, never redrawing. It
// is not safe for concurrent use.
type Printer struct {
	page page
	// streamed holds what drafts have shown of each unfinished item, so that the
	// finished event adds only the rest.
	streamed map[string]*strings.Builder
	// streaming is the item whose block is the last on the page, if any.
	streaming string
}

// NewPrinter returns a printer that buffers its output until Flush.
func NewPrinter(w io.Writer, style Style) *Printer {
	return &Printer{page: page{out: bufio.NewWriter(w), style: style}, streamed: map[string]*strings.Builder{}}
}

// Flush writes out what has been printed.
func (p *Printer) Flush() error { return p.page.out.Flush() }

// Aside prints text of Perch's own, as it is, between two blocks.
func (p *Printer) Aside(text string) { p.block(look{}, text) }

// Reset marks the place where the session's history starts over.
func (p *Printer) Reset(cause error) {
	clear(p.streamed)
	p.block(noticeLook(yellow), "Starting over: "+Text(cause.Error()))
}

// Draft prints a piece of an unfinished item, if it extends what is shown.
func (p *Printer) Draft(draft *sessionv1.Draft) {
	if !p.page.style.Live {
		return
	}
	id := draft.GetItemId()
	shown := cmp.Or(p.streamed[id], &strings.Builder{})
	piece := draft.GetText()
	if draft.GetOffset() != uint64(shown.Len()) {
		// A host restates an item from its start whenever somebody joins.
		var restated bool
		if piece, restated = strings.CutPrefix(piece, shown.String()); !restated || draft.GetOffset() != 0 {
			return
		}
	}
	p.streamed[id] = shown
	shown.WriteString(piece)
	p.extend(id, nestUnder(draft.GetParentId(), textLook(draft.GetKind())), piece)
}

// Event prints an event. It steps over those that say nothing to a reader.
func (p *Printer) Event(event *sessionv1.Event) {
	show := func(with look, text string) { p.block(nestUnder(event.GetParentId(), with), text) }
	finish := func(id string, kind sessionv1.Draft_Kind, text string) {
		p.finish(id, nestUnder(event.GetParentId(), textLook(kind)), text)
	}
	switch body := event.GetBody().(type) {
	case *sessionv1.Event_Prompt:
		show(look{"> ", "  ", bold}, PromptText(body.Prompt))
	case *sessionv1.Event_Reply:
		finish(body.Reply.GetItemId(), sessionv1.Draft_KIND_REPLY, body.Reply.GetText())
	case *sessionv1.Event_Thinking:
		finish(body.Thinking.GetItemId(), sessionv1.Draft_KIND_THINKING, body.Thinking.GetText())
	case *sessionv1.Event_ToolCall:
		show(look{"* ", "  ", cyan}, callText(body.ToolCall))
	case *sessionv1.Event_ToolResult:
		finish(body.ToolResult.GetCallId(), sessionv1.Draft_KIND_TOOL_OUTPUT, body.ToolResult.GetOutput())
		if body.ToolResult.GetIsError() {
			show(look{"  ", "  ", red}, "failed")
		}
	case *sessionv1.Event_Request:
		show(look{"? ", "  ", yellow}, requestText(event))
	case *sessionv1.Event_Resolution:
		show(resolutionText(body.Resolution))
	default:
		if with, text := noticeText(event); text != "" {
			show(noticeLook(with), Text(text))
		}
	}
	if event.GetTurnEnd() != nil || event.GetEnd() != nil {
		clear(p.streamed)
	}
}

func (p *Printer) block(with look, text string) {
	p.streaming = ""
	p.page.block(with, text)
}

func (p *Printer) extend(id string, with look, piece string) {
	if piece == "" {
		return
	}
	if p.streaming == "" || p.streaming != id {
		p.page.begin(with)
	}
	p.streaming = id
	p.page.write(Text(piece))
}

func (p *Printer) finish(id string, with look, text string) {
	if shown := p.streamed[id]; shown != nil {
		delete(p.streamed, id)
		if rest, ok := strings.CutPrefix(text, shown.String()); ok {
			p.extend(id, with, rest)
			text = ""
		}
	}
	p.block(with, Text(text))
}

func nestUnder(parentID string, with look) look {
	if parentID != "" {
		return with.nested()
	}
	return with
}

func textLook(kind sessionv1.Draft_Kind) look {
	switch kind {
	case sessionv1.Draft_KIND_THINKING:
		return look{"~ ", "  ", faint}
	case sessionv1.Draft_KIND_TOOL_OUTPUT:
		return look{"  │ ", "  │ ", plain}
	default:
		return look{"  ", "  ", plain}
	}
}

func noticeLook(with ink) look { return look{"- ", "  ", with} }

// PromptText returns a prompt, inert, with the guest who sent it and its attachments.
func PromptText(prompt *sessionv1.Prompt) string {
	text := Text(prompt.GetText())
	if sender := prompt.GetSender(); sender != nil && sender.GetRole() != relayv1.Role_ROLE_OWNER {
		text = "(" + cmp.Or(Line(sender.GetName()), "a guest") + ") " + text
	}
	for _, attachment := range prompt.GetAttachments() {
		text += "\n[attached: " + Line(attachment.GetName()) + "]"
	}
	return text
}

// Remark returns what Perch has to say about an event, if anything: inert, and
// in its colour.
func (s Style) Remark(event *sessionv1.Event) string {
	if resolution := event.GetResolution(); resolution != nil {
		with, text := resolutionText(resolution)
		return s.paint(with.ink, text)
	}
	with, text := noticeText(event)
	return s.paint(with, Text(text))
}

// noticeText returns what Perch has to say about an event, if anything.
func noticeText(event *sessionv1.Event) (ink, string) {
	switch body := event.GetBody().(type) {
	case *sessionv1.Event_Notice:
		inks := map[sessionv1.Notice_Level]ink{sessionv1.Notice_LEVEL_WARNING: yellow, sessionv1.Notice_LEVEL_ERROR: red}
		return cmp.Or(inks[body.Notice.GetLevel()], faint), body.Notice.GetText()
	case *sessionv1.Event_Receipt:
		switch body.Receipt.GetStatus() {
		case sessionv1.Receipt_STATUS_REFUSED:
			return faint, because("A command was refused", body.Receipt.GetMessage())
		case sessionv1.Receipt_STATUS_UNKNOWN:
			return yellow, because("A command may not have reached the agent", body.Receipt.GetMessage())
		}
	case *sessionv1.Event_TurnEnd:
		switch body.TurnEnd.GetReason() {
		case sessionv1.TurnEnd_REASON_INTERRUPTED:
			return yellow, because("Interrupted", body.TurnEnd.GetMessage())
		case sessionv1.TurnEnd_REASON_ERROR:
			return red, because("The turn failed", body.TurnEnd.GetMessage())
		case sessionv1.TurnEnd_REASON_CUT_OFF:
			return yellow, because("The turn was cut off", body.TurnEnd.GetMessage())
		}
	case *sessionv1.Event_Retry:
		return yellow, because(fmt.Sprintf("Trying the model again (attempt %d)", body.Retry.GetAttempt()), body.Retry.GetError())
	case *sessionv1.Event_Divider:
		return faint, cmp.Or(body.Divider.GetText(), "Conversation "+Word(body.Divider.GetKind(), "KIND_"))
	case *sessionv1.Event_End:
		if code := body.End.GetExitCode(); code != 0 {
			return red, because(fmt.Sprintf("Session ended with status %d", code), body.End.GetMessage())
		}
		return faint, because("Session ended", body.End.GetMessage())
	}
	return plain, ""
}

func because(what, why string) string {
	if why == "" {
		return what
	}
	return what + ": " + why
}

// Word turns a value of the protocol, such as STATUS_IDLE, into "idle".
func Word(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}
