package client

import (
	"context"
	"sync"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Turns makes an Agent of a function that handles one prompt. Prompts wait for
// the turn before them, and an interrupt ends the turn's context. An error ends
// the turn, not the session.
func Turns(name string, turn func(context.Context, *Session, Input) error) Agent {
	return &turnAgent{name: name, turn: turn}
}

type turnAgent struct {
	name string
	turn func(context.Context, *Session, Input) error

	life      context.Context //nolint:containedctx // Turns outlive the call that starts them.
	session   *Session
	interrupt context.CancelFunc
	// running is held for reading by each turn, so that Wait can wait for them.
	running sync.RWMutex
}

func (a *turnAgent) Start(ctx context.Context, session *Session) error {
	a.life, a.session, a.interrupt = ctx, session, func() {}
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Name = a.name
		agent.Capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT}
	})
	return nil
}

func (a *turnAgent) Handle(_ context.Context, input Input) error {
	if input.GetPrompt() == nil {
		a.interrupt()
		return nil
	}
	a.running.RLock()
	if a.life.Err() != nil {
		a.running.RUnlock()
		return errStopping
	}
	ctx, cancel := context.WithCancel(a.life)
	a.interrupt = cancel
	go func() {
		defer a.running.RUnlock()
		defer cancel()
		switch err := a.turn(ctx, a.session, input); {
		case ctx.Err() != nil:
			a.session.EndTurn(sessionv1.TurnEnd_REASON_INTERRUPTED, "")
		case err != nil:
			a.session.EndTurn(sessionv1.TurnEnd_REASON_ERROR, err.Error())
		default:
			a.session.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
		}
	}()
	return nil
}

func (a *turnAgent) Wait() error {
	<-a.life.Done()
	a.running.Lock()
	defer a.running.Unlock()
	return nil
}
