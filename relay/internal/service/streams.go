package service

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
)

const (
	// revocationPoll is how often a node asks for revocations. It asks, rather
	// than being told, because a message can be lost.
	revocationPoll = 500 * time.Millisecond
	// revocationOverlap makes each poll repeat the last few seconds, which covers
	// a stream that was admitted just before its credential was revoked.
	revocationOverlap = 10 * time.Second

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
	draining bool
}

type stream struct {
	grant auth.Grant
	// end does not wait, and may be called more than once.
	end func(error)
}

// add registers a stream until release is called.
func (s *streams) add(grant auth.Grant, end func(error)) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return nil, draining()
	}
	if s.open == nil {
		s.open = map[*stream]struct{}{}
	}
	added := &stream{grant, end}
	s.open[added] = struct{}{}
	expiry := time.AfterFunc(time.Until(grant.Expires), func() { end(auth.Expired()) })
	return func() {
		expiry.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, added)
	}, nil
}

func (s *streams) all() []*stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

// cut ends the streams of revoked credentials.
func (s *streams) cut(ids []string) {
	if len(ids) == 0 {
		return
	}
	slices.Sort(ids)
	for _, open := range s.all() {
		for _, id := range open.grant.Credentials() {
			if _, revoked := slices.BinarySearch(ids, id); revoked {
				open.end(revokedRefusal(open.grant))
			}
		}
	}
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
		stream.end(draining())
	}
}

func (s *Service) followRevocations(ctx context.Context) {
	asked := time.Now()
	for tick := time.Tick(revocationPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		now := time.Now()
		if s.Streams() > 0 {
			revoked, err := s.Store.Revocations(ctx, now.Sub(asked)+revocationOverlap)
			if err != nil {
				// The next poll reaches back over this one.
				continue
			}
			s.streams.cut(revoked)
		}
		asked = now
	}
}

func draining() error {
	refusal := relayv1.Refuse(relayv1.Refusal_REASON_DRAINING, "this relay node is shutting down; connect again")
	refusal.RetryAfterMs = uint32(rand.N(drainJitter).Milliseconds())
	return refusal
}

func revokedRefusal(grant auth.Grant) error {
	if grant.IsLink() {
		return relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL, "this link has been revoked; ask the session's owner for a new one")
	}
	return relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL, "this device has been revoked; sign in again with perch login")
}
