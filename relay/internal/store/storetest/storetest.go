// Package storetest is the contract that every store meets.
package storetest

import (
	"testing"
	"time"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/relay/internal/store"
)

// Opener returns an empty store, which the suite closes.
type Opener func(t *testing.T, retention store.Retention) store.Store

// Run runs the contract.
func Run(t *testing.T, open Opener) {
	roomy := store.Retention{Bytes: 64 << 20, Time: time.Hour}
	for _, c := range []struct {
		name      string
		retention store.Retention
		test      func(*fixture)
	}{
		{"a claim needs the session as it was seen", roomy, testClaim},
		{"an append lands only at the head", roomy, testAppend},
		{"so does an extension, and only under the epoch", roomy, testExtend},
		{"an old epoch can do nothing", roomy, testFence},
		{"a base restarts a log that is behind it", roomy, testBase},
		{"reads agree with the log", roomy, testReads},
		{"trimming spares the state and its pins", store.Retention{Bytes: 4000, Time: time.Hour}, testTrim},
		{"a session outlives its host only by retention or a link", store.Retention{Bytes: 1 << 20, Time: 2 * time.Second}, testExpiry},
		{"pins are bounded", roomy, testPinBounds},
		{"usage counts all that a user has stored", roomy, testUsage},
		{"sessions are listed by page and deleted", roomy, testList},
		{"an inbox keeps order until commands are taken", roomy, testInbox},
		{"an inbox is bounded", roomy, testInboxBounds},
		{"viewers hear events, drafts and replies in order", roomy, testMessages},
		{"presence and attendance lapse", roomy, testPresence},
		{"a credential is added once and stays revoked", roomy, testCredentials},
		{"updates of a record do not overwrite each other", roomy, testRecords},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := open(t, c.retention)
			t.Cleanup(func() { s.Close() })
			f := &fixture{T: t, store: s}
			f.ok(s.Check(t.Context()))
			c.test(f)
		})
	}
}

type fixture struct {
	*testing.T
	store store.Store
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// must returns a value, and fails the test with a stack if there is an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func (f *fixture) await(what string, condition func() bool) {
	f.Helper()
	process.Await(f, what, condition)
}

func newLease(user string) store.Lease {
	return store.Lease{
		Session: ids.Session(ids.Random(ids.NonceSize), nil), Owner: user,
		Epoch: store.Epoch{Run: 1, RunID: "first.run", Attempt: 1}, Online: time.Hour,
	}
}

// host makes a session.
func (f *fixture) host(user string) store.Lease {
	lease := newLease(user)
	must(f.store.Claim(f.Context(), lease, store.Session{}))
	return lease
}

// AwaitSubscribed waits until a store hears a topic that it has subscribed to. On a
// busy machine Subscribe may give up waiting, which shows in the time that it takes.
func AwaitSubscribed(t testing.TB, s store.Live, topic store.Topic) {
	t.Helper()
	process.Await(t, "the subscription", func() bool {
		start := time.Now()
		s.Subscribe(t.Context(), topic, func(store.Message) {})()
		return time.Since(start) < 50*time.Millisecond
	})
}

// listen collects a topic's messages.
func (f *fixture) listen(topic store.Topic) (next func(store.Kind) store.Message) {
	messages := make(chan store.Message, 1000)
	f.Cleanup(f.store.Subscribe(f.Context(), topic, func(m store.Message) { messages <- m }))
	AwaitSubscribed(f, f.store, topic)
	return func(kind store.Kind) store.Message {
		f.Helper()
		for {
			select {
			case m := <-messages:
				if m.Kind == kind {
					return m
				}
				equal(f, "the kind of a message that came first", m.Kind, store.Changed)
			case <-time.After(process.Patience):
				f.Fatalf("no message of kind %c came", kind)
			}
		}
	}
}
