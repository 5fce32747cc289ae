// Package hub delivers sessions to the viewers on one node.
//
// Each watched session has a feed, which follows the store and keeps a ring of
// recent batches. A viewer is a cursor. While its connection takes what it is
// given, the feed writes to it from the fan-out loop. Otherwise a goroutine
// brings it up to date, from the ring or the store, and then exits.
package hub

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
)

// feedViewers is where a session gets another feed. A crowd is then written to on
// every core, and nobody waits behind more than this many writes.
const feedViewers = 250

// Sink is a viewer's connection. A frame is an encoded WatchResponse, which the
// sink may keep but not change. The hub makes one write at a time.
type Sink interface {
	// TryWrite takes all of a burst if that needs no waiting, or else none of it.
	TryWrite(burst *Burst) bool
	// Write waits until the connection takes the frame or ends.
	Write(frame []byte) error
	// End tells the viewer why its stream is over, and closes it, without
	// waiting. Only the first call counts.
	End(cause error)
}

// Identity says who a viewer is.
type Identity struct {
	// ID addresses replies, and may be empty.
	ID     string
	Sender *relayv1.Sender
	// OwnerLooking is set for an owner who has the session in view.
	OwnerLooking bool
}

// Hub holds a node's feeds.
type Hub struct {
	store     store.Store
	heartbeat time.Duration
	metrics   *metrics.Metrics
	cores     int
	work      sync.WaitGroup
	pastBytes atomic.Int64

	mu    sync.Mutex
	feeds map[string][]*feed
}

// New returns a hub with no viewers.
func New(s store.Store, heartbeat time.Duration, m *metrics.Metrics) *Hub {
	return &Hub{store: s, heartbeat: heartbeat, metrics: m, cores: runtime.GOMAXPROCS(0), feeds: map[string][]*feed{}}
}

// Join adds a viewer, which is sent nothing until Start. The node is then
// listening to the session, so what the host says from now on reaches it.
func (h *Hub) Join(ctx context.Context, session string, who Identity, sink Sink) *Viewer {
	v := &Viewer{Identity: who, sink: sink, busy: true}
	h.mu.Lock()
	feeds := h.feeds[session]
	i := slices.IndexFunc(feeds, func(f *feed) bool { return f.seats < feedViewers })
	if i < 0 {
		i, feeds = len(feeds), append(feeds, newFeed(h, session))
		h.feeds[session] = feeds
		h.metrics.Feeds.Set(float64(len(h.feeds)))
		h.work.Go(feeds[i].run)
	}
	f := feeds[i]
	f.seats++
	h.mu.Unlock()
	v.feed = f
	f.add(v)
	h.metrics.Viewers.Inc()

	select {
	case <-f.subscribed:
	case <-ctx.Done():
	}
	return v
}

// Leave removes a viewer. It is called once for each Join.
func (h *Hub) Leave(v *Viewer) {
	h.metrics.Viewers.Dec()
	f := v.feed
	f.remove(v)
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.seats--; f.seats > 0 {
		return
	}
	f.stop()
	if h.feeds[f.session] = slices.DeleteFunc(h.feeds[f.session], func(other *feed) bool { return other == f }); len(h.feeds[f.session]) == 0 {
		delete(h.feeds, f.session)
		h.metrics.Feeds.Set(float64(len(h.feeds)))
	}
}

// Wait returns once every viewer has left and its goroutines have ended.
func (h *Hub) Wait() { h.work.Wait() }
