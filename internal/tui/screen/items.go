package screen

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	// How many lines a folded card shows of its output, and of its diff.
	foldedOutput = 8
	foldedDiff   = 24
	// maxStreaming is how much of the end of an unfinished item is drawn, since
	// it is drawn again for every piece.
	maxStreaming = 8 << 10
)

// A layout is how items are drawn. Only Perch writes in the first column, so no
// text can pass itself off as a prompt, a tool or a dialog.
type layout struct {
	width    int
	unfolded bool
}

func (l layout) item(item *transcript.Item) []string {
	if item.Parent == "" {
		return l.body(item)
	}
	l.width -= 4
	return indent(faint.paint("  ┆ "), l.body(item))
}

func (l layout) body(item *transcript.Item) []string {
	text, inner := item.Text(), l.width-2
	if !item.Settled() && len(text) > maxStreaming {
		text = "…" + lastBytes(text, maxStreaming)
	}
	switch item.Kind {
	case transcript.Prompt:
		lines := l.fold(wrap(bold.paint(tui.PromptText(item.Event.GetPrompt())), inner), foldedDiff)
		if item.Status != transcript.Done {
			lines = append(lines, wrap(cmp.Or(remark(item.Outcome), faint.paint(string(item.Status))), inner)...)
		}
		return hang(bold.paint("> "), "  ", lines)
	case transcript.Reply:
		return indent("  ", markdown(text, inner))
	case transcript.Thinking:
		return hang(faint.paint("~ "), "  ", l.fold(wrap((faint|italic).paint(tui.Text(strings.TrimSpace(text))), inner), foldedOutput))
	case transcript.Tool:
		return l.card(item, text)
	case transcript.Request:
		return l.decision(item)
	}
	return hang(faint.paint("- "), "  ", wrap(remark(item.Event), inner))
}

func remark(event *sessionv1.Event) string { return tui.Style{Colour: true}.Remark(event) }

func (l layout) card(item *transcript.Item, output string) []string {
	call, edited := item.Call()
	result, inner := item.Outcome.GetToolResult(), l.width-4
	mark := map[transcript.Status]string{
		transcript.Running: yellow.paint("● "), transcript.Done: green.paint("✓ "),
		transcript.Failed: red.paint("✗ "), transcript.Stopped: faint.paint("■ "),
	}[item.Status]
	subject := call.GetSubject()
	if subject == "" && len(call.GetTodos()) == 0 {
		subject = call.GetInputJson()
	}
	title := bold.paint(cmp.Or(tui.Line(call.GetName()), "Tool"))
	if edited {
		title += faint.paint(" (edited)")
	}
	head := hang(mark, "  ", l.fold(wrap(title+" "+tui.Command(subject), l.width-2), 3))

	diffs := result.GetDiffs()
	if len(diffs) == 0 {
		diffs = call.GetDiffs()
	}
	lines := l.fold(diffLines(diffs, call.GetSubject(), inner), foldedDiff)
	for _, todo := range call.GetTodos() {
		box := map[sessionv1.Todo_Status]string{sessionv1.Todo_STATUS_ACTIVE: "[>] ", sessionv1.Todo_STATUS_DONE: "[x] "}[todo.GetStatus()]
		lines = append(lines, hang(cmp.Or(box, "[ ] "), "    ", wrap(tui.Line(todo.GetText()), inner-4))...)
	}
	lines = append(lines, l.fold(verbatim(plain, tui.Text(output), inner), foldedOutput)...)
	for _, attachment := range result.GetAttachments() {
		lines = append(lines, faint.paint("[attached: "+tui.Line(attachment.GetName())+"]"))
	}
	return append(head, indent(faint.paint("  │ "), lines)...)
}

// decision shows how a request closed. An open one is in the dialog.
func (l layout) decision(item *transcript.Item) (lines []string) {
	if item.Status == transcript.Open {
		return nil
	}
	request, resolution, inner := item.Event.GetRequest(), item.Outcome.GetResolution(), l.width-2
	lines = wrap(remark(item.Outcome), inner)
	if request.GetKind() == sessionv1.Request_KIND_PLAN {
		lines = append(lines, l.fold(markdown(request.GetText(), inner), foldedDiff)...)
	}
	lines = append(lines, answerLines(request, resolution.GetSelections(), inner)...)
	if transcript.EditedTo(resolution) != "" {
		lines = append(lines, l.fold(verbatim(faint, "in place of "+tui.Command(request.GetCall().GetSubject()), inner), foldedOutput)...)
	}
	return hang(faint.paint("? "), "  ", lines)
}

func answerLines(request *sessionv1.Request, selections []*sessionv1.Selection, width int) (lines []string) {
	for at, selection := range selections[:min(len(selections), len(request.GetQuestions()))] {
		answer := tui.Line(strings.Join(selection.GetValues(), ", "))
		lines = append(lines, wrap(tui.Line(request.GetQuestions()[at].GetText())+" "+bold.paint(answer), width)...)
	}
	return lines
}

// fold keeps the start and the end of a long block.
func (l layout) fold(lines []string, most int) []string {
	if l.unfolded || len(lines) <= most+1 {
		return lines
	}
	head := (most + 1) / 2
	folded := append(lines[:head:head], faint.paint(fmt.Sprintf("… %d more lines (ctrl+o)", len(lines)-most)))
	return append(folded, lines[len(lines)-(most-head):]...)
}

// diffLines draws diffs, each under its path unless that has been shown.
func diffLines(diffs []*sessionv1.FileDiff, shown string, width int) (lines []string) {
	for _, diff := range diffs {
		if len(diffs) > 1 || diff.GetPath() != shown {
			lines = append(lines, verbatim(bold, tui.Command(diff.GetPath()), width)...)
		}
		lines = append(lines, patchLines(tui.Command(diff.GetPatch()), width)...)
	}
	return lines
}

// patchLines keeps the column of signs clear, so that the rest of a long line
// cannot look like a line of its own.
func patchLines(patch string, width int) (lines []string) {
	for line := range strings.Lines(patch) {
		with := map[byte]ink{'+': green, '-': red, '@': cyan}[line[0]]
		lines = append(lines, hang("", faint.paint("↪"), verbatim(with, line, width-1))...)
	}
	return lines
}
