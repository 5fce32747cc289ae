package service

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
)

const (
	// A draining node spreads its goodbyes, so that the others are not stormed.
	drainPerStream = time.Millisecond
	drainAtMost    = 5 * time.Second
	drainJitter    = 200 * time.Millisecond
)

// streams knows the open streams, so that they end with their token, their
// credential or the node.
type streams struct {
	mu       sync.Mutex
	open     map[*stream]struct{}
	counts   map[string]int // By device or link.
	draining bool
}

type stream struct {
	grant auth.Grant
	// end does not wait, and may be called more than once.
	end func(error)
}

// add registers a stream until release is called, once.
func (s *streams) add(grant auth.Grant, end func(error)) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return nil, Draining()
	}
	if s.open == nil {
		s.open, s.counts = map[*stream]struct{}{}, map[string]int{}
	}
	sender := grant.Sender.GetId()
	if s.counts[sender] >= limits.Streams {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "this link or device has %d streams open on one relay node, which is the limit; try again", limits.Streams)
	}
	s.counts[sender]++
	added := &stream{grant, end}
	s.open[added] = struct{}{}
	expiry := time.AfterFunc(time.Until(grant.Expires), func() { end(auth.Expired()) })
	return func() {
		expiry.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, added)
		if s.counts[sender]--; s.counts[sender] == 0 {
			delete(s.counts, sender)
		}
	}, nil
}

func (s *streams) all() []*stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

// Streams returns the number of open streams.
func (s *Service) Streams() int {
	s.streams.mu.Lock()
	defer s.streams.mu.Unlock()
	return len(s.streams.open)
}

// Drain refuses new streams and tells the open ones to move, one after another,
// within half of the time that ctx allows.
func (s *Service) Drain(ctx context.Context) {
	s.streams.mu.Lock()
	s.streams.draining = true
	s.streams.mu.Unlock()

	open, start := s.streams.all(), time.Now()
	window := min(drainAtMost, drainPerStream*time.Duration(len(open)))
	if deadline, ok := ctx.Deadline(); ok {
		window = min(window, time.Until(deadline)/2)
	}
	for i, stream := range open {
		select {
		case <-time.After(time.Until(start.Add(window * time.Duration(i) / time.Duration(len(open))))):
		case <-ctx.Done():
		}
		stream.end(Draining())
	}
}

// Draining tells a client to move to another node.
func Draining() error {
	refusal := relayv1.Refuse(relayv1.Refusal_REASON_DRAINING, "this relay node is shutting down; connect again")
	refusal.RetryAfterMs = uint32(rand.N(drainJitter).Milliseconds())
	return refusal
}
