// Package pace lets a busy node work in ticks.
//
// Most of what a small event costs is waking up for it: the node's threads, then
// Redis. When events come close together, the node lets them gather for one tick
// and handles them in one go. A quiet node has no ticks, and neither has one
// whose only host awaits each event before it sends the next.
package pace

import (
	"sync"
	"time"
)

const (
	// Tick is the most that a message waits on a busy node.
	Tick = 5 * time.Millisecond
	// worthwhile is how many messages a tick must gather.
	worthwhile = 8
	// busyFor bridges the ticks, in which nothing is noted.
	busyFor = 4 * Tick
)

// Pacer knows whether a node is busy. Its zero value is ready to use.
type Pacer struct {
	mu        sync.Mutex
	source    any
	counting  time.Time // When the count began.
	count     int
	busyUntil time.Time
	tick      chan struct{} // Nil while nobody waits.
}

// Note records that a source had so many messages ready at once.
func (p *Pacer) Note(source any, messages int) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.counting) > Tick {
		p.counting, p.count = now, 0
	}
	// A source's next message may be waiting for its last, so it gains nothing.
	if source == p.source {
		messages--
	}
	if p.source, p.count = source, p.count+messages; p.count >= worthwhile {
		p.busyUntil = now.Add(busyFor)
	}
}

// Wait returns at the next tick, or at once if the node is not busy.
func (p *Pacer) Wait() {
	p.mu.Lock()
	if !time.Now().Before(p.busyUntil) {
		p.mu.Unlock()
		return
	}
	if p.tick == nil {
		p.tick = make(chan struct{})
		time.AfterFunc(Tick, p.strike)
	}
	tick := p.tick
	p.mu.Unlock()
	<-tick
}

func (p *Pacer) strike() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.tick)
	p.tick = nil
}
