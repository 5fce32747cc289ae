package screen

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A dialog answers one request, of any kind, through a numbered menu.
type dialog struct {
	event    *sessionv1.Event
	appeared time.Time
	others   int // open requests behind this one

	focused bool
	// setAside means that the user has chosen the prompt box over the dialog.
	setAside bool
	chooser
	// waiting says what is on its way to the host, if anything.
	waiting string

	// selections answers the questions so far, and ticked is the next answer.
	selections []*sessionv1.Selection
	ticked     []string

	// While there is a field it replaces the menu, and confirm takes its text.
	field   *box
	caption string
	confirm func(text string)

	// The request as last drawn, and the part of it in sight.
	body           []string
	bodyWidth      int
	offset, inView int
}

func (d *dialog) request() *sessionv1.Request { return d.event.GetRequest() }

func (d *dialog) partial() bool { return d.event.GetShortened() || d.event.GetMasked() }

// known reports whether this version can show all that the request asks.
func (d *dialog) known() bool {
	_, known := sessionv1.Request_Kind_name[int32(d.request().GetKind())]
	return known
}

// question returns the first question with no answer yet, if any.
func (d *dialog) question() *sessionv1.Question {
	if questions := d.request().GetQuestions(); len(d.selections) < len(questions) && d.known() {
		return questions[len(d.selections)]
	}
	return nil
}

func (d *dialog) blur() { d.focused, d.cursor, d.digits = false, -1, "" }

// turnPage starts a menu afresh.
func (d *dialog) turnPage() { d.cursor, d.field, d.body, d.offset = -1, nil, nil, 0 }

func (d *dialog) ask(caption, text string, confirm func(string)) {
	d.field, d.caption, d.confirm = newBox(""), caption, confirm
	d.field.area.SetWidth(d.bodyWidth)
	d.field.update(tea.PasteMsg{Content: text})
}

func (d *dialog) answerQuestion(values ...string) {
	d.selections, d.ticked = append(d.selections, &sessionv1.Selection{Values: slices.Concat(d.ticked, values)}), nil
	d.turnPage()
}

// scroll reports whether the request has more to show that way, and moves there.
func (d *dialog) scroll(by int) bool {
	before := d.offset
	by = max(min(by, d.inView), -d.inView) // No line is skipped.
	d.offset = max(min(d.offset+by, len(d.body)-d.inView), 0)
	return d.offset != before
}

// menu lists what this user can do about the request now.
func (m *model) menu() (entries []entry) {
	d, owner := m.dialog, m.source.role() == relayv1.Role_ROLE_OWNER
	question := d.question()
	if question != nil {
		entries = d.choices(question)
	}
	mayAllow := question == nil && d.known()
	for _, option := range d.request().GetOptions() {
		label := cmp.Or(tui.Line(tui.Command(option.GetLabel())), tui.Word(option.GetKind(), "KIND_"))
		switch kind := option.GetKind(); {
		case kind == sessionv1.Option_KIND_DENY && !m.can(sessionv1.Capability_CAPABILITY_DENIAL_REASON):
			entries = append(entries, entry{label, func() { m.answer(option, &sessionv1.Answer{}) }})
		case kind == sessionv1.Option_KIND_DENY:
			entries = append(entries, entry{label, func() {
				d.ask(label+": tell the agent why, or just press enter", "", func(why string) {
					m.answer(option, &sessionv1.Answer{Message: strings.TrimSpace(why)})
				})
			}})
		case mayAllow && (owner || kind == sessionv1.Option_KIND_ALLOW_ONCE):
			entries = append(entries, entry{label, func() { m.answer(option, &sessionv1.Answer{Selections: d.selections}) }})
		}
	}
	if len(d.selections) > 0 {
		entries = append(entries, entry{"Start over", func() { d.selections, d.ticked = nil, nil; d.turnPage() }})
	}
	once := client.OptionOf(d.request(), sessionv1.Option_KIND_ALLOW_ONCE)
	switch {
	case d.partial():
		// Editing comes after this, or the agent would be given the mask or the gap.
		entries = append(entries, entry{"Show the whole request", m.fetchWhole})
	case owner && once != nil && m.can(sessionv1.Capability_CAPABILITY_EDIT_INPUT) &&
		d.request().GetKind() == sessionv1.Request_KIND_PERMISSION && d.request().GetCall().GetKind() == sessionv1.ToolCall_KIND_COMMAND:
		entries = append(entries, entry{"Edit, then allow", func() { m.edit(once) }})
	}
	return entries
}

