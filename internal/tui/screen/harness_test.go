package screen

import (
	"context"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A desk is a model with a clock of its own, and a record of what it sends.
type desk struct {
	*model
	t       testing.TB
	now     time.Time
	role    relayv1.Role
	sent    []*sessionv1.Command
	refusal error
	whole   *sessionv1.Event
	offered *sessionv1.Menu
}

func newDesk(t testing.TB) *desk {
	d := &desk{model: newModel(), t: t, now: time.Unix(1e9, 0), role: relayv1.Role_ROLE_OWNER}
	d.source = Source{
		sender: "me",
		menu:   func(context.Context) (*sessionv1.Menu, error) { return d.offered, d.refusal },
		role:   func() relayv1.Role { return d.role },
		whole:  func(context.Context, uint64) (*sessionv1.Event, error) { return d.whole, nil },
		submit: func(_ context.Context, command *sessionv1.Command) func() error {
			d.sent = append(d.sent, command)
			return func() error { return d.refusal }
		},
	}
	d.start = func(work job) { work(context.Background())(d.model) }
	d.describe(func(*sessionv1.State) {})
	return d
}

func (d *desk) describe(edit func(*sessionv1.State)) {
	state := &sessionv1.State{Status: sessionv1.State_STATUS_WORKING, Turn: 7, Agent: &sessionv1.Agent{Capabilities: []sessionv1.Capability{
		sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT, sessionv1.Capability_CAPABILITY_EDIT_INPUT,
		sessionv1.Capability_CAPABILITY_DENIAL_REASON,
	}}}
	edit(state)
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_State{State: state}})
}

func (d *desk) emit(event *sessionv1.Event) {
	event.Seq = d.seen + 1
	d.apply(client.Update{Event: event})
	d.wait(0)
}

func (d *desk) wait(duration time.Duration) {
	d.now = d.now.Add(duration)
	d.update(redraw{}, d.now)
}

// ask raises a request, and waits until it can be answered.
func (d *desk) ask(event *sessionv1.Event) {
	d.emit(event)
	d.wait(settleTime)
	d.view()
}

func (d *desk) resolve(id string) {
	d.emit(&sessionv1.Event{Body: &sessionv1.Event_Resolution{Resolution: &sessionv1.Resolution{RequestId: id}}})
}

// keys types text at a steady pace, and presses the keys that it is given by code.
func (d *desk) keys(keys ...any) {
	press := func(key tea.KeyPressMsg) {
		d.wait(settleTime / 5)
		d.update(key, d.now)
	}
	for _, each := range keys {
		switch each := each.(type) {
		case string:
			for _, r := range each {
				press(tea.KeyPressMsg{Code: r, Text: string(r)})
			}
		case rune:
			press(tea.KeyPressMsg{Code: each})
		case tea.KeyPressMsg:
			press(each)
		}
		d.view()
	}
}

func (d *desk) screen() string {
	lines, _ := d.view()
	return ansi.Strip(strings.Join(lines, "\n"))
}

func (d *desk) shows(texts ...string) {
	d.t.Helper()
	for _, text := range texts {
		if !strings.Contains(d.screen(), text) {
			d.t.Fatalf("no %q on the screen:\n%s", text, d.screen())
		}
	}
}

func (d *desk) lacks(texts ...string) {
	d.t.Helper()
	for _, text := range texts {
		if strings.Contains(d.screen(), text) {
			d.t.Fatalf("%q is on the screen:\n%s", text, d.screen())
		}
	}
}

// only returns the one command sent since it was last called.
func (d *desk) only() *sessionv1.Command {
	d.t.Helper()
	if len(d.sent) != 1 {
		d.t.Fatalf("sent %v, want one command:\n%s", d.sent, d.screen())
	}
	command := d.sent[0]
	d.sent = nil
	return command
}

func (d *desk) sentNothing() {
	d.t.Helper()
	if len(d.sent) > 0 {
		d.t.Fatalf("sent %v", d.sent)
	}
}

func reply(text string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text}}}
}

func asking(request *sessionv1.Request) *sessionv1.Event {
	request.Options = []*sessionv1.Option{
		{Id: "once", Kind: sessionv1.Option_KIND_ALLOW_ONCE, Label: "Allow"},
		{Id: "always", Kind: sessionv1.Option_KIND_ALLOW_SESSION, Label: "Always"},
		{Id: "no", Kind: sessionv1.Option_KIND_DENY, Label: "Deny"},
	}
	return &sessionv1.Event{Body: &sessionv1.Event_Request{Request: request}}
}

func permission(id, command string) *sessionv1.Event {
	return asking(&sessionv1.Request{Id: id, Kind: sessionv1.Request_KIND_PERMISSION, Call: &sessionv1.ToolCall{
		Name: "Bash", Kind: sessionv1.ToolCall_KIND_COMMAND, Subject: command, InputJson: `{"command":"` + command + `","timeout":9007199254740993}`,
	}})
}
