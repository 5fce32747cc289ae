// Package wake lets any number of goroutines wait for "something changed".
package wake

import (
	"context"
	"sync"
)

// A Signal wakes all its waiters at once. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits, so that Notify stays cheap
}

// Next returns a channel that closes at the next Notify. Take it before
// checking the condition, so that no change falls in between.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify wakes the waiters.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until returns when holds does, or with the cause of ctx's end.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	for {
		changed := s.Next()
		if holds() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
