package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

var began = time.Now()

// payload returns an event that holds its index in its session, and the time.
func payload(index, size int) []byte {
	event := make([]byte, size)
	binary.BigEndian.PutUint64(event, uint64(index))
	binary.BigEndian.PutUint64(event[8:], uint64(time.Since(began)))
	return event
}

// An audience checks that each of its viewers gets every event, once and in order.
type audience struct {
	trial   *trial
	present context.Context
	leave   context.CancelFunc
	arrived chan struct{} // holds a token once the awaited count is reached

	mu      sync.Mutex
	delays  []time.Duration
	awaited int
}

func newAudience(t *trial) *audience {
	a := &audience{trial: t, arrived: make(chan struct{}, 1)}
	a.present, a.leave = context.WithCancel(t.ctx)
	return a
}

// join connects viewers to each of the trial's sessions.
func (a *audience) join(d deployment, viewers int) error {
	var joins errgroup.Group
	joins.SetLimit(64)
	for i := range a.trial.sessions * viewers {
		joins.Go(func() error { return d.view(a.present, i%a.trial.sessions, a.checker()) })
	}
	return joins.Wait()
}

// checker returns what one viewer calls with each event.
func (a *audience) checker() func(event []byte) {
	var next uint64
	return func(event []byte) {
		if got := binary.BigEndian.Uint64(event); got != next {
			a.trial.fail(fmt.Errorf("a viewer got event %d in place of %d", got, next))
		}
		next++
		delay := time.Since(began) - time.Duration(binary.BigEndian.Uint64(event[8:]))
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.delays = append(a.delays, delay); len(a.delays) == a.awaited {
			a.arrived <- struct{}{}
		}
	}
}

// await returns when there have been this many deliveries in all.
func (a *audience) await(deliveries int) error {
	a.mu.Lock()
	done := len(a.delays) >= deliveries
	a.awaited = deliveries
	a.mu.Unlock()
	if !done {
		select {
		case <-a.arrived:
		case <-a.trial.ctx.Done():
		}
	}
	return context.Cause(a.trial.ctx)
}

// delay returns a quantile of the delays, leaving out the first skip deliveries.
func (a *audience) delay(quantile float64, skip int) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	sorted := slices.Sorted(slices.Values(a.delays[skip:]))
	return sorted[int(quantile*float64(len(sorted)-1))]
}
