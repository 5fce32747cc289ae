package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
)

const (
	handshakePatience = 3 * time.Minute
	callPatience      = 20 * time.Second
)

// ErrSilent ends a patient wait.
var ErrSilent = errors.New("the agent did not answer in time")

// Patiently bounds the wait for an answer that should come at once.
func Patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, callPatience, ErrSilent)
}

// A Child is an agent that speaks JSON-RPC on its standard streams.
type Child struct {
	*Peer
	session *client.Session
	process *supervisor.Process
	stop    context.CancelFunc
	running sync.WaitGroup

	// greeted is closed after the handshake, which sets failure.
	greeted chan struct{}
	failure error
}

// Spawn starts an agent in the session's folder. Run must follow.
func Spawn(ctx context.Context, session *client.Session, argv []string) (*Child, error) {
	ctx, stop := context.WithCancel(ctx)
	process, err := supervisor.Start(ctx, supervisor.Command{Argv: argv, Dir: session.Folder(), SSH: session.SSH(), Lock: session.AgentLock()})
	if err != nil {
		stop()
		return nil, err
	}
	return &Child{Peer: NewPeer(process.Send, process.Flush), session: session, process: process, stop: stop, greeted: make(chan struct{})}, nil
}

// Run passes the agent's messages to receive, in order, and starts the handshake,
// which a session need not wait for. A failed handshake ends the agent.
func (c *Child) Run(ctx context.Context, skipped *adapt.Skipped, receive func(*Message), handshake func(context.Context) error) {
	c.running.Go(func() {
		defer c.Close()
		c.process.ReadRecords(func(line []byte) {
			var m Message
			if !adapt.Decode(line, &m) {
				skipped.Add("invalid JSON")
			} else if !c.Settle(&m) {
				receive(&m)
			}
		}, adapt.Warner(c.session))
	})
	c.running.Go(func() {
		defer close(c.greeted)
		limited, cancel := context.WithTimeoutCause(ctx, handshakePatience, errors.New("it did not answer: check that it speaks this protocol"))
		defer cancel()
		// An agent that has gone explains itself by its exit.
		if err := handshake(limited); err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) && !errors.Is(err, supervisor.ErrInputClosed) {
			c.failure = fmt.Errorf("the agent could not start a session: %w", err)
			c.stop()
		}
	})
}

// Ready waits for the handshake.
func (c *Child) Ready(ctx context.Context) error {
	select {
	case <-c.greeted:
		return c.failure
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// AwaitHistory is for the Start of an agent whose handshake imports a conversation:
// the host logs prompts once Start has returned. A failure is left to Wait.
func (c *Child) AwaitHistory(ctx context.Context) { _ = c.Ready(ctx) }

// Wait returns when the agent has ended and all its messages have been received.
func (c *Child) Wait() error {
	defer c.stop()
	c.running.Wait()
	if err := c.process.Wait(); c.failure == nil {
		return err
	}
	return c.failure
}
