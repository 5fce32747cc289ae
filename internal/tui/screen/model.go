package screen

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/transcript"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// settleTime is how long a dialog must have been in sight, and the keyboard
// still, before the dialog takes keys.
const settleTime = 500 * time.Millisecond

// A model is all that a screen shows and decides. It has no clock or goroutine.
type model struct {
	source    Source
	start     func(job)
	submitted <-chan struct{} // closes when the latest command is in line

	// The session.
	history    history
	state      *sessionv1.Event
	seen, head uint64 // the last number applied, and the relay's at the opening
	link       client.LinkStatus
	relaying   *client.HostStatus

	// The user.
	width, height int
	box           *box
	dialog        *dialog
	panel         *panel // while there is one, it hides the dialog and has the keys
	sending       int    // prompts with no receipt yet
	note          string // stays until the next key
	lastKey       time.Time
	dialogClosed  time.Time // when a dialog or a panel that had the keys last closed
	leaving       bool      // the last key was a host's first Ctrl-C
	linkPage      string    // to show once the program has quit
}

func newModel() *model {
	return &model{width: 80, height: 24, history: history{layout: layout{width: 80}}, box: newBox("Say something to the agent")}
}

func (m *model) apply(update client.Update) {
	switch {
	case update.Event != nil:
		event := update.Event
		if m.seen == 0 && event.GetSeq() > 1 {
			m.history.partial = true
		}
		m.seen = event.GetSeq()
		if event.GetState() != nil && m.seen > m.state.GetSeq() {
			m.state = event
		}
		m.history.apply(event)
	case update.Draft != nil:
		m.history.transcript.Draft(update.Draft)
	case update.Opened != nil:
		m.state, m.head = update.Opened.State, update.Opened.Head
		m.history.transcript.Pin(update.Opened.Pinned)
	case update.Reset != nil:
		m.history, m.seen = history{layout: m.history.layout}, 0
		m.note = "Starting over: " + update.Reset.Error()
	case update.Link != nil:
		m.link = *update.Link
	}
}

func (m *model) can(capability sessionv1.Capability) bool {
	return slices.Contains(m.state.GetState().GetAgent().GetCapabilities(), capability)
}

// barred says why this screen cannot do what takes a role, or nothing if it can.
func (m *model) barred(needed relayv1.Role) string {
	switch state, role := m.state.GetState(), m.source.role(); {
	case state.GetStatus() == sessionv1.State_STATUS_ENDED:
		return "The session has ended."
	case state.GetOutboundOnly() && !m.source.hosting:
		return "Outbound-only: the host takes commands only at its own keyboard."
	case role <= relayv1.Role_ROLE_VIEW:
		return "Viewer-only: you can read this session and send nothing."
	case role < needed:
		return "Your link cannot answer requests; that takes the approve role."
	}
	return ""
}

// promptBarred says why there is no prompt box, or nothing if there is one.
func (m *model) promptBarred() string {
	why, state := m.barred(relayv1.Role_ROLE_PROMPT), m.state.GetState()
	if why == "" && state.GetStatus() > sessionv1.State_STATUS_STARTING && !m.can(sessionv1.Capability_CAPABILITY_PROMPT) {
		return "This agent takes no prompts from here. " + strings.Join(state.GetAgent().GetLimitations(), " ")
	}
	return why
}

func (m *model) busy() bool {
	status := m.state.GetState().GetStatus()
	return status == sessionv1.State_STATUS_WORKING || status == sessionv1.State_STATUS_WAITING
}

func (m *model) canInterrupt() bool {
	return m.busy() && m.barred(relayv1.Role_ROLE_PROMPT) == "" && m.can(sessionv1.Capability_CAPABILITY_INTERRUPT)
}

func (m *model) update(msg tea.Msg, now time.Time) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height, m.history.layout.width = msg.Width, msg.Height, msg.Width
		}
	case redraw:
		// Only here, so that a key always goes to what was on the screen.
		m.followRequests(now)
	case tea.PasteMsg:
		if m.lastKey, m.note = now, ""; m.panel != nil {
			m.closePanel()
		}
		if field := m.field(); field != nil {
			if err := field.paste(msg.Content); err != nil {
				m.note = err.Error()
			}
		}
	case tea.KeyPressMsg:
		m.lastKey, m.note = now, ""
		return m.press(msg, now)
	}
	return nil
}

