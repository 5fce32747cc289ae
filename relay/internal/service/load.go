package service

import (
	"sync"
	"time"

	"github.com/perch/perch/relay/internal/store"
)

const (
	// worthwhile is how many messages a tick must gather.
	worthwhile = 8
	// busyFor bridges the ticks, in which hosts' messages only queue.
	busyFor = 4 * store.Tick
)

// load tells when the node should work in ticks. Most of what a small event costs
// is waking the node and Redis for it, which many can share. A quiet node has no
// ticks, and neither has one whose only host awaits each event before the next.
type load struct {
	mu        sync.Mutex
	source    any
	counting  time.Time // When the count began.
	count     int
	busyUntil time.Time
}

// note records that a source has so many messages ready, and reports whether the
// node is busy.
func (l *load) note(source any, messages int) (busy bool) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.counting) > store.Tick {
		l.counting, l.count = now, 0
	}
	// A source's next message may be waiting for its last, so it gains nothing.
	if source == l.source {
		messages--
	}
	if l.source, l.count = source, l.count+messages; l.count >= worthwhile {
		l.busyUntil = now.Add(busyFor)
	}
	return now.Before(l.busyUntil)
}
