package export

import (
	"cmp"
	"time"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const timeFormat = "2006-01-02 15:04:05 UTC"

// A block is one thing that happened. Its texts hold no control characters.
type block struct {
	Kind    transcript.Kind
	Nested  bool // a subagent's
	Heading string
	// Prose is Markdown, and Exact is shown to the letter.
	Prose string
	Exact []string
}

func blockOf(item *transcript.Item) block {
	b := bodyOf(item)
	if item.Event.GetShortened() || item.Outcome.GetShortened() {
		b.Heading += " (shortened)"
	}
	b.Kind, b.Nested, b.Heading, b.Prose = item.Kind, item.Parent != "", tui.Line(b.Heading), tui.Text(b.Prose)
	return b
}

func bodyOf(item *transcript.Item) block {
	switch event := item.Event; item.Kind {
	case transcript.Prompt:
		heading := cmp.Or(event.GetPrompt().GetSender().GetName(), "At the terminal") + ", " + timeOf(event).Format(timeFormat)
		if item.Status != transcript.Done {
			heading += " (" + string(item.Status) + ")"
		}
		return block{Heading: heading, Prose: item.Text(), Exact: attachments(event.GetPrompt().GetAttachments())}
	case transcript.Reply:
		return block{Heading: "Agent", Prose: item.Text()}
	case transcript.Thinking:
		return block{Heading: "Thinking", Prose: item.Text()}
	case transcript.Tool:
		call, edited := item.Call()
		result, status, exact := item.Outcome.GetToolResult(), string(item.Status), callTexts(call)
		if edited {
			status = "edited, " + status
		}
		if len(call.GetDiffs()) == 0 {
			exact = append(exact, diffs(result.GetDiffs())...)
		}
		if output := tui.Text(item.Text()); output != "" {
			exact = append(exact, output)
		}
		return block{Heading: cmp.Or(call.GetName(), "Tool") + " (" + status + ")", Exact: append(exact, attachments(result.GetAttachments())...)}
	case transcript.Request:
		return decisionOf(item).block()
	default:
		return block{Heading: "Note", Prose: tui.Style{}.Remark(event)}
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
