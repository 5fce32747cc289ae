// Package flushgate joins a live feed to the history that comes before it.
//
// While a reader flushes history, the gate holds the live items that arrive.
// The reader then drains them in order, and the gate opens only once it is
// empty, so no live item overtakes a held one.
package flushgate

import "sync"

// Gate holds live items within a byte budget. It is safe for one producer and
// one reader at a time.
type Gate[T any] struct {
	budget int
	size   func(T) int

	mu         sync.Mutex
	open       bool
	held       []T
	bytes      int
	overflowed bool
}

// New returns a gate that is holding.
func New[T any](budget int, size func(T) int) *Gate[T] {
	return &Gate[T]{budget: budget, size: size}
}

// Hold shuts the gate, and holds items behind any that it has already.
func (g *Gate[T]) Hold(items ...T) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open = false
	for _, item := range items {
		g.add(item)
	}
}

// Offer reports whether the gate took the item. If not, the gate is open and
// the caller delivers the item itself.
func (g *Gate[T]) Offer(item T) (taken bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open {
		return false
	}
	g.add(item)
	return true
}

func (g *Gate[T]) add(item T) {
	if g.overflowed {
		return
	}
	if g.bytes += g.size(item); g.bytes > g.budget {
		g.held, g.overflowed = nil, true
		return
	}
	g.held = append(g.held, item)
}

// Drain returns the held items, oldest first, and goes on holding while the
// reader delivers them. The call that finds nothing to report opens the gate.
//
// If the budget was passed, Drain returns no items and overflowed. Everything
// offered since the previous Drain has been let go, and the reader gets it from
// its source before it drains again.
func (g *Gate[T]) Drain() (items []T, overflowed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	items, overflowed = g.held, g.overflowed
	g.held, g.bytes, g.overflowed = nil, 0, false
	g.open = len(items) == 0 && !overflowed
	return items, overflowed
}
