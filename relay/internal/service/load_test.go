package service

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyABusyNodeWorksInTicks(t *testing.T) {
	for name, c := range map[string]struct {
		sources, atOnce int
		every, thenIdle time.Duration
		busy            bool
	}{
		"many hosts":                  {sources: 50, atOnce: 1, every: 250 * time.Microsecond, busy: true},
		"one host that runs ahead":    {sources: 1, atOnce: 20, every: time.Millisecond, busy: true},
		"one host that awaits each":   {sources: 1, atOnce: 1, every: 100 * time.Microsecond},
		"many hosts that seldom send": {sources: 50, atOnce: 1, every: 2 * time.Millisecond},
		"after a rush":                {sources: 50, atOnce: 1, every: 250 * time.Microsecond, thenIdle: busyFor},
	} {
		synctest.Test(t, func(t *testing.T) {
			var l load
			for i := range 200 {
				l.note(i%c.sources, c.atOnce)
				time.Sleep(c.every)
			}
			time.Sleep(c.thenIdle)
			if busy := l.note(0, 1); busy != c.busy {
				t.Errorf("%s: busy is %v", name, busy)
			}
		})
	}
}
