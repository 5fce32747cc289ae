package hub

import (
	"time"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// A write costs the same for one event as for several. So after writing to a
// large audience a feed rests, and writes what came meanwhile in one go. An event
// that follows a quiet spell goes at once.
const (
	restPerViewer = 110 * time.Millisecond / feedViewers
	// restPerFeed, shared among the cores, keeps a very large audience to about a
	// third of the node's time.
	restPerFeed = 8 * time.Millisecond
)

// rest is how long a feed lets messages gather after a write to so many viewers.
func (h *Hub) rest(session string, viewers int) time.Duration {
	if viewers <= smallAudience {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(restPerViewer*time.Duration(viewers), restPerFeed*time.Duration(len(h.feeds[session])-1)/time.Duration(h.cores))
}

// Burst is frames that many viewers are sent in one write.
type Burst struct {
	Frames [][]byte
	// Encoded is for the first sink to fill in, and for the others to share.
	Encoded []byte
}

func burstOf(frame []byte) *Burst { return &Burst{Frames: [][]byte{frame}} }

// news is what a feed has taken in and has yet to tell its viewers.
type news struct {
	Burst
	from   wire.Cursor
	drafts []notice
	bytes  int
}

func (n *news) add(frame []byte) { n.Frames, n.bytes = append(n.Frames, frame), n.bytes+len(frame) }

// apply acts on messages, with each run of events merged into one frame. It
// reports whether there was one that only the store can explain.
func (f *feed) apply(messages ...store.Message) (stale bool) {
	n := &news{from: f.ring.head}
	for len(messages) > 0 {
		m, taken := messages[0], 1
		switch m.Kind {
		case store.Events:
			m.Batch, taken = joinEvents(messages)
			stale = !f.extend(m.Batch, n) || stale
		case store.Draft:
			if m.After > f.ring.head.Seq {
				f.hub.metrics.Dropped(metrics.DraftEarly)
				break
			}
			n.add(m.Frame)
			n.drafts = append(n.drafts, notice{f.ring.head.Seq, m.Frame})
		case store.Reply:
			n = f.fanOut(n)
			for _, v := range f.viewers {
				if v.ID == m.Viewer && v.ID != "" {
					v.tell(0, burstOf(m.Frame))
				}
			}
		case store.Deleted:
			n = f.fanOut(n)
			f.endAll(relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the session has been deleted"))
			f.forgetPast()
		default:
			stale = true
		}
		if messages = messages[taken:]; len(messages) == 0 || n.bytes >= limits.Batch {
			n = f.fanOut(n)
		}
	}
	return stale
}

// joinEvents merges the events that messages start with, up to a frame's worth.
func joinEvents(messages []store.Message) (wire.Batch, int) {
	var run []wire.Batch
	for bytes := 0; len(run) < len(messages) && messages[len(run)].Kind == store.Events && bytes < limits.Batch; {
		run = append(run, messages[len(run)].Batch)
		bytes += len(run[len(run)-1].Data)
	}
	return wire.Join(run, limits.Batch)
}

// extend takes in the new part of a batch, or reports that it does not follow.
func (f *feed) extend(b wire.Batch, n *news) bool {
	if _, b = b.Split(f.ring.head.Seq); b.Len() == 0 {
		return b.Last.Seq < f.ring.head.Seq || b.Last == f.ring.head
	}
	if b.Prev != f.ring.head {
		return false
	}
	f.ring.push(b)
	f.ring.limit(ringBytes)
	n.add(b.Data)
	return true
}

// fanOut writes news to the viewers who have all that came before it, and leaves
// the others to catch up. It returns the next news.
func (f *feed) fanOut(n *news) *news {
	if len(n.Frames) == 0 {
		return n
	}
	head, written := f.ring.head, 0
	f.written = time.Now()
	for _, v := range f.viewers {
		if v.ready() && v.cursor == n.from && len(v.notices) == 0 && v.sink.TryWrite(&n.Burst) {
			v.cursor = head
			written++
			continue
		}
		if head != n.from && v.behindSince.IsZero() {
			v.behindSince, v.behindUntil = f.written, head.Seq
		}
		for _, draft := range n.drafts {
			v.queue(draft)
		}
		v.wake()
	}
	if events := head.Seq - n.from.Seq; events > 0 && written > 0 {
		f.hub.metrics.DeliverySeconds.Observe(time.Since(f.written).Seconds())
		f.hub.metrics.EventsDelivered.Add(float64(events) * float64(written))
	}
	return &news{from: head}
}
