package flushgate_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/perch/perch/internal/flushgate"
)

type item struct{ number, size int }

func sizeOf(i item) int { return i.size }

// A reader that falls back to its source on overflow gets every item once and
// in order, and the gate never hands it more than the budget.
func TestNothingIsLostOrReordered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.IntRange(0, 100).Draw(t, "budget")
		gate := flushgate.New(budget, sizeOf)
		var source, read, inHand []item
		produce := func(t *rapid.T) item {
			source = append(source, item{len(source), rapid.IntRange(0, 40).Draw(t, "size")})
			return source[len(source)-1]
		}
		drain := func(t *rapid.T) (opened bool) {
			read = append(read, inHand...)
			var overflowed bool
			inHand, overflowed = gate.Drain()
			waiting := 0
			for _, i := range source[len(read):] {
				waiting += i.size
			}
			if overflowed != (waiting > budget) {
				t.Fatalf("overflowed is %v with %d bytes offered", overflowed, waiting)
			}
			if overflowed {
				read = append(read, source[len(read):]...)
			}
			return len(inHand) == 0 && !overflowed
		}
		t.Repeat(map[string]func(*rapid.T){
			"offer": func(t *rapid.T) {
				if i := produce(t); !gate.Offer(i) {
					read = append(read, i)
				}
			},
			"hold":         func(*rapid.T) { gate.Hold() },
			"hold an item": func(t *rapid.T) { gate.Hold(produce(t)) },
			"drain":        func(t *rapid.T) { drain(t) },
		})
		for !drain(t) {
		}
		if !slices.Equal(read, source) {
			t.Fatalf("read %v of %v", read, source)
		}
		if gate.Offer(item{}) {
			t.Fatal("a drained gate is still holding")
		}
	})
}

func TestALiveItemNeverOvertakesTheDrain(t *testing.T) {
	const count = 20_000
	gate := flushgate.New(count, sizeOf)
	var next atomic.Int64
	deliver := func(i item) {
		if want := next.Add(1) - 1; int64(i.number) != want {
			t.Errorf("item %d came in place %d", i.number, want)
		}
	}
	started, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for n := range count {
			if i := (item{n, 1}); !gate.Offer(i) {
				deliver(i)
			}
			if n == 100 {
				close(started)
			}
		}
	}()
	<-started
	for held, _ := gate.Drain(); len(held) > 0; held, _ = gate.Drain() {
		for _, i := range held {
			deliver(i)
		}
	}
	if <-done; next.Load() != count {
		t.Errorf("%d items came", next.Load())
	}
}