func (d *dialog) choices(question *sessionv1.Question) (entries []entry) {
	for _, choice := range question.GetChoices() {
		value := choice.GetLabel()
		label := dotted(tui.Line(value), tui.Line(choice.GetDescription()))
		switch at := slices.Index(d.ticked, value); {
		case !question.GetMultiple():
			entries = append(entries, entry{label, func() { d.answerQuestion(value) }})
		case at < 0:
			entries = append(entries, entry{"[ ] " + label, func() { d.ticked = append(d.ticked, value) }})
		default:
			entries = append(entries, entry{"[x] " + label, func() { d.ticked = slices.Delete(d.ticked, at, at+1) }})
		}
	}
	entries = append(entries, entry{"Type an answer", func() {
		d.ask("Your answer", "", func(text string) {
			if text = strings.TrimSpace(text); text != "" {
				d.answerQuestion(text)
			}
		})
	}})
	if question.GetMultiple() {
		entries = append(entries, entry{"Done choosing", func() {
			if len(d.ticked) > 0 {
				d.answerQuestion()
			}
		}})
	}
	return entries
}

// pressInDialog reports whether a key is the dialog's, and acts on it.
func (m *model) pressInDialog(key tea.KeyPressMsg) bool {
	d, name := m.dialog, key.String()
	switch {
	case d.waiting != "":
		return name == "enter" || isDigit(name)
	case name == "tab":
		d.blur()
		d.setAside = true
		return true
	case d.field == nil:
		return m.pressInMenu(&d.chooser, m.menu(), name)
	case name == "enter":
		d.confirm(d.field.text())
	case name == "esc", name == "ctrl+c":
		d.field, d.cursor = nil, -1
	case name == "pgup", name == "pgdown":
		return false
	default:
		d.field.update(key)
	}
	return true
}

// answer sends the decision, bound to the request as it is shown.
func (m *model) answer(option *sessionv1.Option, answer *sessionv1.Answer) {
	d := m.dialog
	answer.RequestId, answer.OptionId, answer.Digest = d.request().GetId(), option.GetId(), client.Digest(d.request())
	d.waiting = "Sending your answer…"
	m.send(&sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}}, func(err error) {
		if err != nil {
			d.waiting, d.cursor = "", -1
		}
	})
}

func (m *model) edit(allow *sessionv1.Option) {
	command, withCommand, err := editCommand(m.dialog.request().GetCall())
	if err != nil {
		m.note = err.Error()
		return
	}
	m.dialog.ask("Edit the command; enter allows it once", command, func(edited string) {
		if strings.TrimSpace(edited) == "" {
			m.note = "The command is empty; esc goes back."
			return
		}
		m.answer(allow, &sessionv1.Answer{EditedInputJson: withCommand(edited)})
	})
}

func (m *model) fetchWhole() {
	d, whole, seq := m.dialog, m.source.whole, m.dialog.event.GetSeq()
	d.waiting = "Fetching the whole request…"
	m.start(func(ctx context.Context) func(*model) {
		ctx, cancel := context.WithTimeout(ctx, 3*limits.ControlLapse)
		defer cancel()
		event, err := whole(ctx, seq)
		return func(m *model) {
			if d.waiting = ""; err != nil {
				m.note = "Cannot fetch the whole request from the host: " + err.Error()
				return
			}
			d.event = event
			d.turnPage()
		}
	})
}
