package conn

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

var (
	errSilent  = errors.New("it has stopped answering")
	errRenewed = errors.New("moving to a fresh token")
)

// A Conn is one attempt's connection. Calls on the attempt's context carry the token.
type Conn struct {
	API relayv1.RelayServiceClient
	// Sender is who the token speaks for.
	Sender *relayv1.Sender

	route  route
	token  *token
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup

	mu       sync.Mutex
	patience time.Duration
	watchdog *time.Timer
	waiting  bool
	openedAt time.Time
}

// attempt runs f on a new connection, and reports how long its stream was open.
func (r *Relay) attempt(ctx context.Context, way route, f func(context.Context, *Conn) error) (worked time.Duration, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &Conn{route: way, cancel: cancel, patience: limits.Silence(limits.Heartbeat)}
	c.watchdog = time.AfterFunc(c.patience, func() { cancel(errSilent) })
	c.watchdog.Stop()
	defer c.tasks.Wait()
	defer cancel(nil)
	defer c.watch(false)
	if way.hasty {
		c.patience = hastyWait
		c.watch(true)
	}

	client, err := r.Endpoint.dial(ctx, way.transport, c.busy)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	c.API = relayv1.NewRelayServiceClient(client)
	if r.Secret != nil {
		if c.token, err = r.usableToken(ctx, c.API); err != nil {
			return 0, err
		}
		c.Sender = c.token.sender
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.token.text)
	}

	// Opening a stream waits for the connection, so the watchdog starts now.
	c.watch(true)
	err = f(ctx, c)
	if relayv1.RefusalOf(err).GetAction() == relayv1.Refusal_ACTION_RENEW {
		r.forget(c.token)
	} else if err != nil && ctx.Err() != nil && !IsFinal(err) {
		err = context.Cause(ctx)
	}
	if !c.openedAt.IsZero() {
		worked = max(time.Since(c.openedAt), 1)
	}
	return worked, err
}

// Opened notes that the relay has accepted the stream, and how often it will be heard.
func (c *Conn) Opened(heartbeatMs uint32) (heartbeat time.Duration) {
	if heartbeat = time.Duration(heartbeatMs) * time.Millisecond; heartbeat == 0 {
		heartbeat = limits.Heartbeat
	}
	c.route.arrived()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.openedAt, c.patience = time.Now(), limits.Silence(heartbeat)
	return heartbeat
}

// Receive reads a stream's next message, and ends the attempt if none comes in
// time. Time spent between calls does not count, so a slow consumer is safe.
func Receive[T any](c *Conn, recv func() (T, error)) (T, error) {
	c.watch(true)
	defer c.watch(false)
	return recv()
}

func (c *Conn) watch(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting = on; on {
		c.watchdog.Reset(c.patience)
	} else {
		c.watchdog.Stop()
	}
}

func (c *Conn) busy() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting {
		c.watchdog.Reset(c.patience)
	}
}
