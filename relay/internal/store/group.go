package store

import (
	"sync"
	"time"
)

// Group lets the calls that arrive during one round of work share the next. Its
// zero value is ready to use, and never makes a lone call wait.
type Group[T any] struct {
	// Gather is how long a round waits for company before it starts.
	Gather time.Duration

	working sync.Mutex

	mu   sync.Mutex
	next *round[T]
}

type round[T any] struct {
	items []T // Each has a caller waiting on it, which bounds them.
	err   error
	done  chan struct{}
}

// Gathering reports whether a round is waiting to start.
func (g *Group[T]) Gathering() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.next != nil
}

// Do adds an item to the next round, and returns that round's error. The first
// caller in a round does its work.
func (g *Group[T]) Do(item T, work func([]T) error) error {
	g.mu.Lock()
	leads := g.next == nil
	if leads {
		g.next = &round[T]{done: make(chan struct{})}
	}
	r := g.next
	r.items = append(r.items, item)
	g.mu.Unlock()
	if !leads {
		<-r.done
		return r.err
	}

	time.Sleep(g.Gather)
	g.working.Lock()
	defer g.working.Unlock()
	g.mu.Lock()
	g.next = nil
	g.mu.Unlock()
	r.err = work(r.items)
	close(r.done)
	return r.err
}
