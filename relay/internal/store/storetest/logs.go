package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

var (
	log   = wiretest.History{Name: "log", Size: 100}
	other = wiretest.History{Name: "other", Size: 100}
)

func (f *fixture) append(lease store.Lease, a *relayv1.Append) store.Session {
	return must(f.store.Append(f.Context(), lease, wiretest.Parse(a)))
}

func (f *fixture) session(lease store.Lease) store.Session {
	return must(f.store.Session(f.Context(), lease.Session))
}

// snapshot returns the numbers of the state and the pins.
func (f *fixture) snapshot(lease store.Lease) string {
	_, snapshot, err := f.store.Snapshot(f.Context(), lease.Session)
	f.ok(err)
	seq := func(encoded []byte) uint64 {
		var e relayv1.Event
		f.ok(proto.Unmarshal(encoded, &e))
		return e.GetSeq()
	}
	var pins []uint64
	for _, pin := range snapshot.Pins {
		pins = append(pins, seq(pin))
	}
	slices.Sort(pins)
	return fmt.Sprint(seq(snapshot.State), pins)
}

func isSpan(b wire.Batch, first, last uint64) bool {
	if first > last {
		return b.Len() == 0 && len(b.Data) == 0
	}
	want := wiretest.Parse(log.Span(first, last))
	return b.Prev == want.Prev && b.Last == want.Last && bytes.Equal(b.Data, want.Data)
}

func testClaim(f *fixture) {
	first := newLease("ann")
	equal(f, "an unknown session", f.session(first), store.Session{})
	made := must(f.store.Claim(f.Context(), first, store.Session{}))
	equal(f, "the epoch", made.Epoch, first.Epoch)
	equal(f, "the owner", f.session(first).Owner, "ann")
	equal(f, "the epoch after a repeat", must(f.store.Claim(f.Context(), first, store.Session{})).Epoch, first.Epoch)

	second := first
	second.Epoch = store.Epoch{Run: 1 << 60, RunID: "second", Attempt: 1<<60 + 1}
	equal(f, "the epoch after a claim on an old epoch", must(f.store.Claim(f.Context(), second, store.Session{})).Epoch, first.Epoch)
	grown := f.append(first, log.Span(1, 2))
	equal(f, "the epoch after a claim on an old head", must(f.store.Claim(f.Context(), second, made)).Epoch, first.Epoch)
	next := f.listen(store.ToHost(first.Session))
	taken := must(f.store.Claim(f.Context(), second, grown))
	next(store.Changed)
	equal(f, "the epoch", taken.Epoch, second.Epoch)
	equal(f, "the writer", taken.Writer, first.Epoch.RunID)
	equal(f, "the head", taken.Head, log.Cursor(2))
}

func testAppend(f *fixture) {
	lease := f.host("ann")
	equal(f, "the head after a gap at the start", f.append(lease, log.Span(2, 3)).Head, wire.Cursor{})
	equal(f, "the head", f.append(lease, log.Span(1, 3)).Head, log.Cursor(3))
	for what, a := range map[string]*relayv1.Append{
		"a repeat": log.Span(1, 3), "a gap": log.Span(5, 6), "an overlap": log.Span(3, 5),
		"another history's next": other.Span(4, 5), "another history's start": other.Span(1, 5),
	} {
		equal(f, "the head after "+what, f.append(lease, a).Head, log.Cursor(3))
	}
	equal(f, "the first number", f.append(lease, log.Span(4, 4)).First, 1)
	equal(f, "the log is whole", isSpan(must(store.ReadAfter(f.Context(), f.store, lease.Session, 0, 1<<20)), 1, 4), true)
}

