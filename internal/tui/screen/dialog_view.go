package screen

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/internal/tui"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// dialogView draws the dialog in about height lines, and places the cursor if
// it has a field. A request that does not fit scrolls, and says so.
func (m *model) dialogView(height int) ([]string, *tea.Cursor) {
	d, width := m.dialog, m.width-2
	if d.body == nil || d.bodyWidth != width {
		d.body, d.bodyWidth = d.drawBody(width), width
	}
	head := append([]string{d.title()}, wrap(yellow.paint(d.warnings()), width)...)
	controls, cursor := m.controls(width, max(height/2, 3))

	d.inView = min(len(d.body), max(height-len(head)-1-len(controls), 1))
	d.scroll(0)
	var more string
	if below := len(d.body) - d.offset - d.inView; below > 0 {
		more = (bold | yellow).paint(fmt.Sprintf("↓ %d more lines: pgdown", below))
	} else if d.offset > 0 {
		more = faint.paint(fmt.Sprintf("↑ %d lines above: pgup", d.offset))
	}
	lines := slices.Concat(head, d.body[d.offset:d.offset+d.inView], []string{more}, controls)
	if cursor != nil {
		cursor.X, cursor.Y = cursor.X+2, cursor.Y+len(lines)-len(controls)
	}
	return indent(yellow.paint("┃ "), lines), cursor
}

func (d *dialog) title() string {
	request := d.request()
	title := "The agent asks"
	switch name := tui.Line(request.GetCall().GetName()); {
	case d.question() != nil:
		title = dotted(fmt.Sprintf("Question %d of %d", len(d.selections)+1, len(request.GetQuestions())), tui.Line(d.question().GetHeader()))
	case len(d.selections) > 0:
		title = "Send these answers?"
	case request.GetKind() == sessionv1.Request_KIND_PLAN:
		title = "Go ahead with this plan?"
	case name != "":
		title = "Allow " + name + "?"
	}
	var subagent, others string
	if d.event.GetParentId() != "" {
		subagent = "from a subagent"
	}
	if d.others > 0 {
		others = fmt.Sprintf("%d more waiting", d.others)
	}
	return dotted(bold.paint(title), subagent, others)
}

func (d *dialog) warnings() string {
	var warnings []string
	if !d.known() {
		warnings = append(warnings, "This kind of request is newer than this perch, which can only decline it.")
	}
	if d.event.GetShortened() {
		warnings = append(warnings, "Shortened: the middle of this request is left out.")
	}
	if d.event.GetMasked() {
		warnings = append(warnings, "Masked: something that looks like a secret is hidden.")
	}
	return strings.Join(warnings, "\n")
}

func (d *dialog) drawBody(width int) (lines []string) {
	request := d.request()
	switch {
	case d.question() != nil:
		return wrap(tui.Text(d.question().GetText()), width)
	case len(d.selections) > 0:
		return answerLines(request, d.selections, width)
	case request.GetKind() == sessionv1.Request_KIND_PLAN:
		return markdown(request.GetText(), width)
	}
	call := request.GetCall()
	lines = verbatim(bold, tui.Command(call.GetSubject()), width)
	if tui.NeedsInput(call) {
		input := call.GetInputJson()
		if indented := new(bytes.Buffer); json.Indent(indented, []byte(input), "", "  ") == nil {
			input = indented.String()
		}
		lines = append(lines, verbatim(plain, tui.Command(input), width)...)
	}
	lines = append(lines, diffLines(call.GetDiffs(), call.GetSubject(), width)...)
	lines = append(lines, wrap(tui.Text(request.GetText()), width)...)
	for _, question := range request.GetQuestions() {
		lines = append(lines, wrap(tui.Text(question.GetText()), width)...)
	}
	return lines
}

// controls draws the menu, in about height lines, or what stands in its place.
func (m *model) controls(width, height int) (lines []string, _ *tea.Cursor) {
	d := m.dialog
	if why := cmp.Or(m.barred(relayv1.Role_ROLE_APPROVE), d.waiting); why != "" {
		return wrap(faint.paint(why), width), nil
	}
	if d.field != nil {
		lines, cursor := d.field.view(width)
		if cursor != nil {
			cursor.Y++
		}
		return append([]string{bold.paint(d.caption)}, lines...), cursor
	}
	with := plain
	if !d.focused {
		with = faint
	}
	lines = d.draw(m.menu(), with, width, height)
	if !d.focused && (d.setAside || !m.box.empty()) {
		lines = append(lines, yellow.paint("Keys go to the prompt box. Press tab to answer."))
	}
	return lines, nil
}
