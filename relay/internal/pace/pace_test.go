package pace_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/perch/perch/relay/internal/pace"
)

func TestOnlyABusyNodeWaits(t *testing.T) {
	for name, c := range map[string]struct {
		sources, atOnce int
		every, thenIdle time.Duration
		want            time.Duration
	}{
		"many hosts":                  {sources: 50, atOnce: 1, every: 250 * time.Microsecond, want: pace.Tick},
		"one host that runs ahead":    {sources: 1, atOnce: 20, every: time.Millisecond, want: pace.Tick},
		"one host that awaits each":   {sources: 1, atOnce: 1, every: 100 * time.Microsecond},
		"many hosts that seldom send": {sources: 50, atOnce: 1, every: 2 * time.Millisecond},
		"after a rush":                {sources: 50, atOnce: 1, every: 250 * time.Microsecond, thenIdle: 4 * pace.Tick},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p pace.Pacer
			for i := range 200 {
				p.Note(i%c.sources, c.atOnce)
				time.Sleep(c.every)
			}
			time.Sleep(c.thenIdle)
			start := time.Now()
			if p.Wait(); time.Since(start) != c.want {
				t.Errorf("%s: waited %v, want %v", name, time.Since(start), c.want)
			}
		})
	}
}