// followRequests keeps the dialog on the oldest open request, and gives it the
// keys once they cannot be meant for the prompt box.
func (m *model) followRequests(now time.Time) {
	var open []*sessionv1.Event
	for _, item := range m.history.transcript.Items() {
		// Until the opening's events are all in, a request may only seem open.
		if item.Status == transcript.Open && m.seen >= m.head {
			open = append(open, item.Event)
		}
	}
	if d := m.dialog; d != nil && (len(open) == 0 || open[0].GetRequest().GetId() != d.request().GetId()) {
		if m.dialog = nil; d.focused {
			m.dialogClosed = now
		}
		if d.field != nil && !d.field.empty() && d.waiting == "" {
			m.note = "The request closed first; what you typed is in the prompt box."
			_ = m.box.paste(d.field.text()) // It fitted a box before.
		}
	}
	if len(open) == 0 {
		return
	}
	if m.dialog == nil {
		m.dialog = &dialog{event: open[0], appeared: now, cursor: -1}
	}
	d := m.dialog
	d.others = len(open) - 1
	if m.answerable(now) && now.Sub(m.lastKey) >= settleTime && m.box.empty() && !d.setAside {
		d.focused = true
	}
}

func (m *model) answerable(now time.Time) bool {
	return m.dialog != nil && m.panel == nil && now.Sub(m.dialog.appeared) >= settleTime && m.barred(relayv1.Role_ROLE_APPROVE) == ""
}

func (m *model) inDialog() bool { return m.dialog != nil && m.dialog.focused }

// field returns the box that text goes to, if any. Text that a dialog has no
// field for was meant for the prompt box, which takes the keys back.
func (m *model) field() *box {
	if m.inDialog() && m.dialog.field != nil && m.dialog.waiting == "" {
		return m.dialog.field
	}
	if m.promptBarred() != "" {
		return nil
	}
	if m.inDialog() {
		m.box.area.InsertString(m.dialog.digits)
		m.dialog.blur()
	}
	return m.box
}

func (m *model) press(key tea.KeyPressMsg, now time.Time) tea.Cmd {
	name, leaving := key.String(), m.leaving
	m.leaving = false
	if m.panel != nil {
		m.pressInPanel(name)
		return nil
	}
	if name == "ctrl+t" {
		m.openPanel()
		return nil
	}
	if m.inDialog() && m.pressInDialog(key) {
		return nil
	}
	// The rest of an answer to a dialog that has just closed is not a prompt.
	late := now.Sub(m.dialogClosed) < settleTime
	switch {
	case name == "ctrl+c":
		return m.leave(leaving)
	case name == "q" && !m.source.hosting && m.promptBarred() != "":
		return tea.Quit
	case name == "ctrl+l" && m.history.invitation.URL != "":
		invitation := m.history.invitation
		m.linkPage = "\n" + invitation.URL + "\n\n" + invitation.Text + "\n" + invitation.QR
		return tea.Quit
	case name == "ctrl+o":
		m.history.layout.unfolded = !m.history.layout.unfolded
	case name == "tab":
		if m.answerable(now) {
			m.dialog.focused = true
		}
	case name == "esc":
		m.interrupt()
	case m.scroll(name):
	case late && m.box.empty() && isDigit(name):
	case name == "enter":
		if !late && m.promptBarred() == "" {
			m.prompt()
		}
	default:
		if field := m.field(); field != nil {
			field.update(key)
		}
	}
	return nil
}

// leave is Ctrl-C. It empties the prompt box first, and asks before it ends an agent.
func (m *model) leave(confirmed bool) tea.Cmd {
	switch {
	case !m.box.empty():
		m.box.clear()
	case m.source.hosting && !confirmed:
		m.leaving, m.note = true, "Press ctrl+c again to stop the agent and end the session."
	default:
		return tea.Quit
	}
	return nil
}

// scroll reports whether a key scrolls, and acts on it. Terminals send the
// mouse wheel as arrows, which leaves the mouse free to select text.
func (m *model) scroll(name string) bool {
	page := max(m.height/2, 1)
	by := map[string]int{"pgup": -page, "pgdown": page}[name]
	if by == 0 && m.box.area.Height() == 1 {
		by = map[string]int{"up": -1, "down": 1}[name]
	}
	switch {
	case by != 0 && m.dialog != nil && m.dialog.scroll(by):
	case by != 0:
		m.history.scroll(by)
	case name == "home" && m.box.empty():
		m.history.toStart()
	case name == "end" && m.box.empty():
		m.history.toEnd()
	default:
		return false
	}
	return true
}

func (m *model) prompt() {
	text := m.box.text()
	if strings.TrimSpace(text) == "" {
		return
	}
	m.box.clear()
	m.history.toEnd()
	if m.sending++; m.dialog != nil {
		m.dialog.setAside = false
	}
	m.send(&sessionv1.Command{Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: text}}}, func(err error) {
		if m.sending--; err != nil {
			_ = m.box.paste(text) // The note already says what went wrong.
		}
	})
}

func (m *model) interrupt() {
	if m.canInterrupt() {
		interrupt := &sessionv1.Interrupt{Turn: m.state.GetState().GetTurn()}
		m.send(&sessionv1.Command{Body: &sessionv1.Command_Interrupt{Interrupt: interrupt}}, func(error) {})
	}
}
