package hub

import (
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// noticeBytes bounds the notices that wait for a slow viewer. Later ones are
	// dropped: events replace drafts, commands are sent again for their replies,
	// and the next heartbeat repeats the presence.
	noticeBytes = 2 << 20
	// noticeOverhead is what a notice costs beside its frame.
	noticeOverhead = 64
)

// Viewer is one stream's place in a session.
type Viewer struct {
	Identity
	feed *feed
	sink Sink

	// The rest is guarded by the feed's lock.
	index  int
	cursor wire.Cursor
	// idUnknown is set while the cursor has only a number.
	idUnknown bool
	online    bool
	// busy is set while somebody other than the feed may write to the sink.
	busy           bool
	started, ended bool
	notices        []notice
	noticeSize     int
	// The first live batch that the viewer waits for: when it came, and its end.
	behindSince time.Time
	behindUntil uint64
}

// notice is a frame that is sent once the viewer has event after.
type notice struct {
	after uint64
	frame []byte
}

func (n notice) size() int { return len(n.frame) + noticeOverhead }

// Position is where a viewer starts.
type Position struct {
	Cursor wire.Cursor
	// IDUnknown accepts any history that reaches the cursor's number.
	IDUnknown bool
	// HostOnline is what the viewer has been told.
	HostOnline bool
}

// Start sends the viewer everything after a position, and then the live feed.
func (v *Viewer) Start(p Position) {
	v.feed.mu.Lock()
	defer v.feed.mu.Unlock()
	v.cursor, v.idUnknown, v.online = p.Cursor, p.IDUnknown, p.HostOnline
	v.started, v.busy = true, false
	if v.online != v.feed.online {
		// One of the two readings is out of date.
		v.feed.audienceChanged.Raise()
	}
	v.wake()
}

// Trimmed is the refusal for a cursor that retention has passed.
func Trimmed() *relayv1.Refusal {
	return relayv1.Refuse(relayv1.Refusal_REASON_TRIMMED, "the relay no longer has the next events; open the session again")
}

// HistoryChanged is the refusal for a cursor from another history.
func HistoryChanged() *relayv1.Refusal {
	return relayv1.Refuse(relayv1.Refusal_REASON_HISTORY_CHANGED, "the session's history has changed; open the session again")
}

func (v *Viewer) ready() bool { return !v.busy && !v.ended }

func (v *Viewer) end(cause error) {
	if !v.ended {
		v.ended, v.notices = true, nil
		v.sink.End(cause)
	}
}

// tell sends a burst of one frame once the viewer has event after. It reports
// false if the frame had to be dropped.
func (v *Viewer) tell(after uint64, b *Burst) bool {
	if v.ready() && len(v.notices) == 0 && after <= v.cursor.Seq && v.sink.TryWrite(b) {
		return true
	}
	defer v.wake()
	return v.queue(notice{after, b.Frames[0]})
}

func (v *Viewer) queue(n notice) bool {
	if v.ended {
		return false
	}
	if v.noticeSize+n.size() > noticeBytes {
		v.feed.hub.metrics.Dropped(metrics.ViewerBacklog)
		return false
	}
	v.notices, v.noticeSize = append(v.notices, n), v.noticeSize+n.size()
	return true
}

// wake starts a goroutine for a viewer that has something to be sent.
func (v *Viewer) wake() {
	if v.ready() && v.owed() {
		v.busy = true
		v.feed.hub.work.Go(v.catchUp)
	}
}

// owed reports whether there is anything to send. It ends a viewer that stands
// at the head of another history.
func (v *Viewer) owed() bool {
	if head := v.feed.ring.head; v.cursor.Seq == head.Seq {
		if !v.idUnknown && v.cursor != head {
			v.end(HistoryChanged())
		}
		v.cursor, v.idUnknown = head, false
	}
	return !v.ended && (v.cursor.Seq < v.feed.ring.head.Seq || len(v.notices) > 0)
}

// catchUp writes to a viewer, at its own pace, until it has everything.
func (v *Viewer) catchUp() {
	f := v.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	defer func() { v.busy = false }()
	for v.owed() {
		frame, err := v.next()
		if err == nil && frame == nil {
			// The store has lost events that the feed knew of. The feed wakes its
			// viewers once it has looked.
			f.gate.Hold(store.Message{Kind: store.Changed})
			f.held.Raise()
			return
		}
		if err == nil {
			f.mu.Unlock()
			err = v.sink.Write(frame)
			f.mu.Lock()
		}
		if err != nil {
			v.end(err)
		} else if !v.behindSince.IsZero() && v.cursor.Seq >= v.behindUntil {
			f.hub.metrics.DeliverySeconds.Observe(time.Since(v.behindSince).Seconds())
			v.behindSince = time.Time{}
		}
	}
}

// next moves the viewer past its next frame and returns that frame. It lets go
// of the feed's lock while it reads the store.
func (v *Viewer) next() ([]byte, error) {
	f := v.feed
	until := uint64(wire.MaxSeq)
	if len(v.notices) > 0 {
		n := v.notices[0]
		if until = n.after; min(until, f.ring.head.Seq) <= v.cursor.Seq {
			v.notices[0] = notice{}
			v.notices, v.noticeSize = v.notices[1:], v.noticeSize-n.size()
			if until <= v.cursor.Seq {
				return n.frame, nil
			}
			// The log was cut back, and the event before the notice went with it.
			f.hub.metrics.Dropped(metrics.DraftEarly)
			return presenceFrame(v.online), nil
		}
	}

	b, err := f.after(v.cursor.Seq)
	switch {
	case err != nil || b.Len() == 0:
		return nil, err
	case b.Prev.Seq != v.cursor.Seq:
		return nil, Trimmed()
	case b.Prev != v.cursor && !v.idUnknown:
		return nil, HistoryChanged()
	}
	b, _ = b.Split(until)
	v.cursor, v.idUnknown = b.Last, false
	f.hub.metrics.EventsDelivered.Add(float64(b.Len()))
	return b.Data, nil
}