func testExtend(f *fixture) {
	lease := f.host("ann")
	// In a Cluster, a message may reach a listener who came just after it was sent.
	next := f.listen(store.ToViewers(lease.Session))
	f.append(lease, log.Span(1, 3))
	equal(f, "viewers are told of the start", isSpan(next(store.Events).Batch, 1, 3), true)
	extend := func(lease store.Lease, a *relayv1.Append) bool {
		stored, err := f.store.Extend(f.Context(), lease, wiretest.Parse(a).Batch)
		return stored && err == nil
	}
	stale := lease
	stale.Epoch.Attempt++
	equal(f, "another epoch extends", extend(stale, log.Span(4, 5)), false)
	equal(f, "a gap extends", extend(lease, log.Span(5, 6)), false)
	equal(f, "another history extends", extend(lease, other.Span(4, 5)), false)
	equal(f, "the next events extend", extend(lease, log.Span(4, 5)), true)
	extend(lease, log.Span(4, 5))
	equal(f, "viewers are told", isSpan(next(store.Events).Batch, 4, 5), true)
	equal(f, "the head", f.append(lease, log.Span(6, 6)).Head, log.Cursor(6))
	equal(f, "the log is whole", isSpan(must(store.ReadAfter(f.Context(), f.store, lease.Session, 0, 1<<20)), 1, 6), true)
}

func testFence(f *fixture) {
	ctx, old := f.Context(), f.host("ann")
	current := old
	current.Epoch.Attempt++
	must(f.store.Claim(ctx, current, f.session(old)))
	f.ok(f.store.Enqueue(ctx, old.Session, []byte("command")))
	waiting := must(f.store.Pending(ctx, current, 0))

	for _, lease := range []store.Lease{old, newLease("ann")} {
		_, appendErr := f.store.Append(ctx, lease, wiretest.Parse(log.Span(1, 1)))
		_, touchErr := f.store.Touch(ctx, lease)
		_, pendingErr := f.store.Pending(ctx, lease, 0)
		for call, err := range map[string]error{
			"Append": appendErr, "Touch": touchErr, "Pending": pendingErr,
			"Take":    f.store.Take(ctx, lease, []uint64{waiting[0].ID}),
			"Publish": f.store.Publish(ctx, lease, []store.Message{{Kind: store.Draft}}),
		} {
			equal(f, call+" is fenced", errors.Is(err, store.ErrFenced), true)
		}
	}
	equal(f, "the head", f.session(old).Head.Seq, 0)
	equal(f, "the commands left", len(must(f.store.Pending(ctx, current, 0))), 1)
}

func testBase(f *fixture) {
	const far = 100_000_000_000_000 // Lua writes this with an exponent.
	lease := f.host("ann")
	f.append(lease, log.Of(log.Pin(1), log.Pin(2), log.State(3, 1, 2)))
	based := log.Span(far, far+1)
	based.Base = &relayv1.Snapshot{State: log.State(50, 40), Pinned: []*relayv1.Event{log.Pin(40), log.Pin(60)}}
	for range 2 {
		s := f.append(lease, based)
		equal(f, "the head", s.Head, log.Cursor(far+1))
		equal(f, "the first number", s.First, far)
		equal(f, "the snapshot", f.snapshot(lease), "50 [40 60]")
	}
	equal(f, "the log starts at the base", isSpan(must(store.ReadAfter(f.Context(), f.store, lease.Session, 0, 1<<20)), far, far+1), true)
	equal(f, "a page before the base is empty", must(store.ReadPage(f.Context(), f.store, lease.Session, 3, 10)).Len(), 0)

	bare := log.Span(far+10, far+10)
	bare.Base = &relayv1.Snapshot{}
	f.append(lease, bare)
	equal(f, "the snapshot after an empty base", f.snapshot(lease), "0 []")
}

func testReads(f *fixture) {
	const head = 300
	ctx, lease := f.Context(), f.host("ann")
	for first := uint64(1); first <= head; {
		last := min(head, first+first%4)
		f.append(lease, log.Span(first, last))
		first = last + 1
	}
	rapid.Check(f, func(t *rapid.T) {
		seq, count := rapid.Uint64Range(0, head).Draw(t, "seq"), rapid.Uint64Range(0, 2*head).Draw(t, "count")
		if page := must(store.ReadPage(ctx, f.store, lease.Session, seq, count)); !isSpan(page, seq-min(seq, count)+1, seq) {
			t.Fatalf("the page is %d to %d", page.Prev.Seq+1, page.Last.Seq)
		}
		budget := rapid.IntRange(1, 50_000).Draw(t, "budget")
		next := must(store.ReadAfter(ctx, f.store, lease.Session, seq, budget))
		if !isSpan(next, seq+1, max(next.Last.Seq, min(seq+1, head))) || len(next.Data) > budget+600 {
			t.Fatalf("the read is %d to %d, in %d bytes", next.Prev.Seq+1, next.Last.Seq, len(next.Data))
		}
	})
}

