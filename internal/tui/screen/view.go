package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// view draws a frame: title, transcript, dialog or panel, note, prompt box, status, keys.
func (m *model) view() ([]string, *tea.Cursor) {
	foot := wrap(yellow.paint(tui.Line(m.note)), m.width)
	foot = append(foot[:min(len(foot), 3)], m.rule())
	var cursor *tea.Cursor
	if why := m.promptBarred(); why != "" {
		foot = append(foot, wrap(tui.Line(why), m.width)...)
	} else {
		var lines []string
		if lines, cursor = m.box.view(m.width); cursor != nil {
			cursor.Y += len(foot)
		}
		foot = append(foot, lines...)
	}
	foot = append(foot, m.statusLine(), faint.paint(m.keys()))

	if m.panel != nil {
		foot, cursor = append(m.panel.view(m.width, m.height-1-len(foot)), foot...), nil
	} else if m.dialog != nil {
		lines, inField := m.dialogView(m.height - 1 - len(foot))
		if m.inDialog() {
			cursor = inField
		} else if cursor != nil {
			cursor.Y += len(lines)
		}
		foot = append(lines, foot...)
	}
	room := max(m.height-1-len(foot), 0)
	body := m.history.view(room)
	lines := slices.Concat([]string{m.titleLine()}, body, make([]string, room-len(body)), foot)
	lines = lines[len(lines)-m.height:]
	for at, line := range lines {
		lines[at] = clip(line, m.width)
	}
	if cursor != nil {
		cursor.Y = max(cursor.Y+m.height-len(foot), 0)
	}
	return lines, cursor
}

func (m *model) titleLine() string {
	state := m.state.GetState()
	title := bold.paint(cmp.Or(tui.Line(state.GetTitle()), "Perch"))
	return dotted(title, faint.paint(tui.Line(state.GetAgent().GetName())), faint.paint(tui.Line(state.GetGit().GetBranch())),
		faint.paint(tui.Line(state.GetFolder())))
}

func (m *model) rule() string {
	var label string
	if m.history.anchor != nil {
		label = "── more below: end "
	}
	return faint.paint(label + strings.Repeat("─", max(m.width-len([]rune(label)), 0)))
}

func (m *model) statusLine() string {
	agent := m.state.GetState().GetAgent()
	usage := agent.GetUsage()
	var cost, context, sending string
	if usage.GetCostUsd() > 0 {
		cost = fmt.Sprintf("$%.2f", usage.GetCostUsd())
	}
	if window := usage.GetContextWindow(); window > 0 {
		context = fmt.Sprintf("%d%% context left", 100*(window-min(usage.GetContextTokens(), window))/window)
	}
	if m.sending > 0 {
		sending = yellow.paint(fmt.Sprintf("sending %d", m.sending))
	}
	return spread(dotted(m.activity(), sending, tui.Line(agent.GetModel()), cost, context, tui.Line(agent.GetPermissionMode())), m.connection(), m.width)
}

func (m *model) activity() string {
	if state := m.state.GetState(); state.GetPaused() && state.GetStatus() != sessionv1.State_STATUS_ENDED {
		return (bold | yellow).paint("paused")
	}
	switch state := m.state.GetState(); state.GetStatus() {
	case sessionv1.State_STATUS_UNSPECIFIED:
		return "no events yet"
	case sessionv1.State_STATUS_WAITING:
		return (bold | yellow).paint("waiting for an answer")
	case sessionv1.State_STATUS_WORKING:
		return cyan.paint(cmp.Or(tui.Line(state.GetAgent().GetActivity()), "working"))
	default:
		return tui.Word(state.GetStatus(), "STATUS_")
	}
}

func (m *model) connection() string {
	if m.source.hosting {
		switch status := m.relaying; {
		case status == nil || !status.Connected && status.Problem == nil:
			return faint.paint("connecting")
		case status.Problem != nil:
			return yellow.paint("not relaying")
		default:
			text := fmt.Sprintf("relaying, %d watching", status.Audience.GetViewers())
			if names := tui.Audience(status.Audience); names != "" && len(text)+len(names) < m.width*2/3 {
				text += ": " + names
			}
			return green.paint(text)
		}
	}
	switch {
	case !m.link.Connected:
		return yellow.paint("reconnecting")
	case !m.link.HostOnline:
		return yellow.paint("host offline")
	}
	return green.paint("connected")
}

// keys names the keys that do something now.
func (m *model) keys() string {
	if m.panel != nil {
		return "number or ↑↓, then enter · esc close"
	}
	var keys []string
	add := func(applies bool, key string) {
		if applies {
			keys = append(keys, key)
		}
	}
	typing, canPrompt := m.inDialog() && m.dialog.field != nil, m.promptBarred() == ""
	choosing := m.inDialog() && !typing
	add(typing, "enter confirm · ctrl+j new line · esc back")
	add(choosing, "number or ↑↓, then enter")
	add(choosing && canPrompt, "tab prompt box")
	add(!m.inDialog() && canPrompt, "enter send")
	add(m.dialog == nil && canPrompt && !m.canInterrupt(), "ctrl+j new line")
	add(!typing && m.canInterrupt(), "esc interrupt")
	controls := !m.inDialog() && len(m.panelEntries()) > 0
	add(controls, "ctrl+t controls")
	add(!m.inDialog() && !controls, "pgup scroll")
	add(!m.inDialog() && m.history.invitation.URL != "", "ctrl+l link")
	add(!typing, "ctrl+c quit")
	return strings.Join(keys, " · ")
}

// farewell is what stays on the terminal when the screen has gone.
func (m *model) farewell() string {
	var lines []string
	if m.source.hosting {
		m.history.toEnd()
		m.history.invitation, m.history.partial = Invitation{}, false
		lines = m.history.view(m.height)
	}
	if m.sending > 0 {
		lines = append(lines, "The host had not confirmed your last prompt; it may still arrive.")
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSuffix(strings.Join(lines, "\n"), "\n") + "\n"
}
