// Package uuidset remembers the latest UUIDs in fixed memory.
package uuidset

import (
	"crypto/sha256"
	"uuid"
)

// Key stands in for an id of any other form.
func Key(id string) uuid.UUID {
	sum := sha256.Sum256([]byte(id))
	return uuid.UUID(sum[:])
}

// A BoundedUUIDSet holds the most recently added UUIDs, each with a value. A
// ring gives the order of eviction and a map the look-up, so every operation is
// O(1). It is not safe for concurrent use.
type BoundedUUIDSet[V any] struct {
	ring   []uuid.UUID
	oldest int // the next slot to reuse, once the ring is full
	values map[uuid.UUID]V
}

// New returns a set that holds up to capacity ids, at least one.
func New[V any](capacity int) *BoundedUUIDSet[V] {
	return &BoundedUUIDSet[V]{ring: make([]uuid.UUID, 0, max(capacity, 1)), values: map[uuid.UUID]V{}}
}

// Add stores a value under id. An id that is present keeps its place in line. A
// new one pushes the oldest out of a full set, and Add returns the value lost.
func (s *BoundedUUIDSet[V]) Add(id uuid.UUID, value V) (evicted V, ok bool) {
	switch {
	case s.Has(id):
	case len(s.ring) < cap(s.ring):
		s.ring = append(s.ring, id)
	default:
		evicted, ok = s.values[s.ring[s.oldest]]
		delete(s.values, s.ring[s.oldest])
		s.ring[s.oldest] = id
		s.oldest = (s.oldest + 1) % len(s.ring)
	}
	s.values[id] = value
	return evicted, ok
}

// Get returns the value under id, and whether id is present.
func (s *BoundedUUIDSet[V]) Get(id uuid.UUID) (V, bool) {
	value, ok := s.values[id]
	return value, ok
}

// Has reports whether id is present.
func (s *BoundedUUIDSet[V]) Has(id uuid.UUID) bool {
	_, ok := s.values[id]
	return ok
}

// Len returns the number of ids present.
func (s *BoundedUUIDSet[V]) Len() int { return len(s.values) }
