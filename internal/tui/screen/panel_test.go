package screen

import (
	"errors"
	"testing"

	tea "charm.land/bubbletea/v2"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

var controlsKey = tea.KeyPressMsg{Code: 't', Mod: tea.ModCtrl}

func settable(t *testing.T) *desk {
	d := newDesk(t)
	d.describe(func(s *sessionv1.State) {
		s.Agent.Model, s.Agent.PermissionMode = "large", "ask"
		s.Agent.Capabilities = append(s.Agent.Capabilities, sessionv1.Capability_CAPABILITY_SET_MODEL,
			sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE, sessionv1.Capability_CAPABILITY_SET_MAX_THINKING_TOKENS)
	})
	d.offered = &sessionv1.Menu{
		Models:          []*sessionv1.Menu_Entry{{Id: "large"}, {Id: "s", Label: "Small", Description: "Quick\x1b[2J"}},
		PermissionModes: []*sessionv1.Menu_Entry{{Id: "ask"}, {Id: "plan"}},
	}
	return d
}

func (d *desk) queue(id, sender, text string) {
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{CommandId: id, Sender: &relayv1.Sender{Id: sender}, Text: text}}})
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_Receipt{Receipt: &sessionv1.Receipt{CommandId: id, Status: sessionv1.Receipt_STATUS_QUEUED}}})
}

func TestTheOwnerSetsModelModeAndThinking(t *testing.T) {
	d := settable(t)
	d.keys("half a thought")
	d.shows("ctrl+t controls")
	d.keys(controlsKey)
	d.shows("1. Model: large", "2. Permission mode: ask", "3. Thinking: auto")
	d.keys("1", tea.KeyEnter, tea.KeyEnter)
	d.shows("2. Small · Quick<U+001B>[2J", "Choose first")
	if d.keys("2", tea.KeyEnter, tea.KeyEnter); d.only().GetSetModel().GetModel() != "s" {
		t.Error("the model was not set")
	}
	if d.keys(controlsKey, "2", tea.KeyEnter, tea.KeyDown, tea.KeyDown, tea.KeyEnter); d.only().GetSetPermissionMode().GetMode() != "plan" {
		t.Error("the mode was not set")
	}
	for number, want := range map[string]string{"1": "auto", "2": "off", "4": "up to 16000 tokens"} {
		d.keys(controlsKey, "3", tea.KeyEnter, number, tea.KeyEnter)
		if set := d.only().GetSetMaxThinkingTokens(); thinkingLabel(set.Tokens) != want {
			t.Errorf("sent %v, want %s", set, want)
		}
	}
	d.shows("> half a thought")

	d.refusal = errors.New("it is offline")
	d.keys(controlsKey, "1", tea.KeyEnter)
	d.shows("Cannot get the choices from the host: it is offline")
	d.keys(tea.KeyEscape)
	d.lacks("Cannot get")
	d.sentNothing()
}

func TestWhoMayWithdrawAndSetWhat(t *testing.T) {
	for role, c := range map[relayv1.Role]struct {
		shows, lacks []string
	}{
		relayv1.Role_ROLE_OWNER:   {[]string{"1. Model", "4. Withdraw: theirs", "5. Withdraw: mine"}, nil},
		relayv1.Role_ROLE_APPROVE: {[]string{"1. Withdraw: mine"}, []string{"Model", "Withdraw: theirs"}},
		relayv1.Role_ROLE_VIEW:    {nil, []string{"Model", "Withdraw", "ctrl+t"}},
	} {
		d := settable(t)
		d.role = role
		d.queue("a", "another", "theirs")
		d.queue("b", "me", "mine")
		d.keys(controlsKey)
		d.shows(c.shows...)
		d.lacks(c.lacks...)
	}
}

func TestAWithdrawnPromptIsTheOneShownAndComesBack(t *testing.T) {
	d := newDesk(t)
	d.queue("a", "me", "first")
	d.queue("b", "me", "second\nof two lines")
	d.keys(controlsKey, "2")
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_Receipt{Receipt: &sessionv1.Receipt{CommandId: "a", Status: sessionv1.Receipt_STATUS_APPLIED}}})
	if d.keys(tea.KeyEnter, tea.KeyEnter); d.only().GetWithdraw().GetCommandId() != "b" || d.box.text() != "second\nof two lines" {
		t.Errorf("the box holds %q", d.box.text())
	}
}

func TestAMaskedOrShortenedPromptDoesNotComeBackAsIfWhole(t *testing.T) {
	for _, event := range []*sessionv1.Event{{Masked: true}, {Shortened: true}} {
		d := newDesk(t)
		event.Body = &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{CommandId: "a", Text: "a part", Sender: &relayv1.Sender{Id: "me"}}}
		d.emit(event)
		d.emit(&sessionv1.Event{Body: &sessionv1.Event_Receipt{Receipt: &sessionv1.Receipt{CommandId: "a", Status: sessionv1.Receipt_STATUS_QUEUED}}})
		if d.keys(controlsKey, "1", tea.KeyEnter); d.only().GetWithdraw().GetCommandId() != "a" || !d.box.empty() {
			t.Errorf("the box holds %q", d.box.text())
		}
	}
}

func TestKeysMeantForThePanelNeverAnswerARequest(t *testing.T) {
	d := settable(t)
	d.keys(controlsKey, "2", tea.KeyEnter)
	d.ask(permission("a", "rm -r ."))
	d.keys("1", tea.KeyEnter, "1", tea.KeyEnter)
	if command := d.only(); command.GetSetPermissionMode().GetMode() != "ask" {
		t.Errorf("sent %v", command)
	}
	d.shows("rm -r .")
}
