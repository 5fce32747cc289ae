package client

import (
	"context"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An Agent is what a Host runs. It only translates: the host numbers, stores
// and relays what the agent reports to its Session, and judges every command
// before the agent sees it.
type Agent interface {
	// Start starts the agent, declares its capabilities with Session.Describe,
	// and returns once it can take input. The agent stops when ctx ends.
	Start(ctx context.Context, session *Session) error

	// Handle hands the agent a prompt or a control command that its capabilities
	// allow. Calls come one at a time, in order. It returns as soon as the agent
	// has the command, without waiting for the turn: nil gives the sender an
	// applied receipt, and an error a refusal with the error's text.
	Handle(ctx context.Context, input Input) error

	// Wait returns when the agent has ended and has reported all that it will.
	// An error with an ExitCode() int method sets the session's exit code.
	Wait() error
}

// An Input is a command on its way to the agent.
type Input struct {
	*sessionv1.Command
	// Guest is set unless the session's owner sent it. A guest's prompt must
	// reach the model as literal text, never as a "/" or "!" command.
	Guest bool
	// Sender is who sent it.
	Sender *relayv1.Sender
}
