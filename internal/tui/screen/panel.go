package screen

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A panel sets the agent's model, mode and thinking, and withdraws queued prompts.
// Its entries stay as they were when it opened, so none moves under a key.
type panel struct {
	chooser
	title   string
	entries []entry
}

func (m *model) showPanel(title string, entries []entry) {
	m.panel = &panel{cursor: -1, title: title, entries: entries}
}

func (m *model) openPanel() {
	entries := m.panelEntries()
	if len(entries) == 0 {
		m.note = cmp.Or(m.barred(relayv1.Role_ROLE_PROMPT), "There is no setting that you can change, and no queued prompt to withdraw.")
		return
	}
	if m.dialog != nil {
		m.dialog.blur()
	}
	m.showPanel("Controls", entries)
}

// closePanel makes a dialog that the panel hid wait as if it were new.
func (m *model) closePanel() {
	if m.panel, m.dialogClosed = nil, m.lastKey; m.dialog != nil {
		m.dialog.appeared = m.lastKey
	}
}

// pressInPanel takes every key, since the prompt box is not where the user is looking.
func (m *model) pressInPanel(name string) {
	if name == "esc" || name == "ctrl+c" || name == "ctrl+t" {
		m.closePanel()
	} else {
		m.pressInMenu(&m.panel.chooser, m.panel.entries, name)
	}
}

// panelEntries lists what this user can do now.
func (m *model) panelEntries() (entries []entry) {
	agent := m.state.GetState().GetAgent()
	setting := func(needs sessionv1.Capability, name, now string, choose func(title string)) {
		if m.can(needs) && m.barred(relayv1.Role_ROLE_OWNER) == "" {
			label := name + ": " + cmp.Or(tui.Line(now), "default")
			entries = append(entries, entry{label, func() { choose(label) }})
		}
	}
	setting(sessionv1.Capability_CAPABILITY_SET_MODEL, "Model", agent.GetModel(), func(title string) {
		m.offer(title, (*sessionv1.Menu).GetModels, func(id string) *sessionv1.Command {
			return &sessionv1.Command{Body: &sessionv1.Command_SetModel{SetModel: &sessionv1.SetModel{Model: id}}}
		})
	})
	setting(sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE, "Permission mode", agent.GetPermissionMode(), func(title string) {
		m.offer(title, (*sessionv1.Menu).GetPermissionModes, func(id string) *sessionv1.Command {
			return &sessionv1.Command{Body: &sessionv1.Command_SetPermissionMode{SetPermissionMode: &sessionv1.SetPermissionMode{Mode: id}}}
		})
	})
	if agent != nil {
		setting(sessionv1.Capability_CAPABILITY_SET_MAX_THINKING_TOKENS, "Thinking", thinkingLabel(agent.MaxThinkingTokens), m.offerThinking)
	}
	return append(entries, m.withdrawals()...)
}

// offer shows part of the agent's menu, once the host has sent it.
func (m *model) offer(title string, part func(*sessionv1.Menu) []*sessionv1.Menu_Entry, set func(id string) *sessionv1.Command) {
	m.showPanel("Asking the host…", nil)
	asking, fetch := m.panel, m.source.menu
	m.start(func(ctx context.Context) func(*model) {
		ctx, cancel := context.WithTimeoutCause(ctx, limits.ControlLapse, errors.New("it did not answer"))
		defer cancel()
		menu, err := fetch(ctx)
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		return func(m *model) {
			var entries []entry
			for _, offered := range part(menu) {
				label := dotted(tui.Line(cmp.Or(offered.GetLabel(), offered.GetId())), tui.Line(offered.GetDescription()))
				entries = append(entries, m.ordering(label, set(offered.GetId())))
			}
			switch {
			case m.panel != asking:
			case err != nil:
				m.showPanel("Cannot get the choices from the host: "+tui.Line(err.Error()), nil)
			case len(entries) == 0:
				m.showPanel("The agent offers no choice of that.", nil)
			default:
				m.showPanel(title, entries)
			}
		}
	})
}

func (m *model) offerThinking(title string) {
	var entries []entry
	for _, tokens := range []*uint32{nil, new(uint32(0)), new(uint32(4000)), new(uint32(16000)), new(uint32(32000))} {
		set := &sessionv1.SetMaxThinkingTokens{Tokens: tokens}
		entries = append(entries, m.ordering(thinkingLabel(tokens), &sessionv1.Command{Body: &sessionv1.Command_SetMaxThinkingTokens{SetMaxThinkingTokens: set}}))
	}
	m.showPanel(title, entries)
}

func thinkingLabel(tokens *uint32) string {
	switch {
	case tokens == nil:
		return "auto"
	case *tokens == 0:
		return "off"
	}
	return fmt.Sprintf("up to %d tokens", *tokens)
}

func (m *model) ordering(label string, command *sessionv1.Command) entry {
	return entry{label, func() {
		m.closePanel()
		m.send(command, func(error) {})
	}}
}

// withdrawals lists the queued prompts that this user may take back. The text
// returns to an empty prompt box, to be corrected, unless the log has only part of it.
func (m *model) withdrawals() (entries []entry) {
	if m.barred(relayv1.Role_ROLE_PROMPT) != "" {
		return nil
	}
	for _, item := range m.history.transcript.Items() {
		prompt := item.Event.GetPrompt()
		mine := prompt.GetSender().GetId() == m.source.sender
		if item.Status != transcript.Queued || !mine && m.source.role() != relayv1.Role_ROLE_OWNER {
			continue
		}
		label := "Withdraw: " + tui.Line(fmt.Sprintf("%.*s", m.width, prompt.GetText()))
		entries = append(entries, entry{clip(label, m.width-8), func() {
			m.closePanel()
			withdraw := &sessionv1.Withdraw{CommandId: prompt.GetCommandId()}
			m.send(&sessionv1.Command{Body: &sessionv1.Command_Withdraw{Withdraw: withdraw}}, func(err error) {
				if err == nil && m.box.empty() && !item.Event.GetMasked() && !item.Event.GetShortened() {
					_ = m.box.paste(prompt.GetText()) // It fitted a command before.
				}
			})
		}})
	}
	return entries
}

func (p *panel) view(width, height int) []string {
	lines := wrap(bold.paint(p.title), width-2)
	return indent(cyan.paint("┃ "), append(lines, p.draw(p.entries, plain, width-2, max(height-len(lines)-1, 1))...))
}
