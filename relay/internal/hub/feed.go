package hub

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/perch/perch/internal/flushgate"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// gateBytes bounds the live messages that wait for a feed. Past it they are
	// let go, and the feed reads the events from the store.
	gateBytes = 8 << 20
	// smallAudience is how many viewers are served on the goroutine that brought
	// the message. That saves a wake-up; more would hold up other sessions.
	smallAudience = 8
	// AudienceInterval is the least time between reports of who is watching. The
	// first change after a quiet spell is reported at once.
	AudienceInterval = 200 * time.Millisecond
)

// feed follows one session for some of this node's viewers.
type feed struct {
	hub     *Hub
	session string
	// id tells this feed's attendance from that of others.
	id         string
	ctx        context.Context
	stop       context.CancelFunc
	subscribed chan struct{}
	// gate holds live messages while run reads the store or fans out.
	gate            *flushgate.Gate[store.Message]
	held            Signal
	audienceChanged Signal
	// seats counts the viewers, under the hub's lock.
	seats int

	mu      sync.Mutex
	viewers []*Viewer
	joins   uint64
	ring    ring
	// past is a run of older batches. It is replaced when it may no longer be true.
	past   *ring
	online bool
	// written is when all viewers were last sent something.
	written time.Time
}

// Signal wakes a loop. Any number of raises before it wakes count as one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newFeed(h *Hub, session string) *feed {
	ctx, stop := context.WithCancel(context.Background())
	return &feed{
		hub: h, session: session, id: rand.Text(), ctx: ctx, stop: stop, subscribed: make(chan struct{}), past: &ring{},
		gate: flushgate.New(gateBytes, store.Message.Size), held: NewSignal(), audienceChanged: NewSignal(),
	}
}

func (f *feed) add(v *Viewer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v.index = len(f.viewers)
	f.viewers = append(f.viewers, v)
	f.joins++
	f.audienceChanged.Raise()
}

func (f *feed) remove(v *Viewer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v.ended = true
	left := len(f.viewers) - 1
	f.viewers[v.index], f.viewers[left].index = f.viewers[left], v.index
	f.viewers[left] = nil
	if f.viewers = f.viewers[:left]; left == 0 {
		f.forgetPast()
	}
	f.audienceChanged.Raise()
}

// run does what needs the store or takes long, until the last viewer leaves.
func (f *feed) run() {
	unsubscribe := f.hub.store.Subscribe(f.ctx, store.ToViewers(f.session), f.receive)
	defer unsubscribe()
	close(f.subscribed)

	// Feeds that start together, as after a restart, beat apart.
	heartbeat := time.NewTimer(mathrand.N(f.hub.heartbeat))
	defer heartbeat.Stop()
	var presenceLapses, quietEnds, restEnds <-chan time.Time
	audienceChanged, held := f.audienceChanged, f.held
	for {
		stale := true
		select {
		case <-f.ctx.Done():
			// If this fails, the attendance lapses by itself.
			_, _ = f.hub.store.Attend(context.Background(), f.session, f.id, store.Attendance{}, 0)
			return
		case <-held:
			var rest time.Duration
			if stale, rest = f.drain(); rest > 0 {
				held, restEnds = nil, time.After(rest)
			}
		case <-restEnds:
			held, stale = f.held, false
		case <-audienceChanged:
			audienceChanged, quietEnds = nil, time.After(AudienceInterval)
		case <-quietEnds:
			audienceChanged, stale = f.audienceChanged, false
		case <-heartbeat.C:
			heartbeat.Reset(f.hub.heartbeat)
			f.beat()
		case <-presenceLapses:
		}
		if stale {
			presenceLapses = nil
			if online := f.check(); online > 0 {
				presenceLapses = time.After(online + time.Millisecond)
			}
		}
	}
}

// receive takes a live message, on a goroutine that other sessions share.
func (f *feed) receive(m store.Message) {
	if f.gate.Offer(m) {
		return
	}
	// The lock is held long while a large audience is written to.
	if f.mu.TryLock() {
		done := len(f.viewers) <= smallAudience && !f.apply(m)
		if f.mu.Unlock(); done {
			return
		}
	}
	f.gate.Hold(m)
	f.held.Raise()
}

// drain fans out what the gate has held. It reports whether the feed needs a
// check, and how long it should rest before the next drain.
func (f *feed) drain() (stale bool, rest time.Duration) {
	messages, overflowed := f.gate.Drain()
	if overflowed {
		f.hub.metrics.Dropped(metrics.FeedBacklog)
		return true, 0
	}
	if len(messages) == 0 {
		return false, 0
	}
	defer f.held.Raise()
	f.mu.Lock()
	stale, viewers := f.apply(messages...), len(f.viewers)
	f.mu.Unlock()
	return stale, f.hub.rest(f.session, viewers)
}

// check reports the audience and brings the feed into line with the store. It
// returns how much longer the host counts as online. A node that cannot reach
// the store lets its viewers go, so that they try another.
func (f *feed) check() time.Duration {
	f.gate.Hold()
	defer f.held.Raise()
	f.mu.Lock()
	attendance, head := f.attendance(), f.ring.head
	f.mu.Unlock()

	s, err := f.hub.store.Attend(f.ctx, f.session, f.id, attendance, limits.Silence(f.hub.heartbeat))
	var missed wire.Batch
	if err == nil && head.Seq > 0 && s.Head.Seq > head.Seq {
		// One read here spares the store a read from each viewer.
		missed, err = store.ReadAfter(f.ctx, f.hub.store, f.session, head.Seq, limits.Batch)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.endAll(err)
		return 0
	}
	caughtUp := missed.Len() > 0 && !f.apply(store.Message{Kind: store.Events, Batch: missed}) && missed.Last.Seq >= s.Head.Seq
	if !caughtUp && f.ring.head != s.Head {
		if head.Seq > 0 {
			f.hub.metrics.Repairs.Inc()
		}
		f.ring = ring{head: s.Head}
		f.forgetPast()
	}
	f.online = s.Online > 0
	presence := burstOf(presenceFrame(f.online))
	for _, v := range f.viewers {
		if v.wake(); v.started && v.online != f.online && v.tell(f.ring.head.Seq, presence) {
			v.online = f.online
		}
	}
	return s.Online
}

// beat sends the heartbeat. Viewers hear enough already while they catch up, or
// if they have just been sent something.
func (f *feed) beat() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ring.age()
	f.changePast(f.past.age)
	if time.Since(f.written) < f.hub.heartbeat/2 {
		return
	}
	presence := burstOf(presenceFrame(f.online))
	for _, v := range f.viewers {
		if v.ready() && v.tell(0, presence) {
			v.online = f.online
		}
	}
}

func (f *feed) endAll(cause error) {
	for _, v := range f.viewers {
		v.end(cause)
	}
}

func (f *feed) attendance() store.Attendance {
	var tally Tally
	for _, v := range f.viewers {
		tally.Add(v.Sender, 1)
		tally.OwnerLooking = tally.OwnerLooking || v.OwnerLooking
	}
	return store.Attendance{Joins: f.joins, Audience: wire.Marshal(tally.Audience(uint32(len(f.viewers))))}
}

func presenceFrame(online bool) []byte {
	return wire.Marshal(&relayv1.WatchResponse{Notice: &relayv1.WatchResponse_Presence{Presence: &relayv1.Presence{HostOnline: online}}})
}