func testTrim(f *fixture) {
	lease := f.host("ann")
	f.append(lease, log.Of(log.Pin(1), log.Pin(2), log.State(3, 1, 2)))
	f.append(lease, log.Of(log.State(4, 2), log.Pin(5)))
	for seq := uint64(6); seq <= 60; seq++ {
		f.append(lease, log.Span(seq, seq))
	}
	s := f.session(lease)
	kept := must(store.ReadAfter(f.Context(), f.store, lease.Session, 0, 1<<20))
	if !isSpan(kept, s.First, 60) || len(kept.Data) > 4000 || len(kept.Data) < 2000 {
		f.Fatalf("the log is %d to %d in %d bytes, and says that it starts at %d", kept.Prev.Seq+1, kept.Last.Seq, len(kept.Data), s.First)
	}
	equal(f, "the snapshot", f.snapshot(lease), "4 [2 5]")
	equal(f, "the first number after an entry over the limit", f.append(lease, log.Span(61, 160)).First, 61)
	f.append(lease, log.Of(log.Pin(161), log.State(162)))
	equal(f, "the snapshot", f.snapshot(lease), "162 []")
}

func testExpiry(f *fixture) {
	ctx := f.Context()
	online, linked, left := f.host("ann"), f.host("ann"), f.host("ann")
	link := newLink(linked.Session, time.Hour)
	must(f.store.AddCredential(ctx, link))
	for _, lease := range []store.Lease{linked, left} {
		f.append(lease, log.Span(1, 1))
		lease.Online = 0
		must(f.store.Touch(ctx, lease))
	}
	f.await("the session to expire", func() bool { return f.session(left).Owner == "" })
	equal(f, "the events left", must(store.ReadAfter(ctx, f.store, left.Session, 0, 1)).Len(), 0)
	equal(f, "the owner of the session whose host is online", f.session(online).Owner, "ann")
	equal(f, "the head of the session with a link", f.session(linked).Head.Seq, 1)
	equal(f, "the sessions listed", len(must(f.store.List(ctx, "ann", store.Place{}, 10))), 2)
	f.ok(f.store.Revoke(ctx, link, time.Hour))
	f.await("the session to follow its link", func() bool { return f.session(linked).Owner == "" })
}

func testList(f *fixture) {
	ctx := f.Context()
	f.host("bob")
	var leases []store.Lease
	for range 7 {
		leases = append(leases, f.host("ann"))
	}
	time.Sleep(2 * time.Millisecond) // The order is by the millisecond.
	latest, deleted := leases[2], leases[4]
	f.append(latest, log.Of(log.State(1)))
	must(f.store.Touch(ctx, latest))

	viewers, host := f.listen(store.ToViewers(deleted.Session)), f.listen(store.ToHost(deleted.Session))
	f.ok(f.store.Enqueue(ctx, deleted.Session, []byte("command")))
	host(store.Commands)
	f.ok(errors.Join(f.store.Delete(ctx, deleted.Session, "ann"), f.store.Delete(ctx, deleted.Session, "ann")))
	viewers(store.Deleted)
	host(store.Deleted)

	var all []store.Listed
	seen := map[string]bool{}
	for after := (store.Place{}); ; after = all[len(all)-1].Place {
		page := must(f.store.List(ctx, "ann", after, 2))
		if len(page) == 0 {
			break
		}
		for _, l := range page {
			all, seen[l.Place.ID] = append(all, l), true
		}
	}
	equal(f, "the sessions listed, and the distinct ones", [2]int{len(all), len(seen)}, [2]int{6, 6})
	equal(f, "the count", must(f.store.Count(ctx, "ann")), 6)
	equal(f, "the deleted session is listed", seen[deleted.Session], false)
	equal(f, "the first session", all[0].Place.ID, latest.Session)
	equal(f, "its state", string(all[0].State), string(wire.Marshal(log.State(1))))

	must(f.store.Claim(ctx, deleted, store.Session{}))
	equal(f, "the commands that outlived their session", len(must(f.store.Pending(ctx, deleted, 0))), 0)
}
