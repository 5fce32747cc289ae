package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/store"
)

func testInbox(f *fixture) {
	ctx, lease := f.Context(), newLease("ann")
	next := f.listen(store.ToHost(lease.Session))
	for _, command := range []string{"a", "b", "b", "c"} {
		f.ok(f.store.Enqueue(ctx, lease.Session, []byte(command)))
		next(store.Commands)
	}
	time.Sleep(20 * time.Millisecond)
	must(f.store.Claim(ctx, lease, store.Session{}))
	commands := func(after uint64) (all string) {
		for _, d := range must(f.store.Pending(ctx, lease, after)) {
			all += string(d.Command)
		}
		return all
	}
	pending := must(f.store.Pending(ctx, lease, 0))
	equal(f, "the commands", commands(0), "abbc")
	equal(f, "the wait is counted", pending[3].Waited >= 20*time.Millisecond, true)
	equal(f, "the commands after the second", commands(pending[1].ID), "bc")
	for range 2 {
		f.ok(f.store.Take(ctx, lease, []uint64{pending[0].ID, pending[2].ID}))
		equal(f, "the commands left", commands(0), "bc")
	}
	f.ok(f.store.Take(ctx, lease, []uint64{pending[1].ID, pending[3].ID}))
	f.ok(f.store.Enqueue(ctx, lease.Session, []byte("d")))
	equal(f, "the commands after the inbox was empty", commands(pending[3].ID), "d")
}

func testInboxBounds(f *fixture) {
	ctx := f.Context()
	for size, room := range map[int]int64{1: limits.InboxCommands, limits.Inbox/8 - 1: 8} {
		lease, command := f.host("ann"), make([]byte, size)
		var accepted atomic.Int64
		var senders sync.WaitGroup
		for range min(room/4, 16) {
			senders.Go(func() {
				for f.store.Enqueue(ctx, lease.Session, command) == nil {
					accepted.Add(1)
				}
			})
		}
		senders.Wait()
		equal(f, "the inbox is full", errors.Is(f.store.Enqueue(ctx, lease.Session, command), store.ErrInboxFull), true)
		equal(f, fmt.Sprintf("the number of %d-byte commands accepted", size), accepted.Load(), room)
		pending := must(f.store.Pending(ctx, lease, 0))
		equal(f, "one read stays small", (len(pending)-1)*size < limits.Batch, true)
		f.ok(f.store.Take(ctx, lease, []uint64{pending[0].ID}))
		f.ok(f.store.Enqueue(ctx, lease.Session, command))
	}
}

func testMessages(f *fixture) {
	lease := f.host("ann")
	next := f.listen(store.ToViewers(lease.Session))
	draft := store.Message{Kind: store.Draft, After: 2, Frame: []byte("dra\x00ft")}
	reply := store.Message{Kind: store.Reply, Viewer: "phone", Frame: []byte("reply")}
	f.append(lease, log.Span(1, 2))
	f.append(lease, log.Span(1, 2))
	f.ok(f.store.Publish(f.Context(), lease, []store.Message{draft, reply}))
	f.append(lease, log.Span(3, 3))

	equal(f, "the first batch is right", isSpan(next(store.Events).Batch, 1, 2), true)
	equal(f, "the draft is right", reflect.DeepEqual(next(store.Draft), draft), true)
	equal(f, "the reply is right", reflect.DeepEqual(next(store.Reply), reply), true)
	equal(f, "the second batch is right", isSpan(next(store.Events).Batch, 3, 3), true)
}

func testPresence(f *fixture) {
	ctx, lease := f.Context(), f.host("ann")
	viewers, host := f.listen(store.ToViewers(lease.Session)), f.listen(store.ToHost(lease.Session))
	here := store.Attendance{Joins: 300, Audience: []byte("3:\x00here")}
	equal(f, "the host is online", must(f.store.Attend(ctx, lease.Session, "a", here, time.Hour)).Online > 0, true)
	host(store.Audience)
	must(f.store.Attend(ctx, lease.Session, "b", here, 50*time.Millisecond))
	f.await("one feed to lapse", func() bool {
		return reflect.DeepEqual(must(f.store.Attendance(ctx, lease.Session)), map[string]store.Attendance{"a": here})
	})
	must(f.store.Attend(ctx, lease.Session, "a", store.Attendance{}, 0))
	equal(f, "the feeds left", len(must(f.store.Attendance(ctx, lease.Session))), 0)

	lease.Online = 50 * time.Millisecond
	must(f.store.Touch(ctx, lease))
	viewers(store.Changed)
	f.await("the host to go offline", func() bool { return f.session(lease).Online == 0 })
}
