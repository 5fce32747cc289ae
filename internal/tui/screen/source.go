package screen

import (
	"context"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Source is where a screen's commands go.
type Source struct {
	hosting bool
	// sender is the id on this screen's prompts. A host, being the owner, needs none.
	sender string
	role   func() relayv1.Role
	// submit puts a command in line, and returns how to wait for its first receipt.
	submit func(context.Context, *sessionv1.Command) (accepted func() error)
	menu   func(context.Context) (*sessionv1.Menu, error)
	whole  func(ctx context.Context, seq uint64) (*sessionv1.Event, error)
}

// Watching steers a session through its relay.
func Watching(viewer *client.Viewer) Source {
	return Source{sender: viewer.SenderID(), role: viewer.Role, menu: viewer.Menu, whole: viewer.Whole, submit: func(ctx context.Context, command *sessionv1.Command) func() error {
		pending, err := viewer.Submit(command)
		return func() error {
			if err == nil {
				_, err = pending.Accepted(ctx)
			}
			return err
		}
	}}
}

// Hosting steers a session from its host's own keyboard, with no relay.
func Hosting(host *client.Host) Source {
	owner := func() relayv1.Role { return relayv1.Role_ROLE_OWNER }
	return Source{hosting: true, role: owner, menu: host.Menu, whole: host.Whole, submit: func(ctx context.Context, command *sessionv1.Command) func() error {
		_, err := host.Do(ctx, command)
		return func() error { return err }
	}}
}

// A job waits for something away from the screen, and returns what to change then.
type job func(context.Context) func(*model)

// send gives a command after those given before it, and tells done how it fared.
func (m *model) send(command *sessionv1.Command, done func(error)) {
	source, previous, submitted := m.source, m.submitted, make(chan struct{})
	m.submitted = submitted
	m.start(func(ctx context.Context) func(*model) {
		if previous != nil {
			<-previous
		}
		accepted := source.submit(ctx, command)
		close(submitted)
		err := accepted()
		return func(m *model) {
			if err != nil {
				m.note = err.Error()
			}
			done(err)
		}
	})
}
