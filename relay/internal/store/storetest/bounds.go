package storetest

import (
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

func testPinBounds(f *fixture) {
	large := wiretest.History{Size: limits.Event - 100}
	for h, room := range map[wiretest.History]uint64{log: limits.Pins, large: limits.PinnedBytes / limits.Event} {
		lease, step := f.host("ann"), room/16
		pins := func() uint64 {
			_, snapshot, err := f.store.Snapshot(f.Context(), lease.Session)
			f.ok(err)
			return uint64(len(snapshot.Pins))
		}
		var head uint64
		for head <= room {
			var events []*relayv1.Event
			for range step {
				head++
				events = append(events, h.Pin(head))
			}
			equal(f, "the head", f.append(lease, h.Of(events...)).Head.Seq, head)
		}
		equal(f, "the pins kept", pins(), room)
		f.append(lease, h.Of(h.State(head+1, 1), h.Pin(head+2)))
		equal(f, "the pins after a state", pins(), 2)
	}
}

func testUsage(f *fixture) {
	ctx, first, second := f.Context(), f.host("ann"), f.host("ann")
	f.append(f.host("bob"), log.Span(1, 9))
	marked, plain := log.Of(log.Pin(1), log.State(2, 1)), log.Span(1, 5)
	f.append(first, marked)
	f.append(second, plain)
	f.ok(f.store.Enqueue(ctx, first.Session, make([]byte, 1000)))

	size := func(a *relayv1.Append) int { return len(wiretest.Parse(a).Encode(nil)) }
	want := size(marked) + len(wire.Marshal(log.Pin(1))) + len(wire.Marshal(log.State(2, 1))) + 1000
	equal(f, "the usage", must(f.store.Usage(ctx, "ann")), store.Usage{Sessions: 2, Bytes: int64(want + size(plain))})
	f.ok(f.store.Delete(ctx, second.Session, "ann"))
	equal(f, "the usage after a deletion", must(f.store.Usage(ctx, "ann")), store.Usage{Sessions: 1, Bytes: int64(want)})
}
