package hosted

import (
	"context"
	"testing"

	"github.com/perch/perch/client"
)

// Session returns a hosted session with no agent, for a test that drives a part of
// an adapter by itself.
func Session(t testing.TB) (*client.Session, *Run) {
	t.Helper()
	agent := &absent{started: make(chan *client.Session, 1)}
	run := Start(t, agent, t.TempDir())
	return <-agent.started, run
}

type absent struct {
	started chan *client.Session
	stopped <-chan struct{}
}

func (a *absent) Start(ctx context.Context, session *client.Session) error {
	a.stopped = ctx.Done()
	a.started <- session
	return nil
}

func (*absent) Handle(context.Context, client.Input) error { return nil }

func (a *absent) Wait() error {
	<-a.stopped
	return nil
}
