package service

import (
	"context"
	"sync"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// backlogBytes is where the relay stops reading from a host, which gRPC's
	// flow control then slows.
	backlogBytes = 2 * limits.Batch
	// requestOverhead is what a request costs beside its message.
	requestOverhead = 128
)

// request is one message from a host, or the error that ended them.
type request struct {
	append *wire.Append
	other  *relayv1.HostRequest
	err    error
}

// backlog holds what a host sends while the store is busy with what came before.
type backlog struct {
	filled, emptied hub.Signal

	mu       sync.Mutex
	requests []request
	bytes    int
}

func newBacklog() *backlog { return &backlog{filled: hub.NewSignal(), emptied: hub.NewSignal()} }

// put adds a request, then waits for room for another. It reports false once
// ctx has ended.
func (b *backlog) put(ctx context.Context, r request, size int) bool {
	b.mu.Lock()
	b.requests, b.bytes = append(b.requests, r), b.bytes+size+requestOverhead
	defer b.mu.Unlock()
	b.filled.Raise()
	for b.bytes >= backlogBytes && ctx.Err() == nil {
		b.mu.Unlock()
		select {
		case <-b.emptied:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	return ctx.Err() == nil
}

// take waits for requests and returns them all, or why ctx ended.
func (b *backlog) take(ctx context.Context) ([]request, error) {
	select {
	case <-b.filled:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.requests
	b.requests, b.bytes = nil, 0
	b.emptied.Raise()
	return requests, nil
}
